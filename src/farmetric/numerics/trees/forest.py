"""Store decision trees as plain arrays, and predict without the library that trained them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices, Rows, as_kernel_array, dense
from farmetric.numerics.threads import UNCOMPILED, ThreadPool, blocks

# Shapley values need trees of at most this depth, so that a set of a path's columns fits in a byte.
MAX_SHAPLEY_DEPTH = 8


@dataclass(frozen=True, eq=False)
class Forest:
    """A forest is an additive ensemble of trees, whose nodes lie in flat arrays, tree after tree.

    Attributes
    ----------
    n_features : int
        The number of features in a row.
    n_outputs : int
        The number of outputs. Tree ``t`` adds to output ``t % n_outputs``.
    roots : ndarray of shape (n_trees,)
        The first node of each tree.
    features : ndarray of shape (n_nodes,)
        The feature on which each node splits.
    thresholds : ndarray of shape (n_nodes,)
        A row goes to the right child if its feature is above the threshold, and else to the left.
    children : ndarray of shape (2 * n_nodes,)
        A node's left child is at ``2 * node``, and its right child at ``2 * node + 1``. Children
        come after their parent, and a leaf is its own child.
    values : ndarray of shape (n_nodes,)
        What each leaf adds to its tree's output.
    """

    n_features: int
    n_outputs: int
    roots: Indices
    features: Indices
    thresholds: Floats
    children: Indices
    values: Floats

    # This many rows go down the trees together.
    block_rows: ClassVar[int] = 1024
    # Fewer rows than this do not repay the binning that the `sweep` kernel needs.
    min_sweep_rows: ClassVar[int] = 64

    def __post_init__(self) -> None:
        # The compiled traversal checks no bounds, and would follow a cycle for ever.
        require(self._has_valid_arrays() and self._has_valid_topology(), "the trees")

    def _has_valid_arrays(self) -> bool:
        """Tell whether the arrays agree in length, and hold valid indices and finite numbers."""
        n_nodes = len(self.values)
        n_trees = len(self.roots)
        return bool(
            self.n_outputs > 0
            and n_trees > 0
            and n_trees % self.n_outputs == 0
            and are_indices(self.roots, n_nodes, n_trees)
            and self.roots[0] == 0
            and (np.diff(self.roots) > 0).all()
            and are_indices(self.features, self.n_features, n_nodes)
            and are_indices(self.children, n_nodes, 2 * n_nodes)
            and is_finite(self.thresholds, n_nodes)
            and is_finite(self.values, n_nodes)
            and np.abs(self.values).max() < np.finfo(np.float32).max
        )

    def _has_valid_topology(self) -> bool:
        """Tell whether every node is a leaf, or a split into later nodes of its own tree."""
        n_nodes = len(self.values)
        nodes = np.arange(n_nodes)
        children = self.children.reshape(-1, 2).T
        tree_sizes = np.diff(self.roots, append=n_nodes)
        end_of_tree = np.repeat(np.r_[self.roots[1:], n_nodes], tree_sizes)
        is_split = ((children > nodes) & (children < end_of_tree)).all(axis=0)
        is_leaf = (children == nodes).all(axis=0)
        has_binary_tree_count = len(self.roots) + 2 * is_split.sum() == n_nodes
        return bool((is_split | is_leaf).all() and has_binary_tree_count)

    @classmethod
    def mean(cls, forests: Sequence["Forest"]) -> "Forest":
        """Return the forest that predicts the mean of forests with the same features."""
        total = cls.sum(forests)
        return replace(total, values=total.values / len(forests))

    @classmethod
    def sum(cls, forests: Sequence["Forest"]) -> "Forest":
        """Return the forest that predicts the sum of forests with the same features."""
        offsets = np.cumsum([0, *(len(forest.values) for forest in forests[:-1])])
        placed = list(zip(forests, offsets, strict=True))
        return cls(
            n_features=forests[0].n_features,
            n_outputs=forests[0].n_outputs,
            roots=np.concatenate([forest.roots + offset for forest, offset in placed]),
            features=np.concatenate([forest.features for forest in forests]),
            thresholds=np.concatenate([forest.thresholds for forest in forests]),
            children=np.concatenate([forest.children + offset for forest, offset in placed]),
            values=np.concatenate([forest.values for forest in forests]),
        )

    def shifted(self, offset: float) -> "Forest":
        """Return a copy whose first output is higher by ``offset``."""
        n_nodes = len(self.values)
        end_of_first_tree = self.roots[1] if len(self.roots) > 1 else n_nodes
        is_in_first_tree = np.arange(n_nodes) < end_of_first_tree
        return replace(self, values=self.values + offset * is_in_first_tree)

    def predict(self, rows: Rows, pool: ThreadPool) -> Array:
        """Return the sum of the leaves that each row reaches, of shape (n_rows, n_outputs)."""
        used_features, _ = self._compact_features
        scores = np.zeros((rows.shape[0], self.n_outputs))
        rows = rows[:, used_features]

        def predict_block(block: slice) -> None:
            block_rows = as_kernel_array(dense(rows[block]))
            if pool is UNCOMPILED:
                self._walk_in_numpy(block_rows, scores[block])
            elif len(block_rows) < self.min_sweep_rows:
                self._walk(block_rows, scores[block])
            else:
                self._sweep(block_rows, scores[block])

        pool.map(predict_block, blocks(len(scores), self.block_rows))
        return scores

    # The three traversals take rows of the used features only, and add their scores to `out`.

    def _walk_in_numpy(self, rows: Array, out: Array) -> None:
        """Move all rows down all trees a level at a time, which needs no wait for Numba to load."""
        _, features = self._compact_features
        row_indices = np.arange(len(rows))[:, None]
        nodes = np.tile(self.roots, (len(rows), 1))
        while True:
            goes_right = rows[row_indices, features[nodes]] > self.thresholds[nodes]
            next_nodes = self.children[2 * nodes + goes_right]
            if np.array_equal(next_nodes, nodes):
                break
            nodes = next_nodes
        out += self.values[nodes].reshape(len(rows), -1, self.n_outputs).sum(axis=1)

    def _walk(self, rows: Array, out: Array) -> None:
        """Run the kernel for a few rows."""
        from farmetric.numerics.trees.kernels import walk

        _, features = self._compact_features
        trees = self.roots, features, self.thresholds, self.children, self.values
        nodes = np.empty(len(self.roots), np.uint64)
        walk(rows, *trees, nodes, np.empty_like(nodes), out)

    def _sweep(self, rows: Array, out: Array) -> None:
        """Bin the rows by the forest's thresholds, and run the kernel for many rows."""
        from farmetric.numerics.trees.kernels import sweep

        _, features = self._compact_features
        bin_edges, splits = self._binned_splits
        bins = [edges.searchsorted(column) for edges, column in zip(bin_edges, rows.T, strict=True)]
        binned = np.array(bins, splits.dtype)
        scores = np.zeros((self.n_outputs, len(rows)))
        sweep(binned, self.roots, features, splits, self.values, np.empty_like(binned[0]), scores)
        out += scores.T

    @cached_property
    def _binned_splits(self) -> tuple[list[Array], Array]:
        """Return each used feature's sorted thresholds, and the table of splits for `sweep`."""
        used_features, features = self._compact_features
        n_nodes = len(self.values)
        order = np.argsort(features, kind="stable")
        boundaries = features[order].searchsorted(np.arange(1, len(used_features)))

        bin_edges = []
        threshold_bins = np.zeros(n_nodes, np.intp)
        for feature_nodes in np.split(order, boundaries):
            split_nodes = feature_nodes[self.children[2 * feature_nodes] != feature_nodes]
            edges, bins = np.unique(self.thresholds[split_nodes], return_inverse=True)
            bin_edges.append(edges)
            threshold_bins[split_nodes] = bins

        root_of_node = np.repeat(self.roots, np.diff(self.roots, append=n_nodes))
        node_and_children = np.c_[np.arange(n_nodes), self.children.reshape(-1, 2)]
        splits = np.c_[threshold_bins, node_and_children - root_of_node[:, None]]
        # The smallest type fits the most rows in a SIMD register. It must also hold the rows' bins,
        # which go one past the last threshold.
        largest = max(splits.max(), threshold_bins.max() + 1)
        return bin_edges, splits.astype(np.min_scalar_type(largest))

    @cached_property
    def _compact_features(self) -> tuple[Array, Array]:
        """Return the features that the nodes use, and each node's feature as an index into them."""
        return np.unique(self.features, return_inverse=True)
