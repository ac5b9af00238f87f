"""Test the adapter's loss against a plain reference, and the blocks that it is given."""

import numpy as np
import pytest
from scipy.special import log_softmax

from farmetric.metric.adapter import objective as contrast
from farmetric.metric.adapter.supervision import CloseRanks, OrderedTriplets, SameClass, ScoredPairs

RNG = np.random.default_rng(0)
LINES = np.array([RNG.permutation(12)[:3] for _ in range(9)])
KINDS = {
    "classes": SameClass(np.arange(12), np.array([0, 0, 0, 1, 1, 2, 2, 2, 2, 3, 4, 4])),
    "numbers": CloseRanks.from_numbers(np.arange(12), RNG.normal(size=12)),
    "pairs": ScoredPairs(LINES[:, :2], np.linspace(0, 1, 9), 12),
    "triplets": OrderedTriplets(LINES, np.ones(9), 12),
}


def reference(points, block):
    unit = points / np.linalg.norm(points, axis=1, keepdims=True)
    logits = 8 * unit @ unit.T
    losses = []
    weights = []
    for i, answers in enumerate(block.similarity.astype(float)):
        if answers.any():
            others = np.arange(len(unit)) != i
            losses.append(-answers[others] @ log_softmax(logits[i, others]) / answers.sum())
            weights.append(min(1, answers.sum()))
    misses = [np.log1p(np.exp(logits[c, d] - logits[a, b])) for a, b, c, d in block.comparisons]
    return np.average(losses, weights=weights) + (np.mean(misses) if misses else 0)


@pytest.mark.parametrize("kind", KINDS)
def test_the_loss_is_the_reference_and_its_gradient_that_of_finite_differences(kind):
    rng = np.random.default_rng(1)
    block = KINDS[kind].training_block(100, rng)
    points = rng.normal(size=(len(block.rows), 5))
    value, gradient = contrast.contrastive_loss(points, block)
    assert value == pytest.approx(reference(points, block), rel=1e-5)
    for step in 1e-5 * rng.normal(size=(3, *points.shape)):
        rise = reference(points + step, block) - reference(points - step, block)
        assert 2 * np.vdot(gradient, step) == pytest.approx(rise, rel=1e-4)


def test_among_many_classes_a_block_still_holds_partners():
    block = SameClass(np.arange(20_000), np.arange(20_000) // 10).training_block(
        100, np.random.default_rng(0)
    )
    assert block.similarity.any(axis=1).mean() > 0.8
    assert (
        block.similarity
        == (block.rows[:, None] // 10 == block.rows // 10) - np.eye(len(block.rows))
    ).all()


def test_comparisons_put_the_better_pair_first():
    pairs = KINDS["pairs"]
    rng = np.random.default_rng(0)
    scores = dict(zip(map(tuple, pairs.indices), pairs.scores, strict=True))
    block = pairs.validation_block(pairs.anchors, 100, rng)
    lines = block.rows[block.comparisons]
    assert len(lines)
    assert all(scores[a, b] > scores[c, d] for a, b, c, d in lines)


def test_nothing_is_known_of_rows_that_are_held_out():
    held_out = LINES[:2, 0]
    for supervision in KINDS.values():
        block = supervision.without(held_out).training_block(100, np.random.default_rng(0))
        assert not block.similarity[np.isin(block.rows, held_out)].any()
