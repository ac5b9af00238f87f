"""Test the likelihood of a block against a plain formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from farmetric.metric.likelihood.objective import block_likelihood
from farmetric.numerics.cholesky import inverse_cholesky_factor
from farmetric.numerics.links import LINKS


def plain_loss(points, targets, power, noise, past, share):
    n = len(points)
    covariance = np.exp(-(cdist(points, points) ** power)) + 0.1 + noise * np.eye(n)
    variance = np.trace(targets.T @ np.linalg.solve(covariance, targets)) / n
    return (
        np.log((1 - share) * past + share * variance) / share + np.linalg.slogdet(covariance)[1] / n
    )


@pytest.mark.parametrize("n", [1, 7, 40, 41, 128])
def test_the_inverse_factor_is_lapacks(n):
    root = np.random.default_rng(n).normal(size=(n, n + 3))
    matrix = root @ root.T + np.eye(n)
    assert_allclose(
        inverse_cholesky_factor(matrix, 0.5), np.linalg.inv(np.linalg.cholesky(matrix)), atol=1e-10
    )


@pytest.mark.parametrize(("power", "past", "share"), [(0.7, 0, 1), (1.4, 0.8, 0.1), (2, 0.3, 0.98)])
def test_the_loss_is_the_formula_and_its_gradients_are_finite_differences(power, past, share):
    rng = np.random.default_rng(0)
    points = rng.normal(0, 0.5, (45, 3))
    targets = rng.normal(size=(45, 2))
    loss = block_likelihood(points, targets, power, 0.2, past, share)

    def plain(flat):
        return plain_loss(flat[:-2].reshape(45, 3), targets, *flat[-2:], past, share)

    flat = np.r_[points.ravel(), power, 0.2]
    assert loss.value == pytest.approx(plain(flat), abs=1e-4)
    slopes = np.r_[loss.point_gradient.ravel(), loss.power_gradient, loss.noise_gradient]
    assert_allclose(slopes, approx_fprime(flat, plain), rtol=2e-3, atol=2e-5)


@pytest.mark.parametrize("power", [0.5, 2])
def test_duplicates_under_little_noise_stay_finite_in_float32(power):
    rng = np.random.default_rng(0)
    points = (np.tile(rng.normal(0, 3, (16, 20)), (8, 1)) + rng.normal(0, 1e-5, (128, 20))).astype(
        "f"
    )
    loss = block_likelihood(points, rng.normal(size=(128, 1)).astype("f"), power, 1e-4)
    assert np.isfinite(
        np.r_[loss.value, loss.point_gradient.ravel(), loss.power_gradient, loss.noise_gradient]
    ).all()


@pytest.mark.parametrize("name", LINKS)
def test_the_slope_of_a_deviance_is_the_mean_less_the_target(name):
    rng = np.random.default_rng(0)
    link = LINKS[name]
    targets = np.eye(3)[[0, 1, 2, 1]][:, : 3 if name == "softmax" else 1]
    scores = rng.normal(size=targets.shape)
    losses, mean = link.deviance(scores, targets)
    slopes = approx_fprime(
        scores.ravel(), lambda x: link.deviance(x.reshape(4, -1), targets)[0].sum()
    )
    assert losses.min() >= 0
    assert_allclose(slopes, (mean - targets).ravel(), atol=1e-5)
    assert_allclose(link.mean(link.scores(mean)), mean)
