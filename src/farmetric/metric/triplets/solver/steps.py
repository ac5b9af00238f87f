"""These are the steps of the alternation (Section 3.4). None of them increases the objective.

`update_weights` is the step in w. The step in M is `update_metric`, as in the paper, or by default
the cheaper `update_factor`. Each minimises the terms of Equation 4 that depend on its variable,
and adds the remaining penalty to report the whole of Equation 4. `rebalance` is a third
step, which the paper does not have.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.objective import metric_cost, weight_cost
from farmetric.metric.triplets.penalties import FactoredPenalty
from farmetric.metric.triplets.solver.state import Settings, State
from farmetric.numerics.fista import DescentResult, SmoothFunction, StoppingRule, fista
from farmetric.numerics.lbfgs import lbfgs

# This guards against division by zero.
_TINY = 1e-20


@dataclass(frozen=True)
class Update:
    """An update holds the state after a step, and the value of Equation 4 before and after it."""

    state: State
    objective_before: float
    objective_after: float


def update_weights(state: State, settings: Settings) -> Update | None:
    """Fix M and solve for w by FISTA. This is Equation 6:

        min over w of  mean ℓ(wᵀAᵗw) + λ₂ ‖w‖₁

    wᵀAᵗw is the margin of triplet t. The matrices Aᵗ are never formed: the loss and its gradient
    come from the projection L̂ = diag(w) L, as in Section 4.

    The new state has only the groups whose weight stays positive. If none does, return None.
    """
    problem = state.problem
    factor = state.factor

    def loss_and_gradient(weights: Array, with_gradient: bool) -> tuple[float, Array]:
        projection = weights[problem.groups, None] * factor
        loss, projection_gradient = problem.loss_under_projection(projection, with_gradient)
        return loss, problem.sum_by_group(np.einsum("ij,ij->i", projection_gradient, factor))

    metric_diagonal = np.einsum("ij,ij->i", factor, factor)
    curvatures = problem.sum_by_group(metric_diagonal * problem.variances) + _TINY
    steps = settings.weight_steps if settings.remine else settings.weight_steps_on_fixed_triplets
    stopping = settings.stopping(steps)
    descent = minimise_with_l1(
        loss_and_gradient, state.weights, settings.weight_alpha, curvatures, stopping
    )
    weights = descent.point
    if not weights.any():
        return None
    survivors = replace(state, weights=weights).keep_groups(weights > 0)
    return Update(
        survivors,
        objective_before=descent.initial_objective + metric_cost(factor, settings),
        objective_after=descent.objective + metric_cost(survivors.factor, settings),
    )


def minimise_with_l1(
    loss_and_gradient: SmoothFunction,
    start: Array,
    alpha: float,
    curvatures: Array,
    stopping: StoppingRule,
    lower_bounds: Array | float = 0.0,
) -> DescentResult:
    """Minimise ``loss + alpha · ‖w‖₁`` over w ≥ ``lower_bounds`` by FISTA.

    Unlike the paper's, this w is never negative. No distance is lost, since M can hold the signs.
    Each weight's step is inversely proportional to its entry in ``curvatures``.
    """
    step_scales = _diagonal_preconditioner(curvatures)

    def l1_penalty(weights: Array) -> float:
        return alpha * float(np.abs(weights).sum(dtype=np.float64))

    def soft_threshold(weights: Array, step: float) -> Array:
        """Solve the proximal problem of Equation 7. ``step`` is its 1 / Lipschitz constant."""
        return np.asarray(np.maximum(weights - step * alpha * step_scales, lower_bounds))

    return fista(loss_and_gradient, l1_penalty, soft_threshold, start, step_scales, stopping)


def metric_step(settings: Settings) -> Callable[[State, Settings], Update]:
    """Return the step in M that the settings ask for."""
    return update_factor if settings.factored else update_metric


def update_metric(state: State, settings: Settings) -> Update:
    """Fix w and solve for M as the paper does, by accelerated projected gradient on Equation 5:

        min over positive semi-definite M of  mean ℓ(⟨M, Âᵗ⟩) + λ₁ Ω(M)

    ⟨M, Âᵗ⟩ is the margin of triplet t on the weighted rows x̂ = w ⊙ x. Here w weights M instead of
    the rows, which gives the same margins. Every trial costs an eigendecomposition of M.
    """
    problem = state.problem
    penalty = settings.penalty
    alpha = settings.metric_alpha
    weights = state.weights[problem.groups]
    # Equation 2, M̂ = diag(w) M diag(w), is the elementwise product of wwᵀ and M.
    weight_products = np.outer(weights, weights)

    def loss_and_gradient(metric: Array, with_gradient: bool) -> tuple[float, Array]:
        loss, gradient = problem.loss_under_metric(weight_products * metric, with_gradient)
        return loss, weight_products * (gradient + gradient.T) / 2

    def penalty_value(metric: Array) -> float:
        return alpha * penalty.value(metric)

    def shrink_and_project(metric: Array, step: float) -> Array:
        return penalty.prox(metric, step * alpha).astype(metric.dtype, copy=False)

    start = state.factor @ state.factor.T
    stopping = settings.stopping(settings.metric_steps)
    descent = fista(loss_and_gradient, penalty_value, shrink_and_project, start, 1.0, stopping)
    eigenvalues, eigenvectors = np.linalg.eigh(descent.point)
    factor = np.ascontiguousarray(eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)))
    return _metric_update(state, factor, descent, settings)


def update_factor(state: State, settings: Settings) -> Update:
    """Fix w and solve Equation 5 by L-BFGS on the factor L, where M = LLᵀ:

        min over L of  mean ℓ(⟨LLᵀ, Âᵗ⟩) + λ₁ Ω(LLᵀ)

    LLᵀ is always positive semi-definite, so this needs no projection and no d x d array.
    """
    problem = state.problem
    penalty = settings.penalty
    assert isinstance(penalty, FactoredPenalty)
    alpha = settings.metric_alpha
    weights = state.weights[problem.groups, None]

    def value_and_gradient(factor: Array, with_gradient: bool) -> tuple[float, Array]:
        loss, projection_gradient = problem.loss_under_projection(weights * factor, with_gradient)
        penalty_value, penalty_gradient = penalty.value_and_gradient(factor)
        value = loss + alpha * penalty_value
        return value, projection_gradient * weights + alpha * penalty_gradient

    # Estimate the curvature along each row of L, from the loss and from the penalty. The weights
    # span orders of magnitude, and without this the rows of the small ones would hardly move.
    _, penalty_gradient = penalty.value_and_gradient(state.factor)
    gradient_norms = np.linalg.norm(penalty_gradient, axis=1, keepdims=True)
    row_norms = np.linalg.norm(state.factor, axis=1, keepdims=True)
    curvatures = (weights * problem.row_scale) ** 2 * problem.variances[:, None]
    curvatures += alpha * gradient_norms / (row_norms + _TINY) + _TINY
    step_scales = _diagonal_preconditioner(curvatures)

    steps = settings.factor_steps if settings.remine else settings.factor_steps_on_fixed_triplets
    descent = lbfgs(value_and_gradient, state.factor, step_scales, settings.stopping(steps))
    return _metric_update(state, descent.point, descent, settings)


def rebalance(state: State, settings: Settings, *, n_iterations: int = 4) -> State:
    """Trade scale between w and M to lower the penalties. This reads no data.

    (cw, M/c²) gives the same M̂ in Equation 2, and so the same loss. Left to the two other steps,
    this trade takes dozens of rounds. The best c that is common to all the weights has a closed
    form, and iterating that form for each weight by itself comes close to the optimum.
    """
    penalty = settings.penalty
    problem = state.problem
    weight_term = weight_cost(state.weights, settings)
    metric_term = metric_cost(state.factor, settings)
    common_scale = optimal_rescaling(weight_term, metric_term, penalty.degree)
    state = replace(state, weights=state.weights * common_scale, factor=state.factor / common_scale)
    if min(weight_term, metric_term) <= 0:
        return state

    degree = penalty.degree or 2.0
    alpha_ratio = settings.metric_alpha / settings.weight_alpha
    weights = state.weights
    factor = state.factor
    for _ in range(n_iterations):
        derivatives = problem.sum_by_group(penalty._row_scale_derivatives(factor))
        # At the optimum both penalties change equally with a group's scale, and this ratio is 1.
        imbalance = alpha_ratio * np.maximum(derivatives, 0) / weights
        scales = np.clip(imbalance ** (1 / (2 * degree + 1)), 0.1, 10)
        weights = weights * scales
        factor = factor / scales[problem.groups, None]

    common_cost = weight_term * common_scale + metric_term / common_scale ** (2 * degree)
    individual_cost = weight_cost(weights, settings) + metric_cost(factor, settings)
    if individual_cost < common_cost:
        return replace(state, weights=weights, factor=factor)
    return state


def optimal_rescaling(weight_term: float, metric_term: float, degree: float | None) -> float:
    """Return the c for which (cw, M/c²) has the least penalty, or 1 if there is no closed form.

    It minimises c × weight_term + metric_term / c^(2 × degree).
    """
    if degree is None or not (weight_term > 0 and metric_term > 0):
        return 1.0
    return float((2 * degree * metric_term / weight_term) ** (1 / (2 * degree + 1)))


def _metric_update(
    state: State, factor: Array, descent: DescentResult, settings: Settings
) -> Update:
    """Build the result of a step in M. Equation 5 plus the fixed λ₂ ‖w‖₁ is Equation 4."""
    weight_term = weight_cost(state.weights, settings)
    return Update(
        replace(state, factor=factor),
        objective_before=descent.initial_objective + weight_term,
        objective_after=descent.objective + weight_term,
    )


def _diagonal_preconditioner(curvatures: Array) -> Array:
    """Return relative step lengths from 1 to 1e12, inversely proportional to the curvatures."""
    return np.asarray(1 / np.maximum(curvatures / curvatures.max(), 1e-12))
