"""Test whether two columns act on a target through their product.

A column is given as one or more centred *coordinates*, such as its value and some smooth functions
of it. For a pair of columns, the statistic sums the squared covariances of the target's residuals
with the products of their coordinates, each over its own variance. Without an interaction that is
about a χ². Two matrix products give it for all the pairs at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from farmetric._core.arrays import Array


@dataclass(frozen=True)
class InteractionTest:
    """The test's time grows with the rows and the square of the columns, so it has a budget.

    Attributes
    ----------
    level : float
        The chance of any false discovery, among all the pairs.
    max_pairs : int
        A table with more pairs to test is not tested. It allows all those of 2,000 columns.
    budget : float
        The rows times the pairs of coordinates times the directions of the target. Rows are sampled
        to keep within it, and then the weaker directions of several outputs are left out.
    max_directions : int
    """

    level: float = 0.01
    max_pairs: int = 4_000_000
    budget: float = 1e10
    max_directions: int = 10

    def affordable_rows(self, n_pairs: int) -> int:
        """Return how many rows to test so many pairs of coordinates on."""
        return int(self.budget / n_pairs)

    def find_partners(
        self,
        coordinates: Array,
        columns: Array,
        residuals: Array,
        tested: Array,
        design_effects: Array | None = None,
    ) -> Array:
        """Return the column with which each tested one interacts most, or -1 if none does clearly.

        Parameters
        ----------
        coordinates : ndarray of shape (n_rows, n_coordinates)
        columns : ndarray of shape (n_coordinates,)
            The column of each coordinate, in ascending order.
        residuals : ndarray of shape (n_rows, n_outputs)
            What is left to explain of the target, centred.
        tested : ndarray
            The ascending columns to test, each against all the others.
        design_effects : ndarray of shape (n_columns,), optional
            Where rows are correlated, a statistic is divided by the smaller of its two columns'.
        """
        partners = np.full(len(tested), -1)
        is_tested = np.isin(columns, tested)
        if not is_tested.any():
            return partners
        left, left_dof = _whiten(coordinates[:, is_tested], columns[is_tested])
        n_pairs = int(is_tested.sum()) * len(columns)
        n_directions = np.clip(self.affordable_rows(n_pairs) // len(left), 1, self.max_directions)

        squares = np.zeros((left.shape[1], len(columns)), np.float32)
        right_dof = np.zeros(1, int)
        for residual in _leading_directions(residuals, n_directions).T:
            right, dof = _whiten(coordinates * residual[:, None], columns)
            # Each product has its own variance, or two rare values that meet in a few rows count.
            variances = np.maximum((left * left).T @ (right * right), 1 / len(left))
            squares += (left.T @ right) ** 2 / variances
            right_dof = right_dof + dof

        left_columns, left_starts = np.unique(columns[is_tested], return_index=True)
        right_columns, right_starts = np.unique(columns, return_index=True)
        statistics = np.add.reduceat(np.add.reduceat(squares, left_starts), right_starts, axis=1)
        statistics[left_columns[:, None] == right_columns] = 0
        if design_effects is not None:
            statistics /= np.minimum.outer(
                design_effects[left_columns], design_effects[right_columns]
            )
        dof = np.maximum(np.outer(left_dof, right_dof), 1)
        # Wilson and Hilferty's normal approximation ranks the pairs sooner than their p-values.
        best = ((np.cbrt(statistics / dof) - 1 + 2 / (9 * dof)) * np.sqrt(dof)).argmax(axis=1)
        rows = np.arange(len(best))
        p_values = special.chdtrc(dof[rows, best], statistics[rows, best])
        is_clear = p_values * statistics.size <= self.level
        partners[tested.searchsorted(left_columns[is_clear])] = right_columns[best[is_clear]]
        return partners


def _leading_directions(residuals: Array, count: int) -> Array:
    """Project several outputs on the uncorrelated directions in which most is left to explain."""
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    n_useful = max(1, int(np.sum(variances > 1e-6 * variances[-1])))
    return np.asarray(residuals @ axes[:, ::-1][:, : min(count, n_useful)], np.float32)


def _whiten(coordinates: Array, columns: Array, *, tolerance: float = 1e-8) -> tuple[Array, Array]:
    """Make each column's coordinates orthonormal, and count those that are not then zero."""
    _, starts, widths = np.unique(columns, return_index=True, return_counts=True)
    norms = np.sqrt(np.einsum("ij,ij->j", coordinates, coordinates))
    whitened = np.asarray(coordinates / np.where(norms > 0, norms, 1), np.float32)
    ranks = (norms[starts] > 0).astype(int)
    for number in np.flatnonzero(widths > 1):
        span = slice(starts[number], starts[number] + widths[number])
        block = coordinates[:, span].astype(np.float64)
        eigenvalues, axes = np.linalg.eigh(block.T @ block)
        is_nonzero = eigenvalues > tolerance * eigenvalues[-1]
        whitened[:, span] = block @ (axes / np.sqrt(np.where(is_nonzero, eigenvalues, np.inf)))
        ranks[number] = is_nonzero.sum()
    return whitened, ranks
