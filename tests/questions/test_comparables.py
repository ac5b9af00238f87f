"""Test the adjustments and the weights of comparables, on sales whose rates are known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import farmetric
from farmetric import FARMClassifier, FARMRegressor, TableWarning, similar
from tests.sales import AREA_RATE, DAILY_RISE, HARBOUR_PREMIUM, sales

(X, PRICE) = sales()
X = X.drop(columns="sold")
SUBJECTS = X[400:].assign(area=X["area"][400:] + 0.5)


def regressor():
    return FARMRegressor(random_state=0, n_jobs=1)


@cache
def fitted(multiplies=False):
    price = np.exp(PRICE / 100_000) if multiplies else PRICE
    return regressor().fit(X[:400], price[:400])


def indicated(comparables):
    return (comparables["weight"] * comparables["adjusted"]).groupby(level=0).sum().to_numpy()


@pytest.mark.parametrize("multiplies", [False, True])
def test_the_figures_add_up_and_equal_cells_have_no_adjustment(multiplies):
    model = fitted(multiplies)
    assert (model._record.ensemble.neighbours.effects.link == "log") == multiplies
    comparables = similar(model, X[400:], n_neighbors=20, adjust=True)
    adjustments = comparables.filter(like="adjustment_")
    assert list(adjustments) == ["adjustment_area", "adjustment_weight", "adjustment_district"]
    assert_allclose(comparables["label"] + adjustments.sum(axis=1), comparables["adjusted"])
    assert (comparables["weight"] >= 0).all()
    assert_allclose(comparables["weight"].groupby(level=0).sum(), 1)
    cells = comparables[["area", "weight (column)", "district"]].to_numpy()
    is_equal = cells == X[400:].iloc[comparables.index].to_numpy()
    assert ((adjustments.to_numpy() == 0) == is_equal).all()
    plain = similar(model, X[400:], n_neighbors=20)
    assert comparables["id"].tolist() == plain["id"].tolist()


def test_an_adjustment_is_the_true_rate_times_the_difference():
    subjects = SUBJECTS[SUBJECTS["district"] == "Harbour"]
    comparables = similar(fitted(), subjects, where="district != Harbour", adjust=True)
    assert (comparables["district"] != "Harbour").all()
    assert_allclose(comparables["adjustment_district"], HARBOUR_PREMIUM, rtol=0.05)
    differences = subjects["area"].to_numpy()[comparables.index] - comparables["area"]
    rate = comparables["adjustment_area"] @ differences / (differences @ differences)
    assert rate == pytest.approx(AREA_RATE, rel=0.1)


def test_the_indicated_value_is_nearer_the_truth_than_the_unadjusted_prices():
    comparables = similar(fitted(), SUBJECTS, where="area < 150", adjust=True)
    unadjusted = indicated(comparables.assign(adjusted=comparables["label"]))
    errors = [
        np.abs(values - PRICE[400:]).mean() for values in (indicated(comparables), unadjusted)
    ]
    assert errors[0] < 5000 < errors[1] / 2


def test_sales_are_adjusted_to_the_subjects_date_also_past_the_last_sale():
    houses, price = sales(daily_rise=DAILY_RISE)
    model = regressor().fit(houses[:400], price[:400], time="sold")
    comparables = similar(model, houses[450:], where="sold < 2023-01-01", adjust=True)
    days = (houses["sold"][450:].to_numpy()[comparables.index] - comparables["sold"]).dt.days
    assert_allclose(comparables["adjustment_sold"], DAILY_RISE * days, rtol=0.15)
    with pytest.warns(TableWarning, match="latest training value"):
        undated = similar(model, houses[450:].drop(columns="sold"), adjust=True)
    assert undated["adjustment_sold"].min() >= 0
    assert undated["adjustment_sold"].max() > 5000
    with pytest.warns(TableWarning, match="no time in 50 rows"):
        blank = similar(model, houses[450:].assign(sold=None), adjust=True)
    assert_allclose(blank["adjusted"], undated["adjusted"])


def test_distant_and_heavily_adjusted_comparables_are_poor():
    assert similar(fitted(), SUBJECTS, adjust=True)["poor"].mean() < 0.15
    large = {"area": 190.5, "weight": 2, "district": "Harbour"}
    assert similar(fitted(), large, where="area < 80", adjust=True)["poor"].all()


def test_a_sale_with_a_sentinel_price_or_no_weight_is_no_comparable():
    price = PRICE[:400].mask(X.index[:400] == "S0", 999_999_999)
    with pytest.warns(TableWarning):
        model = regressor().fit(X[:400], price, sample_weight=X.index[:400] != "S1")
    subjects = X[:2].assign(area=X["area"][:2] + 0.1)
    assert {"S0", "S1"} <= set(similar(model, subjects)["id"])
    assert not {"S0", "S1"} & set(similar(model, subjects, adjust=True)["id"])
    with pytest.raises(ValueError, match="has a target to value from"):
        similar(model, subjects, where="id = S0", adjust=True)


def test_a_column_that_the_subject_lacks_has_no_adjustment():
    with pytest.warns(TableWarning, match="lacks 'weight', 'district'"):
        comparables = similar(fitted(), {"area": 120.5}, adjust=True)
    assert not comparables[["adjustment_weight", "adjustment_district"]].any(axis=None)
    assert comparables["adjustment_area"].all()
    with pytest.warns(TableWarning, match="far outside"), pytest.warns(TableWarning, match="lacks"):
        similar(fitted(), pd.DataFrame({"area": [12_000.0]}), adjust=True)


def test_a_stored_row_is_valued_from_the_few_others_that_pass():
    comparables = similar(fitted(), ids=["S1", "S7"], where="id in (S1, S2, S3)", adjust=True)
    assert sorted(comparables.loc[0, "id"]) == ["S2", "S3"]
    assert len(comparables.loc[1]) == 3
    assert_allclose(indicated(comparables), PRICE[["S1", "S7"]], rtol=0.15)
    with pytest.raises(ValueError, match="except 'S1' itself"):
        similar(fitted(), ids=["S1", "S7"], where="id = S1", adjust=True)


@pytest.mark.parametrize("as_rows", [np.asarray, sparse.csr_array])
def test_a_table_without_names(as_rows):
    rows = np.random.default_rng(0).poisson(3, (300, 3)).astype(float)
    model = regressor().fit(as_rows(rows[:250]), rows[:250] @ [1, 2, 3])
    comparables = similar(model, as_rows(rows[250:] + 0.3), adjust=True)
    assert np.abs(indicated(comparables) - (rows[250:] + 0.3) @ [1, 2, 3]).mean() < 0.4


def test_only_a_regressor_adjusts():
    model = FARMClassifier(random_state=0, n_jobs=1).fit(X[:100], PRICE[:100] > PRICE.median())
    with pytest.raises(ValueError, match="Only a regressor"):
        farmetric.similar(model, pd.DataFrame(SUBJECTS), adjust=True)
