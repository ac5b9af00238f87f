"""Show one row: its prediction, its neighbours, its reasons and its counterfactuals.

All of those come from the finished model, with a stored row left out of its own neighbours. That
row's out-of-fold prediction, which the other screens show, is only mentioned beside them.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, message_of
from farmetric._core.notes import refuse_unparsed_cells, with_notes
from farmetric._core.wording import format_number, format_signed, in_points, percent, quote
from farmetric.apps.explorer.bodies import CounterfactualRequest, MappedRowRequest, RowRequest
from farmetric.apps.explorer.cell_text import CellText
from farmetric.apps.explorer.paging import Json, truncate
from farmetric.apps.explorer.screens.edits import (
    edited_row,
    form_fields,
    original_row,
)
from farmetric.apps.explorer.screens.map import as_coordinates
from farmetric.apps.explorer.table_columns import format_target_value
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import format_cell
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.columns.drift import DriftWarning
from farmetric.predictor.ranges import prediction_ranges
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.comparables.grid import GridMaker
from farmetric.questions.comparables.text import format_amount, grid_as_text
from farmetric.questions.comparables.valuation import Valuer
from farmetric.questions.counterfactuals.find import NOT_CAUSAL_CAVEAT, find_counterfactuals
from farmetric.questions.counterfactuals.goals import Goal, freedoms
from farmetric.questions.explain.explanation import explain_rows
from farmetric.questions.explain.reasons import Reason, break_down
from farmetric.questions.out_of_fold import predict_held_out
from farmetric.questions.predictions import UNFAMILIAR_NOVELTY, Predictions, novelty_and_causes
from farmetric.questions.similar.lookup import Lookup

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
        "glance": [[name, _show(workspace, name, cells[name].iloc[0])] for name in cells],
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
    values = _predict_variants(workspace, body, row).values[0]
    output = _displayed_output(workspace, values)
    if model.target.has_classes:
        label = workspace.class_labels[output]
        subject = f"probability of {workspace.class_name(output)}"
    else:
        label = None
        subject = workspace.target_name or "estimate"
    explanation = explain_rows(model, row, label, None, workspace.effort, _excluded_rows(body)).data
    breakdown = break_down(explanation, 0, max_reasons)
    return {
        "subject": subject,
        "baseline": breakdown.baseline,
        "total": breakdown.total,
        "reasons": [
            {
                "name": reason.name,
                "value": _reason_value(workspace, row, reason),
                "size": reason.size,
                "figure": breakdown.figure_with_unit(reason),
            }
            for reason in breakdown.reasons
        ],
        "texts": [
            _word_contributions(workspace, body, row, name, output)
            for name in _text_columns(workspace, row)
        ],
    }


def comparables(workspace: Workspace, body: RowRequest, *, count: int = 5) -> Json:
    """Return the appraiser's grid of a regressor's row, with its edits."""
    model = workspace.model
    row = edited_row(workspace, body)
    valuer = workspace.cached("valuer", lambda: Valuer.of(Lookup.of(model), count, SERIAL))
    valuations = valuer.of_variant(row, _excluded_rows(body), SERIAL)
    prediction = _predict_variants(workspace, body, row)
    # Carried columns are hidden if the explorer added them itself, for the map.
    maker = GridMaker(
        workspace.target_name,
        workspace.saved.facts.get("target_unit"),
        shows_carried=workspace.fit_notes is None,
    )
    cells = _readable_cells(workspace, body).assign(**{name: row[name].array for name in row})
    subject = cells.astype(object).iloc[0]
    grid = maker.grid(valuations, 0, subject, np.r_[prediction.values[0], prediction.ranges[0]])
    [rows] = valuations.nearest.indices
    return {
        "target": grid.target,
        "indicated": format_amount(grid, grid.indicated),
        "lines": [[truncate(text, 60) for text in line] for line in grid_as_text(grid)],
        "rows": rows[rows >= 0],
        "method": grid.notes,
        "notes": [],
    }


def changes(workspace: Workspace, body: CounterfactualRequest, *, count: int = 3) -> Json:
    """Return up to ``count`` counterfactuals, each with the edits that would try it out."""
    model = workspace.model
    row = edited_row(workspace, body)
    goal = Goal.of(model.target, _wanted_prediction(workspace, body))
    if workspace.positive_class is not None:
        goal = goal.at_threshold(workspace.positive_class, body.cutoff / 100)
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
        edits = {}
        descriptions = []
        for name in cells.columns[is_changed]:
            cell = cells[name].iloc[position]
            edits[name] = CellText.of(workspace, name).for_editing(cell)
            before = _show(workspace, name, row[name].iloc[0])
            descriptions.append(f"{name}: {before} → {_show(workspace, name, cell)}")
        options.append(
            {
                "changes": descriptions,
                "edits": edits,
                "answer": _describe_prediction(workspace, counterfactuals.predictions[position]),
            }
        )
    return {"options": options, "caveat": NOT_CAUSAL_CAVEAT}


# Reading the request.


def _readable_cells(workspace: Workspace, body: RowRequest) -> pd.DataFrame:
    """Return the cells to show of the row, without its edits."""
    if body.new:
        return workspace.new_rows(body.new_rows).readable_cells.iloc[[body.row]]
    return workspace.cells.iloc[[body.row]]


def _original_point(workspace: Workspace, body: RowRequest) -> Array:
    """Return the unedited row in the learned space, of shape (1, n_dimensions)."""
    if body.new:
        return workspace.new_rows(body.new_rows).points[[body.row]]
    return workspace.row_store.points[[body.row]]


def _excluded_rows(body: RowRequest, n_queries: int = 1) -> Array | None:
    """Return the ``exclude`` of a search, which keeps a stored row from finding itself."""
    return None if body.new else np.full(n_queries, body.row)


def _wanted_prediction(workspace: Workspace, body: CounterfactualRequest) -> Any:
    """Return the wanted label, or the ends of the wanted range with None for an open one."""
    if not workspace.model.target.has_classes:
        # An estimate is shown with a decimal point, whatever the file has.
        parse = CellText("A bound of the desired range").parse_number
        return [parse(text) if text else None for text in (body.low, body.high)]
    if body.label is None or body.label >= len(workspace.class_labels):
        raise InputError("Choose the desired class.")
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
            "range, so its prediction is unreliable."
        ]
    if novelty > UNFAMILIAR_NOVELTY:
        return ["This row is unlike the training rows, so its prediction is unreliable."]
    return []


# Wording the prediction.


def _describe_prediction(workspace: Workspace, values: Array) -> str:
    """Return an estimate as text, or such as "12% probability of churn = Yes"."""
    if not workspace.model.target.has_classes:
        return format_number(values[0])
    output = _displayed_output(workspace, values)
    return f"{percent(values[output])} probability of {workspace.class_name(output)}"


def _headline(workspace: Workspace, body: RowRequest, row: pd.DataFrame) -> Json:
    """State the row's prediction. Its "goal" is the default one of a counterfactual."""
    prediction = _predict_variants(workspace, body, row)
    output = _displayed_output(workspace, prediction.values[0])
    has_classes = prediction.target.has_classes
    if has_classes:
        headline = _class_headline(workspace, prediction, output, body.cutoff)
    else:
        headline = _number_headline(workspace, prediction.values[0, 0], prediction.ranges[0])

    format_figure = percent if has_classes else format_number
    remark = ""
    if body.edits:
        unedited = _predict_variants(workspace, body, original_row(workspace, body))
        remark = f"Without your edits it is {format_figure(unedited.values[0, output])}."
    elif not body.new:
        held_out = predict_held_out(workspace.model, SERIAL, np.array([body.row]))
        remark = "This is a training row."
        if held_out.is_out_of_fold[0]:
            figure = format_figure(held_out.predictions.values[0, output])
            remark += f" Its out-of-fold prediction is {figure}, which the map and the lists show."
    return headline | {"remark": remark}


def _class_headline(
    workspace: Workspace, prediction: Predictions, output: int, cutoff: int
) -> Json:
    """State one class's probability, the predicted class, and the likeliest of any others."""
    [probabilities] = prediction.values
    [label] = workspace.output_frame(prediction, cutoff)["prediction"]
    predicted = workspace.class_labels.tolist().index(label)
    ranking = np.argsort(-probabilities, kind="stable")
    details = []
    if workspace.positive_class is not None:
        details.append(
            f"At a threshold of {cutoff}%, it predicts {workspace.class_name(predicted)}."
        )
    if len(probabilities) > 2:
        others = [
            f"{format_cell(workspace.class_labels[position])} {percent(probabilities[position])}"
            for position in ranking[:3]
            if position != output
        ]
        details.append(f"Next come {', '.join(others)}.")
    return {
        "figure": percent(probabilities[output]),
        "subject": f"probability of {workspace.class_name(output)}",
        "detail": " ".join(details),
        "predicted": str(predicted),
        "goal": str(ranking[ranking != predicted][0]),
    }


def _number_headline(workspace: Workspace, estimate: float, ends: Array) -> Json:
    """State an estimate and its range. The default goal starts at the rounded upper end."""
    lower, upper = ends
    range_text = f"{format_number(lower, estimate)} to {format_number(upper, estimate)}"
    rounded_upper = float(f"{upper:.3g}")
    return {
        "figure": format_number(estimate),
        "subject": f"predicted {workspace.target_heading}",
        "detail": f"Its 90% prediction interval is {range_text}.",
        "goal": format_cell(rounded_upper, digits=15),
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
        row_cell = _show(workspace, name, source[name].iloc[0]) if name in source else ""
        neighbour_cells = [_show(workspace, name, cell) for cell in stored[name].iloc[neighbours]]
        lines.append([name, row_cell, *neighbour_cells])
    neighbour_ids = [format_cell(row_id) for row_id in workspace.ids[neighbours]]
    return {"rows": neighbours, "ids": neighbour_ids, "lines": lines}


def _show(workspace: Workspace, name: str, cell: Any) -> str:
    """Format a cell of this column as its field does, but shorter."""
    return truncate(CellText.of(workspace, name).show(cell))


def _reason_value(workspace: Workspace, row: pd.DataFrame, reason: Reason) -> str | None:
    """Return a reason's cell as its field shows it. The sum of the lesser columns has none."""
    if reason.value is None:
        return None
    if CellText.of(workspace, reason.name).is_plain:
        return truncate(reason.value)
    return _show(workspace, reason.name, row[reason.name].iloc[0])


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
    has_classes = workspace.model.target.has_classes
    if has_classes:
        sizes = sizes * 100
    # The extra 0 lets a text without words be formatted too.
    figures = format_signed([*sizes, 0], digits=2)
    if has_classes:
        figures = list(map(in_points, figures))
    return {"name": name, "words": first_words, "sizes": sizes, "figures": figures}
