"""Where triplets come from: mined from class labels, or given."""

from dataclasses import dataclass, replace

import numpy as np

from farmetric.arrays import Array
from farmetric.objective.dealing import deal
from farmetric.objective.mining import Neighbourhood
from farmetric.objective.scaling import Scaling
from farmetric.objective.shard import Shard
from farmetric.objective.sources import Shards, Source
from farmetric.objective.triplets import Triplets


@dataclass(frozen=True, eq=False)
class Labels:
    """Each row's class, counted from 0."""

    codes: Array

    def deal(self, n_rows: int, rng: np.random.Generator) -> list[Array]:
        return deal(self.codes, rng)

    def shards(self, source: Source, hands: list[Array], scaling: Scaling) -> Shards:
        shards = source.shards(hands, self.codes, scaling)
        return shards.update(len(shards), Shard.without_copies)

    def neighbourhood(self, n_targets: int | str, n_impostors: int | str) -> Neighbourhood:
        sizes = np.bincount(self.codes)
        if isinstance(n_targets, str):
            chosen = Neighbourhood.suited_to(sizes)
        else:
            chosen = replace(Neighbourhood.suited_to(sizes, n_targets), members_per_target=1)
        return chosen if isinstance(n_impostors, str) else replace(chosen, n_impostors=n_impostors)


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Row indices (i, j, k). A triplet can join any three rows, so they all share one shard."""

    indices: Array

    def deal(self, n_rows: int, rng: np.random.Generator) -> list[Array]:
        return [np.arange(n_rows)]

    def shards(self, source: Source, hands: list[Array], scaling: Scaling) -> Shards:
        shards = source.shards(hands, np.zeros(source.shape[0], np.int32), scaling)
        return shards.update(1, Shard.with_triplets, Triplets.given(self.indices))

    def neighbourhood(self, n_targets: int | str, n_impostors: int | str) -> None:
        return None
