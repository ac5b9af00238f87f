"""Check the body of a request, ask the model, and return its answer as plain data."""

from dataclasses import replace
from typing import Any

import numpy as np

from farmetric._core.effort import Effort
from farmetric._core.errors import InputError
from farmetric._core.notes import StoredRowWarning, refuse_unparsed_cells
from farmetric._core.wording import quote, quote_list
from farmetric.apps.server import bodies
from farmetric.apps.server.watcher import ServedModel
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.capabilities import StoresRows
from farmetric.predictor.columns.drift import MAX_NAMED_ROWS, DriftWarning
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.explain.explanation import explain_rows
from farmetric.questions.output_formats import explanation_items, iter_row_dicts
from farmetric.questions.predictions import Predictions, far_row_notes, predict, unfamiliar_notes
from farmetric.questions.similar.lookup import Lookup
from farmetric.workflows.summaries.model import ModelSummary

# By a column's kind, what an error says that its cell must be.
_CELL_FORMS: dict[str | None, str] = {"vector": "a list of numbers", "number": "a number"}


def describe(summary: ModelSummary) -> dict[str, Any]:
    """Return what the model predicts, and the columns that a row needs."""
    return {
        "estimator": summary.estimator,
        "target": summary.target,
        "classes": summary.classes,
        "positive": summary.positive,
        "columns": [
            {"name": column.name, "kind": column.kind, "importance": column.importance}
            for column in summary.columns
            if column.is_kept
        ],
        "n_rows": summary.n_stored_rows if summary.holds_training_rows else summary.n_rows,
        "holds_training_rows": summary.holds_training_rows,
        "monotone": summary.monotone,
    }


def predict_rows(model: ServedModel, body: bodies.Predict, shows_rows: bool) -> dict[str, Any]:
    """Return each row's prediction and novelty, with the id that it came with."""
    target = model.record.target
    positive = target.positive_class()
    if body.threshold is not None and positive is None:
        raise InputError("threshold: The model has no positive class.")
    coverage = None
    if target.has_ranges:
        coverage = body.coverage or COVERAGE
    elif body.coverage is not None:
        raise InputError("coverage: It is for regression, and this model is a classifier.")

    rows = _read_rows(model, body.rows)
    answer = predict(model.record, rows, SERIAL, coverage, novelty=True)
    predictions = answer.data
    notes = _notes_for_client(model, answer.notes, shows_rows) + _novelty_notes(predictions)

    columns = {}
    id_name = _id_column(model)
    if id_name is not None and id_name in rows[0]:
        columns["id"] = np.fromiter((row[id_name] for row in rows), object)
    columns |= predictions.columns(positive, body.threshold)
    columns |= predictions.novelty_columns()
    result_rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    results = [dict(zip(columns, cells, strict=True)) for cells in result_rows]
    return {"results": results, "notes": notes}


def explain_predictions(
    model: ServedModel, body: bodies.Explain, shows_rows: bool, effort: Effort
) -> dict[str, Any]:
    """Return each row's contributions and main reasons, and if ``shows_rows`` its neighbours."""
    record = model.saved.record
    rows = _read_rows(model, body.rows)
    try:
        record.target.positive_class(body.label)
    except InputError as error:
        raise InputError(f"label: {error}") from None
    label = record.target.positive_label() if body.label is None else body.label

    student = None
    # A compact model is made of trees already, so it is always fast.
    if model.summary.holds_training_rows:
        if body.fast:
            from farmetric.estimators.questions.fast import student_of

            student = student_of(record, 1, effort)
        elif len(rows) > bodies.MAX_SAMPLED_ROWS:
            raise InputError(f"rows: Without fast, the limit is {bodies.MAX_SAMPLED_ROWS}.")

    answer = explain_rows(record, rows, label, 1, effort, student=student)
    explanation = answer.data
    notes = _notes_for_client(model, answer.notes, shows_rows)
    time_column = record.time_column
    if not shows_rows and time_column is not None and time_column not in rows[0]:
        # The model filled the time in from its latest stored row, which must not be shown.
        explanation = replace(explanation, values=explanation.values.assign(**{time_column: None}))

    no_extra_columns = explanation.values[[]]
    results = list(explanation_items(explanation, no_extra_columns))
    reason_rows = iter_row_dicts(explanation.reasons(body.reasons))
    for result, reason_row in zip(results, reason_rows, strict=True):
        result["reasons"] = _list_reasons(reason_row, body.reasons)
        if "label" in reason_row:
            result["label_probability"] = reason_row["probability"]
        if not shows_rows:
            del result["neighbors"]
    return {"results": results, "notes": notes}


def find_similar_rows(model: ServedModel, body: bodies.Similar) -> dict[str, Any]:
    """Return the nearest stored rows to each new row, or to each stored row that an id names."""
    record = model.record
    if not isinstance(record, StoresRows):
        raise InputError("This is a compact model, which stores no rows to search among.")
    if (body.rows is None) == (body.ids is None):
        raise InputError("Give either rows or ids.")
    try:
        lookup = Lookup.of(record, body.where, model.summary.target)
    except InputError as error:
        raise InputError(f"where: {error}") from None

    if body.rows is None:
        neighbours = lookup.of_stored(lookup.positions(body.ids), body.n_neighbors, SERIAL)
        notes = []
    else:
        rows = _read_rows(model, body.rows, allow_partial=True)
        answer = lookup.of_new(rows, body.n_neighbors, SERIAL)
        neighbours = answer.data
        notes = _notes_for_client(model, answer.notes, shows_rows=True)

    queries = body.rows or body.ids or []
    results: list[dict[str, Any]] = [{"neighbors": []} for _ in queries]
    for position, neighbour in zip(neighbours.index, iter_row_dicts(neighbours), strict=True):
        results[position]["id"] = neighbour.pop("query")
        results[position]["neighbors"].append(neighbour)
    return {"results": results, "notes": notes}


def _read_rows(
    model: ServedModel, rows: list[bodies.Row], allow_partial: bool = False
) -> list[bodies.Row]:
    """Check a request's rows, and return them with only the columns that the model reads.

    A key that is left out is more likely a mistake than a missing value, so it is refused. But all
    the rows may lack the time, or with ``allow_partial`` all but one of the needed columns.
    """
    saved = model.saved
    kinds = saved.kinds
    needed = saved.needed
    # Only these are read, so that stray keys cannot widen the table.
    readable = [*needed, *(model.record.columns.constants or ())]
    id_name = _id_column(model)
    if id_name is not None:
        readable.append(id_name)
    given = [name for name in readable if any(name in row for row in rows)]

    if allow_partial and saved.is_named and not set(given).isdisjoint(needed):
        required = [name for name in needed if name in given]
    else:
        required = [name for name in needed if name in given or name != model.record.time_column]
    given_kinds = {name: kinds[name] if name in required else None for name in given}
    for position, row in enumerate(rows):
        absent = [name for name in required if name not in row]
        if absent:
            raise InputError(
                f"rows.{position} lacks {quote_list(absent)}. Give null for a missing value."
            )
        _clean_cells(row, position, given_kinds)

    # A model without names finds its columns by position, so it gets every one.
    names = given if saved.is_named else kinds
    return [{name: row.get(name) for name in names} for row in rows]


def _clean_cells(row: bodies.Row, position: int, kinds: dict[str, str | None]) -> None:
    """Refuse a cell of the wrong JSON type, and repair in place any text that is not Unicode.

    ``kinds`` has the columns to check. A kind of None accepts any single value.
    """
    for name, kind in kinds.items():
        cell = row.get(name)
        if cell is None:
            continue
        has_wrong_shape = isinstance(cell, list) != (kind == "vector")
        if has_wrong_shape or (kind == "number" and isinstance(cell, bool)):
            form = _CELL_FORMS.get(kind, "one value")
            raise InputError(f"rows.{position}: {quote(name)} must be {form}.")
        if isinstance(cell, str) and not cell.isascii():
            # JSON can hold a lone surrogate, which UTF-8 cannot.
            row[name] = cell.encode(errors="replace").decode()


def _id_column(model: ServedModel) -> str | None:
    """Return the name of the column of ids, unless there is none or it is an input too."""
    name = model.record.id_column
    return name if name and name not in model.saved.needed else None


def _list_reasons(reason_row: dict[str, Any], max_reasons: int) -> list[dict[str, Any]]:
    """Convert the numbered columns of one row of `Explanation.reasons` to a list."""
    return [
        {
            "column": reason_row[f"reason_{rank}"],
            "value": reason_row[f"value_{rank}"],
            "points": reason_row[f"points_{rank}"],
        }
        for rank in range(1, max_reasons + 1)
        if isinstance(reason_row.get(f"reason_{rank}"), str)
    ]


def _novelty_notes(predictions: Predictions) -> list[str]:
    """Return notes on the rows with a cell far out of range, and on any other unfamiliar ones."""
    assert predictions.far_columns is not None
    far_columns = {
        f"rows.{position}": name
        for position, name in enumerate(predictions.far_columns)
        if name is not None
    }
    notes = far_row_notes(len(far_columns), list(far_columns), list(far_columns.values()))
    unfamiliar = np.flatnonzero(predictions.is_unfamiliar)
    if len(unfamiliar) > len(far_columns):
        examples = [f"rows.{position}" for position in unfamiliar[:MAX_NAMED_ROWS]]
        notes += unfamiliar_notes(len(unfamiliar), len(predictions.values), examples)
    return notes


def _notes_for_client(
    model: ServedModel, notes: tuple[Warning, ...], shows_rows: bool
) -> list[str]:
    """Return the notes as text. Unless ``shows_rows``, omit what they reveal of stored rows.

    A cell that could not be parsed raises an InputError instead.
    """
    refuse_unparsed_cells(notes)
    if shows_rows:
        return [str(note) for note in notes]
    texts = []
    for note in notes:
        if isinstance(note, DriftWarning):
            # Its own text quotes the training range, whose ends are cells of stored rows.
            names = [name for name in model.saved.kinds if name in note.columns]
            texts.append(
                f"These columns have drifted from the training data: {quote_list(names, 10)}. "
                "Check their units and how they mark missing values."
            )
        elif not isinstance(note, StoredRowWarning):
            texts.append(str(note))
    return texts
