"""Check that an estimator is fitted, and that it has what a plot shows."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from farmetric.estimators.base import Diagnostic, Plottable
from farmetric.estimators.classifier import FARMClassifier
from farmetric.estimators.compact import CompactModel
from farmetric.estimators.farm import FARM
from farmetric.estimators.farm_cv import FARMCV
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.regressor import FARMRegressor
from farmetric.estimators.selector import FARMSelector

# An error lists those of these estimators that have the plot.
_ESTIMATORS = (FARM, FARMCV, FARMMetric, FARMClassifier, FARMRegressor, FARMSelector)
_WHY_LACKING = {
    Diagnostic.HISTORY: "It is made of many fits, not one.",
    Diagnostic.PATH: "It keeps no path; FARMCV scores its path.",
    Diagnostic.DIRECTIONS: "It stores no statistics of the target.",
}


def check_model(model: Any, plot: str, needs: Diagnostic | None = None) -> None:
    """Refuse all but a fitted estimator that keeps the diagnostic which the ``plot`` needs."""
    if isinstance(model, CompactModel):
        advice = "Plot the full model."
    elif not isinstance(model, Plottable):
        advice = "From a pipeline or a search, pass that step."
    elif needs is not None and needs not in model._diagnostics:
        advice = _WHY_LACKING[needs]
    else:
        check_is_fitted(model)
        return
    names = [kind.__name__ for kind in _ESTIMATORS if needs is None or needs in kind._diagnostics]
    raise TypeError(
        f"{plot} takes a fitted {', '.join(names[:-1])} or {names[-1]}, "
        f"not {type(model).__name__}. {advice}"
    )
