"""`FARM`'s time and memory against rows and columns, on files, sparse input and a cluster.

Run this on a quiet machine with Linux.
"""

from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import get_context

from benchmarks import command, large
from benchmarks.isolation import NoResultError, peer_python
from benchmarks.synthetic import Counts, Planted, Rare

PEERS = ("pylmnn", "nca")
WORKERS = {"one_worker": 1, "two_workers": 2}
# Seconds for a peer, and for an estimator on the large sparse set.
PEER_CAP = 10
SPARSE_CAP = 300
# GB that the process may allocate while it fits on the file.
MEMORY_CAP = 1.0

# Within a series, the sets ascend in size.
ROWS = {f"rows_{n}": Planted(n) for n in (2000, 10_000, 30_000, 100_000, 300_000, 1_000_000)}
COLUMNS = {f"columns_{d}": Planted(200, d, n_classes=4) for d in (500, 5000, 50_000)}
ON_CLUSTER = ("rows_30000", "rows_300000")
FILE = Planted(300_000, 1000)
SPARSE = Counts(50_000, 50_000, n_classes=4, planted=20)
CLASSES = {
    "many_classes": Planted(100_000, 128, n_classes=1000, spread=3),
    "rare_class": Rare(50_000, planted=11),
}
SETS = (*ROWS, *COLUMNS, "file", "basehock", "sparse", *CLASSES)


def job(dataset, name, folder):
    """The call that measures a method on a set, or None where the pair is not of interest."""
    if dataset in ON_CLUSTER and name in WORKERS:
        return partial(_on_cluster, ROWS[dataset], WORKERS[name])
    if (data := (ROWS | COLUMNS).get(dataset)) and name in PEERS:
        return partial(large.fit_peer, data, name, PEER_CAP)
    if dataset == "basehock" and name in large.ESTIMATORS:
        return partial(large.fit_sparse_set, dataset, folder, name)
    if dataset == "sparse" and name in large.ESTIMATORS:
        return partial(large.fit, SPARSE, name, SPARSE_CAP)
    if name != "farm":
        return None
    if dataset == "file":
        return partial(large.fit_file, FILE, MEMORY_CAP)
    if dataset in CLASSES:
        return partial(large.fit_beside_euclid, CLASSES[dataset])
    return partial(large.fit, data)


def measure(dataset, name, folder, results):
    if (call := job(dataset, name, folder)) is None:
        return []
    pair = {"set": dataset, "method": name}
    if name in PEERS:
        series = list(ROWS if dataset in ROWS else COLUMNS)
        smaller = series[: series.index(dataset)]
        if any(r["status"] != "done" for r in results.rows(method=name) if r["set"] in smaller):
            return [pair | {"status": "not tried"}]
        peer_python()  # the first use installs the peers, which no job should wait for
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        try:
            return [pair | process.submit(_outcome, call).result()]
        except BrokenProcessPool:
            return [pair | {"status": "failed", "note": "the process died"}]


def _outcome(call) -> dict:
    try:
        return call()
    except NoResultError as error:
        return {"status": error.status, "note": str(error)}
    except MemoryError:
        return {"status": "failed", "note": "out of memory"}


def _on_cluster(data, n_workers) -> dict:
    # Dask must not weigh on the memory of the other jobs.
    from benchmarks import cluster

    return cluster.fit(data, n_workers)


if __name__ == "__main__":
    names = (*large.ESTIMATORS, *PEERS, *WORKERS)
    command.run("scaling", __doc__, SETS, names, measure, threads=None)
