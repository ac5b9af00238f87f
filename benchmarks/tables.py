"""FARMClassifier and FARMRegressor beside the usual models, on eighteen real tables."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.inspection import permutation_importance

from benchmarks import command, real_tables
from benchmarks.real_tables import MOST_ROWS, NUMBERS, TARGETS, Split, split

N_SPLITS = 3
# These are also run once with all their training rows.
WHOLE = ("adult", "bank_marketing")
SETS = (*TARGETS, *(f"{name}, all rows" for name in WHOLE))
METHODS = ("farm", "catboost", "lightgbm", "forest", "linear", "knn", "quantiles")
COVERAGE = 0.9
IMPORTANCE_ROWS, IMPORTANCE_REPEATS = 2000, 2


def quantile_ranges(rows: Split, seed: int) -> np.ndarray:
    """LightGBM's quantile regression, conformally corrected on a quarter of the training rows."""
    cut, tail = len(rows.y) * 3 // 4, (1 - COVERAGE) / 2
    part = replace(rows, X=rows.X[:cut], y=rows.y[:cut])
    ends = [
        real_tables.lightgbm(part, seed, objective="quantile", alpha=a) for a in (tail, 1 - tail)
    ]
    lower, upper = (end.predict(rows.X[cut:]) for end in ends)
    misses = np.sort(np.maximum(lower - rows.y[cut:], rows.y[cut:] - upper))
    margin = misses[int(np.ceil(COVERAGE * (len(misses) + 1))) - 1]
    return np.column_stack(
        [ends[0].predict(rows.test) - margin, ends[1].predict(rows.test) + margin]
    )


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
    name, _, whole = dataset.partition(",")
    label = {"set": dataset, "method": method}
    if (method in ("knn", "quantiles") and name not in NUMBERS) or (
        whole and method not in METHODS[:2]
    ):
        return [label | {"status": "not tried"}]
    found = {"losses": [], "coverages": [], "widths": []}
    for seed in range(1 if whole else N_SPLITS):
        rows = split(name, folder, seed, None if whole else MOST_ROWS)
        if method == "quantiles":
            ranges = quantile_ranges(rows, seed)
        else:
            model = getattr(real_tables, method)(rows, seed)
            found["losses"].append(rows.loss(model))
            ranges = (
                model.predict_interval(rows.test, COVERAGE)
                if hasattr(model, "predict_interval")
                else None
            )
        if ranges is not None:
            found["coverages"].append(
                float(np.mean((ranges[:, 0] <= rows.truth) & (rows.truth <= ranges[:, 1])))
            )
            found["widths"].append(float(np.mean(ranges[:, 1] - ranges[:, 0])))
        if method == "farm" and not (seed or whole):
            label["overlap"] = overlap(model, rows)
    return [label | {"status": "done", "rows": len(rows.y), "columns": rows.X.shape[1]} | found]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*not seen in training|X does not have valid feature names")
    command.run("tables", __doc__, SETS, METHODS, measure)
