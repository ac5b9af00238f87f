"""This module computes distances between sparse rows under a diagonal metric.

(a − b)² is a² + b² − 2ab, and only the product ab is stored for each pair. It has entries where
both rows do, so it is far smaller than the difference, which has them where either does.
"""

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.metric.triplets.triplet_set import Triplets


class SparsePairs:
    """This caches the elementwise products of the pairs of rows in some triplets.

    Distances and slopes have the shape of `Triplets.others`.
    """

    def __init__(self, rows: Rows, triplets: Triplets) -> None:
        self._anchors = triplets.anchors
        self._others = triplets.others
        self._squared_rows = rows * rows
        anchor_rows = rows[self._anchors]
        # There is one row for each pair, ordered by slot and then by anchor.
        products_by_slot = [anchor_rows * rows[indices] for indices in self._others.T]
        self._products = sparse.vstack(products_by_slot, "csr")

    def distances(self, diagonal: Array) -> Array:
        """Return each pair's squared distance: Equation 3 at M = I, if the diagonal is w²."""
        norms = self._squared_rows @ diagonal
        inner_products = (self._products @ diagonal).reshape(self._others.T.shape).T
        distances = norms[self._anchors, None] + norms[self._others] - 2 * inner_products
        return np.ascontiguousarray(np.maximum(distances, 0))

    def gradient(self, slopes: Array) -> Array:
        """Return the gradient of Σ slope × distance with respect to the diagonal."""
        n_rows = self._squared_rows.shape[0]
        slope_by_row = np.bincount(self._anchors, slopes.sum(axis=1), n_rows)
        slope_by_row += np.bincount(self._others.ravel(), slopes.ravel(), n_rows)
        from_norms = slope_by_row.astype(slopes.dtype) @ self._squared_rows
        from_products = slopes.T.ravel() @ self._products
        return np.asarray(from_norms - 2 * from_products)
