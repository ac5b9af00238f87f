"""Test duplicates, groups and time, under which shuffled folds would leak."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier

import farmetric
from farmetric import FARM, FARMAdapter, FARMClassifier, FARMRegressor, FARMSelector, TableWarning
from tests.estimators.samples import held, linear, rmse, seeded

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shipped")]


def joined(X, y, times):
    """Repeat each row so many times, with a column that differs between the copies."""
    rng = np.random.default_rng(0)
    order = rng.permutation(np.repeat(np.arange(len(y)), times))
    return X.iloc[order].assign(exported=rng.random(len(order))), y[order]


@pytest.mark.parametrize(("n_rows", "times"), [(400, 2), (80, 12)])
def test_a_join_changes_neither_the_ranges_nor_the_columns(n_rows, times):
    rows = linear(n_rows)
    (new, truth) = joined(*linear(1000, 1), 1)
    plain, model = (seeded(FARMRegressor).fit(*joined(*rows, x)) for x in (1, times))
    assert 0.85 < held(model, new, truth) < 0.98
    assert rmse(model, new, truth) < 1.05 * rmse(plain, new, truth)
    assert model.columns_.loc[["n0", "n1", "n2", "exported"], "importance"].sum() < 0.02


def test_a_join_does_not_make_the_classes_look_sure():
    (X, y) = linear(400, noise=3)
    (new, truth) = joined(*linear(1000, 1, noise=3), 1)
    models = (seeded(FARMClassifier).fit(*joined(X, y > 0, times)) for times in (1, 2))
    plain, doubled = (log_loss(truth > 0, model.predict_proba(new)) for model in models)
    assert doubled < 1.03 * plain


def test_rows_that_recur_by_nature_are_all_learned_from():
    rng = np.random.default_rng(0)
    kinds = pd.DataFrame(rng.integers(40, size=(400, 5)))
    rates = np.where(kinds.sum(axis=1) + 30 * rng.normal(size=400) < 98, 0.05, 0.95)
    shares = rng.exponential(size=400)
    drawn = rng.choice(400, 2000, p=shares / shares.sum())
    X = kinds.iloc[drawn]
    y = rng.random(2000) < rates[drawn]
    model = seeded(FARMClassifier).fit(X[:1000], y[:1000])
    # The columns alone get about 70% right, and a row's earlier occurrences tell the rest.
    assert model.score(X[1000:], y[1000:]) > 0.85
    assert len(model.row_ids_) == 1000


def grouped(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(20), 12)
    X = (
        pd.DataFrame(rng.normal(size=(20, 8))[groups])
        .add_prefix("n")
        .assign(a=rng.normal(size=240))
    )
    return X, X["a"] + rng.normal(size=20)[groups] + 0.3 * rng.normal(size=240), groups


@pytest.mark.parametrize("kind", [FARMRegressor, FARMSelector])
def test_noise_that_is_constant_within_a_group_is_dropped(kind):
    model = seeded(kind, n_resamples=5) if kind is FARMSelector else seeded(kind)
    kept = [model.fit(X, y, groups=g).get_support() for X, y, g in map(grouped, range(3))]
    assert np.array(kept)[:, 8].all()
    assert np.array(kept)[:, :8].sum() <= 3


def sales(n_rows=1000, rise=5.0):
    X, y = linear(n_rows)
    sold = pd.date_range("2020", periods=n_rows, freq="D")
    return X.assign(sold=sold), 50 + y + rise * np.arange(n_rows) / 200


def test_rising_prices_are_followed_past_the_training_range(tmp_path):
    X, y = sales()
    with warnings.catch_warnings(action="error", category=TableWarning):
        farmetric.save(
            seeded(FARMRegressor).fit(X[:800], y[:800], time="sold"), tmp_path / "m.farm"
        )
        model = farmetric.load(tmp_path / "m.farm")
        assert rmse(model, X[800:], y[800:]) < 1.3
        assert held(model, X[800:], y[800:]) > 0.85
    dearest = X[-1:].assign(a=2.5, b=2)
    assert model.predict(dearest)[0] > y[:800].max()


def test_a_rise_that_has_ended_is_not_carried_on():
    X, y = sales(rise=0)
    y += np.minimum(np.arange(1000), 300) / 30
    model = seeded(FARMRegressor).fit(X[:800], y[:800], time="sold")
    assert abs(np.mean(model.predict(X[800:]) - y[800:])) < 1


def test_after_a_jump_the_ranges_allow_for_another():
    X, y = sales(750, rise=0)
    y[520:] += 10
    y[680:] += 10
    assert held(seeded(FARMRegressor).fit(X[:600], y[:600], time="sold"), X[600:], y[600:]) > 0.85
    X = X[:600]
    y = y[:600]
    with pytest.warns(TableWarning, match="class rates drift over time"):
        seeded(FARMClassifier).fit(X, y > 52, time="sold")


def test_the_year_has_the_importance_that_the_model_gives_it():
    rng = np.random.default_rng(0)
    days = np.repeat(np.arange(730), 3)
    X = pd.DataFrame({"year": days // 365, "hour": rng.integers(24, size=len(days))})
    y = (100 + 30 * np.sin(X["hour"] / 4)) * (1 + X["year"] / 2) + rng.normal(size=len(days))
    model = seeded(FARMRegressor).fit(X, y, time=days)
    assert model.predict(X.assign(year=0)).mean() < 0.7 * model.predict(X.assign(year=1)).mean()
    assert model.columns_.loc["year", "importance"] > 0.3


def test_the_metric_of_jittered_copies_is_that_of_the_plain_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 20))
    y = X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=1200) > 0
    copies = np.repeat(X[:200], 5, axis=0) + 1e-4 * rng.normal(size=(1000, 20))

    def error(rows, labels):
        points = FARM(random_state=0).fit(rows, labels).transform(X)
        return 1 - KNeighborsClassifier(3).fit(points[:200], y[:200]).score(points[200:], y[200:])

    assert error(copies, np.repeat(y[:200], 5)) < error(X[:200], y[:200]) + 0.02


@pytest.mark.parametrize("jitter", [0, 1e-4])
def test_the_adapter_learns_nothing_from_copies_with_random_labels(jitter):
    rng = np.random.default_rng(0)
    source = np.repeat(np.arange(150), 4)
    X = rng.normal(size=(150, 32))[source] + jitter * rng.normal(size=(600, 32))
    assert FARMAdapter(random_state=0).fit(X, rng.integers(5, size=150)[source]).strength_ == 0


def test_groups_count_as_few_rows_only_if_they_share_their_errors():
    (X, y) = linear(400)
    groups = np.arange(400) // 20
    with warnings.catch_warnings(action="error", category=TableWarning):
        seeded(FARMClassifier).fit(X, y > 0, groups=groups)
    luck = 4 * np.random.default_rng(0).normal(size=20)[groups]
    with pytest.warns(TableWarning, match=r"effective sample size of \d+ are too few"):
        seeded(FARMClassifier).fit(X, y + luck > 0, groups=groups)
