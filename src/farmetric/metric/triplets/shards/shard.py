"""One shard: rows, the triplets among them, and their part of the loss and the gradient.

Every method is a pure function of the shard, so that it can run on a thread or on a worker of a
cluster, and be run again if that worker dies. No method forms a matrix per triplet: a projection,
a pass over the pairs and a second product give the whole gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows, dense
from farmetric.metric.triplets import kernels
from farmetric.metric.triplets.column_scores import agreements, related
from farmetric.metric.triplets.losses import Loss
from farmetric.metric.triplets.mining import (
    NeighbourCounts,
    mine,
    row_weights,
    sample_for,
)
from farmetric.metric.triplets.sparse_distances import Overlaps
from farmetric.metric.triplets.triplet_set import Triplets
from farmetric.numerics.threads import Threads, blocks
from farmetric.search.duplicates import originals

# Multiply-adds in a block of work: about half a millisecond, against 0.05 to hand it to a thread.
_BLOCK_WORK = 15_000_000
_MOST_BLOCKS = 16
# An element of a pair costs as much as this many multiply-adds of a matrix product.
_PAIR_COST = 5
# A shard on disk keeps its surviving inputs in memory once they weigh no more than its triplets.
_NARROW = 16

# A loss, and its gradient if that was asked for.
Valued = tuple[float, Any]
# Writes the squared distances from some anchors to their others into its third argument.
Measure = Callable[[Array, Array, Array], None]


@dataclass(frozen=True)
class Shard:
    """Standardised rows, sorted by label."""

    stored: Rows
    labels: Array
    triplets: Triplets = field(default_factory=lambda: Triplets.given(np.empty((0, 3), int)))
    on_disk: bool = False
    # The columns of ``stored`` that still have a weight; None for all.
    inputs: Array | None = None

    def without_copies(self, pool: Threads) -> "Shard":
        keep = originals(self.stored, self.labels)
        return self if keep is None else Shard(self.stored[keep], self.labels[keep])

    def with_triplets(self, pool: Threads, triplets: Triplets) -> "Shard":
        return replace(self, triplets=triplets)

    def of_differences(self, pool: Threads, pairs: Array, triplets: Triplets) -> "Shard":
        """A shard with one row for each pair of these rows, and triplets among those."""
        rows = self.stored[pairs[:, 0]]
        rows -= self.stored[pairs[:, 1]]
        return Shard(rows, np.zeros(len(pairs), np.int32), triplets)

    def narrowed(self, pool: Threads, inputs: Array) -> "Shard":
        return replace(self, inputs=inputs)

    def mined(
        self,
        pool: Threads,
        mapping: Array,
        neighbourhood: NeighbourCounts,
        most: int | None,
    ) -> "Shard":
        """With triplets mined under a projection, or under one weight an input."""
        among, labels, weights = (
            sample_for(self.labels, most),
            self.labels,
            row_weights(self.labels),
        )
        if among is not None:
            # A sampled row stands for the others of its class.
            labels = labels[among]
            weights = (
                weights[among] * np.bincount(self.labels)[labels] / np.bincount(labels)[labels]
            )
        rows = self._rows() if among is None else self._take(self.stored[among])
        if mapping.ndim == 2:
            points = _project(pool, rows, mapping)
        else:
            points = (rows * mapping).tocsr() if sparse.issparse(rows) else rows * mapping
        triplets = mine(points, labels, weights, neighbourhood, pool, most)
        following = replace(self, triplets=replace(triplets, among=among))
        if "_surviving" in vars(self):
            vars(following)["_surviving"] = self._surviving
        if among is not None:
            vars(following)["_sample"] = rows
        return following

    def agreements(self, pool: Threads, matrices: list[Array]) -> list[Array]:
        return agreements(self._rows(), self.labels, matrices, pool)

    def related(self, pool: Threads, groups: Array) -> Array:
        rows = self._rows()
        return related(dense(rows), self.labels, groups)

    def size(self, pool: Threads) -> int:
        return len(self.labels)

    def mass(self, pool: Threads) -> float:
        return self.triplets.mass

    def of_projection(self, pool: Threads, loss: Loss, matrix: Array, gradient: bool) -> Valued:
        """The summed loss under the metric AAᵀ, and half its gradient with respect to A."""
        rows = self._paired_rows()
        width, rank = matrix.shape
        # Whole SIMD registers spare the pair kernels a slow loop over what is left.
        padded = np.zeros((width, rank + -rank % 16 if rank > 4 else rank), matrix.dtype)
        padded[:, :rank] = matrix
        # In one piece, since malloc would hand two back to the system after each evaluation, and
        # touching fresh pages took a tenth of a fit.
        points, residuals = np.empty((2, rows.shape[0], padded.shape[1]), matrix.dtype)
        points = _project(pool, rows, padded, points)
        measure = partial(kernels.weighted_distances, points, np.ones_like(padded[0]))
        value, half = self._of_pairs(
            pool, loss, rows, points, measure, residuals if gradient else None
        )
        return value, half[:, :rank] if gradient else None

    def of_metric(self, pool: Threads, loss: Loss, metric: Array, gradient: bool) -> Valued:
        """The summed loss under any symmetric matrix, and its gradient with respect to that."""
        rows = self._paired_rows()
        rows = dense(rows)
        measure = partial(kernels.pair_products, rows, _project(pool, rows, metric))
        return self._of_pairs(
            pool, loss, rows, rows, measure, np.empty_like(rows) if gradient else None
        )

    def of_diagonal(self, pool: Threads, loss: Loss, squares: Array, gradient: bool) -> Valued:
        """The summed loss under a diagonal metric, and its gradient with respect to that."""
        rows, triplets = self._paired_rows(), self.triplets

        def part(block: slice) -> tuple[float, Array]:
            distances = self._diagonal_distances(rows, squares, block)
            slopes = np.empty_like(distances)
            value = triplets.loss(loss, block, distances, slopes)
            out = np.zeros_like(squares)
            if gradient and sparse.issparse(rows):
                out = self._overlaps.gradient(slopes)
            elif gradient:
                pairs = triplets.anchors[block], triplets.others[block]
                kernels.add_squared_differences(rows, *pairs, slopes, out)
            return value, out

        cuts = [slice(None)] if sparse.issparse(rows) else self._anchor_blocks(len(squares))
        values, gradients = zip(*pool.map(part, cuts), strict=True)
        return sum(values), sum(gradients)

    def typical_distance(self, pool: Threads, squares: Array) -> float:
        """The mean squared distance to a target under a diagonal metric.

        Where ties put the targets next to nothing, the impostors set the scale.
        """
        triplets = self.triplets
        distances = self._diagonal_distances(self._paired_rows(), squares, slice(None))
        filled = triplets.filled
        near, far = (
            float(distances[:, part].sum(dtype=np.float64)) / max(1, int(filled[:, part].sum()))
            for part in (slice(triplets.n_targets), slice(triplets.n_targets, None))
        )
        return near if near > 1e-6 * far else far

    def share_in_order(self, pool: Threads, squares: Array) -> float:
        """The share of the triplets whose target is the nearer, under a diagonal metric."""
        distances = self._diagonal_distances(self._paired_rows(), squares, slice(None))
        return self.triplets.share_in_order(distances)

    def variances(self, pool: Threads) -> Array:
        rows = self._rows()
        squares = (
            rows.power(2).sum(0) if sparse.issparse(rows) else np.einsum("ij,ij->j", rows, rows)
        )
        return np.asarray(np.maximum(squares / rows.shape[0] - rows.mean(axis=0) ** 2, 0))

    def covariance_times(self, pool: Threads, matrix: Array) -> Array:
        """The rows' covariance times ``matrix``, without forming the covariance."""
        rows = self._rows()
        points = _project(pool, rows, matrix)
        points -= points.mean(axis=0)
        return _project_back(pool, rows, points) / len(points)

    def _rows(self) -> Rows:
        if self.inputs is None:
            return self.stored
        if self.on_disk and len(self.inputs) > _NARROW:
            return self.stored.take(self.inputs, axis=1)
        return self._surviving

    def _paired_rows(self) -> Rows:
        """Those that the triplets count."""
        return self._rows() if self.triplets.among is None else self._sample

    @cached_property
    def _sample(self) -> Rows:
        return self._take(self.stored[self.triplets.among])

    @cached_property
    def _surviving(self) -> Rows:
        # Made on first use, when the wider copy that it replaces has been let go.
        return self._take(self.stored)

    def _take(self, rows: Rows) -> Rows:
        if self.inputs is None:
            return rows
        return rows[:, self.inputs] if sparse.issparse(rows) else rows.take(self.inputs, axis=1)

    @cached_property
    def _overlaps(self) -> Overlaps:
        return Overlaps(self._paired_rows(), self.triplets)

    def _diagonal_distances(self, rows: Rows, squares: Array, block: slice) -> Array:
        anchors, others = self.triplets.anchors[block], self.triplets.others[block]
        if sparse.issparse(rows):
            return self._overlaps.distances(squares)
        distances = np.empty(others.shape, squares.dtype)
        kernels.weighted_distances(rows, squares, anchors, others, distances)
        return distances

    def _of_pairs(
        self,
        pool: Threads,
        loss: Loss,
        rows: Rows,
        points: Array,
        measure: Measure,
        residuals: Array | None,
    ) -> Valued:
        """The gradient is worked out if there is room for the ``residuals``."""
        triplets = self.triplets
        distances, slopes = np.empty((2, *triplets.others.shape), points.dtype)

        def part(block: slice) -> float:
            anchors, others = triplets.anchors[block], triplets.others[block]
            measure(anchors, others, distances[block])
            return triplets.loss(loss, block, distances[block], slopes[block])

        value = sum(pool.map(part, self._anchor_blocks(points.shape[1])))
        if residuals is None:
            return value, None
        residuals[:] = 0
        kernels.add_residuals(points, triplets.anchors, triplets.others, slopes, residuals)
        return value, _project_back(pool, rows, residuals)

    def _anchor_blocks(self, width: int) -> list[slice]:
        n, pairs = self.triplets.others.shape
        return _cut(n, _PAIR_COST * pairs * (width + 64))


def _project(pool: Threads, rows: Rows, matrix: Array, out: Array | None = None) -> Array:
    if sparse.issparse(rows):
        return np.asarray(rows @ matrix)
    points = np.empty((len(rows), matrix.shape[1]), matrix.dtype) if out is None else out
    cuts = _cut(len(rows), matrix.size)
    pool.map(lambda block: np.matmul(rows[block], matrix, out=points[block]), cuts)
    return points


def _project_back(pool: Threads, rows: Rows, points: Array) -> Array:
    if sparse.issparse(rows):
        return np.asarray(rows.T @ points)
    cuts = _cut(len(rows), rows.shape[1] * points.shape[1])
    first, *rest = pool.map(lambda block: rows[block].T @ points[block], cuts)
    return np.asarray(sum(rest, first))


def _cut(length: int, work_each: int) -> list[slice]:
    """A power of two of blocks, which divides evenly among the usual numbers of cores."""
    wanted = max(1, min(length * work_each // _BLOCK_WORK, _MOST_BLOCKS, length // 256))
    return blocks(length, -(-length // (1 << (wanted.bit_length() - 1))))
