"""Minimise a penalised loss by accelerated proximal gradient descent (FISTA) with backtracking.

The momentum restarts whenever the objective would rise. The problem in the feature weights is not
convex, so the restart is what guarantees descent.

An iteration costs one evaluation of the loss, not two. The gradient at the look-ahead point is
extrapolated from the last two gradients, which is exact wherever the loss is quadratic, and a trial
point is accepted only if the objective itself has fallen.

`lbfgs` shares the types of this module and its choice of a first step size.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array

# Given a point and a flag, this returns the value and the gradient. If the flag is false, the
# gradient is not needed, and need not be computed.
SmoothFunction = Callable[[Array, bool], tuple[float, Array]]


@dataclass(frozen=True)
class StoppingRule:
    """Stop after ``steps`` iterations, or after two in a row of little progress.

    Progress is little if the objective falls by no more than the fraction ``tol``.
    """

    steps: int
    tol: float


@dataclass(frozen=True)
class DescentResult:
    """An optimiser returns its final point, the objective there, and that at the start."""

    point: Array
    objective: float
    initial_objective: float


@dataclass(slots=True)
class _Iterate:
    """An iterate is a point with the value and the gradient of the smooth loss there."""

    point: Array
    loss: float
    gradient: Array


def initial_step_size(
    start: Array, gradient: Array, objective: float, scales: Array | float
) -> float:
    """Return a step size that aims to lower the objective by a tenth.

    It moves the point by at most half its norm. A solve usually starts near its solution, where a
    longer trial overshoots and wastes one or two evaluations.
    """
    point_norm = float(np.sqrt(np.sum(start**2 / scales))) or 1.0
    gradient_norm = float(np.sqrt(np.sum(gradient**2 * scales)))
    slope = max(gradient_norm, 0.2 * objective / point_norm, 1e-15)
    step_to_half_the_norm = 0.5 * point_norm / slope
    step_to_gain_a_tenth = 0.1 * (abs(objective) or 1.0) / slope**2
    return min(step_to_half_the_norm, step_to_gain_a_tenth)


def fista(
    smooth: SmoothFunction,
    penalty: Callable[[Array], float],
    prox: Callable[[Array, float], Array],
    start: Array,
    scales: Array | float,
    stopping: StoppingRule,
    *,
    max_trials: int = 40,
) -> DescentResult:
    """Minimise ``smooth + penalty``, beginning at ``start``.

    ``scales`` is a diagonal preconditioner: each coordinate's step size is the common step size
    times its scale. The penalty's proximal operator ``prox(point, step_size)`` has to apply the
    same scaling. The descent ends early if a line search fails, after at most ``max_trials``.
    """
    current = _Iterate(start, *smooth(start, True))
    initial_objective = current.loss + penalty(start)
    objective = initial_objective
    step_size = _initial_proximal_step_size(prox, current, objective, scales)
    limits = np.finfo(start.dtype)
    # Where the loss is flat every step passes, and the step size would grow until it overflowed.
    max_step_size = float(limits.max) / (4 * max(1.0, float(np.max(scales))))

    ahead = current
    steps_since_restart = 0
    n_small_decreases = 0
    for iteration in range(stopping.steps):
        needs_gradient = iteration < stopping.steps - 1
        for attempt in range(max_trials):
            step_size = min(step_size, max_step_size)
            point = prox(ahead.point - step_size * scales * ahead.gradient, step_size)
            trial = _Iterate(point, *smooth(point, needs_gradient))
            decrease = objective - (trial.loss + penalty(point))

            # The loss may exceed its linear model by no more than the quadratic bound.
            move = point - ahead.point
            bound = float(np.sum(move**2 / scales)) / (2 * step_size)
            excess = trial.loss - ahead.loss - float(np.vdot(ahead.gradient, move))
            rounding_error = 4 * limits.eps * abs(current.loss)
            # The negation makes a NaN count as too long.
            is_too_long = not excess <= bound + rounding_error
            step_size *= _step_size_factor(excess, bound, is_too_long)

            if decrease > 0:
                break
            has_momentum = steps_since_restart > 1
            if not is_too_long and not has_momentum:
                break  # neither a shorter step nor a restart would help
            # A step that was too long gets one shorter retry before the momentum is dropped.
            if attempt > 0 or not is_too_long:
                ahead = current
                steps_since_restart = 0
        if not decrease > 0:
            break

        momentum = steps_since_restart / (steps_since_restart + 3)
        ahead = _extrapolate(current, trial, momentum)
        current = trial
        objective = objective - decrease
        steps_since_restart += 1
        n_small_decreases = n_small_decreases + 1 if decrease <= stopping.tol * objective else 0
        if n_small_decreases == 2:
            break
    return DescentResult(current.point, objective, initial_objective)


def _initial_proximal_step_size(
    prox: Callable[[Array, float], Array], start: _Iterate, objective: float, scales: Array | float
) -> float:
    """Return the `initial_step_size` for the whole objective, penalty included.

    A short proximal step reveals its slope, also where the penalty blocks or pulls a coordinate.
    """
    probe_size = 0.01 * initial_step_size(start.point, start.gradient, objective, scales)
    probe = prox(start.point - probe_size * scales * start.gradient, probe_size)
    gradient_mapping = (start.point - probe) / (probe_size * scales)
    return initial_step_size(start.point, gradient_mapping, objective, scales)


def _step_size_factor(excess: float, bound: float, is_too_long: bool) -> float:
    """Return the factor, from 0.1 to 2, that adapts the step size to the curvature just seen."""
    if is_too_long:
        return max(0.1, min(0.7, 0.9 * bound / excess))
    if excess <= 0.25 * bound:
        return 2.0
    return max(1.0, 0.5 * bound / excess)


def _extrapolate(previous: _Iterate, latest: _Iterate, momentum: float) -> _Iterate:
    """Return the look-ahead point, with the loss and gradient that a quadratic would have there."""
    point = latest.point + momentum * (latest.point - previous.point)
    gradient = latest.gradient + momentum * (latest.gradient - previous.gradient)
    loss = latest.loss + float(np.vdot(latest.gradient + gradient, point - latest.point)) / 2
    return _Iterate(point, loss, gradient)
