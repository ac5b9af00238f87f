"""Relevance judgements grade some documents for some queries.

Pairs and triplets of one table's rows are judgements too, whose first row is the query. A document
that was not judged for a query counts as irrelevant to it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array
from farmetric.metric.adapter.supervision import AdapterSupervision, Block


@dataclass(frozen=True, eq=False)
class Judgements(AdapterSupervision):
    """A query is as similar to a document as their grade says.

    Attributes
    ----------
    pairs : ndarray of shape (n_judgements, 2)
        The row of each judgement's query, and that of its document.
    grades : ndarray of shape (n_judgements,)
        The relevance, from 0 to 1.
    n_documents : int
        The number of rows that can be documents. Any later rows are queries alone.
    n_rows : int
    """

    pairs: Array
    grades: Array
    n_documents: int
    n_rows: int

    @classmethod
    def of_queries(cls, pairs: Array, grades: Array, n_queries: int, n_documents: int) -> Self:
        """Take positions among the queries and among the documents. The documents come first."""
        rows = pairs + np.array([n_documents, 0])
        return cls(rows, grades / grades.max(), n_documents, n_documents + n_queries)

    @classmethod
    def of_triplets(cls, triplets: Array, n_rows: int) -> Self:
        """Take each triplet (i, j, k) to say that j is relevant to i, and that k is not."""
        pairs = np.vstack([triplets[:, [0, 1]], triplets[:, [0, 2]]])
        grades = np.repeat([1.0, 0.0], len(triplets))
        return cls(pairs, grades, n_rows, n_rows)

    @property
    def has_separate_queries(self) -> bool:
        """Tell whether the queries came in a table of their own."""
        return self.n_rows > self.n_documents

    @cached_property
    def anchors(self) -> Array:
        return np.unique(self._relevant_pairs[:, 0])

    @property
    def n_examples(self) -> int:
        return len(self._relevant_pairs)

    @cached_property
    def corpus(self) -> Array:
        """Return the rows that are searched, which are all but those that are only ever queries."""
        only_queries = np.setdiff1d(self.pairs[:, 0], self.pairs[:, 1])
        return np.setdiff1d(np.arange(self.n_documents), only_queries)

    def relevance(self, queries: Array) -> Any:
        """Return the grades above 0 of the corpus for these rows, with a line for each."""
        grades = self._similarities[queries]
        grades.data *= np.isin(grades.indices, self.corpus)
        grades.eliminate_zeros()
        return grades.tocoo()

    def without(self, rows: Array) -> Self:
        remains = ~np.isin(self.pairs, rows).any(axis=1)
        return replace(self, pairs=self.pairs[remains], grades=self.grades[remains])

    def training_block(self, count: int, rng: np.random.Generator) -> Block:
        """Draw relevant pairs, which are each other's negatives, and some further negatives."""
        n_drawn = min(count // 2, self.n_examples)
        pairs = self._relevant_pairs[rng.choice(self.n_examples, n_drawn, replace=False)]
        negatives = self._draw_negatives(pairs[:, 0], count // 4, rng)
        rows = np.union1d(pairs, negatives)
        similarity = self._similarities[rows][:, rows].toarray()
        return Block(rows, similarity)

    def _draw_negatives(self, queries: Array, count: int, rng: np.random.Generator) -> Array:
        """Draw documents that were judged irrelevant to these queries, or failing that any.

        Without them, nothing would be learned of documents that are relevant to no query.
        """
        irrelevant = self._irrelevant_pairs
        judged = np.unique(irrelevant[np.isin(irrelevant[:, 0], queries), 1])
        unjudged = rng.integers(self.n_documents, size=count)
        return np.append(rng.permutation(judged), unjudged)[:count]

    @cached_property
    def _relevant_pairs(self) -> Array:
        return np.asarray(self.pairs[self.grades > 0])

    @cached_property
    def _irrelevant_pairs(self) -> Array:
        return np.asarray(self.pairs[self.grades == 0])

    @cached_property
    def _similarities(self) -> Any:
        """Return the grades as a symmetric sparse matrix over all the rows."""
        both_ways = np.vstack([self.pairs, self.pairs[:, ::-1]])
        return grade_matrix(both_ways, np.tile(self.grades, 2), (self.n_rows, self.n_rows))


def grade_matrix(pairs: Array, grades: Array, shape: tuple[int, int]) -> Any:
    """Return the grades above 0 as a CSR matrix. A repeated pair has its mean grade."""

    def sum_by_pair(values: Array) -> Any:
        return sparse.csr_array((values, tuple(pairs.T)), shape, np.float32)

    counts = sum_by_pair(np.ones(len(grades)))
    means = sum_by_pair(grades).multiply(counts.power(-1)).tocsr()
    means.eliminate_zeros()
    return means
