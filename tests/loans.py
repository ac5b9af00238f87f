"""A small table with every kind of column that can be exported, and awkward names and values."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import farmetric
from tests.efforts import current_effort, keeping_all, using

N_TRAIN = 400
# Enough effort for trees to follow a model of this table.
TAUGHT = {"mixtures": 6000, "student_rounds": 45}
DEBTS, TOWN = 'debts "late"', "town's name; --"


@cache
def table():
    rng, n = np.random.default_rng(0), 520
    X = pd.DataFrame(
        {
            "loan_id": [f"L-{7000 + i}" for i in range(n)],
            "income": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(10, 0.5, n).round(2)),
            DEBTS: rng.choice([0, 1, 2, 3, 4, -9], n),
            TOWN: rng.choice(np.array(["O'Fallon", 'Say "hi"', "Åre", "12", "B", None]), n),
            "owner": rng.choice(["Yes", "No"], n),
            "grade": pd.Categorical(rng.choice([*"CBA"], n), [*"CBA"], ordered=True),
            "opened": pd.Timestamp("1968-01-01")
            + pd.to_timedelta(rng.integers(40_000, size=n), "h"),
        }
    )
    X.loc[3, TOWN], X.loc[3, "income"] = "Lonelyville", 987_654.32
    risk = (
        np.where(X[DEBTS] < 0, 3, X[DEBTS]) * 0.6
        - 2 * np.log(X["income"].fillna(10_000) / 22_000)
        + 2 * (X[TOWN] == "O'Fallon")
        - 1.5 * (X["owner"] == "Yes")
        - X["grade"].cat.codes
        + 1.5 * np.sin(X["opened"].dt.day_of_year / 58)
        + (X["opened"].dt.year - 1970) / 2
        + rng.normal(0, 0.4, n)
    )
    return X, {
        "number": 1000 * risk.to_numpy(),
        "two": np.where(risk > 1.5, "bad", "it's good"),
        "three": np.digitize(risk, [-0.5, 1.5]),
    }


@cache
def full(task):
    """Shared by many tests, so none may change it."""
    X, targets = table()
    options = {"special_values": {DEBTS: [-9]}, "random_state": 0, "n_jobs": 1}
    if task == "number":
        return farmetric.FARMRegressor(**options).fit(X[:N_TRAIN], targets[task][:N_TRAIN])
    model = keeping_all(farmetric.FARMClassifier(**options))
    model.fit(X[:N_TRAIN], targets[task][:N_TRAIN])
    del model.effort
    return model


@cache
def small(task):
    with using(replace(current_effort(), **TAUGHT)):
        return farmetric.compact(full(task), None if task == "three" else {DEBTS: 1, "income": -1})


def new_rows():
    return table()[0][N_TRAIN:].copy()


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]
