import numpy as np
import pandas as pd

from farmetric.data.tables import as_table
from farmetric.predictor.columns.directions import (
    MISSING,
    Direction,
    find_directions,
    quantile_ranges,
    value_groups,
)
from farmetric.predictor.targets import Classes


def test_a_mean_of_a_few_rows_says_so():
    direction = Direction(0, ("0", "555"), np.array([699, 1]), np.array([180.0, 745.0]), None, True)
    assert (
        direction.sentence("price")
        == "mean price is 745 where it is 555 (only 1 row), and 180 where it is 0"
    )


def test_small_categories_are_pooled_and_never_quoted():
    cabins = [f"B{i // 4}" for i in range(80)] + [None] * 120
    y = np.r_[np.arange(80) < 60, np.arange(120) < 30].astype(int)
    target = Classes.of(np.array(["no", "yes"]), y, np.ones(200), np.ones(2))
    table = as_table(pd.DataFrame({"cabin": cabins}))
    [direction] = find_directions(table, np.zeros(1, int), ["category"], np.ones(1), target, {})
    assert direction.sentence("lived") == (
        "lived = yes in 75% where it is (a rare value), and 25% where it is (missing)"
    )


def test_a_value_that_fills_a_range_is_not_mixed_with_those_below_it():
    values = np.r_[np.arange(10), np.full(80, 10), np.arange(11, 21), np.nan]
    codes, names = quantile_ranges(values, "{:g}".format)
    assert names == ["0 to 9", "10", "11 to 20"]
    assert np.bincount(codes).tolist() == [10, 80, 10, 1]


def test_special_and_missing_values_come_after_the_ranges():
    column = pd.Series([2, -999, np.nan, 1])
    codes, names, is_ordered = value_groups(column, "number", (-999.0,))
    assert names == ["1", "2", "code -999", MISSING]
    assert codes.tolist() == [1, 2, 3, 0]
    assert is_ordered
