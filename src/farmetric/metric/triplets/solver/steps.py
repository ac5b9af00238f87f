"""The moves of the alternation. None of them raises the objective.

An update returns the new state, and the objective before and after it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.penalties import FactoredPenalty
from farmetric.metric.triplets.solver.state import Settings, State
from farmetric.numerics.fista import Descent, Smooth, Stopping, fista
from farmetric.numerics.lbfgs import lbfgs

# Steps at the default tolerance. Mined triplets are about to change, so more would be wasted.
_WEIGHT_STEPS = 3
_FACTOR_STEPS, _FIXED_FACTOR_STEPS = 6, 10
_METRIC_STEPS = 30
_TINY = 1e-20

Update = tuple[State, float, float]


def metric_cost(factor: Array, settings: Settings) -> float:
    """metric_alpha · Ω(LLᵀ)."""
    penalty = settings.penalty
    if isinstance(penalty, FactoredPenalty):
        return settings.metric_alpha * penalty.of_factor(factor)[0]
    return settings.metric_alpha * penalty.value(factor @ factor.T)


def weight_cost(weights: Array, settings: Settings) -> float:
    """weight_alpha · ‖w‖₁."""
    return settings.weight_alpha * float(weights.sum(dtype=np.float64))


def lasso(
    smooth: Smooth,
    weights: Array,
    alpha: float,
    curvatures: Array,
    effort: Stopping,
    floor: Array | float = 0.0,
) -> Descent:
    """Minimise ``smooth + alpha · ‖w‖₁`` over w ≥ floor. A weight's sign can live in M."""
    scales = 1 / np.maximum(curvatures / curvatures.max(), 1e-12)
    return fista(
        smooth,
        lambda point: alpha * float(np.abs(point).sum(dtype=np.float64)),
        lambda point, step: np.maximum(point - step * alpha * scales, floor),
        weights,
        scales,
        effort,
    )


def update_weights(state: State, settings: Settings) -> tuple[State | None, float, float]:
    """FISTA on w. The state has only the survivors, and is None if there are none."""
    problem, factor = state.problem, state.factor

    def smooth(weights: Array, wanted: bool) -> tuple[float, Array]:
        value, gradient = problem.of_projection(weights[problem.groups, None] * factor, wanted)
        return value, problem.by_group(np.einsum("ij,ij->i", gradient, factor))

    curvatures = problem.by_group(np.einsum("ij,ij->i", factor, factor) * problem.variances)
    effort = settings.effort(_WEIGHT_STEPS)
    found = lasso(smooth, state.weights, settings.weight_alpha, curvatures + _TINY, effort)
    before = found.initial + metric_cost(factor, settings)
    if not found.point.any():
        return None, before, found.objective
    state = replace(state, weights=found.point).keep(found.point > 0)
    return state, before, found.objective + metric_cost(state.factor, settings)


def update_factor(state: State, settings: Settings) -> Update:
    """L-BFGS on L, where M = LLᵀ."""
    problem, penalty, alpha = state.problem, settings.penalty, settings.metric_alpha
    assert isinstance(penalty, FactoredPenalty)
    weights = state.weights[problem.groups, None]

    def smooth(factor: Array, wanted: bool) -> tuple[float, Array]:
        value, gradient = problem.of_projection(weights * factor, wanted)
        cost, slope = penalty.of_factor(factor)
        return value + alpha * cost, gradient * weights + alpha * slope

    # Each row's curvature, from the loss and from the penalty. The weights span orders of
    # magnitude, and without this the rows of the small ones would hardly move.
    slope, size = (
        np.linalg.norm(part, axis=1, keepdims=True)
        for part in (penalty.of_factor(state.factor)[1], state.factor)
    )
    curvatures = (weights * problem.unit) ** 2 * problem.variances[:, None]
    curvatures += alpha * slope / (size + _TINY) + _TINY
    scales = 1 / np.maximum(curvatures / curvatures.max(), 1e-12)
    effort = settings.effort(_FACTOR_STEPS if settings.remine else _FIXED_FACTOR_STEPS)
    found = lbfgs(smooth, state.factor, scales, effort)
    cost = weight_cost(state.weights, settings)
    return replace(state, factor=found.point), found.initial + cost, found.objective + cost


def update_metric(state: State, settings: Settings) -> Update:
    """The paper's step: accelerated gradient on M, with projection onto the PSD cone."""
    problem, penalty, alpha = state.problem, settings.penalty, settings.metric_alpha
    weights = state.weights[problem.groups]
    products = np.outer(weights, weights)

    def smooth(metric: Array, wanted: bool) -> tuple[float, Array]:
        value, gradient = problem.of_metric(products * metric, wanted)
        return value, products * (gradient + gradient.T) / 2

    found = fista(
        smooth,
        lambda metric: alpha * penalty.value(metric),
        lambda metric, step: penalty.prox(metric, step * alpha).astype(metric.dtype, copy=False),
        state.factor @ state.factor.T,
        1.0,
        settings.effort(_METRIC_STEPS),
    )
    values, vectors = np.linalg.eigh(found.point)
    factor = np.ascontiguousarray(vectors * np.sqrt(np.maximum(values, 0)))
    cost = weight_cost(state.weights, settings)
    return replace(state, factor=factor), found.initial + cost, found.objective + cost


def metric_step(settings: Settings) -> Callable[[State, Settings], Update]:
    return update_factor if settings.factored else update_metric


def best_trade(weight_cost: float, metric_cost: float, degree: float | None) -> float:
    """The c for which (cw, M/c²), which is the same metric, pays the least penalty."""
    if degree is None or not (weight_cost > 0 and metric_cost > 0):
        return 1.0
    return float((2 * degree * metric_cost / weight_cost) ** (1 / (2 * degree + 1)))


def rebalance(state: State, settings: Settings) -> State:
    """Trade scale between w and M, which lowers the penalties and reads no data.

    Left to the two other steps, this trade takes dozens of rounds. It has a closed form for all
    the weights at once, and repeating that form for each weight by itself comes close to the best.
    """
    penalty, problem = settings.penalty, state.problem
    weights, factor = state.weights, state.factor
    costs = weight_cost(weights, settings), metric_cost(factor, settings)
    trade = best_trade(*costs, penalty.degree)
    state = replace(state, weights=weights * trade, factor=factor / trade)
    if min(costs) <= 0:
        return state
    weights, factor, degree = state.weights, state.factor, penalty.degree or 2.0
    for _ in range(4):
        slopes = problem.by_group(penalty._row_slopes(factor))
        ratios = settings.metric_alpha / settings.weight_alpha * np.maximum(slopes, 0) / weights
        trades = np.clip(ratios ** (1 / (2 * degree + 1)), 0.1, 10)
        weights, factor = weights * trades, factor / trades[problem.groups, None]
    before = costs[0] * trade + costs[1] / trade ** (2 * degree)
    after = weight_cost(weights, settings) + metric_cost(factor, settings)
    return replace(state, weights=weights, factor=factor) if after < before else state
