"""The compiled steps of kriging. `kriging_plain` has the same functions in NumPy."""

import numpy as np

from farmetric.arrays import Array
from farmetric.search.jit import kernel


@kernel
def pair_squares(
    queries: Array, points: Array, indices: Array, rounding: float, least: float, out: Array
) -> None:
    """For each query, the lower triangle of its neighbours' squared distances, row after row.

    The diagonal holds the squared distances to the query. Differences from the query are taken
    first, so that rounding follows the size of the neighbourhood.
    """
    count, width = indices.shape[1], points.shape[1]
    offsets, products, norms = np.empty((count, width)), np.empty((count, count)), np.empty(count)
    for q in range(len(queries)):
        for i in range(count):
            point, query, offset = points[indices[q, i]], queries[q], offsets[i]
            for c in range(width):
                offset[c] = np.float64(point[c]) - query[c]
        np.dot(offsets, offsets.T, products)
        for i in range(count):
            norms[i] = products[i, i]
            line, row = out[q, i * (i + 1) // 2 :], products[i]
            for j in range(i):
                square = norms[i] + norms[j] - 2 * row[j]
                line[j] = square if square > rounding * norms[i] + least else least
            line[i] = max(norms[i], least)


@kernel
def solve(pairs: Array, gain: float, sill: float, noise: Array) -> tuple[Array, Array]:
    """K⁻¹k and kᵀK⁻¹k by Cholesky's method, where a covariance is ``sill + gain * pair``.

    The last axis runs over the queries, which vectorises where one short system would not.
    """
    count, lanes = noise.shape
    factor, solved = np.empty((pairs.shape[1], lanes)), np.empty((count, lanes))
    rest, explained = np.empty(lanes), np.zeros(lanes)
    for entry in range(pairs.shape[1]):
        for q in range(lanes):
            factor[entry, q] = sill + gain * pairs[q, entry]
    for i in range(count):
        row = i * (i + 1) // 2
        for j in range(i):
            other = j * (j + 1) // 2
            for q in range(lanes):
                rest[q] = factor[row + j, q]
            _subtract(rest, factor, row, factor, other, j)
            for q in range(lanes):
                factor[row + j, q] = rest[q] * factor[other + j, q]
        for q in range(lanes):
            rest[q], solved[i, q] = sill + noise[i, q], factor[row + i, q]
        _subtract(rest, factor, row, factor, row, i)
        _subtract(solved[i], factor, row, solved, 0, i)
        for q in range(lanes):
            # The diagonal is kept as its reciprocal. Only rounding takes a pivot below the noise,
            # and that neighbour, which adds nothing to the nearer ones, is then left out.
            factor[row + i, q] = 1 / np.sqrt(rest[q]) if rest[q] > noise[i, q] / 2 else 0
            solved[i, q] *= factor[row + i, q]
            explained[q] += solved[i, q] ** 2
    for i in range(count - 1, -1, -1):
        row = i * (i + 1) // 2
        for q in range(lanes):
            solved[i, q] *= factor[row + i, q]
        for c in range(i):
            for q in range(lanes):
                solved[c, q] -= factor[row + c, q] * solved[i, q]
    return solved, explained


@kernel
def _subtract(out: Array, left: Array, first: int, right: Array, second: int, count: int) -> None:
    """Take the products of ``count`` rows, from ``first`` and ``second`` on, away from ``out``.

    Four rows a pass spare three of four stores, and unsigned indices the check for negative ones.
    """
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for c in range(0, count - 3, 4):
        a, b = np.uint64(first + c), np.uint64(second + c)
        for q in range(len(out)):
            out[q] -= (
                left[a, q] * right[b, q]
                + left[a + one, q] * right[b + one, q]
                + left[a + two, q] * right[b + two, q]
                + left[a + three, q] * right[b + three, q]
            )
    for c in range(count - count % 4, count):
        a, b = np.uint64(first + c), np.uint64(second + c)
        for q in range(len(out)):
            out[q] -= left[a, q] * right[b, q]
