"""Whether the parts of a loaded model fit together.

The compiled search checks no bounds, and NumPy would broadcast or wrap round many a wrong shape
or index into a wrong answer.
"""

from typing import Any

import numpy as np

from farmetric.arrays import Array
from farmetric.estimators.classifier import FARMClassifier
from farmetric.estimators.linear import LinearMetric
from farmetric.tables import Encoding, StoredRows
from farmetric.tables.schema import USED_KINDS

_FORMS = ("score", "ramp", "wave", "gap")


def check_model(model: Any) -> None:
    """Raise a ValueError that names the first part which does not fit."""
    width = model.n_features_in_
    if hasattr(model, "feature_names_in_"):
        names = model.feature_names_in_
        _require(names.shape == (width,) and all(isinstance(n, str) for n in names), "the names")
    if hasattr(model, "path_"):
        steps = len(model.path_["weight_alpha"])
        shapes = [model.path_[key].shape for key in ("score", "n_features", "chosen")]
        importances = model.path_["importances"].shape
        _require(set(shapes) == {(steps,)} and importances == (steps, width), "the path's arrays")
    if isinstance(model, LinearMetric):
        _require(model._metric.n_inputs == width, "the metric's inputs")
        return
    schema, encoding = model._schema, model._encoding
    _check_encoding(encoding)
    _require(
        len(schema.names) == len(schema.kinds) == len(schema.notes) == encoding.n_columns == width
        and all(0 <= leak < width for leak in schema.leaks)
        and _finite(model.feature_importances_, width)
        and np.array_equal(model._kept, encoding.sources)
        and encoding.names == tuple(schema.names[i] for i in encoding.sources),
        "the columns",
    )
    if isinstance(model, FARMClassifier):
        _check_classifier(model)
    else:
        stand_ins = _indices(model._stand_ins + 1, width + 1, width)
        _require(stand_ins and _finite(model.frequencies_, width), "the selection's arrays")


def _check_encoding(encoding: Encoding) -> None:
    count = len(encoding.names)
    _require(
        len(encoding.kinds) == len(encoding.orders) == count > 0
        and USED_KINDS.issuperset(encoding.kinds)
        and _indices(encoding.sources, encoding.n_columns, count)
        and (np.diff(encoding.sources) > 0).all(),
        "the encoded columns",
    )
    for part in encoding.numbers:
        size = len(part.columns)
        _require(
            part.form in _FORMS
            and _indices(part.columns, count - len(encoding.categories), size)
            and all(_finite(x, size) for x in (part.start, part.width, part.mean, part.gain))
            and part.width.all(),
            "the encoded numbers",
        )
    for one_hot in encoding.categories:
        size = len(one_hot.shares)
        _require(
            _indices(one_hot.slots, size, len(one_hot.levels))
            and _finite(one_hot.shares, size)
            and np.isfinite(one_hot.gain),
            "the encoded categories",
        )
    _require(np.array_equal(np.unique(encoding.groups), encoding.sources), "the encoded inputs")


def _check_classifier(model: FARMClassifier) -> None:
    n_rows, n_classes, vote = len(model._codes), len(model.classes_), model._vote
    _require(
        model._metric.n_inputs == len(model._encoding.groups)
        and _finite(model._points, n_rows, model._metric.factor.shape[1]),
        "the metric and the training rows",
    )
    _require(
        model.classes_.ndim == 1
        and len(set(model.classes_.tolist())) == n_classes > 1
        and _indices(model._codes, n_classes, n_rows)
        and len(np.unique(model._codes)) == n_classes,
        "the labels",
    )
    _require(
        model.n_neighbors_ == vote.n_neighbors <= n_rows
        and _finite(vote.class_weights, n_classes)
        and vote.class_weights.min() >= 0,
        "the settings of the vote",
    )
    _require(model._rows.names == model._encoding.names, "the stored columns")
    _check_rows(model._rows, n_rows)
    if model._ids is not None:
        _require(len(model._ids.names) == 1, "the ids")
        _check_rows(model._ids, n_rows)
    model._metric.transform(model._encoding.transform(model._rows.table([0]), quiet=True))


def _check_rows(rows: StoredRows, n_rows: int) -> None:
    for column in rows.columns:
        fits = column.values.shape == (n_rows,)
        if column.labels is not None:
            fits = _indices(column.values + 1, len(column.labels) + 1, n_rows)
        _require(fits, "the stored values")
    if len(rows.arrays) == 3:
        data, indices, starts = rows.arrays
        _require(
            _indices(indices, len(rows.names), len(data))
            and _indices(starts, len(data) + 1, n_rows + 1)
            and (np.diff(starts) >= 0).all(),
            "the stored values",
        )
    elif not rows.columns:
        _require([x.shape for x in rows.arrays] == [(n_rows, len(rows.names))], "the stored values")
    rows.table([0])


def _indices(array: Array, limit: int, length: int) -> bool:
    plausible = array.dtype.kind == "i" and array.shape == (length,)
    return plausible and bool(((array >= 0) & (array < limit)).all())


def _finite(array: Array, *shape: int) -> bool:
    return array.shape == shape and bool(np.isfinite(array).all())


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} do not fit the rest of the model")
