"""Test what large inputs rely on, at a small scale: shards, threads, files and sparse rows."""

import shutil
import tempfile
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.synthetic import Rare
from farmetric import FARM
from tests import reference

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]


def fit(rows, y, **options):
    return FARM(**{"random_state": 0} | options).fit(rows, y)


def strongest(model, count=2):
    return set(np.argsort(model.feature_importances_)[-count:])


def mapped(rows, folder):
    np.save(folder / "rows.npy", rows)
    return np.load(folder / "rows.npy", mmap_mode="r")


@pytest.mark.parametrize(
    ("size", "container", "options"),
    [
        (10_000, np.asarray, {"weight_alpha": 1e-6}),
        (500, np.asarray, {"n_components": 4}),
        (500, np.asarray, {"solver": "paper", "loss": "logistic"}),
        (500, sparse.csr_array, {}),
    ],
)
def test_the_number_of_threads_changes_nothing(shard_rows, size, container, options):
    shard_rows(size)
    rows, y = reference.planted(*((2500, 70) if size > 500 else (1500, 12)))
    first, other = (fit(container(rows), y, n_jobs=count, **options) for count in (1, 3))
    assert_array_equal(other.history_, first.history_)
    assert_array_equal(other.transform(rows), first.transform(rows))


def test_the_seed_deals_the_shards_of_rows_sorted_by_class(shard_rows):
    shard_rows(200)
    rows, y = reference.planted(2400)
    first, other = (fit(rows[y.argsort()], np.sort(y), random_state=seed) for seed in (0, 1))
    assert strongest(first) == strongest(other) == {1, 4}
    assert not np.array_equal(first.weights_, other.weights_)


def test_no_array_of_all_the_pairs_is_formed(peak_bytes):
    rows, y = reference.planted(5000)
    fit(rows[:100], y[:100])
    assert peak_bytes(lambda: fit(rows, y)) < 5000**2


@pytest.mark.parametrize(("n_classes", "size"), [(100, 20), (20, 100), (500, 3)])
def test_many_classes_in_shards(shard_rows, n_classes, size):
    shard_rows(400)
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(n_classes), size)
    rows = rng.normal(size=(len(y), 12))
    rows[:, :4] += 5 * rng.normal(size=(n_classes, 4))[y]
    assert strongest(fit(rows, y), 4) == {0, 1, 2, 3}


def test_a_rare_class_in_shards_gets_its_own_column(shard_rows):
    shard_rows(500)
    rows, y = reference.planted(4000)
    # The rare class is class 0 but for one column, which says nothing of the other rows.
    rare = np.flatnonzero(y == 0)[:12]
    y[rare] = 3
    rows[rare, 6] += 6
    assert strongest(fit(rows, y), 3) == {1, 4, 6}


def test_a_rare_class_is_found_though_its_column_holds_little_of_the_variance():
    data = Rare(50_000, planted=11)
    train = data.train()
    rare = data.test(500)
    model = fit(train.X, train.y)
    vote = KNeighborsClassifier(3).fit(model.transform(train.X), train.y)
    assert vote.score(model.transform(rare.X), rare.y) > 0.75


@pytest.mark.parametrize("remine", [True, False])
def test_a_column_that_is_constant_in_most_shards(shard_rows, remine):
    shard_rows(200)
    rows, y = reference.planted(1200)
    rows = np.column_stack([rows, np.eye(1200, 6)])
    assert strongest(fit(rows, y, remine=remine)) == {1, 4}


def test_a_memory_map_is_never_held_whole_and_gives_the_same_model(
    shard_rows, tmp_path, peak_bytes
):
    shard_rows(500)
    rows, y = reference.planted(12_000, 400)
    rows = rows.astype(np.float32)
    expected = fit(rows, y, n_jobs=1)
    model = FARM(n_jobs=1, random_state=0)
    file = mapped(rows, tmp_path)
    assert peak_bytes(lambda: model.fit_transform(file, y)) < 0.75 * rows.nbytes
    assert_array_equal(model.components_, expected.components_)
    assert strongest(model) == {1, 4}


def test_shards_on_disk_leave_no_file_and_a_full_disk_is_named(shard_rows, tmp_path, monkeypatch):
    shard_rows(100)
    rows, y = reference.planted()
    rows = mapped(rows, tmp_path)
    folder = tmp_path / "shards"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    fit(rows, y)
    assert not list(folder.iterdir())
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(OSError, match="TMPDIR"):
        fit(rows, y)


def documents(n_rows, n_words, seed=0):
    """Return word counts: twenty words a row, and a few of the ten words of its class."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 3
    own = 10 * y[:, None] + rng.integers(0, 10, (n_rows, 4))
    words = np.hstack([rng.integers(0, n_words, (n_rows, 20)), own])
    cells = np.ones(words.size, np.int64), (np.arange(n_rows).repeat(24), words.ravel())
    return sparse.csr_array(cells, shape=(n_rows, n_words)), y


@pytest.mark.parametrize("size", [400, 10_000])
def test_sparse_rows_stay_sparse(shard_rows, peak_bytes, size):
    shard_rows(size)
    rows, y = documents(1500, 30_000)
    model = fit(*documents(60, 50), n_jobs=1)
    assert peak_bytes(lambda: model.fit_transform(rows, y)) < 1500 * 30_000 * 4 / 2
    assert strongest(model, 20) <= set(range(30))
    new, truth = documents(90, 30_000, seed=1)
    found = reference.nearest_labels(model.transform(rows), y, model.transform(new))
    assert np.mean(found == truth) > 0.9


def unsummed(rows):
    """Store every cell as two halves, in no order, which SciPy allows."""
    halves = np.repeat(rows.data / 2, 2), np.repeat(rows.indices, 2), 2 * rows.indptr
    return sparse.csr_array(halves, shape=rows.shape)


@pytest.mark.parametrize(
    "convert",
    [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array, unsummed],
)
def test_every_sparse_format_gives_the_same_model_and_is_left_alone(convert):
    rows, y = documents(120, 60)
    given = convert(rows)
    stored = given.nnz
    model = fit(given, y)
    assert_allclose(model.transform(given), fit(rows, y).transform(rows.toarray()), atol=1e-9)
    assert given.nnz == stored
    assert_array_equal(given.toarray(), rows.toarray())


@pytest.mark.parametrize(
    "options", [{}, {"solver": "paper"}, {"standardize": False}, {"variant": "weights"}], ids=str
)
def test_sparse_rows_give_about_the_metric_of_dense_ones(options):
    rows, y = reference.planted()
    rows[rows < 0.5] = 0
    first, second = (
        pdist(fit(given, y, **options).transform(given[:60]))
        for given in (rows, sparse.csr_array(rows))
    )
    assert np.corrcoef(first, second)[0, 1] > 0.98
