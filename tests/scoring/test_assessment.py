import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import farmetric
from farmetric import FARMRegressor, TableWarning, assess, explain
from tests.estimators.samples import linear, quick


def test_scored_rows_are_a_stratified_quarter_that_the_model_never_saw(quick, people):
    X, y = (part[:120] for part in people)
    estimator = quick(random_state=None)
    result = assess(estimator, X, y)
    held_out, trained = result.predictions["id"], result.model.row_ids_
    assert sorted([*held_out, *trained]) == sorted(X["name"])
    assert np.abs(result.confusion.sum(axis=1) - pd.Series(y).value_counts() / 4).max() < 1
    assert_array_equal(result.predictions["label"], pd.Series(y, X["name"])[held_out])
    summary = explain(result.model, result.rows).summary.reset_index(drop=True)
    assert_frame_equal(summary[["id", "prediction"]], result.predictions[["id", "prediction"]])
    assert result.scores.index.tolist() == ["FARM", "plain k-NN", "majority class", "linear model"]
    assert not hasattr(estimator, "classes_")
    assert estimator.random_state is None
    assert_frame_equal(assess(estimator, X, y).scores, result.scores)
    assert set(assess(estimator, X, y, random_state=1).predictions["id"]) != set(held_out)


def test_noise_columns_let_farm_beat_plain_neighbours(quick):
    X = np.random.default_rng(0).normal(size=(500, 25))
    result = assess(quick(), X, X[:, 0] + X[:, 1] > 0)
    assert result.beats["plain k-NN"]
    assert_array_equal(result.rows, X[result.predictions["id"]])


def test_plain_neighbours_get_a_fair_chance(quick):
    X, y = load_wine(return_X_y=True)
    result = assess(quick(), X, y)
    train, held_out = result.model.row_ids_, result.predictions["id"]
    scaled = StandardScaler().fit(X[train]).transform(X)
    peer = KNeighborsClassifier().fit(scaled[train], y[train]).score(scaled[held_out], y[held_out])
    assert result.scores.loc["plain k-NN", "accuracy"] >= peer - 0.05
    assert not result.beats["plain k-NN"]


def test_plain_neighbours_choose_a_large_k_for_noisy_labels(quick):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 1))
    result = assess(quick(), X, (X[:, 0] > 0) ^ (rng.random(800) < 0.25))
    # One neighbour would score 0.75² + 0.25² = 0.625, and the best possible is 0.75.
    assert result.scores.loc["plain k-NN", "accuracy"] > 0.68


def test_a_row_number_cannot_give_away_sorted_labels(quick):
    # In the 15 rows that train, the numbers would no longer look like a count.
    X = np.c_[np.arange(20), np.random.default_rng(0).normal(size=20)]
    result = assess(quick(), X, np.repeat([0, 1], 10))
    assert result.model.columns_.index.tolist() == ["x1"]
    assert_array_equal(result.predictions["id"], result.rows["x0"])


def test_a_rare_class_is_scored_by_balanced_accuracy(quick):
    y = np.arange(300) < 12
    X = np.random.default_rng(0).normal(size=(300, 2)) + 8 * y[:, None] * [1, 0]
    with warnings.catch_warnings(action="ignore"):
        result = assess(quick(), X, y)
    assert result.scores["balanced_accuracy"].tolist() == [1, 1, 0.5, 1]


def test_large_sparse_tables_are_sampled(quick, effort):
    effort(assessment_rows=150, scored_rows=40)
    X = sparse.random_array((1000, 4), density=0.7, random_state=0, format="csr")
    y = X.toarray()[:, :2].sum(axis=1) > 0.7
    result = assess(quick(), X, y)
    held_out, trained = result.predictions["id"], result.model.row_ids_
    assert 40 <= len(held_out) <= 42
    assert 150 <= len(trained) <= 152
    assert set(held_out).isdisjoint(trained)
    assert_array_equal(result.rows.toarray(), X.toarray()[held_out])
    assert_array_equal(result.model.transform(X[trained.to_numpy()]), result.model._record.points)
    assert result.scores["accuracy"][:2].min() > 0.75


@pytest.mark.parametrize("y", ["aabb", "aaab", "aaaabbbbc", "aabbccddee"])
def test_tiny_tables_and_lone_rows(quick, y):
    X = np.array([[ord(label) + i / 100] for i, label in enumerate(y)])
    result = assess(quick(), X, list(y))
    assert result.model.classes_.tolist() == sorted(set(y))
    assert np.isfinite(result.scores[["accuracy", "log_loss"]]).all(axis=None)
    assert not result.beats["plain k-NN"]


def test_too_few_rows_say_so(quick):
    with pytest.raises(ValueError, match=r"too small for a hold-out score.*1 of its 3 rows"):
        assess(quick(), [[0.0], [0.1], [1.5]], ["a", "a", "b"])
    with pytest.raises(ValueError, match="only one class"):
        assess(quick(), [[0.0], [0.1], [1.5]], ["a", "a", "a"])


def test_a_category_that_is_only_held_out_gives_no_warning(quick):
    rng = np.random.default_rng(0)
    y = np.arange(160) % 2
    kinds = np.where(rng.random(160) < 0.9, y, 1 - y).astype(str).astype(object) + "x"
    kinds[:16] = [f"once{i}" for i in range(16)]
    with warnings.catch_warnings(action="error"):
        result = assess(quick(), pd.DataFrame({"kind": kinds}), y)
    assert result.rows["kind"].str.startswith("once").any()


@pytest.mark.parametrize(("n_copied", "jitter"), [(120, 0), (120, 1e-4), (15, 0)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_copies_stay_on_one_side_and_are_scored_once(quick, n_copied, jitter, form):
    rng = np.random.default_rng(0)
    source = rng.permutation(np.r_[np.arange(120), np.repeat(np.arange(n_copied), 3)])
    X = rng.normal(size=(120, 5))[source] + jitter * rng.normal(size=(len(source), 5))
    with pytest.warns(TableWarning, match="near-duplicates" if jitter else "are duplicates"):
        result = assess(quick(), form(X), source % 2)
    held_out, trained = source[result.predictions["id"]], source[result.model.row_ids_]
    assert len(set(held_out)) == len(held_out) == 30
    assert set(trained) == set(range(120)) - set(held_out)
    assert result.scores["accuracy"].max() < 0.8  # the labels are noise


def test_rows_that_are_equal_by_chance_are_no_copies(quick):
    level = np.arange(240) % 6
    X = pd.DataFrame({"product": [f"p{i}" for i in level]})
    with pytest.warns(TableWarning, match="determined by"):
        result = assess(quick(), X, level % 2)
    assert len(result.rows) == 60
    assert result.scores.loc["plain k-NN", "accuracy"] > 0.9


def test_rows_with_one_id_stay_on_one_side(quick):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    X = pd.DataFrame(rng.normal(size=(40, 3))[patient] + 0.5 * rng.normal(size=(160, 3)), patient)
    with pytest.warns(TableWarning, match="75% of the rows repeat another row's id"):
        result = assess(quick(), X.rename_axis("patient"), patient % 2)
    assert len(result.rows) == 40
    assert set(result.predictions["id"]).isdisjoint(result.model.row_ids_)


def test_columns_that_agree_make_equal_rows_that_are_no_copies(quick):
    rng, party = np.random.default_rng(0), np.arange(200) % 2
    votes = party[:, None] ^ (rng.random((200, 16)) < 0.1)
    assert len(np.unique(votes, axis=0)) < 160
    assert len(assess(quick(), votes, party).rows) == 50


def test_kinds_stay_with_their_columns_beside_groups_and_a_time():
    X, y = linear(120)
    X = X[["a"]].assign(day=np.arange(120), code=np.arange(120) % 4, b=X["b"])
    X.insert(0, "g", np.arange(120) // 3)
    model = quick(FARMRegressor, column_kinds={3: "category", "day": "number"})
    kinds = farmetric.assess(model, X, y, groups="g", time="day").model.columns_["kind"]
    assert kinds.to_dict() == {"a": "number", "day": "number", "code": "category", "b": "number"}
