"""The trend of the time column, carried on past the last training row.

Every other part answers for a later row as if time had stopped. The error on held-out later rows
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

# The spread is a power of the horizon plus this, so that it stays positive at the horizon 0.
PRESENT = 0.1


@dataclass(frozen=True, eq=False)
class TimeAxis:
    """The training period, on the encoded value that holds the time.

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
    """A straight line that continues the column effects in time.

    Attributes
    ----------
    effects : Effects
    axis : TimeAxis
    slope : ndarray
        How much the effects' scores rise over one training period.
    ceilings : ndarray or None
        For each of the metric's inputs, its greatest training value if it encodes the time, and
        otherwise infinity.
    drift : float
        The variance that the target's level gains in one training period, as a random walk.
    unused : float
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
    unused: float = 0.0
    bend: float = 0.0

    def predict(self, query: Query) -> PartOutput:
        target = query.stored.target
        link = LINKS[self.effects.link]
        horizons = self.axis.horizons(query.rows.values)
        now = later = query.ask(self.effects).expected
        if horizons.any():
            scores = self.effects.scores(self.effects.terms.expand(query.rows.values))
            now = link.mean(scores)
            later = link.mean(scores + horizons[:, None] * self.slope)
        growth = target.on_stack_scale(later) - target.on_stack_scale(now)
        # That of a random walk whose own slope was estimated from one training period.
        variance = self.drift * horizons * (1 + horizons)
        if target.has_ranges:
            variance += growth[:, 0] ** 2 * (self.unused**2 + (self.bend * (1 + horizons)) ** 2)
        return PartOutput(later, growth[..., None], (horizons + PRESENT,), (variance,))

    @staticmethod
    def horizons_in(evidence: PartOutput) -> Array:
        """Return the horizons of the rows of which a trend gave this evidence."""
        return np.asarray(evidence.spreads[0] - PRESENT)

    @staticmethod
    def within_training(other: PartOutput) -> PartOutput:
        """Return what any trend says of rows within its training period, given another part's."""
        growth = np.zeros((*other.terms.shape[:2], 1))
        return PartOutput(other.expected, growth, (np.full(len(growth), PRESENT),))

    def prior(self, target: Target) -> Array:
        return np.zeros(1)

    def check(self, target: Target, levels: Encoding) -> None:
        self.effects.check(target, levels)
        axis = self.axis
        require(
            0 <= axis.position < len(self.effects.terms.forms)
            and -np.inf < axis.start < axis.end < np.inf
            and axis.gain > 0
            and is_finite(self.slope, len(self.effects.intercept))
            and all(0 <= each < np.inf for each in (self.drift, self.unused, self.bend)),
            "the trend",
        )
