"""Kriging weights for a row's nearest rows: K⁻¹k, made to add up to 1.

Unlike weights that only fall with distance, these let neighbours that repeat each other share a
voice, and follow a slope past the last of them. So a weight can be negative.
"""

from dataclasses import dataclass

import numpy as np

from farmetric.arrays import Array
from farmetric.search.jit import kernel
from farmetric.search.threads import SERIAL, Threads, blocks

# The solve is cubic, and farther rows are screened by the nearer ones anyway.
MOST_WEIGHED = 128
# Queries that are solved side by side, one in each lane of the vector unit.
_LANES = 64
# A variance of the local mean that is large enough to leave that mean free.
_FREE_MEAN = 1e4
_TWINS = 2e-3


@dataclass(frozen=True)
class Kernel:
    """The covariance exp(−(scale · d)^power), with noise in units of its fall at d = 1."""

    n_neighbors: int
    scale: float
    power: float
    noise: float

    def __post_init__(self) -> None:
        numbers = np.array([self.n_neighbors, self.scale, self.power, self.noise])
        if not (np.isfinite(numbers).all() and numbers.min() > 0 and self.power <= 2):
            raise ValueError("The settings of the kernel must be finite and positive.")

    def weights(
        self, queries: Array, points: Array, indices: Array, trust: Array, pool: Threads = SERIAL
    ) -> tuple[Array, Array]:
        """The weights of the points at ``indices``, and the variance of each estimate.

        A point's noise is divided by its ``trust``.
        """
        queries, points = (np.require(each, np.float32, ["C", "W"]) for each in (queries, points))
        weights, variances = np.zeros(indices.shape), np.empty(len(indices))
        count, fall = min(indices.shape[1], MOST_WEIGHED), -np.expm1(-(self.scale**self.power))

        def solve(block: slice) -> None:
            near = np.ascontiguousarray(indices[block, :count])
            pairs = np.empty((len(near), count * (count + 1) // 2), np.float32)
            _pair_squares(queries[block], points, near, pairs)
            np.log(pairs, out=pairs)
            pairs *= np.float32(self.power / 2)
            np.exp(pairs, out=pairs)
            pairs *= np.float32(-(self.scale**self.power))
            # The covariance less 1 keeps float32's digits where the kernel is nearly flat.
            np.expm1(pairs, out=pairs)
            noise = self.noise / np.ascontiguousarray(trust[near].T)
            found, explained = _solve(pairs, 1 / fall, 1 / fall + _FREE_MEAN, noise)
            weights[block, :count] = (found / found.sum(axis=0)).T
            variances[block] = np.maximum(1 / fall + _FREE_MEAN - explained, 0) + self.noise

        pool.map(solve, blocks(len(indices), _LANES))
        return weights, variances


@kernel
def _pair_squares(queries: Array, points: Array, indices: Array, out: Array) -> None:
    """For each query, the lower triangle of its neighbours' squared distances, row after row.

    The diagonal holds the squared distances to the query. Differences from the query are taken
    first, so that rounding follows the size of the neighbourhood.
    """
    count, width, least = indices.shape[1], points.shape[1], np.float32(1e-20)
    offsets = np.empty((count, width), np.float32)
    products, norms = np.empty((count, count), np.float32), np.empty(count, np.float32)
    for q in range(len(queries)):
        for i in range(count):
            point, query, offset = points[indices[q, i]], queries[q], offsets[i]
            for c in range(width):
                offset[c] = point[c] - query[c]
        np.dot(offsets, offsets.T, products)
        for i in range(count):
            norms[i] = products[i, i]
            line, row = out[q, i * (i + 1) // 2 :], products[i]
            for j in range(i):
                line[j] = (norms[i] - row[j]) + (norms[j] - row[j])
            # Between near twins the product's rounding would swamp the distance.
            close, has_twin = np.float32(_TWINS) * norms[i], False
            for j in range(i):
                has_twin |= line[j] <= close
            for j in range(i if has_twin else 0):
                if line[j] <= close:
                    line[j] = least
                    for c in range(width):
                        line[j] += (offsets[i, c] - offsets[j, c]) ** 2
            line[i] = max(norms[i], least)


@kernel
def _solve(pairs: Array, gain: float, sill: float, noise: Array) -> tuple[Array, Array]:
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
