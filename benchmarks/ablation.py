"""What each way of learning the distance adds to the table model, on the eighteen real tables."""

import warnings

from benchmarks import command
from benchmarks.real_tables import CLASSES, TARGETS, farm, split
from benchmarks.tables import N_SPLITS

# Values of the predictors' parameter `metric`. The benchmark `tables` measures its default.
METHODS = ("triplets", "likelihood", "euclidean")


def measure(dataset, method, folder, results):
    label = {"set": dataset, "method": method}
    if dataset not in CLASSES and method != "euclidean":
        # Triplets need classes, so the likelihood is a number's default.
        return [label]
    losses = []
    for seed in range(N_SPLITS):
        rows = split(dataset, folder, seed)
        losses.append(rows.loss(farm(rows, seed, metric=method)))
    return [label | {"losses": losses}]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*not seen in training")
    command.run("ablation", __doc__, TARGETS, METHODS, measure)
