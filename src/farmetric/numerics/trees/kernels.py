"""Traverse a `Forest` in compiled code: `walk` is for a few rows, and `sweep` for many.

Both take the forest's arrays, and add the values of the leaves that each row reaches to ``out``.
"""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel


@kernel
def walk(
    rows: Array,
    roots: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    values: Array,
    nodes: Array,
    active_trees: Array,
    out: Array,
) -> None:
    """Move one row at a time down all the trees, a level per pass, without branching.

    A tree is *active* until the row has reached one of its leaves. ``nodes`` and ``active_trees``
    are scratch space, with an unsigned integer for each tree. ``out`` has a row for each row.
    """
    # Unsigned indices spare the check for negative ones.
    one = np.uint64(1)
    n_trees = np.uint64(len(roots))
    for row in range(len(rows)):
        for tree in range(n_trees):
            nodes[tree] = roots[tree]
            active_trees[tree] = tree
        n_active = n_trees
        row_values = rows[row]
        while n_active:
            n_still_active = np.uint64(0)
            for slot in range(n_active):
                active_tree = active_trees[slot]
                node = nodes[active_tree]
                goes_right = row_values[np.uint64(features[node])] > thresholds[node]
                child = np.uint64(children[(node << one) + np.uint64(goes_right)])
                nodes[active_tree] = child
                # The tree is always written to the list, and overwritten if it is finished.
                active_trees[n_still_active] = active_tree
                child_is_split = np.uint64(children[child << one]) != child
                n_still_active += np.uint64(child_is_split)
            n_active = n_still_active
        for first_tree in range(0, len(roots), out.shape[1]):
            for output in range(out.shape[1]):
                out[row, output] += values[nodes[first_tree + output]]


@kernel
def sweep(
    bins: Array,
    roots: Array,
    features: Array,
    splits: Array,
    values: Array,
    row_nodes: Array,
    out: Array,
) -> None:
    """Apply every split to all the rows, which SIMD makes quicker than following their paths.

    ``bins`` has the shape (n_features, n_rows). ``splits`` has a row for each node: the highest bin
    that goes left, and then the numbers of the node and its two children, counted from the root.
    ``row_nodes`` is scratch space like a row of ``bins``, and ``out`` has the shape (n_outputs,
    n_rows).
    """
    for tree in range(len(roots)):
        start = roots[tree]
        end = roots[tree + 1] if tree + 1 < len(roots) else len(values)
        for row in range(len(row_nodes)):
            row_nodes[row] = 0
        for node in range(start, end):
            threshold_bin = splits[node, 0]
            parent = splits[node, 1]
            left = splits[node, 2]
            right = splits[node, 3]
            if left != parent:  # a leaf is its own child
                feature_bins = bins[features[node]]
                for row in range(len(row_nodes)):
                    child = right if feature_bins[row] > threshold_bin else left
                    row_node = row_nodes[row]
                    row_nodes[row] = child if row_node == parent else row_node
        tree_values = values[start:end]
        output_scores = out[tree % len(out)]
        for row in range(len(row_nodes)):
            output_scores[row] += tree_values[row_nodes[row]]
