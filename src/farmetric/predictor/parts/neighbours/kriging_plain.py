"""The functions of `kriging_kernels` in NumPy, which answer a few rows before Numba has loaded."""

import numpy as np

from farmetric._core.arrays import Array


def pair_squares(
    queries: Array, points: Array, indices: Array, rounding: float, least: float, out: Array
) -> None:
    offsets = np.subtract(points[indices], queries[:, None], dtype=np.float64)
    norms, (i, j) = np.vecdot(offsets, offsets), np.tril_indices(indices.shape[1])
    squares = norms[:, i] + norms[:, j] - 2 * (offsets @ offsets.mT)[:, i, j]
    squares = np.where(squares > rounding * norms[:, i] + least, squares, least)
    squares[:, i == j] = np.maximum(norms, least)
    out[:] = squares


def solve(pairs: Array, gain: float, sill: float, noise: Array) -> tuple[Array, Array]:
    count, (i, j) = len(noise), np.tril_indices(len(noise))
    factor = np.zeros((count, count, len(pairs)))
    factor[i, j] = sill + gain * pairs.T.astype(np.float64)
    solved, reciprocals = factor[i[i == j], j[i == j]], np.zeros_like(noise)
    for c in range(count):
        row = factor[c, :c]
        pivot = sill + noise[c] - np.sum(row * row, axis=0)
        np.power(pivot, -0.5, out=reciprocals[c], where=pivot > noise[c] / 2)
        factor[c + 1 :, c] -= np.sum(factor[c + 1 :, :c] * row, axis=1)
        factor[c + 1 :, c] *= reciprocals[c]
        solved[c] = (solved[c] - np.sum(row * solved[:c], axis=0)) * reciprocals[c]
    explained = np.sum(solved * solved, axis=0)
    for c in reversed(range(count)):
        solved[c] *= reciprocals[c]
        solved[:c] -= factor[c, :c] * solved[c]
    return solved, explained
