"""An explanation gives the neighbours their share of the model, and is for the positive class."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from farmetric import FARMClassifier, FARMRegressor, explain
from farmetric.predictor.duplicates import DuplicateVote

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(500, 3)), columns=list("abc"))
AMOUNT = X["a"] + X["b"] + RNG.logistic(size=500)
Y = np.where(AMOUNT > 0, "yes", "no")
NEW = X[400:].reset_index(drop=True)


@pytest.fixture(scope="module")
def model():
    return FARMClassifier(positive="no", random_state=0).fit(X[:400], Y[:400])


def with_share(model, share, twins=None):
    """Return the model with this share of its stack on the neighbours, and the rest on effects."""
    ensemble = model._record.ensemble
    weights = {key: np.zeros_like(each) for key, each in ensemble.stack.weights.items()}
    weights["neighbours"][0] = share
    weights["effects"][0] = 1 - share
    stack = ensemble.stack.with_weights(weights)
    changed = copy(model)
    ensemble = replace(ensemble, stack=stack, duplicate_vote=twins, shifts=())
    changed._set_record(replace(model._record, ensemble=ensemble))
    return changed


def test_the_weights_add_up_to_the_share_of_the_neighbours(model):
    votes = explain(with_share(model, 0.03), NEW).neighbors["vote"]
    assert_allclose(votes.groupby(level=0).sum(), 0.03)


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
@pytest.mark.parametrize("row", [3, 450], ids=["a duplicate", "a new row"])
def test_a_weight_is_how_far_the_estimate_follows_that_neighbours_target(row):
    fitted = FARMRegressor(random_state=0).fit(X[:400], AMOUNT[:400])
    model = with_share(fitted, 0.2, DuplicateVote(3.0, np.ones(400, np.intp)))
    nearest = explain(model, X.loc[[row]]).neighbors.iloc[0]
    target = model._record.target
    raised = replace(target, values=target.values + 0.01 * (np.arange(400) == nearest["id"]))
    changed = copy(model)
    changed._set_record(replace(model._record, target=raised))
    slope = (changed.predict(X.loc[[row]]) - model.predict(X.loc[[row]]))[0] / 0.01
    assert nearest["vote"] == pytest.approx(slope, abs=1e-4)


@pytest.mark.parametrize("fast", [False, True])
def test_contributions_are_for_the_positive_class(model, fast):
    why = explain(model, NEW[:5], fast=fast)
    assert set(why.summary["label"]) == {"no"}
    assert_allclose(
        why.baseline + why.contributions.sum(axis=1), model.predict_proba(NEW[:5])[:, 0]
    )


def test_contributions_are_for_the_positive_one_of_three_classes():
    grades = pd.cut(AMOUNT, [-np.inf, -1, 1, np.inf], labels=["low", "mid", "top"])
    model = FARMClassifier(positive="top", random_state=0).fit(X, grades)
    why = explain(model, NEW[:5] + 0.1)
    assert_allclose(
        why.baseline + why.contributions.sum(axis=1), model.predict_proba(NEW[:5] + 0.1)[:, 2]
    )
