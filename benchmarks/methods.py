"""The peers as methods of the protocol."""

from functools import partial

import numpy as np

from benchmarks.datasets import Rows
from benchmarks.isolation import Limits, NoResultError, fit_peer
from benchmarks.protocol import (
    BEST_SCALING,
    Fit,
    Method,
    fit_euclid,
    nearest_neighbours,
    options,
    scaler,
)

LABELS = {
    "dne": "DNE",
    "pylmnn": "PyLMNN",
    "mlpack": "mlpack LMNN",
    "itml": "ITML",
    "scml": "SCML",
    "nca": "NCA",
    "rmlr": "rMLR (ours)",
    "lasso": "LASSO",
    "l1_svm": "ℓ1 SVM",
    "l1_logistic": "ℓ1 LR",
    "relieff": "ReliefF",
}
CLASSIFIERS = ("lasso", "l1_svm", "l1_logistic")

BASELINES = {"euclid": Method(fit_euclid, ("Euclid",)), "euclid_best": BEST_SCALING}
RMLR_SEARCH = [[options(C=[1000, 100, 10_000])], [options(sparsity=[1, 10, 0.1])]]


def peer(name: str, **terms) -> Method:
    """The `Method` for a function of peers.py; ``terms`` are further fields of it."""
    label = LABELS[name]
    variants = (f"{label} + NN", label) if name in CLASSIFIERS else (label,)
    return Method(partial(fit, name), variants, borrows_scaling=True, **terms)


def fit(name: str, train: Rows, seed: int, limits: Limits, standardize=True, **settings) -> Fit:
    """Fit a peer on scaled columns. The scaling is not counted in its time."""
    scale = scaler(train.X, standardize)
    model = fit_peer(name, scale(train.X), train.y, seed, limits, **settings)
    components = model["components"]
    if components.size == 0 or not np.isfinite(components).all():
        raise NoResultError("failed", "the learned map is empty or not finite")
    neighbours = nearest_neighbours(train, lambda X: scale(X) @ components.T)
    label = LABELS[name]
    if name not in CLASSIFIERS:
        return Fit(model["seconds"], {label: neighbours}, model)

    def linear(X):
        return np.argmax(scale(X) @ model["coef"].T + model["intercept"], axis=1)

    return Fit(model["seconds"], {f"{label} + NN": neighbours, label: linear}, model)
