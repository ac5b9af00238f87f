"""Test what makes the classifier's answers safe to rely on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import config_context
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, cross_validate

from farmetric import FARMCV, FARMClassifier, FARMSelector
from farmetric.table_metric import penalty_search as penalty
from tests.efforts import keeping_all
from tests.estimators.samples import quick, seeded, short_tuning, two_of

pytestmark = pytest.mark.slow

X, Y = two_of(6, n_rows=240)
NEW, TRUTH = two_of(6, n_rows=400, seed=1)


def customers(n, seed):
    """Return noisy labels, and an imbalanced yes/no column that says nothing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({
        "contract": rng.choice(["monthly", "yearly", "two years"], n, p=[0.55, 0.25, 0.2]),
        "tenure": rng.integers(72, size=n),
        "phone": rng.choice(["Yes", "No"], n, p=[0.9, 0.1]),
        "charge": rng.normal(65, 30, n),
    })  # fmt: skip
    risk = expit(
        1.6 * (frame.contract == "monthly") - frame.tenure / 30 + (frame.charge - 65) / 60 - 1
    )
    return frame, (rng.random(n) < risk).to_numpy(), risk.to_numpy()


def test_noisy_labels_give_nearly_the_true_risks_and_the_true_importances(shipped):
    (frame, y, _) = customers(1500, 0)
    (new, truth, risk) = customers(3000, 9)
    model = FARMClassifier(random_state=0, n_jobs=1).fit(frame, y)
    assert log_loss(truth, model.predict_proba(new)) < 1.03 * log_loss(truth, risk)
    rises = permutation_importance(
        model, new, truth, scoring="neg_log_loss", n_repeats=1, random_state=0
    )
    shares = rises.importances_mean.clip(0) / rises.importances_mean.clip(0).sum()
    assert np.minimum(shares, model.feature_importances_).sum() > 0.85
    columns = model.columns_
    assert columns.importance["phone"] < 0.01
    assert 0 < columns.uncertainty["tenure"] < columns.importance["tenure"] / 2
    rates = pd.Series(y).groupby(frame.contract).mean()
    assert columns.direction["contract"].endswith(
        f"{rates.max():.0%} where it is monthly, and {rates.min():.0%} where it is {rates.idxmin()}"
    )


def test_a_class_of_one_in_a_hundred_is_calibrated(shipped):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(15_000, 3))
    risk = expit(1.5 * rows[:, 0] - 5.7)
    model = seeded(FARMClassifier).fit(rows[:5000], rng.random(5000) < risk[:5000])
    said = model.predict_proba(rows[5000:])[:, 1]
    risk = risk[5000:]
    assert said.mean() == pytest.approx(risk.mean(), rel=0.25)
    assert said[said > 0.1].mean() == pytest.approx(risk[said > 0.1].mean(), rel=0.35)


def test_five_hundred_product_codes_keep_their_signal(shipped):
    rng = np.random.default_rng(0)
    code = rng.integers(500, size=6000)
    y = (rng.random(500) < 0.5)[code] ^ (rng.random(6000) < 0.1)
    frame = pd.DataFrame({"product": [f"P{each}" for each in code], "price": rng.normal(size=6000)})
    model = seeded(FARMClassifier).fit(frame[:5000], y[:5000])
    assert model.score(frame[5000:], y[5000:]) > 0.87


@pytest.mark.parametrize("names", [["b", "a"], ["z", "a", "m"]])
def test_renaming_the_classes_changes_no_prediction(names):
    y = (X[:, 1] > 0).astype(int) + (len(names) > 2) * (X[:, 4] > 1)
    first, second = (quick(FARMClassifier).fit(X, labels) for labels in (y, np.array(names)[y]))
    assert_allclose(
        first.predict_proba(NEW)[:, np.argsort(names)], second.predict_proba(NEW), rtol=1e-12
    )


def test_a_dropped_column_has_no_say_in_any_part():
    model = quick(FARMClassifier).fit(X, Y)
    changed = NEW.copy()
    changed[:, ~model.get_support()] = 1e6
    assert model.get_support().sum() < 6
    assert_array_equal(model.predict_proba(changed), model.predict_proba(NEW))


def test_rows_of_weight_zero_teach_nothing_and_can_still_be_found():
    weights = np.r_[np.ones(240), np.zeros(400)]
    model = quick(FARMClassifier).fit(np.vstack([X, NEW]), np.r_[Y, 1 - TRUTH], weights)
    assert_allclose(
        model.predict_proba(NEW), quick(FARMClassifier).fit(X, Y).predict_proba(NEW), atol=0.02
    )
    assert_array_equal(model.kneighbors(NEW, 1)[1][:, 0], 240 + np.arange(400))


def test_weights_shift_the_odds_and_their_scale_is_nothing():
    frame, y, _ = customers(1200, 0)
    plain, heavy, scaled = (
        quick(FARMClassifier).fit(frame, y, weights).predict_proba(frame)
        for weights in (None, 1 + 3.0 * y, 8 + 24.0 * y)
    )
    assert np.median(heavy[:, 1] / heavy[:, 0] * plain[:, 0] / plain[:, 1]) == pytest.approx(
        4, rel=0.25
    )
    assert_array_equal(heavy, scaled)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sample_weight": -Y}, "not negative, but row"),
        ({"sample_weight": Y}, "only one class"),
        ({"sample_weight": 0 * Y}, "zero in every row"),
        ({"sample_weight": Y[1:]}, "240 rows but sample_weight"),
        ({"groups": Y[1:]}, "240 rows but groups"),
        ({"groups": 0 * Y}, "at least two groups"),
        ({"groups": [None, *Y[1:]]}, "missing value, first in row 0"),
    ],
)
def test_bad_weights_and_groups(given, message):
    with pytest.raises(ValueError, match=message):
        quick(FARMClassifier).fit(X, Y, **given)


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3)])
def test_groups_keep_a_patients_visits_from_vouching_for_each_other(cv):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 5)
    rows = rng.normal(size=(60, 4))[patient] + 0.1 * rng.normal(size=(300, 4))
    y = (rng.random(60) < 0.5)[patient]
    assert keeping_all(quick(FARMClassifier)).fit(rows, y).path_["score"][0] > 0.9
    model = keeping_all(quick(FARMClassifier, cv=cv)).fit(rows, y, groups=patient.astype(str))
    assert model.path_["score"][0] < 0.8
    assert np.median(model.predict_proba(rng.normal(size=(200, 4))).max(axis=1)) < 0.7


@pytest.mark.parametrize("cv", [TimeSeriesSplit(2), [(range(160), range(160, 240))]])
def test_any_splitter_serves(cv):
    assert quick(FARMClassifier, cv=cv).fit(X, Y).score(NEW, TRUTH) > 0.93


@pytest.mark.parametrize("cv", [1, "five", [], [([0, 1], [])], [([0], [999])]])
def test_bad_cv(cv):
    with pytest.raises(ValueError, match=r"^cv"):
        quick(FARMClassifier, cv=cv).fit(X, Y)


def test_metadata_is_routed_to_the_fit():
    given = {"sample_weight": 1.0 + Y, "groups": np.arange(240) // 4}
    with config_context(enable_metadata_routing=True):
        model = quick(FARMClassifier).set_fit_request(sample_weight=True, groups=True)
        model.set_score_request(sample_weight=False)
        found = cross_validate(
            model, X, Y, cv=GroupKFold(2), params=given, return_estimator=True, return_indices=True
        )
    rows = found["indices"]["train"][0]
    direct = quick(FARMClassifier).fit(
        X[rows], Y[rows], **{key: x[rows] for key, x in given.items()}
    )
    assert_array_equal(found["estimator"][0].predict_proba(NEW), direct.predict_proba(NEW))


def test_threads_and_processes_change_no_result():
    expected = quick(FARMClassifier).fit(X, Y).predict_proba(NEW)
    assert_array_equal(quick(FARMClassifier, n_jobs=2).fit(X, Y).predict_proba(NEW), expected)
    with parallel_config("multiprocessing"):
        assert_allclose(
            quick(FARMClassifier, n_jobs=2).fit(X, Y).predict_proba(NEW), expected, atol=1e-6
        )


def test_attributes_report_what_was_used():
    model = quick(FARMClassifier, cv=[(range(24), range(24, 40))]).fit(X[:40], Y[:40])
    assert (model.n_neighbors_, model.encoding_) == (40, "plain")
    assert model.path_["n_features"][model.path_["chosen"]] == model.get_support().sum()


def test_a_long_table_is_learned_from_a_sample_and_stored_whole(effort):
    effort(training_rows=150)
    model = quick(FARMClassifier).fit(NEW, TRUTH)
    assert_array_equal(model.kneighbors(NEW, 1)[1][:, 0], np.arange(400))
    assert model.score(X, Y) > 0.93


def test_farm_cv_steps_back_from_a_final_fit_that_trails_the_folds(monkeypatch):
    fit_last = penalty.PathFitter.fit_last

    def spoiled(fitter, strengths, pool):
        rows = fitter.rows[:, ::-1] * [1, 0, 1, 1, 0, 1] + fitter.rows[:, [1]] * np.eye(6)[0]
        return fit_last(
            replace(fitter, rows=rows) if len(strengths) > 1 else fitter, strengths, pool
        )

    monkeypatch.setattr(penalty.PathFitter, "fit_last", spoiled)
    with short_tuning((1.0, 2.0)):
        model = quick(FARMCV).fit(X, Y)
    assert model.path_["chosen"].tolist() == [True, False]
    assert model.get_support()[[1, 4]].all()


def test_the_selector_meets_its_false_discovery_rate(shipped, effort):
    # What follows the choice of the columns does not change it.
    effort(folds=2, metric_steps=1, tuning_predictions=0, importance_predictions=0, path_steps=1)
    rng = np.random.default_rng(0)
    shares = []
    for seed in range(6):
        rows = rng.normal(size=(400, 60))
        y = rows[:, :20].sum(axis=1) + 2 * rng.normal(size=400)
        kept = FARMSelector(random_state=seed, n_jobs=1).fit(rows, y).get_support()
        assert kept[:20].sum() >= 18
        shares.append(kept[20:].sum() / kept.sum())
    assert np.mean(shares) <= 0.05
