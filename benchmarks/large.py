"""Fits on one machine. Each needs a new process, whose peak memory it reads."""

import os
import resource
import signal
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from scipy import sparse

import farmetric
from benchmarks import farm, methods
from benchmarks.datasets import Rows, load
from benchmarks.isolation import Limits, NoResultError
from benchmarks.protocol import nearest_neighbours, split
from benchmarks.synthetic import Planted

CORES = os.cpu_count() or 1
ESTIMATORS = {
    "farm": "FARM",
    "cv": "FARMCV",
    "classifier": "FARMClassifier",
    "selector": "FARMSelector",
}


def load_kernels(is_sparse: bool = False) -> None:
    """Keep imports and compilation out of a timing."""
    train = Planted(300, 20).train()
    X = sparse.csr_array(train.X) if is_sparse else train.X
    farmetric.FARM(random_state=0).fit(X, train.y)


def summary(model, data: Planted | None) -> dict:
    """The columns that a model kept, how many of them were planted, and its last objective."""
    kept = model.get_support(indices=True)
    row = {"status": "done", "kept": len(kept)}
    if data is not None:
        row |= {"found": int(np.sum(kept < data.planted)), "planted": data.planted}
    return row | ({"objective": float(model.history_[-1])} if hasattr(model, "history_") else {})


def fit(data: Planted, name: str = "farm", cap: float = 0) -> dict:
    return _fit(data.train(), data.test, name, cap, data)


def fit_sparse_set(dataset: str, folder: Path | None, name: str) -> dict:
    parts = split(load(dataset, folder, np.float32), 0)
    train, test = (Rows(sparse.csr_array(part.X), part.y) for part in parts)
    del parts
    return _fit(train, lambda: test, name)


def fit_beside_euclid(data: Planted) -> dict:
    """With the errors of the Euclidean distance on all the columns, and on the planted ones."""
    row, train, test = fit(data), data.train(), data.test()
    return row | {
        "euclid": _error(train, test, lambda X: X),
        "oracle": _error(train, test, lambda X: X[:, : data.planted]),
    }


def fit_file(data: Planted, gigabytes: float) -> dict:
    """Fit on a memory map, in a process that may allocate only so much."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "X.npy")
        y = data.train(
            np.lib.format.open_memmap(path, "w+", np.float32, (data.n_rows, data.n_columns))
        ).y
        X = np.load(path, mmap_mode="r")
        load_kernels()
        # Unlike the limit on address space, this one leaves out the pages of mapped files.
        resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 1e9),) * 2)
        try:
            np.empty_like(X)
        except MemoryError:
            model, seconds = _timed("farm", Rows(X, y))
            return summary(model, data) | {"seconds": seconds, "input": _size(X), "cap": gigabytes}
    raise NoResultError("failed", "the cap is not enforced, or the file fits under it")


def fit_peer(data: Planted, name: str, cap: float) -> dict:
    train, test = data.train(), data.test()
    # Threads slow PyLMNN down.
    limits = Limits(cap, "wall", 1 if name == "pylmnn" else CORES)
    double = Rows(train.X.astype(np.float64), train.y)
    result = methods.fit(name, double, 0, limits, rank=farm.DEFAULT_RANK)
    [worker] = psutil.Process().children()
    peak, error = memory("VmHWM", worker.pid), result.error(methods.LABELS[name], test)
    return {"status": "done", "seconds": result.seconds, "peak": peak, "error": error}


def _fit(train: Rows, test, name: str, cap: float = 0, data: Planted | None = None) -> dict:
    """``test`` makes the test rows, which must not count towards the peak."""
    load_kernels(sparse.issparse(train.X))
    before = memory("VmRSS")
    model, seconds = _timed(name, train, cap)
    peak = memory("VmHWM")
    row = {"seconds": seconds, "input": _size(train.X), "peak": peak, "extra": peak - before}
    return summary(model, data) | row | {"error": _error(train, test(), model.transform)}


def _timed(name: str, train: Rows, cap: float = 0):
    def stop(*_):
        raise NoResultError("capped", f"over {cap:.3g} s, {memory('VmHWM'):.2f} GB so far")

    model = getattr(farmetric, ESTIMATORS[name])(random_state=0, verbose=False)
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, cap)
    start = time.perf_counter()
    try:
        return model.fit(train.X, train.y), time.perf_counter() - start
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _error(train: Rows, test: Rows, transform) -> float:
    return float(np.mean(nearest_neighbours(train, transform)(test.X) != test.y))


def _size(X) -> float:
    parts = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)
    return sum(part.nbytes for part in parts) / 1e9


def memory(field: str, process: int | str = "self") -> float:
    """In GB."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e9
