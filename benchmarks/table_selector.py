"""FARMSelector on the real tables with 50 shuffled columns added, and its false discovery rate."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import farmetric
from benchmarks import command
from benchmarks.real_tables import TARGETS, Split, lightgbm, split

N_SHUFFLED = 50
# Boruta is too slow for the others.
COMPARED = ("titanic", "churn", "hpc_jobs", "concrete", "insurance")
SIMULATION = "simulation"
N_SIMULATED, SIMULATED_ROWS, SIMULATED_COLUMNS, SIMULATED_REAL = 40, 300, 40, 8


def farm(rows: Split, seed: int = 0) -> np.ndarray:
    task = "regression" if rows.is_number else "classification"
    return (
        farmetric.FARMSelector(task=task, random_state=seed, n_jobs=1)
        .fit(rows.X, rows.y)
        .get_support()
    )


def boruta(rows: Split) -> np.ndarray:
    from boruta import BorutaPy

    forest = (RandomForestRegressor if rows.is_number else RandomForestClassifier)(max_depth=5)
    return BorutaPy(forest, "auto", random_state=0).fit(_numbers(rows), rows.y).support_


METHODS = {method.__name__: method for method in (farm, boruta)}


def _numbers(rows: Split) -> np.ndarray:
    """Categories by their sorted codes, and missing values as medians."""
    texts = [name for name in rows.X if rows.X[name].dtype.kind not in "biuf"]
    X = rows.X.assign(**{name: rows.X[name].factorize(sort=True)[0] for name in texts})
    return X.fillna(X.median()).to_numpy(float)


def simulate() -> dict:
    """Standard normal columns, of which the first few add up to a noisy number or its sign."""
    rng, shares, found = np.random.default_rng(1), [], []
    for seed in range(N_SIMULATED):
        X = rng.normal(size=(SIMULATED_ROWS, SIMULATED_COLUMNS))
        y = X[:, :SIMULATED_REAL].sum(axis=1) + 2 * rng.normal(size=len(X))
        kept = farm(Split(X, y if seed % 2 else y > 0, X, y, bool(seed % 2)), seed)
        shares.append(float(kept[SIMULATED_REAL:].sum() / kept.sum()))
        found.append(kept[:SIMULATED_REAL].mean())
    return {"false_shares": shares, "power": float(np.mean(found))}


def measure(dataset, method, folder, results):
    label = {"set": dataset, "method": method}
    if method != "farm" and dataset not in COMPARED:
        return []
    if dataset == SIMULATION:
        return [label | simulate()]
    real = split(dataset, folder, 0)
    rows, width = real.with_shuffled(N_SHUFFLED, 0), real.X.shape[1]
    kept = METHODS[method](rows)
    label |= {"real": width}
    label |= {"real_kept": int(kept[:width].sum()), "noise_kept": int(kept[width:].sum())}
    if kept.any():
        chosen = replace(rows, X=rows.X.loc[:, kept])
        label["ratio"] = chosen.loss(lightgbm(chosen, 0)) / real.loss(lightgbm(real, 0))
    return [label]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*not seen in training|X does not have")
    command.run("table_selector", __doc__, (*TARGETS, SIMULATION), METHODS, measure)
