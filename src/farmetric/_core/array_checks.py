"""What a record asks of its arrays, since a model file can hold anything.

The compiled search checks no bounds, and NumPy would broadcast or wrap round many a wrong shape
or index into a wrong answer.
"""

from typing import Any

import numpy as np

from farmetric._core.arrays import Array


def are_indices(array: Array, limit: int, length: int) -> bool:
    plausible = array.dtype.kind == "i" and array.shape == (length,)
    return plausible and bool(((array >= 0) & (array < limit)).all())


def is_finite(array: Array, *shape: int) -> bool:
    return array.shape == shape and bool(np.isfinite(array).all())


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} do not fit the rest of the model")
