"""FISTA and L-BFGS on problems whose answers are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der
from sklearn.linear_model import Lasso

from farmetric.numerics.fista import StoppingRule, fista
from farmetric.numerics.lbfgs import lbfgs

DESIGN = np.random.default_rng(0).normal(size=(40, 8)) * np.geomspace(0.3, 10, 8)
TARGET = DESIGN @ [3, 0, -2, 0, 0, 1, 0, 0] + np.random.default_rng(1).normal(size=40)
SCALES = pytest.mark.parametrize("scales", [np.ones(8), 1 / DESIGN.var(axis=0)])
STARTS = pytest.mark.parametrize("start", [0.0, 1.0, 1e4])


def least_squares(point, _=True):
    residuals = DESIGN @ point - TARGET
    return residuals @ residuals / 80, DESIGN.T @ residuals / 40


def by_fista(function, start, stopping):
    smooth = lambda point, _: function(point)  # noqa: E731
    return fista(smooth, lambda _: 0.0, lambda point, _: point, start, 1.0, stopping)


def by_lbfgs(function, start, stopping):
    return lbfgs(lambda point, _: function(point), start, np.ones_like(start), stopping)


@SCALES
@STARTS
def test_fista_solves_the_lasso(scales, start):
    def penalty(point):
        return 0.3 * np.abs(point).sum()

    def prox(point, step):
        return np.sign(point) * np.maximum(np.abs(point) - 0.3 * step * scales, 0)

    result = fista(least_squares, penalty, prox, np.full(8, start), scales, StoppingRule(3000, 0))
    expected = Lasso(0.3, fit_intercept=False, tol=1e-12).fit(DESIGN, TARGET).coef_
    assert_allclose(result.point, expected, atol=1e-5)
    assert 0 < np.count_nonzero(result.point) == np.count_nonzero(expected) < 8
    assert result.objective == pytest.approx(least_squares(expected)[0] + penalty(expected), 1e-9)


@pytest.mark.filterwarnings("error")
def test_fistas_step_stays_finite_where_the_objective_is_flat_at_zero():
    start, scales = np.float32([1e4, 1e4]), np.float32([1, 1e12])
    result = fista(
        lambda x, _: (0.0, 0 * x), lambda _: 0.0, lambda x, _: x, start, scales, StoppingRule(5, 0)
    )
    assert result.point.tolist() == start.tolist()


@SCALES
@STARTS
def test_lbfgs_solves_least_squares(scales, start):
    result = lbfgs(least_squares, np.full(8, start), scales, StoppingRule(300, 0))
    assert_allclose(result.point, np.linalg.lstsq(DESIGN, TARGET)[0], atol=1e-5)


@pytest.mark.parametrize("minimise", [by_fista, by_lbfgs])
class TestEitherMethod:
    def test_no_step_rises_where_the_function_is_not_convex(self, minimise):
        def function(point):
            return rosen(point), rosen_der(point)

        start = np.array([-1.2, 1.0])
        results = [
            minimise(function, start, StoppingRule(steps, 0)) for steps in [*range(40), 3000]
        ]
        assert (np.diff([result.objective for result in results]) <= 0).all()
        for result in results:
            assert_allclose(rosen(result.point), result.objective, atol=1e-12)
        assert_allclose(results[-1].point, [1, 1], atol=1e-4)

    @pytest.mark.filterwarnings("error")
    def test_a_start_at_the_minimum_stays_there(self, minimise):
        result = minimise(
            lambda x: (np.sum((x - 1) ** 2), 2 * (x - 1)), np.ones(3), StoppingRule(9, 0)
        )
        assert (result.point.tolist(), result.objective) == ([1, 1, 1], 0)

    @pytest.mark.parametrize("overflow", [np.inf, np.nan])
    def test_a_step_into_overflow_is_taken_back(self, minimise, overflow):
        def function(point):
            if point[0] > 10.001:
                return overflow, np.full(1, np.nan)
            return float((point[0] - 10) ** 2), 2 * (point - 10)

        for start in (1.0, 9.9):
            assert_allclose(
                minimise(function, np.array([start]), StoppingRule(200, 0)).point, 10, 1e-6
            )
