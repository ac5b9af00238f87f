"""FARMClassifier and FARMRegressor beside the usual models, on eighteen real tables."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.inspection import permutation_importance

from benchmarks import command, real_tables
from benchmarks.real_tables import TARGETS, Split, split

N_SPLITS = 3
METHODS = ("farm", "catboost", "lightgbm", "linear")
COVERAGE = 0.9
IMPORTANCE_ROWS, IMPORTANCE_REPEATS = 2000, 2


def overlap(model, rows: Split) -> float:
    """What its importances share with scikit-learn's permutation importances on test rows."""
    X, y = rows.test[:IMPORTANCE_ROWS], rows.truth[:IMPORTANCE_ROWS]
    # Few test rows get more shuffles, or the reference itself would be mostly noise.
    repeats = int(
        np.clip(IMPORTANCE_REPEATS * IMPORTANCE_ROWS * 20 // X.size, 5 if len(X) < 1000 else 1, 10)
    )
    found = permutation_importance(
        model,
        X,
        y,
        n_repeats=repeats,
        random_state=0,
        scoring=lambda model, X, y: (
            -(replace(rows, test=X, truth=y).loss(model) ** (1 + rows.is_number))
        ),
    )
    rises = found.importances_mean.clip(0)
    return float(np.minimum(rises / rises.sum(), model.feature_importances_).sum())


def measure(dataset, method, folder, results):
    label, found = {"set": dataset, "method": method}, {"losses": [], "coverages": []}
    for seed in range(N_SPLITS):
        rows = split(dataset, folder, seed)
        model = getattr(real_tables, method)(rows, seed)
        found["losses"].append(rows.loss(model))
        if hasattr(model, "predict_interval"):
            lower, upper = model.predict_interval(rows.test, COVERAGE).T
            found["coverages"].append(float(np.mean((lower <= rows.truth) & (rows.truth <= upper))))
        if method == "farm" and not seed:
            label["overlap"] = overlap(model, rows)
    return [label | {"rows": len(rows.y), "columns": rows.X.shape[1]} | found]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*not seen in training|X does not have valid feature names")
    command.run("tables", __doc__, TARGETS, METHODS, measure)
