"""Pandas arguments whose index lists the same rows in another order are refused."""

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric import (
    FARM,
    FARMCV,
    FARMAdapter,
    FARMClassifier,
    FARMMetric,
    FARMRegressor,
    FARMSelector,
)
from farmetric.data.row_order import check_row_order
from farmetric.plots import plot_embedding

N_ROWS = 120
INDEX = pd.Index([f"C{i}" for i in range(N_ROWS)], name="customer")
X = pd.DataFrame(np.random.default_rng(0).normal(size=(N_ROWS, 3)), INDEX, ["a", "b", "c"])
Y = (X["a"] + X["b"] > 0).astype(int).rename("churn")
SORTED = X.sort_values("b")
REFUSAL = "same index 'customer' in different orders"
ESTIMATORS = FARM, FARMCV, FARMAdapter, FARMClassifier, FARMMetric, FARMRegressor, FARMSelector


@pytest.fixture(scope="module")
def model():
    return FARMClassifier(random_state=0).fit(X, Y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_fit_refuses_a_reordered_target(estimator):
    with pytest.raises(ValueError, match=f"Series 'churn' have the {REFUSAL}"):
        estimator().fit(SORTED, Y)


@pytest.mark.parametrize("argument", ["sample_weight", "groups", "time", "carry"])
def test_the_other_arguments_of_a_fit_are_checked(argument):
    column = pd.Series(np.arange(N_ROWS), INDEX)
    with pytest.raises(ValueError, match=REFUSAL):
        FARMClassifier().fit(SORTED, Y[SORTED.index], **{argument: column})


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.score(SORTED, Y),
        lambda model: model.add_rows(SORTED, Y),
        lambda model: farmetric.evaluate(model, SORTED, Y),
        lambda model: farmetric.evaluate(model, X, Y, by=SORTED["c"]),
        lambda model: farmetric.assess(model, SORTED, Y),
        lambda model: plot_embedding(model, SORTED, Y),
        lambda model: model.fit(X.to_numpy(), Y, SORTED["a"].abs()),
        lambda model: model.fit(X, Y, carry={"c": SORTED["c"]}),
    ],
)
def test_everything_that_pairs_rows_refuses(model, call):
    with pytest.raises(ValueError, match=REFUSAL):
        call(model)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([2, 0, 1], pd.RangeIndex(3)),
        (pd.RangeIndex(3), [2, 0, 1]),
        (["a", "b", "a", "b"], ["a", "a", "b", "b"]),
        (["a", "b", "c"], ["c", "a", "d"]),
        (pd.MultiIndex.from_arrays([[1, 1], [1, 2]]), pd.MultiIndex.from_arrays([[1, 1], [2, 1]])),
    ],
    ids=["sorted frame", "sorted target", "repeats", "a fold of both", "two levels"],
)
def test_other_forms_of_a_reordered_index(first, second):
    with pytest.raises(ValueError, match="same index in different orders"):
        check_row_order(pd.DataFrame({"x": 0}, first), pd.Series(0, second))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([7, 2, 0, 1], pd.RangeIndex(4)),
        (["b", "a"], pd.RangeIndex(2)),
        (pd.date_range("2024-01-01", periods=3), pd.date_range("2024-01-02", periods=3)),
        (pd.Index([2, 0, 1], dtype="Int64"), [2, 0, 1]),
    ],
    ids=["split and reset", "names beside positions", "the next day's target", "another dtype"],
)
def test_indexes_that_do_not_contradict_the_positions_pass(first, second):
    assert check_row_order(pd.DataFrame({"x": 0}, first), pd.Series(0, second)) is None


def test_the_advice_of_the_refusal_gives_the_right_model():
    model = FARMClassifier(random_state=0).fit(SORTED, Y.loc[SORTED.index])
    assert model.score(X, Y) > 0.9
