"""Extrapolate the trend of the time column past the last training row.

Every other part predicts a later row as if time had stopped. The error on held-out later rows
decides how much of this correction the stack adds. The part also says how uncertain the target's
level has become by then, which no held-out row can show for a long horizon.
"""

from dataclasses import dataclass

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats, Rows, dense
from farmetric.data.tables import Encoding
from farmetric.numerics.input_formulas import decompress_outliers
from farmetric.numerics.links import LINKS
from farmetric.predictor.parts.base import Part, PartOutput
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target

# The trend's spread is the horizon plus this offset, which keeps it positive at the horizon 0.
HORIZON_OFFSET = 0.1


@dataclass(frozen=True, eq=False)
class TimeAxis:
    """A time axis marks the training period on the encoded value that holds the time.

    Attributes
    ----------
    position : int
        The value's position among a row's values.
    start, end : float
        Its least and its greatest training value.
    gain : float
        The value is a z-score with compressed outliers, times this. With an infinite gain the
        compression is not undone, so that a far horizon counts as a shorter one.
    """

    position: int
    start: float
    end: float
    gain: float

    def horizons(self, values: Rows) -> Array:
        """Return how far each row lies past the training period, in lengths of that period."""
        times = dense(values[:, [self.position]])[:, 0].astype(np.float64)
        if np.isfinite(self.gain):
            times = self.gain * decompress_outliers(times / self.gain)
        return np.asarray(np.maximum(times - self.end, 0) / (self.end - self.start))


@dataclass(frozen=True, eq=False)
class Trend(Part):
    """The trend is a straight line that continues the column effects in time.

    Attributes
    ----------
    effects : Effects
        The effects that it continues.
    axis : TimeAxis
        The training period.
    slope : ndarray of shape (n_outputs,)
        How much the effects' scores rise over one training period.
    ceilings : ndarray or None
        For each of the metric's inputs, its greatest training value if it encodes the time, and
        otherwise infinity.
    drift : float
        The variance that the target's level gains in one training period, as a random walk.
    unused_share : float
        The share of the trend that the stack leaves out. It may come true all the same.
    bend : float
        The standard error of the growth near the horizon 0, as a share of that growth. A trend
        that bends strays ever faster, so the share rises with the horizon.
    """

    name = "trend"
    predicts = False

    effects: Effects
    axis: TimeAxis
    slope: Floats
    ceilings: Floats | None = None
    drift: float = 0.0
    unused_share: float = 0.0
    bend: float = 0.0

    def predict(self, query: Query) -> PartOutput:
        target = query.stored.target
        link = LINKS[self.effects.link]
        horizons = self.axis.horizons(query.rows.values)
        without_trend = query.part_output(self.effects).expected
        with_trend = without_trend
        if horizons.any():
            scores = self.effects.scores(self.effects.terms.expand(query.rows.values))
            without_trend = link.mean(scores)
            with_trend = link.mean(scores + horizons[:, None] * self.slope)
        growth = target.on_stack_scale(with_trend) - target.on_stack_scale(without_trend)
        # This is the variance of a random walk whose slope was estimated from one training period.
        variance = self.drift * horizons * (1 + horizons)
        if target.has_ranges:
            relative_variance = self.unused_share**2 + (self.bend * (1 + horizons)) ** 2
            variance += growth[:, 0] ** 2 * relative_variance
        return PartOutput(
            with_trend, growth[..., None], spreads=(horizons + HORIZON_OFFSET,), drifts=(variance,)
        )

    @staticmethod
    def horizons_in(output: PartOutput) -> Array:
        """Recover the rows' horizons from a trend's output."""
        return np.asarray(output.spreads[0] - HORIZON_OFFSET)

    @staticmethod
    def within_training(other: PartOutput) -> PartOutput:
        """Return any trend's output for rows within its training period, shaped like ``other``."""
        growth = np.zeros((*other.terms.shape[:2], 1))
        return PartOutput(other.expected, growth, (np.full(len(growth), HORIZON_OFFSET),))

    def prior(self, target: Target) -> Array:
        return np.zeros(1)

    def check(self, target: Target, value_encoding: Encoding) -> None:
        self.effects.check(target, value_encoding)
        axis = self.axis
        require(
            0 <= axis.position < len(self.effects.terms.forms)
            and -np.inf < axis.start < axis.end < np.inf
            and axis.gain > 0
            and is_finite(self.slope, len(self.effects.intercept))
            and all(0 <= size < np.inf for size in (self.drift, self.unused_share, self.bend)),
            "the trend",
        )
