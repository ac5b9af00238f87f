"""These NumPy versions of `kriging_kernels` predict a few rows without waiting for Numba."""

import numpy as np

from farmetric._core.arrays import Array


def pair_squares(
    queries: Array, points: Array, neighbours: Array, rounding: float, min_square: float, out: Array
) -> None:
    """Fill ``out`` with packed squared distances, as `kriging_kernels.pair_squares` does."""
    offsets = np.subtract(points[neighbours], queries[:, None], dtype=np.float64)
    to_query = np.vecdot(offsets, offsets)
    i, j = np.tril_indices(neighbours.shape[1])
    squares = to_query[:, i] + to_query[:, j] - 2 * (offsets @ offsets.mT)[:, i, j]
    squares = np.where(squares > rounding * to_query[:, i] + min_square, squares, min_square)
    squares[:, i == j] = np.maximum(to_query, min_square)
    out[:] = squares


def solve(pairs: Array, gain: float, sill: float, noise: Array) -> tuple[Array, Array]:
    """Return K⁻¹k and kᵀK⁻¹k by a Cholesky factorisation, as `kriging_kernels.solve` does."""
    n_neighbors = len(noise)
    i, j = np.tril_indices(n_neighbors)
    factor = np.zeros((n_neighbors, n_neighbors, len(pairs)))
    factor[i, j] = sill + gain * pairs.T.astype(np.float64)
    # The diagonal of the pairs holds k.
    diagonal = np.arange(n_neighbors)
    solution = factor[diagonal, diagonal]
    inverse_diagonal = np.zeros_like(noise)

    # Factorise K column by column, and substitute forwards on the way.
    for c in range(n_neighbors):
        row = factor[c, :c]
        pivot = sill + noise[c] - np.sum(row * row, axis=0)
        np.power(pivot, -0.5, out=inverse_diagonal[c], where=pivot > noise[c] / 2)
        factor[c + 1 :, c] -= np.sum(factor[c + 1 :, :c] * row, axis=1)
        factor[c + 1 :, c] *= inverse_diagonal[c]
        solution[c] = (solution[c] - np.sum(row * solution[:c], axis=0)) * inverse_diagonal[c]
    explained = np.sum(solution * solution, axis=0)

    # Substitute backwards.
    for c in reversed(range(n_neighbors)):
        solution[c] *= inverse_diagonal[c]
        solution[:c] -= factor[c, :c] * solution[c]
    return solution, explained
