"""`Classes` is the target of a classifier."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.errors import InputError
from farmetric._core.wording import format_class, quote_list
from farmetric.data.tables.cells import format_cell
from farmetric.metric.adapter.supervision import AdapterSupervision, SameClass
from farmetric.predictor.targets.base import Target
from farmetric.predictor.targets.classes.labels import extend_classes, find_class, match_labels

if TYPE_CHECKING:
    from farmetric.predictor.fitting.stack import StackFitter
    from farmetric.predictor.targets.scores import Scorer

# The number of classes is limited because every prediction holds a probability for each.
MAX_CLASSES = 10_000


@dataclass(frozen=True, eq=False)
class Classes(Target):
    """Each row has one class, and ``values`` holds its position among the sorted ``labels``.

    Attributes
    ----------
    labels : ndarray of shape (n_classes,)
    appearance_ranks : ndarray of int, of shape (n_classes,)
        Each class's rank by its first appearance in the training rows. The parts number the classes
        in this order, so that renaming them changes nothing.
    class_weights : ndarray of shape (n_classes,)
        The factors of the finished probabilities.
    named_positive : int or None
        The position of the positive class, if the user named one or it was `with_pinned_positive`.
    rare_share : float
        The first of two classes is positive by default if it has less than this share of the rows.
    n_coarse_classes : int
        Tests of columns merge the classes into so many, so that their cost follows the rows alone.
    """

    task = "classification"
    estimator_name = "FARMClassifier"
    has_classes = True
    has_ranges = False
    block_share = 0.1
    rare_share: ClassVar[float] = 0.4
    n_coarse_classes: ClassVar[int] = 64

    labels: Array
    appearance_ranks: Indices
    class_weights: Floats
    named_positive: int | None = None

    @classmethod
    def of(cls, labels: Array, codes: Array, weights: Array, class_weights: Array) -> Self:
        """Build the target from the sorted labels, and each row's position among them."""
        _, first_rows = np.unique(codes, return_index=True)
        places = np.argsort(np.argsort(first_rows))
        return cls(codes, weights, labels, places, class_weights)

    def check(self, n_rows: int) -> None:
        super().check(n_rows)
        n_classes = len(self.labels)
        require(
            self.labels.ndim == 1
            and len(set(self.labels.tolist())) == n_classes > 1
            and are_indices(self.values, n_classes, n_rows)
            and len(np.unique(self.values)) == n_classes
            and np.array_equal(np.sort(self.appearance_ranks), np.arange(n_classes))
            and self.named_positive in (None, *range(n_classes)),
            "the labels",
        )
        weights = self.class_weights
        require(is_finite(weights, n_classes) and weights.min() >= 0, "the weights of the classes")

    def coarse(self) -> "Classes":
        n_merged = self.n_coarse_classes
        if len(self.labels) <= n_merged:
            return self
        merged = np.arange(n_merged)
        return Classes(self.strata % n_merged, self.weights, merged, merged, np.ones(n_merged))

    @cached_property
    def strata(self) -> Array:
        return np.asarray(self.appearance_ranks[self.values])

    @property
    def n_outputs(self) -> int:
        """Return the number of classes, or 1 for two, of which only the second has an output."""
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
    def links(self) -> tuple[str, ...]:
        return (self.link_of(self.n_outputs),)

    @property
    def sampling_weights(self) -> Array:
        """Return each row's squared distance from the mean output, which favours a rare class."""
        shares = np.bincount(self.values) / len(self.values)
        return np.asarray(1 - 2 * shares[self.values] + shares @ shares + 1e-9)

    def adapter_supervision(self) -> AdapterSupervision:
        return SameClass(np.arange(len(self.values)), self.strata)

    def values_as_given(self, rows: Array) -> Array:
        return np.asarray(self.labels[self.values[rows]])

    def average(self, indices: Array, weights: Array) -> Array:
        n_rows = len(indices)
        n_classes = len(self.labels)
        cells = self.strata[indices] + n_classes * np.arange(n_rows)[:, None]
        totals = np.bincount(cells.ravel(), weights.ravel(), n_rows * n_classes)
        totals = totals.reshape(n_rows, n_classes)
        return totals[:, -self.n_outputs :]

    def link_of(self, n_outputs: int) -> str:
        return "softmax" if n_outputs > 1 else "logit"

    def in_appearance_order(self, predictions: Array) -> Array:
        return predictions[:, np.argsort(self.appearance_ranks)]

    def on_stack_scale(self, expected: Array) -> Array:
        return np.asarray(np.log(with_column_per_class(expected) + 1e-6))

    def losses(self, predictions: Array) -> Array:
        return np.asarray(-np.log(predictions[np.arange(len(predictions)), self.values]))

    def divergences(self, predictions: Array, others: Array) -> Array:
        return np.asarray(np.vecdot(predictions, np.log(predictions / others)))

    def score(self, predictions: Array) -> float:
        residuals = predictions - (self.values[:, None] == np.arange(len(self.labels)))
        brier_score = float(np.average(np.vecdot(residuals, residuals), weights=self.weights))
        return 1 - brier_score / 2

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
        """Return a smoothed logarithm of each vote, and their mean as a linear term."""
        softplus = np.logaddexp(0, with_column_per_class(votes) / softness) + 0.1
        # Near a half, twice a probability moves the odds as its logarithm does.
        linear = 2 * with_column_per_class(expected)[..., None]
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
        weights = self._nonzero_class_weights
        unweighted = predictions / weights
        odds = (prior * unweighted / unweighted.sum(axis=1, keepdims=True) + votes) * weights
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    @property
    def _nonzero_class_weights(self) -> Array:
        return np.asarray(np.maximum(self.class_weights, 1e-12))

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

    def explained_columns(self, outputs: Array) -> dict[str, Array]:
        return {"label": self.labels[outputs]}

    def ranking_column(self, positive: int | None) -> str:
        return f"probability_{self.labels[positive]}"

    # The positive class.

    @property
    def positive(self) -> int:
        """Return the positive one of two classes: the second, unless the first is rare or named."""
        if self.named_positive is not None:
            return self.named_positive
        return int(np.mean(self.values == 0) >= self.rare_share)

    @property
    def class_labels(self) -> Array:
        return self.labels

    def positive_class(self, label: Any = None) -> int | None:
        if label is not None:
            return find_class(self.labels, label)
        return self.positive if len(self.labels) == 2 else self.named_positive

    def positive_label(self) -> Any:
        position = self.positive_class()
        return None if position is None else self.labels[position]

    def with_positive(self, label: Any) -> Self:
        """Return the target with this label as its positive class. None changes nothing."""
        if label is None:
            return self
        return replace(self, named_positive=find_class(self.labels, label))

    def with_pinned_positive(self) -> Self:
        """Pin the positive one of two classes, so that it stays when rows are added or removed."""
        return replace(self, named_positive=self.positive) if len(self.labels) == 2 else self

    # Reasons, counterfactuals and suspects.

    def explained_values(self, predictions: Array, outputs: Array) -> dict[str, Array]:
        probabilities = predictions[np.arange(len(predictions)), outputs]
        return {"label": self.labels[outputs], "probability": probabilities}

    def weigh_reasons(self, contributions: Array) -> tuple[Array, Array]:
        """Use points of probability. A column that lowers the probability is no reason."""
        points = contributions * 100
        return points, points

    def point_columns(self, predictions: Array) -> dict[str, Array]:
        return {
            "prediction": self.labels[predictions.argmax(axis=1)],
            "probability": predictions.max(axis=1),
        }

    def read_goal(self, want: Any) -> tuple[Callable[[Array], Array], Array]:
        """Take one label. A shortfall is the log odds of the likeliest other class against it."""
        if want is None or pd.api.types.is_list_like(want):
            raise InputError(f"want must be one class of {quote_list(self.labels)}.")
        wanted = find_class(self.labels, want)
        return partial(_log_odds_against, wanted), np.asarray(self.values == wanted)

    @property
    def prediction_width(self) -> int:
        return len(self.labels)

    def from_out_of_fold(self, predictions: Array) -> Array:
        """Sort the classes by label, and apply the class weights."""
        odds = predictions[:, self.appearance_ranks] * self._nonzero_class_weights
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def doubts(self, predictions: Array, ranges: Array) -> Array:
        """Return the probability of any other class than the given one, without class weights."""
        odds = predictions / self._nonzero_class_weights
        return np.asarray(1 - odds[np.arange(len(odds)), self.values] / odds.sum(axis=1))

    def contradicts(self, rows: Array, neighbours: Array, predictions: Array) -> Array:
        return np.asarray(self.values[neighbours] != self.values[rows, None])

    # Adding and removing rows.

    def read_added(self, y: Any, n_rows: int) -> Array:
        labels, codes = extend_classes(self.labels, y, n_rows)
        return np.asarray(labels[codes])

    def with_added(self, y: Array, weights: Array | None) -> Self:
        """Append the rows. A new class is sorted in among the labels, and comes last in places."""
        labels, codes = extend_classes(self.labels, y, len(y))
        n_old_classes = len(self.labels)
        order = np.argsort(labels, kind="stable")
        sorted_positions = np.argsort(order)
        positive = (
            self.with_pinned_positive().named_positive if len(labels) == 2 else self.named_positive
        )
        return replace(
            self,
            values=sorted_positions[np.r_[self.values, codes]].astype(self.values.dtype),
            weights=self._with_added_weights(len(codes), weights),
            labels=labels[order],
            appearance_ranks=np.r_[self.appearance_ranks, n_old_classes : len(labels)][order],
            class_weights=np.r_[self.class_weights, np.ones(len(labels) - n_old_classes)][order],
            named_positive=None if positive is None else int(sorted_positions[positive]),
        )

    def after_removal(self, remaining: Array) -> Self:
        target = self.with_pinned_positive().take(remaining)
        lost_classes = np.setdiff1d(self.values, target.values)
        if len(lost_classes):
            raise InputError(
                f"That would leave no row of the class {quote_list(self.labels[lost_classes])}, "
                "which the model would still predict unless it is refitted."
            )
        target._check_varies()
        return target

    # Compact models, and the score of a metric.

    def summary(self) -> tuple[Self, Indices]:
        """Return a target of one row a class, which has all its weight, and the classes' sizes."""
        codes = np.arange(len(self.labels))
        weights = np.bincount(self.values, self.weights).astype(float)
        summary = replace(
            self.with_pinned_positive(), values=codes, weights=weights, appearance_ranks=codes
        )
        return summary, np.bincount(self.values)

    def as_predictions(self, outputs: Array) -> Array:
        return with_column_per_class(outputs)

    def describe_output(self, name: str | None) -> str:
        return f"the probability of {format_class(name, format_cell(self.labels[self.positive]))}"

    def unweighted_vote(self, neighbours: Array) -> Array:
        """Return the code of the commonest class. The nearest neighbour breaks a tie."""
        codes = self.values[neighbours]
        nearest = codes[:, 0]
        middle = codes[:, codes.shape[1] // 2]
        farthest = codes[:, -1]
        return np.where(farthest == middle, farthest, nearest)


def with_column_per_class(outputs: Array) -> Array:
    """Return a column for each class. Of two classes, the outputs have only the second's."""
    return np.concatenate([1 - outputs, outputs], 1) if outputs.shape[1] == 1 else outputs


def _log_odds_against(wanted: int, probabilities: Array) -> Array:
    best_other = np.delete(probabilities, wanted, axis=1).max(axis=1)
    return np.asarray(np.log(best_other / probabilities[:, wanted]))
