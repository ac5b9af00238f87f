"""Fits on one machine. Each needs a new process, whose peak memory it reads."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

import farmetric
from benchmarks.datasets import Rows
from benchmarks.isolation import NoResultError
from benchmarks.protocol import nearest_neighbours
from benchmarks.synthetic import Planted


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


def fit(data: Planted) -> dict:
    train = data.train()
    load_kernels(sparse.issparse(train.X))
    model, seconds = _timed(train)
    # The test rows must not count towards the peak.
    row = {"seconds": seconds, "input": _size(train.X), "peak": memory("VmHWM")}
    return summary(model, data) | row | {"error": _error(train, data.test(), model.transform)}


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
            model, seconds = _timed(Rows(X, y))
            return summary(model, data) | {"seconds": seconds, "input": _size(X), "cap": gigabytes}
    raise NoResultError("failed", "the cap is not enforced, or the file fits under it")


def _timed(train: Rows):
    start = time.perf_counter()
    model = farmetric.FARM(random_state=0, verbose=False).fit(train.X, train.y)
    return model, time.perf_counter() - start


def _error(train: Rows, test: Rows, transform) -> float:
    return float(np.mean(nearest_neighbours(train, transform)(test.X) != test.y))


def _size(X) -> float:
    parts = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)
    return sum(part.nbytes for part in parts) / 1e9


def memory(field: str, process: int | str = "self") -> float:
    """In GB."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e9
