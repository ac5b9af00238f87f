"""`Target` lists what the library may ask of a target, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.metric.adapter.supervision import AdapterSupervision

if TYPE_CHECKING:
    from farmetric.predictor.fitting.stack import StackFitter
    from farmetric.predictor.targets.scores import Scorer


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """A target has one value and one weight for each row.

    A row has three forms. Its *value* is what is stored. Its *outputs* are what the parts learn,
    such as one-hot classes. Its *prediction* is what the stack gives the user.

    A fit and a prediction need only the five class variables and the abstract methods. The methods
    of an optional feature raise a NotImplementedError here, so that a new kind is never treated as
    if it were another.

    Attributes
    ----------
    values : ndarray of shape (n_rows,)
    weights : ndarray of shape (n_rows,)
        A row of weight 0 is stored, and is not learned from.
    task : str
        The name of the kind, such as "regression".
    estimator_name : str
        What an error calls a model of this kind.
    has_classes : bool
        Whether the values are codes which many rows share, so that triplets can be mined from them.
    has_ranges : bool
        Whether a prediction is one number with a range around it.
    block_share : float
        The metric's likelihood sees a block of near rows at a time. This is the weight of that
        block's own variance, against the running mean of all blocks'. It is near 1 if the target
        varies more in some regions than in others, and otherwise about 0.1.
    loss_degree : int
        The mean of the `losses` is this power of the loss that users quote: 2 for the RMSE.
    """

    task: ClassVar[str]
    estimator_name: ClassVar[str]
    has_classes: ClassVar[bool]
    has_ranges: ClassVar[bool]
    block_share: ClassVar[float]
    loss_degree: ClassVar[int] = 1

    values: Array
    weights: Floats

    # The rows.

    def take(self, rows: Array) -> Self:
        """Return the target of the rows at these positions."""
        return replace(self, values=self.values[rows], weights=self.weights[rows])

    def check(self, n_rows: int) -> None:
        """Raise a ValueError unless this is a consistent target of ``n_rows`` rows."""
        require(is_finite(self.weights, n_rows) and self.weights.min() >= 0, "the rows' weights")

    @abstractmethod
    def values_as_given(self, rows: Array) -> Array:
        """Return these rows' targets as the user gave them."""

    @abstractmethod
    def for_rows(self, y: Array, weights: Array) -> Self:
        """Return the target of other rows of the training table, given their ``y`` and weights."""

    def coarse(self) -> "Target":
        """Merge very many classes arbitrarily into as few as a test or a metric can afford.

        A column that separates the classes separates the merged ones too.
        """
        return self

    def without_outliers(self) -> "Target":
        """Return the target with a weight of 0 for values that are too far out to learn from."""
        return self

    def without_class_weights(self) -> Self:
        """Return the target as the parts learn it. Class weights only move finished predictions."""
        return self

    # Sampling, folds and tests of the columns.

    @property
    @abstractmethod
    def strata(self) -> Array:
        """Return each row's stratum, as a code from 0, for stratified samples and folds."""

    @property
    @abstractmethod
    def classes(self) -> Array:
        """Return each row's class code, for the tests of leakage. For numbers all are 0."""

    @abstractmethod
    def is_sorted(self, order: Array) -> bool:
        """Tell whether rows in this order are sorted by their target."""

    @property
    @abstractmethod
    def sampling_weights(self) -> Array:
        """Return how often each row should be sampled, by how much there is to learn around it."""

    @abstractmethod
    def adapter_supervision(self) -> AdapterSupervision:
        """Return which rows should be near each other."""

    @abstractmethod
    def group_means(self, groups: Array, chosen: Array) -> tuple[Array, str | None]:
        """Return the mean target of each ``chosen`` group of rows, and the class that it is of.

        ``groups`` has each row's group. The means give the direction of a column's effect.
        """

    # What the parts learn, and how they are stacked.

    @property
    @abstractmethod
    def outputs(self) -> Array:
        """Return what the parts learn: numbers of order 1, of shape (n_rows, n_outputs)."""

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """Return the number of columns of `outputs`."""

    @property
    @abstractmethod
    def links(self) -> tuple[str, ...]:
        """Return the names of the link functions that the column effects may have."""

    @abstractmethod
    def link_of(self, n_outputs: int) -> str:
        """Return the default link of a part with so many outputs.

        A part has fewer outputs than the target if classes were added after its fit.
        """

    @abstractmethod
    def average(self, indices: Array, weights: Array) -> Array:
        """Return for each line of ``indices`` the weighted sum of those rows' outputs."""

    def in_appearance_order(self, predictions: Array) -> Array:
        """Put any classes in their order of appearance, which added classes do not disturb."""
        return predictions

    @abstractmethod
    def on_stack_scale(self, expected: Array) -> Array:
        """Convert expected outputs to what the stack weighs: log probabilities, or estimates."""

    def neighbour_terms(self, votes: Array, expected: Array, softness: float) -> Array:
        """Return the terms that the stack weighs for the neighbours.

        ``votes`` is rows by outputs by adjustments, and ``expected`` is their mean. Kriging can
        take a vote outside the outputs' range, which a logarithm must round off over ``softness``.
        """
        return votes

    def neighbour_prior(self, n_votes: int) -> Array:
        """Return the prior weight of each of the `neighbour_terms`. Other parts have about 1."""
        return np.full(n_votes, 2 / n_votes)

    def within_fitted_outputs(self, means: Array, effects: Array) -> Array:
        """Return the neighbours' mean outputs without any that were added after the fit."""
        return means

    @abstractmethod
    def with_duplicates(
        self, predictions: Array, prior: float, neighbours: Array, counts: Array
    ) -> Array:
        """Return the weighted mean of each prediction and of the targets of the row's duplicates.

        The prediction counts as ``prior`` rows, and each of the ``neighbours`` as its ``counts``.
        """

    @abstractmethod
    def stack_fitter(self) -> "StackFitter":
        """Return what fits this kind's stack, and calibrates its ranges."""

    # Scores.

    @abstractmethod
    def losses(self, predictions: Array) -> Array:
        """Return each row's loss: the log loss of its probabilities, or its squared error."""

    def mean_loss(self, predictions: Array) -> float:
        """Return the weighted mean of the `losses`."""
        return float(np.average(self.losses(predictions), weights=self.weights))

    @abstractmethod
    def divergences(self, predictions: Array, others: Array) -> Array:
        """Return each row's expected excess loss under ``others``, if ``predictions`` are true."""

    @abstractmethod
    def score(self, predictions: Array) -> float:
        """Return a score that is 1 at best: one minus half the Brier score, or R²."""

    @abstractmethod
    def scorer(self) -> "Scorer":
        """Return what `evaluate` and `assess` measure this kind's predictions with."""

    # What the user is shown.

    @abstractmethod
    def output_columns(
        self,
        predictions: Array,
        ranges: Array,
        positive: int | None = None,
        threshold: float | None = None,
    ) -> dict[str, Array]:
        """Return the columns of a table of predictions, of which the first is "prediction".

        With a ``threshold``, the ``positive`` class is predicted from that probability up.
        """

    def summary_columns(self, predictions: Array, ranges: Array) -> dict[str, Array]:
        """Return the few columns that state the prediction in an explanation."""
        return self.output_columns(predictions, ranges)

    def explained_columns(self, outputs: Array) -> dict[str, Array]:
        """Return any columns that name the output to which each row's contributions refer."""
        return {}

    def ranking_column(self, positive: int | None) -> str:
        """Return the name of the output column that sorts the rows for ``--top``."""
        return "prediction"

    @property
    def class_labels(self) -> Array:
        """Return the label of the class of each column of a prediction. A number has none."""
        return np.empty(0, object)

    def positive_class(self, label: Any = None) -> int | None:
        """Return the position of the class with this label, or else of the positive one, if any."""
        if label is not None:
            raise InputError(f"The model is for {self.task}, so it has no class {quote(label)}.")
        return None

    def positive_label(self) -> Any:
        """Return the label of the positive class, or None if there is none."""
        return None

    # Optional: an explanation's reasons.

    def explained_values(self, predictions: Array, outputs: Array) -> dict[str, Array]:
        """Return the columns that state each row's explained output, beside its reasons."""
        raise self._unsupported("reasons", "explained_values")

    def weigh_reasons(self, contributions: Array) -> tuple[Array, Array]:
        """Return the contributions in the unit that is shown, and their strengths as reasons.

        A contribution is a reason only if its strength is above 0.
        """
        raise self._unsupported("reasons", "weigh_reasons")

    # Optional: counterfactuals and suspects.

    def point_columns(self, predictions: Array) -> dict[str, Array]:
        """Return the column "prediction", and its probability if it has one."""
        raise self._unsupported("counterfactuals or suspects", "point_columns")

    def read_goal(self, want: Any) -> tuple[Callable[[Array], Array], Array]:
        """Check the prediction that a user wants, and return the fields of its `Goal`.

        Those are a function from predictions to their shortfalls, which are below 0 where the goal
        is reached, and a mask of this target's rows that are examples of the goal.
        """
        raise self._unsupported("counterfactuals", "read_goal")

    @property
    def prediction_width(self) -> int:
        """Return the number of columns of an array of predictions."""
        raise self._unsupported("held-out predictions", "prediction_width")

    def from_out_of_fold(self, predictions: Array) -> Array:
        """Convert `OutOfFold.predictions` to the form in which the finished model predicts."""
        raise self._unsupported("held-out predictions", "from_out_of_fold")

    def doubts(self, predictions: Array, ranges: Array) -> Array:
        """Return how strongly each row's held-out prediction contradicts its value."""
        raise self._unsupported("suspects", "doubts")

    def contradicts(self, rows: Array, neighbours: Array, predictions: Array) -> Array:
        """Return a mask of the ``neighbours`` whose values speak against that of their row."""
        raise self._unsupported("suspects", "contradicts")

    # Optional: adding and removing rows.

    def read_added(self, y: Any, n_rows: int) -> Any:
        """Return the targets of rows that are to be added, in the form of `values_as_given`."""
        raise self._unsupported("adding rows", "read_added")

    def with_added(self, y: Array, weights: Array | None) -> Self:
        """Append the targets that `read_added` returned, for a model that is not refitted."""
        raise self._unsupported("adding rows without a refit", "with_added")

    def after_removal(self, remaining: Array) -> Self:
        """Keep these rows, or raise an InputError if they are too few to do without a refit."""
        raise self._unsupported("removing rows without a refit", "after_removal")

    def _with_added_weights(self, n_added: int, weights: Array | None) -> Array:
        """Append the weights of added rows, which by default are the median weight."""
        median = np.median(self.weights[self.weights > 0])
        return np.append(self.weights, np.full(n_added, median) if weights is None else weights)

    def _check_varies(self) -> None:
        """Raise an InputError if a removal has left only one value to learn from."""
        if len(np.unique(self.values[self.weights > 0])) < 2:
            raise InputError("That would leave rows of only one target. Delete the model instead.")

    # Optional: compact models, and the score of a metric.

    def summary(self) -> tuple[Self, Indices]:
        """Return a target of one row a class, or one for the mean, and how many rows each sums up.

        It discloses no training row.
        """
        raise self._unsupported("a summary of its rows", "summary")

    def as_predictions(self, outputs: Array) -> Array:
        """Convert the outputs of a compact model's trees to predictions."""
        raise self._unsupported("compact models", "as_predictions")

    def describe_output(self, name: str | None) -> str:
        """Name the output that a monotone constraint is about, given the target's ``name``."""
        raise self._unsupported("compact models", "describe_output")

    def unweighted_vote(self, neighbours: Array) -> Array:
        """Predict each row's value from up to three neighbours, which come nearest first."""
        raise self._unsupported("the score of a metric", "unweighted_vote")

    def _unsupported(self, feature: str, method: str) -> NotImplementedError:
        return NotImplementedError(
            f"A {self.task} target does not support {feature}. To add that, define "
            f"{type(self).__name__}.{method}."
        )
