"""The alternation between w and M, and the mining between its rounds."""

from dataclasses import dataclass, replace

import numpy as np

from farmetric.metric.triplets.solver.state import Settings, State
from farmetric.metric.triplets.solver.steps import metric_step, rebalance, update_weights

# A learned space that is this small beside the margin of 1 is on its way to zero.
_VANISHED = 1e-3


@dataclass(frozen=True)
class Solution:
    state: State
    # The objective after each update: two entries a round, for w and for M.
    history: tuple[float, ...] = ()
    converged: bool = False
    # The penalties took every weight. ``state`` is then the last that had some.
    emptied: bool = False


def sketch(start: Solution, settings: Settings) -> Solution:
    """Rounds that only have to get near, for which a few shards, or some anchors, are enough."""
    # A second pays only where the first has seen a small part of the rows.
    is_whole = len(start.state.problem.shards) == 1
    solution, samples = (
        start,
        [(1, settings.screening_anchors)] if is_whole else [(2, None), (8, None)],
    )
    for shards, anchors in samples if settings.remine else ():
        # The last round that max_iter allows is left for all the rows.
        if not solution.emptied and _rounds_left(solution, settings) > 1:
            solution = _mined_round(solution, settings, shards, anchors)
    return solution


def alternate(start: Solution, settings: Settings) -> Solution:
    """Mine among all the rows, and then run rounds on those triplets until one gains too little."""
    solution = start if start.emptied else replace(start, converged=False)
    while settings.remine and not solution.emptied and _rounds_left(solution, settings) > 0:
        width = len(solution.state.weights)
        solution = _mined_round(solution, settings, len(start.state.problem.shards), None)
        if 2 * len(solution.state.weights) >= width:
            break
        # The neighbours were chosen mostly by columns that have gone since.
        solution = sketch(solution, settings)
    while not solution.converged and _rounds_left(solution, settings) > 0:
        solution = _round(solution, settings, is_fresh=False)
    return solution


def _rounds_left(solution: Solution, settings: Settings) -> int:
    return settings.max_iter - len(solution.history) // 2


def _mined_round(start: Solution, settings: Settings, shards: int, anchors: int | None) -> Solution:
    problem = start.state.problem.mined(start.state.projection, shards, anchors)
    state = replace(start.state, problem=problem) if problem.mass else start.state
    solution = _round(replace(start, state=state), settings, is_fresh=True)
    if solution.emptied and start.history:
        # Among few columns, neighbours can be too close to be worth a margin. The triplets from
        # before still are.
        return _round(start, settings, is_fresh=True)
    return solution


def _round(start: Solution, settings: Settings, is_fresh: bool) -> Solution:
    """An update of w and one of M. Before any history, the screening has been the first."""
    state, emptied = rebalance(start.state, settings), replace(start, converged=True, emptied=True)
    if start.history:
        survivors, before, after_w = update_weights(state, settings)
        if survivors is None:
            return emptied
        if settings.remine and not is_fresh and before - after_w <= settings.tol * after_w:
            # Mined triplets are a sample, and fitting M to it any closer helps no new row.
            return Solution(survivors, (*start.history, after_w, after_w), converged=True)
        state, _, after_m = metric_step(settings)(rebalance(survivors, settings), settings)
    else:
        state, after_w, after_m = metric_step(settings)(state, settings)
        before = np.inf
    if np.linalg.norm(state.importances) < _VANISHED and after_m > 0.9 * state.problem.empty_loss:
        return emptied
    settings.report(len(state.weights))
    converged = before - after_m <= settings.tol * after_m
    return Solution(state, (*start.history, after_w, after_m), converged)
