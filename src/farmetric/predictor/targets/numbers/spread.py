"""The spread predicts the size of a row's error. It shapes the ranges, and moves no estimate."""

from dataclasses import dataclass
from typing import ClassVar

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
    """This part models heteroscedasticity: which kinds of row have the larger errors.

    Attributes
    ----------
    effects : Effects
        Multiplicative effects of the columns, which predict a row's absolute error as a multiple
        of the mean absolute error.
    floor : float
        This is added to the prediction, to keep a range open where the held-out rows happened to
        have no error.
    """

    name = "spread"
    predicts = False
    floor: ClassVar[float] = 0.01

    effects: Effects

    def predict(self, query: Query) -> PartOutput:
        return self.to_output(self.effects.expected(query.rows.values, query.design_cache))

    @classmethod
    def to_output(cls, error_sizes: Array) -> PartOutput:
        """Wrap predicted sizes of shape (n_rows, 1) as an output with one spread and no terms."""
        no_terms = np.empty((len(error_sizes), 1, 0))
        return PartOutput(error_sizes, no_terms, (error_sizes[:, 0] + cls.floor,))

    def prior(self, target: Target) -> Array:
        """Return no weights, since the part has no terms."""
        return np.empty(0)

    def check(self, target: Target, value_encoding: Encoding) -> None:
        self.effects.check(target, value_encoding)
