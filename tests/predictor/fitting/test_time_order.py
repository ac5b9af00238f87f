"""Times are ranked, cut into periods, and matched with the column that holds them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from farmetric._core.errors import InputError
from farmetric.predictor.fitting.rows.groups import warn_if_autocorrelated
from farmetric.predictor.fitting.rows.time_order import (
    assign_periods,
    check_times,
    earliest_rows_mask,
    find_time_column,
)
from tests.predictor.fitting.samples import numbers, table_and_schema


@pytest.mark.parametrize(
    "times",
    [
        [3.5, -1, 3.5, 2],
        ["2024-10-01", "2023-02-01", "2024-10-01", "2024-02-01"],
        ["2024-01-01T10:00Z", "2024-01-01T12:00+05:00", "2024-01-01T11:00+01:00", "2024-01-01T08Z"],
    ],
    ids=["numbers", "dates", "zones"],
)
def test_times_become_dense_ranks(times):
    assert_array_equal(check_times(times, 4), [2, 0, 2, 1])


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([1, 2], "time has 2"),
        ([1, None, 2], "missing in 1"),
        ([5, 5, 5], "same in every row"),
        (["soon", "later", "never"], "dates or numbers"),
    ],
)
def test_unusable_times_are_refused(times, message):
    with pytest.raises(InputError, match=message):
        check_times(times, 3)


def test_the_earlier_rows_end_between_two_times_and_are_never_none():
    assert_array_equal(earliest_rows_mask(np.array([0, 1, 1, 1, 2]), 0.5), [1, 0, 0, 0, 0])
    assert_array_equal(earliest_rows_mask(np.array([0, 0, 0, 0, 1]), 0.5), [1, 1, 1, 1, 0])


def test_periods_have_equal_sizes_and_keep_equal_times_together():
    times = np.random.default_rng(0).permutation(100)
    assert_array_equal(assign_periods(times, 5), times // 20)
    assert_array_equal(assign_periods(np.array([0, 0, 0, 1]), 4), [0, 0, 0, 3])


def test_the_time_column_is_the_finest_that_never_decreases():
    rng = np.random.default_rng(0)
    times = rng.permutation(200)
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=200),
            "year": 2000 + times // 50,
            "elapsed": np.sqrt(times),
            "remaining": -np.sqrt(times),
        }
    )
    assert find_time_column(*table_and_schema(frame), times) == 2
    assert find_time_column(*table_and_schema(frame[["noise", "remaining"]]), times) is None


@pytest.mark.filterwarnings("error")
def test_only_an_autocorrelated_target_that_is_not_sorted_gets_a_warning():
    steps = np.random.default_rng(0).normal(size=500)
    warn_if_autocorrelated(numbers(steps))
    warn_if_autocorrelated(numbers(np.sort(steps)))
    with pytest.warns(UserWarning, match="Consecutive rows"):
        warn_if_autocorrelated(numbers(steps.cumsum()))
