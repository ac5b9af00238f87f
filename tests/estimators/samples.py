"""Make small tables whose right answer is known, and estimators with quick settings."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from farmetric import FARMCV, FARMClassifier, FARMSelector
from farmetric.predictor.fitting.rows.folds import automatic_splits
from tests.efforts import current_effort, using

QUICK = {
    FARMCV: {},
    FARMClassifier: {"encoding": "plain", "cv": 2},
    FARMSelector: {"encoding": "plain", "n_resamples": 3},
}


def quick(kind, **settings):
    return kind(**{"random_state": 0, "n_jobs": 1} | QUICK.get(kind, {"cv": 2}) | settings)


@contextmanager
def short_tuning(strengths, n_folds=2):
    """Use few folds and penalties, for tests that fit many times and are not about tuning."""

    def folds(codes, rng):
        return automatic_splits(codes, rng, count=2)[:n_folds]

    with pytest.MonkeyPatch.context() as patch, using(replace(current_effort(), folds=2)):
        patch.setattr("farmetric.table_metric.penalty_search.STRENGTHS", strengths)
        patch.setattr("farmetric.estimators.farm_cv.automatic_splits", folds)
        yield


def two_of(n_columns, n_rows=150, seed=0):
    """Columns 1 and 4 decide the class together, and the others are noise."""
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return X, (X[:, 1] + X[:, 4] > 0).astype(int)


def mixed_frame(n_rows=300, seed=0):
    """Return a column of each kind. ``dose`` and ``clinic`` decide the class together."""
    rng = np.random.default_rng(seed)
    dose = rng.normal(size=n_rows)
    clinic = rng.choice(["north", "south", "NA"], n_rows)
    words = ["felt", "well", "after", "the", "visit", "slept", "badly", "today"]
    frame = pd.DataFrame({
        "patient_id": rng.permutation(n_rows) + 1000,
        "dose": np.where(rng.random(n_rows) < 0.04, np.nan, dose),
        "clinic": clinic,
        "ward": pd.Categorical(rng.choice(["a", "b", "c", None], n_rows)),
        "insured": rng.random(n_rows) < 0.5,
        "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D"),
        "height": rng.normal(170, 10, n_rows),
        "country": "NZ",
        "remark": [" ".join(rng.choice(words, 7)) for _ in range(n_rows)],
    })  # fmt: skip
    return frame, np.where(dose + np.where(clinic == "south", 1, -0.6) > 0, "ill", "well")


def seeded(kind, **settings):
    return kind(random_state=0, n_jobs=1, **settings)


def linear(n_rows, seed=0, noise=1.0):
    """``a`` and ``b`` make the target, and three columns are noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=["a", "b", "n0", "n1", "n2"])
    return X, (3 * X["a"] + X["b"]).to_numpy() + noise * rng.normal(size=n_rows)


def held(model, X, y):
    """Return the share of the rows inside their 90% range."""
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))
