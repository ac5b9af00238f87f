"""Test the penalties on M against their formulas and against CVXPY."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from farmetric.metric.triplets.penalties import PENALTIES, Penalty
from tests import reference

FACTOR = np.random.default_rng(0).normal(size=(5, 3))


@pytest.mark.parametrize("name", PENALTIES)
def test_value_and_degree(name):
    penalty = PENALTIES[name]
    metric = FACTOR @ FACTOR.T
    assert penalty.value(metric) == pytest.approx(reference.PENALTIES[name](metric))
    assert penalty.value(3 * metric) == pytest.approx(3**penalty.degree * penalty.value(metric))


@pytest.mark.parametrize("name", ["frobenius", "nuclear"])
def test_the_factored_form_has_the_same_value_and_its_gradient(name):
    def plain(factor):
        return reference.PENALTIES[name](factor @ factor.T)

    value, gradient = PENALTIES[name].value_and_gradient(FACTOR)
    assert value == pytest.approx(plain(FACTOR))
    assert_allclose(gradient, reference.finite_differences(plain, FACTOR), atol=1e-6)


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.parametrize("step", [0, 0.05, 0.5, 20])
def test_the_prox_agrees_with_cvxpy(name, step):
    noise = np.random.default_rng(1).normal(size=(5, 5))
    matrix = FACTOR @ FACTOR.T + noise + noise.T
    assert np.linalg.eigvalsh(matrix)[0] < -1
    expected = reference.prox(matrix, step, name)
    before = matrix.copy()
    actual = PENALTIES[name].prox(matrix, step)
    assert_allclose(actual, expected, atol=5e-4)
    assert np.linalg.eigvalsh(actual)[0] > -1e-12
    assert_array_equal(matrix, before)
    assert_allclose(PENALTIES[name].prox(matrix.astype(np.float32), step), expected, atol=5e-3)


@pytest.mark.parametrize("name", PENALTIES)
def test_the_row_scale_derivatives_agree_with_finite_differences(name):
    def resized(sizes):
        return reference.PENALTIES[name](np.outer(sizes, sizes) * (FACTOR @ FACTOR.T))

    expected = reference.finite_differences(resized, np.ones(5))
    assert_allclose(PENALTIES[name]._row_scale_derivatives(FACTOR), expected, rtol=1e-5)
    assert_allclose(Penalty._row_scale_derivatives(PENALTIES[name], FACTOR), expected, rtol=1e-5)
