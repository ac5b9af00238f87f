import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from farmetric.data.tables import as_table, fit_encoding, infer_schema
from farmetric.predictor.columns.drift import DriftComparison, find_constants
from farmetric.predictor.columns.profile import FenceRule, Profile


def rows(n_rows, seed=1):
    rng = np.random.default_rng(seed)
    weight = rng.normal(80, 10, n_rows)
    return pd.DataFrame({"weight": weight, "cost": rng.lognormal(5, 1.5, n_rows), "ward": "a"})


@pytest.fixture(scope="module")
def compare():
    """Give a function that compares new rows with 500 training rows."""
    table = as_table(rows(500, seed=0))
    schema = infer_schema(table, np.zeros(500, int))
    encoding = fit_encoding(table, schema)
    profile = Profile.of(table.select(encoding.sources), ["number", "number"])
    columns = SimpleNamespace(
        encoding=encoding,
        importances=np.array([0.99, 0.01, 0]),
        constants=find_constants(table, schema),
    )

    def compare(frame, time_column=None):
        comparison = DriftComparison(profile, columns, time_column)
        comparison.observe(encoding.cells(as_table(frame)))
        comparison.observe_constants(as_table(frame))
        return comparison

    return compare


@pytest.mark.parametrize("n_rows", [1, 10, 2000])
def test_ordinary_rows_pass_even_with_a_heavy_tail(compare, n_rows):
    assert compare(rows(n_rows)).finding() == ""


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda weight: weight * 2.2, "'weight' is outside its training range"),
        (lambda weight: weight.mask(weight.index < 2, -999), "'weight' is far outside"),
        (lambda weight: weight * np.nan, "'weight' is empty in all 100 rows, against 0 of 500"),
        (lambda weight: weight.mask(weight.index < 1), "'weight' lacks a value in 1 of 100 rows"),
        (lambda weight: weight * 0 + 80, "'weight' is 80 in all 100 rows, but varied"),
    ],
)
def test_each_kind_of_drift_is_named(compare, change, expected):
    frame = rows(100)
    assert expected in compare(frame.assign(weight=change(frame["weight"]))).finding()


def test_values_within_the_range_that_are_all_small_suggest_another_unit(compare):
    frame = rows(100).assign(cost=np.linspace(5, 9, 100))
    assert "'cost' runs only from 5 to 9 in all 100 rows" in compare(frame).finding()


def test_one_missing_cell_of_an_unimportant_column_passes(compare):
    frame = rows(100)
    frame.loc[0, "cost"] = np.nan
    assert compare(frame).finding() == ""


def test_the_time_column_may_move_past_its_training_range(compare):
    later = rows(100).assign(weight=120.0)
    assert "outside" in compare(later).finding()
    assert compare(later, time_column="weight").finding() == ""


def test_a_constant_may_change_its_case_but_not_its_value(compare):
    assert compare(rows(20).assign(ward="A")).finding() == ""
    assert "'ward' was 'a' in every training row" in compare(rows(20).assign(ward="b")).finding()


def test_chunks_that_are_compared_apart_give_the_finding_of_the_whole(compare):
    frame = rows(100).assign(ward="b")
    frame.loc[[3, 70], "weight"] = [-999, 999]
    frame.loc[20:, "cost"] = np.nan
    merged = compare(frame[:40])
    merged.absorb(pickle.loads(pickle.dumps(compare(frame[40:]).counts())))
    assert merged.finding() == compare(frame).finding()
    assert merged.finding().count("Column") == 3


def test_a_heavier_tail_gets_a_wider_fence_and_a_constant_none():
    def upper_fence(values):
        return FenceRule().fences(values, np.median(values), is_date=False)[1]

    assert upper_fence(np.linspace(0, 1, 1000)) == pytest.approx(2)
    assert upper_fence(np.geomspace(1e-30, 1, 100)) == pytest.approx(50)
    assert upper_fence(np.ones(1)) == np.inf
