"""Comparables: the mean absolute error of the indicated value, over that of the model."""

import warnings

import numpy as np

import farmetric
from benchmarks import command, real_tables, tabarena

FIAT = "Another-Dataset-on-used-Fiat-500"
SETS = ("ames_kaggle", FIAT, "diamonds", "california")
N_SEEDS = 3


def split(dataset, folder, seed):
    if dataset == FIAT:
        return tabarena.split(dataset, folder, fold=seed)
    return real_tables.split(dataset, folder, seed)


def trial(rows, seed):
    model = real_tables.farm(rows, seed)
    model_error = np.abs(model.predict(rows.test) - rows.truth).mean()
    comparables = farmetric.similar(model, rows.test, adjust=True)

    def error_ratio(column):
        values = (comparables[column] * comparables["weight"]).groupby(level=0).sum()
        return float(np.abs(values - rows.truth).mean() / model_error)

    errors = np.abs(comparables["adjusted"] - rows.truth[comparables.index])
    is_poor = comparables["poor"].to_numpy()
    return {
        "unadjusted": error_ratio("label"),
        "adjusted": error_ratio("adjusted"),
        "poor": float(is_poor.mean()),
        "poor_error": float(errors[is_poor].mean() / errors[~is_poor].mean()),
    }


def measure(dataset, method, folder, results):
    with warnings.catch_warnings(action="ignore"):
        trials = [trial(split(dataset, folder, seed), seed) for seed in range(N_SEEDS)]
    figures = {name: [each[name] for each in trials] for name in trials[0]}
    return [{"set": dataset, "method": method, **figures}]


if __name__ == "__main__":
    command.run("comparables", __doc__, SETS, ("farm",), measure)
