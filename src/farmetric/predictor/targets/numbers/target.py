"""`Numbers` is the target of a regressor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Indices
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import format_count
from farmetric.metric.adapter.supervision import AdapterSupervision, CloseRanks
from farmetric.predictor.targets.base import Target

if TYPE_CHECKING:
    from farmetric.predictor.fitting.stack import StackFitter
    from farmetric.predictor.targets.scores import Scorer


@dataclass(frozen=True, eq=False)
class Numbers(Target):
    """Each row has one number, which ``values`` holds in the user's own unit.

    Attributes
    ----------
    low, high : float
        The bounds of the values that have weight, and so of the predictions.
    origin, unit : float
        The parts learn ``(values - origin) / unit``, which starts at 0 and has a mean of 1.
    sentinels : tuple of float
        The values that stand for "unknown". Their rows have no weight, in a fit or in a score.
    n_strata : int
        The number of quantile bins by which samples and folds are stratified.
    """

    task = "regression"
    estimator_name = "FARMRegressor"
    has_classes = False
    has_ranges = True
    loss_degree = 2
    # Numbers vary more in one place than in another, so a block mostly has its own variance.
    block_share = 0.98
    n_strata: ClassVar[int] = 10

    low: float
    high: float
    origin: float
    unit: float
    sentinels: tuple[float, ...] = ()

    @classmethod
    def of(cls, values: Array, weights: Array, sentinels: tuple[float, ...] = ()) -> Self:
        """Build the target, with the bounds and the unit of the rows that have weight."""
        has_weight = weights > 0
        counted = values[has_weight]
        low = float(counted.min())
        high = float(counted.max())
        mean_share = float(np.average((counted - low) / (high - low), weights=weights[has_weight]))
        unit = mean_share * (high - low)
        return cls(values, weights, low, high, origin=low, unit=unit, sentinels=sentinels)

    def check(self, n_rows: int) -> None:
        super().check(n_rows)
        span = self.high - self.low
        require(
            is_finite(self.values, n_rows)
            and is_finite(np.array([span, self.unit, self.origin]), 3)
            and span > 0
            and self.unit > 0,
            "the targets",
        )

    @cached_property
    def outputs(self) -> Array:
        clipped = self.values[:, None].clip(self.low, self.high)
        return np.asarray((clipped - self.origin) / self.unit)

    @property
    def n_outputs(self) -> int:
        return 1

    @cached_property
    def strata(self) -> Array:
        """Return each row's quantile bin. Equal values share one, apart from those above them."""
        levels = np.arange(1, self.n_strata) / self.n_strata
        edges = np.quantile(self.values, levels, method="lower")
        return np.unique(np.searchsorted(edges, self.values), return_inverse=True)[1]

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
    def sampling_weights(self) -> Array:
        return np.ones(len(self.values))

    def adapter_supervision(self) -> AdapterSupervision:
        return CloseRanks.from_numbers(np.arange(len(self.values)), self.values)

    def values_as_given(self, rows: Array) -> Array:
        return np.asarray(self.values[rows])

    def to_original_unit(self, outputs: Array, limits: Array | None = None) -> Array:
        """Convert outputs to the target's unit, clipped to its bounds or to the ``limits``."""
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
        total_squares = self.losses(np.full_like(predictions, mean)) @ self.weights
        if not total_squares:
            return 0.0
        return float(1 - self.losses(predictions) @ self.weights / total_squares)

    def without_outliers(self) -> "Numbers":
        from farmetric.predictor.targets.numbers.outliers import without_outliers

        return without_outliers(self)

    def for_rows(self, y: Array, weights: Array) -> Self:
        """Give no weight to values beyond this target's, which are outliers or sentinel values."""
        values = np.asarray(pd.to_numeric(y), np.float64)
        weights = weights * (values >= self.low) * (values <= self.high)
        return replace(self, values=values, weights=weights)

    def group_means(self, groups: Array, chosen: Array) -> tuple[Array, None]:
        totals = np.bincount(groups, self.weights)[chosen]
        return np.bincount(groups, self.weights * self.values)[chosen] / totals, None

    def with_duplicates(
        self, predictions: Array, prior: float, neighbours: Array, counts: Array
    ) -> Array:
        totals = np.vecdot(self.values[neighbours], counts)[:, None]
        return np.asarray((prior * predictions + totals) / (prior + counts.sum(axis=1))[:, None])

    def stack_fitter(self) -> "StackFitter":
        from farmetric.predictor.targets.numbers.fitting import NumberStackFitter

        return NumberStackFitter()

    def scorer(self) -> "Scorer":
        from farmetric.predictor.targets.numbers.scores import NumberScorer

        return NumberScorer()

    def output_columns(
        self,
        predictions: Array,
        ranges: Array,
        positive: int | None = None,
        threshold: float | None = None,
    ) -> dict[str, Array]:
        lower, upper = ranges.T
        return {"prediction": predictions[:, 0], "lower": lower, "upper": upper}

    # Reasons, counterfactuals and suspects.

    def explained_values(self, predictions: Array, outputs: Array) -> dict[str, Array]:
        return self.point_columns(predictions)

    def weigh_reasons(self, contributions: Array) -> tuple[Array, Array]:
        """Keep the target's unit. A contribution is a reason in either direction."""
        return contributions, np.abs(contributions)

    def point_columns(self, predictions: Array) -> dict[str, Array]:
        return {"prediction": predictions[:, 0]}

    def read_goal(
        self, want: Any, min_example_share: float = 0.05
    ) -> tuple[Callable[[Array], Array], Array]:
        """Take a range. A shortfall is the distance outside it, in standard deviations.

        The examples are the rows within the range, or if those are few, the nearest to it.
        """
        low, high = _read_range(want)
        shortfalls = partial(_distances_outside, low, high, float(self.values.std()))
        row_shortfalls = shortfalls(self.values[:, None])
        limit = max(0, np.quantile(row_shortfalls, min_example_share))
        return shortfalls, np.asarray(row_shortfalls <= limit)

    @property
    def prediction_width(self) -> int:
        return 1

    def from_out_of_fold(self, predictions: Array) -> Array:
        return predictions

    def doubts(self, predictions: Array, ranges: Array) -> Array:
        """Return the absolute residual over half the width of the range."""
        half_widths = np.maximum(np.ptp(ranges, axis=1) / 2, 1e-9 * self.unit)
        return np.asarray(np.abs(self.values - predictions[:, 0]) / half_widths)

    def contradicts(self, rows: Array, neighbours: Array, predictions: Array) -> Array:
        """Mark the neighbours whose values are nearer to the prediction than to the row's value."""
        neighbour_values = self.values[neighbours]
        from_prediction = np.abs(neighbour_values - predictions)
        from_given = np.abs(neighbour_values - self.values[rows, None])
        return np.asarray(from_prediction < from_given)

    # Adding and removing rows.

    def read_added(self, y: Any, n_rows: int) -> Any:
        """Return ``y`` as it is, since the caller has read it as finite numbers."""
        return y

    def with_added(self, y: Array, weights: Array | None) -> Self:
        """Append the rows, and widen the bounds. Outliers and sentinel values get no weight."""
        n_old = len(self.values)
        is_ignored = self._find_added_outliers(y) | np.isin(y, self.sentinels)
        all_weights = self._with_added_weights(len(y), weights)
        all_weights[n_old:][is_ignored] = 0
        counted = y[all_weights[n_old:] > 0]
        return replace(
            self,
            values=np.r_[self.values, y],
            weights=all_weights,
            low=float(counted.min(initial=self.low)),
            high=float(counted.max(initial=self.high)),
        )

    def _find_added_outliers(self, y: Array, n_spans: float = 3.0, too_many: int = 20) -> Array:
        """Mark the new values, such as 9999999, that are far beyond the bounds, and warn of them.

        Far is more than ``n_spans`` times the distance between the bounds. If there are
        ``too_many`` such values, they are a new kind of row, and none is marked.
        """
        margin = n_spans * (self.high - self.low)
        is_outlier = (y < self.low - margin) | (y > self.high + margin)
        is_outlier &= is_outlier.sum() < too_many
        if is_outlier.any():
            warn(
                "The target is an extreme outlier in "
                f"{format_count(int(is_outlier.sum()), 'new row')}, such as "
                f"{y[is_outlier][0]:,.6g} where the stored ones run from {self.low:,.6g} to "
                f"{self.high:,.6g}. Such rows are stored, but affect no prediction."
            )
        return np.asarray(is_outlier)

    def after_removal(self, remaining: Array) -> Self:
        target = self.take(remaining)
        target._check_varies()
        return target

    # Compact models, and the score of a metric.

    def summary(self) -> tuple[Self, Indices]:
        """Return a target of one row, which holds the mean, and the number of rows."""
        mean = np.average(self.values, weights=self.weights, keepdims=True)
        return replace(self, values=mean, weights=np.ones(1)), np.array([len(self.values)])

    def as_predictions(self, outputs: Array) -> Array:
        return outputs

    def describe_output(self, name: str | None) -> str:
        return "the prediction"

    def unweighted_vote(self, neighbours: Array) -> Array:
        return np.asarray(self.values[neighbours].mean(axis=1))


def _read_range(want: Any) -> tuple[float, float]:
    """Return the ends of a range that a user gave. An end of None becomes infinite."""
    is_flat_sequence = isinstance(want, Sequence | np.ndarray) and np.ndim(want) == 1
    ends = list(want) if is_flat_sequence else []
    if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
        raise InputError(
            "The model is a regressor, so want must be a range such as (100, 200) or (100, None), "
            f"not {want!r}."
        )
    low = -np.inf if ends[0] is None else float(ends[0])
    high = np.inf if ends[1] is None else float(ends[1])
    if not low < high or np.isinf([low, high]).all():
        raise InputError(
            "The desired range needs at least one bound, and the lower must be below the upper."
        )
    return low, high


def _distances_outside(low: float, high: float, unit: float, estimates: Array) -> Array:
    """Return each estimate's distance from a range in this unit, which inside it is below 0."""
    return np.asarray(np.maximum(low - estimates, estimates - high)[:, 0] / unit)
