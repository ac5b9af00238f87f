"""A `Shard` holds some rows and their triplets, and computes its part of the loss and gradient.

Every public method is a pure function of the shard, so that it can run on a thread or on a worker
of a cluster, and be run again if that worker dies. `Shards.map` passes each one a thread pool,
whether it needs one or not.

The paper writes its gradients with a matrix Aᵗ for each triplet. No method here forms one: a
matrix product, a pass over the pairs and a second product give the whole gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows, dense
from farmetric.metric.triplets import column_scores, kernels
from farmetric.metric.triplets.losses import Loss
from farmetric.metric.triplets.mining import NeighbourCounts, mine, row_weights, sample_candidates
from farmetric.metric.triplets.sparse_distances import SparsePairs
from farmetric.metric.triplets.triplet_set import Triplets
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.search.duplicates import deduplication_mask

# The second item means nothing unless the gradient was asked for.
LossAndGradient = tuple[float, Any]
# It is called as (anchors, others, out), and writes the squared distances into ``out``.
DistanceKernel = Callable[[Array, Array, Array], None]


def _no_triplets() -> Triplets:
    return Triplets.from_indices(np.empty((0, 3), int))


@dataclass(frozen=True)
class Shard:
    """A shard holds standardised rows, sorted by label, and the triplets among them."""

    # The rows, with all their columns, even those that have been dropped.
    stored: Rows
    labels: Array
    triplets: Triplets = field(default_factory=_no_triplets)
    # Whether ``stored`` is mapped from a temporary file.
    on_disk: bool = False
    # The columns of ``stored`` that still have a weight, or None for all.
    inputs: Array | None = None

    # The loss term of Equation 4, as a weighted sum over this shard's triplets.

    def loss_under_projection(
        self, pool: ThreadPool, loss: Loss, projection: Array, with_gradient: bool
    ) -> LossAndGradient:
        """Return the loss under M̂ = L̂L̂ᵀ, and half its gradient with respect to L̂.

        Equation 3 takes the Euclidean form of Section 4, dist²(xᵢ, xⱼ) = ‖L̂ᵀxᵢ − L̂ᵀxⱼ‖², so each
        row is projected only once.
        """
        rows = self._triplet_rows()
        padded = _pad_to_simd_width(projection)
        # This is one allocation, since malloc would return two to the system after each
        # evaluation, and touching fresh pages costs a tenth of a fit.
        points, gradient_buffer = np.empty((2, rows.shape[0], padded.shape[1]), projection.dtype)
        points = _project(pool, rows, padded, out=points)
        euclidean = partial(kernels.weighted_distances, points, np.ones_like(padded[0]))
        value, slopes = self._loss_and_slopes(pool, loss, points, euclidean)
        if not with_gradient:
            return value, None
        half_gradient = self._backpropagate(pool, rows, points, slopes, gradient_buffer)
        return value, half_gradient[:, : projection.shape[1]]

    def loss_under_metric(
        self, pool: ThreadPool, loss: Loss, metric: Array, with_gradient: bool
    ) -> LossAndGradient:
        """Return the loss under any symmetric M̂, and its gradient with respect to M̂.

        Equation 3 is evaluated as it stands: dist²(xᵢ, xⱼ) = (xᵢ − xⱼ)ᵀ M̂ (xᵢ − xⱼ).
        """
        rows = dense(self._triplet_rows())
        mahalanobis = partial(kernels.mahalanobis_distances, rows, _project(pool, rows, metric))
        value, slopes = self._loss_and_slopes(pool, loss, rows, mahalanobis)
        if not with_gradient:
            return value, None
        return value, self._backpropagate(pool, rows, rows, slopes, np.empty_like(rows))

    def loss_under_diagonal(
        self, pool: ThreadPool, loss: Loss, diagonal: Array, with_gradient: bool
    ) -> LossAndGradient:
        """Return the loss under a diagonal M̂, and its gradient with respect to the diagonal."""
        rows = self._triplet_rows()
        triplets = self.triplets
        is_sparse = sparse.issparse(rows)

        def evaluate_block(block: slice) -> tuple[float, Array]:
            distances = self._diagonal_distances(rows, diagonal, block)
            slopes = np.empty_like(distances)
            value = triplets.sum_loss(loss, block, distances, slopes)
            gradient = np.zeros_like(diagonal)
            if with_gradient and is_sparse:
                gradient = self._sparse_pairs.gradient(slopes)
            elif with_gradient:
                kernels.add_diagonal_gradient(
                    rows, triplets.anchors[block], triplets.others[block], slopes, gradient
                )
            return value, gradient

        anchor_blocks = [slice(None)] if is_sparse else self._anchor_blocks(len(diagonal))
        values, gradients = zip(*pool.map(evaluate_block, anchor_blocks), strict=True)
        return sum(values), sum(gradients)

    # These methods return a changed shard, for `Shards.update`.

    def mine_triplets(
        self, pool: ThreadPool, mapping: Array, counts: NeighbourCounts, max_anchors: int | None
    ) -> "Shard":
        """Mine new triplets, under a projection or under one weight for each input."""
        sample = sample_candidates(self.labels, max_anchors)
        labels = self.labels
        weights = row_weights(labels)
        if sample is None:
            rows = self._surviving_rows()
        else:
            rows = self._select_inputs(self.stored[sample])
            labels = labels[sample]
            # Divide by each class's sampling rate, so that the class keeps its total weight.
            class_sizes = np.bincount(self.labels)
            sampled_sizes = np.bincount(labels)
            weights = weights[sample] * class_sizes[labels] / sampled_sizes[labels]

        if mapping.ndim == 2:
            mapping = _without_faint_directions(mapping, rows, counts.ignored_variance)
            points = _project(pool, rows, mapping)
        elif sparse.issparse(rows):
            points = (rows * mapping).tocsr()
        else:
            points = rows * mapping
        triplets = mine(points, labels, weights, counts, pool, max_anchors)
        mined = replace(self, triplets=replace(triplets, row_sample=sample))

        # Fill the new shard's cached properties with the copies that already exist.
        if "_surviving_copy" in vars(self):
            vars(mined)["_surviving_copy"] = self._surviving_copy
        if sample is not None:
            vars(mined)["_sampled_rows"] = rows
        return mined

    def with_triplets(self, pool: ThreadPool, triplets: Triplets) -> "Shard":
        """Replace the triplets."""
        return replace(self, triplets=triplets)

    def keep_inputs(self, pool: ThreadPool, inputs: Array) -> "Shard":
        """Restrict the shard to these columns of ``stored``. Nothing is copied yet."""
        return replace(self, inputs=inputs)

    def drop_duplicates(self, pool: ThreadPool) -> "Shard":
        """Drop duplicate rows, if most rows have one. As a target, a duplicate teaches nothing."""
        is_original = deduplication_mask(self.stored, self.labels)
        if is_original is None:
            return self
        return Shard(self.stored[is_original], self.labels[is_original])

    def pair_differences(self, pool: ThreadPool, pairs: Array, triplets: Triplets) -> "Shard":
        """Build a shard with a row xᵢ − xⱼ for each pair (i, j), and triplets among those rows."""
        differences = self.stored[pairs[:, 0]]
        differences -= self.stored[pairs[:, 1]]
        return Shard(differences, np.zeros(len(pairs), np.int32), triplets)

    # These methods return statistics of the shard.

    def n_rows(self, pool: ThreadPool) -> int:
        return len(self.labels)

    def total_weight(self, pool: ThreadPool) -> float:
        """Return the sum of the weights of the triplets."""
        return self.triplets.total_weight

    def mean_target_distance(self, pool: ThreadPool, diagonal: Array) -> float:
        """Return the mean squared distance from an anchor to a target, under a diagonal metric.

        Where ties make that almost zero, return the mean distance to an impostor instead.
        """
        triplets = self.triplets
        distances = self._diagonal_distances(self._triplet_rows(), diagonal, slice(None))

        def mean_over(slots: slice) -> float:
            n_pairs = int(triplets.filled[:, slots].sum())
            return float(distances[:, slots].sum(dtype=np.float64)) / max(1, n_pairs)

        to_targets = mean_over(slice(triplets.n_targets))
        to_impostors = mean_over(slice(triplets.n_targets, None))
        return to_targets if to_targets > 1e-6 * to_impostors else to_impostors

    def triplet_accuracy(self, pool: ThreadPool, diagonal: Array) -> float:
        """Return the weighted share of the triplets that a diagonal metric orders correctly."""
        distances = self._diagonal_distances(self._triplet_rows(), diagonal, slice(None))
        return self.triplets.accuracy(distances)

    def variances(self, pool: ThreadPool) -> Array:
        """Return the variance of each surviving input."""
        rows = self._surviving_rows()
        if sparse.issparse(rows):
            sums_of_squares = rows.power(2).sum(0)
        else:
            sums_of_squares = np.einsum("ij,ij->j", rows, rows)
        variances = sums_of_squares / rows.shape[0] - rows.mean(axis=0) ** 2
        return np.asarray(np.maximum(variances, 0))

    def covariance_times(
        self, pool: ThreadPool, matrix: Array, *, max_dense_rows: int = 1500
    ) -> Array:
        """Multiply the rows' covariance matrix by ``matrix``, without forming the covariance.

        A sample of dense rows is enough for the leading directions.
        """
        rows = self._surviving_rows()
        if not sparse.issparse(rows):
            rows = rows[:: 1 + len(rows) // max_dense_rows]
        points = _project(pool, rows, matrix)
        points -= points.mean(axis=0)
        return _transpose_times(pool, rows, points) / len(points)

    def vote_scores(
        self, pool: ThreadPool, projections: list[Array], max_rows: int | None
    ) -> list[Array]:
        """Apply `column_scores.vote_scores` to this shard."""
        rows = self._surviving_rows()
        return column_scores.vote_scores(rows, self.labels, projections, pool, max_rows)

    def significant_groups(self, pool: ThreadPool, groups: Array) -> Array:
        """Apply `column_scores.significant_groups` to this shard."""
        return column_scores.significant_groups(dense(self._surviving_rows()), self.labels, groups)

    def promising_groups(self, pool: ThreadPool, groups: Array) -> Array:
        """Apply `column_scores.promising_groups` to this shard."""
        return column_scores.promising_groups(self._surviving_rows(), self.labels, groups)

    # These are the passes over the pairs.

    def _loss_and_slopes(
        self, pool: ThreadPool, loss: Loss, points: Array, write_distances: DistanceKernel
    ) -> tuple[float, Array]:
        """Return the summed loss, and its derivative by each pair's squared distance."""
        triplets = self.triplets
        distances, slopes = np.empty((2, *triplets.others.shape), points.dtype)

        def evaluate_block(block: slice) -> float:
            write_distances(triplets.anchors[block], triplets.others[block], distances[block])
            return triplets.sum_loss(loss, block, distances[block], slopes[block])

        return sum(pool.map(evaluate_block, self._anchor_blocks(points.shape[1]))), slopes

    def _backpropagate(
        self, pool: ThreadPool, rows: Rows, points: Array, slopes: Array, buffer: Array
    ) -> Array:
        """Return Σ slope × (xᵢ − xⱼ)(pᵢ − pⱼ)ᵀ over the pairs, for rows x and their points p.

        ``buffer`` has the shape of ``points``, and is overwritten.
        """
        triplets = self.triplets
        buffer[:] = 0
        kernels.add_point_gradients(points, triplets.anchors, triplets.others, slopes, buffer)
        return _transpose_times(pool, rows, buffer)

    def _diagonal_distances(self, rows: Rows, diagonal: Array, block: slice) -> Array:
        """Return the squared distances of a block of anchors. Sparse rows are all one block."""
        if sparse.issparse(rows):
            return self._sparse_pairs.distances(diagonal)
        anchors = self.triplets.anchors[block]
        others = self.triplets.others[block]
        distances = np.empty(others.shape, diagonal.dtype)
        kernels.weighted_distances(rows, diagonal, anchors, others, distances)
        return distances

    def _anchor_blocks(self, n_columns: int, *, element_cost: int = 5) -> list[slice]:
        """Split the anchors into blocks for the threads.

        One element of a pair costs as much as ``element_cost`` multiply-adds of a matrix product.
        """
        n_anchors, n_slots = self.triplets.others.shape
        return _work_blocks(n_anchors, element_cost * n_slots * (n_columns + 64))

    # These give the rows on the surviving inputs, and cache them.

    def _surviving_rows(self, *, max_cached_inputs: int = 16) -> Rows:
        """Return all the rows, on the surviving inputs.

        A shard on disk keeps them in memory only from ``max_cached_inputs`` down, when they take
        no more room than its triplets.
        """
        if self.inputs is None:
            return self.stored
        if self.on_disk and len(self.inputs) > max_cached_inputs:
            return self.stored.take(self.inputs, axis=1)
        return self._surviving_copy

    def _triplet_rows(self) -> Rows:
        """Return the rows that the triplets' indices refer to, on the surviving inputs."""
        if self.triplets.row_sample is None:
            return self._surviving_rows()
        return self._sampled_rows

    @cached_property
    def _surviving_copy(self) -> Rows:
        # This is made on first use, when the wider copy that it replaces has been freed.
        return self._select_inputs(self.stored)

    @cached_property
    def _sampled_rows(self) -> Rows:
        return self._select_inputs(self.stored[self.triplets.row_sample])

    @cached_property
    def _sparse_pairs(self) -> SparsePairs:
        return SparsePairs(self._triplet_rows(), self.triplets)

    def _select_inputs(self, rows: Rows) -> Rows:
        if self.inputs is None:
            return rows
        if sparse.issparse(rows):
            return rows[:, self.inputs]
        return rows.take(self.inputs, axis=1)


def _without_faint_directions(
    projection: Array,
    rows: Rows,
    ignored_variance: float,
    *,
    min_rank: int = 12,
    sample_rows: int = 500,
) -> Array:
    """Drop the last principal directions of a projection, which hold ``ignored_variance``.

    A search's time grows with the rank, and the faint directions hardly change a neighbour. With
    few rows the search is quicker than this.
    """
    if projection.shape[1] <= min_rank or rows.shape[0] < 4 * sample_rows:
        return projection
    sample = rows[:: rows.shape[0] // sample_rows] @ projection
    sample -= sample.mean(axis=0)
    variances, axes = np.linalg.eigh(sample.T @ sample)
    n_faint = np.sum(np.cumsum(variances) < ignored_variance * variances.sum())
    return np.asarray(projection @ axes[:, min(n_faint, len(axes) - min_rank) :])


def _pad_to_simd_width(projection: Array) -> Array:
    """Copy a projection, and pad a rank above 4 with zero columns to a multiple of 16.

    Whole SIMD registers spare the kernels a slow loop over the remainder.
    """
    n_inputs, rank = projection.shape
    n_padding = -rank % 16 if rank > 4 else 0
    padded = np.zeros((n_inputs, rank + n_padding), projection.dtype)
    padded[:, :rank] = projection
    return padded


def _project(pool: ThreadPool, rows: Rows, matrix: Array, out: Array | None = None) -> Array:
    """Return ``rows @ matrix``. Dense rows are multiplied on threads, into ``out`` if given."""
    if sparse.issparse(rows):
        return np.asarray(rows @ matrix)
    points = np.empty((len(rows), matrix.shape[1]), matrix.dtype) if out is None else out
    row_blocks = _work_blocks(len(rows), matrix.size)
    pool.map(lambda block: np.matmul(rows[block], matrix, out=points[block]), row_blocks)
    return points


def _transpose_times(pool: ThreadPool, rows: Rows, points: Array) -> Array:
    """Return ``rows.T @ points``. Dense rows are multiplied on threads."""
    if sparse.issparse(rows):
        return np.asarray(rows.T @ points)
    row_blocks = _work_blocks(len(rows), rows.shape[1] * points.shape[1])
    first, *rest = pool.map(lambda block: rows[block].T @ points[block], row_blocks)
    return np.asarray(sum(rest, first))


def _work_blocks(
    n_items: int,
    work_per_item: int,
    *,
    min_block_work: int = 7_500_000,
    min_block_items: int = 256,
    max_blocks: int = 16,
) -> list[slice]:
    """Split the items into a power of two of blocks, which suits the usual numbers of cores.

    Work is counted in multiply-adds. ``min_block_work`` takes about 0.25 ms, against the 0.05 ms
    that it takes to hand a block to a thread.
    """
    total_work = n_items * work_per_item
    limit = max(1, min(total_work // min_block_work, max_blocks, n_items // min_block_items))
    n_blocks = 1 << (limit.bit_length() - 1)
    block_size = -(-n_items // n_blocks)
    return blocks(n_items, block_size)
