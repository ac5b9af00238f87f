"""Accelerated proximal gradient with backtracking, restarted whenever the objective would rise.

The step in w is not convex, so the restart is what guarantees descent. A step costs one evaluation
and not two: the gradient at the point ahead is extrapolated from the last two, which is exact
wherever the loss is quadratic, and a trial is kept only if the objective itself has fallen.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array

# The value at a point and, if the flag is set, the gradient.
Smooth = Callable[[Array, bool], tuple[float, Array]]


@dataclass(frozen=True)
class Stopping:
    """Stop after ``steps``, or once a step gains less than ``tol`` of the objective."""

    steps: int
    tol: float


@dataclass(frozen=True)
class Descent:
    point: Array
    objective: float
    # The objective at the start.
    initial: float


def first_step(start: Array, gradient: Array, objective: float, scales: Array | float) -> float:
    """A step that aims at a tenth of the objective, and moves the point by under half its size.

    A solve starts near its end, where a longer trial overshoots and costs one or two evaluations.
    """
    size = float(np.sqrt(np.sum(start**2 / scales))) or 1.0
    slope = max(float(np.sqrt(np.sum(gradient**2 * scales))), 0.2 * objective / size, 1e-15)
    return min(0.5 * size / slope, 0.1 * (abs(objective) or 1.0) / slope**2)


def fista(
    smooth: Smooth,
    penalty: Callable[[Array], float],
    prox: Callable[[Array, float], Array],
    start: Array,
    scales: Array | float,
    effort: Stopping,
) -> Descent:
    """Minimise ``smooth + penalty``.

    Each coordinate's step is the common step times its entry in ``scales``, and
    ``prox(point, step)`` has to apply the same scaling.
    """
    point = start
    value, gradient = smooth(start, True)
    objective = initial = value + penalty(start)
    # The slope of the whole objective, which a short step reveals where the prox blocks or pulls.
    short = 0.01 * first_step(start, gradient, objective, scales)
    slope = (start - prox(start - short * scales * gradient, short)) / (short * scales)
    step = first_step(start, slope, objective, scales)
    # Where the loss is flat every step passes, and would grow until it overflowed.
    longest = float(np.finfo(start.dtype).max) / (4 * max(1.0, float(np.max(scales))))
    ahead, value_ahead, gradient_ahead = point, value, gradient
    momentum, small_gains = 0, 0
    for count in range(effort.steps):
        for attempt in range(40):
            step = min(step, longest)
            trial = prox(ahead - step * scales * gradient_ahead, step)
            reached, new_gradient = smooth(trial, count < effort.steps - 1)
            move = trial - ahead
            room = float(np.sum(move**2 / scales)) / (2 * step)
            excess = reached - value_ahead - float(np.vdot(gradient_ahead, move))
            gain = objective - (reached + penalty(trial))
            too_long = not excess <= room + 4 * np.finfo(start.dtype).eps * abs(value)
            # The curvature just seen says how long the next step can be.
            if too_long:
                step *= max(0.1, min(0.7, 0.9 * room / excess))
            else:
                step *= 2.0 if excess <= 0.25 * room else max(1.0, 0.5 * room / excess)
            if gain > 0 or not (too_long or momentum > 1):
                break
            if attempt or not too_long:
                ahead, value_ahead, gradient_ahead, momentum = point, value, gradient, 0
        if not gain > 0:
            break
        share = momentum / (momentum + 3)
        ahead = trial + share * (trial - point)
        gradient_ahead = new_gradient + share * (new_gradient - gradient)
        value_ahead = reached + float(np.vdot(new_gradient + gradient_ahead, ahead - trial)) / 2
        point, value, gradient = trial, reached, new_gradient
        objective, momentum = objective - gain, momentum + 1
        small_gains = small_gains + 1 if gain <= effort.tol * objective else 0
        if small_gains == 2:
            break
    return Descent(point, objective, initial)
