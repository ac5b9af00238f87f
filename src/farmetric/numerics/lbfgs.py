"""Minimise a smooth function by limited-memory BFGS, in the precision of the starting point.

SciPy's implementation works in float64 on a second BLAS, and with 50,000 parameters its
bookkeeping costs more than the objective does.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.fista import DescentResult, SmoothFunction, StoppingRule, initial_step_size


class _CurvaturePair(NamedTuple):
    """A pair holds one step's ``move``, the change in the gradient, and their dot product."""

    move: Array
    gradient_change: Array
    curvature: float


def lbfgs(
    smooth: SmoothFunction,
    start: Array,
    scales: Array,
    stopping: StoppingRule,
    *,
    history_size: int = 6,
) -> DescentResult:
    """Minimise a smooth function, beginning at ``start``.

    ``scales`` is a diagonal preconditioner, roughly proportional to the inverse of the Hessian's
    diagonal. The last ``history_size`` steps refine it.
    """
    point = start
    value, gradient = smooth(start, True)
    initial_value = value
    history: deque[_CurvaturePair] = deque(maxlen=history_size)
    step_size = initial_step_size(start, gradient, value, scales)
    n_small_decreases = 0
    for iteration in range(stopping.steps):
        is_last = iteration == stopping.steps - 1
        direction = _search_direction(gradient, step_size * scales, history)
        slope = _dot(gradient, direction)
        if not slope < 0:
            break
        accepted = _line_search(smooth, point, value, direction, slope, needs_gradient=not is_last)
        if accepted is None:
            break
        new_point, new_value, new_gradient = accepted
        if is_last:
            return DescentResult(new_point, new_value, initial_value)

        move = new_point - point
        gradient_change = new_gradient - gradient
        curvature = _dot(move, gradient_change)
        squared_change = _dot(gradient_change, gradient_change * scales)
        if curvature > 0 and squared_change > 0:
            history.append(_CurvaturePair(move, gradient_change, curvature))
            step_size = curvature / squared_change
        else:
            # The function is not convex here, so start afresh with a longer gradient step.
            history.clear()
            step_size *= 2

        is_small_decrease = value - new_value <= stopping.tol * new_value
        n_small_decreases = n_small_decreases + 1 if is_small_decrease else 0
        point = new_point
        value = new_value
        gradient = new_gradient
        if n_small_decreases == 2:
            break
    return DescentResult(point, value, initial_value)


def _line_search(
    smooth: SmoothFunction,
    point: Array,
    value: float,
    direction: Array,
    slope: float,
    *,
    needs_gradient: bool,
    max_trials: int = 20,
    sufficient_decrease: float = 1e-4,
) -> tuple[Array, float, Array] | None:
    """Backtrack along ``direction`` until the Armijo condition holds.

    Return the accepted point with its value and gradient, or None if no trial passes.
    """
    length = 1.0
    for _ in range(max_trials):
        trial = point + length * direction
        trial_value, trial_gradient = smooth(trial, needs_gradient)
        if trial_value <= value + sufficient_decrease * length * slope:
            return trial, trial_value, trial_gradient
        # Aim for the minimum of the parabola through the two values and the slope.
        shrinkage = -0.5 * length * slope / (trial_value - value - length * slope)
        length *= min(0.5, max(0.1, shrinkage))
    return None


def _search_direction(gradient: Array, scales: Array, history: deque[_CurvaturePair]) -> Array:
    """Multiply the negative gradient by the inverse Hessian estimate, by the two-loop recursion."""
    direction = -gradient
    coefficients = []
    for move, gradient_change, curvature in reversed(history):
        coefficient = _dot(move, direction) / curvature
        coefficients.append(coefficient)
        direction -= coefficient * gradient_change
    direction *= scales
    for move, gradient_change, curvature in history:
        correction = _dot(gradient_change, direction) / curvature
        direction += (coefficients.pop() - correction) * move
    return direction


def _dot(first: Array, second: Array) -> float:
    return float(np.vdot(first, second))
