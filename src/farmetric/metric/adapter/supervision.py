"""Labels or judgements tell the adapter which rows should be near each other.

Each kind of supervision draws training blocks for `contrastive_loss`, and can hold out some rows
for validation. This module has the interface and the two kinds of label. `judgements` has the rest.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from farmetric._core.arrays import Array


@dataclass(frozen=True, eq=False)
class Block:
    """A block is a minibatch of distinct rows, with the similarities that they should have."""

    # The indices of the rows. The queries come first, and in training every row is a query.
    rows: Array
    # The similarity of each query to each row, from 0 to 1, and 0 to itself.
    similarity: Array


class AdapterSupervision(ABC):
    """Every kind of supervision for the adapter implements this interface."""

    @property
    @abstractmethod
    def anchors(self) -> Array:
        """Return the distinct rows that have a label, or that are judged queries."""

    @property
    @abstractmethod
    def n_examples(self) -> int:
        """Return the number of labelled rows, or of relevant pairs."""

    @abstractmethod
    def without(self, rows: Array) -> Self:
        """Hold out these rows, by dropping what is known of their similarity to others."""

    @abstractmethod
    def training_block(self, count: int, rng: np.random.Generator) -> Block:
        """Draw a training block of about ``count`` rows."""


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
        """Build a validation block: these anchors, and then about ``count`` rows to search."""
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
