"""Recognise rows under a distribution shift, and pair each shift with its own stack.

Shuffled folds show how a model errs on rows that have a stored row nearby, a known subject and a
date within the training period. A new row may lack any of these. Each such *distribution shift*
has its own stack and ranges, calibrated on folds that hold out whole regions, whole subjects or the
latest rows. Rows that equal a stored one are a shift too, because shuffled folds never separate
duplicates. A `Condition` says, without the target, to what degree a row belongs to the shift.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric.predictor.parts.trend.part import TimeAxis
from farmetric.predictor.query import Query
from farmetric.predictor.stack import Stack

# From this `Shift.relative_loss` up, a shift's rows count as harder than the usual ones.
HARDER_LOSS_RATIO = 1.1
# From this one up, the score on shuffled folds would mislead about the shift's rows.
MUCH_HARDER_LOSS_RATIO = 1.5
# A column with more rows per value than this more likely holds categories than subjects' ids.
MAX_ROWS_PER_SUBJECT = 30
# Encoded values that differ by less than this are one value, apart from rounding.
_TOLERANCE = 1e-6


class Condition(ABC):
    """A condition recognises the rows of a shift."""

    @abstractmethod
    def membership(self, query: Query) -> Array:
        """Return a number for each row: 0 if it is outside the shift, up to 1 if it is inside."""

    @abstractmethod
    def check(self, n_values: int) -> None:
        """Raise a ValueError if, as loaded, it does not fit rows of ``n_values`` values."""


@dataclass(frozen=True, eq=False)
class FarFromRows(Condition):
    """The nearest stored row is unusually far.

    Attributes
    ----------
    near, far : float
        The distances to that row between which the membership rises linearly from 0 to 1.
    """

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
class HasDuplicate(Condition):
    """A stored row equals the row in every kept column."""

    def membership(self, query: Query) -> Array:
        return query.are_duplicates(1)[:, 0].astype(np.float64)

    def check(self, n_values: int) -> None:
        """Do nothing, since the condition has no parameters."""


@dataclass(frozen=True, eq=False)
class UnseenValue(Condition):
    """The row has a value that training never saw, such as the id of a new subject.

    Attributes
    ----------
    position : int
        The value's position among a row's encoded values.
    seen : ndarray
        The distinct encoded values of the training rows, in ascending order.
    """

    position: int
    seen: Floats

    def membership(self, query: Query) -> Array:
        values = query.rows.values[:, self.position].astype(np.float64)
        matches_start = self.seen.searchsorted(values - _TOLERANCE)
        matches_stop = self.seen.searchsorted(values + _TOLERANCE, "right")
        return np.asarray(matches_start == matches_stop, np.float64)

    def check(self, n_values: int) -> None:
        is_sorted = is_finite(self.seen, len(self.seen)) and (np.diff(self.seen) > 0).all()
        require(0 <= self.position < n_values and is_sorted, "the shifts")


@dataclass(frozen=True, eq=False)
class AfterTraining(Condition):
    """The row is dated after the end of the training period, which ``axis`` describes."""

    axis: TimeAxis

    def membership(self, query: Query) -> Array:
        return np.asarray(self.axis.horizons(query.rows.values) > _TOLERANCE, np.float64)

    def check(self, n_values: int) -> None:
        axis = self.axis
        require(0 <= axis.position < n_values and axis.start < axis.end, "the shifts")


@dataclass(frozen=True, eq=False)
class Shift:
    """A shift pairs a kind of row with a stack that was calibrated on held-out rows of that kind.

    Attributes
    ----------
    condition : Condition
        It recognises such rows.
    stack : Stack
        It takes the place of the usual stack for them.
    relative_loss : float
        The held-out loss of such rows, divided by the loss on the model's usual folds.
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
