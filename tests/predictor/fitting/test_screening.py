"""Each of the four column tests finds the kind of column that it is for, and no other."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from farmetric.predictor.fitting.selection.screening import ColumnScreen, ColumnTests, Screening
from tests.predictor.fitting.samples import numbers, training_set_of

N_ROWS = 500
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(N_ROWS, 4)), columns=list("abcd"))
NOISE = np.random.default_rng(1).normal(size=N_ROWS)
ALL_COLUMNS = np.ones(4, bool)


def column_tests(y, **settings):
    screen = ColumnScreen.of(training_set_of(FRAME, numbers(y)))
    screen = replace(screen, settings=replace(screen.settings, **settings))
    return ColumnTests.of(screen, np.arange(N_ROWS))


def test_the_test_of_effects_finds_a_main_effect():
    # At the default rate, a false discovery is too likely for an exact comparison.
    passed, p_values = column_tests(FRAME.b + NOISE, false_discovery_rate=0.001).test_effects()
    assert_array_equal(passed, [0, 1, 0, 0])
    assert p_values[1] < 1e-10


def test_the_test_of_spreads_finds_a_column_that_scales_the_noise():
    tests = column_tests(np.where(FRAME.c > 0, 3, 1) * NOISE)
    assert_array_equal(tests.test_spreads(ALL_COLUMNS), [0, 0, 1, 0])


def test_the_test_of_pairs_finds_a_pure_interaction_among_its_candidates():
    tests = column_tests(np.sign(FRAME.a * FRAME.d) + NOISE)
    assert_array_equal(tests.test_pairs(ALL_COLUMNS, np.zeros(4)), [1, 0, 0, 1])
    assert_array_equal(tests.test_pairs(np.arange(4) > 0, np.zeros(4)), [0, 0, 0, 1])


@pytest.mark.parametrize(
    ("max_tries", "expected", "seeds"),
    [(1, [1, 0, 0, 0], [7]), (2, [1, 1, 0, 0], [7, 8]), (5, [1, 1, 0, 0], [7, 8, 9])],
)
def test_only_borderline_weights_are_tried_again(monkeypatch, max_tries, expected, seeds):
    ratios = {7: [3, 1.5, 1.0, 0.1], 8: [0, 2.5, 1.0, 9], 9: [0, 0, 0.2, 9]}
    tried = []

    def weight_ratios(self, candidates, seed):
        tried.append(seed)
        return np.array(ratios[seed]), np.ones(4)

    monkeypatch.setattr(ColumnTests, "_weight_ratios", weight_ratios)
    passed, _ = column_tests(NOISE).test_metric_weights(ALL_COLUMNS, 7, max_tries)
    assert_array_equal(passed, expected)
    assert tried == seeds


def test_columns_that_passed_rank_first_whatever_their_evidence():
    screening = Screening(np.array([False, True, False, True]), np.array([9.0, 1.0, 5.0, 2.0]))
    assert_array_equal(screening.ranked(), [3, 1, 0, 2])
