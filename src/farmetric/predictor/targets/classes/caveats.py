"""Warn when the training rows cannot show that a classifier's probabilities are calibrated."""

import numpy as np
from scipy.special import ndtri

from farmetric._core.notes import warn
from farmetric.numerics.design_effect import Clusters
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.rows.training_set import TrainingSet


def warn_if_miscalibrated(training_set: TrainingSet, validation: Validation) -> None:
    """Warn if the rows are few, or if a class's rate in some period was far from its prediction."""
    _warn_if_few_rows(training_set, validation)
    if training_set.dependence.times is not None:
        _warn_if_rates_drift(validation)


def _warn_if_few_rows(
    training_set: TrainingSet, validation: Validation, *, few_rows: int = 100
) -> None:
    """Warn if the effective sample size is at most ``few_rows``.

    On real tables of that size, probabilities were often more than 5 points off.
    """
    probabilities = np.concatenate(validation.predictions)
    one_hot = validation.truth.values[:, None] == np.arange(probabilities.shape[1])
    residuals = one_hot - probabilities
    # The rows of a group count as fewer, as far as their residuals are correlated.
    clusters = Clusters.of(training_set.groups[validation.held_out])
    n_examples = len(training_set.rows)
    n_effective = round(n_examples * clusters.effective_sample_size(residuals) / len(residuals))
    if n_effective > few_rows:
        return
    if n_effective == n_examples:
        subject = f"{n_effective} rows"
    else:
        subject = f"Grouped rows with an effective sample size of {n_effective}"
    warn(
        f"{subject} are too few to calibrate the probabilities, which can be off by "
        f"{100 / n_effective**0.5:.0f} points. Their ranking is more reliable than their values."
    )


def _warn_if_rates_drift(validation: Validation, *, false_alarm_rate: float = 0.01) -> None:
    """Warn if, in any forward fold, a class's observed rate is far from its mean probability.

    A table that does not change over time gets the warning at most at ``false_alarm_rate``.
    """
    rates_by_fold = []
    for model, probabilities in zip(validation.models, validation.predictions, strict=True):
        codes = validation.examples.target.values[model.fold.held_out]
        weights = model.fold.weights
        observed = np.bincount(codes, weights, probabilities.shape[1]) / weights.sum()
        predicted = np.average(probabilities, axis=0, weights=weights)
        # The variance of one more row keeps a class that is nearly absent from raising an alarm.
        standard_errors = np.sqrt((predicted * (1 - predicted) + 1 / len(codes)) / len(codes))
        rates_by_fold.append([observed, predicted, standard_errors])
    observed, predicted, standard_errors = np.hstack(rates_by_fold)

    gaps = np.abs(observed - predicted)
    worst = np.argmax(gaps / standard_errors)
    # The test is two-sided, and Bonferroni-corrected for the classes and the folds.
    critical_z = -ndtri(false_alarm_rate / (2 * len(gaps)))
    if gaps[worst] > critical_z * standard_errors[worst]:
        warn(
            "The class rates drift over time in ways that earlier rows do not predict: in one "
            f"period a class had {observed[worst]:.1%} of the rows where {predicted[worst]:.1%} "
            "were predicted. The probabilities of later rows may be further off, so refit as new "
            "rows arrive."
        )
