"""Preview how an uploaded table's columns are read, and start its fit."""

from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError, message_of
from farmetric._core.notes import with_notes
from farmetric._core.wording import format_count, quote, quote_list
from farmetric.apps.explorer.bodies import FitPlan, ReadOptions
from farmetric.apps.explorer.fitting import job_for
from farmetric.apps.explorer.paging import Json, PagedTable, TableColumn, truncate
from farmetric.apps.explorer.session import Session
from farmetric.data.files import column_as_numbers, read_chunks, read_table
from farmetric.data.kinds import USED_KINDS
from farmetric.data.tables import Schema, as_table, infer_schema
from farmetric.data.tables.cells import format_cell_in_words
from farmetric.workflows.reading.labels import labelled_rows
from farmetric.workflows.reading.target import read_target
from farmetric.workflows.reading.training_table import given_task


@dataclass(frozen=True)
class _Reading:
    """This says which version of a file is read, and how. It is the key of the caches."""

    path: Path
    version: str
    options_json: str

    @property
    def options(self) -> ReadOptions:
        return ReadOptions.model_validate_json(self.options_json)


@dataclass(frozen=True, eq=False)
class _ParsedTable:
    """This holds a file's rows, the kinds of its columns, and the notes on reading it."""

    frame: pd.DataFrame
    schema: Schema
    notes: list[str]


def preview(session: Session, plan: FitPlan, *, n_example_rows: int = 200) -> Json:
    """Return each column's kind, examples and note, and say what the planned fit would do."""
    reading = _reading_of(session, plan)
    table = _parse(reading, plan.kinds)
    names = list(table.frame.columns)
    kinds = [
        plan.kinds.get(name, kind if kind in (*USED_KINDS, "id") else "drop")
        for name, kind in zip(names, table.schema.kinds, strict=True)
    ]
    # The page has a menu of kinds, so it needs no advice on flags.
    notes = [
        "" if note.restates_kind else str(note.without_advice()) for note in table.schema.notes
    ]
    first_rows = table.frame.iloc[:n_example_rows]
    columns = [
        TableColumn("column", names),
        TableColumn("read as", kinds),
        TableColumn("examples", names, lambda name: _format_examples(first_rows[name])),
        TableColumn("note", notes),
    ]
    screen = {
        "size": f"{format_count(len(table.frame), 'row')}, {format_count(len(names), 'column')}",
        "version": reading.version,
        "names": names,
        "table": PagedTable(columns, page_size=100),
        "notes": table.notes,
    }
    if plan.target not in names:
        return screen
    try:
        return screen | _describe_fit(reading, plan, table, dict(zip(names, kinds, strict=True)))
    except InputError as error:
        return screen | {"obstacle": message_of(error)}


def learn(session: Session, plan: FitPlan) -> Json:
    """Start the planned fit, and return its key."""
    reading = _reading_of(session, plan)
    if plan.version not in (None, reading.version):
        raise InputError("The file has changed. Check how it is read now, and press Learn again.")
    table = _parse(reading, plan.kinds)
    names = list(table.frame.columns)
    if plan.target not in names:
        raise InputError("Choose the column to predict.")
    # The job must know which columns are vectors, since those are not carried.
    inferred = zip(names, table.schema.kinds, strict=True)
    vector_kinds = {name: kind for name, kind in inferred if kind == "vector"}
    plan = plan.model_copy(update={"kinds": vector_kinds | plan.kinds})
    session.start_fit(job_for(reading.path, plan, names), plan)
    assert session.fit is not None
    return {"fit": session.fit.key}


def _describe_fit(
    reading: _Reading, plan: FitPlan, table: _ParsedTable, kinds: dict[str, str]
) -> Json:
    """Return a sentence on what will be learned from what, and the labels of any classes."""
    unused = frozenset(name for name, kind in plan.kinds.items() if kind in ("drop", "id"))
    y, is_number = _read_target(reading, str(plan.target), plan.task, unused)
    labels = None if is_number else [str(label) for label in y.value_counts().index]
    if labels is None:
        goal = f"predict {quote(plan.target)} by regression"
    else:
        classes = format_count(len(labels), "class", "classes")
        goal = f"predict {quote(plan.target)} as {classes} ({quote_list(labels)})"
    n_inputs = sum(
        kind in USED_KINDS and name not in (plan.target, plan.group) for name, kind in kinds.items()
    )
    sentence = (
        f"It will {goal}, from {format_count(n_inputs, 'column')} of "
        f"{format_count(y.count(), 'labelled row')}."
    )
    if plan.group in kinds:
        groups = format_count(table.frame[plan.group].nunique(), "group")
        sentence += f" Each of the {groups} of {quote(plan.group)} stays within one fold."
    if plan.time:
        sentence += " It is tuned and scored on the latest rows."
    return {"plan": sentence, "labels": labels}


def _reading_of(session: Session, plan: FitPlan) -> _Reading:
    path = session.file(plan.file)
    return _Reading(path, session.version(plan.file), plan.reading.model_dump_json())


def _parse(reading: _Reading, kinds: dict[str, str]) -> _ParsedTable:
    """Read the file with the user's kinds. One for a column that it now lacks is ignored."""
    names = _column_names(reading) if kinds else ()
    pairs = [(name, kind) for name, kind in kinds.items() if kind != "drop" and name in names]
    return _parse_with_kinds(reading, tuple(pairs))


@lru_cache(8)
def _column_names(reading: _Reading) -> frozenset[str]:
    options = reading.options.model_dump()
    with closing(read_chunks(reading.path, keeps_text=True, **options)) as chunks:
        return frozenset(next(chunks).columns)


@lru_cache(2)
def _parse_with_kinds(reading: _Reading, kinds: tuple[tuple[str, str], ...]) -> _ParsedTable:
    """Read a file and infer its schema. The kinds come as pairs, which are hashable."""
    frame = read_table(reading.path, column_kinds=dict(kinds), **reading.options.model_dump())
    single_class = np.zeros(len(frame), int)
    inferred = with_notes(infer_schema)(as_table(frame), single_class, dict(kinds))
    notes = [*frame.attrs["notes"], *map(message_of, inferred.notes)]
    return _ParsedTable(frame, inferred.data, list(dict.fromkeys(notes)))


@lru_cache(8)
def _read_target(
    reading: _Reading, target: str, task: str | None, unused: frozenset[str]
) -> tuple[pd.Series, bool]:
    """Read the target as the fit will, and tell whether it is a number."""
    options = reading.options
    frame = read_table(reading.path, text=[target], **options.model_dump())
    attrs = frame.attrs
    frame.attrs = {}
    _, cells = labelled_rows(frame[[target]], target, [])
    as_numbers = partial(column_as_numbers, attrs=attrs, decimal=options.decimal)
    examples = frame[[name for name in frame if name == target or name not in unused]]
    return read_target(cells, given_task(task, target, attrs), as_numbers, [], examples=examples)


def _format_examples(column: pd.Series, count: int = 4, max_length: int = 100) -> str:
    """Join a column's first few distinct values."""
    distinct_texts = list(dict.fromkeys(map(format_cell_in_words, column.dropna())))
    return truncate(" · ".join(distinct_texts[:count]), max_length)
