"""The trend of the column that tells the time, carried on past the last training row.

Every other part answers for a later row as if time had stopped. Their error on the latest held-out
rows decides how much of this correction the stack adds.
"""

from dataclasses import dataclass

import numpy as np

from farmetric.arrays import Array
from farmetric.checks import require
from farmetric.model.parts.base import Evidence, Part
from farmetric.model.parts.effects import CURVE, Effects
from farmetric.model.query import Query
from farmetric.model.targets import Target
from farmetric.objective.links import LINKS
from farmetric.tables import Encoding

# A range may widen with the time since training. This share of the training span is no time yet.
_PRESENT = 0.1


@dataclass(frozen=True, eq=False)
class Trend(Part):
    """The term ``clock`` of the effects is one straight piece, from the first time to the last."""

    name, predicts = "trend", False

    effects: Effects
    clock: int

    def predict(self, query: Query) -> Evidence:
        effects, target = self.effects, query.stored.target
        at, link = effects.terms.starts[self.clock], LINKS[effects.link]
        start, end = effects.terms.knots[at : at + 2]
        spans = np.maximum(query.rows.values[:, self.clock] - end, 0) / (end - start)
        rise = spans[:, None] * (effects.coefficients[at + 1] - effects.coefficients[at])
        scores = effects.scores(effects.terms.expand(query.rows.values))
        now, later = link.mean(scores), link.mean(scores + rise)
        growth = target.on_stack_scale(later) - target.on_stack_scale(now)
        return Evidence(later, growth[..., None], (spans + _PRESENT,))

    def prior(self, target: Target) -> Array:
        return np.zeros(1)

    def check(self, target: Target, levels: Encoding | None) -> None:
        self.effects.check(target, levels)
        terms = self.effects.terms
        require(
            0 <= self.clock < len(terms.forms) and terms.forms[self.clock] == CURVE, "the trend"
        )
