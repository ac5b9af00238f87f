"""Test that pruning drops noise columns and keeps real ones."""

import numpy as np
import pytest
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from farmetric import FARM
from farmetric.metric.triplets.column_scores import significant_groups
from farmetric.metric.triplets.fit import TripletOptions, prepare_fit
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.metric.triplets.solver.pruning import Pruner
from farmetric.metric.triplets.solver.state import State
from farmetric.metric.triplets.supervision import Labels
from farmetric.numerics.threads import SERIAL


def normal(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def fitted(X, y, **settings):
    return FARM(random_state=0, n_jobs=1, **settings).fit(X, y)


@pytest.mark.parametrize("shape", [(1200, 6), (1000, 16)])
def test_noise_that_the_objective_has_a_use_for_is_dropped(shape):
    X = normal(*shape)
    y = X[:, 0] + X[:, 1] > 0
    model = fitted(X, y)
    assert model.get_support(indices=True).tolist() == [0, 1]
    assert len(model.history_) == 2 * model.n_iter_
    assert fitted(X, y, weight_alpha=model.weight_alpha_ / 4).get_support().sum() > 4


@pytest.mark.parametrize("max_iter", [1, 2])
def test_a_low_max_iter_still_prunes_and_says_that_it_cut_the_fit_short(max_iter):
    X = normal(1200, 6)
    with pytest.warns(ConvergenceWarning, match=f"max_iter={max_iter}"):
        model = fitted(X, X[:, 0] + X[:, 1] > 0, max_iter=max_iter, tol=1e-3)
    assert model.get_support(indices=True).tolist() == [0, 1]
    assert model.n_iter_ == max_iter


def test_columns_that_matter_only_together_survive():
    X = normal(1000, 10)
    model = fitted(X, X[:, 0] + 2 * X[:, 3] * X[:, 4] > 0)
    assert {0, 3, 4} <= set(model.get_support(indices=True))
    assert model.get_support().sum() <= 4


def test_a_column_that_differs_by_chance_is_not_safe_in_a_long_table():
    # Five real columns raise the p-value that passes at a false discovery rate of 5% to 0.05.
    for n_rows, passes in [(400, True), (10_000, False)]:
        labels = np.arange(n_rows) % 2
        X = np.linalg.qr(np.column_stack([np.ones(n_rows), labels, normal(n_rows, 6)])).Q
        # The last column's t statistic is 2.5.
        effects = np.array([0.3] * 5 + [2.5 / n_rows**0.5])
        X = X[:, 2:] + np.outer(X[:, 1], effects)
        groups = np.array([0, 0, 0, 0, 0, 1])
        assert significant_groups(X, labels, groups).tolist() == [True, passes]


@pytest.mark.parametrize("n_rare_rows", [0, 10])
def test_a_column_that_adds_next_to_nothing_to_the_distance_stays_only_if_the_loss_needs_it(
    n_rare_rows,
):
    X = normal(4000, 3)
    labels = np.arange(4000) % 2
    X[:, 0] += 3 * labels
    X[:, 1] += 3 * labels
    X[:, 2] = np.arange(4000) < 10
    labels[:n_rare_rows] = 2
    problem = prepare_fit(LocalSource(X, SERIAL), Labels(labels), TripletOptions(), 0).problem
    weights = np.array([1, 1, 0.25], problem.variances.dtype)
    state = State(problem, weights, np.eye(3, dtype=weights.dtype))
    thinned = Pruner()._without_negligible_groups(state)
    assert len(thinned.weights) == (3 if n_rare_rows else 2)


def test_an_unrelated_flag_is_dropped():
    X = normal(60, 2)
    X[:, 1] = X[:, 1] > 0
    assert fitted(X, X[:, 0] > 0, n_targets=3).get_support().tolist() == [True, False]


@pytest.mark.parametrize("seed", range(5))
def test_class_means_are_judged_as_by_an_analysis_of_variance(seed):
    X = normal(300, 8, seed)
    labels = np.arange(300) % 3
    X += np.outer(labels, np.linspace(0, 0.25, 8))
    p_values = stats.f_oneway(*(X[labels == label] for label in range(3))).pvalue
    expected = stats.false_discovery_control(p_values) <= 0.05
    assert 0 < expected.sum() < 8
    assert significant_groups(X, labels, np.arange(8)).tolist() == expected.tolist()


def test_a_correlation_counts_only_between_different_columns():
    X = normal(400, 4)
    labels = np.arange(400) % 2
    X[:, 1] += X[:, 0]
    assert significant_groups(X, labels, np.arange(4)).tolist() == [True, True, False, False]
    assert not significant_groups(X, labels, np.array([0, 0, 1, 2])).any()


def test_few_rows_give_every_column_the_benefit_of_the_doubt():
    X = normal(39, 10)
    assert fitted(X, np.arange(39) % 2).get_support().sum() > 3
    assert fitted(X[:, :9], np.arange(39) % 2).get_support().sum() <= 3
