"""How closely compact models and fast reasons follow the full model on the real tables."""

import warnings

import numpy as np

import farmetric
from benchmarks import command
from benchmarks.real_tables import TARGETS, farm, split

SEEDS, EXPLAINED = (0, 1, 2), 30


def measure(dataset, method, folder, results):
    seed = int(method.removeprefix("seed "))
    rows = split(dataset, folder, seed)
    with warnings.catch_warnings(action="ignore"):
        full = farm(rows, seed)
        small = farmetric.compact(full)
        found = {"r2": small.fidelity_["r2"], "ratio": rows.loss(small) / rows.loss(full)}
        if rows.is_number:
            lower, upper = small.predict_interval(rows.test).T
            found["coverage"] = np.mean((lower <= rows.truth) & (rows.truth <= upper))
        sampled, fast = (
            farmetric.explain(full, rows.test[:EXPLAINED], fast=x).contributions.to_numpy()
            for x in (False, True)
        )
    found["reasons"] = np.linalg.norm(fast - sampled) / np.linalg.norm(sampled)
    return [{"set": dataset, "method": method} | found]


if __name__ == "__main__":
    command.run("compact", __doc__, TARGETS, [f"seed {seed}" for seed in SEEDS], measure)
