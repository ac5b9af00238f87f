"""The regularisation path runs from dense to sparse, and a single fit is a path of one penalty.

w = 0 is always a local minimum, and a dropped column never returns. So there is no largest useful
penalty to start from, as there is for the lasso, and a strong penalty has to be reached through
weaker ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from farmetric.metric.triplets.problem import Problem
from farmetric.metric.triplets.solver.alternation import Solution, alternate, warm_up
from farmetric.metric.triplets.solver.growth import grow_sample
from farmetric.metric.triplets.solver.pruning import Pruner
from farmetric.metric.triplets.solver.screening import Screener, initial_state, initial_weights
from farmetric.metric.triplets.solver.state import Settings, State


def solve_path(
    problem: Problem, settings: Settings, weight_alphas: Sequence[float], safe_alpha: float
) -> Iterator[Solution]:
    """Yield a solution for each ascending penalty, and stop at the first that drops every column.

    That last solution is marked `Solution.collapsed`, and holds only the strongest column.

    Each fit starts from the screened weights of the one before, on the columns which that one
    kept. M is not carried over: it has adapted to the noise columns, and would hold on to them.
    """
    screener = Screener()
    screened = None
    previous = None
    for alpha, is_requested in _with_intermediate_alphas(weight_alphas, safe_alpha):
        settings = replace(settings, weight_alpha=alpha)
        if screened is None or previous is None:
            screened = initial_weights(problem, settings)
        else:
            survives = np.isin(screened.problem.inputs, previous.state.problem.inputs)
            screened = screened.keep_groups(screened.problem.sum_by_group(survives) > 0)
        screened = screener.screen(screened, settings)
        solution = _alternate_and_prune(Solution(initial_state(screened, settings)), settings)
        solution = grow_sample(solution, settings)
        if solution.collapsed:
            # Rank the columns by the last fit that kept some, if there is one.
            state = _strongest_column((previous or solution).state)
            history = solution.history or (problem.loss_at_zero, problem.loss_at_zero)
            yield replace(solution, state=state, history=history)
            return
        previous = solution
        if is_requested:
            yield solution


def _alternate_and_prune(
    start: Solution, settings: Settings, *, max_groups_to_prune_early: int = 64
) -> Solution:
    """Solve at one penalty, and prune either before or after the rounds on all the rows.

    Few columns are pruned before, while a refit is cheap. Many columns wait for the steps in w to
    thin them out, or some would pass the tests by chance.
    """
    pruner = Pruner()
    rough = warm_up(start, settings)
    if len(rough.state.weights) <= max_groups_to_prune_early and pruner.can_prune(rough.state):
        return alternate(pruner.prune(rough, settings, refit=warm_up), settings)
    return pruner.prune(alternate(rough, settings), settings, refit=alternate)


def _strongest_column(state: State) -> State:
    """Keep only the most important group, scaled to an importance of 1."""
    state = state.keep_strongest(1)
    return replace(state, weights=state.weights / (state.importances + 1e-30))


def _with_intermediate_alphas(
    alphas: Sequence[float], safe_alpha: float, *, max_ratio: float = 3.0
) -> Iterator[tuple[float, bool]]:
    """Yield each penalty and whether it was requested, inserting others across large gaps.

    A cold start is safe up to ``max_ratio`` times ``safe_alpha``, the automatic penalty. Beyond
    that, no penalty is more than ``max_ratio`` times the one before.
    """
    reached = safe_alpha
    for alpha in alphas:
        while 0 < max_ratio * reached < alpha:
            reached *= max_ratio
            yield reached, False
        reached = max(reached, alpha)
        yield alpha, True
