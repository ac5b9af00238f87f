"""Table 3: eight larger sets. A split tunes on 40/30, refits on both, and tests on the last 30%."""

import json

import numpy as np

from benchmarks import command, farm
from benchmarks.datasets import load
from benchmarks.isolation import Limits
from benchmarks.methods import BASELINES
from benchmarks.protocol import compare, split

SETS = ("waveform", "spambase", "optdigits", "coil20", "usps", "mnist", "reut8", "aloi")
N_SPLITS = dict.fromkeys(SETS, 5) | {"aloi": 1}

METHODS = {
    "euclid": BASELINES["euclid"],
    "farm_default": farm.DEFAULT,
    "farm": farm.method(search=farm.TABLE3_SEARCH, tuned_on="FARM_c"),
}


def measure(dataset, name, folder, results, methods=METHODS):
    rows = load(dataset, folder, np.float32)
    by_split = []
    for seed in range(N_SPLITS.get(dataset, 1)):
        train, test = split(rows, seed)
        tuning = [split(train, seed, share=4 / 7)]
        method = methods[name]
        by_split.append(
            compare(dataset, name, method, rows, tuning, [(train, test)], Limits(), results)
        )
    return [_pooled(lines) for lines in zip(*by_split, strict=True)]


def _pooled(lines: tuple[dict, ...]) -> dict:
    """Merge one variant's splits, and list the settings that each chose."""
    errors = [line["error"] for line in lines]
    return lines[0] | {
        "error": float(np.mean(errors)),
        "errors": errors,
        "seconds": float(np.median([line["seconds"] for line in lines])),
        "note": json.dumps([json.loads(line["note"]) for line in lines]),
    }


if __name__ == "__main__":
    command.run("table3", __doc__, SETS, METHODS, measure)
