"""Test the assignment of rows to shards."""

import numpy as np
import pytest

from farmetric.metric.triplets.shards.assignment import assign_to_shards

SHAPES = {
    "two classes": [5000, 5000],
    "many classes": [100] * 100,
    "pairs": [2] * 5000,
    "very rare classes": [9900, 60, 5, 2, 1],
    "a long tail": [5000, 0, *(1000 // np.arange(1, 900))],
    "one giant among small ones": [8000, *[20] * 100],
}


@pytest.mark.parametrize("sizes", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("size", [700, 3000, 20_000])
def test_every_shard_can_give_sound_triplets(shard_rows, sizes, size):
    shard_rows(size)
    sizes = np.array(sizes)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    parts = assign_to_shards(labels, np.random.default_rng(0))
    shard_rows = np.concatenate(parts)
    assert set(shard_rows) == set(range(len(labels)))
    assert len(shard_rows) <= 1.1 * len(labels)
    for indices in parts:
        counts = np.bincount(labels[indices], minlength=len(sizes))
        assert len(set(indices)) == len(indices) <= 1.5 * size
        assert (np.diff(labels[indices]) >= 0).all()
        assert np.count_nonzero(counts) > 1
        assert (counts >= np.minimum(sizes, 10))[counts > 0].all()


@pytest.mark.parametrize("place", [0, 1, 4])
@pytest.mark.parametrize("seed", range(5))
def test_no_shard_has_one_class_where_rare_ones_are_too_many_to_repeat(shard_rows, place, seed):
    shard_rows(500)
    labels = np.repeat(np.arange(5), np.insert([30, 30, 70, 30], place, 9000))
    parts = assign_to_shards(labels, np.random.default_rng(seed))
    assert min(len(set(labels[indices])) for indices in parts) == 2
    assert all(len(set(indices)) == len(indices) for indices in parts)
    assert len(labels) == len(set(np.concatenate(parts))) > 0.9 * sum(map(len, parts))


def test_shards_are_random_and_seeded(shard_rows):
    shard_rows(1000)
    labels = np.arange(4000) // 2000
    first, same, other = (
        assign_to_shards(labels, np.random.default_rng(seed)) for seed in (0, 0, 1)
    )
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)
    for indices in first:
        assert np.bincount(indices // 1000, minlength=4) == pytest.approx([250] * 4, abs=50)


def test_a_rare_class_meets_the_rows_of_every_shard(shard_rows):
    shard_rows(1000)
    labels = np.repeat([0, 1], [7995, 5])
    assert {
        labels[indices].sum() for indices in assign_to_shards(labels, np.random.default_rng(0))
    } == {5}
