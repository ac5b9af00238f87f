"""Figure 3: the wall time of untuned `FARM` and of its peers, each on two cores.

Run this on a quiet machine.
"""

from itertools import repeat

from benchmarks import command, farm, table3
from benchmarks.datasets import load
from benchmarks.isolation import Limits
from benchmarks.methods import peer
from benchmarks.protocol import compare, split

# The peers are too slow for the others.
SETS = table3.SETS[:5]
LIMITS = Limits(cap=30, clock="wall", threads=2)
# FARM's default rank, which lets more of the peers finish.
RANK = {"rank": farm.DEFAULT_RANK}

METHODS = {
    "farm_default": farm.DEFAULT,
    "pylmnn": peer("pylmnn", settings=RANK | {"n_jobs": LIMITS.threads}),
    "itml": peer("itml", settings={"max_iter": 100}),
    "scml": peer("scml"),
    "nca": peer("nca", settings=RANK),
}
# The time is the median of so many seeds, and otherwise that of one.
N_SEEDS = {"farm_default": 9, "pylmnn": 3}


def measure(dataset, name, folder, results):
    rows = load(dataset, folder)
    train, test = split(rows, 0)
    tuning = [split(train, 0, share=4 / 7)]
    splits = repeat((train, test), N_SEEDS.get(name, 1))
    return compare(dataset, name, METHODS[name], rows, tuning, splits, LIMITS, results)


if __name__ == "__main__":
    command.run("figure3", __doc__, SETS, METHODS, measure)
