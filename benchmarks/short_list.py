"""How many columns ``max_features="auto"`` keeps of the real tables, and at what cost."""

import time
import warnings

import numpy as np

from benchmarks import command
from benchmarks.real_tables import TARGETS, farm, split

N_SPLITS = 2
MOST_ROWS = 3000


def measure(dataset, method, folder, results):
    lines = []
    for seed in range(N_SPLITS):
        rows = split(dataset, folder, seed, MOST_ROWS)
        start = time.process_time()
        full = farm(rows, seed)
        middle = time.process_time()
        short = farm(rows, seed, max_features="auto")
        lines.append(
            {
                "columns": rows.X.shape[1],
                "kept": full.get_support().sum(),
                "estimate": full.n_sufficient_features_,
                "short": short.get_support().sum(),
                "time_ratio": (time.process_time() - middle) / (middle - start),
                "loss_ratio": rows.loss(short) / rows.loss(full),
            }
        )
    means = {key: float(np.mean([line[key] for line in lines])) for key in lines[0]}
    worst = max(line["loss_ratio"] for line in lines)
    return [{"set": dataset, "method": method} | means | {"worst": worst}]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    command.run("short_list", __doc__, TARGETS, ["farm"], measure)
