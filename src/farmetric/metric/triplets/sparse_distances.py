"""Distances between pairs of sparse rows under a diagonal metric.

(a − b)² is a² + b² − 2ab, and only the last term is kept for each pair. It has entries just where
both rows do, so it is far smaller than the difference, which has them where either does.
"""

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.metric.triplets.triplet_set import Triplets


class Overlaps:
    """The pairs of a shard's triplets. Distances and slopes are laid out like ``others``."""

    def __init__(self, rows: Rows, triplets: Triplets) -> None:
        self._anchors, self._others = triplets.anchors, triplets.others
        self._squared = rows * rows
        own = rows[self._anchors]
        self._products = sparse.vstack([own * rows[place] for place in self._others.T], "csr")

    def distances(self, squares: Array) -> Array:
        norms = self._squared @ squares
        shared = (self._products @ squares).reshape(self._others.T.shape).T
        distances = norms[self._anchors, None] + norms[self._others] - 2 * shared
        return np.ascontiguousarray(np.maximum(distances, 0))

    def gradient(self, slopes: Array) -> Array:
        """With respect to ``squares``, of the distances weighted by their slopes."""
        n = self._squared.shape[0]
        by_row = np.bincount(self._anchors, slopes.sum(axis=1), n)
        by_row += np.bincount(self._others.ravel(), slopes.ravel(), n)
        own = by_row.astype(slopes.dtype) @ self._squared
        return np.asarray(own - 2 * (slopes.T.ravel() @ self._products))
