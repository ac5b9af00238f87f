"""Test `FARMMetric`, and the significance test against chance that it shares with `FARMCV`."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

from farmetric import FARM, FARMCV, FARMMetric, similar
from farmetric.table_metric.permutation_test import vote_beats_chance

pytestmark = pytest.mark.filterwarnings("error")


def soils(n_rows=400, seed=0):
    """The class depends on a number with gaps and on a category."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 8))).add_prefix("noise")
    X["soil"] = rng.choice(["clay", "sand", "loam", "peat"], n_rows)
    X["colour"] = rng.choice(list("rgb"), n_rows)
    X["depth"] = 100 * rng.normal(size=n_rows)
    y = np.where(X["depth"] > np.where(X["soil"].isin(["clay", "peat"]), 70, -70), "oak", "fir")
    X.loc[::25, "depth"] = np.nan
    return X, y


def fitted(*data, how="fit", groups=None, **settings):
    return getattr(FARMMetric(random_state=0, n_jobs=1, **settings), how)(*data, groups=groups)


def kept(model):
    return model.columns_.query("kept").index.tolist()


def comparisons(n_rows=200, count=1500):
    """Return rows, random triplets, and their squared distances in the first two columns."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 10))
    ends = rng.integers(n_rows, size=(count, 3))
    near, far = (((X[ends[:, 0]] - X[ends[:, i]])[:, :2] ** 2).sum(axis=1) for i in (1, 2))
    return X, np.where((near < far)[:, None], ends, ends[:, [0, 2, 1]]), np.minimum(near, far)


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.slow
def test_the_held_out_error_is_that_of_new_rows(tune, shipped):
    (X, y) = soils()
    (new, truth) = soils(3000, 1)
    model = fitted(X, y, tune=tune)
    assert kept(model) == ["soil", "depth"]
    assert (model.weights_ > 0).tolist() == model.get_support().tolist()
    vote = KNeighborsClassifier(3).fit(model.transform(X), y)
    error = 1 - vote.score(model.transform(new[["depth", "soil"]]), truth)
    score = model.held_out_
    assert abs(score["learned"] - error) < 3 * score["standard_error"] < 0.05
    assert score["learned"] + 0.1 < score["euclidean"] < score["guessing"]
    assert score["guessing"] == pytest.approx(min(np.mean(y == "oak"), np.mean(y == "fir")))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("variant", ["combined", "full", "weights"])
def test_on_plain_numbers_it_is_farm(variant, form):
    X = np.random.default_rng(0).uniform(size=(300, 6)) * [1, 100, 1, 1, 1, 1]
    y = (X[:, 0] > X[:, 1] / 100) + 2 * (X[:, 2] > 0.5)
    ours = fitted(form(X), y, variant=variant)
    theirs = FARM(variant=variant).fit(X, y)
    assert ours.get_support().tolist() == theirs.get_support().tolist()
    a, b = (
        np.linalg.norm(np.diff(x, axis=0), axis=1)
        for x in (ours.transform(form(X)), theirs.transform(X))
    )
    assert np.corrcoef(a, b)[0, 1] > 0.99


def test_a_number_is_scored_by_its_rmse():
    X = np.random.default_rng(0).normal(size=(400, 8))
    model = fitted(X, y := 10 * (X[:, 0] - X[:, 1]))
    assert kept(model) == ["x0", "x1"]
    assert model.held_out_["measure"] == "rmse"
    assert model.held_out_["guessing"] == pytest.approx(y.std())
    assert model.held_out_["learned"] < model.held_out_["euclidean"] / 2


@pytest.mark.parametrize("kind", [FARMCV, FARMMetric])
def test_shuffled_labels_are_warned_of(kind):
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="no better than chance"):
        kind(random_state=0, n_jobs=1).fit(rng.normal(size=(60, 300)), np.arange(60) % 3)


@pytest.mark.parametrize("kind", [FARMCV, FARMMetric])
@pytest.mark.slow
def test_labels_that_only_a_group_shares_are_chance(kind):
    rng = np.random.default_rng(0)
    groups = np.arange(150) // 5
    X = rng.normal(size=(30, 20))[groups] + 0.5 * rng.normal(size=(150, 20))
    kind(random_state=0, n_jobs=1).fit(X, groups % 2)
    with pytest.warns(UserWarning, match="no better than chance"):
        kind(random_state=0, n_jobs=1).fit(X, groups % 2, groups)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.95, 0.05], [0.1] * 10])
def test_the_test_against_chance_holds_its_level_and_sees_a_weak_signal(shares):
    rng = np.random.default_rng(0)
    rows = np.arange(1000)
    passes = 0
    for _ in range(100):
        labels = rng.choice(len(shares), (1000, 13), p=shares)
        passes += vote_beats_chance(labels[:, 1:], labels[:, 0], rows)
    assert passes <= 1
    neighbours = np.where(rng.random((1000, 12)) < 0.15, labels[:, :1], labels[:, 1:])
    assert vote_beats_chance(neighbours, labels[:, 0], rows)


def test_the_map_of_shuffled_labels_shows_no_classes():
    X = np.random.default_rng(0).normal(size=(80, 400))
    y = np.arange(80) % 2
    with pytest.warns(UserWarning, match="chance"):
        record = fitted(X, y)._record
    places = record.held_out.points
    truth = y[record.held_out.rows]
    assert abs(np.corrcoef(record.points[:, 0], y)[0, 1]) > 0.8
    assert np.abs(np.corrcoef(places.T, truth)[-1, :-1]).max() < 0.35


def test_resamples_tell_real_columns_from_lucky_ones():
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    X = rng.normal(size=(80, 400)) + np.outer(y, np.arange(400) < 3) * 1.8
    often = fitted(X, y, n_resamples=10).columns_["frequency"].to_numpy()
    assert often[:3].min() >= 0.9
    assert np.mean(often[3:] > 0.5) < 0.02


@pytest.mark.parametrize(
    "settings", [{}, {"tune": True, "n_resamples": 2}, {"max_features": 2}], ids=str
)
@pytest.mark.parametrize("how", ["triplets", "similar", "graded"])
@pytest.mark.slow
def test_comparisons_take_the_place_of_labels(how, settings):
    X, triplets, squares = comparisons(count=700)
    given = {
        "triplets": [triplets],
        "similar": [triplets[squares < 0.5, :2]],
        "graded": [triplets[:, :2], -squares.round()],
    }[how]
    model = fitted(X, *given, how="fit_triplets" if how == "triplets" else "fit_pairs", **settings)
    assert model.feature_importances_[:2].sum() > 0.7
    assert model.get_support().sum() <= settings.get("max_features", 10)
    assert model.held_out_["learned"] < 0.1 < 0.25 < model.held_out_["euclidean"]
    assert "label" not in similar(model, ids=0)


def test_comparisons_that_only_name_rows_are_chance():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    ends = rng.integers(40, size=(4000, 3))
    ends = ends[(y[ends[:, 0]] == y[ends[:, 1]]) & (y[ends[:, 0]] != y[ends[:, 2]])]
    with (
        pytest.warns(UserWarning, match="no better than chance"),
        pytest.warns(UserWarning, match="the result is the Euclidean distance"),
    ):
        fitted(rng.normal(size=(40, 200)), ends[ends[:, 0] != ends[:, 1]], how="fit_triplets")


def test_too_few_comparisons_give_a_metric_without_a_score():
    X, triplets, _ = comparisons()
    with pytest.warns(UserWarning, match="too few comparisons"):
        assert fitted(X, triplets[:1], how="fit_triplets", tune=True).held_out_ is None


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("y", [[0, 0, 1], [0, 0, 1, 1], [0, 0, 0, 0, 0, 1], [0.5, 1.5, 2.5, 3.5]])
def test_a_handful_of_rows(y, tune):
    X = np.random.default_rng(0).normal(size=(len(y), 3))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert np.isfinite(fitted(X, y, tune=tune, n_resamples=2).transform(X)).all()
