import os
import signal
from dataclasses import replace

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import get_worker
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from farmetric import FARM
from farmetric.cluster import load_onto_workers, shards
from farmetric.metric.triplets.shards import assignment
from farmetric.metric.triplets.shards.scaling import Scaling
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.numerics.threads import SERIAL

NAMES = list("abcdefgh")
# Round trips are most of these tests' time.
QUICK = {"random_state": 0, "tol": 0.2}


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(assignment, "SHARD_ROWS", 250)


@pytest.fixture(scope="module")
def data():
    """Sorted by class. The last class is rare, so its rows are repeated in every shard."""
    X = np.random.default_rng(0).normal(size=(1500, 8))
    y = np.where(X[:, 2] > 2, 2, X[:, 2] + X[:, 5] > 0)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def assert_same(model, expected):
    assert_array_equal(model.get_support(), expected.get_support())
    assert_allclose(model.history_, expected.history_, rtol=1e-6)
    assert_allclose(model.components_, expected.components_, rtol=1e-5, atol=1e-7)


def test_an_array_gives_the_model_of_one_machine(client, data):
    X, y = data
    model = FARM(**QUICK).fit(da.from_array(X, ((700, 0, 1, 799), (5, 3))), da.from_array(y, 400))
    assert_same(model, FARM(**QUICK).fit(X, y))
    assert {2, 5} <= set(model.get_support(indices=True))


def test_a_shard_is_worked_on_where_it_was_built(client, data):
    X, y = data
    scaling = Scaling(np.arange(8), np.zeros(8), np.ones(8), 8.0, np.float32)
    remote = load_onto_workers(da.from_array(X), y)[0].shards(
        np.split(np.arange(1500), 2), y, scaling
    )
    # Several generations of one kind of task are what the scheduler mistakes for roots.
    generations, places = [], set()
    for _ in range(6):
        generations.append(remote.update(2, Shard.keep_inputs, np.arange(4)))
        places.add(tuple(generations[-1].map(2, lambda shard, pool: get_worker().address)))
    assert places == {tuple(bundle.worker for bundle in remote.bundles)}


def test_a_frame_of_unknown_lengths_gives_the_path_of_one_machine(client, data):
    local = pd.DataFrame(data[0], columns=NAMES).assign(label=np.array(list("xyz"))[data[1]])
    local = local.assign(a=(local.a * 9).round().astype("Int64"), b=local.b > 0)
    frame = dd.from_pandas(local, npartitions=4)
    frame, local = frame[frame.h < 1], local[local.h < 1]
    [model] = FARM(**QUICK).path(frame[NAMES], frame.label, [1e-3])
    assert_same(model, *FARM(**QUICK).path(local[NAMES], local.label, [1e-3]))
    assert list(model.feature_names_in_) == NAMES


def test_sparse_chunks_give_the_model_of_one_machine(client, data):
    X, y = np.where(abs(data[0]) > 0.5, data[0], 0), data[1]
    model = FARM(**QUICK).fit(da.from_array(X, (400, 8)).map_blocks(sparse.csr_matrix), y)
    assert_same(model, FARM(**QUICK).fit(sparse.csr_array(X), y))


def test_a_worker_killed_in_mid_fit_changes_nothing(client, data, monkeypatch):
    X, y = data
    evaluate, killed = shards.ClusterShards.map, []

    def kill_once(self, count, method, *arguments):
        # By now every shard has been mined, so a whole chain of updates is lost.
        if count == len(self) and len(arguments) > 1 and not killed:
            evaluate(self, count, method, *arguments)
            lost = self.bundles[0].changes
            killed.extend(client.run(os.getpid, workers=client.who_has([lost])[lost.key]).values())
            for process in killed:
                os.kill(process, signal.SIGKILL)
        return evaluate(self, count, method, *arguments)

    monkeypatch.setattr(shards.ClusterShards, "map", kill_once)
    model = FARM(**QUICK).fit(da.from_array(X, (400, 8)), y)
    assert killed
    assert not set(killed) & set(client.run(os.getpid).values())
    assert_same(model, FARM(**QUICK).fit(X, y))


def test_shards_are_those_assigned_and_an_update_leaves_the_old_ones(client, data):
    X, y = data
    parts = assignment.assign_to_shards(y, np.random.default_rng(0))
    scaling = Scaling(np.arange(8), np.ones(8), np.full(8, 2.0), 8.0, np.float32)
    source, _ = load_onto_workers(da.from_array(X, (400, 8)), y)
    remote = replace(source, max_bundle_shards=2).shards(parts, y, scaling)
    local = LocalSource(X, SERIAL).shards(parts, y, scaling)
    assert (len(remote), len(remote.bundles)) == (6, 4)

    def contents(shard, pool):
        return shard.stored, shard.labels, shard.variances(pool)

    narrowed = (each.update(5, Shard.keep_inputs, np.array([1, 4])) for each in (remote, local))
    for ours, theirs in (narrowed, (remote, local)):
        np.testing.assert_equal(ours.map(6, contents), theirs.map(6, contents))


@pytest.mark.parametrize(
    ("n_threads", "n_shards", "expected"),
    [({"a": 2, "b": 1}, 10, "aba"), ({"a": 2, "b": 2}, 2, "ab"), ({"a": 1, "b": 1}, 41, "abab")],
)
def test_bundles_go_to_the_workers_in_turn(n_threads, n_shards, expected):
    assert shards.assign_bundles(n_threads, n_shards, max_bundle_shards=20) == list(expected)


def test_bad_rows_and_labels_are_named(client, data):
    X, y = data
    frame = dd.from_pandas(pd.DataFrame(X, columns=NAMES), npartitions=3)
    with pytest.raises(ValueError, match="Column 'c' contains NaN"):
        FARM().fit(frame.assign(c=frame.c.where(frame.c < 2.5)), y)
    with pytest.raises(ValueError, match="Column 0 contains NaN"):
        FARM().fit(da.ma.masked_greater(da.from_array(X), 2.5), y)
    with pytest.raises(ValueError, match="X has 1500 rows but y has 1499"):
        FARM().fit(frame, y[1:])
    with pytest.raises(ValueError, match="X has no rows"):
        FARM().fit(frame[frame.a > 99], y[:0])
    with pytest.raises(ValueError, match="must hold numbers, unlike 'town'"):
        FARM().fit(frame.assign(town="Ayr"), y)
    with pytest.raises(ValueError, match="two-dimensional"):
        FARM().fit(frame.a, y)


def test_without_a_client_or_with_triplets_the_remedy_is_given(data):
    X = da.from_array(data[0])
    with pytest.raises(ValueError, match=r"no Dask client is active.*distributed\.Client"):
        FARM().fit(X, data[1])
    with pytest.raises(ValueError, match=r"fit_triplets runs on one machine.*X\.compute"):
        FARM().fit_triplets(X, [[0, 1, 2]])


def test_local_rows_take_dask_labels(data):
    X, y = data
    labels = dd.from_pandas(pd.Series(y), npartitions=3)
    assert_same(FARM(**QUICK).fit(X, labels), FARM(**QUICK).fit(X, y))
