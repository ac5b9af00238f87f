"""The alternation between w and M, and the mining between its rounds."""

from dataclasses import dataclass, replace

import numpy as np

from farmetric.solvers.state import Settings, State
from farmetric.solvers.steps import (
    metric_cost,
    metric_step,
    rebalance,
    update_weights,
    weight_cost,
)

# A learned space that is this small beside the margin of 1 is on its way to zero.
_VANISHED = 1e-3


@dataclass(frozen=True)
class Solution:
    state: State
    # The objective after each update: two entries a round, for w and for M.
    history: tuple[float, ...]
    converged: bool
    # The penalties took every weight. ``state`` is then the last that had some.
    emptied: bool = False


def alternate(state: State, settings: Settings, mined_rounds: int | None = None) -> Solution:
    """Run rounds from a state whose first step in w is done.

    The first few begin by mining. Later ones keep their triplets, so that the fit can converge.
    """
    if mined_rounds is None:
        # A third pays only where the first two have seen a small part of the rows.
        mined_rounds = 2 if len(state.problem.shards) == 1 else 3
    mined_rounds = min(mined_rounds, settings.max_iter) if settings.remine else 0
    history: list[float] = []
    for count in range(settings.max_iter):
        before, remined = state, count < mined_rounds
        if remined:
            state = _remined(state, settings, count, last=count == mined_rounds - 1)
        previous = history[-1] if count >= max(mined_rounds, 1) else np.inf
        outcome = _round(state, settings, count == 0, previous)
        if outcome is None and remined and count:
            # Among few columns, neighbours can be too close to be worth a margin. The triplets
            # from before still are.
            state, mined_rounds = before, count
            continue
        if outcome is None:
            return Solution(before, tuple(history), converged=True, emptied=True)
        state, objectives = outcome
        settings.report(len(state.weights))
        history += objectives
        if previous - objectives[1] <= settings.tol * objectives[1]:
            return Solution(state, tuple(history), converged=True)
    return Solution(state, tuple(history), converged=False)


def _remined(state: State, settings: Settings, count: int, last: bool) -> State:
    # Early rounds only have to get near, which a few shards, or some anchors, are enough for.
    shards = len(state.problem.shards) if last else 2 * 4**count
    anchors = None if last or len(state.problem.shards) > 1 else settings.screening_anchors
    problem = state.problem.mined(state.projection, shards, anchors)
    return replace(state, problem=problem) if problem.mass else state


def _round(
    state: State, settings: Settings, first: bool, previous: float
) -> tuple[State, list[float]] | None:
    """``previous`` is the objective after the last round, or infinity on fresh triplets."""
    state = rebalance(state, settings)
    if first:
        loss = state.problem.of_projection(state.projection, False)[0]
        after_w = loss + weight_cost(state.weights, settings) + metric_cost(state.factor, settings)
    else:
        survivors, after_w = update_weights(state, settings)
        if survivors is None:
            return None
        if settings.remine and previous - after_w <= settings.tol * after_w:
            # Mined triplets are a sample, and fitting M to it any closer helps no new row.
            return survivors, [after_w, after_w]
        state = rebalance(survivors, settings)
    state, after_m = metric_step(settings)(state, settings)
    if np.linalg.norm(state.importances) < _VANISHED and after_m > 0.9 * state.problem.empty_loss:
        return None
    return state, [after_w, after_m]
