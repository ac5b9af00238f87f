import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from farmetric import similar
from tests.efforts import keeping_all


@pytest.fixture(scope="module")
def clashing(quick):
    """Give a model whose columns have our names, with rows 3, 7 and 30 alike, and its table."""
    values = np.random.default_rng(0).normal(size=(60, 4))
    values[[3, 30]] = values[7]
    X = pd.DataFrame(values, range(100, 160), ["label", "label (column)", "distance", "row"])
    return keeping_all(quick()).fit(X, values.sum(axis=1) > 0), X


def test_new_rows_get_their_nearest_with_the_original_values(model, people):
    X, y = people
    found = similar(model, X[300:302], n_neighbors=3)
    assert list(found) == ["query", "rank", "id", "label", "distance", "height", "colour"]
    assert found.index.tolist() == [0, 0, 0, 1, 1, 1]
    assert found["query"].tolist() == ["p300"] * 3 + ["p301"] * 3
    assert found["rank"].tolist() == [1, 2, 3] * 2
    points = model.transform(X)
    distances = np.linalg.norm(points[300:302, None] - points[:240], axis=2)
    assert_allclose(found["distance"], np.sort(distances)[:, :3].ravel(), atol=1e-5)
    original = X.assign(label=y).set_index("name").loc[found["id"]]
    for column in ("label", "height", "colour"):
        assert_array_equal(found[column], original[column])


@pytest.mark.parametrize("ids", [107, "107", [107.0], np.array([107])])
def test_a_row_is_left_out_and_its_duplicates_stay(clashing, ids):
    found = similar(clashing[0], ids=ids)
    assert found["query"].tolist() == [107] * 5
    assert found["id"].tolist()[:2] == [103, 130]
    assert found["distance"].tolist()[:2] == [0, 0]
    assert 107 not in found["id"].tolist()


def test_columns_named_like_ours_are_kept_apart(clashing):
    model, X = clashing
    found = similar(model, X[:1])
    theirs = ["label (column) (column)", "label (column)", "distance (column)", "row"]
    assert list(found)[5:] == theirs
    assert_array_equal(found[theirs], X.loc[found["id"]])
    assert found["label"].dtype == bool
    assert set(found["query"]) == {100}


def test_by_default_every_training_row_is_asked(clashing):
    found = similar(clashing[0], n_neighbors=1000)
    assert len(found) == 60 * 59
    assert (found["query"] != found["id"]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ids": ["p1", "p999"]}, "No training row has the id 'p999'. Ids look like 'p0'"),
        ({"ids": []}, "ids is empty"),
        ({"ids": "p1", "X": [[1]]}, "not both"),
        ({"n_neighbors": 0}, "positive integer"),
        ({"n_neighbors": 2.5}, "positive integer"),
    ],
)
def test_bad_questions(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        similar(model, **arguments)


def test_ids_keep_their_spelling_and_must_not_repeat(quick):
    X = pd.DataFrame({"x": np.arange(8) / 3}, ["007", "7", "a", "a", "b", "c", "d", "e"])
    model = quick().fit(X, [0, 0, 0, 0, 1, 1, 1, 1])
    assert similar(model, ids=["007", 7], n_neighbors=1)["query"].tolist() == ["007", "7"]
    with pytest.raises(ValueError, match="2 training rows have the id 'a'"):
        similar(model, ids="a")
