"""The self-tuning estimators follow scikit-learn's conventions.

Its checks make hundreds of fits. So `make test` puts the classifier and the regressor through them
with the least effort, and `make thorough` every estimator with its shipped defaults.
"""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from farmetric import FARMCV, FARMClassifier, FARMMetric, FARMRegressor, FARMSelector
from tests.estimators.samples import QUICK, mixed_frame, quick, short_tuning, two_of

# The checks fit on noise, of which the selector rightly warns.
pytestmark = pytest.mark.filterwarnings(
    "ignore:No column", "ignore:On held-out", "ignore:The target is almost determined"
)

CHECKED = [
    FARMCV(n_jobs=1),
    FARMClassifier(n_jobs=1),
    FARMRegressor(n_jobs=1),
    FARMMetric(n_jobs=1),
    FARMSelector(encoding="plain", n_resamples=1, n_jobs=1),
]
DEFAULTS = [FARMCV(), FARMClassifier(), FARMRegressor(), FARMMetric(), FARMSelector()]
LEFT_OUT_OF_THE_SUITE = [
    "check_get_feature_names_out_error",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
    "check_set_output_transform",
    "check_global_output_transform_pandas",
    "check_set_output_transform_polars",
]


@pytest.fixture
def hurried(effort):
    effort(
        metric_steps=2,
        effects_steps=(3,),
        tuning_predictions=0,
        boosting_rounds=2,
        path_steps=1,
        folds=2,
        importance_predictions=100,
    )
    with short_tuning((2.0,), n_folds=1):
        yield


def _not_repeats(estimator):
    why = "Folds and blocks are drawn by row, so a weight of 2 is not exactly two rows."
    return {f"check_sample_weight_equivalence_on_{form}_data": why for form in ("dense", "sparse")}


@estimator_checks.parametrize_with_checks(CHECKED[1:3], expected_failed_checks=_not_repeats)
@pytest.mark.slow
def test_estimator_checks(estimator, check, hurried):
    check(estimator)


@pytest.mark.thorough
@estimator_checks.parametrize_with_checks(DEFAULTS, expected_failed_checks=_not_repeats)
def test_estimator_checks_on_the_shipped_defaults(estimator, check, shipped):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("check", LEFT_OUT_OF_THE_SUITE)
# The classifier and the metric have these methods in common with the regressor.
@pytest.mark.parametrize("estimator", CHECKED[::2], ids=lambda each: type(each).__name__)
@pytest.mark.slow
def test_checks_of_output(estimator, check, hurried):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_check_of_column_names(hurried):
    estimator_checks.check_dataframe_column_names_consistency("FARMCV", CHECKED[0])


@pytest.mark.parametrize("kind", QUICK)
@pytest.mark.slow
def test_grid_search_over_a_pipeline(kind):
    X, y = two_of(6, n_rows=160)
    steps = [quick(kind)] + [KNeighborsClassifier()] * (kind is not FARMClassifier)
    grid = {f"{kind.__name__.lower()}__max_features": [1, 2]}
    with short_tuning((2.0,), n_folds=1):
        search = GridSearchCV(make_pipeline(*steps), grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_[0].get_support(indices=True).tolist() == [1, 4]
    assert search.best_score_ > 0.85


def test_cross_val_score_of_a_raw_frame():
    frame, y = mixed_frame()
    scores = cross_val_score(quick(FARMClassifier), frame, y, cv=2, scoring="roc_auc")
    assert np.all(scores > 0.9)
