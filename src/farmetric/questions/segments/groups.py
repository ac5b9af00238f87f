"""Summarise a group of stored rows by its mean target and its typical rows."""

from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.wording import format_class, format_number, percent
from farmetric.data.tables.cells import format_cell
from farmetric.predictor.capabilities import StoresRows


def mean_target(record: StoresRows, rows: Array) -> dict[str, Any]:
    """Return the "mean" target of these stored rows, or nothing if the record has no labels.

    For classes, the mean is the share of a "label": the positive class, or else the commonest.
    """
    assert record.row_store is not None
    if record.row_store.labels is None:
        return {}
    labels = pd.Series(record.row_store.labels[rows]).dropna()
    if record.has_numeric_labels:
        return {"mean": float(labels.astype(float).mean())}
    if labels.empty:
        return {"label": None, "mean": np.nan}
    label = record.positive_label()
    if label is None:
        label = labels.value_counts().index[0]
    return {"label": label, "mean": float((labels == label).mean())}


def mean_in_words(summary: dict[str, Any], target: str | None) -> str:
    """Write a result of `mean_target` for a person, given the name of the ``target``."""
    mean = summary.get("mean", np.nan)
    if pd.isna(mean):
        return ""
    if "label" in summary:
        return f"{percent(mean)} with {format_class(target, format_cell(summary['label']))}"
    return f"mean {target or 'target'} {format_number(mean)}"


def typical_rows(points: Array, rows: Array, count: int) -> Array:
    """Return the ``count`` of these rows that are nearest to their centroid."""
    offsets = points[rows] - points[rows].mean(axis=0)
    return np.asarray(rows[np.argsort(np.vecdot(offsets, offsets), kind="stable")[:count]])
