"""A table before its fit: how its columns were read, and what the target would be."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.notes import with_notes
from farmetric._core.wording import format_count
from farmetric.apps.explorer.bodies import Plan, ReadOptions
from farmetric.apps.explorer.grid import Json, cut
from farmetric.apps.explorer.session import Session
from farmetric.data.files import read_table
from farmetric.data.tables import Schema, as_table, infer_schema
from farmetric.data.tables.cells import format_cell_in_words
from farmetric.data.tables.notes import SET_KIND_ADVICE

_MOST_LISTED, _MOST_CLASSES = 300, 200


def preview(session: Session, plan: Plan) -> Json:
    frame, schema, notes = _read(session, plan)
    names, firsts = list(frame.columns), frame.iloc[:200]
    # The target of a wide table stands at one of its ends.
    listed = sorted({*range(len(names))[: _MOST_LISTED - 10], *range(len(names))[-10:]})
    columns = [
        {
            "name": names[i],
            "kind": schema.kinds[i],
            "note": "; ".join(_without_advice(schema.notes[i])),
            "examples": _examples(firsts.iloc[:, i]),
        }
        for i in listed
    ]
    size = f"{format_count(len(frame), 'row')}, {format_count(len(names), 'column')}"
    size += f", of which {len(listed):,} are listed" * (len(listed) < len(names))
    return {
        "size": size,
        "columns": columns,
        "notes": notes,
        "labels": _labels(session, plan, names),
    }


def learn(session: Session, plan: Plan) -> Json:
    frame, schema, _ = _read(session, plan)
    vectors = {
        name: kind
        for name, kind in zip(schema.names, schema.kinds, strict=True)
        if kind == "vector"
    }
    session.learn(plan.model_copy(update={"kinds": vectors | plan.kinds}), list(frame.columns))
    return session.state()


def _read(session: Session, plan: Plan) -> tuple[pd.DataFrame, Schema, list[str]]:
    if session.table is None:
        raise InputError("No table is open. Choose one.")
    kinds = tuple((name, kind) for name, kind in plan.kinds.items() if kind != "drop")
    return _schema(session.table, plan.reading.model_dump_json(), kinds)


@lru_cache(1)
def _schema(
    path: Path, reading: str, kinds: tuple[Any, ...]
) -> tuple[pd.DataFrame, Schema, list[str]]:
    options = ReadOptions.model_validate_json(reading).model_dump()
    frame = read_table(path, column_kinds=dict(kinds), **options)
    found = with_notes(infer_schema)(as_table(frame), np.zeros(len(frame), int), dict(kinds))
    return frame, found.data, list(dict.fromkeys([*frame.attrs["notes"], *map(str, found.notes)]))


def _labels(session: Session, plan: Plan, names: list[str]) -> list[str] | None:
    """The target's values as the file spells them, if they are few."""
    assert session.table is not None
    if plan.target not in names:
        return None
    return _distinct(session.table, plan.reading.model_dump_json(), str(plan.target))


@lru_cache(8)
def _distinct(path: Path, reading: str, target: str) -> list[str] | None:
    options = ReadOptions.model_validate_json(reading).model_dump()
    counts = read_table(path, text=[target], **options)[target].value_counts()
    return list(map(str, counts.index)) if len(counts) <= _MOST_CLASSES else None


def _examples(column: pd.Series) -> str:
    return cut(" · ".join(list(dict.fromkeys(map(format_cell_in_words, column.dropna())))[:4]), 100)


def _without_advice(note: str) -> list[str]:
    """The page has a menu where the note would name a flag."""
    clauses = (
        each.partition(" (")[0] if str(SET_KIND_ADVICE) in each else each
        for each in note.split("; ")
    )
    return [each for each in clauses if "--" not in each]
