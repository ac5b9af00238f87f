"""A faulty loss or penalty of the user's is refused. Sound ones are tested with the built-ins."""

import numpy as np
import pytest

from farmetric import FARM, Loss, Penalty
from tests import reference

X, Y = reference.planted(90)


def loss(function):
    return type("Mine", (Loss,), {"value_and_slope": staticmethod(function)})()


def penalty(value, prox):
    return type("Mine", (Penalty,), {"value": staticmethod(value), "prox": staticmethod(prox)})()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda m: np.exp(-m), "two finite arrays"),
        (lambda m: (np.exp(-m).sum(), -np.exp(-m)), "two finite arrays"),
        (lambda m: (m * np.nan, m), "two finite arrays"),
        (lambda m: (np.exp(-m), np.exp(-m)), "derivatives"),
        (lambda m: (np.maximum(1 - m, 0) ** 2, -np.maximum(1 - m, 0)), "derivatives"),
    ],
)
def test_a_wrong_loss_is_refused(function, message):
    with pytest.raises(ValueError, match=f"loss: Mine.value_and_slope.*{message}"):
        FARM(loss=loss(function)).fit(X, Y)


def test_a_loss_may_have_a_corner_and_answer_in_other_types():
    hinge = loss(lambda m: (np.maximum(1 - m, 0).astype(float), np.where(m < 1, -1, 0)))
    assert set(FARM(loss=hinge).fit(X, Y).feature_importances_.argsort()[-2:]) == {1, 4}


@pytest.mark.parametrize(
    ("value", "prox", "message"),
    [
        (lambda m: m**2, lambda m, step: m @ m, "value must return one finite number"),
        (lambda m: np.nan, lambda m, step: m @ m, "value must return one finite number"),
        (lambda m: np.sum(m**2), lambda m, step: m / (1 + 2 * step), "prox must .* semi-definite"),
        (np.trace, lambda m, step: None, "prox must"),
    ],
)
def test_a_wrong_penalty_is_refused(value, prox, message):
    with pytest.raises(ValueError, match=f"metric_penalty: Mine.{message}"):
        FARM(metric_penalty=penalty(value, prox)).fit(X, Y)
