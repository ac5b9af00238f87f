"""Table 3 and Figure 3: eight larger sets; tune on 40/30, refit on both, test on the last 30%.

Run this on a quiet machine.
"""

from benchmarks import command, farm
from benchmarks.datasets import load
from benchmarks.isolation import Limits
from benchmarks.methods import BASELINES, peer
from benchmarks.protocol import compare, split

SETS = ("waveform", "spambase", "optdigits", "coil20", "usps", "mnist", "reut8", "aloi")
# The peers are too slow for the others.
COMPARED = SETS[:5]
LIMITS = Limits(cap=80)
# FARM's default rank, which lets more of the peers finish.
RANK = {"rank": farm.DEFAULT_RANK}

METHODS = BASELINES | {
    "farm_default": farm.DEFAULT,
    "farm": farm.method(search=farm.TABLE3_SEARCH, tuned_on="FARM_c"),
    "pylmnn": peer("pylmnn", settings=RANK),
    "itml": peer("itml", settings={"max_iter": 100}),
    "scml": peer("scml"),
    "nca": peer("nca", settings=RANK),
}


def measure(dataset, name, folder, results, methods=METHODS):
    if methods[name].borrows_scaling and dataset not in COMPARED:
        return []
    rows = load(dataset, folder)
    train, test = split(rows, 0)
    tuning = [split(train, 0, share=4 / 7)]
    return compare(dataset, name, methods[name], rows, tuning, [(train, test)], LIMITS, results)


if __name__ == "__main__":
    command.run("table3", __doc__, SETS, METHODS, measure)
