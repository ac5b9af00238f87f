"""Lay answers out for a program to read: as one flat table, or as plain data for each row."""

import math
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import unique_column_name
from farmetric.data.tables.cells import format_cell
from farmetric.predictor.columns.directions import MISSING

if TYPE_CHECKING:
    from farmetric.questions.explain.explanation import Explanation

# The name of the column that holds a row's coordinates in the learned space as one vector.
VECTOR_COLUMN = "vector"


def check_reasons(n: Any, wording: Any) -> None:
    """Raise an InputError unless these are valid arguments of `Explanation.reasons`."""
    if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
        raise InputError(f"The number of reasons must be a positive integer, not {n!r}.")
    if not isinstance(wording, Mapping | None):
        raise InputError("wording must be a dict from a column's name to the words for it.")


def reason_columns(
    points: Array, strengths: Array, values: pd.DataFrame, count: int, wording: Mapping[str, str]
) -> dict[str, Array]:
    """Return the name, the cell and the points of each row's ``count`` strongest reasons.

    ``points`` and ``strengths`` come from `Target.weigh_reasons`, and are shaped like ``values``,
    the rows' kept cells. There are no more ranks than kept columns.
    """
    names = np.array([wording.get(name, name) for name in values.columns], object)
    cells = values.astype(object).to_numpy()
    rows = np.arange(len(points))
    by_strength = np.argsort(-strengths, axis=1, kind="stable")
    columns = {}
    for rank, chosen in enumerate(by_strength.T[:count], 1):
        is_reason = strengths[rows, chosen] > 0
        columns[f"reason_{rank}"] = np.where(is_reason, names[chosen], np.array(None))
        columns[f"value_{rank}"] = np.where(is_reason, cells[rows, chosen], np.array(None))
        columns[f"points_{rank}"] = np.where(is_reason, points[rows, chosen], np.nan)
    return columns


def reasons_as_written(reasons: pd.DataFrame) -> pd.DataFrame:
    """Convert the reasons' names and cells to text in place, and return them without the ids.

    A column of a file has one type, and the cells of one rank come from columns of any type.
    """
    for reason_column in [name for name in reasons if name.startswith("reason_")]:
        value_column = reason_column.replace("reason", "value")
        is_reason = reasons[reason_column].notna()
        texts = reasons[value_column].map(lambda cell: format_cell(cell, MISSING, digits=15))
        reasons[reason_column] = reasons[reason_column].astype("string")
        reasons[value_column] = texts.where(is_reason).astype("string")
    return reasons.drop(columns="id")


def append_columns(frame: pd.DataFrame, carried: pd.DataFrame) -> pd.DataFrame:
    """Append columns to a frame by position, and rename those whose names it has already."""
    taken = {*frame.columns, *carried.columns}
    names = [unique_column_name(name, taken) if name in frame else name for name in carried]
    return pd.concat([frame, carried.set_axis(names, axis=1).set_axis(frame.index)], axis=1)


def explanation_frame(explanation: "Explanation", carried: pd.DataFrame) -> pd.DataFrame:
    """Lay an explanation out as one table, with a line for each explained row."""
    parts = [
        explanation.summary,
        explanation.baseline,
        explanation.contributions.add_prefix("contribution_"),
    ]
    frame = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return append_columns(frame, carried)


def explanation_items(
    explanation: "Explanation", carried: pd.DataFrame
) -> Iterator[dict[str, Any]]:
    """Yield each row's explanation as plain data."""
    neighbours = iter_row_dicts(explanation.neighbors.drop(columns="query"))
    n_neighbours = len(explanation.neighbors) // len(explanation.summary)
    frames = {
        "values": explanation.values,
        "carried": carried,
        "contributions": explanation.contributions,
    }
    sections = {key: iter_row_dicts(frame) for key, frame in frames.items() if frame.shape[1]}
    summary = explanation.summary.assign(baseline=explanation.baseline.to_numpy())
    for item in iter_row_dicts(summary):
        for key, lines in sections.items():
            item[key] = next(lines)
        item["neighbors"] = [next(neighbours) for _ in range(n_neighbours)]
        yield item


def iter_row_dicts(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Iterate over a frame's lines, each as a dict by the columns' names."""
    names = list(frame.columns)
    return (dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None))


def to_json_value(value: Any) -> Any:
    """Reduce NumPy's and pandas' values to those of strict JSON, where a missing value is null."""
    if isinstance(value, dict):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.number | np.bool_):
        return to_json_value(value.tolist())
    if pd.isna(value):
        return None
    if isinstance(value, pd.Timedelta):
        return format_cell(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
