"""Wall time of a command on two rows, turn about with a bare import of pandas and PyArrow."""

import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import farmetric
from benchmarks import command
from benchmarks.embeddings import find

TARGETS = {"telco_churn": "Churn", "ames_kaggle": "SalePrice", "banking77": "label"}
COMMANDS, N_TURNS, MOST_ROWS = ("predict", "similar", "explain"), 7, 5000


def _seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def measure(dataset, method, folder, results):
    frame = pd.read_parquet(find(folder, f"tables/{dataset}.parquet")).sample(
        frac=1, random_state=0
    )
    compileall.compile_dir(Path(farmetric.__file__).parent, quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as scratch:
        table, new, model = (Path(scratch, name) for name in ("t.csv", "new.csv", "m.farm"))
        frame[2 : 2 + MOST_ROWS].to_csv(table, index=False)
        frame[:2].to_csv(new, index=False)
        fit = _seconds("-m", "farmetric", "fit", table, "--target", TARGETS[dataset], "-o", model)
        runs = {name: ("-m", "farmetric", name, model, new) for name in COMMANDS}
        add = "-m", "farmetric", "add", "--store-only"
        runs["add"] = *add, model, new, "-o", Path(scratch, "more.farm")
        runs["import"] = "-c", "import pandas, pyarrow"
        turns = [[_seconds(*arguments) for arguments in runs.values()] for _ in range(N_TURNS)]
    medians = dict(zip(runs, np.median(turns, axis=0).tolist(), strict=True))
    return [{"set": dataset, "method": method, "fit": fit} | medians]


if __name__ == "__main__":
    command.run("startup", __doc__, TARGETS, ["farm"], measure, threads=None)
