"""What the plots read from the estimators."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from farmetric.estimators.classifier import FARMClassifier
from farmetric.estimators.compact import CompactModel
from farmetric.estimators.farm import FARM
from farmetric.estimators.farm_cv import FARMCV
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.regressor import FARMRegressor
from farmetric.estimators.selector import FARMSelector

WITH_HISTORY = FARM, FARMCV
WITH_PATH = FARMCV, FARMClassifier, FARMRegressor, FARMSelector
WITH_TABLE = FARMMetric, FARMClassifier, FARMRegressor, FARMSelector
EVERY = FARM, FARMCV, *WITH_TABLE


def check_model(model: Any, plot: str, kinds: tuple[type, ...] = EVERY, lack: str = "") -> None:
    """Refuse all but a fitted one of ``kinds``. ``lack`` says why the others have no such plot."""
    if not isinstance(model, kinds):
        *first, last = (kind.__name__ for kind in kinds)
        hint = lack if isinstance(model, EVERY) else "From a pipeline or a search, pass that step."
        hint = "Plot the full model." if isinstance(model, CompactModel) else hint
        raise TypeError(
            f"{plot} takes a fitted {', '.join(first)} or {last}, "
            f"not {type(model).__name__}. {hint}"
        )
    check_is_fitted(model)
