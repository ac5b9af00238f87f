"""Tests change how much work the library does by changing the default `Effort`."""

from dataclasses import replace
from unittest.mock import patch

from farmetric._core.effort import Effort, HasEffort

# A fit's effort, cut for the many tests that are not about accuracy.
BRIEF = Effort(
    folds=3,
    effects_steps=(6, 6, 15),
    effects_tol=1e-3,
    metric_steps=15,
    adapter_block_rows=128,
    tuning_rows=300,
    tuning_predictions=600,
    boosting_rounds=12,
    importance_predictions=800,
    path_steps=2,
    path_rows=300,
    shapley_predictions=500,
    shapley_background=16,
    mixtures=1500,
    student_rounds=25,
)


def current_effort():
    return HasEffort.effort


def using(effort):
    """Return a context in which every estimator and job has this effort by default."""
    return patch.object(HasEffort, "effort", effort)


def keeping_all(estimator):
    """Return the estimator, set to keep every usable column without testing it."""
    estimator.effort = replace(estimator.effort, selects_columns=False)
    return estimator
