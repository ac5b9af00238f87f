"""``max_features="auto"`` keeps the fewest columns that do as well as all."""

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric import FARMCV, FARMClassifier, FARMMetric, FARMRegressor, FARMSelector


@pytest.fixture(scope="module")
def redundant():
    """Give two causes, and three noisy copies of each, which every test of an effect passes."""
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(500, 2))
    copies = np.tile(causes, 3) + rng.normal(size=(500, 6))
    X = pd.DataFrame(np.hstack([causes, copies]), columns=list("abcdefgh"))
    return X, causes.sum(axis=1) + 0.5 * rng.normal(size=500)


@pytest.mark.parametrize("kind", [FARMRegressor, FARMClassifier, FARMSelector])
def test_columns_that_only_repeat_others_are_dropped(redundant, kind):
    X, y = redundant
    y = y > 0 if kind is FARMClassifier else y
    settings = {"n_resamples": 2} if kind is FARMSelector else {}
    model = kind(max_features="auto", random_state=0, **settings).fit(X, y)
    assert model.columns_.query("kept").index.tolist() == ["a", "b"]


def test_a_default_fit_keeps_all_and_says_how_few_would_do(redundant, tmp_path):
    model = FARMRegressor(random_state=0).fit(*redundant)
    assert model.get_support().all()
    assert 2 <= model.n_sufficient_features_ <= 4
    farmetric.save(model, tmp_path / "m.farm")
    assert (
        farmetric.load(tmp_path / "m.farm").n_sufficient_features_ == model.n_sufficient_features_
    )


def test_columns_that_each_add_something_all_stay():
    X = np.random.default_rng(0).normal(size=(300, 5))
    model = FARMRegressor(max_features="auto", random_state=0).fit(X, X.sum(axis=1))
    assert model.get_support().all()
    assert model.n_sufficient_features_ == 5


@pytest.mark.parametrize("kind", [FARMCV, FARMMetric])
def test_a_metric_alone_takes_only_a_number(redundant, kind):
    X, y = redundant
    with pytest.raises(ValueError, match="takes only a number as --max-features"):
        kind(max_features="auto").fit(X, y > 0)
