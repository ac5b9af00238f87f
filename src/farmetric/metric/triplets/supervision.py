"""Triplets come from three kinds of supervision: class labels, given triplets, or scored pairs.

Each kind assigns the rows to shards, builds those shards, and says how many neighbours to mine.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.mining import NeighbourCounts
from farmetric.metric.triplets.shards.assignment import assign_to_shards
from farmetric.metric.triplets.shards.scaling import Scaling
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.shards.sources import Shards, Source
from farmetric.metric.triplets.triplet_set import Triplets


@dataclass(frozen=True, eq=False)
class Labels:
    """Class labels supervise a fit through the triplets that the solver mines from them."""

    # The class of each row, counted from 0.
    codes: Array
    # The automatic penalties are multiplied by this.
    penalty_multiplier: ClassVar[float] = 1.0

    def assign_rows(self, n_rows: int, rng: np.random.Generator) -> list[Array]:
        """Return the row indices of each shard."""
        return assign_to_shards(self.codes, rng)

    def build_shards(self, source: Source, shard_rows: list[Array], scaling: Scaling) -> Shards:
        """Build the shards, which have no triplets yet."""
        shards = source.shards(shard_rows, self.codes, scaling)
        return shards.update(len(shards), Shard.drop_duplicates)

    def neighbour_counts(self, n_targets: int | str, n_impostors: int | str) -> NeighbourCounts:
        """Use the counts that are given as numbers, and the default rule for those left "auto"."""
        class_sizes = np.bincount(self.codes)
        if isinstance(n_targets, str):
            counts = NeighbourCounts.for_classes(class_sizes)
        else:
            counts = NeighbourCounts.for_classes(class_sizes, n_targets)
            counts = replace(counts, members_per_target=1)
        if isinstance(n_impostors, str):
            return counts
        return replace(counts, n_impostors=n_impostors)


@dataclass(frozen=True, eq=False)
class GivenTriplets:
    """The caller gives the triplets, as in the paper, and they stay fixed."""

    # Each row (i, j, k) says that row i should be nearer to row j than to row k.
    indices: Array
    # The automatic penalties are multiplied by this.
    penalty_multiplier: ClassVar[float] = 1.0

    def assign_rows(self, n_rows: int, rng: np.random.Generator) -> list[Array]:
        """Put all the rows in one shard, since a triplet can join any three of them."""
        return [np.arange(n_rows)]

    def build_shards(self, source: Source, shard_rows: list[Array], scaling: Scaling) -> Shards:
        """Build the one shard, with its triplets."""
        shards = _unlabelled_shards(source, shard_rows, scaling)
        return shards.update(1, Shard.with_triplets, Triplets.from_indices(self.indices))

    def neighbour_counts(self, n_targets: int | str, n_impostors: int | str) -> None:
        """Return None, since nothing is mined."""

    def take(self, mask: Array) -> Self:
        """Keep only the examples in this mask."""
        return replace(self, indices=self.indices[mask])

    def pair_comparisons(self, n_rows: int) -> tuple[Array, Array]:
        """Express the supervision as comparisons between pairs of rows.

        The first result lists the pairs, with shape (pairs, 2). Each row of the second holds
        indices into that list: first a pair, and then the pairs that should be farther apart.
        """
        pairs = self.indices[:, [0, 1, 0, 2]].reshape(-1, 2)
        return pairs, np.arange(len(pairs)).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Pairs(GivenTriplets):
    """The caller gives pairs (i, j) as ``indices``, and scores their similarity.

    A pair should be closer than any pair with a lower score, even one of two other rows. Among the
    difference vectors xᵢ − xⱼ of the pairs, that is a triplet whose anchor is the origin.
    """

    # The similarity of each pair, from 0 to 1.
    scores: Array
    seed: int
    # Each pair is compared with so many random pairs that have a lower score.
    n_comparisons: int = 8
    # The fewest random pairs to add if no pair is dissimilar. A metric can memorise fewer.
    min_random_pairs: int = 2000
    # Pairs are noisier than mined triplets. On 2,000 pairs, a multiplier of 1 keeps every noise
    # column of the benchmarks, and 12 drops useful ones.
    penalty_multiplier: ClassVar[float] = 4.0

    def build_shards(self, source: Source, shard_rows: list[Array], scaling: Scaling) -> Shards:
        """Build one shard whose rows are the difference vectors of the pairs, and the origin."""
        pairs, comparisons = self.pair_comparisons(source.shape[0])
        # A row paired with itself gives the origin, as the last difference vector.
        anchors = np.full(len(comparisons), len(pairs))
        pairs = np.vstack([pairs, [0, 0]]).astype(np.intp)
        triplets = Triplets.from_indices(np.column_stack([anchors, comparisons]))
        shards = _unlabelled_shards(source, shard_rows, scaling)
        return shards.update(1, Shard.pair_differences, pairs, triplets)

    def take(self, mask: Array) -> Self:
        return replace(self, indices=self.indices[mask], scores=self.scores[mask])

    def pair_comparisons(self, n_rows: int) -> tuple[Array, Array]:
        rng = np.random.default_rng(self.seed)
        pairs, scores = self._add_random_negatives(n_rows, rng)
        order = np.argsort(scores, kind="stable")
        # In this order, the pairs that score lower than pair p are the first n_lower[p].
        n_lower = np.searchsorted(scores[order], scores[order])
        closer = np.flatnonzero(n_lower)
        farther = rng.integers(n_lower[closer, None], size=(len(closer), self.n_comparisons))
        return pairs[order], np.column_stack([closer, farther])

    def _add_random_negatives(self, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the pairs and scores, with binary scores balanced by random dissimilar pairs.

        Two random rows are usually not similar.
        """
        if not np.isin(self.scores, (0, 1)).all():
            return self.indices, self.scores
        n_similar = int(self.scores.sum())
        n_dissimilar = len(self.scores) - n_similar
        n_random = max(0, n_similar - n_dissimilar)
        if n_dissimilar == 0:
            n_random = max(n_random, self.min_random_pairs)
        first_rows = rng.integers(n_rows, size=n_random)
        second_rows = (first_rows + rng.integers(1, n_rows, n_random)) % n_rows
        pairs = np.vstack([self.indices, np.column_stack([first_rows, second_rows])])
        return pairs, np.pad(self.scores, (0, n_random))


def _unlabelled_shards(source: Source, shard_rows: list[Array], scaling: Scaling) -> Shards:
    return source.shards(shard_rows, np.zeros(source.shape[0], np.int32), scaling)
