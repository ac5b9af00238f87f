"""Several labels a row are refused, by every function that takes a target."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import farmetric
from farmetric import (
    FARM,
    FARMCV,
    FARMAdapter,
    FARMClassifier,
    FARMMetric,
    FARMRegressor,
    FARMSelector,
)

X = np.random.default_rng(0).normal(size=(60, 4))
TAGS = [["billing"], ["billing", "refund"]] * 30
REFUSAL = "y holds a list of values in row .*Multilabel data is not supported"
FORMS = {
    "Series": pd.Series(TAGS),
    "list": TAGS,
    "equal lengths": [["a", "b"], ["a", "c"]] * 30,
    "tuples": pd.Series(map(tuple, TAGS)),
    "sets": list(map(set, TAGS)),
    "arrays": pd.Series(map(np.array, TAGS)),
    "frame": pd.DataFrame({"tags": TAGS}),
    "Polars": pl.Series(TAGS),
    "one list among words": pd.Series(["a", "b"] * 29 + ["a", ["a", "b"]]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "estimator",
    [FARM, FARMCV, FARMAdapter, FARMClassifier, FARMMetric, FARMRegressor, FARMSelector],
)
def test_every_fit_refuses_lists(estimator, form):
    with pytest.raises(ValueError, match=REFUSAL):
        estimator().fit(X, FORMS[form])


def test_a_fitted_model_refuses_lists():
    model = FARMClassifier(random_state=0).fit(X, np.where(X[:, 0] + X[:, 1] > 0, "a", "b"))
    for call in model.score, model.add_rows, lambda *rows: farmetric.evaluate(model, *rows):
        with pytest.raises(ValueError, match=REFUSAL):
            call(X, pd.Series(TAGS))


def test_lists_as_groups_are_refused():
    with pytest.raises(ValueError, match="groups must hold one name or number a row"):
        FARMClassifier().fit(X, X[:, 0] > 0, groups=pd.Series(TAGS))
