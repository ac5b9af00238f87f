"""Rows with less support than held-out training rows had, and the stacks that answer them.

Shuffled folds show how a model errs on rows that have a stored row nearby, a known subject and a
date within the training period. A new row may lack any of these. Each such *distribution shift*
has its own stack and ranges, calibrated on folds that hold out whole regions, whole subjects or the
latest rows. A `Condition` says from the row alone how far it belongs to the shift.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric.predictor.parts.trend.part import TimeAxis
from farmetric.predictor.query import Query
from farmetric.predictor.stack import Stack

# Losses over that of shuffled rows. From the first, a shift has its own stack and a listed score.
HARDER = 1.1
# From the second, a shuffled score would mislead about the shift's rows.
MUCH_HARDER = 1.5
# With more rows a value, a column more likely holds kinds of row than subjects.
ROWS_OF_A_SUBJECT = 30
# Encoded values that differ by less than this are one value, apart from rounding.
_ROUNDING = 1e-6


class Condition(ABC):
    """A condition tells the rows of a shift from the others."""

    @abstractmethod
    def membership(self, query: Query) -> Array:
        """Return a number for each row: 0 if it is outside the shift, up to 1 if it is inside."""

    @abstractmethod
    def check(self, n_values: int) -> None:
        """Raise a ValueError if, as loaded, it does not fit rows of so many values."""


@dataclass(frozen=True, eq=False)
class FarFromRows(Condition):
    """The nearest stored row is unusually far. Membership rises from ``near`` to ``far``."""

    near: float
    far: float

    def membership(self, query: Query) -> Array:
        return self.of_distances(query.nearest_distances(1)[:, 0])

    def of_distances(self, distances: Array) -> Array:
        """Return the membership of rows whose nearest stored rows lie at these distances."""
        return np.asarray(np.interp(distances, [self.near, self.far], [0, 1]))

    def check(self, n_values: int) -> None:
        require(0 <= self.near < self.far < np.inf, "the shifts")


@dataclass(frozen=True, eq=False)
class UnseenValue(Condition):
    """The encoded value at ``position`` is none of the sorted ``seen`` ones, as a new subject's."""

    position: int
    seen: Floats

    def membership(self, query: Query) -> Array:
        values = query.rows.values[:, self.position].astype(np.float64)
        first = self.seen.searchsorted(values - _ROUNDING)
        last = self.seen.searchsorted(values + _ROUNDING, "right")
        return np.asarray(first == last, np.float64)

    def check(self, n_values: int) -> None:
        is_sorted = is_finite(self.seen, len(self.seen)) and (np.diff(self.seen) > 0).all()
        require(0 <= self.position < n_values and is_sorted, "the shifts")


@dataclass(frozen=True, eq=False)
class AfterTraining(Condition):
    """The row is dated after the last training row."""

    axis: TimeAxis

    def membership(self, query: Query) -> Array:
        return np.asarray(self.axis.horizons(query.rows.values) > _ROUNDING, np.float64)

    def check(self, n_values: int) -> None:
        axis = self.axis
        require(0 <= axis.position < n_values and axis.start < axis.end, "the shifts")


@dataclass(frozen=True, eq=False)
class Shift:
    """A kind of row, and the stack that was calibrated on held-out rows of that kind.

    Attributes
    ----------
    condition : Condition
    stack : Stack
    relative_loss : float
        The held-out loss of such rows, over that of the rows of the model's usual folds.
    scores : dict
        The cross-validated scores of such rows, by the names in `Evaluation.scores`.
    n_rows : int
        The number of held-out rows behind those figures.
    """

    condition: Condition
    stack: Stack
    relative_loss: float
    scores: dict[str, float]
    n_rows: int
