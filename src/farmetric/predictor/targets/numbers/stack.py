"""The stack for a number is a weighted mean of the parts' estimates, with a range around it."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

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
    """This estimates a number by a weighted mean, and gives it a normalised conformal range.

    Each end of a row's range is its estimate plus its scale times a quantile of the ``residuals``.
    The scale is a product of powers of the row's spreads, which `log_spreads` lists.

    Attributes
    ----------
    exponents : ndarray of shape (n_spreads, 2)
        The power of each spread, for the lower end and for the upper end.
    residuals : ndarray of shape (n_held_out,)
        The held-out rows' errors, each divided by its row's scale, in ascending order.
    quantile_levels : ndarray of shape (n_held_out,)
        The quantile level of each residual, by the cumulative weight of the rows.
    limits : ndarray of shape (2,)
        The lower and the upper bound of all ranges, in the target's own unit.
    is_forecast : bool
        Whether an estimate may pass the stored targets too, as far as those limits.
    min_log_spreads : ndarray of shape (n_spreads,) or None
        The minimum of `log_spreads` over the held-out rows. The powers are not extrapolated
        below it: a row that equals a stored one can have a kriging variance near 0.
    size_offset : float
        This is added to the size of an estimate, so that its logarithm is finite.
    """

    size_offset: ClassVar[float] = 0.05

    exponents: Floats
    residuals: Floats
    quantile_levels: Floats
    limits: Floats
    is_forecast: bool = False
    min_log_spreads: Floats | None = None

    def log_spreads(self, part_outputs: PartOutputs) -> Array:
        """Return the logarithms of the predictors of a large error, of shape (n_rows, n_spreads).

        They are the parts' spreads, followed by the size of the estimate.
        """
        estimate_sizes = np.maximum(self.scores(part_outputs)[:, 0], 0)
        spreads = [spread for output in part_outputs.values() for spread in output.spreads]
        return np.asarray(np.log([*spreads, estimate_sizes + self.size_offset]).T)

    def predict(self, part_outputs: PartOutputs, target: Numbers, query: Query | None) -> Array:
        """Return the estimates in the target's own unit, of shape (n_rows, 1)."""
        limits = self.limits if self.is_forecast else None
        return target.to_original_unit(self.scores(part_outputs), limits)

    def ranges(self, part_outputs: PartOutputs, target: Numbers, coverage: float) -> Array:
        """Return the lower and the upper end of each row's range, of shape (n_rows, 2)."""
        ends = self.scores(part_outputs) + self._half_widths(part_outputs, coverage) * [-1, 1]
        # Rows that were added after the fit can lie beyond its limits.
        limits = np.array([min(self.limits[0], target.low), max(self.limits[1], target.high)])
        ends = target.to_original_unit(ends, limits)
        estimates = self.predict(part_outputs, target, None)
        return np.hstack([np.minimum(ends[:, :1], estimates), np.maximum(ends[:, 1:], estimates)])

    def _half_widths(self, part_outputs: PartOutputs, coverage: float) -> Array:
        """Return how far each range reaches below and above its estimate, on the outputs' scale."""
        tail = (1 - coverage) / 2
        lower_quantile, upper_quantile = np.interp(
            [tail, 1 - tail], self.quantile_levels, self.residuals
        )
        log_spreads = self.log_spreads(part_outputs)
        if self.min_log_spreads is not None:
            log_spreads = np.maximum(log_spreads, self.min_log_spreads)
        scales = np.exp(log_spreads @ self.exponents)
        # A range always holds its estimate, however narrow it is asked to be.
        half_widths = scales * [-min(lower_quantile, 0), max(upper_quantile, 0)]
        for output in part_outputs.values():
            for variances in output.drifts:
                # A drift is an independent normal error, so the widths add in quadrature.
                z = -NormalDist().inv_cdf(tail)
                half_widths = np.hypot(half_widths, z * np.sqrt(variances)[:, None])
        return np.asarray(half_widths)

    def range_limits(self) -> Array:
        return self.limits

    def warn_if_unsupported(self, coverage: float) -> None:
        warn_if_unsupported(len(self.residuals), coverage)

    def check(self, part_outputs: PartOutputs, target: Numbers) -> None:
        require(isinstance(target, Numbers), "the weights of the stack")
        super().check(part_outputs, target)
        n_held_out = len(self.residuals)
        n_spreads = self.log_spreads(part_outputs).shape[1]
        require(
            n_held_out > 0
            and is_finite(self.residuals, n_held_out)
            and is_finite(self.quantile_levels, n_held_out)
            and self.limits.shape == (2,)
            and self.limits[0] < self.limits[1]
            and is_finite(self.exponents, n_spreads, 2)
            and (self.min_log_spreads is None or is_finite(self.min_log_spreads, n_spreads)),
            "the weights of the stack",
        )


def warn_if_unsupported(n_held_out: int, coverage: float) -> None:
    """Warn if the held-out rows are too few for this coverage.

    A new error falls outside all n of theirs with a probability of 2 / (n + 1).
    """
    max_coverage = (n_held_out - 1) / (n_held_out + 1)
    if coverage > max_coverage:
        warn(
            f"The prediction intervals were calibrated on {n_held_out:,} held-out rows, which "
            f"support a coverage of {max_coverage:.1%} at most, not {100 * coverage:g}%. Ask for "
            "less, or fit on more rows."
        )
