"""The compiled walk down a `Forest`."""

import numpy as np

from farmetric.arrays import Array
from farmetric.search.jit import kernel


@kernel
def walk(
    rows: Array,
    roots: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    values: Array,
    out: Array,
) -> None:
    """Each pass takes every row that is still on its way one level down, with no branch."""
    # Unsigned indices spare the check for negative ones.
    one, count = np.uint64(1), np.uint64(len(rows))
    nodes, moving = np.empty(count, np.uint64), np.empty(count, np.uint64)
    for tree in range(len(roots)):
        for row in range(count):
            nodes[row], moving[row] = roots[tree], row
        n_moving = count
        while n_moving:
            n_left = np.uint64(0)
            for place in range(n_moving):
                at = moving[place]
                node = nodes[at]
                is_above = rows[at, np.uint64(features[node])] > thresholds[node]
                child = np.uint64(children[(node << one) + np.uint64(is_above)])
                nodes[at], moving[n_left] = child, at
                n_left += np.uint64(np.uint64(children[child << one]) != child)
            n_moving = n_left
        output = tree % out.shape[1]
        for row in range(count):
            out[row, output] += values[nodes[row]]
