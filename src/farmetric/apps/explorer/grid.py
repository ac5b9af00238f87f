"""Build grids, the page's tables. Their cells are text, and a numeric column sorts by value."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from farmetric._core.wording import format_number, percent
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell, format_cell_in_words
from farmetric.questions.predictions import Predictions

Json = dict[str, Any]


@dataclass(frozen=True)
class GridColumn:
    """A column of a grid has a heading, its values, and the function that formats one value."""

    name: str
    values: Iterable[Any]
    format_value: Callable[[Any], str] = format_cell_in_words


def build_grid(columns: list[GridColumn], rows: Iterable[int] | None = None) -> Json:
    """Return a grid as JSON. ``rows`` has the position of the row that each line links to."""
    formatted = []
    for column in columns:
        values = pd.Series(list(column.values), dtype=object).infer_objects()
        formatted.append(
            {
                "name": column.name,
                "texts": [truncate(column.format_value(value)) for value in values],
                "numbers": values.tolist() if values.dtype.kind in "iuf" else None,
            }
        )
    return {"columns": formatted, "rows": None if rows is None else list(rows)}


def truncate(text: str, max_length: int = 300) -> str:
    """Shorten a longer text to ``max_length`` characters, of which the last is an ellipsis."""
    if len(text) <= max_length:
        return text
    return text[: max_length - 1] + "…"


def format_target_value(value: Any) -> str:
    """Format a row's target. A large number gets separators of thousands, as an estimate does."""
    if isinstance(value, float) and 1e4 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return format_cell_in_words(value)


def id_column(ids: pd.Index) -> GridColumn:
    """Return the column of these rows' ids."""
    return GridColumn(str(ids.name or "row"), ids, format_cell)


def cell_columns(cells: pd.DataFrame) -> list[GridColumn]:
    """Return a column for each column of a frame."""
    return [GridColumn(str(name), column) for name, column in cells.items()]


def stored_row_columns(workspace: Workspace, rows: Any, n_inputs: int) -> list[GridColumn]:
    """Return some stored rows' ids, their targets, and their ``n_inputs`` most important cells."""
    columns = [id_column(workspace.ids[rows])]
    labels = workspace.row_store.labels
    if labels is not None:
        columns.append(GridColumn(workspace.target_heading, labels[rows], format_target_value))
    return columns + cell_columns(workspace.cells.iloc[rows, :n_inputs])


def prediction_columns(
    workspace: Workspace, predictions: Predictions, rows: Any
) -> list[GridColumn]:
    """Return some rows' estimates and ranges, or the positive or top class's probability."""
    values = predictions.values[rows]
    if predictions.target.has_ranges:
        lower, upper = predictions.ranges[rows].T
        return [
            GridColumn("estimate", values[:, 0], format_number),
            GridColumn("90% range from", lower, format_number),
            GridColumn("to", upper, format_number),
        ]
    positive = workspace.positive_class
    if positive is not None:
        heading = f"chance of {workspace.class_name(positive)}"
        return [GridColumn(heading, values[:, positive], percent)]
    top_class = predictions.target.point_columns(values)
    return [
        GridColumn("prediction", top_class["prediction"]),
        GridColumn("chance", top_class["probability"], percent),
    ]
