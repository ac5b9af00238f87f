"""Test awkward arrays and labels on each of the three self-tuning estimators."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.neighbors import KNeighborsClassifier

from farmetric import FARMCV, FARMClassifier, FARMSelector
from tests.estimators.samples import QUICK, quick, short_tuning, two_of

pytestmark = pytest.mark.parametrize("kind", QUICK)

# Whole numbers, which every type holds exactly.
X, Y = two_of(6, n_rows=120)
X = np.round(20 * X + 100)
NEW, TRUTH = two_of(6, n_rows=300, seed=1)
NEW = np.round(20 * NEW + 100)


@pytest.fixture(scope="module", autouse=True)
def _short_tuning():
    with short_tuning((2.0, 6.0, 18.0)):
        yield


@cache
def plain(kind):
    return quick(kind).fit(X, Y)


def kept(model):
    return model.get_support(indices=True).tolist()


def predict(model, train, y, new):
    if isinstance(model, FARMClassifier):
        return model.predict(new)
    return KNeighborsClassifier(3).fit(model.transform(train), y).predict(model.transform(new))


def assert_same(model, other):
    np.testing.assert_array_equal(model.feature_importances_, other.feature_importances_)
    np.testing.assert_array_equal(model.path_["score"], other.path_["score"])


def test_finds_the_columns_and_predicts(kind):
    assert kept(plain(kind)) == [1, 4]
    assert np.mean(predict(plain(kind), X, Y, NEW) == TRUTH) > 0.9


def test_threads_change_nothing(kind):
    model = quick(kind, n_jobs=3).fit(X, Y)
    assert_same(model, plain(kind))
    np.testing.assert_array_equal(model.transform(NEW), plain(kind).transform(NEW))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.uint8),
        lambda X: np.asfortranarray(X, np.float32),
        lambda X: pd.DataFrame(X.astype(np.int64)).add_prefix("c"),
        pl.DataFrame,
    ],
    ids=["uint8", "fortran float32", "pandas int64", "polars"],
)
@pytest.mark.slow
def test_types_change_nothing(kind, convert):
    assert_same(quick(kind).fit(convert(X), Y), plain(kind))


def test_read_only_memory_map(kind, tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = quick(kind).fit(mapped, Y)
    assert_same(model, plain(kind))
    np.testing.assert_array_equal(model.transform(mapped), plain(kind).transform(X))


def test_booleans_with_few_distinct_rows(kind):
    """Such rows repeat by nature, and their counts are evidence."""
    flags = np.random.default_rng(0).random((200, 5)) < 0.5
    y = flags[:, 1] & flags[:, 4]
    model = quick(kind).fit(flags, y)
    # The tests of the columns let a useless one in now and then, but it must count for nothing.
    assert model.feature_importances_[[1, 4]].min() > 0.3
    assert model.feature_importances_[[1, 4]].sum() > 0.99
    assert_same(model, quick(kind).fit(flags.astype(float), y))


def test_sparse(kind):
    train, new = (sparse.csc_matrix(np.maximum(rows - 90, 0)) for rows in (X, NEW))
    model = quick(kind).fit(train, Y)
    assert kept(model) == [1, 4]
    assert np.mean(predict(model, train, Y, new) == TRUTH) > 0.85
    assert sparse.issparse(model.transform(new)) == (kind is FARMSelector)


@pytest.mark.parametrize(
    ("scale", "offset"),
    [([1e9, 1e-9, 1e-9, 1, 1e9, 1], 0), (1e-9, 0), (1e9, 0), (1, [1.7e9, 1.7e9, 0, 0, 0, 0])],
)
@pytest.mark.slow
def test_units_change_nothing(kind, scale, offset):
    model = quick(kind).fit(X * scale + offset, Y)
    new = NEW * scale + offset
    assert kept(model) == [1, 4]
    if kind is not FARMSelector:
        assert np.abs(model.transform(new).mean(axis=0)).max() < model.transform(new).std()
        ours = predict(model, X * scale + offset, Y, new)
        assert np.mean(ours == predict(plain(kind), X, Y, NEW)) > 0.98


def test_repeated_rows_do_not_validate_each_other(kind):
    rng = np.random.default_rng(0)
    rows, y = two_of(8)
    y ^= rng.random(len(y)) < 0.08
    copies = np.tile(rows, (5, 1))
    once = quick(kind).fit(rows, y)
    model = quick(kind).fit(copies, np.tile(y, 5))
    assert model.path_["score"].max() == pytest.approx(once.path_["score"].max(), abs=0.02)
    np.testing.assert_allclose(model.feature_importances_, once.feature_importances_, atol=0.15)
    if kind is FARMClassifier:
        new = two_of(8, seed=1)[0]
        assert np.abs(model.predict_proba(new) - once.predict_proba(new)).mean() < 0.03


def test_rows_that_nearly_equal_each_other_fit(kind):
    copies = np.tile(X, (5, 1)) + 1e-4 * np.random.default_rng(0).normal(size=(5 * len(X), 6))
    assert {1, 4} <= set(kept(quick(kind).fit(copies, np.tile(Y, 5))))


def test_identical_rows_with_different_labels(kind):
    model = quick(kind).fit(np.vstack([X, X[:20]]), np.append(Y, 1 - Y[:20]))
    assert {1, 4} <= set(kept(model))
    assert np.isfinite(model.transform(NEW)).all()


@pytest.mark.filterwarnings("ignore:The target is almost determined by")
def test_classes_far_apart(kind):
    shift = np.eye(6)[2] * 2000
    train = X + np.outer(Y, shift)
    new = NEW + np.outer(TRUTH, shift)
    model = quick(kind).fit(train, Y)
    np.testing.assert_array_equal(predict(model, train, Y, new), TRUTH)


def test_constant_copied_and_collinear_columns(kind):
    train, new = (np.c_[np.full(len(x), 7), x, x[:, 1], x[:, 0] - x[:, 2]] for x in (X, NEW))
    model = quick(kind).fit(train, Y)
    assert model.feature_importances_[0] == 0
    assert 0 not in kept(model)
    assert np.mean(predict(model, train, Y, new) == TRUTH) > 0.9


@pytest.mark.slow
def test_far_more_columns_than_rows(kind, peak_bytes):
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    wide = rng.normal(size=(40, 3000))
    wide[:, :5] += 3 * y[:, None]
    plain(kind)
    model = quick(kind)
    assert peak_bytes(lambda: model.fit(wide, y)) < 4 * 3000**2
    assert model.feature_importances_.argmax() < 5


def test_a_rare_class_is_learned(kind):
    rng = np.random.default_rng(0)
    y = np.arange(2400) % 100 == 0
    train, new = rng.normal(size=(2, 2400, 5)) + 3 * np.outer(y, [0, 1, 0, 0, 1])
    model = quick(kind).fit(train, y)
    assert {1, 4} <= set(kept(model))
    predicted = predict(model, train, y, new)
    assert predicted[y].mean() > 0.5
    assert predicted[~y].mean() < 0.02


def test_tiny_classes(kind):
    train = np.vstack([X, [[100, 220, 100, 100, 0, 100]], [[100, 0, 100, 100, 220, 100]] * 2])
    train[-1] += 1
    model = quick(kind).fit(train, np.append(Y, [2, 3, 3]))
    assert {1, 4} <= set(kept(model))
    if kind is FARMClassifier:
        assert model.predict(train[-3:] + 1).tolist() == [2, 3, 3]


@pytest.mark.filterwarnings("ignore:No column beats")
@pytest.mark.parametrize("y", [[0, 0, 1], [0, 0, 1, 1], [0, 0, 0, 0, 0, 1]])
def test_a_handful_of_rows(kind, y):
    rows = two_of(5, n_rows=len(y))[0]
    assert pdist(quick(kind).fit(rows, y).transform(rows)).min() > 0


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [
        (X, np.zeros(120), "only one class"),
        (X[:1], Y[:1], "one row"),
        (X[:0], Y[:0], "0 sample"),
        (X, Y[:-1], "120 rows but y has 119"),
        (X, X[:, 0] / 7, "does not look like classes"),
        (X, np.arange(120).clip(5).astype(str), "does not look like classes"),
        (X, np.where(Y, "a", None), "missing label"),
        (X, ["a", None] * 60, "missing label"),
        (X, ["a", "b", np.nan] * 40, "missing label"),
        (np.ones((120, 3)), Y, "constant"),
        (pd.DataFrame({"a": X[:, 0], "b": np.append(X[1:, 1], np.inf)}), Y, "'b' .* infinity"),
    ],
)
def test_refusals(kind, rows, y, message):
    settings = {"task": "classification"} if kind is FARMSelector else {}
    with pytest.raises(ValueError, match=message):
        quick(kind, **settings).fit(rows, y)


def test_gaps(kind):
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.04, np.nan, X)
    if kind is FARMCV:
        with pytest.raises(ValueError, match=r"Column 0 contains NaN.*FARMClassifier"):
            quick(kind).fit(holed, Y)
    else:
        assert kept(quick(kind).fit(holed, Y)) == [1, 4]


def test_minus_one_is_a_label(kind):
    assert_same(quick(kind).fit(X, 2 * Y - 1), plain(kind))


def test_columns_in_another_order(kind):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = quick(kind).fit(frame, Y)
    if kind is FARMCV:
        with pytest.raises(ValueError, match="same order"):
            model.transform(frame[list("fedcba")])
        return
    for other in frame[list("fedcba")], frame[["e", "b"]].assign(z="?"), pl.from_pandas(frame):
        np.testing.assert_array_equal(model.transform(other), model.transform(frame))
    with pytest.raises(ValueError, match=r"lacks columns.*'e'"):
        model.transform(frame.drop(columns="e"))


@pytest.mark.parametrize("setting", [{"max_features": 0}, {"n_jobs": 0}, {"verbose": "yes"}])
def test_bad_settings_are_named(kind, setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        quick(kind, **setting).fit(X, Y)


def test_progress_goes_to_standard_error_when_asked_for(kind, capsys):
    quick(kind, verbose=True).fit(X[:40], Y[:40])
    out, err = capsys.readouterr()
    assert not out
    assert kind.__name__ in err
