"""The compiled ways down a `Forest`: a walk for a few rows, and a sweep for many."""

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
    out: Array,
) -> None:
    """Each pass takes a row one level down every tree that it is still in, with no branch."""
    # Unsigned indices spare the check for negative ones.
    one, count = np.uint64(1), np.uint64(len(roots))
    nodes, moving = np.empty(count, np.uint64), np.empty(count, np.uint64)
    for row in range(len(rows)):
        for tree in range(count):
            nodes[tree], moving[tree] = roots[tree], tree
        n_moving, cells = count, rows[row]
        while n_moving:
            n_left = np.uint64(0)
            for place in range(n_moving):
                at = moving[place]
                node = nodes[at]
                is_above = cells[np.uint64(features[node])] > thresholds[node]
                child = np.uint64(children[(node << one) + np.uint64(is_above)])
                nodes[at], moving[n_left] = child, at
                n_left += np.uint64(np.uint64(children[child << one]) != child)
            n_moving = n_left
        for first in range(0, len(roots), out.shape[1]):
            for output in range(out.shape[1]):
                out[row, output] += values[nodes[first + output]]


@kernel
def sweep(
    bins: Array, roots: Array, features: Array, splits: Array, values: Array, out: Array
) -> None:
    """Put every split to all the rows, which the vector unit does sooner than they could walk.

    ``bins`` is features by rows. A line of ``splits`` has a node's bin, and then its own number and
    its children's, counted from the root.
    """
    nodes, sums = np.empty(bins.shape[1], bins.dtype), np.zeros((out.shape[1], len(out)))
    for tree in range(len(roots)):
        start, end = roots[tree], roots[tree + 1] if tree + 1 < len(roots) else len(values)
        nodes[:] = 0
        for node in range(start, end):
            most, own, left, right = (
                splits[node, 0],
                splits[node, 1],
                splits[node, 2],
                splits[node, 3],
            )
            if left != own:
                line = bins[features[node]]
                for row in range(len(nodes)):
                    child, at = right if line[row] > most else left, nodes[row]
                    nodes[row] = child if at == own else at
        leaves, total = values[start:end], sums[tree % len(sums)]
        for row in range(len(nodes)):
            total[row] += leaves[nodes[row]]
    out += sums.T
