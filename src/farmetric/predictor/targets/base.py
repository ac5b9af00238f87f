"""What the parts of a model may ask of a target, whatever its kind."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric.metric.adapter.supervision import Likeness


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """A value and a weight for each row. A row of weight 0 is stored, and teaches nothing."""

    # How much a block's own variance counts in its likelihood, beside that of past blocks.
    block_share: ClassVar[float]

    values: Array
    weights: Floats

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows], weights=self.weights[rows])

    def check(self, n_rows: int) -> None:
        """Raise a ValueError unless it is the whole target of so many rows."""
        require(is_finite(self.weights, n_rows) and self.weights.min() >= 0, "the rows' weights")

    def coarse(self) -> "Target":
        """With very many classes merged at random into fewer, which a test or a metric can afford.

        A column that tells the classes apart tells those apart too.
        """
        return self

    def _more_weights(self, count: int, given: Array | None) -> Array:
        usual = np.median(self.weights[self.weights > 0])
        return np.append(self.weights, np.full(count, usual) if given is None else given)

    @property
    @abstractmethod
    def outputs(self) -> Array:
        """The rows' targets as the model learns them: numbers of order 1, rows by outputs."""

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @property
    @abstractmethod
    def strata(self) -> Array:
        """Codes from 0, which a sample or a fold should hold in proportion."""

    @property
    @abstractmethod
    def classes(self) -> Array:
        """The codes that a column could give away; all 0 for numbers."""

    @abstractmethod
    def is_sorted(self, order: Array) -> bool:
        """Whether rows in this order are sorted by their target."""

    @property
    @abstractmethod
    def links(self) -> tuple[str, ...]:
        """The links that the column effects may have."""

    @property
    @abstractmethod
    def attention(self) -> Array:
        """How much there is to learn around each row."""

    @abstractmethod
    def likeness(self) -> Likeness:
        """Which rows should be near each other."""

    @abstractmethod
    def shown(self, rows: Array) -> Array:
        """These rows' targets as the user gave them."""

    @abstractmethod
    def average(self, indices: Array, weights: Array) -> Array:
        """For each line of ``indices``, the weighted sum of those rows' outputs."""

    @abstractmethod
    def link_of(self, n_outputs: int) -> str:
        """The usual link of a part with so many outputs, which are fewer once classes are added."""

    def in_own_order(self, predictions: Array) -> Array:
        """With any classes in their order of appearance, which added classes do not disturb."""
        return predictions

    @abstractmethod
    def on_stack_scale(self, expected: Array) -> Array:
        """Expected outputs as the stack weighs them: log probabilities, or estimates."""

    @abstractmethod
    def losses(self, predictions: Array) -> Array:
        """Each row's loss: the log loss of its probabilities, or its squared error."""

    @abstractmethod
    def divergences(self, predictions: Array, others: Array) -> Array:
        """How much more each row is expected to lose under ``others``, if ``predictions`` hold."""

    @abstractmethod
    def score(self, predictions: Array) -> float:
        """One minus half the Brier score, or R²."""
