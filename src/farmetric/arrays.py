"""Names for the array types that the signatures share."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# A dense array or a SciPy CSR array with one row a sample. SciPy ships no types.
Rows: TypeAlias = Any
