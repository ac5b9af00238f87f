"""Figure 1: the learned matrices when 48 columns of noise are added."""

from dataclasses import replace

import numpy as np

from benchmarks import command, farm
from benchmarks.datasets import Rows, load
from benchmarks.isolation import Limits
from benchmarks.methods import BASELINES, RMLR_SEARCH, peer
from benchmarks.protocol import Fit, compare, folds, scaler, split

SETS = ("autompg", "segment", "mfeat_fourier")
N_NOISE = 48
N_SPLITS = 5
LIMITS = Limits(cap=30)

METHODS = {
    "euclid_clean": BASELINES["euclid"],
    "euclid": BASELINES["euclid"],
    "farm_default": farm.DEFAULT,
    "farm": farm.method(variants=["FARM_c"], search=[[farm.PENALTY]]),
    "rmlr": peer("rmlr", search=RMLR_SEARCH),
    "dne": peer("dne"),
    "pylmnn": peer("pylmnn"),
    "itml": peer("itml", settings={"max_iter": 100}),
}
LABELS = {
    "euclid_clean": "Euclid, no noise",
    "euclid": "Euclid",
    "farm": "FARM, tuned",
    "farm_default": "FARM, untuned",
    "rmlr": "rMLR (ours)",
    "pylmnn": "PyLMNN",
    "itml": "ITML",
    "dne": "DNE",
}


def with_noise(rows: Rows) -> Rows:
    noise = np.random.default_rng(0).standard_normal((len(rows), N_NOISE))
    return Rows(np.hstack([rows.X, noise]), rows.y)


def standardized(train: Rows, test: Rows) -> tuple[Rows, Rows]:
    """Z-scores for every method, so that all the matrices are in the same units."""
    scale = scaler(train.X, standardize=True)
    return Rows(scale(train.X), train.y), Rows(scale(test.X), test.y)


def matrix_of(fit: Fit) -> np.ndarray:
    if isinstance(fit.model, dict):
        return fit.model["components"].T @ fit.model["components"]
    return fit.model.set_params(variant="combined").get_mahalanobis_matrix()


def shades(matrix: np.ndarray) -> str:
    """Absolute values as sixteen shades of grey, a hexadecimal digit each."""
    levels = np.rint(15 * np.abs(matrix) / (np.abs(matrix).max() or 1)).astype(int)
    return "".join(f"{level:x}" for level in levels.ravel())


def measure(dataset, name, folder, results):
    rows = load(dataset, folder)
    if name != "euclid_clean":
        rows = with_noise(rows)
    fits = []

    def fit(*arguments, **settings):
        fits.append(METHODS[name].fit(*arguments, **settings))
        return fits[-1]

    method = replace(METHODS[name], fit=fit, borrows_scaling=False)
    splits = [standardized(*split(rows, seed)) for seed in range(N_SPLITS)]
    (row,) = compare(dataset, name, method, rows, folds(splits[0][0]), splits, LIMITS, results)
    if row["status"] == "done" and fits[-1].model is not None:
        matrices = [matrix_of(each) for each in fits[-N_SPLITS:]]  # the earlier fits were tuning
        row["noise_dropped"] = [int(np.sum(np.diag(each)[-N_NOISE:] == 0)) for each in matrices]
        row["matrix"] = shades(matrices[0])
    return [row]


if __name__ == "__main__":
    command.run("figure1", __doc__, SETS, METHODS, measure)
