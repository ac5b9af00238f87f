"""Combine a model's parts into predictions and ranges, with the stack that suits each row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from farmetric._core.array_checks import require
from farmetric._core.arrays import Array
from farmetric.data.tables.encoded import EncodedRows
from farmetric.predictor.duplicates import DuplicateVote
from farmetric.predictor.parts.base import (
    NEIGHBOURS,
    TREND,
    NeighbourPart,
    Part,
    PartOutputs,
    compute_outputs,
)
from farmetric.predictor.parts.trend.part import Trend
from farmetric.predictor.query import Query
from farmetric.predictor.shifts import HasDuplicate, Shift, UnseenValue
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class Ensemble:
    """An ensemble holds the fitted parts, and the stacks that combine them.

    Attributes
    ----------
    parts : dict of Part
        The parts by their keys. Each stack's weights have the same keys.
    stack : Stack
        The usual stack, for rows that are like the held-out rows of the cross-validation.
    duplicate_vote : DuplicateVote or None
        The vote of a row's stored duplicates, if it improved the held-out predictions.
    shifts : tuple of Shift
        The stacks for rows under a distribution shift. A later shift overrides an earlier one.
    """

    parts: dict[str, Part]
    stack: Stack
    duplicate_vote: DuplicateVote | None = None
    shifts: tuple[Shift, ...] = ()

    @property
    def neighbours(self) -> NeighbourPart:
        """Return the part that predicts from the stored rows."""
        return cast(NeighbourPart, self.parts[NEIGHBOURS])

    @property
    def trend(self) -> Trend | None:
        """Return the part that extrapolates in time, if there is one."""
        return cast(Trend | None, self.parts.get(TREND))

    def check(self) -> None:
        """Raise a ValueError if, as loaded, a part is not of the kind that its key says."""
        has_neighbours = isinstance(self.parts.get(NEIGHBOURS), NeighbourPart)
        has_valid_trend = self.trend is None or isinstance(self.trend, Trend)
        require(has_neighbours and has_valid_trend, "the parts")

    def with_parts(self, parts: Mapping[str, Part]) -> "Ensemble":
        """Return the ensemble with these parts replaced, or added after the others."""
        return replace(self, parts={**self.parts, **parts})

    def part_outputs(self, query: Query) -> PartOutputs:
        """Return each part's output for the rows of a query."""
        return compute_outputs(self.parts, query)

    def predict(self, query: Query) -> Array:
        """Return a row of probabilities of the sorted classes, or one estimate, for each row."""
        target = query.stored.target
        outputs = self.part_outputs(query)
        predictions = self.blended(query, lambda stack: stack.predict(outputs, target, query))
        if self.duplicate_vote is None:
            return predictions
        duplicate_counts = self.duplicate_vote.duplicate_counts(query)
        return self.duplicate_vote.update(predictions, target, query.neighbours, duplicate_counts)

    def blended(self, query: Query, evaluate: Callable[[Stack], Array]) -> Array:
        """Evaluate the usual stack, and interpolate towards each shift's by the rows' memberships.

        ``evaluate`` returns a matrix with one row for each row of the query.
        """
        blend = evaluate(self.stack)
        for shift, membership in self._active_shifts(query):
            blend = blend + membership * (evaluate(shift.stack) - blend)
        return blend

    def ranges(self, query: Query, coverage: float) -> Array:
        """Return the lower and the upper end of each row's range, or no columns for classes.

        A row in several shifts gets the union of their ranges. A range always holds its estimate.
        """
        target = query.stored.target
        outputs = self.part_outputs(query)
        usual = self.stack.ranges(outputs, target, coverage)
        if not usual.size:
            return usual
        active_shifts = self._active_shifts(query)
        if not active_shifts and self.duplicate_vote is None:
            return usual

        estimates = self.predict(query)
        # NaN marks the rows that are in no shift.
        widest = np.full(usual.shape, np.nan)
        new_subject_ranges = []
        for shift, membership in active_shifts:
            shifted = usual + membership * (shift.stack.ranges(outputs, target, coverage) - usual)
            shifted[membership[:, 0] == 0] = np.nan
            widest = _union(widest, shifted)
            if isinstance(shift.condition, UnseenValue):
                new_subject_ranges.append(shifted)
            elif isinstance(shift.condition, HasDuplicate):
                # It was calibrated where duplicates disagree, and other stored rows may be noisier.
                widest = _union(widest, np.where(membership > 0, usual, np.nan))
        if len(new_subject_ranges) == 2:
            widest = _union(widest, self._crossed_ranges(estimates, usual, *new_subject_ranges))
        ranges = np.where(np.isnan(widest), usual, widest)
        return _union(ranges, estimates[:, [0, 0]])

    def _crossed_ranges(self, estimates: Array, usual: Array, first: Array, second: Array) -> Array:
        """Return the ranges of rows with two new subjects, such as a user and an item.

        Each subject adds its own variance to the usual one. The other rows' ranges are NaN.
        """
        squared = _half_width(first) ** 2 + _half_width(second) ** 2 - _half_width(usual) ** 2
        half_width = np.sqrt(np.maximum(squared, 0))
        ranges: Array = estimates + half_width * [-1, 1]
        return ranges.clip(*self.stack.range_limits())

    def _active_shifts(self, query: Query) -> list[tuple[Shift, Array]]:
        """Return each shift that any row is in, with the memberships, of shape (n_rows, 1)."""
        active = []
        for shift in self.shifts:
            membership = shift.condition.membership(query)
            if membership.any():
                active.append((shift, membership[:, None]))
        return active

    def shares(self, stack: Stack | None = None) -> dict[str, float]:
        """Return each predicting part's share of a stack's weight, by the part's display name.

        The default is the usual stack.
        """
        totals: dict[str, float] = {}
        for key, weights in (stack or self.stack).weights.items():
            part = self.parts[key]
            if part.predicts:
                totals[part.name] = totals.get(part.name, 0) + max(float(weights.sum()), 0)
        grand_total = sum(totals.values()) or 1
        return {name: total / grand_total for name, total in totals.items()}

    def keeping_rows(self, rows: Array) -> "Ensemble":
        """Return the ensemble for a model that keeps only these of its stored rows."""
        vote = None if self.duplicate_vote is None else self.duplicate_vote.keeping_rows(rows)
        parts = {**self.parts, NEIGHBOURS: self.neighbours.keeping_rows(rows)}
        return replace(self, parts=parts, duplicate_vote=vote)

    def extended(self, rows: EncodedRows, target: Target) -> "Ensemble":
        """Return the ensemble for a model that also stores ``rows``. ``target`` covers all rows."""
        parts = {key: part.extended(rows, target) for key, part in self.parts.items()}
        vote = None if self.duplicate_vote is None else self.duplicate_vote.extended(len(rows))
        return replace(self, parts=parts, duplicate_vote=vote)


def _half_width(ranges: Array) -> Array:
    return np.diff(ranges) / 2


def _union(ranges: Array, others: Array) -> Array:
    """Return the narrowest ranges that hold both. A range of NaN is ignored."""
    lower = np.fmin(ranges[:, 0], others[:, 0])
    upper = np.fmax(ranges[:, 1], others[:, 1])
    return np.column_stack([lower, upper])
