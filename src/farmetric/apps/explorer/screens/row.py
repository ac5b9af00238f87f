"""Show one row: its prediction, its neighbours, its reasons and its counterfactuals.

A stored row is never its own neighbour. Until it is edited, it has its out-of-fold prediction.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, message_of
from farmetric._core.notes import refuse_unparsed_cells, with_notes
from farmetric._core.wording import format_number, format_signed, percent, quote
from farmetric.apps.explorer.bodies import CounterfactualRequest, MappedRowRequest, RowRequest
from farmetric.apps.explorer.grid import Json, format_target_value, truncate
from farmetric.apps.explorer.screens.edits import (
    edited_row,
    form_fields,
    format_for_editing,
    original_row,
    parse_number,
)
from farmetric.apps.explorer.screens.map import as_coordinates
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import format_cell, format_cell_in_words
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.columns.drift import DriftWarning
from farmetric.predictor.ranges import prediction_ranges
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.counterfactuals.find import NOT_CAUSAL_CAVEAT, find_counterfactuals
from farmetric.questions.counterfactuals.goals import Goal, freedoms
from farmetric.questions.explain.explanation import explain_rows
from farmetric.questions.explain.reasons import break_down
from farmetric.questions.out_of_fold import predict_held_out
from farmetric.questions.predictions import UNFAMILIAR_NOVELTY, Predictions, novelty_and_causes

# The questions.


def form(workspace: Workspace, body: RowRequest, *, n_previewed: int = 6) -> Json:
    """Return the row's id, its target, its first few cells, and the fields that edit it."""
    row = original_row(workspace, body)
    labels = workspace.row_store.labels
    actual = None
    if not body.new and labels is not None:
        actual = [workspace.target_heading, format_target_value(labels[body.row])]
    cells = _readable_cells(workspace, body).iloc[:, :n_previewed]
    return {
        "id": format_cell(row.index[0]),
        "actual": actual,
        "glance": [[name, _format_short(cells[name].iloc[0])] for name in cells],
        "fields": form_fields(workspace, row),
    }


def answer(workspace: Workspace, body: MappedRowRequest, *, n_neighbours: int = 5) -> Json:
    """Return the edited row's move on the map, its neighbours, and any prediction."""
    row = edited_row(workspace, body)
    original_point = _original_point(workspace, body)
    point = original_point
    notes: list[str] = []
    if body.edits:
        embedded = with_notes(workspace.record.embed)(as_table(row), SERIAL)
        refuse_unparsed_cells(embedded.notes)
        point = embedded.data
        # For one row, the note on its novelty says what a warning of drift would.
        notes = [message_of(note) for note in embedded.notes if not isinstance(note, DriftWarning)]

    index = workspace.row_store.index
    _, [neighbours] = index.nearest(point, n_neighbours, SERIAL, _excluded_rows(body))
    trail = workspace.layout(body.quick).place(np.vstack([original_point, point]))
    screen: Json = {
        "trail": as_coordinates(trail),
        "nearest": _compare_with_neighbours(workspace, body, row, neighbours[neighbours >= 0]),
        "notes": notes,
    }
    if workspace.predicts:
        screen["notes"] = notes + _novelty_notes(workspace, body, row, point)
        screen["answer"] = _headline(workspace, body, row)
    return screen


def reasons(workspace: Workspace, body: RowRequest, *, max_reasons: int = 8) -> Json:
    """Break the row's prediction down by column, and each of its texts down by word."""
    model = workspace.model
    row = edited_row(workspace, body)
    values = _displayed_prediction(workspace, body, row).values[0]
    output = _displayed_output(workspace, values)
    if model.target.has_classes:
        label = workspace.class_labels[output]
        subject = f"chance of {workspace.class_name(output)}"
    else:
        label = None
        subject = workspace.target_name or "estimate"
    explanation = explain_rows(model, row, label, None, workspace.effort, _excluded_rows(body)).data
    breakdown = break_down(explanation, 0, max_reasons, total=float(values[output]))
    return {
        "subject": subject,
        "baseline": breakdown.baseline,
        "total": breakdown.total,
        "reasons": [
            {
                "name": reason.name,
                "value": None if reason.value is None else truncate(reason.value),
                "size": reason.size,
                "figure": reason.figure + breakdown.unit,
            }
            for reason in breakdown.reasons
        ],
        "texts": [
            _word_contributions(workspace, body, row, name, output)
            for name in _text_columns(workspace, row)
        ],
    }


def changes(workspace: Workspace, body: CounterfactualRequest, *, count: int = 3) -> Json:
    """Return up to ``count`` counterfactuals, each with the edits that would try it out."""
    model = workspace.model
    row = edited_row(workspace, body)
    goal = Goal.of(model.target, _wanted_prediction(workspace, body))
    column_freedoms = freedoms(
        model,
        fixed=_columns_with_limit(body, "fixed"),
        up=_columns_with_limit(body, "up"),
        down=_columns_with_limit(body, "down"),
        free=_columns_with_limit(body, "free"),
    )
    excluded = None if body.new else body.row
    counterfactuals = find_counterfactuals(
        model, row, goal, column_freedoms, count, SERIAL, excluded
    ).data

    cells = counterfactuals.cells
    options = []
    for position, is_changed in enumerate(counterfactuals.changed):
        changed_names = cells.columns[is_changed]
        edits = {name: format_for_editing(cells[name].iloc[position]) for name in changed_names}
        options.append(
            {
                "changes": [truncate(change) for change in counterfactuals.changes(position)],
                "edits": edits,
                "answer": _describe_prediction(workspace, counterfactuals.predictions[position]),
            }
        )
    return {"options": options, "caveat": NOT_CAUSAL_CAVEAT}


# Reading the request.


def _readable_cells(workspace: Workspace, body: RowRequest) -> pd.DataFrame:
    """Return the cells to show of the row, without its edits."""
    if body.new and workspace.uploaded_rows is not None:
        return workspace.uploaded_rows.readable_cells.iloc[[body.row]]
    return workspace.cells.iloc[[body.row]]


def _original_point(workspace: Workspace, body: RowRequest) -> Array:
    """Return the unedited row in the learned space, of shape (1, n_dimensions)."""
    if body.new and workspace.uploaded_rows is not None:
        return workspace.uploaded_rows.points[[body.row]]
    return workspace.row_store.points[[body.row]]


def _excluded_rows(body: RowRequest, n_queries: int = 1) -> Array | None:
    """Return the ``exclude`` of a search, which keeps a stored row from finding itself."""
    return None if body.new else np.full(n_queries, body.row)


def _wanted_prediction(workspace: Workspace, body: CounterfactualRequest) -> Any:
    """Return the wanted label, or the ends of the wanted range with None for an open one."""
    ends = [
        parse_number(text, "An end of the range") if text else None
        for text in (body.low, body.high)
    ]
    if not workspace.model.target.has_classes:
        return ends
    if body.label is None or body.label >= len(workspace.class_labels):
        raise InputError("Choose the class that is wanted.")
    return workspace.class_labels[body.label]


def _columns_with_limit(body: CounterfactualRequest, wanted_limit: str) -> list[str]:
    return [name for name, limit in body.limits.items() if limit == wanted_limit]


# Predicting the row.


def _predict_variants(workspace: Workspace, body: RowRequest, rows: pd.DataFrame) -> Predictions:
    """Predict variants of the row with the finished model. A stored row is not their neighbour."""
    model = workspace.model
    values = []
    ranges = []
    excluded = _excluded_rows(body, len(rows))
    for query in model.queries(as_table(rows), SERIAL, excluded, quiet=True):
        values.append(model.ensemble.predict(query))
        ranges.append(prediction_ranges(model, query, COVERAGE))
    return Predictions(model.target, np.concatenate(values), np.concatenate(ranges))


def _displayed_prediction(workspace: Workspace, body: RowRequest, row: pd.DataFrame) -> Predictions:
    """Predict a new or edited row with the finished model, and any other out of fold."""
    if body.new or body.edits:
        return _predict_variants(workspace, body, row)
    return predict_held_out(workspace.model, SERIAL, np.array([body.row])).predictions


def _displayed_output(workspace: Workspace, values: Array) -> int:
    """Return the position of the positive class, or else of the likeliest. A number has only 0."""
    positive = workspace.positive_class
    return int(values.argmax()) if positive is None else positive


def _novelty_notes(
    workspace: Workspace, body: RowRequest, row: pd.DataFrame, point: Array
) -> list[str]:
    """Return one note if the row is unlike the training rows, and else none."""
    model = workspace.model
    distances = model.mean_distances(point, SERIAL, _excluded_rows(body))
    [novelty], [far_column] = novelty_and_causes(model, as_table(row), distances)
    if far_column is not None:
        return [
            f"This row is unlike the training rows: {quote(far_column)} is far outside their "
            "range, so doubt its prediction."
        ]
    if novelty > UNFAMILIAR_NOVELTY:
        return ["This row is unlike the training rows, so doubt its prediction."]
    return []


# Wording the prediction.


def _describe_prediction(workspace: Workspace, values: Array) -> str:
    """Return an estimate as text, or such as "12% chance of churn = Yes"."""
    if not workspace.model.target.has_classes:
        return format_number(values[0])
    output = _displayed_output(workspace, values)
    return f"{percent(values[output])} chance of {workspace.class_name(output)}"


def _headline(workspace: Workspace, body: RowRequest, row: pd.DataFrame) -> Json:
    """State the row's prediction and its source. "wish" is the default goal of a counterfactual."""
    prediction = _displayed_prediction(workspace, body, row)
    values = prediction.values[0]
    output = _displayed_output(workspace, values)
    has_classes = prediction.target.has_classes
    if has_classes:
        headline = _class_headline(workspace, values, output)
    else:
        headline = _number_headline(workspace, values[0], prediction.ranges[0])

    if body.edits:
        unedited = _predict_variants(workspace, body, original_row(workspace, body))
        before = unedited.values[0, output]
        before_text = percent(before) if has_classes else format_number(before)
        source = f"Your edits moved it from {before_text}."
        if not body.new:
            source += " Both come from the finished model, which has learned from this row."
    elif body.new:
        source = ""
    else:
        source = "Predicted without knowing this row's own target."
    return headline | {"source": source, "predicted": str(values.argmax())}


def _class_headline(workspace: Workspace, probabilities: Array, output: int) -> Json:
    """State one class's probability, and among more than two also those of the top three."""
    ranking = np.argsort(-probabilities, kind="stable")
    detail = ""
    if len(probabilities) > 2:
        others = [
            f"{format_cell(workspace.class_labels[position])} {percent(probabilities[position])}"
            for position in ranking[:3]
            if position != output
        ]
        detail = f"Next: {', '.join(others)}"
    return {
        "figure": percent(probabilities[output]),
        "subject": f"chance of {workspace.class_name(output)}",
        "detail": detail,
        "wish": str(ranking[1]),
    }


def _number_headline(workspace: Workspace, estimate: float, ends: Array) -> Json:
    """State an estimate and its range. The default goal starts at the rounded upper end."""
    lower, upper = ends
    range_text = f"{format_number(lower, estimate)} to {format_number(upper, estimate)}"
    rounded_upper = float(f"{upper:.3g}")
    return {
        "figure": format_number(estimate),
        "subject": f"estimated {workspace.target_heading}",
        "detail": f"90% range: {range_text}",
        "wish": format_cell(rounded_upper, digits=15),
    }


# The neighbours and the texts.


def _compare_with_neighbours(
    workspace: Workspace,
    body: RowRequest,
    row: pd.DataFrame,
    neighbours: Array,
    *,
    max_columns: int = 12,
) -> Json:
    """Set the row's target and cells beside those of its neighbours, one column a line."""
    lines = []
    labels = workspace.row_store.labels
    if labels is not None:
        row_label = "" if body.new else format_target_value(labels[body.row])
        neighbour_labels = map(format_target_value, labels[neighbours])
        lines.append([workspace.target_heading, row_label, *neighbour_labels])

    unedited = _readable_cells(workspace, body)
    stored = workspace.cells.iloc[:, :max_columns]
    for name in stored:
        # The edited row lacks the carried columns.
        source = row if name in row else unedited
        row_cell = _format_short(source[name].iloc[0]) if name in source else ""
        lines.append([name, row_cell, *map(_format_short, stored[name].iloc[neighbours])])
    neighbour_ids = [format_cell(row_id) for row_id in workspace.ids[neighbours]]
    return {"rows": neighbours, "ids": neighbour_ids, "lines": lines}


def _format_short(cell: Any) -> str:
    return truncate(format_cell_in_words(cell))


def _text_columns(workspace: Workspace, row: pd.DataFrame) -> list[str]:
    """Return the names of the columns of free text that are not missing in this row."""
    kinds = workspace.saved.kinds
    return [name for name in row if kinds[name] == "text" and isinstance(row[name].iloc[0], str)]


def _word_contributions(
    workspace: Workspace,
    body: RowRequest,
    row: pd.DataFrame,
    name: str,
    output: int,
    *,
    max_words: int = 80,
) -> Json:
    """Measure how far the output falls when each of a text's first words is left out."""
    words = re.findall(r"\S+\s*", row[name].iloc[0])
    first_words = words[:max_words]
    texts = ["".join(words)]
    for position in range(len(first_words)):
        texts.append("".join(words[:position] + words[position + 1 :]))
    variants = row.iloc[[0] * len(texts)].assign(**{name: texts})
    outputs = _predict_variants(workspace, body, variants).values[:, output]

    sizes = outputs[0] - outputs[1:]
    unit = ""
    if workspace.model.target.has_classes:
        sizes = sizes * 100
        unit = " points"
    # The extra 0 lets a text without words be formatted too.
    figures = [figure + unit for figure in format_signed([*sizes, 0], digits=2)]
    return {"name": name, "words": first_words, "sizes": sizes, "figures": figures}
