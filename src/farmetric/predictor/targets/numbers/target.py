"""A target of numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Indices
from farmetric.metric.adapter.supervision import AdapterSupervision, CloseRanks
from farmetric.predictor.targets.base import Target

if TYPE_CHECKING:
    from farmetric.predictor.fitting.stack import StackFitter
    from farmetric.predictor.targets.scores import Scorer

_STRATA = 10


@dataclass(frozen=True, eq=False)
class Numbers(Target):
    """The model learns ``(values - origin) / unit``, which starts at 0 and has a mean of 1.

    ``low`` and ``high`` bound the values of its rows, and so its predictions.
    """

    task = "regression"
    estimator_name = "FARMRegressor"
    has_classes = False
    has_ranges = True
    # Numbers vary more in one place than in another, so a block mostly has its own variance.
    block_share = 0.98

    low: float
    high: float
    origin: float
    unit: float
    # Values that stand for "unknown". Their rows have no weight, in a fit or in a score.
    sentinels: tuple[float, ...] = ()

    @classmethod
    def of(cls, values: Array, weights: Array, sentinels: tuple[float, ...] = ()) -> Self:
        counted = values[weights > 0]
        low, high = float(counted.min()), float(counted.max())
        unit = float(np.average((counted - low) / (high - low), weights=weights[weights > 0]))
        return cls(values, weights, low, high, low, unit * (high - low), sentinels)

    def check(self, n_rows: int) -> None:
        super().check(n_rows)
        ends = np.array([self.high - self.low, self.unit, self.origin])
        fits = is_finite(self.values, n_rows) and is_finite(ends, 3)
        require(fits and ends[:2].min() > 0, "the targets")

    def extended(self, values: Array, is_outlier: Array, weights: Array | None) -> Self:
        """With more rows, of which the outliers are only stored."""
        weights = self._more_weights(len(values), weights)
        weights[len(self.values) :][is_outlier | np.isin(values, self.sentinels)] = 0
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
    def sampling_weights(self) -> Array:
        return np.ones(len(self.values))

    def adapter_supervision(self) -> AdapterSupervision:
        return CloseRanks.from_numbers(np.arange(len(self.values)), self.values)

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
