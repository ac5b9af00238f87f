"""Adam, for a loss that is seen through a different block of rows at each step."""

from collections.abc import Callable

import numpy as np

from farmetric._core.arrays import Array

# Short memories, since a whole descent is about a hundred steps.
_MOMENTUM, _SMOOTHING = 0.8, 0.98


def adam(gradient: Callable[[Array, int], Array], start: Array, rates: Array, steps: int) -> Array:
    """Descend along ``gradient(point, step)``. In the second half the rates fall to zero."""
    point, mean, square = start, np.zeros_like(start), np.zeros_like(start)
    for step in range(steps):
        slope = gradient(point, step)
        mean += (1 - _MOMENTUM) * (slope - mean)
        square += (1 - _SMOOTHING) * (slope * slope - square)
        unbiased = (1 - _SMOOTHING ** (step + 1)) ** 0.5 / (1 - _MOMENTUM ** (step + 1))
        pace = min(1, 2 * (1 - step / steps)) * unbiased
        point = point - pace * rates * mean / (np.sqrt(square) + 1e-9)
    return point
