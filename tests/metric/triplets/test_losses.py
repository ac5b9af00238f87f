"""Test the losses against their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from farmetric import SmoothHinge
from farmetric.metric.triplets.losses import LOSSES
from tests import reference

MARGINS = np.array([-30, -2, -0.1, 0, 0.3, 0.75, 0.9, 1, 1.5, 30])


def test_values_and_slopes_follow_the_formula(any_loss):
    name, loss = any_loss
    expected = np.transpose([reference.LOSSES[name](margin) for margin in MARGINS])
    assert_allclose(loss.value_and_slope(MARGINS), expected, atol=1e-12)


def test_the_slope_is_the_derivative(any_loss):
    _, loss = any_loss
    above, below = (loss.value_and_slope(MARGINS + step)[0] for step in (1e-6, -1e-6))
    assert_allclose(loss.value_and_slope(MARGINS)[1], (above - below) / 2e-6, 1e-6, 1e-5)


def test_a_narrow_smooth_hinge_is_the_plain_hinge():
    values, _ = SmoothHinge(1e-6).value_and_slope(MARGINS)
    assert_allclose(values, np.maximum(1 - MARGINS, 0), atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_the_logistic_loss_does_not_overflow():
    values, slopes = LOSSES["logistic"].value_and_slope(np.float32([-1e6, 1e6]))
    assert (values.tolist(), slopes.tolist()) == ([1e6, 0], [-1, 0])


@pytest.mark.parametrize("width", [0, -1, np.nan, np.inf, "1", None])
def test_a_bad_width_is_refused(width):
    with pytest.raises(ValueError, match="width of SmoothHinge"):
        SmoothHinge(width)
