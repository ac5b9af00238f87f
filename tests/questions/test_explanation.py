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
from farmetric.storage.migrations.format_1 import voting_alone
from tests.estimators.samples import quick, two_of


@pytest.fixture(scope="module")
def new(people):
    return people[0][240:]


@pytest.fixture(scope="module")
def why(model, new):
    return explain(model, new)


def with_vote(model, **changes):
    """The model as one of format 1, which predicts by a vote alone."""
    changed, record = copy(model), model._record
    vote = Vote(model.n_neighbors_, 0.5, record.target.class_weights)
    changed._adopt(
        replace(
            record,
            eligible=np.arange(len(record.points)),
            ensemble=voting_alone(replace(vote, **changes)),
        )
    )
    return changed


def test_summary_is_the_models_own_answer(model, new, why):
    assert_array_equal(why.summary["id"], new["name"])
    assert_array_equal(why.summary["prediction"], model.predict(new))
    assert_array_equal(why.summary["probability"], model.predict_proba(new).max(axis=1))
    assert_allclose(why.shares.sum(axis=1), why.summary["gap"])
    assert list(why.shares) == ["height", "colour"]
    cells = new[["height", "colour"]].reset_index(drop=True)
    assert_frame_equal(why.values, cells, check_dtype=False)


def test_neighbours_are_the_voters(model, people, new):
    model = with_vote(model)
    why = explain(model, new)
    distances, indices = model.kneighbors(new)
    assert_array_equal(why.neighbors["distance"], distances.ravel())
    assert_array_equal(why.neighbors["id"], people[0]["name"].iloc[indices.ravel()])
    assert_array_equal(why.neighbors["label"], people[1][indices.ravel()])
    assert why.neighbors.loc[3, "rank"].tolist() == list(range(1, 13))
    votes = why.neighbors.pivot_table("vote", "query", "label", "sum", fill_value=0)
    assert_allclose(votes.sum(axis=1), 1)
    order = votes.columns.to_numpy()[np.argsort(-votes.loc[new["name"]].to_numpy())]
    contested = (votes.loc[new["name"]] > 0).sum(axis=1).to_numpy() > 1
    assert_array_equal(order[:, 0], why.summary["prediction"])
    assert_array_equal(order[contested, 1], why.summary["runner_up"][contested])


def test_one_voter_gives_the_difference_of_two_squared_distances(model, people, new):
    why, labels = explain(with_vote(model, n_neighbors=1), new), people[1][:240]
    points = model.transform(people[0][:240]).astype(float)
    squares = ((model.transform(new)[:, None] - points) ** 2).sum(axis=2)
    own = labels == why.summary["prediction"].to_numpy()[:, None]
    rival = np.where(own, np.inf, squares)
    assert_allclose(why.summary["gap"], rival.min(axis=1) - squares.min(axis=1), atol=1e-4)
    # No runner-up has a vote here, so it is the class of the nearest other row.
    runner_up = labels == why.summary["runner_up"].to_numpy()[:, None]
    assert_allclose(np.where(runner_up, squares, np.inf).min(axis=1), rival.min(axis=1), atol=1e-5)


def test_shares_follow_the_formula(quick):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(130, 3)) @ rng.normal(size=(3, 3))
    y = X @ [1, -1, 1] + rng.normal(size=130) > 0
    model = quick(n_neighbors=5, weight_alpha=1e-4).fit(X[:100], y[:100])
    why, kept = explain(with_vote(model), X[100:]), model.get_support()
    # Plain columns of normal numbers are encoded linearly, so the map can be read off.
    linear = np.linalg.lstsq(np.c_[X[:, kept], np.ones(130)], model.transform(X))[0][:-1]
    checked = 0
    for i, row in enumerate(X[100:]):
        voters = why.neighbors.loc[i, "label"].value_counts()
        if voters.max() < 4:
            continue
        differences = (row - X[:100])[:, kept]
        parts = differences * (differences @ linear @ linear.T)
        order = np.argsort(parts.sum(axis=1))
        wins = y[order] == why.summary["prediction"][i]
        near, far = parts[order[wins]][: voters.max()], parts[order[~wins]][: voters.max()]
        a, b, temperature = near.sum(axis=1), far.sum(axis=1), 0.5
        weights = (np.exp((a[0] - a) / temperature) - np.exp((a[0] - b) / temperature)) / (b - a)
        assert_allclose(why.shares.loc[i], weights @ (far - near) / weights.sum(), 1e-2, 1e-3)
        checked += 1
    assert checked > 10
    assert (why.shares < 0).any(axis=None)


@pytest.mark.parametrize("temperature", [1e-4, 0.1, 100.0])
@pytest.mark.parametrize("count", [2, 7, 30])
def test_gap_has_the_sign_of_the_vote(model, new, count, temperature):
    summary = explain(with_vote(model, n_neighbors=count, temperature=temperature), new).summary
    by_distance = summary["decided_by"] == "distance"
    assert (summary["gap"][by_distance] > 0).all()
    assert (summary["decided_by"][~by_distance] == "tie").all()
    assert_allclose(summary["gap"][~by_distance], 0, atol=1e-4)
    assert by_distance.mean() > 0.9


def test_the_deciding_column_has_the_largest_share(why):
    summary, leader = why.summary, why.shares.idxmax(axis=1)
    by_height = (summary["prediction"] + summary["runner_up"]).isin(["ab", "ba"])
    assert (leader[by_height] == "height").mean() > 0.9


def test_a_win_by_class_weight_is_owned_up_to(model, new):
    summary = explain(with_vote(model, class_weights=np.array([1, 50.0, 1])), new).summary
    outweighed = summary[summary["gap"] < -1e-4]
    assert len(outweighed) > 5
    assert set(outweighed["decided_by"]) == {"class_weight"}
    assert set(outweighed["prediction"]) == {"b"}


def test_a_lone_row_is_outnumbered_and_twins_tie(quick):
    X = np.r_[np.linspace(0, 1, 20), np.linspace(5, 6, 20), 0.51, 5.0][:, None]
    y = ["a"] * 20 + ["b"] * 20 + ["lone", "a"]
    model = quick(n_neighbors=6).fit(X, y)
    lone = explain(with_vote(model, temperature=1e3), [[0.51]]).summary.loc[0]
    assert lone[["prediction", "runner_up", "decided_by"]].tolist() == ["a", "lone", "class_size"]
    assert lone["gap"] < 0
    twin = explain(with_vote(model, n_neighbors=2), [[5.0]]).summary.loc[0]
    assert twin[["prediction", "gap", "decided_by"]].tolist() == ["b", 0, "tie"]


def test_blocks_column_order_and_frame_type_change_nothing(model, new, why, effort):
    effort(block_cells=3000)
    again = explain(model, pl.from_pandas(new[["colour", "name", "height"]]))
    for name in ("summary", "shares", "values", "neighbors", "contributions"):
        assert_frame_equal(getattr(again, name), getattr(why, name))


def test_sparse_rows(quick):
    X = sparse.random_array((120, 8), density=0.4, random_state=0, format="csr")
    model = quick().fit(X[:100], X[:100, [2]].toarray().ravel() > 0.2)
    why = explain(model, X[100:])
    assert why.shares.sum().idxmax() == "x2"
    assert_array_equal(why.values, X[100:].toarray()[:, model.get_support()])
    assert_allclose(why.shares, explain(model, X[100:].toarray()).shares)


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


def test_rows_of_weight_0_have_no_part_in_the_gap():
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
    pd.testing.assert_frame_equal(after.shares, before.shares, atol=1e-5)
    pd.testing.assert_frame_equal(after.summary, before.summary, atol=1e-3)
