"""Search a model's stored rows in the learned space, or a chosen subset of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.threads import SERIAL, ThreadPool, threads
from farmetric.search.exact import PreparedPoints, nearest

if TYPE_CHECKING:
    from farmetric.search.approximate import InvertedIndex


@dataclass(frozen=True, eq=False)
class Index:
    """An index finds the exact nearest neighbours among its eligible rows.

    ``points`` has the shape (n_rows, n_dimensions). ``eligible`` lists the rows that a search may
    return, in the order that breaks ties. Public methods speak of *rows* of ``points``, and private
    ones of *positions* in ``eligible``.
    """

    points: Array
    eligible: Array

    @classmethod
    def of(cls, points: Array) -> "Index":
        """Return an index in which every row is eligible."""
        return cls(points, np.arange(len(points)))

    def restricted_to(self, mask: Array) -> "Index":
        """Return an index in which only the rows in this boolean mask stay eligible."""
        if mask.all():
            return self
        return Index(self.points, self.eligible[mask[self.eligible]])

    def n_available(self, exclude: Array | None) -> int:
        """Return how many neighbours every query can have, if each leaves out its excluded row."""
        n_eligible = len(self.eligible)
        if exclude is not None and self._positions[exclude].min() < n_eligible:
            return n_eligible - 1
        return n_eligible

    def nearest(
        self, queries: Array, count: int, pool: ThreadPool = SERIAL, exclude: Array | None = None
    ) -> tuple[Array, Array]:
        """Return the distances and the rows of each query's nearest neighbours.

        Both have ``count`` columns, or as many as there are eligible rows, and are padded with
        infinity and -1 where a query has too few. ``exclude`` holds, for each query, a row that it
        may not find, such as itself.
        """
        excluded_positions = None if exclude is None else self._positions[exclude]
        count = min(count, len(self.eligible))
        distances, positions = self._search(queries, count, pool, excluded_positions)
        rows = np.where(positions < 0, -1, self.eligible[positions])
        return distances, rows

    def distances(self, queries: Array, rows: Array) -> Array:
        """Measure the distances from each query to its ``rows``, of shape (n_queries, count).

        Unlike those that `nearest` returns, they do not depend on which search found the rows.
        """
        differences = self.points[rows] - queries[:, None]
        return np.asarray(np.sqrt(np.vecdot(differences, differences), dtype=np.float64))

    def _search(
        self, queries: Array, count: int, pool: ThreadPool, exclude: Array | None
    ) -> tuple[Array, Array]:
        """Return the distances and positions of the neighbours, given positions to exclude."""
        return nearest(queries, self._eligible_points, count, pool, exclude)

    @cached_property
    def _eligible_points(self) -> PreparedPoints:
        """Return the points of the eligible rows, without a copy if those are all, in order."""
        is_every_row = np.array_equal(self.eligible, np.arange(len(self.points)))
        return PreparedPoints(self.points if is_every_row else self.points[self.eligible])

    @cached_property
    def _positions(self) -> Array:
        """Return each row's position in ``eligible``, or one past the end if it is not there."""
        positions = np.full(len(self.points), len(self.eligible))
        positions[self.eligible] = np.arange(len(self.eligible))
        return positions

    def __reduce__(self) -> Any:
        # The cached properties would triple the size of a pickle.
        return type(self), (self.points, self.eligible)


class ApproximateIndex(Index):
    """This index suits rows that are searched again and again.

    If they are many, the first search builds an `InvertedIndex`, and results are approximate.
    A search filtered by `restricted_to` stays exact, since its rows may lie in any of the cells.
    """

    # Up to so many rows are searched exactly. Among more, an index is quicker even for a batch, and
    # one row's exact search in 64 dimensions takes over 5 ms.
    max_exact_rows: ClassVar[int] = 200_000

    def _search(
        self, queries: Array, count: int, pool: ThreadPool, exclude: Array | None
    ) -> tuple[Array, Array]:
        if pool.is_one_off or len(self.eligible) <= self.max_exact_rows:
            return super()._search(queries, count, pool, exclude)
        from farmetric.search.approximate import MAX_NEIGHBOURS

        if count > MAX_NEIGHBOURS or self._inverted_index is None:
            return super()._search(queries, count, pool, exclude)
        distances, positions = self._inverted_index.nearest(queries, count, pool, exclude)

        # A query whose cells held too few points is searched again exactly.
        is_incomplete = np.isinf(distances).any(axis=1)
        if is_incomplete.any():
            if exclude is not None:
                exclude = exclude[is_incomplete]
            exact_result = super()._search(queries[is_incomplete], count, pool, exclude)
            distances[is_incomplete], positions[is_incomplete] = exact_result
        return distances, positions

    @cached_property
    def _inverted_index(self) -> "InvertedIndex | None":
        """Build the approximate index, or return None if it cannot reach the required recall."""
        from farmetric.search.approximate import IndexBuilder

        with threads(None) as pool:
            return IndexBuilder().build(self._eligible_points.points, pool)
