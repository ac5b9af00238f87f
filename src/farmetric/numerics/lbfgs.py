"""Limited-memory BFGS in the point's own precision.

SciPy's works in float64 on a second BLAS, and on a factor of 50,000 numbers its bookkeeping costs
more than the objective does.
"""

from collections import deque

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.fista import Descent, Smooth, Stopping, first_step

_MEMORY = 6


def lbfgs(smooth: Smooth, start: Array, scales: Array, effort: Stopping) -> Descent:
    """Minimise a smooth function whose inverse curvature is roughly proportional to ``scales``."""
    point = start
    value, gradient = smooth(start, True)
    initial = value
    memory: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    step = first_step(start, gradient, value, scales)
    small_gains = 0
    for steps_left in reversed(range(effort.steps)):
        direction = _direction(gradient, step * scales, memory)
        slope, length = _dot(gradient, direction), 1.0
        if not slope < 0:
            break
        for _ in range(20):
            trial = point + length * direction
            reached, new_gradient = smooth(trial, steps_left > 0)
            if reached <= value + 1e-4 * length * slope:
                break
            length *= min(0.5, max(0.1, -0.5 * length * slope / (reached - value - length * slope)))
        else:
            break
        if not steps_left:
            return Descent(trial, reached, initial)
        move, change = trial - point, new_gradient - gradient
        curvature, stiffness = _dot(move, change), _dot(change, change * scales)
        if curvature > 0 and stiffness > 0:
            memory.append((move, change, curvature))
            step = curvature / stiffness
        else:
            memory.clear()
            step *= 2
        small_gains = small_gains + 1 if value - reached <= effort.tol * reached else 0
        point, value, gradient = trial, reached, new_gradient
        if small_gains == 2:
            break
    return Descent(point, value, initial)


def _direction(gradient: Array, scales: Array, memory: deque[tuple[Array, Array, float]]) -> Array:
    direction = -gradient
    shares = []
    for move, change, curvature in reversed(memory):
        shares.append(_dot(move, direction) / curvature)
        direction -= shares[-1] * change
    direction *= scales
    for move, change, curvature in memory:
        direction += (shares.pop() - _dot(change, direction) / curvature) * move
    return direction


def _dot(first: Array, second: Array) -> float:
    return float(np.vdot(first, second))
