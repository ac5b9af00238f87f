"""The weights of an aggregated table are read as counts of cases, and other weights are not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from farmetric.predictor.fitting.rows.frequency_weights import observation_counts
from farmetric.predictor.fitting.rows.groups import GivenRowInfo
from tests.predictor.fitting.samples import classes, training_set_of

# Each of 40 combinations of values has one row for each of two classes.
VALUES = np.random.default_rng(0).normal(size=(40, 2)).repeat(2, axis=0)
CODES = np.arange(80) % 2
COUNTS = np.random.default_rng(1).integers(2, 30, size=80)


def counts_of(weights, codes=CODES, max_cases=10_000, **given):
    return observation_counts(VALUES, classes(codes, weights), GivenRowInfo(**given), max_cases)


@pytest.mark.parametrize("scale", [1, 0.0137])
def test_counts_are_recovered_at_any_scale(scale):
    assert_array_equal(counts_of(scale * COUNTS), COUNTS)


def test_too_many_cases_are_scaled_down_and_every_row_keeps_one():
    counts = counts_of(COUNTS, max_cases=200)
    assert_array_equal(counts, np.maximum(np.round(COUNTS * 200 / COUNTS.sum()), 1))


def test_weights_without_a_common_divisor_count_in_units_of_the_smallest():
    weights = np.random.default_rng(2).uniform(1, 9, 80)
    assert_array_equal(counts_of(weights), np.round(weights / weights.min()))


def test_equal_rows_that_agree_are_not_aggregated_unless_an_earlier_fit_found_so():
    agreeing = np.arange(80) // 2 % 2
    assert counts_of(COUNTS, agreeing) is None
    assert_array_equal(counts_of(COUNTS, agreeing, has_counts=True), COUNTS)


def test_equal_rows_of_different_groups_are_not_aggregated():
    assert counts_of(COUNTS, groups=CODES) is None


def test_a_training_set_has_one_example_of_weight_one_for_each_case():
    training_set = training_set_of(pd.DataFrame(VALUES, columns=["a", "b"]), classes(CODES, COUNTS))
    assert training_set.has_counts
    assert_array_equal(np.bincount(training_set.rows), COUNTS)
    assert_allclose(training_set.example_target.weights, 1)
