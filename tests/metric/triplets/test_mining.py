"""Test the mining of triplets against a brute-force search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from farmetric.metric.triplets.mining import NeighbourCounts, mine, sample_candidates
from farmetric.numerics.threads import SERIAL
from tests import reference


def mined(points, labels, neighbourhood, weights=None, max_anchors=None):
    weights = np.ones(len(labels)) if weights is None else weights
    triplets = mine(points, labels, weights, neighbourhood, SERIAL, max_anchors)
    rows, shares = reference.spelled_out(triplets)
    assert shares.sum() == pytest.approx(triplets.total_weight)
    return rows, shares


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("sizes", [(1, 2, 3, 40), (2, 1), (30, 30), (2,) * 30])
def test_triplets_agree_with_the_reference(container, sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    points = np.random.default_rng(0).integers(0, 6, (len(labels), 3)).astype(np.float32)
    rows, _ = mined(container(points), labels, NeighbourCounts(3, 4))
    assert sorted(rows.tolist()) == sorted(reference.mine(points, labels, 3, 4).tolist())


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("max_anchors", [None, 80])
def test_many_rows_get_sound_triplets_that_are_mostly_the_nearest(container, max_anchors):
    labels = np.repeat([0, 1, 2], [290, 4, 300])
    points = np.random.default_rng(0).normal(size=(594, 3)).astype(np.float32)
    rows, _ = mined(container(points), labels, NeighbourCounts(3, 4), max_anchors=max_anchors)
    anchors, targets, impostors = rows.T
    assert ((labels[anchors] == labels[targets]) & (anchors != targets)).all()
    assert (labels[anchors] != labels[impostors]).all()
    triplets = set(map(tuple, rows))
    assert len(triplets) == 12 * (max_anchors or 594)
    assert len(triplets & set(map(tuple, reference.mine(points, labels, 3, 4)))) > 0.9 * len(
        triplets
    )


def test_an_anchor_keeps_its_weight_however_few_its_triplets():
    labels = np.array([0, 1, 1, 2, 2, 2])
    points = np.float32([[0], [1], [2], [4], [8], [16]])
    rows, shares = mined(points, labels, NeighbourCounts(3, 10), np.arange(1.0, 7))
    assert np.bincount(rows[:, 0]).tolist() == [0, 4, 4, 6, 6, 6]
    assert_allclose(np.bincount(rows[:, 0], shares), [0, 2, 3, 4, 5, 6], rtol=1e-6)
    # The lone row anchors nothing, but is everyone's impostor.
    assert set(rows[rows[:, 2] == 0, 0]) == {1, 2, 3, 4, 5}


def test_a_sample_of_anchors_follows_the_weights():
    labels = np.repeat([0, 1], [290, 10])
    points = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
    rows, shares = mined(points, labels, NeighbourCounts(2, 2), 1 / np.bincount(labels)[labels], 40)
    assert len(set(rows[:, 0])) <= 40
    assert shares[labels[rows[:, 0]] == 1].sum() / shares.sum() == pytest.approx(0.5, abs=0.05)


def test_a_sample_candidates_some_anchors_keeps_small_classes_whole():
    labels = np.repeat([0, 1, 3], [5000, 2500, 40])
    sample = sample_candidates(labels, 500)
    assert (np.diff(sample) > 0).all()
    assert np.bincount(labels[sample]).tolist() == [994, 497, 0, 40]
    assert sample_candidates(labels, None) is sample_candidates(labels, 3000) is None
