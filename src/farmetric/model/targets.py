"""What is to be predicted: classes or numbers. The rest of a model sees only `Target`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from farmetric.arrays import Array
from farmetric.checks import are_indices, is_finite, require
from farmetric.objective.likeness import Likeness, NearNumber, SameClass
from farmetric.tables.cells import Floats
from farmetric.tables.matrix import Indices

# Every prediction holds a probability for each class.
MOST_CLASSES = 10_000
_STRATA = 10
_RARE = 0.4
# Tests of columns merge the classes into so many, so that their cost follows the rows alone.
_COARSE_CLASSES = 64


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


@dataclass(frozen=True, eq=False)
class Classes(Target):
    """``values`` index the sorted ``labels``.

    The model itself counts the classes by ``places``, their order of appearance in the training
    rows, so that their names change nothing.
    """

    block_share = 0.1

    labels: Array
    places: Indices
    class_weights: Floats
    # The position of the class that the user named as the one to look for.
    looked_for: int | None = None

    @classmethod
    def of(cls, labels: Array, codes: Array, weights: Array, class_weights: Array) -> Self:
        places = np.argsort(np.argsort(np.unique(codes, return_index=True)[1]))
        return cls(codes, weights, labels, places, class_weights)

    def check(self, n_rows: int) -> None:
        super().check(n_rows)
        count = len(self.labels)
        require(
            self.labels.ndim == 1
            and len(set(self.labels.tolist())) == count > 1
            and are_indices(self.values, count, n_rows)
            and len(np.unique(self.values)) == count
            and np.array_equal(np.sort(self.places), np.arange(count))
            and self.looked_for in (None, *range(count)),
            "the labels",
        )
        weights = self.class_weights
        require(is_finite(weights, count) and weights.min() >= 0, "the weights of the classes")

    def settled(self) -> Self:
        """Still looking for the same class once rows come or go."""
        return replace(self, looked_for=self.positive) if len(self.labels) == 2 else self

    def extended(self, labels: Array, codes: Array, weights: Array | None) -> Self:
        """With more rows, whose ``codes`` index ``labels``: the old ones, and then any new ones."""
        order, n_new = np.argsort(labels, kind="stable"), len(labels) - len(self.labels)
        sought = self.settled().looked_for if len(labels) == 2 else self.looked_for
        return replace(
            self,
            values=np.argsort(order)[np.r_[self.values, codes]].astype(self.values.dtype),
            weights=self._more_weights(len(codes), weights),
            labels=labels[order],
            places=np.r_[self.places, len(self.labels) : len(labels)][order],
            class_weights=np.r_[self.class_weights, np.ones(n_new)][order],
            looked_for=None if sought is None else int(np.argsort(order)[sought]),
        )

    def summary(self) -> tuple["Classes", Indices]:
        """With one line a class, which has all its weight; and the rows that each stands for."""
        each, weights = (
            np.arange(len(self.labels)),
            np.bincount(self.values, self.weights).astype(float),
        )
        summary = replace(self.settled(), values=each, weights=weights, places=each)
        return summary, np.bincount(self.values)

    def coarse(self) -> "Classes":
        if len(self.labels) <= _COARSE_CLASSES:
            return self
        merged = np.arange(_COARSE_CLASSES)
        codes = self.strata % _COARSE_CLASSES
        return Classes(codes, self.weights, merged, merged, np.ones(_COARSE_CLASSES))

    @cached_property
    def strata(self) -> Array:
        return np.asarray(self.places[self.values])

    @property
    def n_outputs(self) -> int:
        """Of two classes, the second says it all."""
        return len(self.labels) if len(self.labels) > 2 else 1

    @property
    def outputs(self) -> Array:
        classes = np.arange(len(self.labels))[-self.n_outputs :]
        return np.asarray(self.strata[:, None] == classes, np.float64)

    @property
    def classes(self) -> Array:
        return self.strata

    def is_sorted(self, order: Array) -> bool:
        # Two files that were each sorted, such as training and test rows, are often joined.
        return bool(np.count_nonzero(np.diff(self.values[order])) < 2 * len(self.labels))

    @property
    def positive(self) -> int:
        """Of two classes, the one that a person looks for: the second, unless the first is rare."""
        if self.looked_for is not None:
            return self.looked_for
        return int(np.mean(self.values == 0) >= _RARE)

    @property
    def links(self) -> tuple[str, ...]:
        return (self.link_of(self.n_outputs),)

    @property
    def attention(self) -> Array:
        """A row's squared distance from the mean output, so that a rare class is visited."""
        shares = np.bincount(self.values) / len(self.values)
        return np.asarray(1 - 2 * shares[self.values] + shares @ shares + 1e-9)

    def likeness(self) -> Likeness:
        return SameClass(np.arange(len(self.values)), self.strata)

    def shown(self, rows: Array) -> Array:
        return np.asarray(self.labels[self.values[rows]])

    def average(self, indices: Array, weights: Array) -> Array:
        n, count = len(indices), len(self.labels)
        cells = self.strata[indices] + count * np.arange(n)[:, None]
        totals = np.bincount(cells.ravel(), weights.ravel(), n * count).reshape(n, count)
        return totals[:, -self.n_outputs :]

    def link_of(self, n_outputs: int) -> str:
        return "softmax" if n_outputs > 1 else "logit"

    def in_own_order(self, predictions: Array) -> Array:
        return predictions[:, np.argsort(self.places)]

    def on_stack_scale(self, expected: Array) -> Array:
        return np.asarray(np.log(each_class(expected) + 1e-6))

    def losses(self, predictions: Array) -> Array:
        return np.asarray(-np.log(predictions[np.arange(len(predictions)), self.values]))

    def divergences(self, predictions: Array, others: Array) -> Array:
        return np.asarray(np.vecdot(predictions, np.log(predictions / others)))

    def score(self, predictions: Array) -> float:
        misses = predictions - (self.values[:, None] == np.arange(len(self.labels)))
        return 1 - float(np.average(np.vecdot(misses, misses), weights=self.weights)) / 2


@dataclass(frozen=True, eq=False)
class Numbers(Target):
    """The model learns ``(values - origin) / unit``, which starts at 0 and has a mean of 1.

    ``low`` and ``high`` bound the values of its rows, and so its predictions.
    """

    # Numbers vary more in one place than in another, so a block mostly has its own variance.
    block_share = 0.98

    low: float
    high: float
    origin: float
    unit: float

    @classmethod
    def of(cls, values: Array, weights: Array) -> Self:
        counted = values[weights > 0]
        low, high = float(counted.min()), float(counted.max())
        unit = float(np.average((counted - low) / (high - low), weights=weights[weights > 0]))
        return cls(values, weights, low, high, low, unit * (high - low))

    def check(self, n_rows: int) -> None:
        super().check(n_rows)
        ends = np.array([self.high - self.low, self.unit, self.origin])
        fits = is_finite(self.values, n_rows) and is_finite(ends, 3)
        require(fits and ends[:2].min() > 0, "the targets")

    def extended(self, values: Array, is_outlier: Array, weights: Array | None) -> Self:
        """With more rows, of which the outliers are only stored."""
        weights = self._more_weights(len(values), weights)
        weights[len(self.values) :][is_outlier] = 0
        usual = values[weights[len(self.values) :] > 0]
        low, high = float(usual.min(initial=self.low)), float(usual.max(initial=self.high))
        values = np.r_[self.values, values]
        return replace(self, values=values, weights=weights, low=low, high=high)

    def summary(self) -> tuple["Numbers", Indices]:
        """With one line, for the mean; and the rows that it stands for."""
        mean = np.average(self.values, weights=self.weights, keepdims=True)
        return replace(self, values=mean, weights=np.ones(1)), np.array([len(self.values)])

    @cached_property
    def outputs(self) -> Array:
        return np.asarray(
            (self.values[:, None].clip(self.low, self.high) - self.origin) / self.unit
        )

    @property
    def n_outputs(self) -> int:
        return 1

    @cached_property
    def strata(self) -> Array:
        """Tenths by rank. Equal values share a stratum, and those above them get their own."""
        cuts = np.quantile(self.values, np.arange(1, _STRATA) / _STRATA, method="lower")
        return np.unique(np.searchsorted(cuts, self.values), return_inverse=True)[1]

    @property
    def classes(self) -> Array:
        return np.zeros(len(self.values), np.intp)

    def is_sorted(self, order: Array) -> bool:
        steps = np.diff(self.values[order])
        return bool(min(np.sum(steps > 0), np.sum(steps < 0)) < 2)

    @property
    def links(self) -> tuple[str, ...]:
        return "identity", "log"

    @property
    def attention(self) -> Array:
        return np.ones(len(self.values))

    def likeness(self) -> Likeness:
        return NearNumber.of(np.arange(len(self.values)), self.values)

    def shown(self, rows: Array) -> Array:
        return np.asarray(self.values[rows])

    def restored(self, outputs: Array, limits: Array | None = None) -> Array:
        """Outputs in the target's own unit, within the values of its rows or the ``limits``."""
        low, high = (self.low, self.high) if limits is None else limits
        return np.asarray(np.minimum(np.maximum(self.origin + self.unit * outputs, low), high))

    def average(self, indices: Array, weights: Array) -> Array:
        return np.asarray(np.vecdot(self.outputs[indices, 0], weights)[:, None])

    def link_of(self, n_outputs: int) -> str:
        return "identity"

    def on_stack_scale(self, expected: Array) -> Array:
        return expected

    def losses(self, predictions: Array) -> Array:
        return np.asarray(((predictions[:, 0] - self.values) / self.unit) ** 2)

    def divergences(self, predictions: Array, others: Array) -> Array:
        return np.asarray(((predictions - others)[:, 0] / self.unit) ** 2)

    def score(self, predictions: Array) -> float:
        mean = np.average(self.values, weights=self.weights)
        total = self.losses(np.full_like(predictions, mean)) @ self.weights
        return float(1 - self.losses(predictions) @ self.weights / total) if total else 0.0


def each_class(outputs: Array) -> Array:
    """With a column for each class, where of two only the second has one."""
    return np.concatenate([1 - outputs, outputs], 1) if outputs.shape[1] == 1 else outputs
