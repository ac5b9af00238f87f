"""Wall time of the self-tuning estimators with their defaults, on every core.

Run this on a quiet machine.
"""

import time

import numpy as np
from sklearn.datasets import make_classification

import farmetric
from benchmarks import command
from benchmarks.datasets import Rows, load

SMALL = "1000x30"
# How many fits are timed.
REPEATS = {SMALL: 3, "usps": 1}
METHODS = ("FARMClassifier", "FARMSelector", "FARMCV")


def small() -> Rows:
    return Rows(*make_classification(1000, 30, n_informative=8, n_classes=3, random_state=0))


def measure(dataset, name, folder, results):
    rows, seconds = small() if dataset == SMALL else load(dataset, folder), []
    model, warm_up = getattr(farmetric, name)(random_state=0, verbose=False), small()[:200]
    model.fit(warm_up.X, warm_up.y)
    for _ in range(REPEATS[dataset]):
        start = time.perf_counter()
        model.fit(rows.X, rows.y)
        seconds.append(time.perf_counter() - start)
    return [{"set": dataset, "method": name, "seconds": float(np.median(seconds))}]


if __name__ == "__main__":
    command.run("tuning", __doc__, REPEATS, METHODS, measure, threads=None)
