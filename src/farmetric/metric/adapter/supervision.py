"""Classes, numbers, pairs or triplets tell the adapter which rows should be near each other.

Each kind of supervision draws training blocks for `contrastive_loss`. For validation, it can also
hold out some rows, and build a block in which to search for their similar rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array


@dataclass(frozen=True, eq=False)
class Block:
    """A block is a minibatch of distinct rows, with the similarities that they should have."""

    # The indices of the rows. The queries come first, and in training every row is a query.
    rows: Array
    # The similarity of each query to each row, from 0 to 1, and 0 to itself.
    similarity: Array
    # Each (a, b, c, d) says that a and b are more similar than c and d. These index ``rows``.
    comparisons: Array = field(default_factory=lambda: np.empty((0, 4), np.intp))


class AdapterSupervision(ABC):
    """Every kind of supervision for the adapter implements this interface."""

    # Whether all the rows that are similar to an anchor are known. Pairs name only a few of them.
    is_complete = True

    @property
    @abstractmethod
    def anchors(self) -> Array:
        """Return the distinct rows that have a label, or that start a pair or a triplet."""

    @property
    @abstractmethod
    def n_examples(self) -> int:
        """Return the number of labelled rows, of pairs or of triplets."""

    @abstractmethod
    def without(self, rows: Array) -> Self:
        """Hold out these rows, by dropping what is known of their similarity to others."""

    @abstractmethod
    def training_block(self, count: int, rng: np.random.Generator) -> Block:
        """Draw a training block of at most ``count`` rows."""

    @abstractmethod
    def validation_block(self, queries: Array, count: int, rng: np.random.Generator) -> Block:
        """Build a validation block: these anchors, and then about ``count`` rows to search."""


@dataclass(frozen=True, eq=False)
class SameClass(AdapterSupervision):
    """Two rows are similar if they have the same class."""

    # The ascending indices of the labelled rows. A *position* below is an index into this array.
    rows: Array
    # The class code of each.
    values: Array

    @property
    def anchors(self) -> Array:
        return self.rows

    @property
    def n_examples(self) -> int:
        return len(self.rows)

    def without(self, rows: Array) -> Self:
        remains = ~np.isin(self.rows, rows)
        return replace(self, rows=self.rows[remains], values=self.values[remains])

    def training_block(self, count: int, rng: np.random.Generator) -> Block:
        n_rows = len(self.rows)
        if n_rows <= count:
            positions = np.arange(n_rows)
        else:
            sample = rng.choice(n_rows, count // 2, replace=False)
            positions = np.union1d(sample, self._draw_partners(sample, rng))
        return self._build_block(positions, n_queries=len(positions))

    def validation_block(self, queries: Array, count: int, rng: np.random.Generator) -> Block:
        n_rows = len(self.rows)
        query_positions = self.rows.searchsorted(queries)
        sample = rng.choice(n_rows, min(count, n_rows), replace=False)
        partners = self._draw_partners(query_positions, rng)
        candidates = np.setdiff1d(np.r_[sample, partners], query_positions)
        return self._build_block(np.r_[query_positions, candidates], n_queries=len(queries))

    def _build_block(self, positions: Array, n_queries: int) -> Block:
        values = self.values[positions]
        similarity = self._similarity(values[:n_queries, None], values)
        np.fill_diagonal(similarity, 0)
        return Block(self.rows[positions], similarity)

    def _similarity(self, first: Array, second: Array) -> Array:
        return np.asarray(first == second, np.float32)

    def _draw_partners(self, positions: Array, rng: np.random.Generator) -> Array:
        """Draw a row of the same class for each. Among many classes, chance would give none."""
        order, sorted_values = self._order_and_sorted_values
        class_starts = sorted_values.searchsorted(self.values[positions])
        class_stops = sorted_values.searchsorted(self.values[positions], "right")
        return np.asarray(order[rng.integers(class_starts, class_stops)])

    @cached_property
    def _order_and_sorted_values(self) -> tuple[Array, Array]:
        order = np.argsort(self.values, kind="stable")
        return order, self.values[order]


@dataclass(frozen=True, eq=False)
class CloseRanks(SameClass):
    """Two rows are similar if their targets have close ranks. ``values`` are ranks in [0, 1]."""

    # The similarity falls linearly, and is a half where two ranks differ by this.
    half_width: float = 0.1

    @classmethod
    def from_numbers(cls, rows: Array, numbers: Array) -> Self:
        """Rank the numeric targets of these rows. Ties get their mean rank."""
        sorted_numbers = np.sort(numbers)
        n_below = sorted_numbers.searchsorted(numbers)
        n_not_above = sorted_numbers.searchsorted(numbers, "right")
        ranks = (n_below + n_not_above) / (2 * len(numbers))
        return cls(rows, ranks.astype(np.float32))

    def _similarity(self, first: Array, second: Array) -> Array:
        width = np.float32(2 * self.half_width)
        return np.asarray(np.maximum(1 - np.abs(first - second) / width, 0))

    def _draw_partners(self, positions: Array, rng: np.random.Generator) -> Array:
        """Draw any rows, since a random block already holds close ranks."""
        return rng.integers(len(self.rows), size=len(positions))


@dataclass(frozen=True, eq=False)
class ScoredPairs(AdapterSupervision):
    """The caller scores the similarity of some pairs of rows. Other pairs count as dissimilar."""

    is_complete = False

    # The row indices of each example. The first two columns are the pair that is scored.
    indices: Array
    # The similarity of each pair, from 0 to 1.
    scores: Array
    # The number of rows in the table.
    n_rows: int

    @cached_property
    def anchors(self) -> Array:
        return np.unique(self.indices[:, 0])

    @property
    def n_examples(self) -> int:
        return len(self.indices)

    def without(self, rows: Array) -> Self:
        remains = ~np.isin(self.indices[:, :2], rows).any(axis=1)
        return replace(self, indices=self.indices[remains], scores=self.scores[remains])

    def training_block(self, count: int, rng: np.random.Generator) -> Block:
        n_examples, rows_per_example = self.indices.shape
        n_drawn = min(count // rows_per_example, n_examples)
        examples = rng.choice(n_examples, n_drawn, replace=False)
        rows = np.unique(self.indices[examples])
        return self._build_block(rows, len(rows), examples, rng)

    def validation_block(self, queries: Array, count: int, rng: np.random.Generator) -> Block:
        examples = np.flatnonzero(np.isin(self.indices[:, 0], queries))
        examples = rng.permutation(examples)[:count]
        sample = rng.choice(self.n_rows, min(count // 2, self.n_rows), replace=False)
        candidates = np.setdiff1d(np.r_[sample, self.indices[examples].ravel()], queries)
        return self._build_block(np.r_[queries, candidates], len(queries), examples, rng)

    def _build_block(
        self, rows: Array, n_queries: int, examples: Array, rng: np.random.Generator
    ) -> Block:
        """Build the block of these rows, with comparisons among the examples at these indices."""
        # Translate the examples from indices in the table to positions in the block.
        order = np.argsort(rows)
        positions = order[rows[order].searchsorted(self.indices[examples])]
        similarity = self._similarity_matrix[rows[:n_queries]][:, rows].toarray()
        np.fill_diagonal(similarity, 0)
        return Block(rows, similarity, self._comparisons(positions, self.scores[examples], rng))

    def _comparisons(self, examples: Array, scores: Array, rng: np.random.Generator) -> Array:
        """Compare each pair with a random other pair, wherever their scores differ."""
        rivals = rng.permutation(len(examples))
        comparisons = np.hstack([examples, examples[rivals]])
        in_order = comparisons[scores > scores[rivals]]
        reversed_order = comparisons[scores < scores[rivals]]
        return np.vstack([in_order, reversed_order[:, [2, 3, 0, 1]]])

    @cached_property
    def _similarity_matrix(self) -> Any:
        """Return the scores as a symmetric sparse matrix. A repeated pair has its mean score."""
        pairs = self.indices[:, :2]
        coordinates = tuple(np.vstack([pairs, pairs[:, ::-1]]).T)
        shape = (self.n_rows, self.n_rows)

        def sum_by_pair(values: Array) -> Any:
            return sparse.csr_array((np.tile(values, 2), coordinates), shape, np.float32)

        totals = sum_by_pair(self.scores)
        counts = sum_by_pair(np.ones(len(self.scores)))
        return totals.multiply(counts.power(-1)).tocsr()


class OrderedTriplets(ScoredPairs):
    """Each example (i, j, k) says that row i is more similar to row j than to row k."""

    def _comparisons(self, examples: Array, scores: Array, rng: np.random.Generator) -> Array:
        """Compare the pair (i, j) of each triplet with its pair (i, k)."""
        return examples[:, [0, 1, 0, 2]]
