"""Test the ranks of relevant documents against a full sort, and nDCG against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import ndcg_score
from sklearn.preprocessing import normalize

from farmetric.numerics.threads import SERIAL
from farmetric.search.ranking import JudgedQueries, rank_corpus


def rank(queries, documents, grades, own_documents=None, **options):
    relevance = sparse.csr_array(grades).tocoo()
    search = JudgedQueries(queries, relevance, documents[relevance.col], own_documents)
    corpus = np.arange(len(documents))
    return rank_corpus([search], corpus, lambda rows: [documents[rows]], SERIAL, **options)[0]


@pytest.mark.parametrize("max_block_rows", [1, 7, 1000])
def test_the_measures_are_those_of_a_full_sort(max_block_rows):
    rng = np.random.default_rng(0)
    queries = normalize(rng.normal(size=(20, 5)))
    documents = normalize(rng.normal(size=(90, 5)))
    grades = rng.integers(1, 4, (20, 90)) * (rng.random((20, 90)) < 0.15)
    ranking = rank(queries, documents, grades, max_block_rows=max_block_rows)

    cosines = queries @ documents.T
    assert ranking.ndcg().mean() == pytest.approx(ndcg_score(grades, cosines, k=10))
    assert ranking.ndcg(np.inf).mean() == pytest.approx(ndcg_score(grades, cosines))
    hits = np.take_along_axis(grades, np.argsort(-cosines), axis=1) > 0
    assert_allclose(ranking.recall(), hits[:, :10].sum(axis=1) / hits.sum(axis=1))
    assert_allclose(ranking.reciprocal_rank(), 1 / (1 + hits.argmax(axis=1)))


def test_a_tie_counts_against_the_relevant_documents():
    ranking = rank(np.zeros((1, 2)), np.ones((5, 2)), np.array([[1, 1, 0, 0, 0]]))
    assert sorted(ranking.ranks) == [4, 5]


def test_a_duplicate_of_a_relevant_document_is_a_tie():
    rng = np.random.default_rng(0)
    documents = normalize(rng.normal(size=(50, 384))).astype(np.float32)
    queries = normalize(documents + rng.normal(0, 0.02, documents.shape)).astype(np.float32)
    assert set(rank(queries, np.tile(documents, (2, 1)), np.eye(50, 100)).ranks) == {2}


def test_a_query_is_no_result_of_its_own():
    rows = normalize(np.array([[1.0, 0], [1, 1], [0, 1]]))
    assert rank(rows[:1], rows, np.array([[0, 1, 0]]), np.array([0])).ranks.tolist() == [1]
