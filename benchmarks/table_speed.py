"""CPU time of a fit beside the peers'. They take turns, on one thread each.

Run this on a quiet machine.
"""

import time
import warnings
from dataclasses import replace

from benchmarks import command
from benchmarks.real_tables import TARGETS, catboost, farm, lightgbm, split

# A fit to so few rows shows the time that does not depend on them.
SHORT_ROWS = 200


def measure(dataset, method, folder, results):
    rows, found = split(dataset, folder, 0), {}
    for fit in farm, catboost, lightgbm:
        with warnings.catch_warnings(action="ignore"):
            fit(
                replace(rows, X=rows.X[:150], y=rows.y[:150]), 0
            )  # loads the kernels or the library
            if fit is farm:
                start = time.process_time()
                fit(replace(rows, X=rows.X[:SHORT_ROWS], y=rows.y[:SHORT_ROWS]), 0)
                found["short"] = time.process_time() - start
            start = time.process_time()
            fit(rows, 0)
            found[fit.__name__] = time.process_time() - start
    return [{"set": dataset, "method": method} | found]


if __name__ == "__main__":
    command.run("table_speed", __doc__, TARGETS, ["farm"], measure)
