"""Test fits to tables that are long enough to be sampled."""

import warnings
from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss

import farmetric
from farmetric import FARMClassifier, FARMRegressor, TableWarning
from farmetric.numerics.trees.long_boosting import find_bin_edges, to_bins, unbin_thresholds
from farmetric.predictor.fitting.rows.sampling import allocate_sample
from tests.efforts import keeping_all
from tests.long_rows import QUICK, SAMPLE, inputs, orders, rmse, rows_in_trees

TRAIN = orders()
NEW = orders(1000, 1)


@pytest.fixture(autouse=True)
def _short_sample(effort):
    effort(training_rows=SAMPLE, held_out_rows=SAMPLE // 3, boosting_rounds=30)


def regressor(**settings):
    return FARMRegressor(**QUICK | {"max_rows": 200} | settings)


def test_the_trees_learn_from_every_row_and_few_are_stored(tmp_path):
    carry = TRAIN[["late"]]
    model = regressor().fit(inputs(TRAIN), TRAIN["cost"], carry=carry)
    short = regressor(max_rows=None).fit(inputs(TRAIN[:SAMPLE]), TRAIN["cost"][:SAMPLE])
    assert rows_in_trees(model) == len(TRAIN)
    assert rmse(model, NEW) < 0.7 < 0.9 < rmse(short, NEW)
    low, high = model.predict_interval(inputs(NEW)).T
    assert 0.85 < np.mean((low <= NEW["cost"]) & (NEW["cost"] <= high)) < 0.97

    assert len(model.row_ids_) == 200
    found = farmetric.similar(model, inputs(NEW[:20])).set_index("id")
    expected = TRAIN.loc[found.index, ["cost", "size", "late"]]
    assert_array_equal(found[["label", "size", "late"]], expected)
    farmetric.save(model, tmp_path / "m.farm")
    assert rmse(farmetric.load(tmp_path / "m.farm"), NEW) == rmse(model, NEW)

    # Neither may cost the trees what they know from the rows that are not stored.
    before = rmse(model, NEW)
    assert rmse(model.remove_rows(model.row_ids_[0]), NEW) < 1.05 * before
    with pytest.warns(TableWarning, match="cannot be refitted") as caught:
        model.add_rows(
            inputs(NEW[:30]).assign(shop="new"), NEW["cost"][:30], carry=NEW[["late"]][:30]
        )
    assert "only a sample" in str(caught[-1].message)
    assert rows_in_trees(model) == len(TRAIN)


@pytest.mark.parametrize("n_rows", [SAMPLE, 6000])
def test_a_rare_class_is_kept_and_stays_rare(n_rows):
    X = inputs(TRAIN[:n_rows])
    y = X["size"] + X["noise"] / 2 > 2.1
    model = FARMClassifier(max_rows=80, **QUICK).fit(X, y)
    assert len(model.row_ids_) <= 80
    assert y[model.row_ids_].sum() == 10 > 80 * y.mean()
    chances = model.predict_proba(inputs(NEW))[:, 1]
    assert abs(chances.mean() - y.mean()) < 0.02
    assert chances[NEW["size"] + NEW["noise"] / 2 > 2.5].mean() > 0.5
    with pytest.raises(ValueError, match="max_rows must be at least 2"):
        model.set_params(max_rows=1).fit(X, y)


def test_a_sample_is_bounded_and_has_every_class():
    rng = np.random.default_rng(0)
    for _ in range(200):
        sizes = np.ceil(rng.lognormal(3, 3, rng.integers(1, 30))).astype(int)
        total = rng.integers(len(sizes), 3000)
        counts = allocate_sample(sizes, total)
        assert min(total, sizes.sum()) - len(sizes) <= counts.sum() <= total
        assert ((counts >= 1) & (counts <= sizes)).all()


def test_a_threshold_parts_values_as_its_bin_does():
    rng = np.random.default_rng(0)
    values = np.c_[rng.lognormal(size=5000) * (rng.random(5000) < 0.1), rng.integers(3, size=5000)]
    bins = to_bins(values, edges := [find_bin_edges(each) for each in values.T])
    assert 200 < len(edges[0]) < 255
    for feature, cut in (0, 1e-35), (0, 17.5), (0, len(edges[0]) - 0.5), (1, 1.5):
        split = {"features": np.array([feature]), "thresholds": np.array([cut])}
        [threshold] = unbin_thresholds(split, edges)["thresholds"]
        assert_array_equal(values[:, feature] > threshold, bins[:, feature] > cut)


@pytest.mark.parametrize("tie", ["copies", "groups", "time"])
def test_the_trees_of_a_fold_never_see_the_kin_of_its_held_out_rows(tie):
    """Each subject has a target of its own that nothing foretells, and 12 rows."""
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(300), 12)
    x = rng.normal(size=(300, 2))
    X = pd.DataFrame(x[subject] + (tie != "copies") * rng.normal(0, 1e-4, (3600, 2))).add_prefix(
        "x"
    )
    y = (x[:, 0] + rng.normal(size=300))[subject]
    given = {} if tie == "copies" else {tie: subject}
    model = regressor()
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y, **given)
    new = pd.DataFrame(rng.normal(size=(1000, 2))).add_prefix("x")
    truth = new["x0"] + rng.normal(size=1000)
    (low, high) = model.predict_interval(new).T
    assert np.mean((low <= truth) & (truth <= high)) > 0.84


def test_a_weight_counts_in_the_trees():
    weights = np.resize([1, 1, 1e-3, 0], len(TRAIN))
    model = regressor().fit(inputs(TRAIN), TRAIN["cost"] + 9 * (weights < 1), weights)
    assert rows_in_trees(model) == np.count_nonzero(weights)
    assert rmse(model, NEW) < 0.9


def test_a_long_sparse_table_stays_sparse():
    X = sparse.random_array((3000, 8), density=0.4, random_state=0, format="csr")
    y = (X[:, [1]].toarray()[:, 0] > 0.5) ^ (X[:, [4]].toarray()[:, 0] > 0)
    model = keeping_all(FARMClassifier(max_rows=50, **QUICK)).fit(X[:2500], y[:2500])
    assert model.score(X[2500:], y[2500:]) > 0.97


@pytest.mark.slow
def test_any_partitions_give_the_model_of_the_frame():
    """The rows are sorted by class, one partition is empty, and y is partitioned differently."""
    table = TRAIN.sort_values("late").reset_index().drop(columns="order")
    table = table.assign(n=range(len(table)), flag=np.arange(len(table)) == 5000)
    table.loc[4321, "shop"] = "only here"
    table["shop"] = table["shop"].astype("category")
    weights = 1 + table["n"] % 2
    cuts = 0, 1000, 1000, 4000, len(table)
    parts = [
        table[a:b].assign(shop=lambda x: x["shop"].cat.remove_unused_categories())
        for a, b in pairwise(cuts)
    ]
    frame = dd.from_map(lambda i: parts[i], range(4), meta=table[:0], enforce_metadata=False)
    model, local = (FARMClassifier(max_rows=200, **QUICK) for _ in range(2))
    model.fit(inputs(frame), da.from_array(table["late"].to_numpy(object), 777), weights.tolist())
    local.fit(inputs(table), table["late"], weights)
    assert_array_equal(model.row_ids_, local.row_ids_)
    assert_array_equal(model.columns_[["kind", "note"]], local.columns_[["kind", "note"]])
    assert list(model.columns_["kind"][["n", "flag"]]) == ["id", "boolean"]
    assert rows_in_trees(model) == len(table)
    new = inputs(NEW).assign(flag=False, shop=["only here", *NEW["shop"][1:]])
    with warnings.catch_warnings(action="error"):
        losses = [log_loss(NEW["late"], each.predict_proba(new)) for each in (model, local)]
    assert_allclose(*losses, rtol=0.05)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cost": np.nan}, "y is missing in row 4,500"),
        ({"weight": -1}, "sample_weight is .*-1.* in row 4,500"),
        ({"size": np.inf}, "'size'.* infinit"),
    ],
)
def test_one_bad_row_in_any_partition_is_named(change, cause):
    table = TRAIN.assign(weight=1.0).reset_index(drop=True)
    table.loc[4500, list(change)] = list(change.values())
    frame = dd.from_pandas(table, 3)
    with pytest.raises(ValueError, match=cause):
        regressor().fit(frame[["size", "shop"]], frame["cost"], frame["weight"])


def test_a_table_that_is_too_long_to_store_is_refused_before_it_is_read():
    read = []

    def part(number):
        read.append(number)
        return pd.DataFrame(np.ones((1_000_000, 2)), columns=["x", "y"])

    frame = dd.from_map(part, range(2000), meta=part(0)[:0])
    with pytest.raises(ValueError, match=r"Storing 2,000,000,000 rows.*max_rows"):
        FARMRegressor().fit(frame[["x"]], frame["y"])
    assert len(read) <= 4
