"""One row: its answer, its nearest rows, its reasons, and what would change it.

A stored row is never its own neighbour. Until it is edited it has its out-of-fold prediction.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import refuse_unparsed_cells, with_notes
from farmetric._core.wording import format_number, format_signed, percent, quote
from farmetric.apps.explorer.bodies import Placed, Row, Wish
from farmetric.apps.explorer.grid import Json, cut, figure
from farmetric.apps.explorer.screens.edits import as_number, as_typed, edited, fields, original
from farmetric.apps.explorer.screens.map import as_points
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import format_cell, format_cell_in_words
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.columns.drift import DriftWarning
from farmetric.predictor.model import Model
from farmetric.predictor.ranges import prediction_ranges
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes
from farmetric.questions.counterfactuals.find import NOT_CAUSAL_CAVEAT, find_counterfactuals
from farmetric.questions.counterfactuals.goals import Goal, freedoms
from farmetric.questions.explain.explanation import explain_rows
from farmetric.questions.explain.reasons import break_down
from farmetric.questions.out_of_fold import predict_held_out
from farmetric.questions.predictions import UNFAMILIAR_NOVELTY, Predictions, novelty_and_causes
from farmetric.questions.similar.lookup import placed

_NEAREST, _GLANCED, _COMPARED, _REASONS, _MOST_WORDS = 5, 6, 12, 8, 80


def form(space: Workspace, body: Row) -> Json:
    row, labels = original(space, body), space.row_store.labels
    actual = (
        None if body.new or labels is None else [space.target or "target", figure(labels[body.row])]
    )
    cells = _readable(space, body).iloc[:, :_GLANCED]
    glance = [[name, cut(format_cell_in_words(cells[name].iloc[0]))] for name in cells]
    return {
        "id": format_cell(row.index[0]),
        "actual": actual,
        "glance": glance,
        "fields": fields(space, row),
    }


def answer(space: Workspace, body: Placed) -> Json:
    row, record = edited(space, body), space.record
    stored = space.batch.points if body.new and space.batch else space.row_store.points
    start = point = stored[[body.row]]
    notes: list[str] = []
    if body.edits:
        moved = with_notes(placed)(record, as_table(row), SERIAL)
        point, warned = moved.data, moved.notes
        refuse_unparsed_cells(warned)
        notes = [str(each) for each in warned if not isinstance(each, DriftWarning)]
    nearest = space.row_store.index.nearest(point, _NEAREST, SERIAL, _own(body))[1][0]
    found = {
        "trail": as_points(space.layout(body.quick).place(np.vstack([start, point]))),
        "nearest": _side_by_side(space, body, row, nearest[nearest >= 0]),
        "notes": notes,
    }
    if isinstance(record, Model):
        distances = record.mean_distances(point, SERIAL, _own(body))
        [novelty], [cause] = novelty_and_causes(record, as_table(row), distances)
        if cause is not None:
            notes.append(
                f"This row is unlike the training rows: {quote(cause)} is far outside their "
                "range, so doubt its prediction."
            )
        elif novelty > UNFAMILIAR_NOVELTY:
            notes.append("This row is unlike the training rows, so doubt its prediction.")
        found["answer"] = _headline(space, body, row)
    return found


def reasons(space: Workspace, body: Row) -> Json:
    model, row = space.model, edited(space, body)
    values = _shown(space, body, row).values[0]
    output = _output(space, values)
    label = model.target.labels[output] if isinstance(model.target, Classes) else None
    why = explain_rows(model, row, label, None, space.effort, _own(body)).data
    story = break_down(why, 0, _REASONS, total=float(values[output]))
    return {
        "subject": space.target or "estimate"
        if label is None
        else f"chance of {space.class_name(output)}",
        "baseline": story.baseline,
        "total": story.total,
        "reasons": [
            {
                "name": x.name,
                "value": x.value and cut(x.value),
                "size": x.size,
                "figure": x.figure + story.unit,
            }
            for x in story.reasons
        ],
        "texts": [_words(space, body, row, name, output) for name in _texts(space, row)],
    }


def changes(space: Workspace, body: Wish) -> Json:
    model, row, target = space.model, edited(space, body), space.model.target
    want: Any = [
        x and as_number(x, "An end of the range") for x in (body.low or None, body.high or None)
    ]
    if isinstance(target, Classes):
        if body.label is None or body.label >= len(target.labels):
            raise InputError("Choose the class that is wanted.")
        want = target.labels[body.label]
    limits = (
        [name for name, own in body.limits.items() if own == limit]
        for limit in ("fixed", "up", "down", "free")
    )
    own = None if body.new else body.row
    found = find_counterfactuals(
        model, row, Goal.of(target, want), freedoms(model, *limits), 3, SERIAL, own
    ).data
    options = [
        {
            "changes": [cut(each) for each in found.changes(line)],
            "edits": {
                name: as_typed(found.cells[name].iloc[line])
                for name in found.cells.columns[changed]
            },
            "answer": _in_words(space, found.predictions[line]),
        }
        for line, changed in enumerate(found.changed)
    ]
    return {"options": options, "caveat": NOT_CAUSAL_CAVEAT}


def _readable(space: Workspace, body: Row) -> pd.DataFrame:
    return (space.batch.shown if body.new and space.batch else space.cells).iloc[[body.row]]


def _own(body: Row, count: int = 1) -> Array | None:
    return None if body.new else np.full(count, body.row)


def _asked(space: Workspace, body: Row, rows: pd.DataFrame) -> Predictions:
    model = space.model
    found = [
        (model.ensemble.predict(query), prediction_ranges(model, query, COVERAGE))
        for query in model.queries(as_table(rows), SERIAL, _own(body, len(rows)), quiet=True)
    ]
    values, ends = map(np.concatenate, zip(*found, strict=True))
    return Predictions(model.target, values, ends)


def _shown(space: Workspace, body: Row, row: pd.DataFrame) -> Predictions:
    if body.new or body.edits:
        return _asked(space, body, row)
    return predict_held_out(space.model, SERIAL, np.array([body.row])).predictions


def _output(space: Workspace, values: Array) -> int:
    return int(values.argmax()) if space.positive is None else space.positive


def _in_words(space: Workspace, values: Array) -> str:
    if not isinstance(space.model.target, Classes):
        return format_number(values[0])
    output = _output(space, values)
    return f"{percent(values[output])} chance of {space.class_name(output)}"


def _headline(space: Workspace, body: Row, row: pd.DataFrame) -> Json:
    found, target = _shown(space, body, row), space.model.target
    values = found.values[0]
    output = _output(space, values)
    if isinstance(target, Classes):
        others = [
            i for i in np.argsort(-values, kind="stable")[:3] if i != output and len(values) > 2
        ]
        headline = {
            "figure": percent(values[output]),
            "subject": f"chance of {space.class_name(output)}",
        }
        detail = ", ".join(f"{format_cell(target.labels[i])} {percent(values[i])}" for i in others)
        detail, wish = detail and f"Next: {detail}", str(np.argsort(-values, kind="stable")[1])
    else:
        headline = {
            "figure": format_number(values[0]),
            "subject": f"estimated {space.target or 'target'}",
        }
        detail = "90% range: {} to {}".format(
            *(format_number(x, values[0]) for x in found.ranges[0])
        )
        # About the range's upper end, as a round number.
        wish = format_cell(float(f"{found.ranges[0, 1]:.3g}"), digits=15)
    source = "" if body.new else "Predicted without knowing this row's own target."
    if body.edits:
        before = _asked(space, body, original(space, body)).values[0, output]
        was = percent(before) if isinstance(target, Classes) else format_number(before)
        source = f"Your edits moved it from {was}."
        if not body.new:
            source += " Both come from the finished model, which has learned from this row."
    return headline | {
        "detail": detail,
        "source": source,
        "wish": wish,
        "predicted": str(values.argmax()),
    }


def _side_by_side(space: Workspace, body: Row, row: pd.DataFrame, nearest: Array) -> Json:
    labels, cells = space.row_store.labels, space.cells.iloc[:, :_COMPARED]
    own = {
        name: x[name].iloc[0] for x in (_readable(space, body), row) for name in cells if name in x
    }
    lines = [
        [
            name,
            cut(format_cell_in_words(own[name])) if name in own else "",
            *(cut(format_cell_in_words(x)) for x in cells[name].iloc[nearest]),
        ]
        for name in cells
    ]
    if labels is not None:
        given = "" if body.new else figure(labels[body.row])
        lines.insert(0, [space.target or "target", given, *map(figure, labels[nearest])])
    return {"rows": nearest, "ids": [format_cell(x) for x in space.ids[nearest]], "lines": lines}


def _texts(space: Workspace, row: pd.DataFrame) -> list[str]:
    kinds = space.saved.kinds
    return [name for name in row if kinds[name] == "text" and isinstance(row[name].iloc[0], str)]


def _words(space: Workspace, body: Row, row: pd.DataFrame, name: str, output: int) -> Json:
    """How much the answer falls without each of a text's first words."""
    words = re.findall(r"\S+\s*", row[name].iloc[0])
    shorter = ["".join(words[:i] + words[i + 1 :]) for i in range(len(words[:_MOST_WORDS]))]
    rows = row.iloc[[0] * (1 + len(shorter))].assign(**{name: ["".join(words), *shorter]})
    whole, *without = _asked(space, body, rows).values[:, output]
    is_classes = isinstance(space.model.target, Classes)
    sizes = (whole - np.array(without)) * (100 if is_classes else 1)
    figures = [x + " points" * is_classes for x in format_signed([*sizes, 0], digits=2)]
    return {"name": name, "words": words[:_MOST_WORDS], "sizes": sizes, "figures": figures}
