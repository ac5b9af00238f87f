"""Dropping the columns without which the nearest neighbours classify as well.

The objective itself has a use for noise: it moves neighbours apart, and so buys a margin more
cheaply than large weights on the real columns do. A penalty strong enough to stop that also thins
out real columns that help a little each. A vote of fresh neighbours can tell the two apart.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.solver.alternation import Solution, alternate, sketch
from farmetric.metric.triplets.solver.state import Settings, State

# Up to so many columns are each left out in turn. More are ranked by their importance.
_FEW = 12
_MOST_INPUTS = 1000
# With fewer rows the tests miss too many real columns.
_ROWS_PER_GROUP = 4
_PASSES = 3
# Fewer columns are as good as the best if they trail by no more standard errors than this.
_ALLOWANCE = 2.0

Refit = Callable[[Solution, Settings], Solution]


def pruned(solution: Solution, settings: Settings, refit: Refit) -> Solution:
    """Without the columns that fail the statistical tests and that the vote does not need."""
    if not settings.remine or solution.emptied or settings.weight_alpha < settings.pruning_alpha:
        return solution
    for _ in range(_PASSES):
        if (kept := _needed(solution.state)).all():
            break
        smaller = refit(replace(solution, state=solution.state.keep(kept)), settings)
        if smaller.emptied:
            break
        solution = smaller
    return solution


def can_prune(state: State) -> bool:
    """Whether the columns are few enough to be tested."""
    n_rows = state.problem.shards.map(1, Shard.size)[0]
    return len(state.factor) <= _MOST_INPUTS and n_rows >= _ROWS_PER_GROUP * len(state.weights)


def at_most(solution: Solution, settings: Settings, count: int) -> Solution:
    """Cut a solution down to ``count`` groups, a few at a time so that stand-ins can take over."""
    while (size := len(solution.state.weights)) > count:
        state = solution.state
        usefulness = _usefulness(state, np.arange(size), np.zeros(size, bool))
        wanted = max(count, size // 2 if size > max(8 * count, 2 * _FEW) else size * 3 // 4)
        state = state.keep(
            np.isin(np.arange(size), np.argsort(-usefulness, kind="stable")[:wanted])
        )
        refit = sketch(Solution(state), settings)
        if wanted == count or not settings.remine:
            refit = alternate(refit, settings)
        solution = replace(solution, state=state) if refit.emptied else refit
    return solution


def _needed(state: State) -> Array:
    size = len(state.weights)
    if size == 1 or not can_prune(state):
        return np.ones(size, bool)
    related = state.problem.related()
    if related.all():
        return related
    suspects = np.flatnonzero(~related)
    suspects = suspects[np.argsort(_usefulness(state, suspects, ~related), kind="stable")][
        : size - 1
    ]
    # The strongest suspects may matter together, so the steps are finest where few are kept.
    n_kept = np.unique(np.minimum([*range(6), *(8 * 2 ** np.arange(8))], len(suspects)))
    masks = np.ones((len(n_kept), size), bool)
    for mask, count in zip(masks, n_kept, strict=True):
        mask[suspects[: len(suspects) - count]] = False
    scores = _scores(state, masks, ~related)
    behind = scores[scores.mean(axis=1).argmax()] - scores
    errors = behind.std(axis=1) / behind.shape[1] ** 0.5
    return np.asarray(masks[np.argmax(behind.mean(axis=1) <= _ALLOWANCE * errors)])


def _usefulness(state: State, groups: Array, apart: Array) -> Array:
    """What the vote loses without each group; or, for many groups, their importances.

    An importance is only how far the metric stretches a column, and so the rougher guide.
    """
    if not 1 < len(groups) <= _FEW or state.problem.neighbourhood is None:
        return np.asarray(state.importances[groups])
    masks = groups[:, None] != np.arange(len(state.weights))
    return np.asarray(-_scores(state, masks, apart).mean(axis=1))


def _scores(state: State, masks: Array, apart: Array) -> Array:
    """For each mask of groups, some rows' scores in the vote.

    The groups marked ``apart`` keep their weights but lose their relations to others. Those were
    fitted to the very rows that vote, and would make noise look useful.
    """
    projection, groups = state.projection, state.problem.groups
    alone = np.eye(len(groups), dtype=projection.dtype)[:, apart[groups]]
    alone *= np.linalg.norm(projection, axis=1, keepdims=True)
    matrix = np.hstack([projection * ~apart[groups, None], alone])
    matrices = [matrix * mask[groups, None] for mask in masks]
    return np.array(state.problem.agreements([m[:, m.any(axis=0)] for m in matrices]))
