"""Triplets come from three kinds of supervision: class labels, given triplets, or scored pairs.

Each kind assigns the rows to shards, builds those shards, and says how many neighbours to mine.
For the validation of shrinkage, it also says which rows are relevant to a held-out one.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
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
    # Every neighbour has a label, so a held-out row can be scored on its very nearest.
    ranking_sharpness: ClassVar[float] = 2.0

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

    def named_rows(self) -> Array:
        """Return the rows that the supervision says something about, which is all of them."""
        return np.arange(len(self.codes))

    def partners(self, queries: Array, rng: np.random.Generator) -> Array:
        """Return no rows, since any sample of the rows has relevant ones for these queries."""
        return queries[:0]

    def relevance(self, queries: Array, candidates: Array) -> Array:
        """Return 1 where a query and a candidate have the same class, and 0 elsewhere."""
        return np.asarray(self.codes[queries, None] == self.codes[candidates], np.float32)

    def without_rows(self, held_out: Array, rows: Rows) -> tuple[Rows, "Labels"]:
        """Return the other rows, and their labels."""
        train = np.delete(self.named_rows(), held_out)
        return rows[train], Labels(np.unique(self.codes[train], return_inverse=True)[1])

    def has_triplets(self, n_rows: int) -> bool:
        """Tell whether there are two classes, of which one has two rows."""
        return bool(0 < self.codes.max(initial=0) < n_rows - 1)


@dataclass(frozen=True, eq=False)
class GivenTriplets:
    """The caller gives the triplets, as in the paper, and they stay fixed."""

    # Each row (i, j, k) says that row i should be nearer to row j than to row k.
    indices: Array
    # The automatic penalties are multiplied by this.
    penalty_multiplier: ClassVar[float] = 1.0
    # Few of a held-out row's partners are among its very nearest, so farther ones must count too.
    ranking_sharpness: ClassVar[float] = 1.0
    # Fewer anchors than this are too few to hold out.
    min_anchors: ClassVar[int] = 25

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

    def has_triplets(self, n_rows: int) -> bool:
        """Tell whether any pair should be closer than another."""
        _, comparisons = self.pair_comparisons(n_rows)
        return len(comparisons) > 0

    @property
    def lacks_dissimilar_pairs(self) -> bool:
        """Tell whether random pairs must stand in for all the dissimilar ones."""
        return False

    def named_rows(self) -> Array:
        """Return the rows for which some other row is more or less relevant."""
        queries, _, _ = self._judgements()
        return np.unique(queries)

    def partners(self, queries: Array, rng: np.random.Generator, *, limit: int = 2000) -> Array:
        """Return the rows that are judged for these queries, or a sample of ``limit`` of them."""
        firsts, seconds, _ = self._judgements()
        return rng.permutation(np.unique(seconds[np.isin(firsts, queries)]))[:limit]

    def relevance(self, queries: Array, candidates: Array) -> Array:
        """Sum the judgements of each query and candidate. Positive means that they are alike."""
        firsts, seconds, values = self._judgements()
        n_rows = 1 + max(self.indices.max(), candidates.max())
        judged = sparse.csr_array((values, (firsts, seconds)), (n_rows, n_rows), np.float32)
        return np.asarray(judged[queries][:, candidates].toarray())

    def naming(self, rows: Array) -> Self:
        """Return the examples that name any of these rows."""
        return self.take(np.asarray(np.isin(self.indices, rows).any(axis=1)))

    def without_rows(self, held_out: Array, rows: Rows) -> tuple[Rows, Self]:
        """Return all the rows, and the examples that name none of the held-out ones."""
        names_held_out = np.asarray(np.isin(self.indices, held_out).any(axis=1))
        return rows, self.take(~names_held_out)

    def _judgements(self) -> tuple[Array, Array, Array]:
        """Return ordered pairs of rows as two arrays, and how alike each pair is, from -1 to 1.

        A triplet speaks of its anchor's neighbours. Only where the anchors are too few does each
        pair count in both directions.
        """
        anchors, targets, impostors = self.indices.T
        firsts = np.tile(anchors, 2)
        seconds = np.concatenate([targets, impostors])
        values = np.repeat([1.0, -1.0], len(anchors))
        if len(np.unique(anchors)) >= self.min_anchors:
            return firsts, seconds, values
        return np.append(firsts, seconds), np.append(seconds, firsts), np.tile(values, 2)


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

    @property
    def lacks_dissimilar_pairs(self) -> bool:
        return bool((self.scores == 1).all())

    def _judgements(self) -> tuple[Array, Array, Array]:
        # Only the order of the scores counts, and either row of a pair can be the query.
        levels, ranks = np.unique(self.scores, return_inverse=True)
        values = np.linspace(1, -1, len(levels))[::-1][ranks]
        return self.indices.ravel(), self.indices[:, ::-1].ravel(), np.repeat(values, 2)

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
