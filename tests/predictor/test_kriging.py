import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from farmetric.numerics.threads import SERIAL, UNCOMPILED
from farmetric.predictor.parts.neighbours.kriging import Kernel
from farmetric.predictor.parts.neighbours.kriging_kernels import covariances
from farmetric.search.exact import nearest

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(200, 4)).astype("f")
QUERIES = RNG.normal(size=(70, 4)).astype("f")


@pytest.mark.parametrize(
    "kernel", [Kernel(1, 1, 1, 1), Kernel(11, 0.05, 0.6, 0.3), Kernel(48, 2, 2, 0.01)]
)
def test_the_weights_solve_the_system_of_ordinary_kriging(kernel):
    point_weights = np.random.default_rng(1).uniform(0.5, 2, 200)
    count = kernel.n_neighbors
    indices = nearest(QUERIES, POINTS, count)[1]
    weights, variances = kernel.weights(QUERIES, POINTS, indices, point_weights)

    def variogram(a, b):
        return np.expm1(-((kernel.scale * cdist(a, b)) ** kernel.power)) / np.expm1(
            -(kernel.scale**kernel.power)
        )

    for query, rows, ours, variance in zip(QUERIES, indices, weights, variances, strict=True):
        system = np.ones((count + 1, count + 1))
        system[:-1, :-1] = variogram(POINTS[rows], POINTS[rows]) - np.diag(
            kernel.noise / point_weights[rows]
        )
        system[-1, -1] = 0
        right = np.append(variogram([query], POINTS[rows]), 1)
        solution = np.linalg.solve(system, right)
        assert_allclose(ours, solution[:-1], atol=1e-3)
        assert variance == pytest.approx(solution @ right + kernel.noise, rel=0.01)


def test_with_every_row_a_neighbour_it_is_scikit_learns_gaussian_process():
    points = POINTS[:60]
    y = np.sin(points.sum(axis=1))
    fall = -np.expm1(-0.25)
    indices = nearest(QUERIES, points, 60)[1]
    weights, _ = Kernel(60, 0.5, 2, 0.1).weights(QUERIES, points, indices, np.ones(60))
    process = GaussianProcessRegressor(
        RBF(2**0.5) + ConstantKernel(1e4), alpha=0.1 * fall, optimizer=None
    )
    assert_allclose(
        (weights * y[indices]).sum(axis=1),
        process.fit(points.astype(float), y).predict(QUERIES),
        atol=1e-3,
    )


@pytest.mark.parametrize("jitter", [0, 1e-5])
def test_duplicates_share_one_weight(jitter):
    kernel = Kernel(12, 0.5, 0.6, 1e-4)
    points = np.vstack([POINTS[:4], np.tile(POINTS[:1], (8, 1))])
    points = points + np.random.default_rng(0).normal(0, jitter, points.shape).astype("f")
    shared = kernel.weights(QUERIES, points, np.tile(np.arange(12), (70, 1)), np.ones(12))[0]
    alone = kernel.weights(QUERIES, points, np.tile(np.arange(4), (70, 1)), np.ones(12))[0]
    assert_allclose(shared[:, 1:4], alone[:, 1:], atol=2e-3)


@pytest.mark.parametrize("count", [1, 48, 250])
def test_numpy_alone_finds_and_weighs_as_the_compiled_kernels_do(count):
    points = np.vstack([POINTS[:150], POINTS[:50]])
    rows = np.arange(70)
    searches = [nearest(points[rows], points, count, pool, rows) for pool in (SERIAL, UNCOMPILED)]
    assert_allclose(searches[0][0], searches[1][0], rtol=1e-6)
    assert np.mean(searches[0][1] == searches[1][1]) > 0.999
    kernel = Kernel(48, 0.3, 0.6, 1e-4)
    indices = searches[0][1][:, :48]
    both = [kernel.weights(QUERIES, points, indices, np.ones(200), p) for p in (SERIAL, UNCOMPILED)]
    for compiled, plain in zip(*both, strict=True):
        assert_allclose(plain, compiled, atol=1e-7)


@pytest.mark.parametrize(("gain", "power"), [(0.5, 0.7), (0.003, 0.98), (20, 0.26), (1, 1.0)])
def test_the_series_for_the_covariance_has_the_precision_of_float32(gain, power):
    squares = np.exp(np.random.default_rng(0).uniform(-46, 80, 5000)).astype("f")
    expected = np.expm1(-gain * squares.astype(float) ** power)
    covariances(squares, float(gain), power)
    assert_allclose(squares, expected, rtol=4e-7)


@pytest.mark.parametrize("noise", [1e-4, 0.3])
def test_one_query_alone_gets_the_weights_that_it_gets_in_a_batch(noise):
    points = np.vstack([POINTS[:150], POINTS[:50]])
    kernel = Kernel(48, 0.3, 0.6, noise)
    indices = nearest(QUERIES, points, 48)[1]
    point_weights = np.linspace(0.5, 2, 200)
    weights, variances = kernel.weights(QUERIES, points, indices, point_weights)
    for q in range(5):
        alone = kernel.weights(QUERIES[[q]], points, indices[[q]], point_weights)
        assert_allclose(alone[0], weights[[q]], atol=1e-7)
        assert_allclose(alone[1], variances[[q]], atol=1e-7)
