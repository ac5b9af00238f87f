"""A `ShardPlan` says which rows each shard has, and builds shards only when they are needed."""

from dataclasses import dataclass

from farmetric._core.arrays import Array
from farmetric.metric.triplets.shards.scaling import Scaling
from farmetric.metric.triplets.shards.sources import Shards, Source
from farmetric.metric.triplets.supervision import GivenTriplets, Labels


@dataclass(frozen=True, eq=False)
class ShardPlan:
    """A plan covers all the rows of a source. Its length is the number of shards."""

    source: Source
    supervision: Labels | GivenTriplets
    # The row indices of each shard.
    shard_rows: list[Array]
    scaling: Scaling

    def __len__(self) -> int:
        return len(self.shard_rows)

    def build(self, which: slice) -> Shards:
        """Read and standardise the rows of these shards."""
        return self.supervision.build_shards(self.source, self.shard_rows[which], self.scaling)
