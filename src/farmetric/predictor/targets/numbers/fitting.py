"""Fit the stack for a number, by constrained least squares on the parts' estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.shifts.fitter import HeldOutRows
from farmetric.predictor.fitting.stack import StackFitter, by_part, joint_prior, least_squares
from farmetric.predictor.parts.base import TREND, Part
from farmetric.predictor.shifts import UnseenValue
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Numbers
from farmetric.predictor.targets.numbers.ranges import calibrated, observed_limits, with_ranges
from farmetric.predictor.targets.numbers.spread import SPREAD
from farmetric.predictor.targets.numbers.stack import NumberStack


@dataclass(frozen=True)
class NumberStackFitter(StackFitter):
    """It fits a `NumberStack`, and calibrates its ranges.

    Attributes
    ----------
    subject_optimism : float
        The columns, the kernel and the spread were chosen with the held-out subjects' rows, so new
        subjects have larger errors. Their ranges are widened by this factor.
    """

    subject_optimism: float = 1.1

    def fit(
        self, terms: Array, priors: Mapping[str, Array], truth: Numbers, n_rows: float
    ) -> Stack:
        """Return a stack that has no ranges yet."""
        weights, _ = least_squares(terms, truth, joint_prior(priors))
        none_yet = np.empty(0)
        return NumberStack(
            by_part(weights, priors),
            exponents=none_yet,
            residuals=none_yet,
            ranks=none_yet,
            limits=forecast_limits(truth),
            is_forecast=TREND in priors,
        )

    def calibrate(
        self, training_set: TrainingSet, validation: Validation, subjects: Sequence[int]
    ) -> tuple[Stack, dict[str, Part]]:
        stack, spread = with_ranges(training_set, validation, subjects)
        return stack, {SPREAD: spread}

    def calibrate_shift(self, stack: NumberStack, held_out: HeldOutRows, whole: Numbers) -> Stack:
        stack = calibrated(stack, held_out.evidence, held_out.truth, held_out.clusters)
        if not stack.is_forecast:
            stack = replace(stack, limits=observed_limits(whole.values))
        if isinstance(held_out.condition, UnseenValue):
            stack = replace(stack, residuals=self.subject_optimism * stack.residuals)
        return stack

    def headline_scores(self, truth: Numbers, predictions: Array) -> dict[str, float]:
        return {"rmse": truth.unit * truth.mean_loss(predictions) ** 0.5}


def forecast_limits(target: Numbers) -> Array:
    """Return the limits for later rows, which can pass all the earlier ones but keep their sign."""
    return np.array([0 if target.low >= 0 else -np.inf, 0 if target.high <= 0 else np.inf], float)
