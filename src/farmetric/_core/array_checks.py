"""Validate the arrays of a fitted record, since a model file can hold anything.

The compiled search checks no bounds, and NumPy would silently broadcast a wrong shape or wrap a
negative index into a wrong answer.
"""

from typing import Any

import numpy as np

from farmetric._core.arrays import Array


def are_indices(array: Array, limit: int, length: int) -> bool:
    """Tell whether the array is a vector of ``length`` signed integers in ``range(limit)``."""
    if array.dtype.kind != "i" or array.shape != (length,):
        return False
    return bool(((array >= 0) & (array < limit)).all())


def is_finite(array: Array, *shape: int) -> bool:
    """Tell whether the array has this shape and holds neither NaN nor infinity."""
    return array.shape == shape and bool(np.isfinite(array).all())


def require(condition: Any, subject: str) -> None:
    """Raise a `ValueError` about ``subject``, a plural such as "the trees", if a check failed."""
    if not condition:
        raise ValueError(f"{subject} do not fit the rest of the model")
