"""Ranges and probabilities on rows that are harder than shuffled ones, beside MAPIE's."""

import warnings
from dataclasses import replace

import numpy as np

import farmetric
from benchmarks import command
from benchmarks.conditions import CONDITIONS, Case
from benchmarks.real_tables import coder, lightgbm
from farmetric.predictor.targets.classes.measures import class_scores

SETS = tuple(f"{name}: {table}" for name, each in CONDITIONS.items() for table in each[2])
METHODS = ("farm", "lightgbm")
COVERAGE = 0.9


def n_seeds(condition: str) -> int:
    """A model of a few rows is mostly luck, and quick. A series has three cuts."""
    return 8 if condition[0].isdigit() else 3 if "later rows" in condition else 5


def farm(case: Case, seed: int):
    rows, cut = case.rows, len(case.rows.y) - case.n_added
    kind = farmetric.FARMRegressor if rows.is_number else farmetric.FARMClassifier
    model = kind(random_state=seed, n_jobs=1).fit(rows.X[:cut], rows.y[:cut], **case.given)
    if case.n_added:
        model.add_rows(rows.X[cut:], rows.y[cut:])
    return model, model.predict_interval(rows.test, COVERAGE) if rows.is_number else None


def mapie(case: Case, seed: int):
    """LightGBM's defaults on all the rows, with CV+ on five folds that respect what is given."""
    from lightgbm import LGBMRegressor
    from mapie.regression import CrossConformalRegressor, SplitConformalRegressor
    from sklearn.model_selection import GroupKFold, KFold

    rows = case.rows
    dates = {x: lambda X, x=x: X[x].astype("int64") for x in rows.X if rows.X[x].dtype.kind == "M"}
    rows = replace(rows, X=rows.X.assign(**dates), test=rows.test.assign(**dates))
    model, coded = lightgbm(rows, seed), coder(rows)
    if not rows.is_number:
        return model, None, rows
    trees, X = LGBMRegressor(n_jobs=1, verbose=-1, random_state=seed), coded(rows.X)
    if "time" in case.given:
        cut = len(X) * 4 // 5
        ranges = SplitConformalRegressor(trees.fit(X[:cut], rows.y[:cut]), COVERAGE)
        ranges.conformalize(X[cut:], rows.y[cut:])
    else:
        groups = case.given.get("groups")
        folds = KFold(5, shuffle=True, random_state=seed) if groups is None else GroupKFold(5)
        ranges = CrossConformalRegressor(trees, COVERAGE, cv=folds).fit_conformalize(
            X, rows.y, groups
        )
    return model, ranges.predict_interval(coded(rows.test))[1][:, :, 0], rows


def measure(dataset, method, folder, results):
    condition, table = dataset.split(": ")
    make, arguments, _ = CONDITIONS[condition]
    found = {"losses": [], "held": [], "widths": [], "calibration": []}
    for seed in range(n_seeds(condition)):
        case = make(table, folder, seed, *arguments)
        if len(np.unique(case.rows.y)) < 2:
            continue
        with warnings.catch_warnings(action="ignore"):
            model, ends, rows = (
                (*farm(case, seed), case.rows) if method == "farm" else mapie(case, seed)
            )
            found["losses"].append(rows.loss(model))
            if rows.is_number:
                lower, upper = ends.T
                found["held"].append(float(np.mean((lower <= rows.truth) & (rows.truth <= upper))))
                found["widths"].append(float(np.mean(upper - lower)))
            else:
                scores = class_scores(
                    model.predict_proba(rows.test), rows.truth, 1, np.ones(len(rows.truth))
                )
                found["calibration"].append(scores["calibration_error"])
    return [{"set": dataset, "method": method} | found]


if __name__ == "__main__":
    command.run("coverage", __doc__, SETS, METHODS, measure)
