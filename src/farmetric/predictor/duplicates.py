"""Stored rows that equal a new row in every kept column, as further evidence of its target.

The parts are tuned for a row that has no twin. Where a table's rows recur, a twin says more than
any neighbour, and this adds it.
"""

from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.array_checks import are_indices, require
from farmetric._core.arrays import Array, Indices
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target

# Neighbours are about 1 apart, so a smaller distance is rounding.
SAME_PLACE = 1e-3


@dataclass(frozen=True, eq=False)
class DuplicateVote:
    """The parts' prediction counts as ``prior`` twins. A stored row stands for ``counts`` rows."""

    prior: float
    counts: Indices

    def found(self, query: Query) -> Array:
        """Rows by their neighbours: as how many twins each counts."""
        # The search's own distances can be off by more than `SAME_PLACE`, but not by this much.
        width = int((query.distances < 100 * SAME_PLACE).sum(axis=1).max())
        is_twin = np.zeros(query.neighbours.shape, bool)
        is_twin[:, :width] = query.nearest_distances(width) < SAME_PLACE
        return np.asarray(is_twin * self.counts[query.neighbours])

    def update(self, predictions: Array, target: Target, neighbours: Array, counts: Array) -> Array:
        """The mean of each prediction and of its twins' targets."""
        return target.with_duplicates(predictions, self.prior, neighbours, counts)

    def extended(self, n_rows: int) -> "DuplicateVote":
        return replace(self, counts=np.append(self.counts, np.ones(n_rows, self.counts.dtype)))

    def check(self, target: Target) -> None:
        count = len(target.values)
        require(0 < self.prior < np.inf and are_indices(self.counts, count + 1, count), "the twins")
