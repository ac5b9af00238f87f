"""Calibrate a number's ranges on the held-out rows, by normalised conformal prediction.

A model of each row's error size gives it a scale. The quantiles of the held-out errors, each
divided by its scale, then give the ends of a range for any coverage.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class RangeCalibrator:
    """This gives a `NumberStack` its ranges.

    Attributes
    ----------
    prior_exponent, prior_precision : float
        The mean and the precision of the prior on the power of each part's spread.
    max_exponent : float
        The upper bound of those powers. None is negative.
    optimism : float
        The held-out rows chose the columns, the kernel and the stack, so their errors are a little
        smaller than new rows' will be. With n independent rows, they are scaled by 1 + this / n.
    max_error_size : float
        The `Spread` learns from errors that are clipped at this multiple of the mean absolute
        error, or a few rows would dominate it.
    min_known_rows : int
        Fewer held-out rows of known subjects are too few to calibrate on alone.
    """

    prior_exponent: float = 0.3
    prior_precision: float = 10.0
    max_exponent: float = 2
    optimism: float = 6.0
    max_error_size: float = 8.0
    min_known_rows: int = 200

    def fit_ranges(
        self, training_set: TrainingSet, validation: Validation, subjects: Sequence[int]
    ) -> tuple[NumberStack, Spread]:
        """Fit the `Spread`, and return the calibrated stack that includes it, and that part.

        Rows with a new value at one of the positions ``subjects`` will get a shift's ranges, so
        these ranges are calibrated on the other rows.
        """
        stack = cast(NumberStack, validation.stack)
        truth = validation.truth
        errors = np.abs(truth.outputs - stack.scores(validation.part_outputs))[:, 0]
        error_sizes = np.minimum(errors / (errors.mean() or 1), self.max_error_size)
        spread, predicted_sizes = self._fit_spread(training_set, validation, error_sizes)

        part_outputs = validation.part_outputs | {SPREAD: Spread.to_output(predicted_sizes)}
        stack = stack.with_weights({SPREAD: np.empty(0)})
        if training_set.dependence.times is None:
            stack = replace(stack, limits=observed_limits(validation.examples.target.values))

        rows = self._rows_of_known_subjects(validation, subjects)
        part_outputs = {key: output.take(rows) for key, output in part_outputs.items()}
        clusters = Clusters.of(training_set.clusters[validation.held_out[rows]])
        return self.calibrate(stack, part_outputs, truth.take(rows), clusters), spread

    def calibrate(
        self, stack: NumberStack, part_outputs: PartOutputs, truth: Target, clusters: Clusters
    ) -> NumberStack:
        """Return the stack with ranges that are calibrated on these held-out rows."""
        weights = truth.weights
        errors = (truth.outputs - stack.scores(part_outputs))[:, 0]
        log_spreads = stack.log_spreads(part_outputs)
        exponents, residuals = self._normalise(errors, log_spreads, weights)
        residuals *= 1 + self.optimism / clusters.effective_sample_size(residuals)
        order = np.argsort(residuals)
        # With equal weights, the k-th of n is at the level k / (n + 1), as in conformal prediction.
        ranks = np.cumsum(weights[order]) / (weights.sum() + weights.mean())
        return replace(
            stack,
            exponents=exponents,
            residuals=residuals[order],
            quantile_levels=ranks,
            min_log_spreads=log_spreads.min(axis=0),
        )

    def _normalise(self, errors: Array, log_spreads: Array, weights: Array) -> tuple[Array, Array]:
        """Return the spreads' exponents, and each error divided by the scale that they give it.

        Errors can be skewed in one kind of row and symmetric in another, so the negative and the
        positive ones each have their own column of exponents.
        """
        is_positive = errors > 0
        exponents = np.column_stack(
            [
                self._fit_exponents(log_spreads[side], np.abs(errors[side]), weights[side])
                for side in (~is_positive, is_positive)
            ]
        )
        log_scales = np.vecdot(log_spreads, exponents.T[is_positive.astype(int)])
        return exponents, errors * np.exp(-log_scales)

    def _fit_exponents(self, log_spreads: Array, error_sizes: Array, weights: Array) -> Array:
        """Return the most probable exponents, for exponentially distributed error sizes."""
        # The last two spreads are the `Spread`'s prediction, which counts in full by default, and
        # the size of the estimate, which counts only if the errors show it.
        prior = np.append(np.full(log_spreads.shape[1] - 2, self.prior_exponent), [1, 0])
        if not len(error_sizes):
            return prior
        centred = log_spreads - np.average(log_spreads, axis=0, weights=weights)
        total_weight = weights.sum()

        def loss_and_gradient(exponents: Array) -> tuple[float, Array]:
            # This is the negative log likelihood with the overall scale profiled out.
            normalised = weights * (error_sizes + 1e-9) * np.exp(-centred @ exponents)
            penalty_gradient = self.prior_precision * (exponents - prior)
            penalty = penalty_gradient @ (exponents - prior) / 2
            loss = total_weight * np.log(normalised.sum()) + penalty
            gradient = penalty_gradient - total_weight * (normalised @ centred) / normalised.sum()
            return float(loss), gradient

        bounds = [(0, self.max_exponent)] * len(prior)
        return np.asarray(optimize.minimize(loss_and_gradient, prior, jac=True, bounds=bounds).x)

    def _fit_spread(
        self, training_set: TrainingSet, validation: Validation, error_sizes: Array
    ) -> tuple[Spread, Array]:
        """Cross-fit the sizes of the held-out rows' errors, on two halves of those rows.

        Return the mean of the two fits, and each row's size as the other half predicts it.
        """
        held_out = validation.held_out
        basis = validation.effects.basis
        n_examples = len(validation.examples.rows)
        values = np.zeros(n_examples)
        values[held_out] = error_sizes
        weights = np.zeros(n_examples)
        weights[held_out] = validation.truth.weights
        target = Numbers(values, weights, low=0.0, high=self.max_error_size, origin=0.0, unit=1.0)

        is_first_half = _first_half(training_set, validation)
        predicted_sizes = np.ones((len(held_out), 1))
        fits = []
        for is_train in (is_first_half, ~is_first_half):
            train = held_out[is_train] if is_train.any() else held_out
            effects = fit_effects(basis, target, train, "log", training_set.effort).effects
            scores = effects.scores(basis.design[held_out[~is_train]])
            predicted_sizes[~is_train] = effects.mean(scores)
            fits.append(effects)
        first, second = fits
        mean_effects = replace(
            first,
            coefficients=(first.coefficients + second.coefficients) / 2,
            intercept=(first.intercept + second.intercept) / 2,
        )
        return Spread(mean_effects), predicted_sizes

    def _rows_of_known_subjects(self, validation: Validation, subjects: Sequence[int]) -> Array:
        """Return the indices of the held-out rows whose subjects their fold saw, or all if few."""
        values = validation.examples.rows.values
        folds = [model.fold for model in validation.models]
        is_known = np.ones(len(validation.held_out), bool)
        for position in subjects:
            column = values[:, position]
            by_fold = [np.isin(column[fold.held_out], column[fold.train]) for fold in folds]
            is_known &= np.concatenate(by_fold)
        if is_known.sum() < self.min_known_rows:
            return np.arange(len(is_known))
        return np.flatnonzero(is_known)


def _first_half(training_set: TrainingSet, validation: Validation) -> Array:
    """Return a mask that splits the held-out rows in two, by time or else by cluster."""
    indices = np.arange(len(validation.held_out))
    if training_set.dependence.times is not None:
        # The latest period is predicted from the earlier ones alone, as a new one will be.
        return indices < len(validation.predictions[0])
    clusters = Clusters.of(training_set.clusters[validation.held_out]).codes
    has_several_clusters = clusters.any()
    return np.asarray((clusters if has_several_clusters else indices) % 2 == 0)


def observed_limits(values: Array, *, n_outer: int = 5) -> Array:
    """Return the lower and the upper bound of the ranges, given the training targets.

    A range may pass the most extreme target by the distance from that to the ``n_outer``-th most
    extreme. So an end that this many rows sit on is a hard bound. If the targets all have one sign,
    no range passes 0.
    """
    ordered = np.sort(values)
    n_outer = min(n_outer, len(values))
    low = 2 * ordered[0] - ordered[n_outer - 1]
    high = 2 * ordered[-1] - ordered[-n_outer]
    if ordered[0] >= 0:
        low = max(low, 0)
    if ordered[-1] <= 0:
        high = min(high, 0)
    return np.array([low, high])


def forecast_limits(target: Numbers) -> Array:
    """Return the bounds for later rows, which can pass all the earlier ones but keep their sign."""
    low = 0 if target.low >= 0 else -np.inf
    high = 0 if target.high <= 0 else np.inf
    return np.array([low, high], float)
