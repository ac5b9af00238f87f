"""Parts and their stack. No code outside asks which parts they are."""

from dataclasses import dataclass, replace

from farmetric.arrays import Array
from farmetric.model.encoded import Encoded
from farmetric.model.parts.base import Evidence, Part, Voter
from farmetric.model.query import Query
from farmetric.model.stack import Stack
from farmetric.model.targets import Target


@dataclass(frozen=True, eq=False)
class Ensemble:
    voter: Voter
    others: tuple[Part, ...]
    stack: Stack

    @property
    def parts(self) -> tuple[Part, ...]:
        """In the order of the stack's weights."""
        return self.voter, *self.others

    def evidence(self, query: Query) -> list[Evidence]:
        return [query.ask(part) for part in self.parts]

    def predict(self, query: Query) -> Array:
        """Rows by the probabilities of the sorted classes, or by one estimate."""
        return self.stack.predict(self.evidence(query), query.stored.target, query)

    def ranges(self, query: Query, coverage: float) -> Array:
        return self.stack.ranges(self.evidence(query), query.stored.target, coverage)

    def shares(self) -> dict[str, float]:
        """By name, how much each part counts."""
        names = (part.name for part in self.parts)
        return dict(zip(names, self.stack.shares().tolist(), strict=True))

    def extended(self, rows: Encoded, target: Target) -> "Ensemble":
        others = tuple(part.extended(rows, target) for part in self.others)
        return replace(self, voter=self.voter.extended(rows, target), others=others)
