"""`FARMMetric`'s stability selection: its clusters, its picks and its bound."""

import numpy as np
import pytest
from scipy import sparse

import farmetric
from farmetric import FARMMetric
from farmetric.table_metric.stability import cluster_columns


def stable_columns(X, y, seed=0):
    return FARMMetric(n_resamples=10, random_state=seed, n_jobs=1).fit(X, y).columns_


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("block_columns", [2, 512])
def test_correlated_columns_join_the_first_of_them(container, block_columns):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(200, 3))
    inputs = factors[:, [0, 1, 0, 2, 1, 0]] * [1, 1, -5, 1, 2, 1] + 0.2 * rng.normal(size=(200, 6))
    # The table's column 2 is not usable, and so has no input.
    columns = np.array([0, 1, 3, 4, 5, 6])
    leaders = cluster_columns(container(inputs), columns, 7, block_columns=block_columns)
    assert leaders.tolist() == [0, 1, 2, 0, 4, 1, 0]


def test_columns_that_are_constant_in_the_sample_stay_apart():
    inputs = np.tile(np.float32([0.3, -0.7, 1.1]), (300, 1))
    assert cluster_columns(inputs, np.arange(3), 3).tolist() == [0, 1, 2]


def test_copies_of_a_useful_column_are_one_pick(tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(100) % 2
    X = rng.normal(size=(100, 300))
    X[:, :6] = (rng.normal(size=100) + 2 * y)[:, None] + 0.2 * X[:, :6]
    model = FARMMetric(n_resamples=10, random_state=0).fit(X, y)
    columns = model.columns_
    assert columns["frequency"][:6].tolist() == [1] * 6
    assert columns["cluster"][:6].tolist() == ["x0"] * 6
    assert columns["stable"][6:].sum() <= 1
    farmetric.save(model, tmp_path / "m.farm")
    assert farmetric.load(tmp_path / "m.farm").columns_.equals(columns)


def test_a_narrow_table_can_have_many_picks_and_a_pair_among_them():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    y = 2 * (X[:, 0] * X[:, 1] > 0) + (X[:, 2:5].sum(axis=1) > 0)
    stable = stable_columns(X, y)["stable"].to_numpy()
    assert stable[:5].all()
    assert stable[5:].sum() <= 1


@pytest.mark.slow
@pytest.mark.parametrize("n_columns", [15, 300])
@pytest.mark.filterwarnings("ignore:On held-out rows")
def test_noise_gives_at_most_one_pick_on_average(n_columns):
    y = np.arange(80) % 2
    tables = np.random.default_rng(0).normal(size=(8, 80, n_columns))
    picks = [stable_columns(X, y, seed)["stable"].sum() for seed, X in enumerate(tables)]
    assert np.mean(picks) <= 1
