"""From a request's body to plain data, through the layer of answers."""

from dataclasses import replace
from typing import Any

import numpy as np

from farmetric._core.effort import Effort
from farmetric._core.errors import InputError
from farmetric._core.notes import StoredRowWarning, refuse_unparsed_cells
from farmetric._core.wording import quote, quote_list
from farmetric.apps.server import bodies
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.columns.drift import DriftWarning
from farmetric.predictor.model import Model
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes
from farmetric.questions.explain.explanation import explain_rows
from farmetric.questions.output_formats import explanation_items, iter_row_dicts
from farmetric.questions.predictions import far_row_notes, predict, unfamiliar_notes
from farmetric.questions.similar.lookup import Lookup
from farmetric.storage.saved import SavedModel
from farmetric.workflows.summaries.model import ModelSummary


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


def predictions(saved: SavedModel, body: bodies.Predict, shows_rows: bool) -> dict[str, Any]:
    model, positive = saved.record, saved.record.target.positive_class()
    if body.threshold is not None and positive is None:
        raise InputError("threshold: The model looks for no one class.")
    is_classes = isinstance(model.target, Classes)
    if body.coverage is not None and is_classes:
        raise InputError("coverage: It is for numbers, and this model predicts classes.")
    coverage, rows = None if is_classes else body.coverage or COVERAGE, _rows(saved, body.rows)
    answer = predict(model, rows, SERIAL, coverage, novelty=True)
    found = answer.data
    notes = _notes(saved, answer.notes, shows_rows)
    columns = _ids(saved, rows) | found.columns(positive, body.threshold)
    columns |= found.novelty_columns()
    assert found.far_columns is not None
    causes = {f"rows.{i}": name for i, name in enumerate(found.far_columns) if name is not None}
    notes += far_row_notes(len(causes), list(causes), list(causes.values()))
    odd = np.flatnonzero(found.is_unfamiliar)
    if len(odd) > len(causes):
        notes += unfamiliar_notes(len(odd), len(rows), [f"rows.{i}" for i in odd[:5]])
    lines = zip(*(each.tolist() for each in columns.values()), strict=True)
    return {"results": [dict(zip(columns, line, strict=True)) for line in lines], "notes": notes}


def explanations(
    saved: SavedModel, body: bodies.Explain, shows_rows: bool, effort: Effort
) -> dict[str, Any]:
    model, rows, student = saved.record, _rows(saved, body.rows), None
    try:
        model.target.positive_class(body.label)
    except InputError as error:
        raise InputError(f"label: {error}") from None
    if isinstance(model, Model) and body.fast:
        from farmetric.estimators.questions.fast import student_of

        student = student_of(model, 1, effort)
    elif isinstance(model, Model) and len(rows) > bodies.MOST_SAMPLED:
        raise InputError(f"rows: Without fast, the limit is {bodies.MOST_SAMPLED}.")
    label = model.target.positive_label() if body.label is None else body.label
    answer = explain_rows(model, rows, label, 1, effort, student=student)
    why = answer.data
    notes = _notes(saved, answer.notes, shows_rows)
    if not shows_rows and (clock := model.time_column) is not None and clock not in rows[0]:
        # The model filled it in from its latest stored row.
        why = replace(why, values=why.values.assign(**{clock: None}))
    results = list(explanation_items(why, why.values[[]]))
    for item, line in zip(results, iter_row_dicts(why.reasons(body.reasons)), strict=True):
        ranks = (i for i in range(1, body.reasons + 1) if isinstance(line.get(f"reason_{i}"), str))
        parts = {"column": "reason", "value": "value", "points": "points"}
        item["reasons"] = [{key: line[f"{x}_{i}"] for key, x in parts.items()} for i in ranks]
        if "label" in line:
            item["label_probability"] = line["probability"]
        if not shows_rows:
            del item["neighbors"]
    return {"results": results, "notes": notes}


def similar_rows(saved: SavedModel, body: bodies.Similar) -> dict[str, Any]:
    if not isinstance(saved.record, Model):
        raise InputError("This is a compact model, which stores no rows to search among.")
    if (body.rows is None) == (body.ids is None):
        raise InputError("Give either rows or ids.")
    try:
        lookup, notes = Lookup.of(saved.record, body.where, saved.facts.get("target")), []
    except InputError as error:
        raise InputError(f"where: {error}") from None
    if body.rows is None:
        found = lookup.of_stored(lookup.positions(body.ids), body.n_neighbors, SERIAL)
    else:
        answer = lookup.of_new(_rows(saved, body.rows, True), body.n_neighbors, SERIAL)
        found, notes = answer.data, _notes(saved, answer.notes, shows_rows=True)
    results: list[dict[str, Any]] = [{"neighbors": []} for _ in body.rows or body.ids or ()]
    for place, line in zip(found.index, iter_row_dicts(found), strict=True):
        results[place]["id"] = line.pop("query")
        results[place]["neighbors"].append(line)
    return {"results": results, "notes": notes}


def _rows(saved: SavedModel, rows: list[bodies.Row], in_part: bool = False) -> list[bodies.Row]:
    """A key that is left out is likelier a slip than a missing value."""
    kinds, needed = saved.kinds, saved.needed
    # Only these are read, so that stray keys cannot widen the table.
    known = [*needed, *(saved.record.columns.constants or ()), *_id_names(saved)]
    given = [name for name in known if any(name in row for row in rows)]
    is_partial = in_part and saved.is_named and set(given) & set(needed)
    required = [
        x for x in needed if x in given or not (is_partial or x == saved.record.time_column)
    ]
    for place, row in enumerate(rows):
        if absent := [name for name in required if name not in row]:
            raise InputError(
                f"rows.{place} lacks {quote_list(absent)}. Give null for a missing value."
            )
        for name in given:
            cell, kind = row.get(name), kinds[name] if name in required else None
            is_odd = isinstance(cell, list) != (kind == "vector")
            if cell is not None and (is_odd or (kind == "number" and isinstance(cell, bool))):
                form = {"vector": "a list of numbers", "number": "a number"}.get(str(kind))
                raise InputError(f"rows.{place}: {quote(name)} must be {form or 'one value'}.")
            if isinstance(cell, str) and not cell.isascii():
                row[name] = cell.encode(errors="replace").decode()
    return [{key: row.get(key) for key in (given if saved.is_named else kinds)} for row in rows]


def _id_names(saved: SavedModel) -> list[str]:
    model = saved.record
    name = (model.ids and model.ids.names[0]) if isinstance(model, Model) else model.id_name
    return [name] if name and name not in saved.needed else []


def _ids(saved: SavedModel, rows: list[bodies.Row]) -> dict[str, Any]:
    names = [name for name in _id_names(saved) if name in rows[0]]
    return {"id": np.fromiter((row[names[0]] for row in rows), object)} if names else {}


def _notes(saved: SavedModel, notes: tuple[Warning, ...], shows_rows: bool) -> list[str]:
    """Return the notes as text, without what they tell of stored rows unless those are shown."""
    refuse_unparsed_cells(notes)
    texts = []
    for note in notes:
        if shows_rows or not isinstance(note, DriftWarning | StoredRowWarning):
            texts.append(str(note))
        elif isinstance(note, DriftWarning):
            # It quotes the training range, whose ends are cells of stored rows.
            names = [name for name in saved.kinds if quote(name) in str(note)]
            texts.append(
                f"These columns are unlike those of training: {quote_list(names, 10)}. Check their "
                "units and how they mark missing values."
            )
    return texts
