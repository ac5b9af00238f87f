"""Which rows should be near each other: by class, by number, by pairs or by triplets.

Each kind deals blocks of rows for `block_contrast`, and sets some rows aside to be searched for.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array

# Numbers are alike if their ranks differ by less than about this share of the rows.
_NEAR_RANKS = 0.1


@dataclass(frozen=True, eq=False)
class Block:
    """Distinct rows, and how alike each is to each other, from 0 to 1.

    A line (a, b, c, d) of ``comparisons`` says that a and b are more alike than c and d. These are
    positions among the block's rows.
    """

    rows: Array
    likeness: Array
    comparisons: Array = field(default_factory=lambda: np.empty((0, 4), np.intp))


class Likeness(ABC):
    # Whether all the rows that are like an anchor are known. Pairs name only a few of them.
    is_complete = True

    @property
    @abstractmethod
    def anchors(self) -> Array:
        """The distinct rows that something is known of."""

    @property
    @abstractmethod
    def n_examples(self) -> int:
        """The labelled rows, the pairs or the triplets."""

    @abstractmethod
    def without(self, rows: Array) -> Self:
        """With nothing known of these rows."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Block:
        """A block of at most so many rows."""

    @abstractmethod
    def around(self, queries: Array, count: int, rng: np.random.Generator) -> Block:
        """These anchors, then about so many rows to search among. Only the anchors' likeness."""


@dataclass(frozen=True, eq=False)
class SameClass(Likeness):
    """The ``rows`` have these ``values``: the codes of their classes."""

    rows: Array
    values: Array

    @property
    def anchors(self) -> Array:
        return self.rows

    @property
    def n_examples(self) -> int:
        return len(self.rows)

    def without(self, rows: Array) -> Self:
        kept = ~np.isin(self.rows, rows)
        return replace(self, rows=self.rows[kept], values=self.values[kept])

    def draw(self, count: int, rng: np.random.Generator) -> Block:
        places = np.arange(len(self.rows))
        if len(places) > count:
            places = rng.choice(len(places), count // 2, replace=False)
            places = np.union1d(places, self._partners(places, rng))
        return self._block(places, len(places))

    def around(self, queries: Array, count: int, rng: np.random.Generator) -> Block:
        own = self.rows.searchsorted(queries)
        others = rng.choice(len(self.rows), min(count, len(self.rows)), replace=False)
        others = np.setdiff1d(np.r_[others, self._partners(own, rng)], own)
        return self._block(np.r_[own, others], len(own))

    def _block(self, places: Array, n_queries: int) -> Block:
        values = self.values[places]
        likeness = self._alike(values[:n_queries, None], values)
        np.fill_diagonal(likeness, 0)
        return Block(self.rows[places], likeness)

    def _alike(self, first: Array, second: Array) -> Array:
        return np.asarray(first == second, np.float32)

    def _partners(self, places: Array, rng: np.random.Generator) -> Array:
        """A row of the same class for each, since among many classes chance would give none."""
        order, ordered = self._sorted
        starts = ordered.searchsorted(self.values[places])
        stops = ordered.searchsorted(self.values[places], "right")
        return np.asarray(order[rng.integers(starts, stops)])

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        order = np.argsort(self.values, kind="stable")
        return order, self.values[order]


class NearNumber(SameClass):
    """The ``values`` are the ranks of numbers, from 0 to 1."""

    @classmethod
    def of(cls, rows: Array, numbers: Array) -> Self:
        ordered = np.sort(numbers)
        ranks = ordered.searchsorted(numbers) + ordered.searchsorted(numbers, "right")
        return cls(rows, (ranks / (2 * len(numbers))).astype(np.float32))

    def _alike(self, first: Array, second: Array) -> Array:
        return np.asarray(np.maximum(1 - np.abs(first - second) / np.float32(2 * _NEAR_RANKS), 0))

    def _partners(self, places: Array, rng: np.random.Generator) -> Array:
        return rng.integers(len(self.rows), size=len(places))


@dataclass(frozen=True, eq=False)
class AlikePairs(Likeness):
    """The first two rows of each line of ``lines`` are as alike as its score."""

    is_complete = False

    lines: Array
    scores: Array
    n_rows: int

    @cached_property
    def anchors(self) -> Array:
        return np.unique(self.lines[:, 0])

    @property
    def n_examples(self) -> int:
        return len(self.lines)

    def without(self, rows: Array) -> Self:
        kept = ~np.isin(self.lines[:, :2], rows).any(axis=1)
        return replace(self, lines=self.lines[kept], scores=self.scores[kept])

    def draw(self, count: int, rng: np.random.Generator) -> Block:
        size = min(count // self.lines.shape[1], len(self.lines))
        chosen = rng.choice(len(self.lines), size, replace=False)
        rows = np.unique(self.lines[chosen])
        return self._block(rows, len(rows), chosen, rng)

    def around(self, queries: Array, count: int, rng: np.random.Generator) -> Block:
        chosen = rng.permutation(np.flatnonzero(np.isin(self.lines[:, 0], queries)))[:count]
        others = rng.choice(self.n_rows, min(count // 2, self.n_rows), replace=False)
        others = np.setdiff1d(np.r_[others, self.lines[chosen].ravel()], queries)
        return self._block(np.r_[queries, others], len(queries), chosen, rng)

    def _block(self, rows: Array, n_queries: int, chosen: Array, rng: np.random.Generator) -> Block:
        order = np.argsort(rows)
        lines = order[rows[order].searchsorted(self.lines[chosen])]
        likeness = self._matrix[rows[:n_queries]][:, rows].toarray()
        np.fill_diagonal(likeness, 0)
        return Block(rows, likeness, self._comparisons(lines, self.scores[chosen], rng))

    def _comparisons(self, lines: Array, scores: Array, rng: np.random.Generator) -> Array:
        """Each pair against another at random, wherever their scores differ."""
        rivals = rng.permutation(len(lines))
        couples = np.hstack([lines, lines[rivals]])
        return np.vstack(
            [couples[scores > scores[rivals]], couples[scores < scores[rivals]][:, [2, 3, 0, 1]]]
        )

    @cached_property
    def _matrix(self) -> Any:
        """Symmetric. A pair that was given several times has its mean score."""
        ends = np.vstack([self.lines[:, :2], self.lines[:, 1::-1]]).T
        totals, counts = (
            sparse.csr_array((np.tile(each, 2), tuple(ends)), (self.n_rows,) * 2, np.float32)
            for each in (self.scores, np.ones(len(self.scores)))
        )
        return totals.multiply(counts.power(-1)).tocsr()


class OrderedTriplets(AlikePairs):
    """The first row of each line is more like the second than like the third."""

    def _comparisons(self, lines: Array, scores: Array, rng: np.random.Generator) -> Array:
        return lines[:, [0, 1, 0, 2]]
