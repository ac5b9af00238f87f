"""Boosted trees that were taught a full model's answers, and their Shapley values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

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

# Log odds become points of probability at a rate of its own for each of so many parts of the
# background. One rate for all put the values further from the full model's on most tables.
_STRATA = 8


@dataclass(frozen=True, eq=False)
class Student:
    """Each forest's sum is an estimate or a probability, which is cut to the ``limits``.

    Of two classes only the second has a forest. Without limits the sums are each class's log odds
    against the rest. The ``background`` holds bins, from which left-out columns take their values.
    """

    encoding: Encoding
    features: tuple[Feature, ...]
    forests: tuple[Forest, ...]
    limits: Floats | None
    background: Array
    # The classes share in proportion to their odds at 0, and to their probabilities at 1.
    damping: float = 1.0
    # What is added to the trees' answer for a row dated after training. Format 3 has none.
    forecast: NumberForecast | ClassForecast | None = None

    def bins(self, cells: Cells) -> Array:
        numbers = cells.matrix.block(slice(None))
        cells.matrix.refuse_infinity(np.flatnonzero(np.isinf(numbers).any(axis=0)))
        return bins_of(self.features, numbers, coordinates_of(cells, self.encoding))

    def predict(self, bins: Array, pool: ThreadPool) -> Array:
        """Rows by forests."""
        sums = np.concatenate([forest.predict(bins, pool) for forest in self.forests], axis=1)
        if self.limits is not None:
            return np.asarray(np.minimum(np.maximum(sums, self.limits[0]), self.limits[1]))
        return shared_out(sums, self.damping)

    def shapley_values(self, bins: Array, output: int, pool: ThreadPool) -> Array:
        """Rows by kept columns, for the sum of one forest, or for its probability."""
        paths, forest, width = self._paths(output), self.forests[output], len(self.encoding.names)
        if self.limits is not None:
            return np.asarray(paths.shapley_values(bins, self.background, width, pool))
        own, others = forest.predict(bins, pool), forest.predict(self.background, pool)[:, 0]
        values = np.zeros((len(bins), width))
        for part in np.array_split(np.argsort(others, kind="stable"), min(_STRATA, len(others))):
            gaps = own - others[part]
            gaps[np.abs(gaps) < 1e-6] = 1e-6
            rates = ((expit(others[part] + gaps) - expit(others[part])) / gaps).sum(axis=1)
            values += rates[:, None] * paths.shapley_values(
                bins, self.background[part], width, pool
            )
        return values / len(others)

    def check(self) -> None:
        for feature in self.features:
            feature.check(self.encoding)
        for forest in self.forests:
            self.check_forest(forest)
        count, limits = len(self.background), self.limits
        require(
            count
            and 0 <= self.damping <= 1
            and is_finite(self.background, count, len(self.features))
            and (limits is None or (is_finite(limits, 2) and limits[0] <= limits[1])),
            "the trees",
        )

    def check_forest(self, forest: Forest) -> None:
        require(forest.n_outputs == 1 and forest.n_features == len(self.features), "the trees")
        nodes = forest.roots
        for _ in range(MAX_SHAPLEY_DEPTH):
            nodes = np.unique(forest.children.reshape(-1, 2)[nodes])
        is_split = forest.children[::2] != np.arange(len(forest.values))
        counts = np.array([len(each.edges) for each in self.features])[forest.features]
        is_edge = (forest.thresholds >= 0) & (forest.thresholds < counts)
        require(not is_split[nodes].any() and is_edge[is_split].all(), "the trees")

    def _paths(self, output: int) -> Any:
        from farmetric.numerics.trees.shapley import LeafPaths

        if output not in self._known_paths:
            groups = np.array([feature.column for feature in self.features])
            self._known_paths[output] = LeafPaths.of(self.forests[output], groups)
        return self._known_paths[output]

    @cached_property
    def _known_paths(self) -> dict[int, Any]:
        return {}


def shared_out(log_odds: Array, damping: float) -> Array:
    """Probabilities that add up to 1, from each class's log odds against the rest."""
    return softmax(log_odds - damping * np.logaddexp(0, log_odds))
