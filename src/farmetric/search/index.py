"""Stored rows in the learned space, ready to be searched, and which of them may be found."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import current_effort
from farmetric.numerics.threads import SERIAL, Threads, threads
from farmetric.search.exact import Prepared, nearest

if TYPE_CHECKING:
    from farmetric.search.approximate import InvertedIndex


@dataclass(frozen=True, eq=False)
class Index:
    """``eligible`` are the rows that may be found, in the order that breaks ties."""

    points: Array
    eligible: Array

    @classmethod
    def of(cls, points: Array) -> "Index":
        return cls(points, np.arange(len(points)))

    def only(self, mask: Array) -> "Index":
        return self if mask.all() else Index(self.points, self.eligible[mask[self.eligible]])

    def available(self, exclude: Array | None) -> int:
        """How many rows every query can have."""
        count = len(self.eligible)
        return count - int(exclude is not None and self._places[exclude].min() < count)

    def nearest(
        self, queries: Array, count: int, pool: Threads = SERIAL, exclude: Array | None = None
    ) -> tuple[Array, Array]:
        """Distances and rows, or infinity and -1 where a query has too few.

        ``exclude`` holds for each query a row that it may not find, such as its own.
        """
        own = None if exclude is None else self._places[exclude]
        count = min(count, len(self.eligible))
        distances, found = self._search(queries, count, pool, own)
        return distances, np.where(found < 0, -1, self.eligible[found])

    def distances(self, queries: Array, rows: Array) -> Array:
        """Measured again, so that they do not depend on which search found the rows."""
        offsets = self.points[rows] - queries[:, None]
        return np.asarray(np.sqrt(np.vecdot(offsets, offsets), dtype=np.float64))

    def _search(
        self, queries: Array, count: int, pool: Threads, own: Array | None
    ) -> tuple[Array, Array]:
        """Among the eligible rows, by their places."""
        return nearest(queries, self._prepared, count, pool, own)

    @cached_property
    def _prepared(self) -> Prepared:
        is_whole = np.array_equal(self.eligible, np.arange(len(self.points)))
        return Prepared(self.points if is_whole else self.points[self.eligible])

    @cached_property
    def _places(self) -> Array:
        places = np.full(len(self.points), len(self.eligible))
        places[self.eligible] = np.arange(len(self.eligible))
        return places

    def __reduce__(self) -> Any:
        # What is cached would triple the size of a pickle.
        return type(self), (self.points, self.eligible)


class ApproximateIndex(Index):
    """For rows that are searched again and again. If they are many, the first search indexes them.

    A filtered search stays exact, since its rows may lie in any cell.
    """

    def _search(
        self, queries: Array, count: int, pool: Threads, own: Array | None
    ) -> tuple[Array, Array]:
        if len(self.eligible) <= current_effort().exact_rows:
            return super()._search(queries, count, pool, own)
        from farmetric.search.approximate import MOST_NEIGHBOURS

        if count > MOST_NEIGHBOURS or self._cells is None:
            return super()._search(queries, count, pool, own)
        distances, found = self._cells.nearest(queries, count, pool, own)
        if (short := np.isinf(distances).any(axis=1)).any():
            own = None if own is None else own[short]
            distances[short], found[short] = super()._search(queries[short], count, pool, own)
        return distances, found

    @cached_property
    def _cells(self) -> "InvertedIndex | None":
        from farmetric.search.approximate import build

        with threads(None) as pool:
            return build(self._prepared.points, pool)
