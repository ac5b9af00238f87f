"""The test error of `FARMCV` beside that of untuned `FARM`, and the columns that each keeps."""

import warnings

import numpy as np

from benchmarks import command, table1
from benchmarks.datasets import load
from benchmarks.protocol import nearest_neighbours, split
from farmetric import FARM, FARMCV

SETS = (*table1.SETS, "madelon", "tox_171")
N_SPLITS = 8
METHODS = {"untuned": FARM, "tuned": FARMCV}


def measure(dataset, method, folder, results):
    rows = load(dataset, folder)
    errors = []
    kept = []
    for seed in range(N_SPLITS):
        train, test = split(rows, seed)
        model = METHODS[method](random_state=seed, n_jobs=1).fit(train.X, train.y)
        errors.append(np.mean(nearest_neighbours(train, model.transform)(test.X) != test.y))
        kept.append(model.get_support().mean())
    means = {"error": float(np.mean(errors)), "kept": float(np.mean(kept))}
    return [{"set": dataset, "method": method} | means]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    command.run("tuning", __doc__, SETS, METHODS, measure)
