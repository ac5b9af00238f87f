"""Test each step of the alternation against Equation 4 and against CVXPY."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from farmetric.metric.triplets.fit import TripletOptions, prepare_fit
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.metric.triplets.solver.state import State
from farmetric.metric.triplets.solver.steps import metric_step, rebalance, update_weights
from farmetric.metric.triplets.supervision import GivenTriplets
from farmetric.numerics.threads import SERIAL
from tests import reference

X, TRIPLETS = reference.comparisons()
WEIGHTS = np.array([0.9, 0.4, 1.2, 0.3, 0.6])
ALPHAS = 0.02, 0.01
SOLVED = [("paper", name) for name in reference.PENALTIES]
SOLVED += [("factored", "frobenius"), ("factored", "nuclear")]


def start(groups=None, **options):
    recipe = TripletOptions(*ALPHAS, standardize=False, tol=1e-10, **options)
    training = prepare_fit(
        LocalSource(X, SERIAL), GivenTriplets(TRIPLETS), recipe, 0, groups=groups
    )
    state = State(training.problem, WEIGHTS[: training.problem.n_groups], np.eye(5))
    return state, training.settings


def objective(state, loss="smooth_hinge", penalty="frobenius"):
    rows = X[:, state.problem.inputs]
    metric = state.factor @ state.factor.T
    shared = state.weights[state.problem.groups]
    value = reference.objective(rows, TRIPLETS, shared, metric, (0, ALPHAS[1]), loss, penalty)
    return value + ALPHAS[0] * state.weights.sum()


def assert_step_in_m_is_optimal(state, settings, loss, penalty):
    least, metric = reference.best_metric(X, TRIPLETS, WEIGHTS, ALPHAS[1], loss, penalty)
    update = metric_step(settings)(state, settings)
    state = update.state
    reported = update.objective_after
    assert reported == pytest.approx(objective(state, loss, penalty), rel=1e-8)
    assert reported == pytest.approx(least + ALPHAS[0] * WEIGHTS.sum(), rel=1e-6)
    assert_allclose(state.factor @ state.factor.T, metric, atol=2e-3)


@pytest.mark.parametrize(("solver", "penalty"), SOLVED)
@pytest.mark.parametrize("groups", [None, np.array([0, 0, 1, 2, 2])])
def test_every_step_reports_equation_4(solver, penalty, groups):
    state, settings = start(groups, solver=solver, metric_penalty=penalty)
    before = objective(state, penalty=penalty)
    for step in (update_weights, metric_step(settings)):
        update = step(state, settings)
        assert update.objective_before == pytest.approx(before)
        assert update.objective_after == pytest.approx(objective(update.state, penalty=penalty))


@pytest.mark.parametrize(("solver", "penalty"), SOLVED)
def test_the_step_in_m_agrees_with_cvxpy_for_each_penalty(solver, penalty):
    state, settings = start(solver=solver, metric_penalty=penalty)
    assert_step_in_m_is_optimal(state, settings, "smooth_hinge", penalty)


@pytest.mark.parametrize("solver", ["paper", "factored"])
def test_the_step_in_m_agrees_with_cvxpy_for_each_loss(any_loss, solver):
    name, loss = any_loss
    assert_step_in_m_is_optimal(*start(solver=solver, loss=loss), name, "frobenius")


@pytest.mark.parametrize("groups", [None, np.array([0, 0, 1, 2, 2])])
def test_the_step_in_w_drops_noise_and_ends_stationary(groups):
    before, settings = start(groups)
    update = update_weights(before, settings)
    state = update.state
    reported = update.objective_after
    assert state.problem.inputs.tolist() == [0, 1, 2]
    assert reported == pytest.approx(objective(state))
    assert reported < objective(before)
    slopes = reference.finite_differences(
        lambda weights: objective(replace(state, weights=weights)), state.weights
    )
    assert_allclose(slopes, 0, atol=1e-5)


@pytest.mark.parametrize("penalty", reference.PENALTIES)
@pytest.mark.parametrize("groups", [None, np.array([0, 0, 1, 2, 2])])
def test_rebalancing_keeps_the_metric_and_leaves_no_better_common_scale(penalty, groups):
    before, settings = start(groups, metric_penalty=penalty)
    before = replace(before, factor=np.random.default_rng(0).normal(size=(5, 5)))
    state = rebalance(before, settings)
    assert_allclose(state.projection, before.projection)
    least = objective(state, penalty=penalty)
    assert least < objective(before, penalty=penalty)
    for trade in (0.95, 1.05):
        traded = replace(state, weights=state.weights * trade, factor=state.factor / trade)
        assert least < objective(traded, penalty=penalty)


def test_dropping_weights_keeps_the_rest_of_m():
    state = replace(start()[0], factor=np.random.default_rng(0).normal(size=(5, 5)))
    spreads = np.linalg.norm(state.projection, axis=1) * X.std(axis=0)
    assert_allclose(state.importances, spreads)
    kept = np.sort(np.argsort(spreads)[-2:])
    strongest = state.keep_strongest(2)
    assert strongest.problem.inputs.tolist() == kept.tolist()
    assert strongest.factor.shape == (2, 2)
    assert_allclose(
        strongest.factor @ strongest.factor.T, state.factor[kept] @ state.factor[kept].T
    )
