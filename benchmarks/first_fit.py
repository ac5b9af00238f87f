"""The wall time of a first fit, which compiles its kernels, and of a later one in a new process.

Run this on a quiet machine.
"""

import os
import subprocess
import sys
import tempfile

import numpy as np

from benchmarks import command

ESTIMATORS = ("FARM", "FARMClassifier")
N_TURNS = 3
PROGRAM = """
import sys, time, farmetric, sklearn.datasets
model = getattr(farmetric, sys.argv[1])(random_state=0)
X, y = sklearn.datasets.load_wine(return_X_y=True)
start = time.perf_counter()
model.fit(X, y)
print(time.perf_counter() - start)
"""


def _seconds(estimator: str, cache: str) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    arguments = [sys.executable, "-c", PROGRAM, estimator]
    return float(subprocess.run(arguments, env=environment, check=True, capture_output=True).stdout)


def measure(dataset, method, folder, results):
    turns = []
    for _ in range(N_TURNS):
        with tempfile.TemporaryDirectory() as cache:
            turns.append([_seconds(method, cache), _seconds(method, cache)])
    first, later = np.median(turns, axis=0).tolist()
    return [{"set": dataset, "method": method, "first": first, "later": later}]


if __name__ == "__main__":
    command.run("first_fit", __doc__, ["wine"], ESTIMATORS, measure, threads=None)
