"""Sentinels and outliers in a numeric target lose their weight, and real amounts keep theirs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from farmetric._core.errors import InputError
from farmetric.predictor.targets.numbers.outliers import (
    scoring_weights,
    without_outliers,
    without_sentinels,
)
from tests.predictor.fitting.samples import numbers

pytestmark = pytest.mark.filterwarnings("error")

AMOUNTS = np.random.default_rng(0).uniform(10, 50, 500)
ONES = np.ones(500)


def starting_with(*values):
    return np.r_[values, AMOUNTS[len(values) :]]


@pytest.mark.parametrize(("sentinel", "count"), [(-200, 30), (9999, 1)])
def test_a_sentinel_has_no_weight_and_does_not_stretch_the_target(sentinel, count):
    with pytest.warns(UserWarning, match=f"The target 'level' is {sentinel} in {count} row"):
        target = without_sentinels(starting_with(*[sentinel] * count), ONES, "level")
    assert target.sentinels == (sentinel,)
    assert_array_equal(target.weights, np.arange(500) >= count)
    assert 10 <= target.low < target.high <= 50


@pytest.mark.parametrize(
    "values",
    [starting_with(*[0] * 400), starting_with(-5), np.random.default_rng(0).lognormal(0, 2, 500)],
    ids=["zero-inflated", "one refund", "heavy tail"],
)
def test_real_amounts_keep_their_weight(values):
    assert without_outliers(without_sentinels(values, ONES)).weights.all()


@pytest.mark.parametrize("outliers", [(1e6,), (-3e4, 5e4, 6e4)])
def test_a_few_values_beyond_a_wide_gap_are_outliers(outliers):
    with pytest.warns(UserWarning, match=f"extreme outlier in {len(outliers)} row"):
        target = without_outliers(numbers(starting_with(*outliers)))
    assert_array_equal(target.weights, np.arange(500) >= len(outliers))
    assert 10 <= target.low < target.high <= 50


def test_five_far_values_are_a_subpopulation():
    assert without_outliers(numbers(starting_with(*1e6 + np.arange(5)))).weights.all()


def test_too_few_rows_show_no_gap():
    assert without_outliers(numbers(starting_with(1e6)[:15])).weights.all()


def test_a_new_sentinel_is_left_out_of_the_scores():
    with pytest.warns(UserWarning, match="left out of the scores"):
        weights = scoring_weights(numbers(AMOUNTS), starting_with(*[-200] * 30), ONES)
    assert_array_equal(weights, np.arange(500) >= 30)


def test_rows_of_only_sentinels_cannot_be_scored():
    with pytest.warns(UserWarning, match="sentinel for a missing value"):
        target = without_sentinels(starting_with(*[-200] * 30), ONES)
    with pytest.raises(InputError, match="No row is left to score"):
        scoring_weights(target, np.full(3, -200.0), np.ones(3))
