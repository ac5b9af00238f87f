"""Parts and their stack. No code outside asks which parts they are."""

from dataclasses import dataclass, replace

import numpy as np

from farmetric.arrays import Array
from farmetric.model.encoded import Encoded
from farmetric.model.parts.base import Evidence, Part, Voter
from farmetric.model.query import Query
from farmetric.model.stack import Stack
from farmetric.model.targets import Target
from farmetric.model.twins import Twins


@dataclass(frozen=True, eq=False)
class Ensemble:
    voter: Voter
    others: tuple[Part, ...]
    stack: Stack
    twins: Twins | None = None

    @property
    def parts(self) -> tuple[Part, ...]:
        """In the order of the stack's weights."""
        return self.voter, *self.others

    def evidence(self, query: Query) -> list[Evidence]:
        return [query.ask(part) for part in self.parts]

    def predict(self, query: Query) -> Array:
        """Rows by the probabilities of the sorted classes, or by one estimate."""
        target = query.stored.target
        predictions = self.stack.predict(self.evidence(query), target, query)
        if self.twins is None:
            return predictions
        return self.twins.update(predictions, target, query.neighbours, self.twins.found(query))

    def ranges(self, query: Query, coverage: float) -> Array:
        ranges = self.stack.ranges(self.evidence(query), query.stored.target, coverage)
        if self.twins is not None and ranges.size:
            estimates = self.predict(query)[:, 0]
            ranges = np.column_stack(
                [np.fmin(ranges[:, 0], estimates), np.fmax(ranges[:, 1], estimates)]
            )
        return ranges

    def shares(self) -> dict[str, float]:
        """By name, each predicting part's share of the weight."""
        pairs = zip(self.parts, self.stack.weights, strict=True)
        totals = {part.name: max(float(own.sum()), 0) for part, own in pairs if part.predicts}
        return {name: total / (sum(totals.values()) or 1) for name, total in totals.items()}

    def only(self, rows: Array) -> "Ensemble":
        """For a model that keeps only these of its stored rows."""
        twins = self.twins and replace(
            self.twins, counts=self.twins.counts[rows].clip(0, len(rows))
        )
        return replace(self, voter=self.voter.only(rows), twins=twins)

    def extended(self, rows: Encoded, target: Target) -> "Ensemble":
        voter, *others = (part.extended(rows, target) for part in self.parts)
        assert isinstance(voter, Voter)
        twins = self.twins and self.twins.extended(len(rows))
        return Ensemble(voter, tuple(others), self.stack, twins)
