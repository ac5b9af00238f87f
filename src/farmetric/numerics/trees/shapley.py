"""The exact interventional Shapley values of a `Forest`, whose features are grouped in columns.

A mixture of a row and a background row reaches a leaf if it takes from the row each column in which
the background row fails the leaf's conditions, and the other way round. So a leaf's worth to a row
depends only on the set of columns that the row fails, and is worked out once for each such set.
"""

from dataclasses import dataclass
from math import factorial

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel
from farmetric.numerics.threads import Threads, blocks
from farmetric.numerics.trees.forest import MOST_DEPTH, Forest

# Rows that share the worths of a leaf, while their sums stay in the second-level cache.
_BLOCK_ROWS = 1024
# If a mixture must take a columns and must not take b others, the Shapley value of each of the a.
_SHARES = np.array(
    [
        [a and factorial(a - 1) * factorial(b) / factorial(a + b) for b in range(MOST_DEPTH + 1)]
        for a in range(MOST_DEPTH + 1)
    ]
)
_COUNTS = np.array([mask.bit_count() for mask in range(1 << MOST_DEPTH)], np.uint8)


@dataclass(frozen=True, eq=False)
class Paths:
    """Each leaf's way from its root, as steps, and the distinct columns of those steps."""

    values: Array
    # Leaves by steps. A step's feature is -1 past the end, and its bit is that of its column.
    features: Array
    thresholds: Array
    is_above: Array
    bits: Array
    # Leaves by bits, with -1 past the end.
    columns: Array

    @classmethod
    def of(cls, forest: Forest, groups: Array) -> "Paths":
        """``groups`` has the column of each feature."""
        nodes, children = np.arange(len(forest.values)), forest.children.reshape(-1, 2)
        is_split, parents = children[:, 0] != nodes, np.full(len(nodes), -1)
        parents[children[is_split]] = nodes[is_split, None]
        at = nodes[~is_split]
        features, columns = np.full((2, len(at), MOST_DEPTH), -1)
        thresholds, is_above = np.zeros(features.shape), np.zeros(features.shape, bool)
        bits, each = np.zeros(features.shape, np.uint8), np.arange(len(at))
        for step in range(MOST_DEPTH):
            each, at = each[parents[at] >= 0], at[parents[at] >= 0]
            above = parents[at]
            features[each, step] = forest.features[above]
            thresholds[each, step] = forest.thresholds[above]
            is_above[each, step] = children[above, 1] == at
            column = groups[forest.features[above]]
            bit = ((columns[each] == column[:, None]) | (columns[each] < 0)).argmax(axis=1)
            columns[each, bit], bits[each, step], at = column, 1 << bit, above
        return cls(forest.values[~is_split], features, thresholds, is_above, bits, columns)

    def shapley_values(self, rows: Array, background: Array, width: int, pool: Threads) -> Array:
        """Rows by so many columns. They add up to a row's sum less the background's mean sum."""
        out = np.zeros((len(rows), width))
        arrays = self.values, self.features, self.thresholds, self.is_above, self.bits, self.columns

        def fill(cut: slice) -> None:
            both = np.ascontiguousarray(np.vstack([background, rows[cut]]).T, np.float32)
            _add_leaves(both, len(background), *arrays, _SHARES, _COUNTS, out[cut])

        pool.map(fill, blocks(len(rows), _BLOCK_ROWS))
        return out


@kernel
def _add_leaves(
    both: Array,
    n_background: int,
    values: Array,
    features: Array,
    thresholds: Array,
    is_above: Array,
    bits: Array,
    columns: Array,
    shares: Array,
    counts: Array,
    out: Array,
) -> None:
    """``both`` is features by the background rows and then the explained ones."""
    fails, sizes = np.empty(both.shape[1], np.uint8), np.zeros(len(counts))
    kinds, known = np.empty(len(counts), np.uint8), np.full(len(counts), -1)
    worths, own = np.empty((len(counts), columns.shape[1])), fails[n_background:]
    for leaf in range(len(values)):
        fails[:], depth, n_kinds = 0, 0, 0
        for step in range(features.shape[1]):
            if features[leaf, step] >= 0:
                line, threshold = both[features[leaf, step]], thresholds[leaf, step]
                side, bit = is_above[leaf, step], bits[leaf, step]
                for i in range(len(fails)):
                    fails[i] |= bit * np.uint8((line[i] > threshold) != side)
            depth += columns[leaf, step] >= 0
        for mask in fails[:n_background]:
            if not sizes[mask]:
                kinds[n_kinds] = mask
                n_kinds += 1
            sizes[mask] += 1
        for row in range(len(own)):
            mask = own[row]
            if known[mask] != leaf:
                known[mask], worths[mask], loss = leaf, 0, 0.0
                for other in kinds[:n_kinds]:
                    if not mask & other:
                        gain = sizes[other] * shares[counts[other], counts[mask]]
                        loss += sizes[other] * shares[counts[mask], counts[other]]
                        for place in range(depth):
                            worths[mask, place] += gain * (other >> place & 1)
                for place in range(depth):
                    worth = worths[mask, place] - loss * (mask >> place & 1)
                    worths[mask, place] = worth * values[leaf] / n_background
            for place in range(depth):
                out[row, np.uint64(columns[leaf, place])] += worths[mask, place]
        for other in kinds[:n_kinds]:
            sizes[other] = 0
