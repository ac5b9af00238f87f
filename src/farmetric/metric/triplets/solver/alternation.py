"""This module alternates between the steps in w and M (Section 3.4).

A *round* is one step in w and then one in M. The paper keeps its triplets fixed. With
``settings.remine``, the first rounds here each mine new ones under the metric learned so far.
"""

from dataclasses import dataclass, replace

import numpy as np

from farmetric.metric.triplets.solver.state import Settings, State
from farmetric.metric.triplets.solver.steps import Update, metric_step, rebalance, update_weights


@dataclass(frozen=True)
class Solution:
    """A solution holds the solver's state, and how it got there."""

    state: State
    # The value of Equation 4 after each step: two entries a round, for w and for M.
    history: tuple[float, ...] = ()
    converged: bool = False
    # Whether the penalties drove every weight to zero. ``state`` is then the last that had some.
    collapsed: bool = False


def alternate(start: Solution, settings: Settings) -> Solution:
    """Mine in all the shards, and then run rounds on those triplets until one gains too little."""
    solution = start if start.collapsed else replace(start, converged=False)
    n_shards = len(start.state.problem.shards)
    while settings.remine and not solution.collapsed and rounds_left(solution, settings) > 0:
        n_groups_before = len(solution.state.weights)
        solution = _mine_and_run_round(solution, settings, n_shards, max_anchors=None)
        if 2 * len(solution.state.weights) >= n_groups_before:
            break
        # The neighbours were chosen mostly by columns that have since been dropped.
        solution = warm_up(solution, settings)
    while not solution.converged and rounds_left(solution, settings) > 0:
        solution = _run_round(solution, settings)
    return solution


def warm_up(start: Solution, settings: Settings) -> Solution:
    """Get near the solution cheaply, by a round on triplets from a sample of the rows."""
    # The last round that max_iter allows is left for all the rows.
    if not settings.remine or start.collapsed or rounds_left(start, settings) <= 1:
        return start
    return _mine_and_run_round(
        start, settings, settings.screening_shards, settings.screening_anchors
    )


def _run_round(start: Solution, settings: Settings) -> Solution:
    """Take a step in w (Equation 6) and a step in M (Equation 5), and test for convergence."""
    emptied = replace(start, converged=True, collapsed=True)
    state = rebalance(start.state, settings)
    if start.history:
        weight_update = update_weights(state, settings)
        if weight_update is None:
            return emptied
        before = weight_update.objective_before
        after_w = weight_update.objective_after
        metric_update = metric_step(settings)(rebalance(weight_update.state, settings), settings)
    else:
        # In the first round, the screening has already been the step in w.
        metric_update = metric_step(settings)(state, settings)
        before = np.inf
        after_w = metric_update.objective_before

    if _has_collapsed(metric_update):
        return emptied
    after_m = metric_update.objective_after
    settings.report(len(metric_update.state.weights))
    if settings.remine:
        # Mined triplets are a sample, and new rows gain nothing from a fall in the objective that
        # is small beside the margin of 1, however small the objective already is.
        converged = after_w - after_m <= settings.tol
    else:
        converged = before - after_m <= settings.tol * after_m
    return Solution(metric_update.state, (*start.history, after_w, after_m), converged)


def _mine_and_run_round(
    start: Solution, settings: Settings, n_shards: int, max_anchors: int | None
) -> Solution:
    """Run a round on triplets mined under the current metric, or on the old ones if that fails."""
    state = start.state
    problem = state.problem.mine_triplets(state.projection, n_shards, max_anchors)
    has_old_triplets = state.problem.total_weight > 0
    if problem.total_weight:
        state = replace(state, problem=problem)
    elif not has_old_triplets:
        return replace(start, converged=True, collapsed=True)
    solution = _run_round(replace(start, state=state), settings)
    if solution.collapsed and start.history and has_old_triplets:
        # Among few columns, neighbours can be so close that no margin between them is worth the
        # penalty. A margin on the previous triplets still is.
        return _run_round(start, settings)
    return solution


def _has_collapsed(update: Update, *, min_spread: float = 1e-3) -> bool:
    """Tell whether the metric is on its way to zero, although some weights are still positive.

    The learned space is then tiny beside the margin of 1, and the objective hardly beats w = 0.
    """
    state = update.state
    is_tiny = np.linalg.norm(state.importances) < min_spread
    return bool(is_tiny and update.objective_after > 0.9 * state.problem.loss_at_zero)


def rounds_left(solution: Solution, settings: Settings) -> int:
    """Return how many more rounds ``max_iter`` allows."""
    return settings.max_iter - len(solution.history) // 2
