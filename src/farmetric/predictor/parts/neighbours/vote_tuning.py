"""Choose and calibrate a k-NN vote on validation rows, for `FARMCV`'s score and for plain k-NN."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.predictor.parts.neighbours.vote import NeighbourClasses, Vote

# The values of k that `choose_vote` tries.
NEIGHBOUR_COUNTS = (3, 6, 12, 24, 48)


def choose_vote(
    neighbours: NeighbourClasses,
    truth: Array,
    row_weights: Array,
    class_weights: Array,
    *,
    relative_temperatures: Sequence[float] = (1 / 16, 1 / 4, 1.0),
) -> tuple[Vote, Array]:
    """Return the vote with the best Brier score on validation rows, and each row's score under it.

    A row's score is one minus half its Brier score, times its weight. The error rate would be too
    coarse to rank the candidates on a few hundred rows.

    The temperatures that are tried are ``relative_temperatures`` times the median gap between the
    squared distances of the first and the k-th neighbour.
    """
    n_available = neighbours.distances.shape[1]
    rows = np.arange(len(truth))
    scored_votes = []
    for k in sorted({min(k, n_available) for k in NEIGHBOUR_COUNTS}):
        gaps = neighbours.distances[:, k - 1] ** 2 - neighbours.distances[:, 0] ** 2
        median_gap = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
        for multiple in relative_temperatures:
            vote = Vote(k, multiple * median_gap, class_weights)
            residuals = vote.probabilities(neighbours)
            residuals[rows, truth] -= 1
            brier_scores = np.einsum("ij,ij->i", residuals, residuals)
            scored_votes.append((vote, row_weights * (1 - brier_scores / 2)))
    return max(scored_votes, key=lambda vote_and_scores: vote_and_scores[1].mean())


def calibrate_vote(
    vote: Vote,
    neighbours: NeighbourClasses,
    truth: Array,
    *,
    smoothings: Sequence[float] = (0.003, 0.01, 0.03, 0.1, 0.3),
    sharpnesses: Sequence[float] = (0.7, 1.0, 1.4, 2.0, 3.0),
) -> Vote:
    """Return the vote with the smoothing and sharpness of least log loss on validation rows."""
    raw_probabilities = vote.probabilities(neighbours)
    rows = np.arange(len(truth))
    unanimous_for_class_0 = np.eye(1, raw_probabilities.shape[1])

    def log_loss(candidate: Vote) -> float:
        log_likelihoods = np.log(candidate.calibrate(raw_probabilities)[rows, truth])
        # One pseudo-observation that all its neighbours get wrong keeps the probabilities away
        # from 0 and 1, even if every validation row is right.
        pseudo_observation = np.log(candidate.calibrate(unanimous_for_class_0)[0, 1])
        return -float(log_likelihoods @ vote.class_weights[truth] + pseudo_observation)

    candidates = [
        replace(vote, smoothing=smoothing, sharpness=sharpness)
        for smoothing in smoothings
        for sharpness in sharpnesses
    ]
    return min(candidates, key=log_loss)
