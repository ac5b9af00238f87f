"""A compact model extrapolates to rows dated after training, where trees alone would be flat.

The trees give such a row the level at the end of training, with its season. A forecast adds the
full model's trend, and the uncertainty that grows with the horizon.

The formulas take ``xp``, a namespace with NumPy's functions, so that SQL and ONNX are generated
from the same lines. A column is an array with one entry a row, or its counterpart in an export.
"""

from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Any

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Floats

Column = Any

# Exponents are clipped to this, so that a date such as 9999-12-31 overflows in no engine.
_MAX_EXPONENT = 20.0
# This is added to a probability, so that its logarithm is finite.
_MIN_PROBABILITY = 1e-12


@dataclass(frozen=True, eq=False)
class Horizon:
    """A horizon is how far a row lies past the training period, in lengths of that period.

    It is a piecewise linear function of the time, and is constant outside its knots.

    Attributes
    ----------
    column : int
        The position of the time column among the kept columns.
    times : ndarray of shape (n_knots,)
        The ascending knots. The first is the end of training.
    horizons : ndarray of shape (n_knots,)
        The horizon at each knot.
    """

    column: int
    times: Floats
    horizons: Floats

    def of(self, times: Column, xp: Any = np) -> Column:
        """Return the horizon at each time. That of a missing time is 0."""
        times = xp.where(xp.isnan(times), float(self.times[0]), times)
        slopes = (np.diff(self.horizons) / np.diff(self.times)).tolist()
        segments = zip(pairwise(self.times.tolist()), slopes, strict=True)
        rises = [(xp.clip(times, start, end) - start) * slope for (start, end), slope in segments]
        return _sum_columns(rises)

    def check(self, n_columns: int) -> None:
        """Raise a ValueError if, as loaded, it is no rising function of one of so many columns."""
        n_knots = len(self.times)
        require(
            0 <= self.column < n_columns
            and n_knots > 1
            and is_finite(self.times, n_knots)
            and is_finite(self.horizons, n_knots)
            and (np.diff(self.times) > 0).all()
            and (np.diff(self.horizons) >= 0).all(),
            "the forecast",
        )


@dataclass(frozen=True, eq=False)
class NumberForecast:
    """A forecast of a number adds a trend to the estimate, and widens its range.

    Attributes
    ----------
    horizon : Horizon
    slope : float
        The growth over one training period. With an ``origin``, it is that of the logarithm of the
        estimate's distance from the origin.
    origin : float or None
        The value from which growth is exponential, or None if it is linear.
    weight : float
        The share of the growth that is added to the estimate.
    drift : float
        The variance that the level gains in one training period, in the target's unit squared.
    omitted_growth : float
        The share of the growth that the estimate leaves out, which counts as uncertainty.
    growth_error : float
        The standard error of the growth near the horizon 0, as a share of that growth.
    horizon_scale : float
        Each side of the trees' range is multiplied by a power of ``1 + horizon / present``.
    powers : ndarray of shape (2,)
        Those powers, below and above the estimate.
    limits : ndarray of shape (2,)
        The bounds of every later estimate and range.
    """

    horizon: Horizon
    slope: float
    origin: float | None
    weight: float
    drift: float
    omitted_growth: float
    growth_error: float
    horizon_scale: float
    powers: Floats
    limits: Floats

    def estimates(self, levels: Column, horizons: Column, xp: Any = np) -> Column:
        """Extrapolate the ``levels`` that the trees give. Rows at the horizon 0 keep theirs."""
        extrapolated = levels + self._growth(levels, horizons, xp) * self.weight
        return xp.where(horizons > 0, xp.clip(extrapolated, *self.limits.tolist()), levels)

    def range_ends(
        self, levels: Column, reaches: list[Column], horizons: Column, coverage: float, xp: Any = np
    ) -> list[Column]:
        """Return the lower and the upper ends of the ranges of later rows.

        ``reaches`` holds how far the trees' own range extends below and above their estimate.
        """
        # The variance is that of `Trend.predict`: a random walk, and the error of the trend.
        growth = self._growth(levels, horizons, xp)
        relative_error = (horizons + 1) * self.growth_error
        drift_variance = horizons * (horizons + 1) * self.drift
        trend_variance = (
            growth * growth * (relative_error * relative_error + self.omitted_growth**2)
        )
        variance = drift_variance + trend_variance

        quantile = NormalDist().inv_cdf((1 + coverage) / 2)
        estimates = self.estimates(levels, horizons, xp)
        ends = []
        for reach, power, sign in zip(reaches, self.powers.tolist(), (-1, 1), strict=True):
            scaled = reach * xp.exp(xp.log(horizons / self.horizon_scale + 1) * power)
            widened = xp.sqrt(scaled * scaled + variance * quantile**2)
            ends.append(xp.clip(estimates + widened * sign, *self.limits.tolist()))
        return ends

    def check(self, n_columns: int, n_predictions: int) -> None:
        """Raise a ValueError unless, as loaded, it suits rows with so many columns and answers."""
        self.horizon.check(n_columns)
        non_negative = np.array([self.weight, self.drift, self.omitted_growth, self.growth_error])
        scalars = np.r_[non_negative, self.slope, self.origin or 0, self.horizon_scale]
        require(
            n_predictions == 1
            and is_finite(scalars, 7)
            and non_negative.min() >= 0
            and self.horizon_scale > 0
            and is_finite(self.powers, 2)
            and is_finite(self.limits, 2),
            "the forecast",
        )

    def _growth(self, levels: Column, horizons: Column, xp: Any) -> Column:
        """Return how much the whole trend would add to each level, in the target's unit."""
        if self.origin is None:
            return horizons * self.slope
        relative_growth = xp.exp(xp.clip(horizons * self.slope, -_MAX_EXPONENT, _MAX_EXPONENT)) - 1
        # A decline ends at the origin. Past it, the order of the estimates would be reversed.
        relative_growth = xp.clip(relative_growth, -1 / max(self.weight, 1), np.exp(_MAX_EXPONENT))
        return xp.where(levels > self.origin, levels - self.origin, 0) * relative_growth


@dataclass(frozen=True, eq=False)
class ClassForecast:
    """A forecast of classes adds a trend to each log probability, and makes them less confident.

    Attributes
    ----------
    horizon : Horizon
    slopes : ndarray of shape (n_classes,)
        The growth of each log probability over one training period.
    offsets : ndarray of shape (n_classes,)
        The logarithms of the class weights, which the drift leaves alone.
    drift : float
        The variance that the log odds gain in one training period, as a random walk.
    """

    horizon: Horizon
    slopes: Floats
    offsets: Floats
    drift: float

    def probabilities(self, now: list[Column], horizons: Column, xp: Any = np) -> list[Column]:
        """Extrapolate the probabilities that the trees give, which come as one column a class."""
        # This is the probit approximation to a logistic-normal mean, as in `ClassStack.predict`.
        temperature = xp.sqrt(horizons * (horizons + 1) * (np.pi * self.drift / 8) + 1)
        later_odds = []
        for probability, slope, offset in zip(
            now, self.slopes.tolist(), self.offsets.tolist(), strict=True
        ):
            growth = xp.clip(horizons * slope, -_MAX_EXPONENT, _MAX_EXPONENT)
            score = xp.log(probability + _MIN_PROBABILITY) - offset + growth
            later_odds.append(xp.exp(score / temperature + offset))
        total = _sum_columns(later_odds)
        return [
            xp.where(horizons > 0, odds / total, probability)
            for odds, probability in zip(later_odds, now, strict=True)
        ]

    def check(self, n_columns: int, n_predictions: int) -> None:
        """Raise a ValueError unless, as loaded, it suits rows with so many columns and classes."""
        self.horizon.check(n_columns)
        require(
            n_predictions > 1
            and is_finite(self.slopes, n_predictions)
            and is_finite(self.offsets, n_predictions)
            and 0 <= self.drift < np.inf,
            "the forecast",
        )


def _sum_columns(columns: list[Column]) -> Column:
    """Add up columns without starting from 0, which an export's column cannot be added to."""
    return sum(columns[1:], columns[0])
