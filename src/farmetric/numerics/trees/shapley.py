"""Compute the exact interventional Shapley values of a `Forest`, by column of the table.

A column may have several features, which count as one player. A row *fails* a column at a leaf if
it breaks one of the conditions that the path to the leaf puts on that column.

A hybrid of the explained row and a background row reaches a leaf if it takes from the explained row
every column that the background row fails, and the other way round. So a leaf's contributions
depend only on the set of columns that the explained row fails. That set is held as a bit mask, and
the contributions are computed once for each distinct mask.
"""

from dataclasses import dataclass
from math import factorial

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.numerics.trees.forest import MAX_SHAPLEY_DEPTH, Forest


def _shapley_weights() -> Array:
    """Tabulate the Shapley values of a game that pays 1 if ``a`` players join and ``b`` stay out.

    Entry [a, b] is the value of each of the ``a`` players. Each of the others gets minus [b, a].
    """
    weights = np.zeros((MAX_SHAPLEY_DEPTH + 1, MAX_SHAPLEY_DEPTH + 1))
    for a in range(1, MAX_SHAPLEY_DEPTH + 1):
        for b in range(MAX_SHAPLEY_DEPTH + 1):
            weights[a, b] = factorial(a - 1) * factorial(b) / factorial(a + b)
    return weights


_SHAPLEY_WEIGHTS = _shapley_weights()
_BIT_COUNTS = np.array([mask.bit_count() for mask in range(1 << MAX_SHAPLEY_DEPTH)], np.uint8)


@dataclass(frozen=True, eq=False)
class LeafPaths:
    """This lists, for each leaf of a forest, the conditions on the path up to its root.

    ``values`` has the shape (n_leaves,), and every other array (n_leaves, `MAX_SHAPLEY_DEPTH`).
    """

    values: Array
    # Each step is the condition that a feature is, or is not, above a threshold. Past the root,
    # the feature is -1.
    features: Array
    thresholds: Array
    is_above: Array
    # This is the bit that stands for the step's column in the leaf's masks.
    bits: Array
    # This is the column that each bit position stands for, or -1 if the position is unused.
    columns: Array

    @classmethod
    def of(cls, forest: Forest, feature_columns: Array) -> "LeafPaths":
        """Trace the paths of a forest, given the column to which each feature belongs."""
        nodes = np.arange(len(forest.values))
        children = forest.children.reshape(-1, 2)
        is_split = children[:, 0] != nodes
        parent_of = np.full(len(nodes), -1)
        parent_of[children[is_split]] = nodes[is_split, None]

        leaves = nodes[~is_split]
        shape = (len(leaves), MAX_SHAPLEY_DEPTH)
        features = np.full(shape, -1)
        thresholds = np.zeros(shape)
        is_above = np.zeros(shape, bool)
        bits = np.zeros(shape, np.uint8)
        columns = np.full(shape, -1)

        # All paths climb together, and each drops out at its root.
        paths = np.arange(len(leaves))
        current = leaves
        for step in range(MAX_SHAPLEY_DEPTH):
            has_parent = parent_of[current] >= 0
            paths = paths[has_parent]
            current = current[has_parent]
            parents = parent_of[current]
            features[paths, step] = forest.features[parents]
            thresholds[paths, step] = forest.thresholds[parents]
            is_above[paths, step] = children[parents, 1] == current

            # A column keeps the bit that it has on this path already, or takes the first free one.
            step_columns = feature_columns[forest.features[parents]]
            is_usable = (columns[paths] == step_columns[:, None]) | (columns[paths] < 0)
            positions = is_usable.argmax(axis=1)
            columns[paths, positions] = step_columns
            bits[paths, step] = 1 << positions
            current = parents
        return cls(forest.values[leaves], features, thresholds, is_above, bits, columns)

    def shapley_values(
        self,
        rows: Array,
        background: Array,
        n_columns: int,
        pool: ThreadPool,
        *,
        block_rows: int = 1024,
    ) -> Array:
        """Return the Shapley values, of shape (n_rows, n_columns).

        A row's values add up to its prediction minus the mean prediction of the ``background``.
        A block of ``block_rows`` rows shares the work on each leaf, and is small enough that its
        sums stay in the second-level cache.
        """
        contributions = np.zeros((len(rows), n_columns))
        n_masks = len(_BIT_COUNTS)

        def explain_block(block: slice) -> None:
            stacked = np.vstack([background, rows[block]])
            _add_leaf_contributions(
                np.ascontiguousarray(stacked.T, np.float32),
                len(background),
                self.values,
                self.features,
                self.thresholds,
                self.is_above,
                self.bits,
                self.columns,
                _SHAPLEY_WEIGHTS,
                _BIT_COUNTS,
                np.empty(len(stacked), np.uint8),
                np.empty(n_masks, np.uint8),
                np.zeros(n_masks),
                np.empty((n_masks, self.columns.shape[1])),
                np.full(n_masks, -1),
                contributions[block],
            )

        pool.map(explain_block, blocks(len(rows), block_rows))
        return contributions


@kernel
def _add_leaf_contributions(
    data: Array,
    n_background: int,
    values: Array,
    features: Array,
    thresholds: Array,
    is_above: Array,
    bits: Array,
    columns: Array,
    weights: Array,
    bit_counts: Array,
    failure_masks: Array,
    background_masks: Array,
    frequencies: Array,
    contributions: Array,
    cached_leaf: Array,
    out: Array,
) -> None:
    """Add every leaf's contributions to ``out``, of shape (n_explained, n_columns).

    ``data`` has the shape (n_features, n_background + n_explained), with the background first.

    The five arguments before ``out`` are scratch space. Each row of ``data`` has an entry in
    ``failure_masks``. The background is reduced to its distinct ``background_masks`` and their
    ``frequencies``, which start at 0. Each mask's ``contributions`` are cached, with the
    ``cached_leaf`` for which they were computed, which starts at -1.
    """
    explained_masks = failure_masks[n_background:]
    for leaf in range(len(values)):
        # Find the columns that each row fails.
        for i in range(len(failure_masks)):
            failure_masks[i] = 0
        n_bits = 0
        for step in range(features.shape[1]):
            if features[leaf, step] >= 0:
                feature_values = data[features[leaf, step]]
                threshold = thresholds[leaf, step]
                must_be_above = is_above[leaf, step]
                bit = bits[leaf, step]
                for i in range(len(failure_masks)):
                    fails = (feature_values[i] > threshold) != must_be_above
                    failure_masks[i] |= bit * np.uint8(fails)
            n_bits += columns[leaf, step] >= 0

        n_distinct = 0
        for mask in failure_masks[:n_background]:
            if not frequencies[mask]:
                background_masks[n_distinct] = mask
                n_distinct += 1
            frequencies[mask] += 1

        for row in range(len(explained_masks)):
            mask = explained_masks[row]
            if cached_leaf[mask] != leaf:
                cached_leaf[mask] = leaf
                # A column gains where the background row fails it, and loses where this row does.
                for position in range(n_bits):
                    contributions[mask, position] = 0
                loss = 0.0
                for other in background_masks[:n_distinct]:
                    # No hybrid reaches the leaf if both rows fail the same column.
                    if not mask & other:
                        gain = frequencies[other] * weights[bit_counts[other], bit_counts[mask]]
                        loss += frequencies[other] * weights[bit_counts[mask], bit_counts[other]]
                        for position in range(n_bits):
                            contributions[mask, position] += gain * (other >> position & 1)
                for position in range(n_bits):
                    net_gain = contributions[mask, position] - loss * (mask >> position & 1)
                    contributions[mask, position] = net_gain * values[leaf] / n_background
            for position in range(n_bits):
                out[row, np.uint64(columns[leaf, position])] += contributions[mask, position]

        for other in background_masks[:n_distinct]:
            frequencies[other] = 0
