"""Answers as one table, or as plain data a row, for a program to read."""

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


def check_reasons(n: Any, wording: Any) -> None:
    if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
        raise InputError(f"The number of reasons must be a positive integer, not {n!r}.")
    if not isinstance(wording, Mapping | None):
        raise InputError("wording must be a dict from a column's name to the words for it.")


def reason_columns(
    sizes: Array, values: pd.DataFrame, count: int, only_raising: bool, wording: Mapping[str, str]
) -> dict[str, Array]:
    """Three for each rank, up to the number of kept columns."""
    names = np.array([wording.get(name, name) for name in values.columns], object)
    keys, each = sizes if only_raising else np.abs(sizes), np.arange(len(sizes))
    cells, columns = values.astype(object).to_numpy(), {}
    for rank, own in enumerate(np.argsort(-keys, axis=1, kind="stable").T[:count], 1):
        is_reason = keys[each, own] > 0
        columns[f"reason_{rank}"] = np.where(is_reason, names[own], np.array(None))
        columns[f"value_{rank}"] = np.where(is_reason, cells[each, own], np.array(None))
        columns[f"points_{rank}"] = np.where(is_reason, sizes[each, own], np.nan)
    return columns


def reasons_as_written(reasons: pd.DataFrame) -> pd.DataFrame:
    """A column of a file has one type, and the cells of a rank come from any column."""
    for name in (name for name in reasons if name.startswith("reason_")):
        own, is_reason = name.replace("reason", "value"), reasons[name].notna()
        texts = reasons[own].map(lambda cell: format_cell(cell, MISSING, digits=15))
        reasons[name], reasons[own] = (
            reasons[name].astype("string"),
            texts.where(is_reason).astype("string"),
        )
    return reasons.drop(columns="id")


def with_carried(frame: pd.DataFrame, carried: pd.DataFrame) -> pd.DataFrame:
    taken = {*frame.columns, *carried.columns}
    names = [unique_column_name(name, taken) if name in frame else name for name in carried]
    return pd.concat([frame, carried.set_axis(names, axis=1).set_axis(frame.index)], axis=1)


def explanation_frame(why: "Explanation", carried: pd.DataFrame) -> pd.DataFrame:
    """Lay an explanation out as one table, with a line for each explained row."""
    parts = [why.summary, why.baseline, why.contributions.add_prefix("contribution_")]
    frame = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return with_carried(frame, carried)


def explanation_items(why: "Explanation", carried: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield each row's explanation as plain data."""
    neighbours = records(why.neighbors.drop(columns="query"))
    count = len(why.neighbors) // len(why.summary)
    frames = {"values": why.values, "carried": carried, "contributions": why.contributions}
    summary = why.summary.assign(baseline=why.baseline.to_numpy())
    streams = {key: records(frame) for key, frame in frames.items() if frame.shape[1]}
    for item in records(summary):
        parts = {key: next(stream) for key, stream in streams.items()}
        yield item | parts | {"neighbors": [next(neighbours) for _ in range(count)]}


def records(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    names = list(frame.columns)
    return (dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None))


def plain(value: Any) -> Any:
    """Reduce NumPy's and pandas' values to those of strict JSON, where a missing value is null."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.number | np.bool_):
        return plain(value.tolist())
    if pd.isna(value):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
