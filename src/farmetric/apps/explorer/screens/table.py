"""Preview how the open table's columns are read, and start its fit."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.notes import with_notes
from farmetric._core.wording import format_count
from farmetric.apps.explorer.bodies import FitPlan, ReadOptions
from farmetric.apps.explorer.grid import Json, truncate
from farmetric.apps.explorer.session import Session
from farmetric.data.files import read_table
from farmetric.data.tables import Schema, as_table, infer_schema
from farmetric.data.tables.cells import format_cell_in_words


@dataclass(frozen=True, eq=False)
class _ParsedTable:
    """This holds a file's rows, the kinds of its columns, and the notes on reading it."""

    frame: pd.DataFrame
    schema: Schema
    notes: list[str]


def preview(session: Session, plan: FitPlan, *, n_example_rows: int = 200) -> Json:
    """Return each column's kind, note and example values, and the labels of the planned target."""
    table = _parse_open_table(session, plan)
    names = list(table.frame.columns)
    first_rows = table.frame.iloc[:n_example_rows]
    columns = [
        {
            "name": names[position],
            "kind": table.schema.kinds[position],
            # The page has a menu of kinds, so it needs no advice on flags.
            "note": str(table.schema.notes[position].without_advice()),
            "examples": _format_examples(first_rows.iloc[:, position]),
        }
        for position in _listed_positions(len(names))
    ]
    size = f"{format_count(len(table.frame), 'row')}, {format_count(len(names), 'column')}"
    if len(columns) < len(names):
        size += f", of which {len(columns):,} are listed"

    labels = None
    if plan.target in names:
        assert session.table is not None
        labels = _read_labels(session.table, plan.reading.model_dump_json(), str(plan.target))
    return {"size": size, "columns": columns, "notes": table.notes, "labels": labels}


def learn(session: Session, plan: FitPlan) -> Json:
    """Start the planned fit, and return the session's state."""
    table = _parse_open_table(session, plan)
    # The job must know which columns are vectors, since those are not carried.
    vector_kinds = {
        name: kind
        for name, kind in zip(table.schema.names, table.schema.kinds, strict=True)
        if kind == "vector"
    }
    plan = plan.model_copy(update={"kinds": vector_kinds | plan.kinds})
    session.start_fit(plan, list(table.frame.columns))
    return session.state()


def _parse_open_table(session: Session, plan: FitPlan) -> _ParsedTable:
    if session.table is None:
        raise InputError("No table is open. Choose one.")
    kinds = tuple((name, kind) for name, kind in plan.kinds.items() if kind != "drop")
    return _parse_table(session.table, plan.reading.model_dump_json(), kinds)


@lru_cache(1)
def _parse_table(path: Path, reading_json: str, kinds: tuple[tuple[str, str], ...]) -> _ParsedTable:
    """Read a file and infer its schema. The options come as JSON and pairs, which are hashable."""
    options = ReadOptions.model_validate_json(reading_json).model_dump()
    frame = read_table(path, column_kinds=dict(kinds), **options)
    single_class = np.zeros(len(frame), int)
    inferred = with_notes(infer_schema)(as_table(frame), single_class, dict(kinds))
    notes = [*frame.attrs["notes"], *map(str, inferred.notes)]
    return _ParsedTable(frame, inferred.data, list(dict.fromkeys(notes)))


@lru_cache(8)
def _read_labels(
    path: Path, reading_json: str, target: str, max_labels: int = 200
) -> list[str] | None:
    """Return the target's values as the file spells them, commonest first, or None if many."""
    options = ReadOptions.model_validate_json(reading_json).model_dump()
    counts = read_table(path, text=[target], **options)[target].value_counts()
    if len(counts) > max_labels:
        return None
    return [str(label) for label in counts.index]


def _listed_positions(n_columns: int, n_first: int = 290, n_last: int = 10) -> list[int]:
    """Return the first and the last columns, since a wide table has its target at one end."""
    positions = range(n_columns)
    return sorted({*positions[:n_first], *positions[-n_last:]})


def _format_examples(column: pd.Series, count: int = 4, max_length: int = 100) -> str:
    """Join a column's first few distinct values."""
    distinct_texts = list(dict.fromkeys(map(format_cell_in_words, column.dropna())))
    return truncate(" · ".join(distinct_texts[:count]), max_length)
