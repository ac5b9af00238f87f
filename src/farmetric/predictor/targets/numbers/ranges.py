"""Calibrate a number's ranges on the held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from scipy import optimize

from farmetric._core.arrays import Array
from farmetric.numerics.design_effect import Clusters
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.parts.base import PartOutputs
from farmetric.predictor.parts.effects.fit import fit_effects
from farmetric.predictor.targets import Numbers, Target
from farmetric.predictor.targets.numbers.spread import SPREAD, Spread
from farmetric.predictor.targets.numbers.stack import NumberStack

# The powers in a range's spread start from this one, under a prior of this precision.
_EXPONENT, _PRECISION = 0.3, 10.0
# The held-out rows chose the columns, the kernel and the stack, and so are missed by a little less
# than new ones. With n independent rows, errors count as 1 + this / n times their size.
_OPTIMISM = 6.0
# An error teaches the spread at most so many times a typical one, or a few rows would rule it.
_MOST_SIZE = 8.0
# Fewer held-out rows of known subjects are too few to calibrate on alone.
_FEWEST_KNOWN = 200
# A range may pass the extreme target by the distance from that to the so manieth.
_OUTER_ROWS = 5


def with_ranges(
    training_set: TrainingSet, validation: Validation, subjects: Sequence[int]
) -> tuple[NumberStack, Spread]:
    """Return the stack with ranges and a place for one more part, and that part.

    Rows with a new value at one of the positions ``subjects`` will get a shift's ranges, so these
    are calibrated on the others.
    """
    stack = cast(NumberStack, validation.stack)
    truth = validation.truth
    evidence = validation.evidence
    rows, errors = validation.held_out, (truth.outputs - stack.scores(evidence))[:, 0]
    sizes = np.minimum(np.abs(errors) / (np.abs(errors).mean() or 1), _MOST_SIZE)
    spread, expected = _fit_spread(training_set, validation, sizes)

    evidence = evidence | {SPREAD: Spread.of_sizes(expected)}
    stack = stack.with_weights({SPREAD: np.empty(0)})
    if training_set.dependence.times is None:
        stack = replace(stack, limits=observed_limits(validation.examples.target.values))
    known = _of_known_subjects(validation, subjects)
    evidence = {key: output.take(known) for key, output in evidence.items()}
    groups = Clusters.of(training_set.clusters[rows[known]])
    return calibrated(stack, evidence, truth.take(known), groups), spread


def _of_known_subjects(validation: Validation, subjects: Sequence[int]) -> Array:
    """Return the places of the held-out rows whose subjects their fold saw, or all if few are."""
    values = validation.examples.rows.values
    is_known = np.ones(len(validation.held_out), bool)
    folds = [model.fold for model in validation.models]
    for position in subjects:
        column = values[:, position]
        is_known &= np.concatenate([np.isin(column[x.held_out], column[x.train]) for x in folds])
    return np.flatnonzero(is_known | (is_known.sum() < _FEWEST_KNOWN))


def calibrated(
    stack: NumberStack, evidence: PartOutputs, truth: Target, groups: Clusters
) -> NumberStack:
    """Return the stack with ranges, from held-out rows in these groups."""
    weights = truth.weights
    errors = (truth.outputs - stack.scores(evidence))[:, 0]
    exponents, residuals = _standardised(stack, evidence, errors, weights)
    residuals *= 1 + _OPTIMISM / groups.effective_sample_size(residuals)
    order = np.argsort(residuals)
    # The k-th of n stands at k / (n + 1), as in conformal prediction.
    ranks = np.cumsum(weights[order]) / (weights.sum() + weights.mean())
    return replace(stack, exponents=exponents, residuals=residuals[order], ranks=ranks)


def _standardised(
    stack: NumberStack, evidence: PartOutputs, errors: Array, weights: Array
) -> tuple[Array, Array]:
    """The signs' powers below an estimate and above it, and each error over its side's spread.

    Errors can be skewed in one kind of row and even in another, so each side has its own.
    """
    signs, is_above = stack.log_spreads(evidence), errors > 0
    exponents = np.column_stack(
        [_exponents(signs[x], np.abs(errors[x]), weights[x]) for x in (~is_above, is_above)]
    )
    return exponents, errors * np.exp(-np.vecdot(signs, exponents.T[is_above.astype(int)]))


def _exponents(signs: Array, sizes: Array, weights: Array) -> Array:
    """Those that fit the scale of an exponential distribution."""
    # The last two signs are the expected size of the error, and the size of the estimate, which
    # counts only if the errors show it.
    prior = np.append(np.full(signs.shape[1] - 2, _EXPONENT), [1, 0])
    if not len(sizes):
        return prior
    centred = signs - np.average(signs, 0, weights)

    def objective(exponents: Array) -> tuple[float, Array]:
        scaled = weights * (sizes + 1e-9) * np.exp(-centred @ exponents)
        pull = _PRECISION * (exponents - prior)
        value = weights.sum() * np.log(scaled.sum()) + pull @ (exponents - prior) / 2
        return float(value), pull - weights.sum() * (scaled @ centred) / scaled.sum()

    return np.asarray(optimize.minimize(objective, prior, jac=True, bounds=[(0, 2)] * len(prior)).x)


def _fit_spread(
    training_set: TrainingSet, validation: Validation, sizes: Array
) -> tuple[Spread, Array]:
    """The mean of the effects on two halves of the held-out rows, and each half's by the other."""
    rows, basis, count = (
        validation.held_out,
        validation.effects.basis,
        len(validation.examples.rows),
    )
    values, weights = np.zeros((2, count))
    values[rows], weights[rows] = sizes, validation.truth.weights
    target = Numbers(values, weights, 0.0, _MOST_SIZE, 0.0, 1.0)
    clusters = Clusters.of(training_set.clusters[rows]).codes
    is_first = (clusters if clusters.any() else np.arange(len(rows))) % 2 == 0
    if training_set.dependence.times is not None:
        # The latest period is judged by the earlier ones alone, as a new one will be.
        is_first = np.arange(len(rows)) < len(validation.predictions[0])
    expected, fits = np.ones((len(rows), 1)), []
    for half in is_first, ~is_first:
        own = rows[half] if half.any() else rows
        fits.append(fit_effects(basis, target, own, "log", training_set.effort).effects)
        expected[~half] = fits[-1].mean(fits[-1].scores(basis.design[rows[~half]]))
    first, second = fits
    coefficients = (first.coefficients + second.coefficients) / 2
    mean = replace(
        first, coefficients=coefficients, intercept=(first.intercept + second.intercept) / 2
    )
    return Spread(mean), expected


def observed_limits(values: Array) -> Array:
    """An end that several rows sit on is a bound. A new row can pass any other, but not 0."""
    ordered, count = np.sort(values), min(_OUTER_ROWS, len(values))
    low, high = 2 * ordered[[0, -1]] - ordered[[count - 1, -count]]
    return np.array(
        [max(low, 0) if ordered[0] >= 0 else low, min(high, 0) if ordered[-1] <= 0 else high]
    )
