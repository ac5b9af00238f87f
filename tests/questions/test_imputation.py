"""A row that lacks columns gets the conditional distribution of its target, given the others."""

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric.data.tables import as_table
from farmetric.numerics.threads import SERIAL
from farmetric.questions.imputation import predict_with_imputation


def answer(model, **cells):
    row = as_table(pd.DataFrame([cells]))
    return predict_with_imputation(model._record, row, SERIAL, 0.9).data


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
