import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import farmetric
from farmetric import FARMRegressor, TableWarning
from farmetric.questions.similar.filters import rows_matching
from tests.estimators.samples import quick

FRAME = pd.DataFrame({
    "price": [100.0, 250.5, np.nan, 900.0],
    "sold": pd.to_datetime(["2023-12-31", "2024-01-01", "2024-06-01", None]),
    "Sale type": ["New build", "resale", "rent or buy", None],
    "code": ["007", "7", "12", "12"],
    "garage": [True, False, True, False],
    "acct": pd.array([10**18 + 6, 10**18 + 7, 10**18 + 8, None], "Int64"),
    "seen": pd.Timestamp("2024-01-31") + pd.to_timedelta([-1, 0, 23.5, 24], "h"),
})  # fmt: skip
FRAME["digits"] = FRAME["acct"].astype("string")
FRAME["local"] = FRAME["seen"].dt.tz_localize("America/New_York")
FRAME["written"] = FRAME["local"].astype(str)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("price>100", [1, 3]),
        ("price == 250.5", [1]),
        ("price != 100", [1, 3]),
        ("not price = 100", [1, 3]),
        ("not (price < 200 or garage = no)", []),
        ("not (price < 200 and garage = no)", [0, 1, 2, 3]),
        ("not not Sale type = resale", [1]),
        ("acct = 1000000000000000007", [1]),
        ("acct > 1000000000000000007", [2]),
        ("digits <= 1000000000000000007", [0, 1]),
        ("acct not in (1000000000000000006, 1000000000000000008)", [1]),
        ("seen <= 2024-01-31", [0, 1, 2]),
        ("seen = 31 Jan 2024", [1, 2]),
        ("seen > 2024-01-31", [3]),
        ("seen > 2024-01-31 00:00", [2, 3]),
        ("local = 2024-01-31", [1, 2]),
        ("written = 2024-01-31", [1, 2]),
        ("local >= 2024-01-31 23:30", [2, 3]),
        ("local >= 2024-01-31T04:00Z", [0, 1, 2, 3]),
        ("local > 2024-01-31T05:00Z", [2, 3]),
        ("sold >= 2024-01-01", [1, 2]),
        ("Sale type = new build", [0]),
        ("`Sale type` in ('rent or buy', resale)", [1, 2]),
        ("Sale type not in [resale]", [0, 2]),
        ("Sale type contains RE", [1, 2]),
        ("code = 007", [0]),
        ("garage = yes", [0, 2]),
        ("price is missing | sold IS missing", [2, 3]),
        ("price is not missing and garage = true or code = 12", [0, 2, 3]),
        ("price is not missing & (garage = true or code = 12)", [0, 3]),
    ],
)
def test_conditions(condition, rows):
    assert np.flatnonzero(rows_matching(condition, FRAME.__getitem__)).tolist() == rows


@pytest.mark.parametrize(
    "condition",
    ["", "price", "price >", "price < 1 and", "(price < 1", "price < 1)", "code = 'a",
     "price < cheap", "Sale type > 3", "sold < soon", "price is high", "(" * 999, "price < f(1)"],
)  # fmt: skip
def test_a_bad_condition_is_refused(condition):
    with pytest.raises(ValueError, match="cannot be"):
        rows_matching(condition, FRAME.__getitem__)


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 2)), columns=["area", "age"]).assign(
        agent=list("ab") * 60
    )
    return X, quick(FARMRegressor, encoding="plain").fit(X, X["area"] - X["age"], carry=["agent"])


def test_a_filter_gives_the_nearest_of_the_rows_that_pass(houses):
    X, model = houses
    everyone = farmetric.similar(model, ids=[0, 1], n_neighbors=119)
    wanted = everyone[(everyone["agent"] == "a") & (everyone["label"] > 0)].groupby("query").head(3)
    for where in "agent = a and label > 0", ((X["agent"] == "a") & (X["area"] > X["age"])):
        found = farmetric.similar(model, ids=[0, 1], n_neighbors=3, where=where)
        assert found["id"].tolist() == wanted["id"].tolist()
    assert farmetric.similar(model, ids=[0, 5], where="id < 2")["id"].sort_values().tolist() == [
        0,
        1,
        1,
    ]


def test_a_query_with_some_columns_is_compared_on_those_alone(houses):
    X, model = houses
    with pytest.warns(TableWarning, match="lacks 'age', so rows are compared on 'area' alone"):
        found = farmetric.similar(model, {"area": 0.3})
    offsets = (X["area"] - 0.3).abs().nsmallest(5)
    assert found["id"].tolist() == offsets.index.tolist()
    ratios = found["distance"].to_numpy() / offsets.to_numpy()
    assert_allclose(ratios, ratios[0], rtol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ids": 0, "where": "agent = c"}, "No stored row passes"),
        ({"ids": 0, "where": "id = 0"}, "except the query itself"),
        ({"ids": 0, "where": "colour = red"}, "stores only.*carry"),
        ({"ids": 0, "where": [True]}, "mask of the 120"),
        ({"X": {"colour": "red"}}, "lacks columns"),
    ],
)
def test_no_answer_is_empty_in_silence(houses, arguments, message):
    with pytest.raises(ValueError, match=message):
        farmetric.similar(houses[1], **arguments)


def test_long_ids_and_zones_are_as_exact_once_they_are_stored():
    X = pd.DataFrame({"a": np.arange(40.0) % 7})
    model = quick(FARMRegressor).fit(X, X["a"], carry=pd.concat([FRAME] * 10))
    for condition, count in ("acct = 1000000000000000007", 10), ("local = 2024-01-31", 20):
        assert len(farmetric.similar(model, X[:1], n_neighbors=40, where=condition)) == count
