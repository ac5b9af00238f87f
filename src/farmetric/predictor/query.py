"""Prepare rows for the parts: project them by the metric, and find their nearest stored rows."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric._core.memory import rows_per_block
from farmetric.data.tables.encoded import EncodedRows
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.targets import Target
from farmetric.search.index import Index

if TYPE_CHECKING:
    from farmetric.predictor.parts.base import Part, PartOutput

# Novelty ranks a row's mean distance to this many neighbours. That detects an unknown class best:
# with one neighbour, or with ten, the AUC is 0.01 lower.
NOVELTY_NEIGHBOURS = 3
# The metric is scaled so that neighbours lie about 1 apart. A distance below this is rounding.
DUPLICATE_DISTANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """A neighbourhood holds the stored rows that a model predicts from, and makes its queries.

    Attributes
    ----------
    metric : Metric
        It projects a row's inputs to a point in the learned space.
    index : Index
        It searches the points of the stored rows.
    target : Target
        The targets and the weights of the stored rows.
    ceilings : ndarray of shape (n_inputs,) or None
        The upper bound of each input, if the model has a trend. See `Trend.ceilings`.
    """

    metric: Metric
    index: Index
    target: Target
    ceilings: Array | None = None

    def clip_time(self, inputs: Rows) -> Rows:
        """Return the inputs with any later time clipped to the end of the training period."""
        return inputs if self.ceilings is None else np.minimum(inputs, self.ceilings)

    def query(
        self, rows: EncodedRows, n_neighbors: int, pool: ThreadPool, exclude: Array | None = None
    ) -> "Query":
        """Project the rows, and find up to ``n_neighbors`` stored rows for each.

        ``exclude`` holds, for each row, a stored row that it may not find, such as itself.
        """
        is_clipped = None
        if self.ceilings is not None:
            is_clipped = (rows.inputs > self.ceilings).any(axis=1)
            rows = replace(rows, inputs=self.clip_time(rows.inputs))
        points = self.metric.transform(rows.inputs, dtype=np.float32, pool=pool)
        n_neighbors = min(n_neighbors, self.index.n_available(exclude))
        distances, neighbours = self.index.nearest(points, n_neighbors, pool, exclude)
        return Query(self, rows, points, distances, neighbours, pool, is_clipped=is_clipped)

    def mean_distances(
        self, points: Array, n_neighbors: int, pool: ThreadPool, exclude: Array | None = None
    ) -> Array:
        """Return what `Query.mean_distance` would, but search only for the few rows it needs."""
        n_neighbors = min(n_neighbors, NOVELTY_NEIGHBOURS, self.index.n_available(exclude))
        _, neighbours = self.index.nearest(points, n_neighbors, pool, exclude)
        return np.asarray(self.index.distances(points, neighbours).mean(axis=1))

    def block_rows(self, rows: EncodedRows, n_neighbors: int) -> int:
        """Return how many rows like these can be predicted at once within the memory budget."""
        n_outputs = self.target.n_outputs
        inputs_per_row = int(rows.inputs.size) // len(rows)
        cells_per_row = n_neighbors * min(n_outputs, 32) + 12 * n_outputs + 2 * inputs_per_row
        return rows_per_block(cells_per_row)


@dataclass(frozen=True, eq=False)
class Query:
    """A query is a block of rows to predict, with all that a part may need to know about them.

    Attributes
    ----------
    stored : Neighbourhood
        The stored rows that were searched.
    rows : EncodedRows
    points : ndarray of shape (n_rows, n_dimensions)
        The rows in the learned space.
    distances : ndarray of shape (n_rows, n_neighbors)
        The distances as the search found them. `nearest_distances` has more exact ones.
    neighbours : ndarray of shape (n_rows, n_neighbors)
        The positions of the nearest stored rows, the nearest first.
    pool : ThreadPool
        The threads that the parts may use.
    unknown : ndarray of shape (n_rows, n_kept_columns) or None
        A mask of the cells that are missing or new, in columns where training had hardly any such.
    is_clipped : ndarray of shape (n_rows,) or None
        A mask of the rows whose time was clipped to the end of the training period.
    distance_cache : dict or None
        A cache for `Kernel.weights`, if several kernels are tried on these rows.
    design_cache : dict
        A cache of the rows' design matrices by their `Terms`, which several `Effects` can share.
    """

    stored: Neighbourhood
    rows: EncodedRows
    points: Array
    distances: Array
    neighbours: Array
    pool: ThreadPool
    unknown: Array | None = None
    is_clipped: Array | None = None
    distance_cache: dict[int, Array] | None = None
    design_cache: dict[object, list[Rows]] = field(default_factory=dict, init=False)
    _outputs: dict["Part", "PartOutput"] = field(default_factory=dict, init=False)

    def part_output(self, part: "Part") -> "PartOutput":
        """Return a part's output for these rows. It is cached, since other parts build on it."""
        if part not in self._outputs:
            self._outputs[part] = part.predict(self)
        return self._outputs[part]

    def nearest_distances(self, count: int) -> Array:
        """Measure the exact distances from each row to its first ``count`` neighbours."""
        return self.stored.index.distances(self.points, self.neighbours[:, :count])

    def are_duplicates(self, count: int) -> Array:
        """Tell, for each row, which of its first ``count`` neighbours equal it.

        A later row equals none, although its clipped time can match the last training rows.
        """
        are_equal = self.nearest_distances(count) < DUPLICATE_DISTANCE
        return are_equal if self.is_clipped is None else are_equal & ~self.is_clipped[:, None]

    def mean_distance(self) -> Array:
        """Return each row's mean distance to its nearest few neighbours, which novelty ranks."""
        return np.asarray(self.nearest_distances(NOVELTY_NEIGHBOURS).mean(axis=1))
