import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import farmetric
from farmetric.search.index import ApproximateIndex, Index
from tests.long_rows import QUICK, inputs, orders, rmse

_rng = np.random.default_rng(0)
SHAPES = {
    "round": _rng.normal(size=(6200, 9)),
    "clustered": 50 * _rng.normal(size=(30, 4))[_rng.integers(30, size=6200)]
    + _rng.normal(size=(6200, 4)),
    "tied": _rng.integers(3, size=(6200, 3)),
    "line": _rng.lognormal(size=(6200, 1)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_nearly_all_true_neighbours_are_found_at_their_true_distances(shape, monkeypatch):
    monkeypatch.setattr(ApproximateIndex, "max_exact_rows", 1000)
    points, queries = np.split(SHAPES[shape].astype(np.float32), [6000])
    eligible = _rng.permutation(6000)[:5500]
    index, exact = ApproximateIndex(points, eligible), Index(points, eligible)
    distances, neighbours = index.nearest(queries, 48)
    assert np.mean(distances <= exact.nearest(queries, 48)[0][:, -1:] + 1e-5) >= 0.98
    assert_allclose(distances, exact.distances(queries, neighbours), atol=1e-4)
    assert np.isin(neighbours, eligible).all()
    assert (
        index.nearest(points[eligible[:50]], 5, exclude=eligible[:50])[1] != eligible[:50, None]
    ).all()
    mask = points[:, 0] > np.quantile(points[:, 0], 0.6)
    assert_array_equal(
        index.restricted_to(mask).nearest(queries, 5), exact.restricted_to(mask).nearest(queries, 5)
    )
    assert len(pickle.dumps(index)) < 1.1 * (points.nbytes + eligible.nbytes)


@pytest.mark.slow
def test_a_model_of_many_rows_uses_it_and_loses_nothing(monkeypatch):
    train, new = orders(1500), orders(300, 1)
    exact = farmetric.FARMRegressor(trees=False, **QUICK).fit(inputs(train), train["cost"])
    model, loss = pickle.loads(pickle.dumps(exact)), rmse(exact, new)
    monkeypatch.setattr(ApproximateIndex, "max_exact_rows", 1000)
    assert rmse(model, new) == pytest.approx(loss, 0.005)
    assert model._record.neighbourhood.index._inverted_index is not None
    assert farmetric.similar(model, ids=train.index[5])["id"].equals(
        farmetric.similar(exact, ids=train.index[5])["id"]
    )
