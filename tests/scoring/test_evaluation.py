import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.dummy import DummyClassifier

from farmetric import TableWarning, evaluate

LINE = np.r_[np.linspace(0, 1, 10), np.linspace(3, 4, 10)][:, None]
SIDES = np.repeat([0, 1], 10)


def test_scores_agree_with_scikit_learn(model, people):
    X, y = people[0][240:], people[1][240:]
    result = evaluate(model, X, y)
    majority = DummyClassifier().fit(people[0][:240], people[1][:240])
    assert result.scores.index.tolist() == ["FARM", "majority class"]
    for scores, method in zip(result.scores.to_numpy()[:, :3], (model, majority), strict=True):
        expected = [
            metrics.accuracy_score(y, method.predict(X)),
            metrics.balanced_accuracy_score(y, method.predict(X)),
            metrics.log_loss(y, method.predict_proba(X)),
        ]
        assert_allclose(scores, expected)
    assert_array_equal(result.confusion, metrics.confusion_matrix(y, model.predict(X)))
    assert_array_equal(result.predictions["id"], X["name"])
    assert_array_equal(result.predictions["correct"], model.predict(X) == y)
    assert result.model is model
    assert result.rows is X
    assert list(result.beats) == ["majority class"]


def test_unseen_labels_are_errors(quick):
    model = quick().fit(LINE, SIDES)
    with pytest.warns(TableWarning, match="in 1 of 3 rows: '5'"):
        result = evaluate(model, LINE[[0, 1, 19]], [0, 0, 5])
    assert result.scores.loc["FARM", "accuracy"] == pytest.approx(2 / 3)
    assert result.scores.loc["FARM", "balanced_accuracy"] == 0.5
    assert result.scores.loc["FARM", "log_loss"] < 0.5
    assert result.confusion.T.to_dict("list") == {0: [2, 0], 1: [0, 0], 5: [0, 1]}
    with pytest.warns(TableWarning, match="in 2 of 2 rows"):
        result = evaluate(model, LINE[:2], ["x", "y"])
    assert result.scores["accuracy"].tolist() == [0, 0]
    assert result.scores["log_loss"].isna().all()
    assert result.predictions["label"].tolist() == ["x", "y"]


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (SIDES, SIDES.astype(str)),
        (SIDES.astype(str), SIDES.astype(float)),
        (SIDES > 0, pd.Series(SIDES > 0, dtype="boolean")),
        (SIDES.astype("S1"), SIDES.astype("S1")),
        (pd.cut(SIDES, 2), pd.cut(SIDES, 2)),
        (SIDES.astype("datetime64[D]"), pd.Series(SIDES.astype("datetime64[D]"))),
        (np.array(["007", "7"])[SIDES], pd.DataFrame({"y": np.array(["007", "7"])[SIDES]})["y"]),
    ],
)
def test_labels_match_across_types(quick, fitted, given):
    result = evaluate(quick().fit(LINE, fitted), LINE, given)
    assert_array_equal(result.confusion, [[10, 0], [0, 10]])
    assert_array_equal(result.predictions["label"], result.predictions["prediction"])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"], "2 rows but y has 1"),
        (["a", None], "missing label, first in row 1"),
        (["a", np.nan], "missing label, first in row 1"),
    ],
)
def test_bad_labels(model, people, y, message):
    with pytest.raises(ValueError, match=message):
        evaluate(model, people[0][:2], y)
