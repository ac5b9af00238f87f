"""Default FARMSelector beside the usual selectors: the noise that each keeps, and 3-NN after it."""

import time

import numpy as np

import farmetric
from benchmarks import command
from benchmarks.datasets import Rows, load
from benchmarks.farm import load_kernels
from benchmarks.isolation import Limits, NoResultError, fit_peer
from benchmarks.protocol import Split, fit_euclid, scaler, split

NOISY = ("autompg", "house_votes", "german", "segment")
WIDE = ("madelon", "tox_171", "basehock")
SETS = (*NOISY, "planted", *WIDE)
N_NOISE = 100
LIMITS = Limits(cap=120)
PEERS = {
    "k_best": {},
    "l1_logistic": {"costs": (0.003, 0.01, 0.03, 0.1, 0.3)},
    "boruta": {"n_trees": 100, "depth": 7, "n_rounds": 25},
    "relieff": {},
}
METHODS = ("farm", "all", *PEERS)


def planted(n_rows: int, seed: int) -> Rows:
    """Of 100 columns, three act in a sum and two only through their product."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 100))
    score = X[:, :3].sum(axis=1) + 2 * X[:, 3] * X[:, 4] + 0.5 * rng.standard_normal(n_rows)
    return Rows(X, (score > 0).astype(int))


def task(dataset: str, folder) -> tuple[Split, np.ndarray]:
    """The training and test rows, and a mask of the columns that are not known to be noise."""
    if dataset == "planted":
        return (planted(3000, 0), planted(1000, 1)), np.arange(100) < 5
    rows = load(dataset, folder)
    real = np.ones(rows.X.shape[1], dtype=bool)
    if dataset in NOISY:
        noise = np.random.default_rng(0).standard_normal((len(rows), N_NOISE))
        rows, real = Rows(np.hstack([rows.X, noise]), rows.y), np.pad(real, (0, N_NOISE))
    elif dataset == "madelon":
        # The relevant columns are mixtures of five factors, and the rest are independent.
        real = (np.abs(np.corrcoef(rows.X.T)) > 0.5).sum(axis=0) > 1
    return split(rows, 0), real


def select(name: str, train: Rows) -> tuple[float, np.ndarray]:
    """The seconds that a method takes, and the columns that it keeps."""
    if name == "farm":
        load_kernels()
        start = time.process_time()
        model = farmetric.FARMSelector(random_state=0, n_jobs=1).fit(train.X, train.y)
        return time.process_time() - start, model.get_support(indices=True)
    if name == "all":
        return 0.0, np.arange(train.X.shape[1])
    scaled = scaler(train.X, standardize=True)(train.X)
    fit = fit_peer(f"rank_{name}", scaled, train.y, 0, LIMITS, **PEERS[name])
    return fit["seconds"], fit["order"][: fit["count"]]


def error_after(columns: np.ndarray, train: Rows, test: Rows) -> float:
    """Of 3-NN on these columns; with none, of the commonest class."""
    if not len(columns):
        return float(np.mean(test.y != np.bincount(train.y).argmax()))
    fit = fit_euclid(Rows(train.X[:, columns], train.y), 0, LIMITS)
    return fit.error("Euclid", Rows(test.X[:, columns], test.y))


def measure(dataset, name, folder, results):
    if dataset == "basehock" and name in PEERS:
        return []
    (train, test), real = task(dataset, folder)
    label = {"set": dataset, "method": name}
    try:
        seconds, columns = select(name, train)
    except NoResultError as error:
        return [label | {"status": error.status, "note": str(error)}]
    error, kept = error_after(columns, train, test), real[columns]
    counts = {"real": int(real.sum()), "real_kept": int(kept.sum()), "noise_kept": int(sum(~kept))}
    return [label | {"status": "done", "error": error, "seconds": seconds} | counts]


if __name__ == "__main__":
    command.run("selector", __doc__, SETS, METHODS, measure)
