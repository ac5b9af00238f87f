"""A long table is fitted on a sample, which grows only while held-out rows gain from that.

Most metrics have few parameters beside a million rows, and the first tens of thousands settle them.
Others, such as those of images or of rare classes, keep improving. Only held-out rows can tell.
"""

from dataclasses import replace

import numpy as np

from farmetric.metric.triplets.problem import Problem
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.solver.alternation import Solution, alternate, rounds_left
from farmetric.metric.triplets.solver.state import Settings, State
from farmetric.metric.triplets.supervision import Labels
from farmetric.numerics.significance import exceeds_zero


def grow_sample(
    solution: Solution, settings: Settings, *, growth_factor: int = 4, factor_steps: int = 6
) -> Solution:
    """Continue a fit on ``growth_factor`` times as many shards, until that no longer helps.

    So many rows are hard to overfit, so each step in M gets more iterations, ``factor_steps``, and
    the mining ignores no direction.
    """
    settings = replace(settings, factor_steps=factor_steps)
    while not solution.collapsed:
        problem = solution.state.problem
        if len(problem.shards) == len(problem.plan):
            break
        if rounds_left(solution, settings) <= 0:
            return replace(solution, converged=False)
        n_shards = growth_factor * len(problem.shards)
        # A remainder of less than the sample is not worth a further stage.
        uses_all_rows = 2 * n_shards > len(problem.plan)
        larger = problem.on_first_shards(len(problem.plan) if uses_all_rows else n_shards)
        assert larger.neighbour_counts is not None
        counts = replace(larger.neighbour_counts, ignored_variance=0.0)
        larger = replace(larger, neighbour_counts=counts)
        start = replace(solution, state=replace(solution.state, problem=larger))
        grown = alternate(start, settings)
        if uses_all_rows and not grown.collapsed:
            # Without a further stage, only this mines under a metric of all the rows.
            remined = alternate(grown, settings) if rounds_left(grown, settings) else grown
            grown = grown if remined.collapsed else remined
        if grown.collapsed:
            break
        if uses_all_rows:
            return grown
        if _has_rows_of_each_class(larger) and not _gains_on_held_out_rows(
            solution.state, grown.state
        ):
            return grown
        solution = grown
    return solution


def _has_rows_of_each_class(problem: Problem, *, min_rows_per_class: int = 100) -> bool:
    """Tell whether the sample has ``min_rows_per_class`` rows for each class, on average.

    With more classes than that, one held-out shard has too few of each to show a gain.
    """
    plan = problem.plan
    assert isinstance(plan.supervision, Labels)
    n_rows = sum(map(len, plan.shard_rows[: len(problem.shards)]))
    return bool(n_rows >= min_rows_per_class * (plan.supervision.codes.max() + 1))


def _gains_on_held_out_rows(
    before: State, after: State, *, n_standard_errors: float = 2.0, min_gain: float = 0.02
) -> bool:
    """Tell whether a neighbour vote in the last shard, which is unused, has clearly improved.

    The gain must be significant, and at least the share ``min_gain`` of the vote's loss.
    """
    inputs = before.problem.inputs
    later_projection = np.zeros((len(inputs), after.factor.shape[1]), after.factor.dtype)
    later_projection[np.isin(inputs, after.problem.inputs)] = after.projection
    held_out = before.problem.plan.build(slice(-1, None)).update(1, Shard.keep_inputs, inputs)
    projections = [before.projection, later_projection]
    [(earlier_scores, later_scores)] = held_out.map(1, Shard.vote_scores, projections, None)
    gains = later_scores - earlier_scores
    is_significant = exceeds_zero(gains, n_standard_errors)
    return bool(is_significant and gains.mean() > min_gain * (1 - earlier_scores.mean()))
