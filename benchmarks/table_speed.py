"""CPU time of a fit beside CatBoost's, turn about on one thread each; and its growth with the rows.

Run this on a quiet machine with Linux.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import command
from benchmarks.real_tables import TARGETS, Split, catboost, farm, split

N_COLUMNS, N_REAL, TEST_ROWS = 50, 10, 5000
GROWTH = {
    f"{task}, {n} rows": (task == "numbers", n)
    for task in ("classes", "numbers")
    for n in (10_000, 100_000, 1_000_000)
}


def synthetic(is_number: bool, n_rows: int) -> Split:
    """Eight of the columns act in a sum, and two through their product."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows + TEST_ROWS, N_COLUMNS), np.float32)
    y = X[:, 2:N_REAL].sum(axis=1) / 2 + X[:, 0] * X[:, 1] + rng.standard_normal(len(X))
    X, y = pd.DataFrame(X, copy=False), y if is_number else (y > 0).astype(int)
    return Split(X[TEST_ROWS:], y[TEST_ROWS:], X[:TEST_ROWS], y[:TEST_ROWS], is_number)


def grow(is_number: bool, n_rows: int) -> dict:
    """On every core, in a process of its own."""
    farm(synthetic(is_number, 300), 0)
    rows = synthetic(is_number, n_rows)
    start, cpu = time.perf_counter(), time.process_time()
    model = farm(rows, 0, n_jobs=None)
    found = {"wall": time.perf_counter() - start, "seconds": time.process_time() - cpu}
    found["peak"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return found | {"loss": rows.loss(model), "kept": int(model.get_support().sum())}


def measure(dataset, method, folder, results):
    label = {"set": dataset, "method": method}
    if dataset in GROWTH:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return [label | process.submit(grow, *GROWTH[dataset]).result()]
    rows = split(dataset, folder, 0)
    with threadpool_limits(1):
        for name, fit in ("seconds", farm), ("catboost", catboost):
            if dataset == next(iter(TARGETS)):
                fit(rows, 0)  # loads the kernels and the library
            start = time.process_time()
            fit(rows, 0)
            label[name] = time.process_time() - start
    return [label]


if __name__ == "__main__":
    command.run("table_speed", __doc__, (*TARGETS, *GROWTH), ["farm"], measure, threads=None)
