"""Test the inverted index against dense products."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from farmetric.numerics.threads import SERIAL, threads
from farmetric.search.inverted import TokenIndex, multiply_pairs


def rows(n_rows, seed, density=0.05):
    return sparse.random_array(
        (n_rows, 200), density=density, dtype=np.float32, random_state=seed
    ).tocsr()


def test_within_its_budget_the_search_is_exact():
    stored = rows(300, 0)
    queries = rows(40, 1)
    products = (queries @ stored.T).toarray()
    with threads(2) as pool:
        found = TokenIndex(stored, block_queries=7).nearest(queries, 5, pool)
    assert found.tolist() == np.argsort(-products, axis=1)[:, :5].tolist()


def test_a_small_budget_goes_to_the_rarest_tokens():
    stored = np.zeros((500, 3), np.float32)
    stored[:, 0] = 1
    stored[400, 2] = 2
    index = TokenIndex(sparse.csr_array(stored), max_postings=20)
    queries = sparse.csr_array(np.array([[1, 0, 1], [0, 1, 0], [0, 0, 1]], np.float32))
    found = index.nearest(queries, 2, SERIAL)
    assert found.tolist() == [[400, 0], [-1, -1], [400, -1]]


def test_pairs_of_rows_give_their_dot_product_and_its_largest_term():
    left = rows(30, 0, density=0.2)
    right = rows(20, 1, density=0.2)
    left_rows, right_rows = np.random.default_rng(0).integers(20, size=(2, 300))
    terms = left.toarray()[left_rows] * right.toarray()[right_rows]
    sums, maxima = multiply_pairs(left, right, left_rows, right_rows)
    assert_allclose(sums, terms.sum(axis=1), rtol=1e-5)
    assert_allclose(maxima, terms.max(axis=1), rtol=1e-5)
