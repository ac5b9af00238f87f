"""CPU time of a fit beside the peers' and an older release's; and its growth with the rows.

They take turns, on one thread each. Run this on a quiet machine with Linux.
"""

import argparse
import os
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import command, tabarena
from benchmarks.fresh import gigabytes
from benchmarks.isolation import ROOT
from benchmarks.real_tables import TARGETS, Split, catboost, farm, lightgbm, split

ARENA = tuple(f"TabArena: {name}" for name in tabarena.SETS)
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
    # Unlike getrusage's peak, this one does not carry over from the parent process.
    found["peak"] = gigabytes("VmHWM")
    return found | {"loss": rows.loss(model), "kept": int(model.get_support().sum())}


def seconds(fit, dataset: str, folder: Path | None) -> float:
    _, is_arena, name = dataset.rpartition(": ")
    rows = tabarena.split(name, folder) if is_arena else split(name, folder, 0)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        fit(synthetic(rows.is_number, 100), 0)  # loads the kernels or the library
        start = time.process_time()
        fit(rows, 0)
        return time.process_time() - start


def older_seconds(source: Path, dataset: str, folder: Path | None) -> float:
    """In a process that imports farmetric from ``source``."""
    program = (
        "import pathlib, sys; from benchmarks.table_speed import farm, seconds; "
        "print(seconds(farm, sys.argv[1], pathlib.Path(sys.argv[2])))"
    )
    call = [sys.executable, "-c", program, dataset, str(folder)]
    environment = os.environ | {"PYTHONPATH": str(source.resolve())}
    return float(subprocess.check_output(call, cwd=ROOT, env=environment))


def measure(dataset, method, folder, results, older=None):
    label = {"set": dataset, "method": method}
    if dataset in GROWTH:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return [label | process.submit(grow, *GROWTH[dataset]).result()]
    label["seconds"] = seconds(farm, dataset, folder)
    if older is not None:
        label["older"] = older_seconds(older, dataset, folder)
    peers = () if dataset in ARENA else (catboost, lightgbm)
    return [label | {fit.__name__: seconds(fit, dataset, folder) for fit in peers}]


if __name__ == "__main__":
    own = argparse.ArgumentParser(add_help=False)
    own.add_argument("--older", type=Path, help="the src folder of an older release, to time too")
    timed = partial(measure, older=own.parse_known_args()[0].older)
    sets = (*TARGETS, *ARENA, *GROWTH)
    command.run("table_speed", __doc__, sets, ["farm"], timed, threads=None, parents=[own])
