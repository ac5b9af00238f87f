"""The tests of the plots share these tables and fitted models."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from farmetric import FARM, FARMCV, FARMClassifier, FARMSelector

NAMES = ["$x$", "<script>", "_x", r"$\frac{$", "noise"]


@pytest.fixture(scope="session")
def small():
    """Four columns each mark one class, more or less clearly, and the fifth is noise."""
    codes = np.arange(120) % 4
    X = np.random.default_rng(0).normal(size=(120, 5))
    X[:, :4] += np.eye(4)[codes] * [4, 3, 4, 3]
    return pd.DataFrame(X, columns=NAMES), np.array(NAMES)[codes]


@pytest.fixture(scope="session")
def models(small):
    common = {"random_state": 0, "n_jobs": 1}
    estimators = [
        FARM(**common),
        FARMCV(cv=2, **common),
        FARMClassifier(encoding="piecewise", cv=5, **common),
        FARMSelector(encoding="plain", n_resamples=2, max_features=3, **common),
    ]
    return {type(estimator).__name__: estimator.fit(*small) for estimator in estimators}


@pytest.fixture(scope="session")
def wide():
    """Use 5,000 columns with long names that differ in the middle, and 30 classes."""
    rng = np.random.default_rng(0)
    codes = np.arange(120) % 30
    X = rng.normal(size=(120, 5000))
    X[:, :60] += 2 * rng.normal(size=(30, 60))[codes]
    names = [f"a very long name of sensor {i}, just as the plant exports it" for i in range(5000)]
    X = pd.DataFrame(X, columns=names)
    y = [f"a long name of a class, number {i}" for i in codes]
    return FARM(0, n_components=8, n_targets=2, random_state=0, n_jobs=1).fit(X, y), X, y


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()
