"""Build the columns that several of the page's tables have."""

from typing import Any

import pandas as pd

from farmetric._core.wording import format_number, percent
from farmetric.apps.explorer.paging import TableColumn
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell, format_cell_in_words
from farmetric.questions.predictions import Predictions


def format_target_value(value: Any) -> str:
    """Format a row's target. A large number gets separators of thousands, as an estimate does."""
    if isinstance(value, float) and 1e4 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return format_cell_in_words(value)


def id_column(ids: pd.Index) -> TableColumn:
    """Return the column of these rows' ids."""
    return TableColumn(str(ids.name or "row"), ids, format_cell)


def cell_columns(cells: pd.DataFrame) -> list[TableColumn]:
    """Return a column for each column of a frame."""
    return [TableColumn(str(name), column) for name, column in cells.items()]


def stored_row_columns(workspace: Workspace, rows: Any, n_inputs: int) -> list[TableColumn]:
    """Return some stored rows' ids, their targets, and their ``n_inputs`` most important cells."""
    columns = [id_column(workspace.ids[rows])]
    labels = workspace.row_store.labels
    if labels is not None:
        columns.append(TableColumn(workspace.target_heading, labels[rows], format_target_value))
    return columns + cell_columns(workspace.cells.iloc[rows, :n_inputs])


def prediction_columns(
    workspace: Workspace, predictions: Predictions, rows: Any, cutoff: int
) -> list[TableColumn]:
    """Return some rows' estimates and ranges, or their classes and a probability."""
    values = predictions.values[rows]
    if predictions.target.has_ranges:
        lower, upper = predictions.ranges[rows].T
        return [
            TableColumn("prediction", values[:, 0], format_number),
            TableColumn("90% interval from", lower, format_number),
            TableColumn("to", upper, format_number),
        ]
    positive = workspace.positive_class
    if positive is not None:
        heading = f"probability of {workspace.class_name(positive)}"
        predicted = workspace.output_frame(predictions, cutoff)["prediction"].iloc[rows]
        return [
            TableColumn("prediction", predicted),
            TableColumn(heading, values[:, positive], percent),
        ]
    top_class = predictions.target.point_columns(values)
    return [
        TableColumn("prediction", top_class["prediction"]),
        TableColumn("probability", top_class["probability"], percent),
    ]
