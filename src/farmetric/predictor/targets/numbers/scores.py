"""Score predictions of numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Numbers
from farmetric.predictor.targets.numbers.outliers import scoring_weights
from farmetric.predictor.targets.numbers.reading import as_numbers
from farmetric.predictor.targets.scores import (
    LINEAR,
    BaselineInputs,
    Scorer,
    Truth,
    is_clear_lead,
    weighted_mean,
)


@dataclass(frozen=True)
class NumberScorer(Scorer):
    """It scores estimates of shape (n_rows, 1), and the ranges around them. The RMSE comes first.

    Attributes
    ----------
    min_coverage : float
        Ranges that hold a smaller share of the rows get a warning, unless chance explains it.
    """

    min_coverage: float = 0.85

    def read_truth(self, target: Numbers, y: Any, weights: Array) -> Truth:
        return Truth(as_numbers(y, len(weights), "evaluate"), weights)

    def measures(self, predictions: Array, truth: Truth) -> dict[str, float]:
        weights = truth.weights
        errors = predictions[:, 0] - truth.values
        unit = error_unit(errors)
        mean_square = weighted_mean((errors / unit) ** 2, weights)
        scaled = truth.values / unit
        variance = weighted_mean((scaled - weighted_mean(scaled, weights)) ** 2, weights)
        return {
            "rmse": float(unit * mean_square**0.5),
            "mae": weighted_mean(np.abs(errors), weights),
            "r2": 1 - mean_square / variance if np.ptp(truth.values) else np.nan,
        }

    def trivial_guess(self, target: Numbers) -> Array:
        return np.array([np.average(target.values, weights=target.weights)])

    def without_sentinels(self, target: Numbers, truth: Truth) -> Truth:
        return replace(truth, weights=scoring_weights(target, truth.values, truth.weights))

    def range_measures(self, ranges: Array, truth: Truth) -> dict[str, float]:
        lower, upper = ranges.T
        is_inside = (lower <= truth.values) & (truth.values <= upper)
        return {"coverage": weighted_mean(is_inside, truth.weights)}

    def baselines(self, target: Numbers, inputs: BaselineInputs) -> dict[str, Array]:
        # This is slow to import, and `evaluate` does not need it.
        from farmetric.predictor.targets.baselines import RidgeBaseline

        return {LINEAR: RidgeBaseline(target).predict(inputs)}

    def clearly_beats(
        self, target: Numbers, ours: Array, theirs: Array, truth: Truth, headline: str
    ) -> bool:
        """Use a paired test of the squared errors."""
        our_errors = ours[:, 0] - truth.values
        their_errors = theirs[:, 0] - truth.values
        unit = error_unit(their_errors)
        return is_clear_lead((their_errors / unit) ** 2 - (our_errors / unit) ** 2, truth.weights)

    def miscalibration(self, target: Numbers, scores: pd.Series, margin: float) -> str | None:
        coverage = scores["coverage"]
        # A rate of 0.9 has 0.6 times the standard error of a rate of 0.5.
        if coverage < min(COVERAGE - 0.6 * margin, self.min_coverage):
            return (
                f"The {COVERAGE:.0%} prediction intervals covered only {coverage:.0%} of these "
                "rows."
            )
        return None


def error_unit(errors: Array) -> float:
    """Return a scale to divide errors by, so that their squares neither overflow nor vanish."""
    return float(np.abs(errors).max()) or 1.0
