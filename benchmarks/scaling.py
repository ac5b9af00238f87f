"""`FARM`'s time and memory against rows and columns, on files, sparse input and a cluster.

Run this on a quiet machine with Linux.
"""

from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import get_context

from benchmarks import command, large
from benchmarks.isolation import NoResultError
from benchmarks.synthetic import Counts, Planted, Product, Rare

WORKERS = {"two_workers": 2}
# GB that the process may allocate while it fits on the file.
MEMORY_CAP = 1.0

ROWS = {f"rows_{n}": Planted(n) for n in (2000, 30_000, 100_000, 300_000, 1_000_000)}
COLUMNS = {f"columns_{d}": Planted(200, d, n_classes=4) for d in (5000, 50_000)}
ON_CLUSTER = ("rows_100000", "rows_1000000")
FILE = Planted(300_000, 1000)
SPARSE = Counts(50_000, 50_000, n_classes=4, planted=20)
CLASSES = {
    "many_classes": Planted(100_000, 128, n_classes=1000, spread=3),
    "rare_class": Rare(50_000, planted=11),
    "interaction": Product(2000, 1000, n_classes=2, planted=2),
}
IN_MEMORY = ROWS | COLUMNS | {"sparse": SPARSE} | CLASSES
SETS = (*IN_MEMORY, "file")


def job(dataset, name):
    """The call that measures a method on a set, or None where the pair is not of interest."""
    if dataset in ON_CLUSTER and name in WORKERS:
        return partial(_on_cluster, ROWS[dataset], WORKERS[name])
    if name != "farm":
        return None
    if dataset == "file":
        return partial(large.fit_file, FILE, MEMORY_CAP)
    return partial(large.fit, IN_MEMORY[dataset])


def measure(dataset, name, folder, results):
    if (call := job(dataset, name)) is None:
        return []
    pair = {"set": dataset, "method": name}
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
    command.run("scaling", __doc__, SETS, ("farm", *WORKERS), measure, threads=None)
