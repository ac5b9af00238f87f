"""Pruning drops the columns without which the nearest neighbours classify just as well.

The paper has no such stage. Its objective has a use for noise, which moves neighbours apart, and
so buys a margin more cheaply than large weights on the real columns do. A penalty strong enough to
stop that also thins out real columns that each help a little. A vote of newly searched neighbours
can distinguish the two.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.distance import narrowest_factor
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.solver.alternation import Solution, alternate, warm_up
from farmetric.metric.triplets.solver.state import Settings, State, top_mask
from farmetric.numerics.significance import exceeds_zero

Refit = Callable[[Solution, Settings], Solution]


@dataclass(frozen=True)
class Pruner:
    """A pruner drops the groups that fail the significance tests and that the vote does not need.

    A group that fails the tests is called a *suspect*.
    """

    # Pruning and refitting are repeated up to so many times.
    max_passes: int = 3
    # Pruning is skipped while more inputs than this survive.
    max_inputs: int = 1000
    # With fewer rows than this for each group, the tests miss too many real columns.
    min_rows_per_group: int = 4
    # Up to so many groups are ranked by leaving each out in turn, and more by their importances.
    max_ablations: int = 12
    # A subset is as good as the best if its score trails by at most so many standard errors.
    max_standard_errors: float = 2.0
    # The weakest groups go untested if together they hold at most this share of the squared
    # distance, and the mean loss rises by at most this much without them.
    negligible_share: float = 0.002
    negligible_loss: float = 0.001

    def prune(self, solution: Solution, settings: Settings, refit: Refit) -> Solution:
        """Drop the needless groups and refit, until none is left or the passes run out."""
        wants_dense_model = settings.weight_alpha < settings.pruning_alpha
        if not settings.remine or solution.collapsed or wants_dense_model:
            return solution
        solution = replace(solution, state=self._without_negligible_groups(solution.state))
        for _ in range(self.max_passes):
            is_needed = self._needed_groups(solution.state)
            if is_needed.all():
                break
            pruned = replace(solution, state=solution.state.keep_groups(is_needed))
            refitted = refit(pruned, settings)
            if refitted.collapsed:
                break
            solution = refitted
        return solution

    def can_prune(self, state: State) -> bool:
        """Tell whether the columns are few enough to be tested on the first shard."""
        [n_rows] = state.problem.shards.map(1, Shard.n_rows)
        has_enough_rows = n_rows >= self.min_rows_per_group * len(state.weights)
        return len(state.factor) <= self.max_inputs and has_enough_rows

    def usefulness(self, state: State, groups: Array, is_suspect: Array) -> Array:
        """Return a score for each of these groups by which to rank them. Higher is more useful.

        Few groups are scored by how badly the vote does without each. Many groups, or groups
        without labels, are scored by importance. That is the rougher guide, since it only says how
        far the metric stretches a column.
        """
        has_labels = state.problem.neighbour_counts is not None
        if not (has_labels and 1 < len(groups) <= self.max_ablations):
            return np.asarray(state.importances[groups])
        leave_one_out_masks = groups[:, None] != np.arange(len(state.weights))
        return np.asarray(-_score_subsets(state, leave_one_out_masks, is_suspect).mean(axis=1))

    def _without_negligible_groups(self, state: State) -> State:
        """Drop the groups that the penalties are driving to zero, which would take many rounds.

        The indicator of a rare class adds as little to the distance, but the loss needs it.
        """
        squares = np.sort(state.importances**2)
        n_negligible = np.sum(np.cumsum(squares) < self.negligible_share * squares.sum())
        if n_negligible == 0:
            return state
        thinned = state.keep_strongest(len(squares) - n_negligible)
        loss_before, _ = state.problem.loss_under_projection(state.projection, False)
        loss_after, _ = thinned.problem.loss_under_projection(thinned.projection, False)
        return thinned if loss_after - loss_before <= self.negligible_loss else state

    def _needed_groups(self, state: State) -> Array:
        """Return a mask of the smallest subset of the groups that votes as well as the best."""
        n_groups = len(state.weights)
        if n_groups == 1 or not self.can_prune(state):
            return np.ones(n_groups, bool)
        is_significant = state.problem.significant_groups()
        if is_significant.all():
            return is_significant

        is_suspect = ~is_significant
        suspects = np.flatnonzero(is_suspect)
        usefulness = self.usefulness(state, suspects, is_suspect)
        weakest_first = suspects[np.argsort(usefulness, kind="stable")]
        # At least one group always stays.
        subsets = _nested_subsets(weakest_first[: n_groups - 1], n_groups)

        # All subsets are scored on the same rows, so compare them by paired differences.
        scores = _score_subsets(state, subsets, is_suspect)
        deficits = scores[scores.mean(axis=1).argmax()] - scores
        is_as_good = ~exceeds_zero(deficits, self.max_standard_errors)
        return np.asarray(subsets[np.argmax(is_as_good)])


def eliminate_groups(solution: Solution, settings: Settings, max_groups: int) -> Solution:
    """Reduce a solution to ``max_groups`` groups by backward elimination.

    It drops a part of the groups at a time and refits, so that correlated columns can take over.
    """
    pruner = Pruner()
    while len(solution.state.weights) > max_groups:
        n_groups = len(solution.state.weights)
        no_suspects = np.zeros(n_groups, bool)
        usefulness = pruner.usefulness(solution.state, np.arange(n_groups), no_suspects)
        is_far_above = n_groups > max(8 * max_groups, 2 * pruner.max_ablations)
        n_kept = n_groups // 2 if is_far_above else n_groups * 3 // 4
        n_kept = max(max_groups, n_kept)
        state = solution.state.keep_groups(top_mask(usefulness, n_kept))

        refitted = warm_up(Solution(state), settings)
        if n_kept == max_groups or not settings.remine:
            refitted = alternate(refitted, settings)
        solution = replace(solution, state=state) if refitted.collapsed else refitted
    return solution


def _nested_subsets(weakest_first: Array, n_groups: int) -> Array:
    """Return masks of the groups that keep 0, 1, ..., 5, 8, 16, ... of the strongest suspects.

    The strongest suspects may matter only together, so the steps are finest where few are kept.
    """
    n_suspects = len(weakest_first)
    ladder = [*range(6), *(8 * 2 ** np.arange(8))]
    kept_counts = np.unique(np.minimum(ladder, n_suspects))
    masks = np.ones((len(kept_counts), n_groups), bool)
    for mask, n_kept in zip(masks, kept_counts, strict=True):
        mask[weakest_first[: n_suspects - n_kept]] = False
    return masks


def _score_subsets(state: State, group_masks: Array, is_suspect: Array) -> Array:
    """Score the neighbour vote on each subset of the groups, with shape (subsets, queries).

    A suspect keeps its diagonal of M̂ but loses its relations to other inputs. Those were fitted to
    the very rows that vote, and would make noise look useful.
    """
    projection = state.projection
    groups = state.problem.groups
    is_suspect_input = is_suspect[groups]
    # Each suspect input gets an axis of its own.
    suspect_axes = np.eye(len(groups), dtype=projection.dtype)[:, is_suspect_input]
    suspect_axes *= np.linalg.norm(projection, axis=1, keepdims=True)
    safe_factor = narrowest_factor(projection[~is_suspect_input])
    safe_axes = np.zeros((len(groups), safe_factor.shape[1]), projection.dtype)
    safe_axes[~is_suspect_input] = safe_factor
    decoupled = np.hstack([safe_axes, suspect_axes])

    projections = []
    for group_mask in group_masks:
        masked = decoupled * group_mask[groups, None]
        projections.append(masked[:, masked.any(axis=0)])
    return np.array(state.problem.vote_scores(projections))
