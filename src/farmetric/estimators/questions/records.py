"""From an estimator to the records that it holds."""

from typing import Any

import numpy as np

from farmetric._core.arrays import Array
from farmetric.distillation.model import Compact
from farmetric.embeddings.model import Adapter
from farmetric.estimators.adapter import FARMAdapter
from farmetric.estimators.compact import CompactModel
from farmetric.estimators.linear import LinearMetric
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.predictor import Predictor
from farmetric.estimators.tabular import TableEstimator, WithColumns
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.model import Model
from farmetric.table_metric.model import TableMetric


def check_predictor(model: Any, function: str) -> None:
    if not isinstance(model, Predictor):
        remedy = "From a pipeline or a search, pass that step, and the rows as they reach it."
        if isinstance(model, CompactModel):
            remedy = "It holds no rows and no metric, so pass the full model."
        if isinstance(model, LinearMetric | TableEstimator):
            remedy = "Fit one, or give the result of `transform` to NearestNeighbors or any model."
        raise TypeError(
            f"{function} needs a FARMClassifier or FARMRegressor, not a {type(model).__name__}. "
            f"{remedy}"
        )


def fitted_model(estimator: Any, function: str) -> Model:
    """All that a classifier or regressor has learned."""
    check_predictor(estimator, function)
    model: Model = estimator._model()
    return model


def fitted_record(estimator: Any, function: str) -> Model | Compact:
    """The same, or all that a compact model holds."""
    if isinstance(estimator, CompactModel):
        return estimator._model()
    return fitted_model(estimator, function)


def searchable(estimator: Any, function: str = "similar") -> Model | Adapter | TableMetric:
    """A record that can hold rows."""
    if isinstance(estimator, FARMAdapter | FARMMetric):
        return estimator._fitted()
    return fitted_model(estimator, function)


def fitted_columns(estimator: WithColumns) -> Columns:
    """What a table estimator made of its table's columns."""
    return estimator._columns()


def column_names(model: Any) -> list[str]:
    """Of any of the estimators; ``x0``, ``x1``, ... if it was fitted without names."""
    numbered = (f"x{position}" for position in range(model.n_features_in_))
    return [str(name) for name in getattr(model, "feature_names_in_", numbered)]


def ranked_columns(model: Any) -> Array:
    """The positions of the kept columns, the most important first."""
    kept = model.get_support(indices=True)
    return np.asarray(kept[np.argsort(-model.feature_importances_[kept], kind="stable")])


def number_rows(model: Predictor, numbers: Any) -> None:
    """Call a fitted model's training rows by these numbers, in place of their positions."""
    model._adopt(model._model().numbered(numbers))
