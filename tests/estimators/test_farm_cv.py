"""Test how `FARMCV` chooses its penalty."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut, StratifiedShuffleSplit

from farmetric import FARM, FARMCV
from farmetric.table_metric.penalty_search import PathStep, choose_step
from tests.estimators.samples import quick, two_of

X, Y = two_of(10, n_rows=200)
HALVES = [(np.arange(100), np.arange(100, 200))]


class Witness:
    """This scorer finds every model equal, and notes the rows that it is shown."""

    def __init__(self):
        self.shown = []

    def __call__(self, model, rows, y):
        assert model.predict_proba(rows).shape == (len(y), len(model.classes_))
        self.shown.append(rows)
        return 1.0


def test_path_runs_from_dense_to_sparse():
    model = quick(FARMCV).fit(X, Y)
    path = model.path_
    chosen = model.path_["chosen"]
    assert model.get_support(indices=True).tolist() == [1, 4]
    assert np.all(np.diff(path["weight_alpha"]) > 0)
    assert np.all(np.diff(path["n_features"]) <= 0)
    assert path["importances"].shape == (len(path["score"]), 10)
    np.testing.assert_allclose(path["importances"].sum(axis=1), 1)
    assert path["weight_alpha"][chosen].tolist() == [model.weight_alpha_]
    assert path["score"][chosen] > path["score"].max() - 0.02


def test_without_a_clear_lead_the_result_is_the_untuned_fit():
    tuned = FARMCV(cv=HALVES, scoring=Witness(), random_state=0).fit(X, Y)
    untuned = FARM(random_state=0).fit(X, Y)
    assert tuned.weight_alpha_ == untuned.weight_alpha_
    np.testing.assert_array_equal(tuned.components_, untuned.components_)


def test_the_sparsest_of_the_steps_that_lead_the_untuned_one_wins():
    def step(n_inputs, score):
        metric = SimpleNamespace(inputs=np.arange(n_inputs))
        return PathStep([metric], score + np.random.default_rng(n_inputs).normal(0, 0.1, 400))

    assert choose_step([step(9, 0.5), step(8, 0.5), step(4, 0.7), step(3, 0.72), step(1, 0.4)]) == 3
    assert choose_step([step(9, 0.7), step(8, 0.5), step(4, 0.5)]) == 0
    assert choose_step([step(9, 0.45), step(8, 0.5), step(4, 0.49)]) == 1


@pytest.mark.parametrize(
    ("scoring", "low", "high"),
    [("accuracy", 0.9, 1), ("roc_auc", 0.9, 1), ("neg_log_loss", -0.3, 0)],
)
def test_scoring_by_name(scoring, low, high):
    cv = StratifiedShuffleSplit(1, test_size=0.3, random_state=0)
    model = quick(FARMCV, cv=cv, scoring=scoring).fit(X, np.array(["no", "yes"])[Y])
    assert low < model.path_["score"].max() <= high


@pytest.mark.parametrize("cv", [None, 2, LeaveOneGroupOut()])
@pytest.mark.slow
def test_a_group_is_held_out_whole(cv):
    groups = np.array(["a", "b", "c", "d"])[np.arange(200) % 4]
    witness = Witness()
    quick(FARMCV, cv=cv, scoring=witness).fit(X, Y, groups=groups)
    held_out = [groups[np.isin(X[:, 0], rows[:, 0])] for rows in witness.shown]
    assert {size for each in held_out for size in np.unique(each, return_counts=True)[1]} == {50}


@pytest.mark.slow
def test_a_large_input_is_tuned_on_one_hold_out_of_a_sample():
    rows, y = two_of(5, n_rows=12_000)
    witness = Witness()
    model = quick(FARMCV, scoring=witness).fit(rows, y)
    assert len(witness.shown) == len(model.path_["score"])
    assert len(witness.shown[0]) < len(y) / 6


def test_max_features():
    model = quick(FARMCV, cv=HALVES, max_features=1).fit(X, Y)
    assert model.get_support(indices=True).tolist() in ([1], [4])
    assert model.path_["n_features"].max() == 1


def test_settings_of_farm_are_passed_on():
    model = quick(FARMCV, cv=HALVES, n_components=1, loss="logistic").fit(X, Y)
    assert abs(np.corrcoef(model.transform(X).T, X[:, 1] + X[:, 4])[0, 1]) > 0.95
    names = model.set_params(variant="weights").get_feature_names_out()
    assert {"x1", "x4"} <= set(names)


@pytest.mark.parametrize(
    ("settings", "groups", "message"),
    [
        ({"cv": []}, None, "at least one fold"),
        ({"cv": [(np.flatnonzero(Y), np.arange(5))]}, None, "two classes to train on"),
        ({"cv": [(np.arange(100), np.arange(100, 201))]}, None, "cv gives .* 200 rows"),
        ({"scoring": "luck"}, None, "scoring"),
        ({"cv": HALVES, "scoring": lambda *_: np.nan}, None, "not finite"),
        ({}, np.arange(7), "200 rows but groups has 7"),
        ({}, np.zeros(200), "at least two groups"),
    ],
)
def test_refusals(settings, groups, message):
    with pytest.raises(ValueError, match=message):
        quick(FARMCV, **settings).fit(X, Y, groups=groups)


def test_a_scorer_may_ask_about_some_of_the_rows():
    X, y = two_of(5)

    def on_the_positives(estimator, rows, truth):
        return np.mean(estimator.predict(rows[truth == 1]) == 1)

    assert quick(FARMCV, cv=2, scoring=on_the_positives).fit(X, y).path_["score"].max() > 0.85
