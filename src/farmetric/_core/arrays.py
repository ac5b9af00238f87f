"""Names for the array types that the signatures share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

# A dense array or a SciPy CSR array with one row a sample. SciPy ships no types.
Rows: TypeAlias = Any


def for_kernel(array: Array) -> Array:
    """As float32, contiguous and writable, since any other layout would be compiled anew."""
    array = np.ascontiguousarray(array, np.float32)
    return array if array.flags.writeable else array.copy()


def dense(rows: Rows) -> Array:
    return np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
