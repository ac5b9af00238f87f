"""Decision trees as plain arrays, which predict without the library that grew them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices, Rows, dense, for_kernel
from farmetric.numerics.threads import UNCOMPILED, Threads, blocks

# Rows that go down the trees side by side, and the fewest that repay putting them into bins.
_BLOCK_ROWS, _FEWEST_SWEPT = 1024, 64
# Of trees whose Shapley values are wanted, so that a set of a path's columns fits in a byte.
MOST_DEPTH = 8


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees in one list, in which a tree starts at its entry of ``roots``.

    A row whose feature is above a node's threshold goes on to its ``children[2 * node + 1]``, and
    otherwise to the one before. Children come after their parent, and a leaf is its own child.
    The trees take turns among the outputs.
    """

    n_features: int
    n_outputs: int
    roots: Indices
    features: Indices
    thresholds: Floats
    children: Indices
    values: Floats

    def __post_init__(self) -> None:
        # The compiled walk checks no bounds, and would follow a cycle for ever.
        count, roots = len(self.values), self.roots
        require(
            self.n_outputs > 0
            and len(roots) > 0
            and len(roots) % self.n_outputs == 0
            and are_indices(roots, count, len(roots))
            and roots[0] == 0
            and (np.diff(roots) > 0).all()
            and are_indices(self.features, self.n_features, count)
            and are_indices(self.children, count, 2 * count)
            and is_finite(self.thresholds, count)
            and is_finite(self.values, count)
            and np.abs(self.values).max() < np.finfo(np.float32).max,
            "the trees",
        )
        nodes, children = np.arange(count), self.children.reshape(-1, 2).T
        ends = np.repeat(np.r_[roots[1:], count], np.diff(roots, append=count))
        is_split = ((children > nodes) & (children < ends)).all(axis=0)
        is_leaf = (children == nodes).all(axis=0)
        require(
            (is_split | is_leaf).all() and len(roots) + 2 * is_split.sum() == count, "the trees"
        )

    @classmethod
    def mean(cls, forests: Sequence["Forest"]) -> "Forest":
        """Of forests with the same features."""
        total = cls.sum(forests)
        return replace(total, values=total.values / len(forests))

    @classmethod
    def sum(cls, forests: Sequence["Forest"]) -> "Forest":
        starts = np.cumsum([0, *(len(each.values) for each in forests)])
        arrays = [
            (
                each.roots + start,
                each.features,
                each.thresholds,
                each.children + start,
                each.values,
            )
            for each, start in zip(forests, starts, strict=False)
        ]
        joined = map(np.concatenate, zip(*arrays, strict=True))
        return cls(forests[0].n_features, forests[0].n_outputs, *joined)

    def shifted(self, offset: float) -> "Forest":
        """With this added to the first output."""
        end = self.roots[1] if len(self.roots) > 1 else len(self.values)
        return replace(self, values=self.values + offset * (np.arange(len(self.values)) < end))

    def predict(self, rows: Rows, pool: Threads) -> Array:
        """Rows by outputs: the sum of the leaves that each row reaches."""
        (used, features), out = self._used, np.zeros((rows.shape[0], self.n_outputs))
        rows, arrays = rows[:, used], (self.thresholds, self.children, self.values)

        def fill(cut: slice) -> None:
            block = dense(rows[cut])
            block = for_kernel(block)
            if pool is UNCOMPILED:
                _walk(block, self.roots, features, *arrays, out[cut])
                return
            from farmetric.numerics.trees.kernels import sweep, walk

            if len(block) < _FEWEST_SWEPT:
                walk(block, self.roots, features, *arrays, out[cut])
                return
            edges, splits = self._binned
            bins = [own.searchsorted(column) for own, column in zip(edges, block.T, strict=True)]
            sweep(np.array(bins, splits.dtype), self.roots, features, splits, self.values, out[cut])

        pool.map(fill, blocks(len(out), _BLOCK_ROWS))
        return out

    @cached_property
    def _binned(self) -> tuple[list[Array], Array]:
        """Each used feature's thresholds, and the splits of `sweep` in the smallest type."""
        (used, features), count = self._used, len(self.values)
        nodes, bins, edges = np.arange(count), np.zeros(count, np.intp), []
        order = np.argsort(features, kind="stable")
        for own in np.split(order, features[order].searchsorted(np.arange(1, len(used)))):
            own = own[self.children[2 * own] != own]
            distinct, bins[own] = np.unique(self.thresholds[own], return_inverse=True)
            edges.append(distinct)
        firsts = np.repeat(self.roots, np.diff(self.roots, append=count))[:, None]
        splits = np.c_[bins, np.c_[nodes, self.children.reshape(-1, 2)] - firsts]
        return edges, splits.astype(np.min_scalar_type(max(splits.max(), bins.max() + 1)))

    @cached_property
    def _used(self) -> tuple[Array, Array]:
        """The features that some node splits on, and each node's place among those."""
        return np.unique(self.features, return_inverse=True)


def _walk(
    rows: Array,
    roots: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    values: Array,
    out: Array,
) -> None:
    """The compiled walk in NumPy, which answers a few rows before Numba has loaded."""
    nodes, each = np.tile(roots, (len(rows), 1)), np.arange(len(rows))[:, None]
    while True:
        last, nodes = nodes, children[2 * nodes + (rows[each, features[nodes]] > thresholds[nodes])]
        if np.array_equal(last, nodes):
            break
    out += values[nodes].reshape(len(rows), -1, out.shape[1]).sum(axis=1)
