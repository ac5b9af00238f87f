"""A target of classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric.metric.adapter.supervision import AdapterSupervision, SameClass
from farmetric.predictor.targets.base import Target
from farmetric.predictor.targets.classes.labels import find_class, match_labels

if TYPE_CHECKING:
    from farmetric.predictor.fitting.stack import StackFitter
    from farmetric.predictor.targets.scores import Scorer

# Every prediction holds a probability for each class.
MOST_CLASSES = 10_000
# The first of two classes is the one to look for if it has less than this share of the rows.
_RARE = 0.4
# Tests of columns merge the classes into so many, so that their cost follows the rows alone.
_COARSE_CLASSES = 64


@dataclass(frozen=True, eq=False)
class Classes(Target):
    """``values`` index the sorted ``labels``.

    The model itself counts the classes by ``places``, their order of appearance in the training
    rows, so that their names change nothing.
    """

    task = "classification"
    estimator_name = "FARMClassifier"
    has_classes = True
    has_ranges = False
    block_share = 0.1

    labels: Array
    places: Indices
    class_weights: Floats
    # The position of the class that the user named as the one to look for.
    named_positive: int | None = None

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
            and self.named_positive in (None, *range(count)),
            "the labels",
        )
        weights = self.class_weights
        require(is_finite(weights, count) and weights.min() >= 0, "the weights of the classes")

    def settled(self) -> Self:
        """Still looking for the same class once rows come or go."""
        return replace(self, named_positive=self.positive) if len(self.labels) == 2 else self

    def extended(self, labels: Array, codes: Array, weights: Array | None) -> Self:
        """With more rows, whose ``codes`` index ``labels``: the old ones, and then any new ones."""
        order, n_new = np.argsort(labels, kind="stable"), len(labels) - len(self.labels)
        sought = self.settled().named_positive if len(labels) == 2 else self.named_positive
        return replace(
            self,
            values=np.argsort(order)[np.r_[self.values, codes]].astype(self.values.dtype),
            weights=self._more_weights(len(codes), weights),
            labels=labels[order],
            places=np.r_[self.places, len(self.labels) : len(labels)][order],
            class_weights=np.r_[self.class_weights, np.ones(n_new)][order],
            named_positive=None if sought is None else int(np.argsort(order)[sought]),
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
        if self.named_positive is not None:
            return self.named_positive
        return int(np.mean(self.values == 0) >= _RARE)

    @property
    def links(self) -> tuple[str, ...]:
        return (self.link_of(self.n_outputs),)

    @property
    def sampling_weights(self) -> Array:
        """A row's squared distance from the mean output, so that a rare class is visited."""
        shares = np.bincount(self.values) / len(self.values)
        return np.asarray(1 - 2 * shares[self.values] + shares @ shares + 1e-9)

    def adapter_supervision(self) -> AdapterSupervision:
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

    def without_class_weights(self) -> Self:
        return replace(self, class_weights=np.ones(len(self.labels)))

    def for_rows(self, y: Array, weights: Array) -> Self:
        _, codes = match_labels(self.labels, y, len(y))
        return replace(self, values=codes, weights=weights)

    def group_means(self, groups: Array, chosen: Array) -> tuple[Array, str]:
        """Return each group's share of one class: the positive one, or that which varies most."""
        n_classes = len(self.labels)
        totals = np.bincount(groups, self.weights)[chosen]
        is_chosen = np.isin(groups, chosen)
        groups = chosen.searchsorted(groups[is_chosen])
        codes = self.values[is_chosen]
        weights = self.weights[is_chosen]
        # A cell is a pair of a group and a class that some row has.
        cells, row_cells = np.unique(groups * n_classes + codes, return_inverse=True)
        squares = np.bincount(row_cells, weights) ** 2 / totals[cells // n_classes]
        overall_squares = np.bincount(codes, weights) ** 2 / totals.sum()
        between_groups = np.bincount(cells % n_classes, squares) - overall_squares
        shown = self.positive if n_classes == 2 else int(between_groups.argmax())
        sums = np.bincount(groups, weights * (codes == shown), len(chosen))
        return sums / totals, str(self.labels[shown])

    def neighbour_terms(self, votes: Array, expected: Array, softness: float) -> Array:
        """Return the logarithm of each vote, and their mean as it is."""
        softplus = np.logaddexp(0, each_class(votes) / softness) + 0.1
        # Near a half, twice a probability moves the odds as its logarithm does.
        linear = 2 * each_class(expected)[..., None]
        return np.concatenate([np.log(softness * softplus), linear], -1)

    def neighbour_prior(self, n_votes: int) -> Array:
        return np.append(super().neighbour_prior(n_votes), 0.0)

    def within_fitted_outputs(self, means: Array, effects: Array) -> Array:
        """Share the neighbours of added classes among the others, as the effects predict those."""
        n_outputs = effects.shape[1]
        if means.shape[1] <= n_outputs:
            return means
        n_fitted = max(2, n_outputs)
        of_added = means[:, n_fitted:].sum(axis=1, keepdims=True)
        return np.asarray(means[:, n_fitted - n_outputs : n_fitted] + of_added * effects)

    def with_duplicates(
        self, predictions: Array, prior: float, neighbours: Array, counts: Array
    ) -> Array:
        votes = np.zeros_like(predictions)
        np.add.at(votes, (np.arange(len(counts))[:, None], self.values[neighbours]), counts)
        # The probabilities have had the class weights, so the duplicates get them too.
        weights = np.maximum(self.class_weights, 1e-12)
        unweighted = predictions / weights
        odds = (prior * unweighted / unweighted.sum(axis=1, keepdims=True) + votes) * weights
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def stack_fitter(self) -> "StackFitter":
        from farmetric.predictor.targets.classes.fitting import ClassStackFitter

        return ClassStackFitter()

    def scorer(self) -> "Scorer":
        from farmetric.predictor.targets.classes.scores import ClassScorer

        return ClassScorer()

    def output_columns(
        self,
        predictions: Array,
        ranges: Array,
        positive: int | None = None,
        threshold: float | None = None,
    ) -> dict[str, Array]:
        scores = predictions.copy()
        if threshold is not None:
            scores[:, positive] = np.where(scores[:, positive] >= threshold, np.inf, -np.inf)
        columns = {"prediction": self.labels[scores.argmax(axis=1)]}
        for label, probabilities in zip(self.labels, predictions.T, strict=True):
            columns[f"probability_{label}"] = probabilities
        return columns

    def summary_columns(self, predictions: Array, ranges: Array) -> dict[str, Array]:
        ranked = np.argsort(-predictions, axis=1, kind="stable")
        return {
            "prediction": self.labels[ranked[:, 0]],
            "probability": predictions.max(axis=1),
            "runner_up": self.labels[ranked[:, 1]],
        }

    def ranking_column(self, positive: int | None) -> str:
        return f"probability_{self.labels[positive]}"

    def positive_class(self, label: Any = None) -> int | None:
        if label is not None:
            return find_class(self.labels, label)
        return self.positive if len(self.labels) == 2 else self.named_positive

    def positive_label(self) -> Any:
        position = self.positive_class()
        return None if position is None else self.labels[position]

    def with_positive(self, label: Any) -> Self:
        """Return the target with this label as its positive class. None changes nothing."""
        return (
            self if label is None else replace(self, named_positive=find_class(self.labels, label))
        )


def each_class(outputs: Array) -> Array:
    """With a column for each class, where of two only the second has one."""
    return np.concatenate([1 - outputs, outputs], 1) if outputs.shape[1] == 1 else outputs
