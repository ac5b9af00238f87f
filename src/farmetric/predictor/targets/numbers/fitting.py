"""Fit the stack for a number, by constrained least squares on the parts' estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.shifts.fitter import HeldOutRows
from farmetric.predictor.fitting.stack import (
    StackFitter,
    fit_convex_weights,
    joint_prior,
    split_weights_by_part,
)
from farmetric.predictor.parts.base import TREND, Part
from farmetric.predictor.shifts import UnseenValue
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Numbers
from farmetric.predictor.targets.numbers.ranges import (
    RangeCalibrator,
    forecast_limits,
    observed_limits,
)
from farmetric.predictor.targets.numbers.spread import SPREAD
from farmetric.predictor.targets.numbers.stack import NumberStack


@dataclass(frozen=True)
class NumberStackFitter(StackFitter):
    """This fits a `NumberStack`, and calibrates its ranges.

    Attributes
    ----------
    range_calibrator : RangeCalibrator
    subject_optimism : float
        The columns, the kernel and the spread were chosen with the held-out subjects' rows, so new
        subjects have larger errors. Their ranges are widened by this factor.
    """

    range_calibrator: RangeCalibrator = field(default_factory=RangeCalibrator)
    subject_optimism: float = 1.1

    def fit(
        self, terms: Array, priors: Mapping[str, Array], truth: Numbers, n_rows: float
    ) -> Stack:
        """Fit the weights by least squares. The stack has no ranges until it is calibrated."""
        weights, _ = fit_convex_weights(terms, truth, joint_prior(priors))
        uncalibrated = np.empty(0)
        return NumberStack(
            split_weights_by_part(weights, priors),
            exponents=uncalibrated,
            residuals=uncalibrated,
            quantile_levels=uncalibrated,
            limits=forecast_limits(truth),
            is_forecast=TREND in priors,
        )

    def calibrate(
        self, training_set: TrainingSet, validation: Validation, subjects: Sequence[int]
    ) -> tuple[Stack, dict[str, Part]]:
        """Return the stack with its ranges, and the `Spread` part that shapes them."""
        stack, spread = self.range_calibrator.fit_ranges(training_set, validation, subjects)
        return stack, {SPREAD: spread}

    def calibrate_shift(self, stack: NumberStack, held_out: HeldOutRows, target: Numbers) -> Stack:
        """Calibrate the ranges on a shift's rows, and widen them if those are new subjects."""
        stack = self.range_calibrator.calibrate(
            stack, held_out.part_outputs, held_out.truth, held_out.clusters
        )
        if not stack.is_forecast:
            stack = replace(stack, limits=observed_limits(target.values))
        if isinstance(held_out.condition, UnseenValue):
            stack = replace(stack, residuals=self.subject_optimism * stack.residuals)
        return stack

    def headline_scores(self, truth: Numbers, predictions: Array) -> dict[str, float]:
        """Return the root mean squared error, in the target's own unit."""
        return {"rmse": truth.unit * truth.mean_loss(predictions) ** 0.5}
