"""Stability selection by `FARMMetric` and by the lasso: its false picks, and its repeatability."""

import warnings

import numpy as np
from sklearn.linear_model import MultiTaskLasso
from sklearn.preprocessing import scale

from benchmarks import command
from benchmarks.datasets import Rows, load
from benchmarks.protocol import split
from farmetric import FARMMetric
from farmetric.table_metric.stability import StabilitySelector, cluster_columns

N_RESAMPLES = 20
# Planted tables by their rows, columns, useful columns, and the size of a correlated block.
PLANTED = {
    "wide": (120, 1000, 10, 1),
    "correlated": (120, 1000, 10, 5),
    "narrow": (300, 40, 8, 1),
    "pure_noise": (120, 500, 0, 1),
}
N_PLANTED_DRAWS = 10
REAL = ("tox_171", "madelon", "spambase", "sonar")
N_REAL_SPLITS = 3


def farm(rows: Rows, seed: int, leaders: np.ndarray) -> np.ndarray:
    """Return a mask of the stable columns."""
    model = FARMMetric(n_resamples=N_RESAMPLES, task="classification", random_state=seed, n_jobs=1)
    return model.fit(rows.X, rows.y).columns_["stable"].to_numpy()


def lasso(rows: Rows, seed: int, leaders: np.ndarray) -> np.ndarray:
    """Do the same with the first clusters to enter the path of an ℓ2,1 lasso, at the same bound."""
    selector = StabilitySelector()
    n_clusters = len(np.unique(leaders))
    n_picks = int((selector.max_false_picks * (2 * selector.min_frequency - 1) * n_clusters) ** 0.5)
    counts = np.zeros(len(leaders))
    for pair in range(N_RESAMPLES // 2):
        for half in split(rows, 1000 * seed + pair, share=0.5):
            counts[_first_clusters(half, leaders, n_picks)] += 1
    return counts[leaders] / N_RESAMPLES >= selector.min_frequency


def _first_clusters(rows: Rows, leaders: np.ndarray, count: int) -> np.ndarray:
    """Weaken the penalty until so many clusters have entered, and return the strongest."""
    X = np.asfortranarray(scale(rows.X))
    indicators = scale(np.eye(rows.y.max() + 1)[rows.y], with_std=False)
    largest_alpha = np.linalg.norm(X.T @ indicators, axis=1).max() / len(X)
    model = MultiTaskLasso(fit_intercept=False, warm_start=True, tol=1e-2)
    for alpha in largest_alpha * np.geomspace(0.9, 0.01, 20):
        coefficients = model.set_params(alpha=alpha).fit(X, indicators).coef_
        sizes = np.bincount(leaders, (coefficients**2).sum(axis=0), len(leaders))
        if np.count_nonzero(sizes) >= count:
            break
    strongest = np.argsort(-sizes)[:count]
    return strongest[sizes[strongest] > 0]


METHODS = {"farm": farm, "lasso": lasso}


def leaders_of(rows: Rows) -> np.ndarray:
    width = rows.X.shape[1]
    return cluster_columns(scale(rows.X), np.arange(width), width)


def planted(dataset: str, select) -> dict:
    """The first blocks of columns differ by class, by one standard deviation each."""
    n_rows, n_columns, n_useful, block = PLANTED[dataset]
    false_picks = []
    found = []
    for seed in range(N_PLANTED_DRAWS):
        rng = np.random.default_rng(seed)
        y = np.arange(n_rows) % 2
        factors = rng.normal(size=(n_rows, n_columns // block))
        factors[:, :n_useful] += y[:, None]
        X = np.repeat(factors, block, axis=1) + 0.4 * rng.normal(size=(n_rows, n_columns))
        rows = Rows(X, y)
        is_picked = select(rows, seed, leaders_of(rows)).reshape(-1, block).any(axis=1)
        false_picks.append(int(is_picked[n_useful:].sum()))
        found.append(int(is_picked[:n_useful].sum()))
    return {"useful": n_useful, "found": float(np.mean(found)), "false_picks": false_picks}


def on_disjoint_halves(rows: Rows, select) -> dict:
    """Count each half's picks, and those with a column that the other half picked too."""
    picks = []
    shared = []
    for seed in range(N_REAL_SPLITS):
        halves = split(rows, seed, 0.5)
        leaders = [leaders_of(half) for half in halves]
        masks = [select(half, seed, own) for half, own in zip(halves, leaders, strict=True)]
        for half_leaders, is_picked in zip(leaders, masks, strict=True):
            picks.append(len(set(half_leaders[is_picked])))
            shared.append(len(set(half_leaders[masks[0] & masks[1]])))
    return {"picks": float(np.mean(picks)), "shared": float(np.mean(shared))}


def measure(dataset, method, folder, results):
    label = {"set": dataset, "method": method}
    if dataset in PLANTED:
        return [label | planted(dataset, METHODS[method])]
    return [label | on_disjoint_halves(load(dataset, folder), METHODS[method])]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    command.run("stability", __doc__, (*PLANTED, *REAL), METHODS, measure)
