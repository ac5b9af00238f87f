"""A student is a set of boosted trees that has learned a full model's predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric.data.tables import Encoding
from farmetric.data.tables.reader import Cells
from farmetric.distillation.features import Feature, bins_of, coordinates_of
from farmetric.distillation.forecast import ClassForecast, NumberForecast
from farmetric.numerics.links import expit, softmax
from farmetric.numerics.threads import ThreadPool
from farmetric.numerics.trees.forest import MAX_SHAPLEY_DEPTH, Forest

if TYPE_CHECKING:
    from farmetric.numerics.trees.shapley import LeafPaths


@dataclass(frozen=True, eq=False)
class Student:
    """A student bins a row's features, and sums one forest for each output.

    Attributes
    ----------
    encoding : Encoding
        It reads the kept columns, and embeds their texts and vectors.
    features : tuple of Feature
        The features that the trees split on.
    forests : tuple of Forest
        There is one for a number, one for the second of two classes, or else one for each class.
    limits : ndarray of shape (2,) or None
        Each forest's sum is an estimate or a probability, and is clipped to these. Without limits,
        each sum is the log odds of a class against the rest.
    background : ndarray of shape (n_rows, n_features)
        The binned rows from which Shapley values take the columns that are absent.
    damping : float
        How log odds become probabilities, as in `normalise_log_odds`.
    forecast : NumberForecast, ClassForecast or None
        What is added to the trees' answer for a row dated after training. Format 3 has none.
    n_background_strata : int
        Shapley values in log odds are rescaled to probabilities within each of this many strata of
        the background. With a single scale they are further from the full model's on most tables.
    """

    n_background_strata: ClassVar[int] = 8

    encoding: Encoding
    features: tuple[Feature, ...]
    forests: tuple[Forest, ...]
    limits: Floats | None
    background: Array
    damping: float = 1.0
    forecast: NumberForecast | ClassForecast | None = None

    def bins(self, cells: Cells) -> Array:
        """Return the binned features, of shape (n_rows, n_features). Infinity is refused."""
        numbers = cells.matrix.block(slice(None))
        cells.matrix.refuse_infinity(np.flatnonzero(np.isinf(numbers).any(axis=0)))
        return bins_of(self.features, numbers, coordinates_of(cells, self.encoding))

    def sums(self, bins: Array, pool: ThreadPool) -> Array:
        """Return the raw sum of each forest, of shape (n_rows, n_forests)."""
        return np.concatenate([forest.predict(bins, pool) for forest in self.forests], axis=1)

    def predict(self, bins: Array, pool: ThreadPool) -> Array:
        """Return estimates or probabilities of shape (n_rows, n_forests), without the forecast."""
        sums = self.sums(bins, pool)
        if self.limits is None:
            return normalise_log_odds(sums, self.damping)
        return np.asarray(np.minimum(np.maximum(sums, self.limits[0]), self.limits[1]))

    def shapley_values(self, bins: Array, output: int, pool: ThreadPool) -> Array:
        """Return the Shapley values of one forest, of shape (n_rows, n_kept_columns).

        They are exact for the forest's sum. If that is in log odds, they are rescaled to explain
        the probability, by the slope of the sigmoid's secant from each background row.
        """
        paths = self._leaf_paths(output)
        n_columns = len(self.encoding.names)
        if self.limits is not None:
            return np.asarray(paths.shapley_values(bins, self.background, n_columns, pool))

        forest = self.forests[output]
        log_odds = forest.predict(bins, pool)
        background_log_odds = forest.predict(self.background, pool)[:, 0]
        order = np.argsort(background_log_odds, kind="stable")
        totals = np.zeros((len(bins), n_columns))
        for stratum in np.array_split(order, min(self.n_background_strata, len(order))):
            starts = background_log_odds[stratum]
            gaps = log_odds - starts
            gaps[np.abs(gaps) < 1e-6] = 1e-6
            slopes = (expit(starts + gaps) - expit(starts)) / gaps
            values = paths.shapley_values(bins, self.background[stratum], n_columns, pool)
            totals += slopes.sum(axis=1)[:, None] * values
        return totals / len(order)

    def check(self) -> None:
        """Raise a ValueError if, as loaded, its parts do not fit together."""
        for feature in self.features:
            feature.check(self.encoding)
        for forest in self.forests:
            self.check_forest(forest)
        n_background_rows = len(self.background)
        limits = self.limits
        require(
            n_background_rows
            and 0 <= self.damping <= 1
            and is_finite(self.background, n_background_rows, len(self.features))
            and (limits is None or (is_finite(limits, 2) and limits[0] <= limits[1])),
            "the trees",
        )

    def check_forest(self, forest: Forest) -> None:
        """Raise a ValueError unless the trees are shallow, and split only at the bins' edges."""
        require(forest.n_outputs == 1 and forest.n_features == len(self.features), "the trees")
        # A leaf is its own child, so descending to the greatest depth must leave only leaves.
        is_split = forest.children[::2] != np.arange(len(forest.values))
        deepest = forest.roots
        for _ in range(MAX_SHAPLEY_DEPTH):
            deepest = np.unique(forest.children.reshape(-1, 2)[deepest])
        n_edges = np.array([len(feature.edges) for feature in self.features])[forest.features]
        is_at_edge = (forest.thresholds >= 0) & (forest.thresholds < n_edges)
        require(not is_split[deepest].any() and is_at_edge[is_split].all(), "the trees")

    def _leaf_paths(self, output: int) -> "LeafPaths":
        """Return the paths to one forest's leaves, which are found on first use."""
        # This loads Numba, which a prediction does not need.
        from farmetric.numerics.trees.shapley import LeafPaths

        if output not in self._cached_paths:
            columns = np.array([feature.column for feature in self.features])
            self._cached_paths[output] = LeafPaths.of(self.forests[output], columns)
        return self._cached_paths[output]

    @cached_property
    def _cached_paths(self) -> dict[int, "LeafPaths"]:
        return {}


def normalise_log_odds(log_odds: Array, damping: float) -> Array:
    """Turn each class's log odds against the rest into probabilities that add up to 1.

    With a ``damping`` of 0 they are proportional to the odds, and with 1 to the one-vs-rest
    probabilities.
    """
    return softmax(log_odds - damping * np.logaddexp(0, log_odds))
