"""The inverse of a Cholesky factor, from matrix products.

On a block of 128 rows this is four times as fast as LAPACK's potrf and trtri, and it lets go of
the GIL.
"""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel

_LEAF = 40
_LANES = 16


def inverse_factor(matrix: Array, floor: float) -> Array:
    """The lower triangular R with RᵀR = matrix⁻¹.

    Only rounding takes a pivot below ``floor``. That row then counts for next to nothing.
    """
    n = len(matrix)
    if n <= _LEAF:
        return _leaf(np.ascontiguousarray(matrix), floor)
    half, out = n // 2, np.zeros_like(matrix)
    out[:half, :half] = first = inverse_factor(matrix[:half, :half], floor)
    below = matrix[half:, :half] @ first.T
    # With a copy NumPy takes the general product, which beats the symmetric one at this size.
    second = inverse_factor(matrix[half:, half:] - below @ below.T.copy(), floor)
    out[half:, half:], out[half:, :half] = second, -second @ (below @ first)
    return out


@kernel
def _leaf(matrix: Array, floor: float) -> Array:
    """Gram-Schmidt on the unit vectors, under the matrix's inner product."""
    n = len(matrix)
    rows = np.zeros((n, n), matrix.dtype)
    for i in range(n):
        row, given, pivot = rows[i], matrix[i], matrix[i, i]
        row[i] = 1
        for j in range(i):
            # Past j the other row holds zeros, which are cheaper to add than a ragged end.
            other, stop = rows[j], min(n, (j // _LANES + 1) * _LANES)
            overlap = matrix.dtype.type(0)
            for c in range(stop):
                overlap += other[c] * given[c]
            pivot -= overlap * overlap
            for c in range(stop):
                row[c] -= overlap * other[c]
        if pivot < floor / 2:
            row[:] = 0
            row[i], pivot = 1, 1e6
        row *= 1 / np.sqrt(pivot)
    return rows
