from collections import Counter

import numpy as np
from distributed import get_task_stream
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from farmetric import FARMCV, FARMSelector

X = np.random.default_rng(0).normal(size=(150, 5))
y = X[:, 1] + X[:, 3] > 0


def spread(client, model):
    """A copy fitted through the cluster, and how many of its tasks each worker ran."""
    with get_task_stream(client) as stream, parallel_config("dask"):
        fitted = clone(model).fit(X, y)
    return fitted, Counter(task["worker"] for task in stream.data if "run_task" in task["key"])


def test_folds_run_on_the_workers(client):
    model = FARMCV(cv=4, random_state=0)
    remote, calls = spread(client, model)
    assert (len(calls), calls.total()) == (2, 4)
    assert_allclose(remote.path_["score"], model.fit(X, y).path_["score"])
    assert_allclose(remote.components_, model.components_)


def test_resamples_run_on_the_workers(client):
    model = FARMSelector(n_resamples=6, encoding="plain", random_state=0)
    remote, calls = spread(client, model)
    # The resamples, and for each of three folds the effects and two metrics.
    assert (len(calls), calls.total()) == (2, 6 + 3 * 3)
    assert_array_equal(remote.frequencies_, model.fit(X, y).frequencies_)
    assert list(remote.get_support(indices=True)) == [1, 3]
