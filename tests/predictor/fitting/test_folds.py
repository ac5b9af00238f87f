"""Folds are stratified, keep groups whole, or run forward in time."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, TimeSeriesSplit

from farmetric._core.effort import Effort
from farmetric._core.errors import InputError
from farmetric.predictor.fitting.rows.folds import (
    automatic_splits,
    given_splits,
    score_weights,
    shuffled_splits,
    take_held_out_rows,
)
from farmetric.predictor.fitting.rows.time_order import forward_folds
from farmetric.predictor.fitting.rows.training_folds import drop_leaking_rows, make_folds
from farmetric.predictor.provenance import Dependence
from tests.predictor.fitting.samples import classes

CODES = np.repeat([0, 1, 2], [50, 30, 20])
ROWS = np.arange(100)
GROUPS = ROWS // 4


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def folds_of(rng, codes=CODES, cv=None, groups=None, times=None, given_groups=None, **effort):
    dependence = Dependence(groups, times)
    rows = np.arange(len(codes))
    effort = replace(Effort(), **effort)
    return make_folds(classes(codes), rows, cv, dependence, given_groups, rng, effort)


def test_stratified_folds_hold_out_each_row_once_and_each_class_in_proportion(rng):
    splits = shuffled_splits(CODES, None, 5, rng)
    assert_array_equal(np.sort(np.concatenate([held_out for _, held_out in splits])), ROWS)
    for train, held_out in splits:
        assert_array_equal(np.bincount(CODES[held_out]), [10, 6, 4])
        assert_array_equal(train, np.setdiff1d(ROWS, held_out))


def test_classes_smaller_than_the_number_of_folds_still_fill_them_evenly(rng):
    splits = shuffled_splits(ROWS // 2, None, 5, rng)
    assert [len(held_out) for _, held_out in splits] == [20] * 5


def test_the_only_row_of_a_class_is_never_held_out(rng):
    splits = automatic_splits(np.append(CODES, 3), rng)
    assert len(splits) == 5
    assert all(100 in train for train, _ in splits)


@pytest.mark.parametrize(("sizes", "n_splits"), [([2500, 2500], 1), ([4900, 100], 5)])
def test_many_rows_need_one_split_unless_a_class_is_rare(rng, sizes, n_splits):
    assert len(automatic_splits(np.repeat([0, 1], sizes), rng)) == n_splits


def test_grouped_folds_keep_each_group_on_one_side(rng):
    for splits in (shuffled_splits(CODES, GROUPS, 5, rng), given_splits(None, CODES, GROUPS)):
        assert len(splits) == 5
        for train, held_out in splits:
            assert not np.intersect1d(GROUPS[train], GROUPS[held_out]).size


def test_one_group_cannot_be_held_out(rng):
    with pytest.raises(InputError, match="at least two groups"):
        shuffled_splits(CODES, np.zeros(100), 5, rng)


@pytest.mark.parametrize(
    ("cv", "message"),
    [([(ROWS[:50], ROWS[50:])], "two classes to train on"), ([([0, 99], [100])], "do not fit")],
)
def test_unusable_given_folds_are_refused(cv, message):
    with pytest.raises(InputError, match=message):
        given_splits(cv, CODES, None)


def test_forward_folds_are_scikit_learns_with_the_latest_first():
    expected = list(TimeSeriesSplit(3, test_size=20).split(ROWS))[::-1]
    for split, reference in zip(forward_folds(ROWS), expected, strict=True):
        assert_array_equal(split[0], reference[0])
        assert_array_equal(split[1], reference[1])


def test_forward_folds_never_split_equal_times(rng):
    times = rng.integers(4, size=100)
    splits = forward_folds(times)
    assert splits
    assert all(times[train].max() < times[held_out].min() for train, held_out in splits)


def test_later_rows_of_a_known_group_are_dropped_unless_all_are():
    splits = [(np.array([0, 1]), np.array([2, 3]))]
    assert_array_equal(drop_leaking_rows(splits, np.array([0, 1, 1, 2]))[0][1], [3])
    assert_array_equal(drop_leaking_rows(splits, np.array([0, 1, 1, 0]))[0][1], [2, 3])


def test_a_row_without_duplicates_is_always_an_eligible_neighbour(rng):
    groups = np.where(ROWS < 40, GROUPS, ROWS)
    for fold in folds_of(rng, groups=groups):
        assert not np.intersect1d(groups[fold.train], groups[fold.held_out]).size
        assert_array_equal(np.sort(fold.eligible), np.union1d(fold.train, ROWS[40:]))


@pytest.mark.parametrize(
    "arguments",
    [{"groups": GROUPS, "given_groups": GROUPS}, {"times": ROWS}, {"cv": KFold(4)}],
    ids=["groups", "times", "splitter"],
)
def test_in_folds_that_the_caller_shapes_only_training_rows_are_neighbours(rng, arguments):
    for fold in folds_of(rng, **arguments):
        assert_array_equal(np.sort(fold.eligible), fold.train)


def test_the_weights_undo_the_oversampling_of_a_rare_class(rng):
    codes = np.repeat([0, 1], [4900, 100])
    for fold in folds_of(rng, codes, cv=5, held_out_rows=500):
        assert codes[fold.held_out].mean() > 0.1
        assert np.average(codes[fold.held_out], weights=fold.weights) == pytest.approx(0.02)


def test_the_first_held_out_rows_come_fold_after_fold(rng):
    folds = folds_of(rng)
    rows, truth = take_held_out_rows(classes(CODES), folds, 30)
    assert [len(fold_rows) for fold_rows in rows] == [20, 10]
    assert_array_equal(truth.values, CODES[np.r_[folds[0].held_out, folds[1].held_out[:10]]])


def test_only_imbalanced_classes_are_balanced_in_a_score():
    imbalanced = np.repeat([0, 1], [100, 10])
    assert_allclose(score_weights(CODES, np.ones(3)), 1)
    assert_allclose(score_weights(imbalanced, np.ones(2)), [0.01, 0.1])
    assert_allclose(score_weights(imbalanced, np.array([1.0, 3.0])), [1, 3])
