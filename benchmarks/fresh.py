"""Measurements that need a process of their own: peak memory (on Linux) and compilation."""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

import farmetric
from benchmarks.datasets import Rows
from benchmarks.isolation import ROOT
from benchmarks.protocol import nearest_neighbours


def large_fit(train: Rows, test: Rows) -> dict:
    """Time, error and extra memory of a default fit, and the time of one product with X."""
    with tempfile.TemporaryDirectory() as folder:
        _save(folder, train=train, test=test)
        return _in_new_process("large", folder)


def first_fits(train: Rows) -> dict:
    """Seconds spent compiling by a first fit with an empty cache, and by the next process."""
    with tempfile.TemporaryDirectory() as folder:
        _save(folder, train=train)
        cache = str(Path(folder, "cache"))
        first, later = (_in_new_process("first", folder, NUMBA_CACHE_DIR=cache) for _ in range(2))
    return first | {"later_seconds": later["seconds"], "later_compiling": later["compiling"]}


def _save(folder: str, **parts: Rows) -> None:
    for name, rows in parts.items():
        np.save(Path(folder, f"{name}_X.npy"), rows.X)
        np.save(Path(folder, f"{name}_y.npy"), rows.y)


def _read(folder: str, name: str) -> Rows:
    return Rows(np.load(Path(folder, f"{name}_X.npy")), np.load(Path(folder, f"{name}_y.npy")))


def _in_new_process(job: str, folder: str, **environment: str) -> dict:
    command = [sys.executable, "-m", "benchmarks.fresh", job, folder]
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | environment)
    return {"status": "done"} | json.loads(output)


def _timed_fit(train: Rows):
    model = farmetric.FARM(random_state=0, n_jobs=os.cpu_count())
    start = time.perf_counter()
    model.fit(train.X, train.y)
    return model, time.perf_counter() - start


def gigabytes(field: str) -> float:
    lines = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(lines[field].split()[0]) * 1024 / 1e9


def _large(folder: str) -> dict:
    train = _read(folder, "train")
    _timed_fit(train[:500])  # loads the kernels
    before = gigabytes("VmRSS")
    model, seconds = _timed_fit(train)
    extra = gigabytes("VmHWM") - before

    square = np.random.default_rng(0).standard_normal(2 * train.X.shape[1:], dtype=np.float32)
    products = timeit.repeat(lambda: train.X @ square, number=1, repeat=7)
    test = _read(folder, "test")
    error = np.mean(nearest_neighbours(train, model.transform)(test.X) != test.y)
    return {"seconds": seconds, "error": error, "product": np.median(products), "gigabytes": extra}


def _first(folder: str) -> dict:
    from numba.core.event import install_timer

    compiling = []
    with install_timer("numba:compile", compiling.append):
        _, seconds = _timed_fit(_read(folder, "train"))
    return {"seconds": seconds, "compiling": float(sum(compiling))}


if __name__ == "__main__":
    print(json.dumps({"large": _large, "first": _first}[sys.argv[1]](sys.argv[2])))
