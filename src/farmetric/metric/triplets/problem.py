"""A `Problem` is all that the solver sees of the data: the loss term of Equation 4.

Sums run over the shards in a fixed order, so a result does not depend on where, or on how many
threads, they were computed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.losses import Loss
from farmetric.metric.triplets.mining import NeighbourCounts
from farmetric.metric.triplets.shards.plan import ShardPlan
from farmetric.metric.triplets.shards.shard import LossAndGradient, Shard
from farmetric.metric.triplets.shards.sources import Shards


@dataclass(frozen=True)
class Problem:
    """A problem gives the mean triplet loss over the shards, on the surviving inputs.

    It is immutable: mining again or dropping inputs returns a new problem.

    The three ``loss_under_...`` methods differ in the form in which they take the metric. Each
    returns the loss and its gradient with respect to that argument. Without ``with_gradient``, the
    second result is only a placeholder of the right shape.
    """

    # The first shards of the ``plan``, which are all of them unless the table is long.
    shards: Shards
    plan: ShardPlan
    loss: Loss
    # How many targets and impostors to mine, or None when the triplets were given.
    neighbour_counts: NeighbourCounts | None
    # The columns of the shards that survive.
    inputs: Array
    # The group of each surviving input, which is the index of its weight in w.
    groups: Array
    # The variance of each surviving input in the first shard, before ``row_scale``.
    variances: Array
    # The loss is computed as if every row were multiplied by this.
    row_scale: float = 1.0
    # Only the first so many shards have triplets and enter the loss.
    n_active_shards: int = 0
    # The sum of the weights of their triplets, which is the denominator of the mean.
    total_weight: float = 0.0

    def loss_under_projection(self, projection: Array, with_gradient: bool) -> tuple[float, Array]:
        """Return the loss term of Equation 4 under M̂ = L̂L̂ᵀ, given L̂ = diag(w) L."""
        scaled = projection * self.row_scale
        # A shard returns half of this gradient.
        gradient_scale = 2 * self.row_scale
        return self._mean_loss(Shard.loss_under_projection, scaled, with_gradient, gradient_scale)

    def loss_under_metric(self, metric: Array, with_gradient: bool) -> tuple[float, Array]:
        """Return the loss term of Equation 4, given M̂ as a symmetric matrix."""
        scale = self.row_scale**2
        return self._mean_loss(Shard.loss_under_metric, metric * scale, with_gradient, scale)

    def loss_under_diagonal(self, diagonal: Array, with_gradient: bool) -> tuple[float, Array]:
        """Return the loss term of Equation 4 for a diagonal M̂. At M = I, the diagonal is w²."""
        scale = self.row_scale**2
        return self._mean_loss(Shard.loss_under_diagonal, diagonal * scale, with_gradient, scale)

    @cached_property
    def loss_at_zero(self) -> float:
        """Return ℓ(0), the loss when w = 0 and so every distance is zero."""
        values, _ = self.loss.value_and_slope(np.zeros((1, 1, 1)))
        return float(values.item())

    def mine_triplets(
        self, mapping: Array, n_shards: int, max_anchors: int | None = None
    ) -> "Problem":
        """Return the problem with new triplets from the first ``n_shards`` shards.

        Neighbours are searched under ``mapping``: a projection of shape (inputs, rank), or a
        vector with one weight for each input. ``max_anchors`` applies to each shard.
        """
        n_shards = min(n_shards, len(self.shards))
        mapping = mapping / np.abs(mapping).max()
        shards = self.shards.update(
            n_shards, Shard.mine_triplets, mapping, self.neighbour_counts, max_anchors
        )
        total_weight = sum(shards.map(n_shards, Shard.total_weight))
        return replace(self, shards=shards, n_active_shards=n_shards, total_weight=total_weight)

    def on_first_shards(self, n_shards: int) -> "Problem":
        """Return the problem on so many shards of the plan. They have no triplets yet."""
        shards = self.plan.build(slice(n_shards))
        if len(self.inputs) < len(self.plan.scaling.inputs):
            shards = shards.update(n_shards, Shard.keep_inputs, self.inputs)
        return replace(self, shards=shards, n_active_shards=0, total_weight=0.0)

    def keep_groups(self, group_mask: Array) -> "Problem":
        """Return the problem on only the groups in this mask, which are numbered again from 0."""
        if group_mask.all():
            return self
        input_mask = group_mask[self.groups]
        new_group_numbers = np.cumsum(group_mask) - 1
        return replace(
            self,
            shards=self.shards.update(len(self.shards), Shard.keep_inputs, self.inputs[input_mask]),
            inputs=self.inputs[input_mask],
            groups=new_group_numbers[self.groups[input_mask]],
            variances=self.variances[input_mask],
        )

    @property
    def n_groups(self) -> int:
        """Return the number of surviving groups, which is the length of w."""
        return int(self.groups[-1]) + 1

    def sum_by_group(self, values: Array) -> Array:
        """Sum one value for each input into one for each group."""
        return np.bincount(self.groups, values).astype(self.variances.dtype)

    def mean_target_distance(self, diagonal: Array) -> float:
        """Return the mean squared distance to a target in the first shard, for a diagonal M̂."""
        [distance] = self.shards.map(1, Shard.mean_target_distance, diagonal)
        return distance * self.row_scale**2

    def triplet_accuracy(self, diagonal: Array) -> float:
        """Return the share of the first shard's triplets that a diagonal M̂ orders correctly."""
        return self.shards.map(1, Shard.triplet_accuracy, diagonal)[0]

    def vote_scores(self, projections: list[Array], *, max_rows: int = 4000) -> list[Array]:
        """Score a neighbour vote on a sample of the first shard, under each projection."""
        return self.shards.map(1, Shard.vote_scores, projections, max_rows)[0]

    def significant_groups(self) -> Array:
        """Return a mask of the groups that pass a significance test on the first shard."""
        return self.shards.map(1, Shard.significant_groups, self.groups)[0]

    def promising_groups(self) -> Array:
        """Return a mask of the groups with an effect in the first shard, alone or in a pair."""
        return self.shards.map(1, Shard.promising_groups, self.groups)[0]

    def covariance_times(self, matrix: Array) -> Array:
        """Multiply the covariance matrix of the first shard by ``matrix``."""
        return self.shards.map(1, Shard.covariance_times, matrix)[0]

    def _mean_loss(
        self,
        shard_loss: Callable[..., LossAndGradient],
        metric: Array,
        with_gradient: bool,
        gradient_scale: float,
    ) -> tuple[float, Array]:
        """Turn the summed losses and gradients of the active shards into means over triplets."""
        results = self.shards.map(
            self.n_active_shards, shard_loss, self.loss, metric, with_gradient
        )
        mean_loss = sum(loss for loss, _ in results) / self.total_weight
        if not with_gradient:
            return mean_loss, metric
        first, *rest = (gradient for _, gradient in results)
        return mean_loss, np.asarray(sum(rest, first) * (gradient_scale / self.total_weight))
