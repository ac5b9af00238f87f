"""From the caller's numbers to the standardised ones that shards hold."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows


@dataclass(frozen=True)
class Scaling:
    """``(rows[:, inputs] - centre) / scale``, cut off at ``limit`` either way."""

    # The columns that are not constant.
    inputs: Array
    centre: Array
    scale: Array
    limit: float
    dtype: type

    def apply(self, rows: Rows) -> Rows:
        """The arithmetic is float64: float32 would lose a timestamp's seconds to its offset."""
        if len(self.inputs) < rows.shape[1]:
            rows = rows[:, self.inputs]
        if not sparse.issparse(rows):
            values = np.subtract(rows, self.centre, dtype=np.float64)
            values /= self.scale
            return np.clip(values, -self.limit, self.limit, out=values).astype(self.dtype, "C")
        # Moving a column changes no distance, so only those without zeros are centred.
        rows = sparse.csr_array(rows, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        zero = np.clip(-self.centre / self.scale, -self.limit, self.limit)
        zero[np.bincount(rows.indices, minlength=len(zero)) == rows.shape[0]] = 0
        scores = (rows.data - self.centre[rows.indices]) / self.scale[rows.indices]
        rows.data = np.clip(scores, -self.limit, self.limit) - zero[rows.indices]
        return rows.astype(self.dtype)
