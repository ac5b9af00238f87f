"""What the parts of a model may ask of a target, whatever its kind."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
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
        In the metric's likelihood, the weight of a block's own variance against past blocks'.
    """

    task: ClassVar[str]
    estimator_name: ClassVar[str]
    has_classes: ClassVar[bool]
    has_ranges: ClassVar[bool]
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
    def sampling_weights(self) -> Array:
        """How much there is to learn around each row."""

    @abstractmethod
    def adapter_supervision(self) -> AdapterSupervision:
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

    def mean_loss(self, predictions: Array) -> float:
        """Return the weighted mean of the `losses`."""
        return float(np.average(self.losses(predictions), weights=self.weights))

    def without_outliers(self) -> "Target":
        """Return the target with a weight of 0 for values that are too far out to learn from."""
        return self

    def without_class_weights(self) -> Self:
        """Return the target as the parts learn it. Class weights only move finished predictions."""
        return self

    @abstractmethod
    def for_rows(self, y: Array, weights: Array) -> Self:
        """Return the target of other rows of the training table, given their ``y`` and weights."""

    @abstractmethod
    def group_means(self, groups: Array, chosen: Array) -> tuple[Array, str | None]:
        """Return the mean target of each ``chosen`` group of rows, and the class that it is of.

        ``groups`` has each row's group. The means say which way a column points.
        """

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

    @abstractmethod
    def scorer(self) -> "Scorer":
        """Return what `evaluate` and `assess` measure this kind's predictions with."""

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

    def ranking_column(self, positive: int | None) -> str:
        """Return the name of the output column that sorts the rows for ``--top``."""
        return "prediction"

    def positive_class(self, label: Any = None) -> int | None:
        """Return the position of the class with this label, or else of the positive one, if any."""
        if label is not None:
            raise InputError(f"The model estimates a number, so it has no class {quote(label)}.")
        return None

    def positive_label(self) -> Any:
        """Return the label of the positive class, or None if there is none."""
        return None
