"""Define the array types that signatures share, and two conversions between them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

# This is a dense array or a SciPy CSR array, with one row per sample. SciPy ships no types.
Rows: TypeAlias = Any


def as_kernel_array(array: Array) -> Array:
    """Return the array as float32, contiguous and writable, copying it only if necessary.

    Numba would compile a kernel again for any other type or layout.
    """
    array = np.ascontiguousarray(array, np.float32)
    return array if array.flags.writeable else array.copy()


def dense(rows: Rows) -> Array:
    """Return dense or sparse rows as a NumPy array."""
    return np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
