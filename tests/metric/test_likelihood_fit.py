"""Test the gradient that the likelihood learner descends along."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import expit

from farmetric.metric.likelihood import fit as blocks
from farmetric.numerics.adam import adam
from tests.metric.test_likelihood_objective import plain_loss

GROUPS = np.array([0, 0, 3, 5, 5])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_gradient_is_that_of_the_likelihood_and_its_priors(form, monkeypatch):
    rng = np.random.default_rng(0)
    n = 30
    seen = {}
    rows = (rng.normal(size=(n, 5)) * [1, 1, 0, 1, 1]).astype("f")
    targets = rng.normal(size=(n, 1)).astype("f")

    def one_step(gradient, start, rates, steps):
        seen["start"] = start
        seen["point"] = start + rng.normal(0, 0.2, len(start)).astype("f")
        seen["slope"] = gradient(seen["point"], 0)
        return start

    monkeypatch.setattr(blocks, "adam", one_step)
    blocks.fit_by_likelihood(form(rows), GROUPS, targets, np.ones(n), 1.0, 0.3, 2, 1, rng)

    def plain(point):
        w, s, U, [shape], [noise] = np.split(point, [3, 8, 18, 19])
        weighted = rows * np.exp(w)[[0, 0, 1, 2, 2]]
        points = np.hstack([weighted * np.exp(s), weighted @ U.reshape(5, 2)])
        loss = plain_loss(points, targets, 0.5 + 1.5 * expit(shape), 1e-4 + np.exp(noise), 0, 1)
        drift = np.sum((w - w.mean()) ** 2) + 0.1 * len(w) * (w.mean() - seen["start"][0]) ** 2
        return loss + (5 * s @ s + 10 * U @ U + 0.75 * drift) / n

    assert_allclose(seen["slope"], approx_fprime(seen["point"].astype(float), plain), atol=5e-4)


def test_adam_finds_the_bottom_of_a_noisy_bowl():
    rng = np.random.default_rng(0)
    curvatures = np.array([1, 100, 0.01])

    def gradient(point, step):
        return curvatures * (point - 2 + rng.normal(0, 0.1, 3))

    assert_allclose(adam(gradient, np.zeros(3), np.full(3, 0.15), 100), 2, atol=0.1)
