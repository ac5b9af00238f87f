"""How the table estimators' test loss moves with the seed, and with 100 shuffled columns."""

import warnings
from itertools import permutations

import numpy as np

from benchmarks import command
from benchmarks.real_tables import TARGETS, farm, split

METHODS = ("seeds", "shuffled")
N_SEEDS, N_SHUFFLED = 4, 100


def measure(dataset, method, folder, results):
    rows = split(dataset, folder, 0)
    label = {"set": dataset, "method": method}
    if method == "shuffled":
        width, rows = rows.X.shape[1], rows.with_shuffled(N_SHUFFLED, 0)
        model = farm(rows, 0)
        return [
            label
            | {"losses": [rows.loss(model)], "noise_kept": int(model.get_support()[width:].sum())}
        ]
    found, rankings = {"losses": []}, []
    for seed in range(N_SEEDS):
        model = farm(rows, seed)
        found["losses"].append(rows.loss(model))
        rankings.append(model.columns_)
    covered = [
        ((a["importance"] - b["importance"]).abs() <= a["uncertainty"])[a["kept"]].mean()
        for a, b in permutations(rankings, 2)
    ]
    return [label | found | {"covered": float(np.mean(covered))}]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*not seen in training")
    command.run("steadiness", __doc__, TARGETS, METHODS, measure)
