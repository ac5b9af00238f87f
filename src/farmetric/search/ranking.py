"""Rank the relevant documents of some queries in a whole corpus, and score those ranks.

A document's rank is one more than the number of documents with a greater cosine. Those can be
counted a block at a time, so a corpus is never sorted or held in memory. A tie counts against the
relevant document.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.threads import ThreadPool, blocks, ceil_divide

# The length of the list of results by which a search is scored, as in nDCG@10.
DEPTH = 10
# Cosines in float32 that differ by less than this are tied.
_ROUNDING = 5e-7


@dataclass(frozen=True, eq=False)
class Ranking:
    """A ranking has an entry for each relevant document of each query.

    Every query has at least one. Each measure returns an array of shape (n_queries,).

    Attributes
    ----------
    queries : ndarray of int
        The position of the entry's query, ascending.
    grades : ndarray of float
        The document's relevance, which is above 0.
    ranks : ndarray of int
        Its rank, from 1.
    """

    queries: Array
    grades: Array
    ranks: Array

    def ndcg(self, depth: float = DEPTH) -> Array:
        """Return the normalised discounted cumulative gain, with the grades as the gains."""
        ideal_ranks = _ranks_within_queries(self.queries, -self.grades)
        return np.asarray(self._dcg(self.ranks, depth) / self._dcg(ideal_ranks, depth))

    def recall(self, depth: int = DEPTH) -> Array:
        """Return the share of each query's relevant documents that are among its first results."""
        n_found = np.bincount(self.queries, self.ranks <= depth)
        return np.asarray(n_found / np.bincount(self.queries))

    def reciprocal_rank(self) -> Array:
        """Return one over the rank of each query's first relevant document."""
        starts = np.flatnonzero(np.diff(self.queries, prepend=-1))
        return np.asarray(1 / np.minimum.reduceat(self.ranks, starts))

    def _dcg(self, ranks: Array, depth: float) -> Array:
        discounted_gains = self.grades / np.log2(1 + ranks)
        return np.bincount(self.queries, discounted_gains * (ranks <= depth))


@dataclass(frozen=True, eq=False)
class JudgedQueries:
    """These queries are ready to be compared with the blocks of a corpus.

    Attributes
    ----------
    points : ndarray of shape (n_queries, n_dimensions)
        The queries, at unit length.
    relevance : coo_array of shape (n_queries, n_documents)
        The grades above 0, ordered by query.
    relevant_points : ndarray of shape (n_grades, n_dimensions)
        The document of each of those grades, at unit length.
    own_documents : ndarray of shape (n_queries,) or None
        The position of each query itself in the corpus, where it is no result.
    """

    points: Array
    relevance: Any
    relevant_points: Array
    own_documents: Array | None = None

    def count_ahead(self, documents: Array, points: Array) -> Array:
        """Count, for each relevant document, the irrelevant ones of a block that outrank it.

        ``documents`` holds the block's ascending positions in the corpus, and ``points`` its rows.
        """
        cosines = self.points @ points.T
        queries = self.relevance.row
        _exclude(cosines, documents, queries, self.relevance.col)
        if self.own_documents is not None:
            _exclude(cosines, documents, np.arange(len(self.points)), self.own_documents)
        is_ahead = cosines[queries] >= self._relevant_cosines[:, None] - _ROUNDING
        return np.asarray(np.count_nonzero(is_ahead, axis=1))

    def ranking(self, n_ahead: Array) -> Ranking:
        """Return the ranking, given the sum of `count_ahead` over the whole corpus."""
        queries = self.relevance.row
        ranks_among_relevant = _ranks_within_queries(queries, -self._relevant_cosines)
        return Ranking(queries, self.relevance.data, ranks_among_relevant + n_ahead)

    @cached_property
    def _relevant_cosines(self) -> Array:
        return np.asarray(np.vecdot(self.points[self.relevance.row], self.relevant_points))


def rank_corpus(
    searches: Sequence[JudgedQueries],
    corpus: Array,
    embed: Callable[[Array], Sequence[Array]],
    pool: ThreadPool,
    n_tasks: int = 16,
    block_cells: int = 1 << 22,
    max_block_rows: int = 2048,
) -> list[Ranking]:
    """Search a corpus for the same queries under several maps, in one pass over its rows.

    ``corpus`` holds the ascending positions of the documents. ``embed`` returns those at the given
    positions at unit length, with an array for each of the ``searches``.
    """
    n_relevant = searches[0].relevance.nnz
    block_rows = min(ceil_divide(block_cells, n_relevant), max_block_rows)

    def count_ahead(documents: Array) -> Array:
        n_ahead = np.zeros((len(searches), n_relevant), np.intp)
        for block in blocks(len(documents), block_rows):
            by_map = zip(searches, embed(documents[block]), strict=True)
            n_ahead += [search.count_ahead(documents[block], points) for search, points in by_map]
        return n_ahead

    task_rows = max(ceil_divide(len(corpus), n_tasks), block_rows)
    parts = [corpus[part] for part in blocks(len(corpus), task_rows)]
    n_ahead = np.sum(pool.map(count_ahead, parts), axis=0)
    return [search.ranking(counts) for search, counts in zip(searches, n_ahead, strict=True)]


def _exclude(cosines: Array, documents: Array, queries: Array, excluded: Array) -> None:
    """Rank each excluded document last for its query, in place, if it is among the documents."""
    columns = documents.searchsorted(excluded).clip(max=len(documents) - 1)
    is_in_block = documents[columns] == excluded
    cosines[queries[is_in_block], columns[is_in_block]] = -np.inf


def _ranks_within_queries(queries: Array, keys: Array) -> Array:
    """Rank the entries of each query from 1, by ascending key. ``queries`` must be sorted."""
    ranks = np.empty(len(queries), np.intp)
    ranks[np.lexsort([keys, queries])] = 1 + np.arange(len(queries)) - queries.searchsorted(queries)
    return ranks
