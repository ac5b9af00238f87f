"""These fixtures serve the tests of the questions and of the scores."""

import numpy as np
import pandas as pd
import pytest

from farmetric import FARMClassifier


@pytest.fixture(scope="session")
def quick():
    """Give a classifier that has little to tune."""
    settings = {"encoding": "plain", "cv": 2, "n_jobs": 1, "random_state": 0}
    return lambda **changes: FARMClassifier(**settings | changes)


@pytest.fixture(scope="session")
def people():
    """Give a raw table and noisy labels, which follow height and colour."""
    rng, n = np.random.default_rng(0), 400
    X = pd.DataFrame(
        {
            "name": [f"p{i}" for i in range(n)],
            "country": "NZ",
            "height": rng.normal(170, 10, n).round(1),
            "colour": rng.choice(["red", "NA", "007"], n),
        }
    )
    y = np.where(X["colour"] == "red", "c", np.where(X["height"] > 170, "a", "b"))
    y[::9] = rng.choice(["a", "b", "c"], len(y[::9]))
    X.loc[::23, "height"] = np.nan
    return X, y


@pytest.fixture(scope="session")
def model(quick, people):
    """Give a model of the first 240 people."""
    X, y = people
    return quick(encoding="piecewise", n_neighbors=12).fit(X[:240], y[:240])
