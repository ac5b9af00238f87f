"""Test the loss term of Equation 4 and its gradients, and so the kernels behind them."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from farmetric.metric.triplets.fit import TripletOptions, prepare_fit
from farmetric.metric.triplets.losses import SmoothHinge
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.metric.triplets.supervision import GivenTriplets, Labels
from farmetric.numerics.threads import SERIAL, threads
from tests import reference

X, TRIPLETS = reference.comparisons(n_triplets=60)
X[np.random.default_rng(0).random(X.shape) < 0.3] = 0
PROJECTION = 0.1 * np.random.default_rng(1).normal(size=(5, 3))


def given(rows=X, loss="smooth_hinge", tol=1e-9, **options):
    recipe = TripletOptions(loss=loss, standardize=False, tol=tol)
    return prepare_fit(
        LocalSource(rows, SERIAL), GivenTriplets(TRIPLETS), recipe, 0, **options
    ).problem


def assert_agrees(problem, projection, oracle, tolerance):
    """Compare all three forms with ``oracle``, which maps a matrix to its loss and gradient."""
    matrix = projection @ projection.T
    squares = np.diag(matrix).copy()
    value, gradient = oracle(matrix.astype(float))
    diagonal_value, diagonal_gradient = oracle(np.diag(squares).astype(float))
    for method, point, expected_value, expected_gradient in [
        (problem.loss_under_metric, matrix, value, gradient),
        (problem.loss_under_projection, projection, value, 2 * gradient @ projection),
        (problem.loss_under_diagonal, squares, diagonal_value, np.diag(diagonal_gradient)),
    ]:
        assert method(point, False)[0] == pytest.approx(expected_value, rel=tolerance)
        actual_value, actual_gradient = method(point, True)
        assert actual_value == pytest.approx(expected_value, rel=tolerance)
        assert_allclose(
            actual_gradient, expected_gradient, atol=tolerance * abs(expected_gradient).max()
        )


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("dtype", "tol"), [(np.float64, 1e-9), (np.float32, 1e-3)])
def test_given_triplets_agree_with_the_reference(any_loss, container, dtype, tol):
    name, loss = any_loss
    problem = given(container(X), loss, tol)
    assert_agrees(
        problem,
        PROJECTION.astype(dtype),
        lambda matrix: reference.mean_loss(X, TRIPLETS, matrix, name),
        tol / 10,
    )


def test_gradients_agree_with_finite_differences(any_loss):
    problem = given(loss=any_loss[1])
    for function, point in [
        (problem.loss_under_projection, PROJECTION),
        (problem.loss_under_diagonal, PROJECTION[:, 0] ** 2),
        (
            lambda m, with_gradient: problem.loss_under_metric((m + m.T) / 2, with_gradient),
            PROJECTION @ PROJECTION.T,
        ),
    ]:
        expected = reference.finite_differences(lambda at, f=function: f(at, False)[0], point)
        assert_allclose(function(point, True)[1], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_dropping_groups_drops_their_columns(container):
    problem = given(container(X), groups=np.array([0, 0, 1, 2, 3]))
    narrow = problem.keep_groups(np.array([True, False, True, True])).keep_groups(
        np.array([True, False, True])
    )
    assert (narrow.inputs.tolist(), narrow.groups.tolist()) == ([0, 1, 4], [0, 0, 1])
    assert narrow.sum_by_group(np.array([1.0, 2, 4])).tolist() == [3, 4]
    for part, columns in [(narrow, [0, 1, 4]), (problem, slice(None))]:
        assert_agrees(
            part,
            PROJECTION[columns],
            lambda matrix, rows=X[:, columns]: reference.mean_loss(rows, TRIPLETS, matrix),
            1e-9,
        )


def mined_oracle(problem, loss):
    """Return the reference loss over the triplets of all the shards."""
    parts = problem.shards.map(
        problem.n_active_shards, lambda shard, _: (shard.stored, shard.triplets)
    )
    rows = np.empty((0, len(problem.inputs)))
    triplets = []
    shares = []
    for stored, held in parts:
        indices, weights = reference.spelled_out(held)
        triplets.append(indices + len(rows))
        shares.append(weights)
        rows = np.vstack([rows, stored * problem.row_scale])
    triplets = np.vstack(triplets)
    shares = np.concatenate(shares)
    return lambda matrix: reference.mean_loss(rows, triplets, matrix, loss, shares)


def test_mined_triplets_over_several_shards_agree_with_the_reference(any_loss, shard_rows):
    name, loss = any_loss
    shard_rows(40)
    rows, y = reference.planted(70, 5)
    # A lone row and a pair leave places empty.
    y[:3] = 3, 4, 4
    recipe = TripletOptions(loss=loss, n_targets=2, n_impostors=3, tol=1e-9)
    problem = prepare_fit(LocalSource(rows, SERIAL), Labels(y), recipe, 0).problem
    problem = problem.on_first_shards(2).mine_triplets(PROJECTION, 2)
    assert problem.n_active_shards == 2
    assert_agrees(problem, 4 * PROJECTION, mined_oracle(problem, name), 1e-6)


def test_rows_cut_into_blocks_on_threads_agree_with_the_reference():
    rows, y = reference.planted(3000, 128)
    projection = np.random.default_rng(0).normal(size=(128, 128)).astype(np.float32) / 11
    with threads(2) as pool:
        recipe = TripletOptions(n_targets=1, n_impostors=1, remine=False)
        problem = prepare_fit(LocalSource(rows, pool), Labels(y), recipe, 0).problem
        assert_agrees(problem, projection, mined_oracle(problem, "smooth_hinge"), 1e-3)


def test_a_subclass_of_a_fused_loss_is_not_bypassed():
    class Doubled(SmoothHinge):
        def value_and_slope(self, margins):
            values, slopes = super().value_and_slope(margins)
            return 2 * values, 2 * slopes

    problem = given()
    value, gradient = problem.loss_under_projection(PROJECTION, True)
    doubled = replace(problem, loss=Doubled()).loss_under_projection(PROJECTION, True)
    assert doubled[0] == pytest.approx(2 * value)
    assert_allclose(doubled[1], 2 * gradient)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_summaries_of_the_rows(container):
    problem = given(container(X))
    covariance = np.cov(X.T, bias=True)
    assert_allclose(problem.variances * problem.row_scale**2, np.diag(covariance))
    assert_allclose(
        problem.covariance_times(PROJECTION) * problem.row_scale**2, covariance @ PROJECTION
    )
    squares = np.arange(1.0, 6)
    to_targets = (X[TRIPLETS[:, 0]] - X[TRIPLETS[:, 1]]) ** 2 @ squares
    assert problem.mean_target_distance(squares) == pytest.approx(to_targets.mean())
