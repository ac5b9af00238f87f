"""Where triplets come from: mined from class labels, given, or made from pairs."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.mining import NeighbourCounts
from farmetric.metric.triplets.shards.assignment import deal
from farmetric.metric.triplets.shards.scaling import Scaling
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.shards.sources import Shards, Source
from farmetric.metric.triplets.triplet_set import Triplets

# The less alike pairs that each pair is compared with.
_COMPARISONS = 8
# A metric can learn fewer random pairs than this by heart.
_FEWEST_RANDOM = 2000


@dataclass(frozen=True, eq=False)
class Labels:
    """Each row's class, counted from 0."""

    codes: Array
    # A multiple of the automatic penalty.
    strength: ClassVar[float] = 1.0

    def deal(self, n_rows: int, rng: np.random.Generator) -> list[Array]:
        return deal(self.codes, rng)

    def shards(self, source: Source, shard_rows: list[Array], scaling: Scaling) -> Shards:
        shards = source.shards(shard_rows, self.codes, scaling)
        return shards.update(len(shards), Shard.without_copies)

    def neighbourhood(self, n_targets: int | str, n_impostors: int | str) -> NeighbourCounts:
        sizes = np.bincount(self.codes)
        if isinstance(n_targets, str):
            chosen = NeighbourCounts.suited_to(sizes)
        else:
            chosen = replace(NeighbourCounts.suited_to(sizes, n_targets), members_per_target=1)
        return chosen if isinstance(n_impostors, str) else replace(chosen, n_impostors=n_impostors)


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Row indices (i, j, k). A triplet can join any three rows, so they all share one shard."""

    indices: Array
    strength: ClassVar[float] = 1.0

    def deal(self, n_rows: int, rng: np.random.Generator) -> list[Array]:
        return [np.arange(n_rows)]

    def shards(self, source: Source, shard_rows: list[Array], scaling: Scaling) -> Shards:
        shards = source.shards(shard_rows, np.zeros(source.shape[0], np.int32), scaling)
        return shards.update(1, Shard.with_triplets, Triplets.given(self.indices))

    def neighbourhood(self, n_targets: int | str, n_impostors: int | str) -> None:
        return None

    def take(self, mask: Array) -> Self:
        return replace(self, indices=self.indices[mask])

    def compared(self, n_rows: int) -> tuple[Array, Array]:
        """Pairs of rows, and lines of their positions: a pair, and those that should be farther."""
        pairs = self.indices[:, [0, 1, 0, 2]].reshape(-1, 2)
        return pairs, np.arange(len(pairs)).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Pairs(Comparisons):
    """Row indices (i, j), and how alike each pair is, from 0 to 1.

    A pair should be closer than any pair with a lower score, even one of two other rows. Among the
    pairs' differences that is a triplet, whose anchor is the origin.
    """

    scores: Array
    seed: int
    # Pairs are noisier than mined triplets. With 2,000 of them, 1 kept every noise column of the
    # benchmarks and 12 dropped useful ones.
    strength: ClassVar[float] = 4.0

    def take(self, mask: Array) -> Self:
        return replace(self, indices=self.indices[mask], scores=self.scores[mask])

    def compared(self, n_rows: int) -> tuple[Array, Array]:
        rng = np.random.default_rng(self.seed)
        pairs, scores = self.indices, self.scores
        if np.isin(scores, (0, 1)).all():
            # Two random rows are usually not alike, and make up for missing dissimilar pairs.
            count = max(0, 2 * int(scores.sum()) - len(scores))
            count = max(count, _FEWEST_RANDOM) if scores.all() else count
            first, offsets = rng.integers(n_rows, size=count), rng.integers(1, n_rows, count)
            pairs = np.vstack([pairs, np.column_stack([first, (first + offsets) % n_rows])])
            scores = np.pad(scores, (0, count))
        order = np.argsort(scores, kind="stable")
        n_lower = np.searchsorted(scores[order], scores[order])
        alike = np.flatnonzero(n_lower)
        others = rng.integers(n_lower[alike, None], size=(len(alike), _COMPARISONS))
        return pairs[order], np.column_stack([alike, others])

    def shards(self, source: Source, shard_rows: list[Array], scaling: Scaling) -> Shards:
        pairs, lines = self.compared(source.shape[0])
        triplets = Triplets.given(np.column_stack([np.full(len(lines), len(pairs)), lines]))
        # A row paired with itself gives the origin, as the last difference.
        pairs = np.vstack([pairs, [0, 0]]).astype(np.intp)
        shards = source.shards(shard_rows, np.zeros(source.shape[0], np.int32), scaling)
        return shards.update(1, Shard.of_differences, pairs, triplets)
