"""Which kinds of row the model misses by more. It shapes the ranges, and moves no estimate."""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.predictor.parts.base import Part, PartOutput
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target

# The key of this part in an ensemble.
SPREAD = "spread"


@dataclass(frozen=True, eq=False)
class Spread(Part):
    """``effects`` multiply to the size of a row's error, over that of a typical row."""

    name, predicts = "spread", False

    effects: Effects

    def predict(self, query: Query) -> PartOutput:
        return self.of_sizes(self.effects.expected(query.rows.values, query.designs))

    @staticmethod
    def of_sizes(sizes: Array) -> PartOutput:
        # The constant keeps a range open where no held-out row happened to be missed.
        return PartOutput(sizes, np.empty((len(sizes), 1, 0)), (sizes[:, 0] + 0.01,))

    def prior(self, target: Target) -> Array:
        return np.empty(0)

    def check(self, target: Target, levels: Encoding) -> None:
        self.effects.check(target, levels)
