import numpy as np
import pandas as pd
import pytest

from farmetric.data.tables import as_table
from farmetric.data.tables.subjects import subject_columns


def is_subject(values, kind="category", name="column"):
    return subject_columns(as_table(pd.DataFrame({name: values})), [kind]) == [name]


def drawn(n_values, n_rows):
    return [f"v{i}" for i in np.random.default_rng(0).integers(0, n_values, n_rows)]


@pytest.mark.parametrize(
    ("n_values", "n_rows"), [(30, 90), (50, 200), (160, 480), (100, 2000), (1000, 100_000)]
)
def test_many_values_on_few_rows_each_are_subjects(n_values, n_rows):
    assert is_subject(drawn(n_values, n_rows))


@pytest.mark.parametrize(
    ("n_values", "n_rows"), [(3, 12), (25, 200), (25, 1460), (50, 500), (50, 5000), (200, 50_000)]
)
def test_ordinary_categories_are_not_subjects(n_values, n_rows):
    assert not is_subject(drawn(n_values, n_rows))


def test_a_placeholder_or_missing_cells_do_not_hide_subjects():
    assert is_subject(drawn(100, 300) + ["guest"] * 400)
    assert is_subject(drawn(100, 300) + [None] * 4000)


def test_a_tail_of_rare_categories_does_not_make_subjects():
    assert not is_subject(drawn(40, 120) + ["home"] * 1000)


def test_email_addresses_and_named_subjects_may_have_many_rows_each():
    assert is_subject([f"{value}@example.org" for value in drawn(8, 800)])
    assert is_subject(drawn(25, 2000), name="Patient ID")
    assert not is_subject(drawn(3, 2000), name="customer")


def test_numbers_are_quantities_unless_named_as_ids():
    numbers = np.random.default_rng(0).integers(1000, 1100, 400)
    assert not is_subject(numbers, "number", "area")
    assert is_subject(numbers, "number", "patient")
    assert is_subject(numbers, "number", "device_id")
    assert not is_subject(numbers % 4, "number", "region_id")
    assert not is_subject(numbers + 0.5, "number", "account")
