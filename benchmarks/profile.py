"""Where the time of a default fit goes, on one thread, beside what the machine can do.

Run this on a quiet machine.
"""

import time
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

import farmetric
from benchmarks import command
from benchmarks.datasets import load
from benchmarks.farm import load_kernels
from benchmarks.protocol import split
from farmetric.objective import kernels, mining, shard

SETS = ("segment", "optdigits", "usps", "mnist")


def _product(pool, rows, matrix, out=None):
    return 2 * rows.size * matrix.shape[1]


def _distances(rows, squares, anchors, others, out):
    return others.size * rows[0].nbytes


def _gradient(rows, anchors, others, slopes, out):
    return np.count_nonzero(slopes) * rows[0].nbytes


def _mining(queries, points, requests, pool):
    return 2 * len(queries) * points.size


# For each function: its part of the profile, and its work in flops or in bytes of rows visited.
WATCHED = [
    (shard, "_project", "products", _product),
    (shard, "_project_back", "products", _product),
    (kernels, "weighted_distances", "pairs", _distances),
    (kernels, "ramp_loss", "pairs", lambda *_: 0),
    (kernels, "add_residuals", "pairs", _gradient),
    (kernels, "add_squared_differences", "pairs", _gradient),
    (mining, "near", "mining", _mining),
]


def profiled_fit(train) -> dict:
    totals = Counter()

    def watch(function, part, work):
        def timed(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            totals[part] += time.perf_counter() - start
            totals[f"{part}_work"] += float(work(*arguments))
            return result

        return timed

    with ExitStack() as patches:
        for module, name, *rest in WATCHED:
            patches.enter_context(patch.object(module, name, watch(getattr(module, name), *rest)))
        start = time.perf_counter()
        farmetric.FARM(random_state=0, n_jobs=1).fit(train.X, train.y)
        return {"seconds": time.perf_counter() - start} | totals


def machine() -> dict:
    """The best rates of a large float32 product, and of gathering random rows of 256 bytes."""
    square, rows = np.ones((1024, 1024), np.float32), np.ones((12_500, 64), np.float32)
    order, out = np.random.default_rng(0).permutation(len(rows)), np.empty_like(rows)

    def least(job):
        times = []
        for _ in range(10):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
        return min(times)

    return {
        "machine_flops": 2 * 1024**3 / least(lambda: square @ square),
        "machine_bytes": rows.nbytes / least(lambda: rows.take(order, 0, out, "clip")),
    }


def measure(dataset, name, folder, results):
    load_kernels()
    train, _ = split(load(dataset, folder, np.float32), 0)
    runs = [profiled_fit(train) for _ in range(1 if dataset == "mnist" else 3)]
    fastest = min(runs, key=lambda run: run["seconds"])
    return [{"set": dataset, "method": name} | fastest | machine()]


if __name__ == "__main__":
    command.run("profile", __doc__, SETS, ["farm"], measure)
