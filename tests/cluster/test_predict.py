import cloudpickle
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from farmetric import FARMClassifier, FARMRegressor
from farmetric.cluster import map_rows

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"size": _rng.normal(size=120), "town": _rng.choice(["Ayr", "Oban"], 120)},
    pd.Index(np.arange(120) * 2, name="house"),
)
PRICES = TABLE["size"] + (TABLE["town"] == "Ayr")
QUICK = {"cv": 2, "n_jobs": 1, "random_state": 0}


@pytest.fixture
def frame():
    """The first of its partitions is empty."""
    whole = dd.from_pandas(TABLE.reset_index(), npartitions=3)
    return whole[whole["house"] >= 80].map_partitions(pd.DataFrame.set_index, "house")


def test_classes_are_predicted_on_the_workers(client, frame):
    model = FARMClassifier(**QUICK).fit(TABLE, np.where(PRICES > 0.5, "dear", "cheap"))
    labels, probabilities = model.predict(frame), model.predict_proba(frame)
    assert (labels.npartitions, list(probabilities.columns)) == (3, ["cheap", "dear"])
    assert labels.compute().to_dict() == dict(
        zip(TABLE.index[40:], model.predict(TABLE[40:]), strict=True)
    )
    assert_allclose(probabilities.compute(), model.predict_proba(TABLE[40:]), atol=1e-5)


def test_numbers_are_estimated_by_the_model_as_it_was(client, frame):
    model = FARMRegressor(**QUICK).fit(TABLE, PRICES)
    estimates, ranges = model.predict(frame), model.predict_interval(frame, 0.5)
    expected = model.predict(TABLE[40:]), model.predict_interval(TABLE[40:], 0.5)
    X = TABLE[["size"]].to_numpy()
    model.fit(X, -PRICES)
    assert_allclose(frame.assign(price=estimates).compute()["price"], expected[0], atol=1e-5)
    assert_allclose(ranges[["lower", "upper"]].compute(), expected[1], atol=1e-5)
    assert_allclose(model.predict(da.from_array(X, 50)).compute(), model.predict(X), atol=1e-5)


def test_only_one_task_carries_the_model():
    weights = np.random.default_rng(0).random(100_000)
    lazy = map_rows(dd.from_pandas(TABLE, 8), lambda part: weights[: len(part)], float, "weight")
    sizes = [len(cloudpickle.dumps(task)) for task in lazy.optimize().__dask_graph__().values()]
    assert weights.nbytes < sum(sizes) < 2 * weights.nbytes


def test_an_unfitted_model_is_refused_at_once(frame):
    for method in FARMClassifier().predict, FARMClassifier().predict_proba, FARMRegressor().predict:
        with pytest.raises(NotFittedError):
            method(frame)
