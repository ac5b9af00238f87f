"""Find the candidate pairs, which are the only ones that are compared, and rank them by record.

A record's candidates are the records that share most of its rare trigrams and words. This takes the
place of blocking rules.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.search.inverted import TokenIndex


def candidates_per_record(is_within_table: bool) -> int:
    """Return how many candidates a record searches for. It may have many duplicates to get past."""
    return 20 if is_within_table else 10


@dataclass(frozen=True, eq=False)
class Candidates:
    """These are pairs of records by their numbers, sorted, with ``first`` below ``second``.

    The left table has ``n_left`` of the ``n_records``. If that is all, the pairs lie within it.
    Otherwise ``first`` is in the left table, and ``second`` in the right. Each record searched for
    ``per_record`` candidates, and may have been found by more.
    """

    first: Array
    second: Array
    n_left: int
    n_records: int
    per_record: int

    @classmethod
    def search(cls, rows: Rows, n_left: int, pool: ThreadPool) -> Self:
        """Find the candidates of every record, given `EncodedRecords.search_rows`."""
        n_records = rows.shape[0]
        count = candidates_per_record(is_within_table=n_left == n_records)
        if n_left == n_records:
            # A record finds itself too.
            queries, found = _search(TokenIndex(rows), rows, count + 1, pool)
            return cls(*_distinct(queries, found, n_records), n_left, n_records, count)
        left = rows[:n_left]
        right = rows[n_left:]
        left_queries, in_right = _search(TokenIndex(right), left, count, pool)
        right_queries, in_left = _search(TokenIndex(left), right, count, pool)
        first = np.r_[left_queries, in_left]
        second = np.r_[in_right, right_queries] + n_left
        return cls(*_distinct(first, second, n_records), n_left, n_records, count)

    @classmethod
    def of_new_records(cls, rows: Rows, index: TokenIndex, count: int, pool: ThreadPool) -> Self:
        """Find candidates among indexed records, which are numbered on from the new ones."""
        n_new = rows.shape[0]
        n_records = n_new + index.rows.shape[0]
        queries, found = _search(index, rows, count, pool)
        return cls(*_distinct(queries, found + n_new, n_records), n_new, n_records, count)

    def with_matches_of_matches(
        self,
        probabilities: Array,
        *,
        max_followed: int = 10,
        min_probability: float = 0.3,
        block_records: int = 20_000,
    ) -> Self:
        """Add the pairs of records that a likely match of one has as its own likely match.

        Two duplicates with different errors may have little in common but a third. Each record's
        ``max_followed`` likeliest matches are followed.
        """
        # Among many equal records, the noise picks some. The sum must stay below 1.
        ranking = 0.9 * (1 - probabilities) + 1e-3 * np.random.default_rng(0).random(len(self))
        [limits] = self.smallest(ranking, [max_followed])
        is_followed = (ranking < limits[self.ends]) & (probabilities >= min_probability)
        coordinates = (self.ends[is_followed], self.ends[::-1][is_followed])
        shape = (self.n_records, self.n_records)
        graph = sparse.csr_array((np.ones(is_followed.sum(), bool), coordinates), shape)
        first = [self.first]
        second = [self.second]
        for block in blocks(self.n_records, block_records):
            rows, reached = (graph[block] @ graph).nonzero()
            first.append(rows.astype(np.int32) + block.start)
            second.append(reached.astype(np.int32))
        pairs = _distinct(np.concatenate(first), np.concatenate(second), self.n_records)
        return replace(self, first=pairs[0], second=pairs[1])

    def __len__(self) -> int:
        return len(self.first)

    @property
    def are_within_table(self) -> bool:
        """Tell whether the pairs are possible duplicates within one table."""
        return self.n_left == self.n_records

    @cached_property
    def ends(self) -> Array:
        """Return both records of every pair, with shape (2, pairs)."""
        return np.stack([self.first, self.second])

    def find(self, first: Array, second: Array) -> Array:
        """Return the position of each of these pairs among the candidates, or -1."""
        keys = np.append(pair_keys(self.first, self.second, self.n_records), self.n_records**2)
        wanted = pair_keys(first, second, self.n_records)
        positions = keys.searchsorted(wanted)
        return np.where(keys[positions] == wanted, positions, -1)

    def smallest(self, values: Array, ranks: list[int]) -> Array:
        """Return each record's smallest values of its pairs at these ranks, counted from 0.

        The values lie from 0 to 1, and a record with too few pairs gets 1. The result has the shape
        (ranks, records).
        """
        # Each key is a record plus half a value, so one sort orders by both.
        keys = np.sort((self.ends + values.astype(np.float64) / 2).ravel())
        counts = np.bincount(self.ends.ravel(), minlength=self.n_records)
        starts = np.cumsum(counts) - counts
        result = np.ones((len(ranks), self.n_records), np.float32)
        for row, rank in zip(result, ranks, strict=True):
            records = np.flatnonzero(counts > rank)
            row[records] = 2 * (keys[starts[records] + rank] - records)
        return result

    def largest(self, values: Array) -> Array:
        """Return the largest value among each record's pairs, or 0 if it has none."""
        result = np.zeros(self.n_records, values.dtype)
        for records in self.ends:
            np.maximum.at(result, records, values)
        return result


def pair_keys(first: Array, second: Array, n_records: int) -> Array:
    """Return one number for each pair, whichever of its records comes first."""
    lower = np.minimum(first, second).astype(np.int64)
    return np.asarray(lower * n_records + np.maximum(first, second))


def _distinct(first: Array, second: Array, n_records: int) -> tuple[Array, Array]:
    """Sort pairs, and drop the repeated ones and those of a record with itself."""
    keys = np.sort(pair_keys(first, second, n_records)[first != second])
    first, second = np.divmod(keys[np.diff(keys, prepend=-1) > 0], n_records)
    return first.astype(np.int32), second.astype(np.int32)


def _search(index: TokenIndex, queries: Rows, count: int, pool: ThreadPool) -> tuple[Array, Array]:
    found = index.nearest(queries, count, pool)
    query_of_entry, _ = np.nonzero(found >= 0)
    return query_of_entry, found[found >= 0]
