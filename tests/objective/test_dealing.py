import numpy as np
import pytest

from farmetric.objective.dealing import deal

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
    hands = deal(labels, np.random.default_rng(0))
    dealt = np.concatenate(hands)
    assert set(dealt) == set(range(len(labels)))
    assert len(dealt) <= 1.1 * len(labels)
    for hand in hands:
        counts = np.bincount(labels[hand], minlength=len(sizes))
        assert len(set(hand)) == len(hand) <= 1.5 * size
        assert (np.diff(labels[hand]) >= 0).all()
        assert np.count_nonzero(counts) > 1
        assert (counts >= np.minimum(sizes, 10))[counts > 0].all()


@pytest.mark.parametrize("place", [0, 1, 4])
@pytest.mark.parametrize("seed", range(5))
def test_no_shard_has_one_class_where_rare_ones_are_too_many_to_repeat(shard_rows, place, seed):
    shard_rows(500)
    labels = np.repeat(np.arange(5), np.insert([30, 30, 70, 30], place, 9000))
    hands = deal(labels, np.random.default_rng(seed))
    assert min(len(set(labels[hand])) for hand in hands) == 2
    assert all(len(set(hand)) == len(hand) for hand in hands)
    assert len(labels) == len(set(np.concatenate(hands))) > 0.9 * sum(map(len, hands))


def test_shards_are_random_and_seeded(shard_rows):
    shard_rows(1000)
    labels = np.arange(4000) // 2000
    first, same, other = (deal(labels, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)
    for hand in first:
        assert np.bincount(hand // 1000, minlength=4) == pytest.approx([250] * 4, abs=50)


def test_a_rare_class_meets_the_rows_of_every_shard(shard_rows):
    shard_rows(1000)
    labels = np.repeat([0, 1], [7995, 5])
    assert {labels[hand].sum() for hand in deal(labels, np.random.default_rng(0))} == {5}
