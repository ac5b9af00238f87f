"""Test the parts of a model, and what their stack keeps."""

import builtins
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score

from farmetric import FARMClassifier, FARMRegressor, FARMSelector, explain
from farmetric._core.errors import InputError
from farmetric._core.notes import warn, with_notes
from farmetric.data.tables import as_table
from farmetric.numerics.threads import SERIAL
from farmetric.questions.predictions import predict
from tests.estimators.samples import quick, two_of

X, Y = two_of(6, n_rows=240)


def shares(model):
    return model._record.ensemble.shares()


def tariff(n_rows, seed):
    """Return a table of thresholds that act together, which no smooth part can follow."""
    rng = np.random.default_rng(seed)
    rows = rng.random((n_rows, 5))
    jumps = 3.0 * (rows[:, :2] > 0.4).all(axis=1) + 2 * (rows[:, 1:4] < 0.7).all(axis=1)
    return rows, jumps + 0.1 * rng.normal(size=n_rows)


@pytest.mark.slow
def test_trees_take_over_where_thresholds_rule(shipped):
    (rows, y) = tariff(1200, 0)
    (new, truth) = tariff(1000, 1)
    model, without = (quick(FARMRegressor, trees=x).fit(rows, y) for x in (True, False))
    assert 1 - model.score(new, truth) < 0.6 * (1 - without.score(new, truth))
    assert shares(model)["trees"] > 0.7
    assert set(shares(without)) == {"neighbours", "column effects"}
    lower, upper = model.predict_interval(new).T
    assert 0.87 < np.mean((lower <= truth) & (truth <= upper)) < 0.95
    assert model.get_support().tolist() == [True] * 4 + [False]
    assert_array_equal(model.predict(new * [1, 1, 1, 1, -9]), model.predict(new))
    why = explain(model, new[:2])
    assert_allclose(why.baseline + why.contributions.sum(axis=1), model.predict(new[:2]))


def test_sparse_rows_get_trees_and_many_classes_none(effort):
    rows, y = tariff(600, 0)
    rows = sparse.csr_array(rows * (rows > 0.4))
    effort(boosting_rounds=100)
    model = quick(FARMRegressor).fit(rows, y)
    assert shares(model)["trees"] > 0.3
    assert_allclose(model.predict(rows.toarray()), model.predict(rows))
    assert "trees" not in shares(quick(FARMClassifier).fit(X, (2 * X[:, 1]).round().clip(-5, 5)))


@pytest.mark.parametrize(
    ("error", "remedy"), [(OSError, "brew install libomp"), (ImportError, "pip install lightgbm")]
)
def test_without_lightgbm_one_line_says_what_to_install(monkeypatch, error, remedy):
    rows, y = tariff(400, 0)
    fitted = quick(FARMClassifier).fit(rows, y > 1)
    real = builtins.__import__

    def load(name, *arguments, **options):
        if name == "lightgbm":
            raise error("Library not loaded")
        return real(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", load)
    with pytest.warns(UserWarning, match=remedy) as caught:
        model = quick(FARMClassifier).fit(X, Y)
    assert ["\n" in str(each.message) for each in caught] == [False]
    with warnings.catch_warnings(action="error"):
        assert "trees" in shares(fitted)
        assert fitted.score(rows, y > 1) > 0.9
        without = quick(FARMClassifier, trees=False).fit(X, Y)
        quick(FARMSelector).fit(X, Y)
    assert_array_equal(model.predict_proba(X), without.predict_proba(X))


@pytest.mark.slow
def test_thousands_of_categories_keep_their_signal_in_every_part():
    rng = np.random.default_rng(0)
    code = rng.integers(1500, size=9000)
    y = (rng.random(1500) < 0.5)[code] ^ (rng.random(9000) < 0.05)
    frame = pd.DataFrame({"product": [f"P{each}" for each in code]})
    record = quick(FARMClassifier, n_neighbors=16).fit(frame[:8000], y[:8000])._record
    [query] = record.queries(as_table(frame[8000:][np.isin(code[8000:], code[:8000])]), SERIAL)
    truth = y[8000:][np.isin(code[8000:], code[:8000])] != y[0]
    for part in record.ensemble.parts.values():
        assert roc_auc_score(truth, query.part_output(part).expected[:, 0]) > 0.9, part.name
    assert {part.name for part in record.ensemble.parts.values()} >= {
        "neighbours",
        "column effects",
    }


@pytest.mark.slow
def test_out_of_fold_predictions_are_kept_and_are_as_good_as_those_of_new_rows(shipped):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 3))
    y = np.array(["b", "a", "c"])[(2 * rows + rng.gumbel(size=rows.shape)).argmax(axis=1)]
    model = FARMClassifier(random_state=0, n_jobs=1).fit(rows[:1000], y[:1000])
    kept = model._record.out_of_fold
    assert_array_equal(kept.rows, np.arange(1000))
    ours = log_loss(y[:1000], kept.predictions[:, model._record.target.appearance_ranks])
    assert ours == pytest.approx(log_loss(y[1000:], model.predict_proba(rows[1000:])), rel=0.08)


@pytest.mark.filterwarnings("error")
def test_an_answer_has_its_own_notes_and_a_mistake_its_own_error():
    frame = pd.DataFrame({"side": np.where(X[:, 1] > 0, "left", "right"), "size": X[:, 4]})
    record = quick(FARMClassifier).fit(frame, Y)._record
    [note] = predict(record, frame[:1].assign(side="top"), SERIAL).notes
    assert "'top'" in str(note)
    with pytest.raises(InputError, match="lacks columns"):
        predict(record, frame[["side"]], SERIAL)

    both = threading.Barrier(2)

    @with_notes
    def ask(text):
        both.wait(10)
        warn(text)
        both.wait(10)

    with ThreadPoolExecutor(2) as pool:
        assert [list(map(str, each.notes)) for each in pool.map(ask, "ab")] == [["a"], ["b"]]


@pytest.mark.slow
def test_two_categories_that_act_only_together_are_kept_and_rare_values_rescue_nothing():
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=(2000, 5))
    table = rng.normal(size=(12, 12))
    table -= table.mean(axis=0)
    table -= table.mean(axis=1, keepdims=True)
    frame = pd.DataFrame(codes).map("c{}".format).add_prefix("kind")
    frame = frame.join(pd.DataFrame(rng.random((2000, 20)) < 0.003).add_prefix("flag"))
    y = table[codes[:, 0], codes[:, 1]] + rng.standard_t(3, 2000)
    assert quick(FARMRegressor).fit(frame, y).get_support(indices=True).tolist() == [0, 1]
