"""A stack weighs the outputs of any number of parts into one prediction.

Each kind of target has its own subclass, in its folder under `targets`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric.predictor.parts.base import NEIGHBOURS, PartOutputs
from farmetric.predictor.query import Query

# The share of the targets that a range holds, unless the user asks for another.
COVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class Stack(ABC):
    """A stack is a linear meta-learner over the terms of the parts.

    Attributes
    ----------
    weights : dict of ndarray
        For each part's key, one weight for each of that part's terms.
    """

    weights: dict[str, Floats]

    def scores(self, outputs: PartOutputs) -> Array:
        """Return the weighted sum of the parts' terms, with the columns of a prediction."""
        return np.asarray(
            sum(outputs[key].terms @ weights for key, weights in self.weights.items())
        )

    def with_weights(self, weights: Mapping[str, Array]) -> Self:
        """Return the stack with the weights of these parts replaced, or added after the others."""
        return replace(self, weights={**self.weights, **weights})

    def weighted(self, target: Any) -> "Stack":
        """Apply the target's class weights, which a fit leaves to the very end."""
        return self

    @abstractmethod
    def predict(self, outputs: PartOutputs, target: Any, query: Query | None) -> Array:
        """Return a row of probabilities of the sorted classes, or one estimate, for each row.

        The ``query`` is needed only for classes that were added after the fit.
        """

    def ranges(self, outputs: PartOutputs, target: Any, coverage: float) -> Array:
        """Return the two ends of each row's range, or no columns if the target has no ranges."""
        return np.empty((len(outputs[NEIGHBOURS].terms), 0))

    def range_limits(self) -> Array:
        """Return the lower and the upper bound that no range passes."""
        return np.array([-np.inf, np.inf])

    def warn_if_unsupported(self, coverage: float) -> None:  # noqa: B027
        """Warn if the ranges were calibrated on too few rows for this coverage."""

    def check(self, outputs: PartOutputs, target: Any) -> None:
        """Raise a ValueError if, as loaded, the weights do not fit these outputs of the parts."""
        require(
            outputs.keys() == self.weights.keys()
            and len({output.terms.shape[1] for output in outputs.values()}) == 1
            and all(is_finite(self.weights[key], outputs[key].terms.shape[2]) for key in outputs),
            "the weights of the stack",
        )
