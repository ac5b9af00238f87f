"""Tables 1 and 2: twelve small sets, 30 splits of 70/30, tuned on the first training rows."""

from benchmarks import command, farm
from benchmarks.datasets import load
from benchmarks.isolation import Limits
from benchmarks.methods import BASELINES, RMLR_SEARCH, peer
from benchmarks.protocol import compare, folds, options, split

SETS = (
    "hayes_roth",
    "glass",
    "liver_disorders",
    "autompg",
    "fourclass",
    "house_votes",
    "sonar",
    "german",
    "clean1",
    "segment",
    "mfeat_karhunen",
    "mfeat_fourier",
)
N_SPLITS = 30
LIMITS = Limits(cap=20)
BUDGET = 10
LONG_BUDGET = 20
COSTS = [[options(C=[1, 0.1, 0.01])]]

METHODS = BASELINES | {
    "farm_default": farm.DEFAULT,
    "farm": farm.method(search=farm.TABLE1_SEARCH),
    "farm_fixed": farm.method(" fixed", search=farm.TABLE1_SEARCH, settings={"remine": False}),
    "lasso": peer("lasso", search=[[options(alpha=[0.001, 0.01, 0.03, 0.1])]]),
    "l1_svm": peer("l1_svm", search=COSTS, budget=LONG_BUDGET),
    "l1_logistic": peer("l1_logistic", search=COSTS, budget=LONG_BUDGET),
    "pylmnn": peer("pylmnn", budget=LONG_BUDGET),
    "mlpack": peer("mlpack", budget=BUDGET),
    "itml": peer("itml", settings={"max_iter": 100}, budget=BUDGET),
    "scml": peer("scml", budget=BUDGET),
    "nca": peer("nca", budget=BUDGET),
    "rmlr": peer("rmlr", search=RMLR_SEARCH, budget=LONG_BUDGET),
    "relieff": peer("relieff", budget=BUDGET),
}


def measure(dataset, name, folder, results, methods=METHODS):
    rows = load(dataset, folder)
    tuning = folds(split(rows, 0)[0])
    splits = (split(rows, seed) for seed in range(N_SPLITS))
    return compare(dataset, name, methods[name], rows, tuning, splits, LIMITS, results)


if __name__ == "__main__":
    command.run("table1", __doc__, SETS, METHODS, measure)
