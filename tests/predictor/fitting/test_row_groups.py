"""Duplicates and rows of one subject are grouped, and independent rows are not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from farmetric.numerics.threads import SERIAL
from farmetric.predictor.fitting.rows.duplicates import find_duplicates, find_noisy_copies
from farmetric.predictor.fitting.rows.groups import (
    GivenRowInfo,
    find_row_groups,
    separate_missing_codes,
)
from tests.predictor.fitting.samples import classes, numbers, table_and_encoding, training_set_of

RECORDS = np.random.default_rng(0).normal(size=(100, 6))
LABELS = np.random.default_rng(1).integers(2, size=100)
# Every record comes twice.
SOURCE = np.arange(200) % 100


def frame_of(values):
    return pd.DataFrame(values).add_prefix("x")


def groups_of(frame, codes, **given):
    table, encoding = table_and_encoding(frame)
    return find_row_groups(table, encoding, classes(codes), GivenRowInfo(**given), SERIAL)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_each_copy_is_traced_to_its_original(container):
    assert_array_equal(find_duplicates(container(RECORDS[SOURCE]), np.arange(6)), SOURCE)


def test_rows_that_are_equal_by_chance_are_not_duplicates():
    rows = np.random.default_rng(0).integers(3, size=(200, 3)).astype(float)
    assert_array_equal(find_duplicates(rows, np.arange(3)), np.arange(200))


def test_independent_rows_are_not_grouped():
    row_groups = groups_of(frame_of(RECORDS), LABELS)
    assert_array_equal(row_groups.groups, np.arange(100))
    assert row_groups.findings == []


def test_a_copy_with_another_target_is_grouped_but_stays_an_original():
    codes = LABELS[SOURCE]
    codes[100] = 1 - codes[0]
    row_groups = groups_of(frame_of(RECORDS[SOURCE]), codes)
    assert_array_equal(row_groups.groups, SOURCE)
    assert_array_equal(row_groups.originals, np.r_[:101, 1:100])
    assert_array_equal(row_groups.copy_groups, row_groups.originals)
    assert row_groups.findings == ["50% of the rows are duplicates"]


def test_copies_are_found_despite_a_stamp():
    frame = frame_of(RECORDS[SOURCE]).assign(stamp=np.random.default_rng(2).random(200))
    row_groups = groups_of(frame, LABELS[SOURCE])
    assert_array_equal(row_groups.groups, SOURCE)
    assert_array_equal(row_groups.originals, SOURCE)
    assert row_groups.findings == ["50% of the rows are duplicates except for 'stamp'"]


@pytest.mark.parametrize(("n_conflicts", "originals"), [(0, SOURCE), (10, np.arange(200))])
def test_rows_that_differ_in_a_predictive_column_are_merged_only_if_they_agree(
    n_conflicts, originals
):
    amounts = 2 * LABELS[SOURCE] + np.random.default_rng(2).normal(size=200)
    codes = LABELS[SOURCE] ^ (np.arange(200) < n_conflicts)
    row_groups = groups_of(frame_of(RECORDS[SOURCE]).assign(amount=amounts), codes)
    assert_array_equal(row_groups.groups, SOURCE)
    assert_array_equal(row_groups.originals, originals)


def test_a_key_with_many_matches_in_a_join_is_one_group():
    source = np.r_[SOURCE, [0] * 50]
    assert_array_equal(groups_of(frame_of(RECORDS[source]), LABELS[source]).groups, source)


@pytest.mark.parametrize("given", [{"groups": SOURCE}, {"ids": pd.Index(SOURCE, name="patient")}])
def test_a_subject_stays_one_copy_group_whatever_its_targets(given):
    row_groups = groups_of(frame_of(RECORDS[SOURCE]), np.arange(200) // 100, **given)
    assert_array_equal(row_groups.copy_groups, SOURCE)


def test_near_duplicates_are_grouped():
    noise = np.random.default_rng(2).normal(0, 1e-3, (200, 6))
    row_groups = groups_of(frame_of(RECORDS[SOURCE] + noise), LABELS[SOURCE])
    assert_array_equal(row_groups.groups, SOURCE)
    assert row_groups.findings == ["50% of the rows are near-duplicates"]


def test_noisy_copies_are_recognised_by_their_equal_numeric_target():
    rng = np.random.default_rng(2)
    rows = (RECORDS[SOURCE] + rng.normal(0, 0.05, (200, 6))).astype(np.float32)
    assert_array_equal(find_noisy_copies(rows, numbers(rng.random(100)[SOURCE]), SERIAL), SOURCE)
    assert find_noisy_copies(rows, numbers(rng.random(200)), SERIAL) is None


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (pd.Index(np.arange(100) // 2, name="patient"), np.arange(100) // 2 * 2),
        (pd.Index(np.arange(100) // 2), np.arange(100)),
        (pd.Index(np.arange(100) % 4, name="ward"), np.arange(100)),
    ],
    ids=["named", "unnamed", "too few"],
)
def test_a_repeated_id_groups_rows_if_it_identifies_subjects(ids, expected):
    assert_array_equal(groups_of(frame_of(RECORDS), LABELS, ids=ids).groups, expected)


def test_an_equal_row_of_another_time_is_not_a_duplicate():
    row_groups = groups_of(frame_of(RECORDS[SOURCE]), LABELS[SOURCE], times=np.arange(200))
    assert_array_equal(row_groups.groups, np.arange(200))


def test_each_missing_code_gets_a_group_of_its_own():
    codes = separate_missing_codes(np.array([4, -1, 4, -1]))
    assert codes[0] == codes[2]
    assert sorted(set(codes)) == [0, 1, 2]


def test_a_training_set_learns_from_each_original_once():
    training_set = training_set_of(frame_of(RECORDS[SOURCE]), classes(LABELS[SOURCE]))
    assert_array_equal(training_set.rows, np.arange(100))
    assert_array_equal(training_set.duplicate_counts, np.repeat([2, 0], 100))
    assert_allclose(training_set.target.weights, np.repeat([1, 0], 100))


def test_natural_repeats_count_by_the_share_of_singletons():
    source = np.r_[:100, :25]
    weights = training_set_of(frame_of(RECORDS[source]), classes(LABELS[source])).target.weights
    # 75 of the 125 rows are singletons, so a second copy adds 0.6 of a row.
    assert weights[0] / weights[99] == pytest.approx(1.6)


def test_merged_duplicates_keep_the_proportions_of_their_targets():
    # Every record comes four times: three with its label, and once with the other.
    codes = np.r_[LABELS, LABELS, LABELS, 1 - LABELS]
    frame = frame_of(np.tile(RECORDS, (4, 1)))
    weights = training_set_of(frame, classes(codes)).target.weights
    assert_allclose(weights, np.repeat([1.5, 0, 0, 0.5], 100))


def test_a_set_of_duplicates_gains_no_weight_by_holding_a_rare_class():
    codes = np.arange(1000) < 30
    frame = frame_of(np.tile(RECORDS, (10, 1)))
    weights = training_set_of(frame, classes(codes.astype(int))).target.weights
    assert np.average(codes, weights=weights) == pytest.approx(0.03)
