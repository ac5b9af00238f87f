from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

import farmetric
from farmetric import FARM, FARMClassifier, TableWarning, explain
from farmetric.predictor.parts.neighbours.vote import Vote
from farmetric.storage.migrations.format_1 import vote_only_ensemble
from tests.estimators.samples import quick, two_of


@pytest.fixture(scope="module")
def new(people):
    return people[0][240:]


@pytest.fixture(scope="module")
def why(model, new):
    return explain(model, new)


def with_vote(model):
    """The model as one of format 1, which predicts by a vote alone."""
    changed, record = copy(model), model._record
    vote = Vote(model.n_neighbors_, 0.5, record.target.class_weights)
    changed._set_record(
        replace(
            record,
            eligible=np.arange(len(record.points)),
            ensemble=vote_only_ensemble(vote).upgraded(record.target),
        )
    )
    return changed


def test_summary_is_the_models_own_answer(model, new, why):
    assert_array_equal(why.summary["id"], new["name"])
    assert_array_equal(why.summary["prediction"], model.predict(new))
    assert_array_equal(why.summary["probability"], model.predict_proba(new).max(axis=1))
    cells = new[["height", "colour"]]
    assert_frame_equal(why.values, cells, check_dtype=False)


def test_neighbours_are_the_voters(model, people, new):
    model = with_vote(model)
    why = explain(model, new)
    distances, indices = model.kneighbors(new)
    assert_array_equal(why.neighbors["distance"], distances.ravel())
    assert_array_equal(why.neighbors["id"], people[0]["name"].iloc[indices.ravel()])
    assert_array_equal(why.neighbors["label"], people[1][indices.ravel()])
    assert why.neighbors.loc[243, "rank"].tolist() == list(range(1, 13))
    votes = why.neighbors.pivot_table("vote", "query", "label", "sum", fill_value=0)
    assert_allclose(votes.sum(axis=1), 1)
    order = votes.columns.to_numpy()[np.argsort(-votes.loc[new["name"]].to_numpy())]
    contested = (votes.loc[new["name"]] > 0).sum(axis=1).to_numpy() > 1
    assert_array_equal(order[:, 0], why.summary["prediction"])
    assert_array_equal(order[contested, 1], why.summary["runner_up"][contested])


def test_the_deciding_column_has_the_largest_contribution(why):
    leader = why.contributions.abs().idxmax(axis=1)
    assert (leader[why.summary["prediction"] == "c"] == "colour").mean() > 0.9


@pytest.mark.parametrize("fast", [False, True])
def test_every_frame_has_the_index_of_the_rows(model, new, fast):
    rows = new[:3].set_axis(["x", "y", "x"])
    why = explain(model, rows, fast=fast)
    for frame in why.summary, why.values, why.contributions, why.baseline, why.reasons():
        assert frame.index.equals(rows.index)
    assert why.neighbors.index.equals(rows.index.repeat(model.n_neighbors_))


def test_blocks_column_order_and_frame_type_change_nothing(model, new, why, block_cells):
    block_cells(3000)
    again = explain(model, pl.from_pandas(new[["colour", "name", "height"]]))
    for name in ("summary", "values", "neighbors", "contributions"):
        assert_frame_equal(
            getattr(again, name), getattr(why, name).rename(index=lambda row: row - 240)
        )


def test_sparse_rows(quick):
    X = sparse.random_array((120, 8), density=0.4, random_state=0, format="csr")
    model = quick().fit(X[:100], X[:100, [2]].toarray().ravel() > 0.2)
    why = explain(model, X[100:])
    assert why.contributions.abs().sum().idxmax() == "x2"
    assert_array_equal(why.values, X[100:].toarray()[:, model.get_support()])
    assert_allclose(why.contributions, explain(model, X[100:].toarray()).contributions, atol=1e-6)


def test_an_unseen_category_warns_once(model):
    with pytest.warns(TableWarning, match="colour") as caught:
        why = explain(model, pd.DataFrame({"height": [180.0], "colour": ["mauve"]}, ["new"]))
    assert len(caught) == 1
    assert why.values["colour"].tolist() == ["mauve"]
    assert why.summary["id"].tolist() == ["new"]


def test_wrong_models_are_refused(quick, new):
    with pytest.raises(
        TypeError, match="explain needs a FARMClassifier or FARMRegressor, not a FARM"
    ):
        explain(FARM(), new)
    with pytest.raises(NotFittedError):
        explain(quick(), new)


def test_rows_of_weight_0_have_no_part_in_an_explanation():
    X, y = two_of(5)
    model, new = quick(FARMClassifier).fit(X[20:], y[20:]), X[:20] + 1e-3
    before = farmetric.explain(model, new)
    model.add_rows(
        np.vstack([X[:20], [[9] * 5]]),
        [*(1 - y[:20]), 1],
        sample_weight=[0] * 20 + [1],
        relearn=False,
    )
    after = farmetric.explain(model, new)
    assert_array_equal(after.neighbors["id"], before.neighbors["id"])
    pd.testing.assert_frame_equal(after.summary, before.summary, atol=1e-3)
