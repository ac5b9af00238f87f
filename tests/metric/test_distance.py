"""Test that a `Metric` measures as Equation 3 says, and refuses inconsistent arrays."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist

from farmetric.metric.distance import VARIANTS, Metric
from farmetric.numerics.threads import threads

METRIC = Metric(
    n_inputs=5,
    inputs=np.array([0, 2, 3]),
    centre=np.array([1.0, -2, 0.5]),
    scale=np.array([2, 0.5, 1]),
    weights=np.array([0.5, 2, 3]),
    factor=np.array([[3.0, 4], [-1, 0], [0, 2]]),
    spreads=np.array([1, 1, 0.5]),
)
X = np.random.default_rng(0).normal(size=(12, 5))
W = np.diag(METRIC.weights)
M = METRIC.factor @ METRIC.factor.T
MATRICES = {"combined": W @ M @ W, "full": M, "weights": W @ W}


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_has_the_papers_distance(variant, container):
    expected = pdist(X[:, METRIC.inputs] / METRIC.scale, "mahalanobis", VI=MATRICES[variant])
    assert_allclose(pdist(METRIC.transform(container(X), variant)), expected)
    centre = container(METRIC.expand_to_all_inputs(METRIC.centre)[None])
    assert_allclose(METRIC.transform(centre, variant), 0, atol=1e-12)


def test_blocks_on_threads_give_every_row_its_own_result():
    rows = np.tile(X, (10_000, 1))
    with threads(2) as pool:
        points = METRIC.transform(rows, pool=pool)
    assert_allclose(points, np.tile(METRIC.transform(X), (10_000, 1)))


def test_a_large_offset_is_taken_off_before_float32():
    moved = replace(METRIC, centre=METRIC.centre + 1.7e9)
    points = moved.transform(X + 1.7e9, dtype=np.float32)
    assert points.dtype == np.float32
    assert_allclose(points, METRIC.transform(X), atol=1e-5)


def test_importances_are_the_scaled_roots_of_the_diagonal():
    assert_allclose(METRIC.importances(), np.array([2.5, 0, 2, 3, 0]) / 7.5)


def test_contributions_sum_to_the_squared_distance():
    differences = (X[1:] - X[0])[:, METRIC.inputs]
    shares = METRIC.contributions(differences)
    scaled = differences / METRIC.scale
    assert_allclose(shares, scaled * (scaled @ MATRICES["combined"]))
    assert_allclose(shares.sum(axis=1), pdist(METRIC.transform(X))[:11] ** 2)


@pytest.mark.parametrize(
    "change",
    [
        {"n_inputs": 3},
        {"inputs": np.array([-1, 2, 3])},
        {"inputs": np.array([0.0, 2, 3])},
        {"inputs": np.array([0, 2, 2])},
        {"inputs": np.array([3, 2, 0], np.uint8)},
        {"centre": np.zeros(2)},
        {"scale": np.array([1.0, 0, 1])},
        {"weights": np.array([1, np.nan, 1])},
        {"weights": np.zeros(3)},
        {"factor": np.ones(3)},
        {"factor": np.ones((2, 2))},
        {"factor": np.ones((3, 0))},
        {"factor": np.zeros((3, 2))},
        {"factor": np.full((3, 2), np.inf)},
        {"spreads": np.zeros(3)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_arrays_that_make_no_metric_are_refused(change):
    with pytest.raises(ValueError, match="do not fit together"):
        replace(METRIC, **change)
