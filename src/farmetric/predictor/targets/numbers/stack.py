"""The stack for a number is a weighted mean of the parts' estimates, with a range around it."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric._core.notes import warn
from farmetric.predictor.parts.base import PartOutputs
from farmetric.predictor.query import Query
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Numbers


@dataclass(frozen=True, eq=False)
class NumberStack(Stack):
    """The weighted mean of the estimates.

    A row's range is its spread times quantiles of ``residuals``: the sorted errors of held-out
    rows, each over its own spread. ``ranks`` is the share of the weight up to each of those.
    """

    # The spread is a product of powers of the parts' signs of error and of the estimate's size.
    # There is a column of them for each end.
    exponents: Floats
    residuals: Floats
    ranks: Floats
    # The ends that no range passes.
    limits: Floats
    # Whether an estimate may pass the stored targets too, as far as those limits.
    is_forecast: bool = False

    def log_spreads(self, evidence: PartOutputs) -> Array:
        size = np.maximum(self.scores(evidence)[:, 0], 0)
        signs = [spread for each in evidence.values() for spread in each.spreads]
        return np.asarray(np.log([*signs, size + 0.05]).T)

    def predict(self, evidence: PartOutputs, target: Numbers, query: Query | None) -> Array:
        return target.restored(self.scores(evidence), self.limits if self.is_forecast else None)

    def ranges(self, evidence: PartOutputs, target: Numbers, coverage: float) -> Array:
        tail = (1 - coverage) / 2
        # A range always holds its estimate, however narrow it is asked to be.
        below, above = np.interp([tail, 1 - tail], self.ranks, self.residuals)
        signs = self.log_spreads(evidence)
        spread = np.exp(signs @ self.exponents)
        reaches = spread * [-min(below, 0), max(above, 0)]
        for variances in (drift for each in evidence.values() for drift in each.drifts):
            reaches = np.hypot(reaches, -NormalDist().inv_cdf(tail) * np.sqrt(variances)[:, None])
        ends = self.scores(evidence) + reaches * [-1, 1]
        # Rows that were added after the fit can lie beyond its limits.
        limits = np.array([min(self.limits[0], target.low), max(self.limits[1], target.high)])
        ends, estimates = target.restored(ends, limits), self.predict(evidence, target, None)
        return np.hstack([np.minimum(ends[:, :1], estimates), np.maximum(ends[:, 1:], estimates)])

    def range_limits(self) -> Array:
        return self.limits

    def warn_if_unsupported(self, coverage: float) -> None:
        warn_if_unsupported(len(self.residuals), coverage)

    def check(self, evidence: PartOutputs, target: Numbers) -> None:
        require(isinstance(target, Numbers), "the weights of the stack")
        super().check(evidence, target)
        count, n_signs = len(self.residuals), self.log_spreads(evidence).shape[1]
        require(
            count > 0
            and is_finite(self.residuals, count)
            and is_finite(self.ranks, count)
            and self.limits.shape == (2,)
            and self.limits[0] < self.limits[1]
            and is_finite(self.exponents, n_signs, 2),
            "the weights of the stack",
        )


def warn_if_unsupported(n_held_out: int, coverage: float) -> None:
    """A new error can be the least or the greatest, so few held-out rows promise little."""
    if coverage > (most := (n_held_out - 1) / (n_held_out + 1)):
        warn(
            f"The ranges were calibrated on {n_held_out:,} held-out rows, which support a coverage "
            f"of {most:.1%} at most, not {100 * coverage:g}%. Ask for less, or fit on more rows."
        )
