"""Blend a prediction with the targets of the stored rows that duplicate the row.

A duplicate equals the row in every kept column. The parts are tuned on rows that have none. Where a
table's rows recur, a duplicate says more than any other neighbour, so it gets a vote of its own.
"""

from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.array_checks import are_indices, require
from farmetric._core.arrays import Array, Indices
from farmetric.predictor.query import DUPLICATE_DISTANCE, Query
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class DuplicateVote:
    """The vote shrinks the mean target of a row's duplicates towards the stack's prediction.

    Attributes
    ----------
    prior : float
        The weight of the stack's prediction, as a number of duplicates.
    counts : ndarray of shape (n_stored_rows,)
        How many identical training rows each stored row represents.
    """

    prior: float
    counts: Indices

    def duplicate_counts(self, query: Query) -> Array:
        """Return the count of each neighbour that is a duplicate, and 0 for the other neighbours.

        The result has the shape of ``query.neighbours``.
        """
        # The search's distances can be off by more than `DUPLICATE_DISTANCE`, but not by 100 times
        # as much. So only the neighbours within that margin are measured exactly.
        is_candidate = query.distances < 100 * DUPLICATE_DISTANCE
        n_candidates = int(is_candidate.sum(axis=1).max())
        is_duplicate = np.zeros(query.neighbours.shape, bool)
        is_duplicate[:, :n_candidates] = query.are_duplicates(n_candidates)
        return np.asarray(is_duplicate * self.counts[query.neighbours])

    def update(self, predictions: Array, target: Target, neighbours: Array, counts: Array) -> Array:
        """Average each prediction with its ``neighbours``' targets, weighted by ``counts``."""
        return target.with_duplicates(predictions, self.prior, neighbours, counts)

    def keeping_rows(self, rows: Array) -> "DuplicateVote":
        """Return the vote for a model that keeps only these of its stored rows."""
        return replace(self, counts=self.counts[rows].clip(0, len(rows)))

    def extended(self, n_rows: int) -> "DuplicateVote":
        """Return the vote for a model that stores ``n_rows`` more rows, each with a count of 1."""
        return replace(self, counts=np.append(self.counts, np.ones(n_rows, self.counts.dtype)))

    def check(self, target: Target) -> None:
        """Raise a ValueError if, as loaded, the vote does not fit the stored rows."""
        n_rows = len(target.values)
        has_valid_counts = are_indices(self.counts, n_rows + 1, n_rows)
        require(0 < self.prior < np.inf and has_valid_counts, "the counts of the duplicates")
