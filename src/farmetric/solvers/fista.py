"""Accelerated proximal gradient with backtracking, restarted whenever the objective would rise.

The step in w is not convex, so the restart is what guarantees descent.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from farmetric.arrays import Array

# The value at a point and, if the flag is set, the gradient.
Smooth = Callable[[Array, bool], tuple[float, Array]]


@dataclass(frozen=True)
class Effort:
    """Stop after ``steps``, or once a step gains less than ``tol`` of the objective."""

    steps: int
    tol: float


@dataclass(frozen=True)
class Descent:
    point: Array
    objective: float


def fista(
    smooth: Smooth,
    penalty: Callable[[Array], float],
    prox: Callable[[Array, float], Array],
    start: Array,
    scales: Array | float,
    effort: Effort,
) -> Descent:
    """Minimise ``smooth + penalty``.

    Each coordinate's step is the common step times its entry in ``scales``, and
    ``prox(point, step)`` has to apply the same scaling.
    """
    point = ahead = start
    value, gradient = smooth(start, True)
    objective = value + penalty(start)
    # The first trial moves the point by a fraction of its size. Backtracking corrects the guess.
    size = float(np.sqrt(np.sum(start**2 / scales))) or 1.0
    step = 0.5 * size / max(float(np.sqrt(np.sum(gradient**2 * scales))), objective / size, 1e-30)
    # Where the loss is flat every step passes, and would grow until it overflowed.
    longest = float(np.finfo(start.dtype).max) / (4 * max(1.0, float(np.max(scales))))
    momentum, calm = 0, 0
    for count in range(effort.steps):
        step = min(step, longest)
        if count:
            value, gradient = smooth(ahead, True)
        for _ in range(40):
            trial = prox(ahead - step * scales * gradient, step)
            move = trial - ahead
            room = float(np.sum(move**2 / scales)) / (2 * step)
            reached = smooth(trial, False)[0]
            excess = reached - value - float(np.vdot(gradient, move))
            if excess <= room + 4 * np.finfo(start.dtype).eps * abs(value):
                break
            step *= max(0.1, min(0.7, 0.9 * room / excess))
        gain = objective - (reached + penalty(trial))
        if not gain > 0:
            if momentum <= 1:
                break
            ahead, momentum = point, 0
            continue
        ahead = trial + momentum / (momentum + 3) * (trial - point)
        point, objective, momentum = trial, objective - gain, momentum + 1
        calm = calm + 1 if gain <= effort.tol * objective else 0
        if calm == 2:
            break
        # The curvature just seen says how much longer the next step can be.
        step *= 2.0 if excess <= 0.25 * room else max(1.0, 0.5 * room / excess)
    return Descent(point, objective)
