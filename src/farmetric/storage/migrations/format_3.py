"""Files of format 3, from release 0.3.

Their trend reads its slope off the column effects, and has no drift. It becomes today's trend,
with settings that give the same answers.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from farmetric._core.array_checks import require
from farmetric.data.tables import Encoding
from farmetric.predictor.model import Model
from farmetric.predictor.parts.base import Evidence, Part
from farmetric.predictor.parts.effects.part import CURVE, Effects
from farmetric.predictor.parts.trend import TimeAxis, Trend
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class OldTrend(Part):
    """The term ``clock`` of the effects is one straight piece, from the first time to the last."""

    effects: Effects
    clock: int

    def upgraded(self) -> Trend:
        terms = self.effects.terms
        is_term = 0 <= self.clock < len(terms.forms)
        require(is_term and terms.forms[self.clock] == CURVE, "the trend")
        first = terms.starts[self.clock]
        start, end = terms.knots[first : first + 2].tolist()
        slope = self.effects.coefficients[first + 1] - self.effects.coefficients[first]
        return Trend(self.effects, TimeAxis(self.clock, start, end, np.inf), slope)

    def predict(self, query: Query) -> Evidence:
        return self.upgraded().predict(query)

    def check(self, target: Target, levels: Encoding | None) -> None:
        self.upgraded().check(target, levels)


def upgrade(fitted: dict[str, Any]) -> dict[str, Any]:
    """Return today's fitted section, given that of format 3."""
    if not isinstance(model := fitted.get("record"), Model):
        return fitted
    parts = model.ensemble.others
    others = tuple(part.upgraded() if isinstance(part, OldTrend) else part for part in parts)
    return {"record": replace(model, ensemble=replace(model.ensemble, others=others))}
