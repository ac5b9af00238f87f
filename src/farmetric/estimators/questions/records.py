"""Take the fitted record out of an estimator, or say why the estimator cannot serve a function."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from farmetric._core.arrays import Array
from farmetric.distillation.model import Compact
from farmetric.embeddings.model import Adapter
from farmetric.estimators.adapter import FARMAdapter
from farmetric.estimators.base import Transformer
from farmetric.estimators.compact import CompactModel
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.predictor import Predictor
from farmetric.estimators.tabular import ColumnsMixin
from farmetric.predictor.capabilities import (
    Capability,
    Predicts,
    StoresRows,
    require_capability,
    wrong_estimator,
)
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.model import Model
from farmetric.table_metric.model import TableMetric

# Each estimator's class, its record's class, and the getter that raises NotFittedError without one.
_RECORD_GETTERS: tuple[tuple[type, type, Callable[[Any], Any]], ...] = (
    (Predictor, Model, Predictor._model),
    (CompactModel, Compact, CompactModel._model),
    (FARMMetric, TableMetric, FARMMetric._fitted),
    (FARMAdapter, Adapter, FARMAdapter._fitted),
)


def record_with(estimator: Any, capability: Callable[..., Capability], function: str) -> Capability:
    """Return an estimator's record, if it has the capability that a public ``function`` needs.

    Raises
    ------
    NotFittedError
        If the estimator lacks only a fit.
    TypeError
        If it is of the wrong kind.
    """
    name = type(estimator).__name__
    if not isinstance(estimator, Transformer | CompactModel):
        advice = "From a pipeline or a search, pass that step, and the rows as they reach it."
        raise wrong_estimator(function, name, advice)
    record = getattr(estimator, "_record", None)
    if record is None:
        _raise_if_only_unfitted(estimator, cast(type, capability))
    return require_capability(record, capability, function, name)


def _raise_if_only_unfitted(estimator: Any, capability: type) -> None:
    """Raise a NotFittedError if a fit would give this unfitted estimator the capability."""
    for estimator_type, record_type, get_record in _RECORD_GETTERS:
        if isinstance(estimator, estimator_type) and issubclass(record_type, capability):
            get_record(estimator)


def check_predictor(estimator: Any, function: str) -> None:
    """Raise a TypeError unless this is a classifier or a regressor, which need not be fitted."""
    if not isinstance(estimator, Predictor):
        # No other estimator has a `Model`, so this raises the error.
        record_with(estimator, Model, function)


def fitted_model(estimator: Any, function: str) -> Model:
    """Return the record of a classifier or a regressor."""
    return record_with(estimator, Model, function)


def predicting_record(estimator: Any, function: str) -> Model | Compact:
    """Return the record of a classifier, a regressor or a compact model."""
    return cast(Model | Compact, record_with(estimator, Predicts, function))


def record_with_rows(estimator: Any, function: str = "similar") -> StoresRows:
    """Return the record of an estimator that can store rows."""
    return record_with(estimator, StoresRows, function)


def fitted_columns(estimator: ColumnsMixin) -> Columns:
    """Return what a table estimator made of its table's columns."""
    return estimator._columns()


def column_names(estimator: Any) -> list[str]:
    """Return any estimator's input columns, which are ``x0``, ``x1``, ... if it had no names."""
    numbered = (f"x{position}" for position in range(estimator.n_features_in_))
    return [str(name) for name in getattr(estimator, "feature_names_in_", numbered)]


def ranked_columns(estimator: Any) -> Array:
    """Return the positions of the kept columns, the most important first."""
    kept = estimator.get_support(indices=True)
    return np.asarray(kept[np.argsort(-estimator.feature_importances_[kept], kind="stable")])


def number_rows(estimator: Predictor, numbers: Any) -> None:
    """Give a fitted estimator's training rows these numbers as ids, in place of their positions."""
    estimator._set_record(estimator._model().with_row_numbers(numbers))
