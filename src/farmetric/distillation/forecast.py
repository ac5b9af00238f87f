"""A compact model extrapolates to rows dated after training, where trees alone would be flat.

The trees give such a row the level at the end of training, with its season. This adds the full
model's trend, and the uncertainty that grows with the horizon.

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

# Exponents are cut to this, so that a date such as 9999-12-31 overflows in no engine.
_LARGEST_EXPONENT = 20.0
_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True, eq=False)
class Horizon:
    """A horizon is how far a row lies past the training period, in lengths of that period.

    It is piecewise linear in the kept column at ``column``: ``heights`` are its values at the
    ascending ``times``. The first of those is the end of training.
    """

    column: int
    times: Floats
    heights: Floats

    def of(self, times: Column, xp: Any = np) -> Column:
        """Return the horizons. That of a missing time is 0."""
        known = xp.where(xp.isnan(times), float(self.times[0]), times)
        rates = (np.diff(self.heights) / np.diff(self.times)).tolist()
        pieces = zip(pairwise(self.times.tolist()), rates, strict=True)
        rises = [(xp.clip(known, start, end) - start) * rate for (start, end), rate in pieces]
        return sum(rises[1:], rises[0])

    def check(self, n_columns: int) -> None:
        count = len(self.times)
        require(
            0 <= self.column < n_columns
            and count > 1
            and is_finite(self.times, count)
            and is_finite(self.heights, count)
            and (np.diff(self.times) > 0).all()
            and (np.diff(self.heights) >= 0).all(),
            "the forecast",
        )


@dataclass(frozen=True, eq=False)
class NumberForecast:
    """The trend of an estimate, and the widening of its range.

    Attributes
    ----------
    horizon : Horizon
    slope : float
        The growth over one training period. With an ``origin``, it is that of the logarithm of the
        estimate's distance from the origin.
    origin : float or None
    weight : float
        The share of the growth that is added to the estimate.
    drift, unused, bend : float
        As in `Trend`, with the drift in the target's unit.
    present : float
        The trees' reach is multiplied by a power of 1 + horizon / present.
    powers : ndarray
        Those powers, below and above the estimate.
    limits : ndarray
        The ends that no later estimate or range passes.
    """

    horizon: Horizon
    slope: float
    origin: float | None
    weight: float
    drift: float
    unused: float
    bend: float
    present: float
    powers: Floats
    limits: Floats

    def estimates(self, levels: Column, horizons: Column, xp: Any = np) -> Column:
        """Carry on the ``levels`` that the trees give."""
        later = levels + self._growth(levels, horizons, xp) * self.weight
        return xp.where(horizons > 0, xp.clip(later, *self.limits.tolist()), levels)

    def ends(
        self, levels: Column, reaches: list[Column], horizons: Column, coverage: float, xp: Any = np
    ) -> list[Column]:
        """Return the lower and the upper ends, given the trees' reach to each side."""
        growth = self._growth(levels, horizons, xp)
        bending = (horizons + 1) * self.bend
        variance = horizons * (horizons + 1) * self.drift
        variance = variance + growth * growth * (bending * bending + self.unused**2)
        quantile = NormalDist().inv_cdf((1 + coverage) / 2)
        estimates = self.estimates(levels, horizons, xp)
        ends = []
        for reach, power, sign in zip(reaches, self.powers.tolist(), (-1, 1), strict=True):
            scaled = reach * xp.exp(xp.log(horizons / self.present + 1) * power)
            wider = xp.sqrt(scaled * scaled + variance * quantile**2)
            ends.append(xp.clip(estimates + wider * sign, *self.limits.tolist()))
        return ends

    def check(self, n_columns: int, n_lines: int) -> None:
        self.horizon.check(n_columns)
        sizes = np.array([self.weight, self.drift, self.unused, self.bend])
        require(
            n_lines == 1
            and is_finite(np.r_[sizes, self.slope, self.origin or 0, self.present], 7)
            and sizes.min() >= 0
            and self.present > 0
            and is_finite(self.powers, 2)
            and is_finite(self.limits, 2),
            "the forecast",
        )

    def _growth(self, levels: Column, horizons: Column, xp: Any) -> Column:
        if self.origin is None:
            return horizons * self.slope
        rise = xp.exp(xp.clip(horizons * self.slope, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)) - 1
        # A decline ends at the origin. Past it, the order of the estimates would turn round.
        rise = xp.clip(rise, -1 / max(self.weight, 1), np.exp(_LARGEST_EXPONENT))
        return xp.where(levels > self.origin, levels - self.origin, 0) * rise


@dataclass(frozen=True, eq=False)
class ClassForecast:
    """The trend of each class's log probability, and a drift that draws them together.

    ``slopes`` are the growths over one training period. ``offsets`` are the logarithms of the
    class weights, which the drift leaves alone.
    """

    horizon: Horizon
    slopes: Floats
    offsets: Floats
    drift: float

    def probabilities(self, now: list[Column], horizons: Column, xp: Any = np) -> list[Column]:
        """Carry on the probabilities that the trees give, which come as one column a class."""
        # As in `ClassStack.predict`.
        temperature = xp.sqrt(horizons * (horizons + 1) * (np.pi * self.drift / 8) + 1)
        odds = []
        for share, slope, offset in zip(
            now, self.slopes.tolist(), self.offsets.tolist(), strict=True
        ):
            growth = xp.clip(horizons * slope, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
            score = xp.log(share + _LEAST_PROBABILITY) - offset + growth
            odds.append(xp.exp(score / temperature + offset))
        total = sum(odds[1:], odds[0])
        pairs = zip(odds, now, strict=True)
        return [xp.where(horizons > 0, later / total, share) for later, share in pairs]

    def check(self, n_columns: int, n_lines: int) -> None:
        self.horizon.check(n_columns)
        require(
            n_lines > 1
            and is_finite(self.slopes, n_lines)
            and is_finite(self.offsets, n_lines)
            and 0 <= self.drift < np.inf,
            "the forecast",
        )
