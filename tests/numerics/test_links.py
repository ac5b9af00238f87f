import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from farmetric.numerics.links import LINKS


@pytest.mark.parametrize("name", LINKS)
def test_the_gradient_of_the_loss_is_the_residual_in_every_output(name):
    link = LINKS[name]
    scores = np.array([0.3, -1.2, 0.8])
    targets = np.array([[0.0, 1.0, 0.0]])

    def loss(point):
        return link.deviance(point[None], targets)[0][0]

    assert_allclose(approx_fprime(scores, loss), (link.mean(scores[None]) - targets)[0], atol=1e-5)
