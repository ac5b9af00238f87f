"""Default FARM beside an older release's. Each has a process of its own, and they take turns."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import farmetric
from benchmarks import farm
from benchmarks.datasets import load
from benchmarks.isolation import ROOT, Limits
from benchmarks.protocol import split

N_SPLITS = 10


def compare(dataset: str, folder: Path | None, older: Path) -> dict:
    """CPU seconds on one thread and test errors, by split. ``older`` holds its ``farmetric``."""
    command = [sys.executable, "-m", "benchmarks.releases", dataset, str(folder or "")]
    sources = {"older_": older.resolve(), "": Path(farmetric.__file__).parents[1]}
    row: dict = {"status": "done"}
    with ExitStack() as running:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
        sides = {
            prefix: running.enter_context(
                subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(source)}, **pipes)
            )
            for prefix, source in sources.items()
        }
        row["release"], _ = (side.stdout.readline().strip() for side in sides.values())
        for seed in range(N_SPLITS):
            for prefix, side in list(sides.items())[:: -1 if seed % 2 else 1]:
                print(seed, file=side.stdin, flush=True)
                for name, value in json.loads(side.stdout.readline()).items():
                    row.setdefault(prefix + name, []).append(value)
    return row


def _serve(dataset: str, folder: str) -> None:
    """Fit the split of each seed that arrives on standard input."""
    rows = load(dataset, Path(folder) if folder else None)
    farm.load_kernels()
    print(farmetric.__version__, flush=True)
    for seed in map(int, sys.stdin):
        train, test = split(rows, seed)
        fit = farm.fit(train, seed, Limits())
        kept = np.count_nonzero(fit.model.weights_)
        outcome = {"times": fit.seconds, "errors": fit.error("FARM_c", test), "kept": int(kept)}
        print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
