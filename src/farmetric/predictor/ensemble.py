"""A model's parts, and the stacks that weigh them for each kind of row."""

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
    ask_all,
)
from farmetric.predictor.parts.trend.part import Trend
from farmetric.predictor.query import Query
from farmetric.predictor.shifts import Shift, UnseenValue
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class Ensemble:
    """An ensemble holds the fitted parts, and the stacks that combine them.

    Attributes
    ----------
    parts : dict of Part
        By their keys, which each stack's weights have too.
    stack : Stack
        It answers rows that are like the held-out ones.
    duplicate_vote : Twins or None
        The weight of a stored duplicate of the row, if duplicates add anything.
    shifts : tuple of Shift
        Their stacks answer rows with less support. Of several, the last has the final say.
    """

    parts: dict[str, Part]
    stack: Stack
    duplicate_vote: DuplicateVote | None = None
    shifts: tuple[Shift, ...] = ()

    @property
    def neighbours(self) -> NeighbourPart:
        """The part that predicts from the stored rows."""
        return cast(NeighbourPart, self.parts[NEIGHBOURS])

    @property
    def trend(self) -> Trend | None:
        return cast(Trend | None, self.parts.get(TREND))

    def check(self) -> None:
        """Raise a ValueError if, as loaded, a part is not of the kind that its key says."""
        is_trend = self.trend is None or isinstance(self.trend, Trend)
        require(isinstance(self.parts.get(NEIGHBOURS), NeighbourPart) and is_trend, "the parts")

    def with_parts(self, parts: Mapping[str, Part]) -> "Ensemble":
        """Return the ensemble with these parts replaced, or added after the others."""
        return replace(self, parts={**self.parts, **parts})

    def part_outputs(self, query: Query) -> PartOutputs:
        """Return what each part says of the rows of a query."""
        return ask_all(self.parts, query)

    def blended(self, query: Query, ask: Callable[[Stack], Array]) -> Array:
        """Blend what each stack gives for the rows, by the rows' memberships of the shifts."""
        answers = ask(self.stack)
        for shift, membership in self._shifted(query):
            answers = answers + membership * (ask(shift.stack) - answers)
        return answers

    def predict(self, query: Query) -> Array:
        """Return rows by the probabilities of the sorted classes, or by one estimate."""
        target = query.stored.target
        evidence = self.part_outputs(query)
        predictions = self.blended(query, lambda stack: stack.predict(evidence, target, query))
        if self.duplicate_vote is None:
            return predictions
        return self.duplicate_vote.update(
            predictions, target, query.neighbours, self.duplicate_vote.found(query)
        )

    def ranges(self, query: Query, coverage: float) -> Array:
        """Return the ends of each row's range, which for a row in several shifts holds them all."""
        target = query.stored.target
        evidence = self.part_outputs(query)
        ranges = self.stack.ranges(evidence, target, coverage)
        shifted = self._shifted(query) if ranges.size else []
        if not ranges.size or not (shifted or self.duplicate_vote):
            return ranges
        usual = ranges
        estimates = self.predict(query)
        widest = np.full(usual.shape, np.nan)
        of_new_subjects = []
        for shift, membership in shifted:
            of_shift = usual + membership * (shift.stack.ranges(evidence, target, coverage) - usual)
            of_shift[membership[:, 0] == 0] = np.nan
            widest = _union(widest, of_shift)
            if isinstance(shift.condition, UnseenValue):
                of_new_subjects.append(of_shift)
        if len(of_new_subjects) == 2:
            widest = _union(widest, self._of_both(estimates, usual, *of_new_subjects))
        ranges = np.where(np.isnan(widest), usual, widest)
        return _union(ranges, estimates[:, [0, 0]])

    def _of_both(self, estimates: Array, usual: Array, first: Array, second: Array) -> Array:
        """Return the ranges of rows with two new subjects, such as a user and an item.

        Each adds its own variance to the usual one. The other rows' ranges are missing.
        """
        usual_square, first_square, second_square = (
            (np.diff(each) / 2) ** 2 for each in (usual, first, second)
        )
        reach = np.sqrt(np.maximum(first_square + second_square - usual_square, 0))
        ranges: Array = estimates + reach * [-1, 1]
        return ranges.clip(*self.stack.range_limits())

    def _shifted(self, query: Query) -> list[tuple[Shift, Array]]:
        """Return each shift that any row is in, with a column of the rows' memberships."""
        found = ((shift, shift.condition.membership(query)) for shift in self.shifts)
        return [(shift, membership[:, None]) for shift, membership in found if membership.any()]

    def shares(self, stack: Stack | None = None) -> dict[str, float]:
        """Return each predicting part's share of a stack's weight, by default the usual one's."""
        totals: dict[str, float] = {}
        for key, weights in (stack or self.stack).weights.items():
            part = self.parts[key]
            if part.predicts:
                totals[part.name] = totals.get(part.name, 0) + max(float(weights.sum()), 0)
        return {name: total / (sum(totals.values()) or 1) for name, total in totals.items()}

    def only(self, rows: Array) -> "Ensemble":
        """For a model that keeps only these of its stored rows."""
        twins = self.duplicate_vote and replace(
            self.duplicate_vote, counts=self.duplicate_vote.counts[rows].clip(0, len(rows))
        )
        return replace(self, duplicate_vote=twins).with_parts(
            {NEIGHBOURS: self.neighbours.only(rows)}
        )

    def extended(self, rows: EncodedRows, target: Target) -> "Ensemble":
        parts = {key: part.extended(rows, target) for key, part in self.parts.items()}
        twins = self.duplicate_vote and self.duplicate_vote.extended(len(rows))
        return replace(self, parts=parts, duplicate_vote=twins)


def _union(ranges: Array, others: Array) -> Array:
    """Return the narrowest ranges that hold both. A missing range holds nothing."""
    lower = np.fmin(ranges[:, 0], others[:, 0])
    upper = np.fmax(ranges[:, 1], others[:, 1])
    return np.column_stack([lower, upper])
