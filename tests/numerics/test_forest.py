import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose

from farmetric.numerics.threads import SERIAL, UNCOMPILED
from farmetric.numerics.trees.boosting import boost, read_trees
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.parts.trees.target_statistics import cross_fit
from farmetric.predictor.targets import Numbers

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 5)).round(1).astype("f")
SIGNAL = X[:, 0] * X[:, 1] + (X[:, 2] > 0.3)


@pytest.mark.parametrize("pool", [SERIAL, UNCOMPILED], ids=["compiled", "plain"])
@pytest.mark.parametrize(
    ("settings", "y"),
    [
        ({"objective": "l2"}, SIGNAL),
        ({"objective": "binary"}, SIGNAL > 0),
        ({"objective": "multiclass", "num_class": 3}, np.digitize(SIGNAL, [0, 1])),
        ({"objective": "l2", "min_data_in_leaf": 500}, SIGNAL),
    ],
    ids=["number", "two", "three", "one leaf"],
)
def test_the_arrays_predict_as_lightgbm_does(settings, y, pool):
    settings = settings | {"verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X[:600], y[:600]), 20)
    forest = Forest(5, settings.get("num_class", 1), **read_trees(booster.model_to_string()))
    theirs = booster.predict(X, raw_score=True, num_threads=1).reshape(900, -1)
    assert_allclose(forest.predict(X, pool), theirs, atol=1e-12)
    assert_allclose(forest.predict(X[:9], pool), theirs[:9], atol=1e-12)


def test_boosting_keeps_only_the_rounds_that_help_held_out_rows():
    def rounds(y):
        train, held_out = ((X[cut], y[cut, None], np.ones(450)) for cut in np.s_[:450, 450:])
        return len(boost("identity", 60, 0, train, held_out)["roots"])

    assert rounds(np.random.default_rng(1).normal(size=900)) < 10
    assert rounds(SIGNAL) > 50


def test_no_row_of_a_rare_category_sees_its_own_target():
    rng = np.random.default_rng(0)
    levels, y = rng.integers(1000, size=(3000, 1)), rng.normal(size=3000)
    target = Numbers.of(y, np.ones(3000))
    statistics, own = cross_fit(levels, 0, 1000, target, np.arange(len(levels)), rng)
    assert abs(np.corrcoef(own[:, 0], y)[0, 1]) < 0.06
    assert np.corrcoef(statistics.transform(levels)[:, 0], y)[0, 1] > 0.4
    # A row's count leaves it out, as a new row's does.
    assert_allclose(own[:, 1], statistics.transform(levels)[:, 1] - 1)
    assert_allclose(statistics.transform(np.array([[-1]])), [[target.outputs.mean(), 0]])
