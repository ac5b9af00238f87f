"""Samples are stratified, do not depend on the partitions, and are weighted back to the table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from farmetric._core.errors import InputError
from farmetric.data.tables.partitions import Batch, LocalPartitions
from farmetric.numerics.threads import SERIAL, blocks
from farmetric.predictor.fitting.rows.folds import stratified_sample
from farmetric.predictor.fitting.rows.long_table import draw_long_sample
from farmetric.predictor.fitting.rows.sampling import (
    Sampler,
    allocate_sample,
    normalise_within_classes,
    post_stratify,
    row_priorities,
)
from tests.efforts import BRIEF
from tests.predictor.fitting.samples import classes, training_set_of

CODES = np.repeat([0, 1, 2], [9000, 980, 20])
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(10_000, 2)), columns=["a", "b"])


def partitions_of(y, size):
    whole = Batch(FRAME, np.arange(len(FRAME)), {"y": pd.Series(y)})
    batches = [whole.take(whole.positions[block]) for block in blocks(len(FRAME), size)]
    return LocalPartitions(lambda: iter(batches), SERIAL)


@pytest.mark.parametrize(
    ("sizes", "total", "expected"),
    [
        ([30, 10, 0], 100, [30, 10, 1]),
        ([6000, 4000], 100, [60, 40]),
        # A quarter of the 120 rows is reserved, which makes a quota of 10 for each class.
        ([10_000, 50, 4], 120, [106, 10, 4]),
    ],
)
def test_allot_is_proportional_above_each_quota(sizes, total, expected):
    assert_array_equal(allocate_sample(np.array(sizes), total), expected)


def test_priorities_are_uniform_and_depend_only_on_position_and_seed():
    positions = np.arange(5000)
    priorities = row_priorities(positions, 1)
    assert stats.kstest(priorities, "uniform").pvalue > 0.001
    assert_array_equal(row_priorities(positions[3000:], 1), priorities[3000:])
    assert abs(np.corrcoef(priorities, row_priorities(positions, 2))[0, 1]) < 0.05


def test_a_sampler_draws_what_is_allotted_and_a_smaller_sample_is_nested():
    target = classes(CODES)
    sampler = Sampler.of(target, 0)
    rows = sampler.sample(target.weights, 600)
    assert_array_equal(np.bincount(CODES[rows]), allocate_sample(np.bincount(CODES), 600))
    assert np.isin(sampler.sample(target.weights, 200), rows).all()


def test_a_row_of_weight_zero_is_drawn_only_to_represent_its_class():
    target = classes([0, 0, 0, 1, 1], [1, 0, 1, 0, 0])
    rows = Sampler.of(target, 0).sample(target.weights, 5)
    assert_array_equal(rows[:2], [0, 2])
    assert_array_equal(target.values[rows], [0, 0, 1])


def test_a_stratified_sample_keeps_a_quota_of_each_class():
    rows = stratified_sample(CODES, 100, np.random.default_rng(0), quota=15)
    assert_array_equal(np.bincount(CODES[rows]), [90, 15, 15])


def test_among_very_many_classes_some_are_sampled_in_full():
    codes = np.arange(10_000) // 10
    sizes = np.bincount(codes[stratified_sample(codes, 100, np.random.default_rng(0))])
    assert_array_equal(sizes[sizes > 0], [10] * 20)


def test_post_stratification_restores_each_share():
    rows = np.r_[:50, 9000:9030, 9980:10_000]
    weights = post_stratify(classes(CODES), rows).weights[rows]
    assert_allclose(np.bincount(CODES[rows], weights), [90, 9.8, 0.2])


def test_normalising_within_classes_keeps_only_the_ratios_within_each():
    target = classes([0, 0, 1, 1, 1], [1, 3, 50, 50, 0])
    assert_allclose(normalise_within_classes(target).weights, [0.5, 1.5, 1, 1, 0])


@pytest.mark.parametrize("partition_rows", [550, 10_000])
def test_a_partitioned_table_gives_the_sample_that_it_gives_in_memory(partition_rows):
    drawn = draw_long_sample(partitions_of(CODES, partition_rows), True, 7, 300, 300)
    batch, weights = drawn.sample(300)
    target = classes(CODES)
    assert not drawn.is_whole
    assert_array_equal(batch.positions, Sampler.of(target, 7).sample(target.weights, 300))
    assert_allclose(np.bincount(CODES[batch.positions], weights / len(batch)), [0.9, 0.098, 0.002])


def test_the_tails_of_a_numeric_target_are_always_drawn():
    y = np.random.default_rng(1).normal(size=10_000)
    drawn = draw_long_sample(partitions_of(y, 4000), False, 0, 100, 100)
    order = np.argsort(y)
    assert not drawn.is_whole
    assert np.isin(np.r_[order[:999], order[-999:]], drawn.batch.positions).all()


def test_one_bad_target_is_found_wherever_it_is():
    y = np.where(np.arange(10_000) == 8765, np.inf, 1.0)
    with pytest.raises(InputError, match="in row 8,765, and needs a finite number"):
        draw_long_sample(partitions_of(y, 4000), False, 0, 100, 100)


def test_a_model_that_stores_fewer_rows_is_validated_with_fewer_neighbours():
    effort = replace(BRIEF, training_rows=400)
    training_set = training_set_of(FRAME, classes(CODES), effort=effort, max_rows=100)
    assert len(training_set.rows) == pytest.approx(400, abs=3)
    assert len(training_set.stored_positions) == pytest.approx(100, abs=3)
    assert all(
        len(fold.eligible) == len(training_set.stored_positions) for fold in training_set.folds
    )
