"""Test whole fits on fixed triplets against Equation 4."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from farmetric import FARM, Penalty
from tests import reference

X, TRIPLETS = reference.comparisons()
ALPHAS = 0.02, 0.01
SOLVERS = pytest.mark.parametrize("solver", ["paper", "factored"])


def exact(alphas=ALPHAS, rows=X, triplets=TRIPLETS, **options):
    options = {"standardize": False, "tol": 1e-10, "max_iter": 500} | options
    return FARM(*alphas, **options).fit_triplets(rows, triplets)


def assert_stationary(model, loss="smooth_hinge", penalty="frobenius", data=(X, TRIPLETS)):
    """Check that no move in w lowers Equation 4 to first order, and that M is optimal for w."""
    kept = model.get_support()
    alphas = (model.weight_alpha_, model.metric_alpha_)
    rows = data[0][:, kept]
    triplets = data[1]
    weights = model.weights_[kept]
    metric = model.full_metric_

    def objective(weights):
        return reference.objective(rows, triplets, weights, metric, alphas, loss, penalty)

    assert model.history_[-1] == pytest.approx(objective(weights), rel=1e-8)
    assert np.diff(model.history_).max() <= 1e-12
    assert_allclose(reference.finite_differences(objective, weights), 0, atol=alphas[0] / 200)
    least, _ = reference.best_metric(rows, triplets, weights, alphas[1], loss, penalty)
    assert objective(weights) == pytest.approx(least + alphas[0] * weights.sum(), rel=1e-6)


def test_both_solvers_reach_the_same_stationary_point(any_loss):
    name, loss = any_loss
    paper, factored = (exact(loss=loss, solver=solver) for solver in ("paper", "factored"))
    assert_stationary(paper, name)
    assert_stationary(factored, name)
    assert paper.history_[-1] == pytest.approx(factored.history_[-1], rel=1e-6)
    assert_allclose(paper.get_mahalanobis_matrix(), factored.get_mahalanobis_matrix(), atol=5e-3)


@pytest.mark.parametrize("penalty", ["frobenius", "nuclear"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_solvers_agree_on_other_problems(penalty, seed):
    data = reference.comparisons(seed)
    alphas = 0.1 / 4**seed, 0.01
    paper, factored = (
        exact(alphas, *data, metric_penalty=penalty, solver=name) for name in ("paper", "factored")
    )
    assert_stationary(paper, penalty=penalty, data=data)
    assert_stationary(factored, penalty=penalty, data=data)
    assert paper.history_[-1] == pytest.approx(factored.history_[-1], rel=1e-6)


def test_the_elementwise_penalty_reaches_a_stationary_point():
    assert_stationary(exact(metric_penalty="l1"), penalty="l1")


def test_sparse_rows_reach_the_same_point():
    rows = np.where(X > 3, X - 3, 0)
    assert_stationary(exact(rows=sparse.csr_array(rows)), data=(rows, TRIPLETS))


@pytest.mark.parametrize("known_degree", [2.0, None])
def test_a_users_penalty_reaches_the_point_of_the_same_built_in_one(known_degree):
    class Squares(Penalty):
        degree = known_degree

        def value(self, metric):
            return np.sum(metric**2)

        def prox(self, metric, step):
            values, vectors = np.linalg.eigh(metric)
            return (vectors * np.maximum(values, 0)) @ vectors.T / (1 + 2 * step)

    model = exact(metric_penalty=Squares())
    assert_stationary(model)
    assert model.history_[-1] == pytest.approx(exact().history_[-1], rel=1e-6)


@SOLVERS
def test_only_metric_alpha_times_the_fourth_power_of_weight_alpha_matters(solver):
    first = exact((0.02, 0.01), solver=solver)
    second = exact((0.04, 0.01 / 16), solver=solver)
    assert first.history_[-1] == pytest.approx(second.history_[-1], rel=1e-6)
    assert_allclose(first.weights_, 2 * second.weights_, atol=2e-3)


@SOLVERS
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_formula_holds_in_the_callers_units(solver, unit):
    model = exact((ALPHAS[0] * unit, ALPHAS[1]), X * unit, solver=solver)
    assert model.history_[-1] == pytest.approx(exact().history_[-1], rel=1e-6)


@pytest.mark.parametrize("tol", [0.02, 1e-3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "paper"},
        {"metric_penalty": "l1"},
        {"metric_penalty": "nuclear"},
        {"loss": "logistic"},
        {"loss": "squared_hinge"},
        {"n_components": 1},
    ],
    ids=str,
)
def test_the_objective_never_rises_on_fixed_triplets(options, tol):
    model = FARM(remine=False, tol=tol, max_iter=300, random_state=0, **options)
    history = model.fit(*reference.planted(150)).history_
    assert len(history) == 2 * model.n_iter_ >= 4
    assert (history[1:] <= history[:-1] * (1 + 1e-5)).all()
    assert history[-1] < history[0]
