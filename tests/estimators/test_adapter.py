"""Test `FARMAdapter`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import estimator_checks

import farmetric
from farmetric import FARMAdapter, TableWarning
from tests.embeddings import clusters, precision

(X, Y) = clusters()
(NEW, TRUTH) = clusters(seed=1)
RNG = np.random.default_rng(0)
FIRST = RNG.integers(400, size=300)
SAME, OTHER = ((FIRST + 8 * RNG.integers(1, 50, 300) + step) % 400 for step in (0, 3))


def adapter(**settings):
    return FARMAdapter(**{"random_state": 0, "n_jobs": 1} | settings)


@pytest.fixture(scope="module")
def fitted():
    return adapter().fit(X, Y)


@pytest.mark.parametrize(
    "fit",
    [
        lambda m: m.fit(X, Y.astype(str)),
        lambda m: m.fit(X, Y + 0.5),
        lambda m: m.fit(pd.Series(list(X)), Y),
        lambda m: m.fit(X * 1e20, Y),
        lambda m: m.fit_pairs(X, np.c_[FIRST, SAME]),
        lambda m: m.fit_pairs(
            X, np.c_[np.tile(FIRST, 2), np.r_[SAME, OTHER]], [1] * 300 + [-1] * 300
        ),
        lambda m: m.fit_pairs(
            X, np.c_[np.tile(FIRST, 2), np.r_[SAME, OTHER]], [5] * 300 + [1] * 300
        ),
        lambda m: m.fit_triplets(X, np.c_[FIRST, SAME, OTHER]),
    ],
    ids=["labels", "numbers", "column", "huge", "pairs", "signs", "grades", "triplets"],
)
def test_every_kind_of_example_improves_the_search_of_new_rows(fit):
    model = fit(adapter())
    scale = 1e20 if np.abs(model.offset_).max() > 1e10 else 1
    assert precision(model.transform(NEW * scale), TRUTH) > precision(NEW, TRUTH) + 0.15
    assert model.scores_["adapted"] > model.scores_["raw"]


def test_the_rows_are_the_plain_map_at_unit_length(fitted):
    mapped = NEW @ fitted.components_.T + fitted.offset_
    points = fitted.transform(NEW)
    assert points.dtype == np.float32
    assert_allclose(points, mapped / np.linalg.norm(mapped, axis=1, keepdims=True), atol=1e-5)


def test_shorter_rows_keep_the_gain(fitted):
    points = adapter(n_components=4).fit(X, Y).transform(NEW)
    assert points.shape == (400, 4)
    assert precision(points, TRUTH) >= precision(fitted.transform(NEW), TRUTH)


@pytest.mark.parametrize(("n_rows", "message"), [(400, "did not clearly beat"), (9, "too few")])
def test_it_leaves_the_rows_alone_where_it_cannot_help(n_rows, message):
    with pytest.warns(TableWarning, match=message):
        model = adapter().fit(X[:n_rows], np.random.default_rng(0).permutation(Y[:n_rows]))
    assert model.strength_ == 0
    assert_allclose(model.transform(3 * NEW), NEW, atol=1e-6)


def test_long_embeddings_are_adapted_in_their_leading_directions():
    wide = np.linalg.qr(np.random.default_rng(0).normal(size=(520, 24)))[0].T
    points = adapter().fit(X @ wide, Y).transform(NEW @ wide)
    assert precision(points, TRUTH) > precision(NEW, TRUTH) + 0.15


@pytest.mark.slow
def test_a_memory_map_is_not_copied(tmp_path, peak_bytes, effort):
    effort(adapter_steps=5)
    rows, labels = clusters(150_000, width=256)
    np.save(tmp_path / "rows.npy", rows)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    # The validation needs a fixed amount, so the growth is what would show a copy.
    for_a_third = peak_bytes(lambda: adapter().fit(mapped[::3], labels[::3]))
    for_all = peak_bytes(lambda: adapter().fit(mapped, labels))
    assert for_all - for_a_third < 0.2 * rows.nbytes
    assert for_all < rows.nbytes


def test_threads_change_nothing(fitted):
    assert_array_equal(adapter(n_jobs=2).fit(X, Y).components_, fitted.components_)


def test_stored_rows_are_searched_and_saved(tmp_path):
    frame = pd.DataFrame(
        {"vector": list(X), "year": 2000 + Y}, pd.Index(np.arange(400) + 7, name="doc")
    )
    model = adapter().fit(frame, Y)
    with pytest.raises(ValueError, match="stores no rows"):
        farmetric.similar(model, NEW)
    model.add_rows(frame[:300], Y[:300], carry="year").add_rows(frame[300:], Y[300:])
    farmetric.save(model, tmp_path / "m.farm")
    found = farmetric.similar(farmetric.load(tmp_path / "m.farm"), NEW[:1], where="year != 2000")
    cosines = np.where(Y == 0, -2, model.transform(X) @ model.transform(NEW[:1])[0])
    assert found["id"].tolist() == (np.argsort(-cosines)[:5] + 7).tolist()
    assert (found["year"] == 2000 + found["label"]).all()


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda m: m.fit(np.where(np.arange(400)[:, None] == 7, np.nan, X), Y), "NaN.*row 7"),
        (lambda m: m.fit(X, np.zeros(400)), "one class"),
        (lambda m: m.fit(pd.DataFrame({"a": ["x", "y"], "b": 1}), [0, 1]), "'a' holds neither"),
        (lambda m: m.fit(pd.Series([[1.0, 2.0], [1.0]]), [0, 1]), "one has 1"),
        (lambda m: m.set_params(n_components=25).fit(X, Y), "24 feature"),
        (lambda m: m.fit_pairs(X, [[0, 400]]), "Pair 0.*0 to 399"),
        (lambda m: m.fit_pairs(X, [[0, 1]], [0]), "none is similar"),
        (lambda m: m.fit_pairs(X, [[0, 1]], [1, 1]), "1 pairs but scores"),
        (lambda m: m.fit_triplets(X, [[0, 1]]), "shape"),
    ],
)
def test_bad_input_is_named(fit, message):
    with pytest.raises(ValueError, match=message):
        fit(adapter())


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
@estimator_checks.parametrize_with_checks([FARMAdapter()])
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)
