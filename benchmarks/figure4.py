"""Figure 4: FARM's objective after each step, on the training rows of the first split."""

from benchmarks import command, farm
from benchmarks.datasets import load
from benchmarks.isolation import Limits
from benchmarks.protocol import split

SETS = ("autompg", "german", "mfeat_fourier", "segment")
METHODS = {"farm_fixed": {"remine": False}, "farm_default": {}}


def measure(dataset, name, folder, results):
    train, _ = split(load(dataset, folder), 0)
    model = farm.fit(train, 0, Limits(), **METHODS[name]).model
    history = [float(value) for value in model.history_]
    return [{"set": dataset, "method": name, "rounds": model.n_iter_, "history": history}]


if __name__ == "__main__":
    command.run("figure4", __doc__, SETS, METHODS, measure)
