"""Scores by subgroup and by cut-off, against scikit-learn, SciPy and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from farmetric import evaluate
from farmetric.scoring.subgroups import scores_with_intervals
from tests import loans

NEW, TARGETS = loans.new_rows(), {k: v[loans.N_TRAIN :] for k, v in loans.table()[1].items()}


def test_classes_by_a_category_and_at_each_cut_off():
    model, hits = loans.full("two"), TARGETS["two"] == "bad"
    found, risks = evaluate(model, NEW, TARGETS["two"], by="owner"), model.predict_proba(NEW)[:, 0]
    own, line = (NEW["owner"] == "No").to_numpy(), found.subgroups.loc["No"]
    assert line["auc"] == pytest.approx(metrics.roc_auc_score(hits[own], risks[own]))
    assert line["recall"] == pytest.approx(metrics.recall_score(hits[own], risks[own] > 0.5))
    wilson = stats.binomtest(hits[own].sum(), own.sum()).proportion_ci(method="wilson")
    assert line[["rate_low", "rate_high"]].tolist() == pytest.approx(wilson, abs=1e-4)
    for cut, line in found.cutoffs[::14].iterrows():
        _, *counts = metrics.confusion_matrix(hits, risks >= cut).ravel()
        assert line[["false_alarms", "missed", "caught"]].tolist() == counts


def test_numbers_by_fifths_and_with_weights():
    model, truth, weights = loans.full("number"), TARGETS["number"], np.arange(len(NEW)) % 3
    found = evaluate(model, NEW, truth, by="income")
    assert (len(found.subgroups), found.subgroups["n_rows"].sum(), found.cutoffs) == (
        6,
        len(NEW),
        None,
    )
    errors = (model.predict(NEW) - truth)[NEW["income"].isna()]
    student = stats.ttest_1samp(errors, 0).confidence_interval()
    assert found.subgroups.loc["(missing)", ["bias_low", "bias_high"]].tolist() == pytest.approx(
        student
    )
    weighted = evaluate(model, NEW, truth, sample_weight=weights, by=["all"] * len(NEW))
    for name in "rmse", "mae", "coverage":
        assert weighted.subgroups[name].item() == pytest.approx(weighted.scores.loc["FARM", name])


def test_the_interval_of_auc_holds_the_truth_as_often_as_it_says():
    rng, hits, held = np.random.default_rng(0), np.arange(80) < 20, []
    rows = pd.DataFrame({"label": hits, "prediction": hits, "correct": True})
    for _ in range(300):
        rows["positive_probability"] = rng.normal(size=80) + 1.5 * hits
        _, low, high = dict(scores_with_intervals(rows, True))["auc"]
        held.append(low < stats.norm.cdf(1.5 / 2**0.5) < high)
    assert 0.92 < np.mean(held) < 0.98


@pytest.mark.parametrize(
    ("by", "message"), [("nope", "no column 'nope'"), ([1, 2], "each of the 120")]
)
def test_refusals(by, message):
    with pytest.raises(ValueError, match=message):
        evaluate(loans.full("two"), NEW, TARGETS["two"], by=by)
