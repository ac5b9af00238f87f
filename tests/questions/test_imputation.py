"""A row that lacks columns gets the conditional distribution of its target, given the others."""

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric.data.tables import as_table
from farmetric.numerics.threads import SERIAL
from farmetric.questions.imputation import Donors, predict_with_imputation


def answer(model, coverage=0.9, **cells):
    row = as_table(pd.DataFrame([cells]))
    return predict_with_imputation(model._record, row, SERIAL, coverage).data


def rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n_rows), "b": rng.normal(size=n_rows)})
    X["town"] = rng.choice(["north", "south"], n_rows)
    y = X["a"] + 2 * X["b"] + 2 * (X["town"] == "north") + rng.normal(0, 0.1, n_rows)
    return X, y


def test_the_interval_covers_what_the_absent_columns_add():
    model = farmetric.FARMRegressor(random_state=0).fit(*rows(600, seed=0))
    X, y = rows(150, seed=1)
    lower, upper = np.vstack([answer(model, a=a).ranges for a in X["a"]]).T
    assert 0.82 < np.mean((lower <= y) & (y <= upper)) < 0.97


def test_skewed_errors_leave_few_rows_below_the_interval():
    X, _ = rows(1200, seed=0)
    rng = np.random.default_rng(2)
    y = 30 * (X["b"] > 1) + X["a"].abs() + 15 * (rng.random(len(X)) < 0.1)
    model = farmetric.FARMRegressor(random_state=0).fit(X[:1000], y[:1000])
    lower = [answer(model, a=a).ranges[0, 0] for a in X["a"][1000:]]
    assert np.mean(y[1000:] < lower) < 0.1


def test_donors_that_tie_are_not_the_first_rows_of_a_sorted_table():
    X, y = rows(1000, seed=0)
    order = np.argsort(y)
    model = farmetric.FARMRegressor(random_state=0).fit(X.iloc[order], y.iloc[order])
    assert answer(model, town="north").values[0, 0] == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize("options", [{}, {"max_rows": 600}], ids=["all rows", "a sample"])
def test_a_probability_is_the_share_among_rows_with_the_given_cells(options):
    X, y = rows(4000, seed=0)
    is_high = y > 4.5
    model = farmetric.FARMClassifier(random_state=0, **options).fit(X, is_high)
    share = is_high[X["town"] == "north"].mean()
    assert answer(model, town="north").values[0, 1] == pytest.approx(share, abs=0.05)


@pytest.fixture(scope="module")
def towns():
    """Fit a table in which the town says much about b, and one town has few rows."""
    X, _ = rows(1500, seed=0)
    X["town"] = np.repeat(["Ely", "north", "centre", "south"], [20, 500, 480, 500])
    X["b"] = X["b"] / 4 + X["town"].map({"Ely": 3, "north": 1, "centre": 0, "south": -1})
    y = X["a"] / 4 + 2 * X["b"] + X["town"].isin(["Ely", "south"])
    return farmetric.FARMRegressor(random_state=0).fit(X, y), X, y


def test_many_rows_that_tie_do_not_outweigh_a_few_exact_matches(towns):
    model, X, _ = towns
    donors = Donors.of(model._record, as_table(X[["town"]][:1]), SERIAL)
    is_match = donors.cells["town"] == "Ely"
    assert np.average(is_match, weights=donors.weights) == pytest.approx(20 / 25)
    assert donors.typical_cell("b") > 2


def test_an_unseen_category_takes_donors_from_every_category(towns):
    model, _, y = towns
    [[lower, upper]] = answer(model, town="Atlantis").ranges
    assert y.between(lower, upper).mean() > 0.85
    donors = Donors.of(model._record, as_table(pd.DataFrame({"town": ["Atlantis"]})), SERIAL)
    assert {"north", "centre", "south"} <= set(donors.cells["town"])


def test_a_higher_coverage_gives_a_wider_interval(towns):
    model, _, _ = towns
    widths = [np.ptp(answer(model, coverage, a=0).ranges) for coverage in (0.5, 0.9, 0.97, 0.999)]
    assert (np.diff(widths) > 0).all()


def test_a_typical_cell_follows_the_weights_and_can_be_missing():
    cells = pd.DataFrame({"area": [1, 2, 9], "town": [*"aab"], "garage": [20, 30, None]})
    donors = Donors(cells, np.array([1.0, 1.0, 3.0]))
    assert [donors.typical_cell(name) for name in cells] == [9, "b", None]
