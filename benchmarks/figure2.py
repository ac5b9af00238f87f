"""Figure 2: weights and their path when the classes are k-means clusters of five columns."""

import json

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans

import farmetric
from benchmarks import command, farm
from benchmarks.datasets import Rows
from benchmarks.isolation import Limits
from benchmarks.methods import RMLR_SEARCH, peer
from benchmarks.protocol import folds, options, split, tune

# The paper's columns 5, 9, 21, 29 and 37, which it counts from one.
RELEVANT = [4, 8, 20, 28, 36]
LIMITS = Limits(cap=30)

METHODS = {
    "lasso": peer("lasso", search=[[options(alpha=[0.001, 0.01, 0.03, 0.1])]], tuned_on="LASSO"),
    "rmlr": peer("rmlr", search=RMLR_SEARCH),
    "farm": farm.method(variants=["FARM_c"], search=[[farm.PENALTY]]),
}
LABELS = {"truth": "True impact", "farm": "FARM", "rmlr": "rMLR (ours)", "lasso": "LASSO"}


def synthetic() -> Rows:
    """500 rows of 50 normal columns. The paper gives no ranges for their means and spreads."""
    random = np.random.default_rng(100)
    X = random.normal(random.uniform(-5, 5, 50), random.uniform(0, 5, 50), (500, 50))
    return Rows(X, KMeans(10, n_init=10, random_state=100).fit_predict(X[:, RELEVANT]))


def true_impact(X: np.ndarray) -> np.ndarray:
    """For each column, the mean change in the clustering's distances when it is left out."""
    impact, distances = np.zeros(X.shape[1]), pdist(X[:, RELEVANT])
    for column in RELEVANT:
        others = [each for each in RELEVANT if each != column]
        impact[column] = np.mean(distances - pdist(X[:, others]))
    return impact


def measure(dataset, name, folder, results):
    rows = synthetic()
    train, test = split(rows, 0)
    label = {"set": dataset, "method": name}
    if name == "truth":
        return [label | {"weights": true_impact(rows.X).tolist()}]
    if name == "farm_path":
        return [
            label | {"weight_alpha": each.weight_alpha_, "weights": _importances(each)}
            for each in farmetric.FARM(random_state=0, n_jobs=1).path(train.X, train.y)
        ]
    variant = METHODS[name].variants[-1]
    settings = tune(METHODS[name], folds(train), LIMITS)[variant]
    fit = METHODS[name].fit(train, 0, LIMITS, **settings)
    row = {"variant": variant, "error": fit.error(variant, test), "note": json.dumps(settings)}
    if name == "lasso":
        row["weights"] = np.linalg.norm(fit.model["coef"], axis=0).tolist()
    elif name == "rmlr":
        components = fit.model["components"]
        row["weights"] = np.linalg.norm(components.T @ components, axis=0).tolist()
    elif name == "farm":
        row["weights"] = _importances(fit.model)
    return [label | row]


def _importances(model) -> list[float]:
    return model.feature_importances_.tolist()


if __name__ == "__main__":
    command.run("figure2", __doc__, ["synthetic"], ["truth", *METHODS, "farm_path"], measure)
