"""The mean triplet loss over all the shards, on the inputs that survive.

This is all that a solver sees of the data. Sums run over the shards in a fixed order, so a result
does not depend on where, or on how many threads, they were computed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.losses import Loss
from farmetric.metric.triplets.mining import NeighbourCounts
from farmetric.metric.triplets.shards.shard import Shard, Valued
from farmetric.metric.triplets.shards.sources import Shards


@dataclass(frozen=True)
class Problem:
    """A value: mining again or dropping inputs gives a new one."""

    shards: Shards
    loss: Loss
    # None when the triplets were given.
    neighbourhood: NeighbourCounts | None
    # The surviving columns of the shards, the weight that each answers to, and their variances.
    inputs: Array
    groups: Array
    variances: Array
    # Every row is multiplied by this.
    unit: float = 1.0
    # The first so many shards have triplets and count. Their weights sum to ``mass``.
    active: int = 0
    mass: float = 0.0

    def mined(self, mapping: Array, count: int, most: int | None = None) -> "Problem":
        """With triplets from the first ``count`` shards, under a projection or input weights."""
        count = min(count, len(self.shards))
        mapping = mapping / np.abs(mapping).max()
        arguments = mapping, self.neighbourhood, most
        shards = self.shards.update(count, Shard.mined, *arguments)
        return replace(self, shards=shards, active=count, mass=sum(shards.map(count, Shard.mass)))

    def keep(self, kept: Array) -> "Problem":
        """On only the groups in this mask."""
        if kept.all():
            return self
        stays = kept[self.groups]
        return replace(
            self,
            shards=self.shards.update(len(self.shards), Shard.narrowed, self.inputs[stays]),
            inputs=self.inputs[stays],
            groups=(np.cumsum(kept) - 1)[self.groups[stays]],
            variances=self.variances[stays],
        )

    @property
    def n_groups(self) -> int:
        return int(self.groups[-1]) + 1

    def by_group(self, values: Array) -> Array:
        """Sum one value an input into one a group."""
        return np.bincount(self.groups, values).astype(self.variances.dtype)

    @cached_property
    def empty_loss(self) -> float:
        """The loss when every distance is zero."""
        return float(self.loss.value_and_slope(np.zeros((1, 1, 1)))[0].item())

    def of_projection(self, matrix: Array, gradient: bool) -> tuple[float, Array]:
        """Under the metric AAᵀ. Without ``gradient``, the second result means nothing."""
        return self._mean(Shard.of_projection, matrix * self.unit, gradient, 2 * self.unit)

    def of_metric(self, metric: Array, gradient: bool) -> tuple[float, Array]:
        """Under a symmetric matrix."""
        return self._mean(Shard.of_metric, metric * self.unit**2, gradient, self.unit**2)

    def of_diagonal(self, squares: Array, gradient: bool) -> tuple[float, Array]:
        """Under the metric diag(squares)."""
        return self._mean(Shard.of_diagonal, squares * self.unit**2, gradient, self.unit**2)

    def typical_distance(self, squares: Array) -> float:
        """The mean squared target distance in the first shard, under diag(squares)."""
        return self.shards.map(1, Shard.typical_distance, squares)[0] * self.unit**2

    def share_in_order(self, squares: Array) -> float:
        """The share of the first shard's triplets that diag(squares) has the right way round."""
        return self.shards.map(1, Shard.share_in_order, squares)[0]

    def agreements(self, matrices: list[Array]) -> list[Array]:
        """Under each projection, how well some rows of the first shard fare in a neighbour vote."""
        return self.shards.map(1, Shard.agreements, matrices)[0]

    def related(self) -> Array:
        """A mask of the groups that simple statistics of the first shard tie to the labels."""
        return self.shards.map(1, Shard.related, self.groups)[0]

    def covariance_times(self, matrix: Array) -> Array:
        """The covariance of the first shard, times ``matrix``."""
        return self.shards.map(1, Shard.covariance_times, matrix)[0]

    def _mean(
        self, method: Callable[..., Valued], matrix: Array, gradient: bool, factor: float
    ) -> tuple[float, Array]:
        results = self.shards.map(self.active, method, self.loss, matrix, gradient)
        value = sum(value for value, _ in results) / self.mass
        first, *rest = (part for _, part in results)
        if not gradient:
            return value, matrix
        return value, np.asarray(sum(rest, first) * (factor / self.mass))
