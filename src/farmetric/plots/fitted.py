"""What the plots read from the estimators."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from farmetric.analysis.rows import fitted_model
from farmetric.arrays import Array
from farmetric.estimators.classifier import FARMClassifier
from farmetric.estimators.farm import FARM
from farmetric.estimators.farm_cv import FARMCV
from farmetric.estimators.predictor import Predictor
from farmetric.estimators.regressor import FARMRegressor
from farmetric.estimators.selector import FARMSelector

WITH_METRIC = FARM, FARMCV, FARMClassifier, FARMRegressor
WITH_PATH = FARMCV, FARMClassifier, FARMRegressor, FARMSelector
WITH_TABLE = FARMClassifier, FARMRegressor, FARMSelector
EVERY = (*WITH_METRIC, FARMSelector)


def check_model(model: Any, plot: str, kinds: tuple[type, ...] = EVERY, lack: str = "") -> None:
    """Refuse all but a fitted one of ``kinds``. ``lack`` says why the others have no such plot."""
    if not isinstance(model, kinds):
        *first, last = (kind.__name__ for kind in kinds)
        hint = lack if isinstance(model, EVERY) else "From a pipeline or a search, pass that step."
        raise TypeError(
            f"{plot} takes a fitted {', '.join(first)} or {last}, "
            f"not {type(model).__name__}. {hint}"
        )
    check_is_fitted(model)


def ranked(model: Any) -> Array:
    """The positions of the kept columns, the most important first."""
    kept = model.get_support(indices=True)
    return np.asarray(kept[np.argsort(-model.feature_importances_[kept], kind="stable")])


def metric_blocks(model: Any, columns: Array) -> Array:
    """The size of the metric's entry for each pair of these columns, in standardised units.

    A column can be several inputs, and the size is then the norm of their block.
    """
    if isinstance(model, Predictor):
        record = fitted_model(model, "plot_metric")
        metric = record.metric
        owners, projection = record.columns.encoding.groups[metric.inputs], metric.projection()
    else:
        metric = model._metric
        owners, projection = metric.inputs, metric.projection(model.variant)
    shown = np.isin(owners, columns)
    rows = np.diag(projection[shown]) if projection.ndim == 1 else projection[shown]
    rows = rows * (metric.scale * metric.spreads)[shown, None]
    members = (owners[shown] == columns[:, None]).astype(np.float64)
    return np.asarray(np.sqrt(members @ (rows @ rows.T) ** 2 @ members.T))
