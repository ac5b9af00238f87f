"""Score an adapter by the search for rows that it has not learned from, which are the queries.

With labels, every row of a query's class is relevant, so a sample of the rows is enough to search.
With judgements only a few documents are, and the rows that outrank them are rare. A sample would
miss those, so the whole corpus is searched, as it will be in use.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables.matrix import sample_rows
from farmetric.embeddings.training_rows import TrainingRows
from farmetric.metric.adapter.judgements import Judgements
from farmetric.metric.adapter.supervision import AdapterSupervision, SameClass
from farmetric.numerics.threads import ThreadPool
from farmetric.search.duplicates import group_equal_rows, group_near_duplicates
from farmetric.search.ranking import DEPTH, JudgedQueries, rank_corpus

# With fewer held-out queries in all, nothing is concluded and the raw rows are kept.
MIN_QUERIES = 10

# This returns the rows at some positions at unit length, under each of the maps that are compared.
EmbedByMap = Callable[[Array], list[Array]]


class Validation(ABC):
    """A validation divides the anchors of its ``supervision`` into folds, and scores each.

    Attributes
    ----------
    supervision : AdapterSupervision
        The examples to learn from.
    n_folds : int
    max_fold_queries : int
    enough_queries : int
        Only as many folds are scored as it takes to have so many queries.
    """

    n_folds = 5
    max_fold_queries = 500

    supervision: AdapterSupervision
    enough_queries: int

    @property
    @abstractmethod
    def measure(self) -> str:
        """Return the name of the score."""

    @abstractmethod
    def folds(self, seed: int) -> list[Array]:
        """Return the queries of each fold that is to be scored."""

    @abstractmethod
    def score(self, queries: Array, embed: EmbedByMap, seed: int, pool: ThreadPool) -> Array:
        """Return the queries' scores, with a line for each map."""

    def _split(self, anchors: Array, seed: int) -> list[Array]:
        """Shuffle these anchors, and return the folds that are needed."""
        shuffled = np.random.default_rng(seed).permutation(anchors)
        folds = [
            np.sort(shuffled[start :: self.n_folds][: self.max_fold_queries])
            for start in range(self.n_folds)
        ]
        n_needed = ceil(self.enough_queries / len(folds[0]))
        return [fold for fold in folds[:n_needed] if len(fold)]


def validation_for(
    rows: TrainingRows, supervision: SameClass | Judgements, pool: ThreadPool
) -> Validation:
    """Return the validation that suits the supervision, with no leakage through duplicates."""
    anchors = supervision.anchors
    originals = _first_duplicates(rows, anchors, pool)
    if isinstance(supervision, Judgements):
        return CorpusValidation(supervision, originals)
    # Duplicates would confirm any labels, even random ones.
    duplicates = anchors[originals != anchors]
    if 0 < len(duplicates) <= len(anchors) - MIN_QUERIES:
        supervision = supervision.without(duplicates)
    return SampleValidation(supervision)


@dataclass(frozen=True, eq=False)
class SampleValidation(Validation):
    """This validation searches a sample of the labelled rows.

    Attributes
    ----------
    supervision : SameClass
    n_searched : int
        The size of the sample.
    top_ranks : int
        nDCG is averaged over the whole ranking and its top. The first alone would gather each class
        at the cost of the very nearest rows.
    """

    enough_queries = 120

    supervision: SameClass
    n_searched: int = 3000
    top_ranks: int = 3

    @property
    def measure(self) -> str:
        return "nDCG"

    def folds(self, seed: int) -> list[Array]:
        return self._split(self.supervision.anchors, seed)

    def score(self, queries: Array, embed: EmbedByMap, seed: int, pool: ThreadPool) -> Array:
        rng = np.random.default_rng(seed)
        block = self.supervision.validation_block(queries, self.n_searched, rng)
        scored = np.flatnonzero(block.similarity.any(axis=1))
        relevance = block.similarity[scored]
        all_discounts = 1 / np.log2(2 + np.arange(relevance.shape[1], dtype=np.float32))
        top_discounts = all_discounts * (np.arange(len(all_discounts)) < self.top_ranks)
        discounts = np.column_stack([all_discounts, top_discounts])
        ideal_dcg = -np.sort(-relevance, axis=1) @ discounts

        def score_map(points: Array) -> Array:
            cosines = points[scored] @ points.T
            # This ranks each query last in its own search.
            cosines[np.arange(len(scored)), scored] = -2
            ranking = np.argsort(-cosines, axis=1)
            dcg = np.take_along_axis(relevance, ranking, axis=1) @ discounts
            return np.asarray((dcg / ideal_dcg).mean(axis=1))

        return np.array(pool.map(score_map, embed(block.rows)))


@dataclass(frozen=True, eq=False)
class CorpusValidation(Validation):
    """This validation searches the whole corpus for judged queries.

    Attributes
    ----------
    supervision : Judgements
    originals : ndarray of int
        For each anchor, the first of its duplicates. Those share a fold, as the clicks of one
        query must.
    """

    enough_queries = 1000

    supervision: Judgements
    originals: Array

    @property
    def depth(self) -> float:
        """Return the number of results that count.

        Pairs name only one or two of the rows that are like a query. Such a row is seldom among the
        first results even in a good search, so its rank counts wherever it is.
        """
        return DEPTH if self.supervision.has_separate_queries else inf

    @property
    def measure(self) -> str:
        return "nDCG" if self.depth == inf else f"nDCG@{self.depth}"

    def folds(self, seed: int) -> list[Array]:
        anchors = self.supervision.anchors
        folds = self._split(np.unique(self.originals), seed)
        return [anchors[np.isin(self.originals, fold)] for fold in folds]

    def score(self, queries: Array, embed: EmbedByMap, seed: int, pool: ThreadPool) -> Array:
        queries = queries[sample_rows(len(queries), self.max_fold_queries)]
        relevance = self.supervision.relevance(queries)
        searches = [
            JudgedQueries(points, relevance, relevant_points, own_documents=queries)
            for points, relevant_points in zip(embed(queries), embed(relevance.col), strict=True)
        ]
        rankings = rank_corpus(searches, self.supervision.corpus, embed, pool)
        return np.array([ranking.ndcg(self.depth) for ranking in rankings])


def _first_duplicates(
    rows: TrainingRows,
    anchors: Array,
    pool: ThreadPool,
    max_compared_rows: int = 50_000,
    max_compared_columns: int = 64,
) -> Array:
    """Return for each anchor the first that is its duplicate, which may be itself.

    Only ``max_compared_rows`` anchors are compared, on a few of their coordinates. Those identify
    duplicates as well as all of them do.
    """
    sampled = sample_rows(len(anchors), max_compared_rows)
    compared = anchors[sampled]
    columns = slice(None, None, 1 + rows.width // max_compared_columns)
    coordinates = rows.as_given(compared, columns).astype(np.float32)
    firsts = group_near_duplicates(coordinates, pool)
    if firsts is None:
        firsts = group_equal_rows(coordinates)
        suspected = np.flatnonzero(firsts != np.arange(len(firsts)))
        is_equal = rows.as_given(compared[suspected]) == rows.as_given(compared[firsts[suspected]])
        distinct = suspected[~is_equal.all(axis=1)]
        firsts[distinct] = distinct
    originals = anchors.copy()
    originals[sampled] = compared[firsts]
    return originals
