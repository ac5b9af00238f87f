"""The targets and the typical rows of a group of stored rows."""

from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.wording import format_class, format_number, percent
from farmetric.data.tables.cells import format_cell
from farmetric.embeddings.model import Adapter
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes, Numbers
from farmetric.table_metric.model import TableMetric


def has_numbers(record: Model | TableMetric | Adapter) -> bool:
    if not isinstance(record, Adapter):
        return isinstance(record.target, Numbers)
    labels = record.row_store and record.row_store.labels
    return labels is not None and pd.Series(labels).infer_objects().dtype.kind == "f"


def mean_target(record: Model | TableMetric | Adapter, rows: Array) -> dict[str, Any]:
    """The ``mean``, which for classes is the share of a ``label``: the sought or the commonest."""
    assert record.row_store is not None
    if record.row_store.labels is None:
        return {}
    labels, target = (
        pd.Series(record.row_store.labels[rows]).dropna(),
        getattr(record, "target", None),
    )
    if has_numbers(record):
        return {"mean": float(labels.astype(float).mean())}
    if labels.empty:
        return {"label": None, "mean": np.nan}
    label = labels.value_counts().index[0]
    if isinstance(target, Classes) and (sought := target.positive_class()) is not None:
        label = target.labels[sought]
    return {"label": label, "mean": float((labels == label).mean())}


def mean_in_words(found: dict[str, Any], target: str | None) -> str:
    if pd.isna(found.get("mean")):
        return ""
    if "label" in found:
        return f"{percent(found['mean'])} with {format_class(target, format_cell(found['label']))}"
    return f"mean {target or 'target'} {format_number(found['mean'])}"


def typical_rows(points: Array, rows: Array, count: int) -> Array:
    """Those nearest to the group's centre."""
    offsets = points[rows] - points[rows].mean(axis=0)
    return np.asarray(rows[np.argsort(np.vecdot(offsets, offsets), kind="stable")[:count]])
