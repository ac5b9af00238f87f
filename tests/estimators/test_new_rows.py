"""Test rows that come after the fit: their novelty, their drift, and adding them."""

import warnings
from copy import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.inspection import partial_dependence

import farmetric
from farmetric import FARMClassifier, FARMRegressor, TableWarning
from farmetric.questions.predictions import unfamiliar_notes
from tests.estimators.samples import linear, quick


def patients(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({
        "weight": rng.normal(80, 12, n_rows).round(1),
        "share": rng.uniform(0, 0.2, n_rows).round(3),
        "cost": rng.lognormal(6, 1.2, n_rows).round(2),
        "ward": rng.choice(["a", "b", "c"], n_rows),
    }, pd.Index([f"p{seed}-{i}" for i in range(n_rows)], name="patient"))  # fmt: skip
    risk = (
        frame["weight"] / 12 + 15 * frame["share"] + np.log(frame["cost"]) + (frame["ward"] == "a")
    )
    return frame, risk


(X, RISK) = patients(500, 0)
(NEW, NEW_RISK) = patients(300, 1)


@pytest.fixture(scope="module")
def regressor():
    return quick(FARMRegressor).fit(X, RISK, carry=pd.DataFrame({"note": "old"}, X.index))


@pytest.fixture(scope="module")
def classifier():
    return quick(FARMClassifier, encoding="piecewise").fit(X, np.where(RISK > 14.5, "ill", "well"))


def test_ordinary_rows_have_an_even_novelty_and_no_warning(regressor):
    with warnings.catch_warnings(action="error"):
        novelty = regressor.novelty(NEW)
        for row in range(20):
            regressor.predict(NEW[row : row + 1])
    assert_allclose(np.quantile(novelty, [0.25, 0.5, 0.75]), [0.25, 0.5, 0.75], atol=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(weight=1000 * f["weight"]), r"range, [\d.]+ to 1\d\d.*all 300"),
        (lambda f: f.assign(weight=2.2 * f["weight"]), "'weight' is outside"),
        (lambda f: f.assign(share=100 * f["share"])[:1], "'share' is far outside.*the one row"),
        (lambda f: f.assign(cost=f["cost"] / 1000), "'cost' is outside"),
        (lambda f: f.assign(share=f["share"] / 100), "'share' runs only"),
        (lambda f: f.assign(cost=-999), "'cost' is outside.*have -999"),
        (lambda f: f.assign(weight=f["weight"].mask(np.arange(300) < 2, -999)), "2 of 300 rows"),
        (lambda f: f.assign(weight=np.nan), "'weight' is empty in all 300"),
        (lambda f: f.assign(ward=f["ward"].mask(np.arange(300) < 200)), "'ward' is empty in 200"),
        (lambda f: f.assign(weight=80.0), "'weight' is 80 in all 300"),
    ],
)  # fmt: skip
def test_a_changed_column_gets_one_warning(regressor, change, message):
    with pytest.warns(TableWarning, match=message) as caught:
        regressor.predict(change(NEW))
    assert len(caught) == 1


def test_swapped_headers_are_both_named(classifier):
    with pytest.warns(TableWarning, match="Column 'weight'.* Column 'share'|'share'.*'weight'"):
        classifier.predict(NEW.rename(columns={"weight": "share", "share": "weight"}))


@pytest.mark.filterwarnings("ignore:Column 'weight'")
def test_the_distance_keeps_growing_beyond_the_range(classifier):
    heaviest = X.loc[[X["weight"].idxmax()] * 4]
    rows = heaviest.assign(weight=heaviest["weight"] * [1, 2, 10, 1000])
    distances = classifier.kneighbors(rows, 1)[0][:, 0]
    assert distances[0] < 1e-4
    assert (np.diff(distances) > 0.1).all()
    assert classifier.novelty(rows[2:]).tolist() == [1, 1]


def test_rows_that_are_only_stored_are_neighbours(regressor, tmp_path):
    model = copy(regressor).add_rows(NEW[:50].assign(note="new"), NEW_RISK[:50] + 3, relearn=False)
    farmetric.save(model, tmp_path / "m.farm")
    model = farmetric.load(tmp_path / "m.farm")
    assert_array_equal(model.transform(NEW), regressor.transform(NEW))
    assert np.mean(model.predict(NEW[:50]) - regressor.predict(NEW[:50])) > 0.1
    found = farmetric.similar(model, ids="p0-1", where="note = new")
    assert set(found["id"]) <= set(NEW.index[:50])
    assert_allclose(found["label"], NEW_RISK[found["id"]] + 3)
    assert len(regressor.row_ids_) == 500


def test_a_wild_added_target_sways_nothing(regressor):
    with pytest.warns(TableWarning, match="extreme outlier in 1 new row"):
        model = copy(regressor).add_rows(NEW[:1].assign(note=""), [9_999_999], relearn=False)
    assert_allclose(model.predict(NEW), regressor.predict(NEW))


def test_a_new_class_is_predicted_near_its_few_rows_and_nowhere_else(classifier, tmp_path):
    odd = NEW[:4].assign(
        weight=[44, 45, 46, 45], share=0.19, cost=[9000, 9100, 9200, 9050], ward="a"
    )
    model = copy(classifier).add_rows(odd[:3], ["critical"] * 3, relearn=False)
    farmetric.save(model, tmp_path / "m.farm")
    model = farmetric.load(tmp_path / "m.farm")
    assert model.classes_.tolist() == ["critical", "ill", "well"]
    assert model.predict(odd[3:]).tolist() == ["critical"]
    assert np.mean(model.predict(NEW) == classifier.predict(NEW)) > 0.98
    why = farmetric.explain(model, odd[3:])
    assert why.baseline.iloc[0] + why.contributions.sum(axis=1).iloc[0] == pytest.approx(
        why.summary["probability"].iloc[0]
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_arrays_are_added_to_and_labels_keep_their_type(form):
    rows = np.abs(np.random.default_rng(0).normal(size=(90, 3)))
    model = quick(FARMClassifier).fit(form(rows), np.where(rows[:, 0] > 0.7, 10, 2))
    model.add_rows(form(rows[:2] + 1.5), ["10", "3"])
    assert model.classes_.tolist() == [2, 3, 10]
    assert farmetric.similar(model, ids=0, where="id >= 90")["label"].sort_values().tolist() == [
        3,
        10,
    ]
    with pytest.raises(ValueError, match="not of the type"):
        model.add_rows(form(rows[:1]), ["many"])
    assert len(model.row_ids_) == 92


def test_ids_are_not_lost_or_repeated_in_silence(classifier):
    with pytest.raises(ValueError, match="named by 'patient'"):
        copy(classifier).add_rows(NEW[:2].reset_index(drop=True), ["ill"] * 2)
    with pytest.raises(ValueError, match="'p0-0'"):
        copy(classifier).add_rows(X[:1], ["unwell"])


def test_rows_that_were_chosen_or_changed_on_purpose_get_no_warning():
    X, y = linear(300)
    X = X[["a", "b"]].assign(year=2015 + np.arange(300) % 8, shop=np.resize(list("pqrst"), 300))
    X.iloc[0, :] = None
    model = quick(FARMRegressor).fit(X[:200], (y + np.arange(300) % 8 + np.arange(300) % 5)[:200])
    new = X[200:]
    with warnings.catch_warnings(action="error"):
        partial_dependence(model, new, ["a"], grid_resolution=5)
        for rows in new[new["year"] == 2020], new[new["shop"] == "q"]:
            model.predict(pd.concat([rows] * 3))
    with pytest.warns(TableWarning) as caught:
        model.predict(new.assign(a=0.37, b=1000 * new["b"], year=0, shop=None))
    assert len(caught) == 1
    assert all(f"'{name}'" in str(caught[0].message) for name in X)
    with warnings.catch_warnings(action="error"):
        farmetric.similar(model, X[:1].set_axis([999]))
    with pytest.warns(TableWarning, match="equal a training row"):
        farmetric.similar(model, X[1:2].set_axis([999]))


def test_unfamiliar_rows_at_the_usual_rate_raise_no_alarm():
    told = [
        bool(unfamiliar_notes(count, n, [7]))
        for count, n in ((1, 3558), (45, 3558), (1, 1), (200, 3558))
    ]
    assert told == [False, False, True, True]
