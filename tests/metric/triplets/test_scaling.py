"""Test the standardisation of dense and sparse rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist

from farmetric.metric.triplets.shards.scaling import fit_scaling
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.numerics.threads import SERIAL


def fitted(rows, standardize=True, sample=slice(None)):
    low, high = LocalSource(rows, SERIAL).extremes()
    options = {"low": low, "high": high, "standardize": standardize, "dtype": np.float32}
    return fit_scaling(rows[sample], SERIAL, **options)


def test_ordinary_columns_are_z_scored_and_constant_ones_left_out():
    X = np.random.default_rng(0).normal(size=(200, 4)) * [1e-9, 0, 1, 1e9] + [0, 7, 1.7e9, 0]
    varying = X[:, [0, 2, 3]]
    assert_allclose(fitted(X).apply(X), (varying - varying.mean(0)) / varying.std(0), atol=1e-5)


def test_a_wild_cell_neither_flattens_its_column_nor_leads_the_training():
    X = np.random.default_rng(0).normal(size=(200, 1))
    X[0] = 1e12
    scores = fitted(X).apply(X)
    assert scores[1:].std() == pytest.approx(1, abs=0.1)
    assert 4 < scores[0, 0] < 20


def test_without_standardising_distances_keep_their_ratios():
    X = np.random.default_rng(0).standard_cauchy(size=(50, 3)) * [1, 100, 0.1]
    scaling = fitted(X, standardize=False)
    assert_allclose(pdist(scaling.apply(X)) * scaling.scale[0], pdist(X), rtol=1e-4)


@pytest.mark.parametrize("sample", [slice(None), slice(100)])
def test_sparse_rows_stay_sparse_and_have_the_distances_of_dense_ones(sample):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 7)) * (rng.random((200, 7)) < [0, 0, 0.02, 0.04, 0.3, 1, 1])
    X[150, 1] = -3
    X[:, 6] = X[:, 6] + 1.7e9
    rows = sparse.csr_array(X)
    scaled = fitted(rows, sample=sample).apply(rows)
    assert scaled.nnz <= rows.nnz
    assert_allclose(pdist(scaled.toarray()), pdist(fitted(X, sample=sample).apply(X)), atol=1e-5)
