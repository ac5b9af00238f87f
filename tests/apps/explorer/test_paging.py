"""Test that a table is sorted, filtered and paged over all its lines."""

import numpy as np
import pandas as pd
import pytest

from farmetric.apps.explorer.paging import PagedTable, TableColumn


def all_lines(table, **order):
    n_pages = table.page(**order)["pageCount"]
    return [line for page in range(n_pages) for line in table.page(page, **order)["lines"]]


@pytest.mark.parametrize("descending", [False, True])
def test_numbers_sort_by_value_with_missing_ones_last(descending):
    values = np.random.default_rng(0).permutation(np.r_[np.arange(-20.0, 1200), np.nan])
    table = PagedTable([TableColumn("price", values, "{:,.0f}".format)])
    expected = sorted(range(-20, 1200), reverse=descending)
    ordered = values[all_lines(table, sort=0, descending=descending)]
    np.testing.assert_array_equal(ordered, [*expected, np.nan])


def test_text_sorts_by_its_numbers_and_dates_by_time():
    names = TableColumn("id", ["c-10", None, "C-9", "b"])
    days = TableColumn("day", pd.to_datetime(["2024-03-01", "2023-12-31", None, "2024-01-05"]))
    table = PagedTable([names, days])
    assert all_lines(table, sort=0) == [3, 2, 0, 1]
    assert all_lines(table, sort=1) == [1, 3, 0, 2]


def test_a_filter_needs_each_word_in_some_column_of_any_page():
    numbers = np.arange(500)
    parities = np.where(numbers % 2, "Odd (a+b)", "even")
    table = PagedTable([TableColumn("n", numbers), TableColumn("parity", parities)], numbers + 7)
    page = table.page(99, sort=0, descending=True, search="odd (A+ 49")
    assert list(page["rows"] - 7) == [499, 497, 495, 493, 491, 449, 349, 249, 149, 49]
    assert page["caption"] == "1 to 10 of 10 that match"
    assert table.page(search="three")["caption"] == "No row contains 'three'."
