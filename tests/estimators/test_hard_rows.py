"""Test few rows, large values, empty cells, codes and added rows."""

import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric import FARMClassifier, FARMRegressor, TableWarning
from tests.estimators.samples import held, linear, rmse, seeded

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shipped")]
NEW = linear(1000, 99)


@pytest.fixture(scope="module")
def regressor():
    X, y = linear(300)
    return seeded(FARMRegressor).fit(X.assign(currency="EUR"), y)


def test_rare_large_claims_count_in_the_mean():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((2000, 2)), columns=["risk", "noise"])
    is_large = rng.random(2000) < 0.09 * X["risk"] ** 2
    y = np.where(is_large, rng.uniform(5000, 10_000, 2000), rng.normal(100, 10, 2000))
    model = seeded(FARMRegressor).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.15)
    assert model.get_support()[0]


def test_one_value_mistyped_a_thousandfold_costs_little(regressor):
    X, y = linear(300)
    with pytest.warns(TableWarning, match="extreme outlier in 1 row"):
        model = seeded(FARMRegressor).fit(X, (y + 20) * np.where(np.arange(300), 1, 1000))
    new = NEW[0].assign(currency="EUR")
    assert rmse(model, new, NEW[1] + 20) < 1.1 * rmse(regressor, new, NEW[1])


def test_the_ranges_of_25_rows_hold_and_promise_no_more_than_they_can():
    models = [seeded(FARMRegressor).fit(*linear(25, seed)) for seed in range(10)]
    assert np.mean([held(model, *NEW) for model in models]) >= 0.9
    with pytest.warns(TableWarning, match="support a coverage of 92.3% at most, not 99%"):
        models[0].predict_interval(NEW[0], 0.99)


def test_the_sure_answers_of_30_rows_are_right():
    new, truth = linear(1000, 99, noise=2)
    wrong = []
    for X, y in (linear(30, seed, noise=2) for seed in range(12)):
        with pytest.warns(TableWarning, match="too few"):
            chances = seeded(FARMClassifier).fit(X, y > 0).predict_proba(new)
        wrong += list((chances.argmax(axis=1) != (truth > 0))[chances.max(axis=1) > 0.95])
    assert np.sum(wrong) <= 0.05 * len(wrong)


def test_a_row_without_its_main_cell_gets_a_range_that_holds_and_a_note(regressor):
    with pytest.warns(TableWarning, match="'a' lacks a value in 300 of 1,000 rows"):
        ends = regressor.predict_interval(NEW[0].assign(a=NEW[0]["a"][300:], currency="EUR"))
    is_held = (ends[:, 0] <= NEW[1]) & (NEW[1] <= ends[:, 1])
    assert is_held[:300].mean() > 0.85
    assert np.diff(ends[300:]).mean() < 0.5 * np.diff(ends[:300]).mean()


def test_a_noisy_tenth_gets_its_own_width():
    rng = np.random.default_rng(0)
    (X, y) = linear(1500)
    is_rough = rng.random(1500) < 0.1
    X["source"] = np.where(is_rough, "rough", "fine")
    model = seeded(FARMRegressor).fit(X, y + 4 * is_rough * rng.normal(size=1500))
    assert held(model, NEW[0].assign(source="rough"), NEW[1] + 4 * rng.normal(size=1000)) > 0.84
    assert 0.86 < held(model, NEW[0].assign(source="fine"), NEW[1]) < 0.94


def towns(n_rows, seed, names):
    X, y = linear(n_rows, seed)
    town = np.random.default_rng(seed).choice(list(names), n_rows)
    return X.assign(town=town), y + pd.Series(town).map({"A": 95, "B": 105, "C": 160}).to_numpy()


def test_added_rows_of_a_new_town_are_learned():
    model = seeded(FARMRegressor).fit(*towns(600, 0, "AB")).add_rows(*towns(300, 1, "C"))
    for rows in towns(500, 2, "C"), towns(500, 3, "AB"):
        assert rmse(model, *rows) < 1.5
        assert held(model, *rows) > 0.85


def test_added_rows_that_differ_in_a_dropped_column_get_a_warning():
    model = seeded(FARMRegressor).fit(*towns(600, 0, "A"))
    with pytest.warns(TableWarning, match="'town' was 'A' in every training row"):
        model.add_rows(*towns(300, 1, "C"))


def test_added_rows_of_a_new_plan_get_its_rate():
    rng = np.random.default_rng(0)
    X = linear(1500)[0]
    X["plan"] = np.r_[rng.choice(["basic", "plus"], 1000), ["trial"] * 500]
    y = rng.random(1500) < X["plan"].map({"basic": 0.3, "plus": 0.06, "trial": 0.94})
    model = seeded(FARMClassifier).fit(X[:1000], y[:1000]).add_rows(X[1000:1300], y[1000:1300])
    assert model.predict_proba(X[1300:])[:, 1].mean() == pytest.approx(0.94, abs=0.04)


def test_the_margin_of_an_importance_covers_another_seed():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(1000, 1))
    X = pd.DataFrame(factor + 0.4 * rng.normal(size=(1000, 8))).add_prefix("debt")
    y = factor[:, 0] + rng.logistic(size=1000) / 2 > 0
    found = [FARMClassifier(random_state=seed, n_jobs=1).fit(X, y).columns_ for seed in range(4)]
    covered = [
        abs(a["importance"] - b["importance"]) <= a["uncertainty"] for a, b in pairwise(found)
    ]
    # The margin is meant to cover 90%, and 24 comparisons have a standard error of .06.
    assert np.mean(covered) >= 0.8


def coded(n_rows=1200):
    rng = np.random.default_rng(0)
    months = np.where(
        rng.random(n_rows) < 0.3, rng.choice([-7, -8], n_rows), rng.integers(0, 60, n_rows)
    )
    rates = np.select([months == -7, months == -8], [0.9, 0.1], 0.7 - months / 100)
    return pd.DataFrame({"months": months, "noise": rng.normal(size=n_rows)}), rng.random(
        n_rows
    ) < rates


def test_special_values_are_categories_of_their_own(tmp_path):
    X, y = coded()
    with warnings.catch_warnings(action="error", category=TableWarning):
        model = seeded(FARMClassifier, special_values={"months": [-7, -8]}).fit(X, y)
    farmetric.save(model, tmp_path / "m.farm")
    model = farmetric.load(tmp_path / "m.farm")
    asked = pd.DataFrame({"months": [-7, -8, 2], "noise": 0})
    np.testing.assert_allclose(model.predict_proba(asked)[:, 1], [0.9, 0.1, 0.68], atol=0.1)
    assert "code -7" in model.columns_.loc["months", "direction"]
    farmetric.write_report(model, farmetric.evaluate(model, X, y), tmp_path / "r.html")
    assert "code -8" in (tmp_path / "r.html").read_text("utf-8")


def test_values_that_look_like_codes_are_special():
    model = seeded(FARMClassifier).fit(*coded(400))
    assert model.columns_.loc["months", "note"] == "number; special values: -8, -7"


@pytest.mark.parametrize(
    ("given", "message"),
    [({"month": [-7]}, "not a column of X"), ({"months": ["x"]}, "be numbers")],
)
def test_bad_special_values(given, message):
    with pytest.raises(ValueError, match=message):
        FARMClassifier(special_values=given).fit(*coded(100))


def test_a_column_that_was_constant_and_has_changed_gets_a_warning_each_time(regressor):
    for _ in range(2):
        with pytest.warns(TableWarning, match="'currency' was 'EUR' in every training row"):
            regressor.predict(NEW[0].assign(currency="USD"))


def test_evaluate_says_when_the_ranges_did_not_hold(regressor):
    with pytest.warns(
        TableWarning, match=r"90% prediction intervals covered only \d\d% of these rows"
    ):
        farmetric.evaluate(regressor, NEW[0].assign(currency="EUR"), NEW[1] + 2)


def test_text_of_unknown_words_is_novel():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    words = np.array(
        [["refund", "invoice", "card", "the", "my"], ["login", "error", "app", "the", "my"]]
    )
    X = pd.DataFrame({"text": [" ".join(rng.choice(words[label], 8)) for label in y]})
    new = pd.DataFrame({"text": ["zzyzx qwfp vvkj", "パスワードを忘れました", X["text"][0]]})
    novelty = seeded(FARMClassifier).fit(X, y).novelty(new)
    assert novelty[:2].min() > 0.99 > novelty[2]


def test_a_copy_of_a_numeric_target_with_gaps_is_a_leak():
    X, y = linear(300)
    with pytest.warns(TableWarning, match="Left out 'paid' as leakage"):
        seeded(FARMRegressor).fit(X.assign(paid=np.where(np.arange(300) % 20, y, np.nan)), y)


@pytest.mark.parametrize("seed", range(4))
def test_two_categories_that_act_only_together_are_kept(seed):
    rng = np.random.default_rng(seed)
    X = linear(2000, seed)[0]
    shop, item = rng.integers(20, size=(2, 2000))
    pairs = rng.normal(size=(20, 20))
    pairs -= pairs.mean(axis=0) + pairs.mean(axis=1, keepdims=True)
    X = X.assign(shop=[f"s{x}" for x in shop], item=[f"i{x}" for x in item])
    y = X["b"] + pairs[shop, item] + 0.5 * rng.normal(size=2000)
    assert seeded(FARMRegressor, cv=2).fit(X, y).get_support()[-2:].all()


def test_weights_count_in_the_scores(regressor):
    X = NEW[0].assign(currency="EUR")[:200]
    y = NEW[1][:200]
    counts = np.arange(200) % 3
    weighted = farmetric.evaluate(regressor, X, y, sample_weight=counts)
    repeated = farmetric.evaluate(regressor, X.loc[X.index.repeat(counts)], y.repeat(counts))
    pd.testing.assert_frame_equal(weighted.scores, repeated.scores, rtol=1e-4)


def test_the_memory_of_many_classes_follows_the_rows(peak_bytes, effort):
    effort(folds=2, metric_steps=5, effects_steps=(2, 2), path_steps=1)
    rng = np.random.default_rng(0)
    y = np.arange(1200) % 400
    X = pd.DataFrame(rng.normal(size=(400, 3))[y] + 0.02 * rng.normal(size=(1200, 3)))
    X["shop"] = [f"s{code}" for code in np.arange(1200) % 800]
    model = seeded(FARMClassifier)
    assert peak_bytes(lambda: model.fit(X, y)) < 300e6
    assert model.score(X, y) > 0.95


def test_too_many_classes_are_refused():
    X = linear(20_002)[0]
    y = np.arange(20_002) // 2
    with pytest.raises(ValueError, match="10,001 classes, and the limit is 10,000"):
        FARMClassifier().fit(X, y)
