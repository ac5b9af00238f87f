"""Test the adapter's loss against a plain reference, and the blocks that it is given."""

import numpy as np
import pytest
from scipy.special import log_softmax

from farmetric.metric.adapter import objective as contrast
from farmetric.metric.adapter.judgements import Judgements
from farmetric.metric.adapter.supervision import CloseRanks, SameClass

RNG = np.random.default_rng(0)
LINES = np.array([RNG.permutation(12)[:3] for _ in range(9)])
KINDS = {
    "classes": SameClass(np.arange(12), np.array([0, 0, 0, 1, 1, 2, 2, 2, 2, 3, 4, 4])),
    "numbers": CloseRanks.from_numbers(np.arange(12), RNG.normal(size=12)),
    "pairs": Judgements(LINES[:, :2], np.linspace(0, 1, 9), 12, 12),
    "triplets": Judgements.of_triplets(LINES, 12),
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
    return np.average(losses, weights=weights)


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


def test_a_block_holds_the_judged_negatives_of_its_queries():
    judgements = Judgements.of_queries(np.array([[0, 5], [0, 70_000]]), np.r_[2, 0], 1, 100_000)
    block = judgements.training_block(8, np.random.default_rng(0))
    assert {5, 70_000, 100_000} < set(block.rows)
    assert block.rows[np.argwhere(block.similarity)].tolist() == [[5, 100_000], [100_000, 5]]


def test_nothing_is_known_of_rows_that_are_held_out():
    held_out = LINES[:2, 0]
    for supervision in KINDS.values():
        block = supervision.without(held_out).training_block(100, np.random.default_rng(0))
        assert not block.similarity[np.isin(block.rows, held_out)].any()
