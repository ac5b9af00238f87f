"""Test tables in which each row is a count of cases, given as its weight."""

import itertools

import numpy as np
import pandas as pd
import pytest

from farmetric import FARMClassifier, FARMRegressor, assess
from farmetric.predictor.fitting.rows.frequency_weights import observation_counts
from farmetric.predictor.fitting.rows.groups import GivenRowInfo
from farmetric.predictor.targets import Classes
from tests.estimators.samples import seeded

pytestmark = pytest.mark.slow

COLUMNS = ["area", "car", "pay"]


def policies(size=140):
    """Each combination has so many policies, of which the share ``rate`` made a claim."""
    rows = []
    for area, car, pay in itertools.product("pqrs", "uvw", "xyz"):
        rate = 0.05 + 0.3 * (area == "p") + 0.4 * (car == "u")
        rows.append((area, car, pay, 1, round(size * rate), rate))
        rows.append((area, car, pay, 0, round(size * (1 - rate)), rate))
    return pd.DataFrame(rows, columns=[*COLUMNS, "claim", "count", "rate"])


def test_counts_give_the_rates_of_the_cases(shipped):
    table = policies(555)
    model = seeded(FARMClassifier).fit(table[COLUMNS], table["claim"], table["count"])
    assert np.abs(model.predict_proba(table[COLUMNS])[:, 1] - table["rate"]).max() < 0.05
    assert model.novelty(table[COLUMNS]).max() < 0.99
    assert len(model.row_ids_) == len(table)


def test_counts_of_a_number_give_its_means_and_ranges(shipped):
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.choice(list("abcd"), (6000, 3)), columns=COLUMNS)
    means = 3 + 6 * (cases["area"] == "a") + 3 * (cases["car"] == "b")
    cases["calls"] = rng.poisson(means)
    table = cases.value_counts().reset_index()
    model = seeded(FARMRegressor).fit(table[COLUMNS], table["calls"], table["count"])
    assert np.abs(model.predict(cases) - means).mean() < 0.25
    lower, upper = model.predict_interval(cases).T
    assert 0.85 < pd.Series(rng.poisson(means)).between(lower, upper).mean() < 0.97


def test_the_held_out_score_is_that_of_the_cases():
    table = policies()
    result = assess(
        seeded(FARMClassifier), table[COLUMNS], table["claim"], sample_weight=table["count"]
    )
    # The true rates have an AUC of 0.85.
    assert result.scores["auc"]["FARM"] == pytest.approx(0.85, abs=0.04)


def counts_of(values, labels, weights):
    target = Classes.of(np.arange(2), labels, weights / weights.max(), np.ones(2))
    return observation_counts(values, target, GivenRowInfo(), 50_000)


def test_counts_are_recovered_from_their_ratios():
    table = policies()
    values = np.column_stack([pd.factorize(table[name])[0] for name in COLUMNS])
    found = counts_of(values, table["claim"].to_numpy(), table["count"].to_numpy() + 1.0)
    assert (found / (table["count"] + 1)).nunique() == 1


@pytest.mark.parametrize("n_values", [3, 1000])
def test_survey_weights_are_no_counts(n_values):
    rng = np.random.default_rng(0)
    values = rng.integers(n_values, size=(300, 4))
    assert counts_of(values, rng.integers(2, size=300), rng.integers(500, 9000, 300) / 1) is None


def test_counts_stay_counts_when_rows_are_added(shipped):
    table = policies()
    model = seeded(FARMClassifier).fit(table[COLUMNS], table["claim"], table["count"])
    more = table[:6].assign(area="t")
    model.add_rows(more[COLUMNS], more["claim"], sample_weight=more["count"])
    assert np.abs(model.predict_proba(table[COLUMNS])[:, 1] - table["rate"]).mean() < 0.05


def test_counts_are_recognised_without_one_of_their_columns():
    table = policies()
    values = np.column_stack([pd.factorize(table[name])[0] for name in COLUMNS[:2]])
    assert counts_of(values, table["claim"].to_numpy(), table["count"].to_numpy() / 1) is not None
