"""From dense to sparse.

w = 0 is always a local minimum and a dropped column never returns. So there is no largest useful
penalty to start from, as there is for the lasso, and a strong penalty has to be reached through
weaker ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from farmetric.metric.triplets.objective import Problem
from farmetric.metric.triplets.solver.alternation import Solution, alternate, sketch
from farmetric.metric.triplets.solver.pruning import can_prune, pruned
from farmetric.metric.triplets.solver.start import Screened, first_factor, origin, screen
from farmetric.metric.triplets.solver.state import Settings

# How far above the automatic penalty a cold start is safe, and the ratio of the steps beyond.
_SAFE_RATIO = 3.0
_FEW_COLUMNS = 64


def solve_path(
    problem: Problem, settings: Settings, weight_alphas: Sequence[float], safe_alpha: float
) -> Iterator[Solution]:
    """One solution for each of the ascending penalties, ending with the first that is emptied.

    Each starts from the weights that the last had at M = I, on the columns that it kept. Its M
    is not carried over: that has learned to live with the noise columns, and would defend them.
    """
    start: Screened | None = None
    solution = None
    for alpha, wanted in _with_steps_between(weight_alphas, safe_alpha):
        step = replace(settings, weight_alpha=alpha)
        if start is None or solution is None:
            start = screen(origin(problem, step), step)
        else:
            survivors = np.isin(start.problem.inputs, solution.state.problem.inputs)
            start = screen(start.keep(start.problem.by_group(survivors) > 0), step)
        last, solution = solution, _solve(Solution(first_factor(start, step)), step)
        if solution.emptied:
            # Ranked by the last fit that had something to rank.
            source = last or solution
            state = source.state.strongest(1)
            state = replace(state, weights=state.weights / (state.importances + 1e-30))
            history = solution.history or (problem.empty_loss,) * 2
            yield replace(solution, state=state, history=history)
            return
        if wanted:
            yield solution


def _solve(start: Solution, settings: Settings) -> Solution:
    """Few columns are pruned before the round on all the rows, while a refit is cheap.

    Many wait for the steps in w to thin them out, or some would pass the tests by chance.
    """
    rough = sketch(start, settings)
    if len(rough.state.weights) <= _FEW_COLUMNS and can_prune(rough.state):
        return alternate(pruned(rough, settings, sketch), settings)
    return pruned(alternate(rough, settings), settings, alternate)


def _with_steps_between(alphas: Sequence[float], safe_alpha: float) -> Iterator[tuple[float, bool]]:
    """Each penalty and whether it was asked for. Others are inserted where the ratio is large."""
    reached = safe_alpha
    for alpha in alphas:
        while alpha > _SAFE_RATIO * reached > 0:
            reached *= _SAFE_RATIO
            yield reached, False
        reached = max(reached, alpha)
        yield alpha, True
