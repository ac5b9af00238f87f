"""Choose and calibrate a vote on validation rows, for `FARMCV`'s score and for plain k-NN."""

from dataclasses import replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.predictor.parts.neighbours.vote import Nearest, Vote

NEIGHBOUR_COUNTS = (3, 6, 12, 24, 48)
# Multiples of the typical difference between the first and the last neighbour's squared distance.
_TEMPERATURES = (1 / 16, 1 / 4, 1.0)
_SHARPNESSES = (0.7, 1.0, 1.4, 2.0, 3.0)
_SMOOTHINGS = (0.003, 0.01, 0.03, 0.1, 0.3)


def calibrated(vote: Vote, neighbours: Nearest, truth: Array) -> Vote:
    """With the calibration that has the least log loss on these validation rows."""
    totals, rows = vote.probabilities(neighbours), np.arange(len(truth))

    def log_loss(option: Vote) -> float:
        logs = np.log(option.calibrate(totals)[rows, truth])
        # One imagined row that all its neighbours get wrong keeps a perfect score modest.
        surprise = np.log(option.calibrate(np.eye(1, totals.shape[1]))[0, 1])
        return -float(logs @ vote.class_weights[truth] + surprise)

    options = [replace(vote, smoothing=a, sharpness=b) for a in _SMOOTHINGS for b in _SHARPNESSES]
    return min(options, key=log_loss)


def choose_vote(
    neighbours: Nearest,
    truth: Array,
    row_weights: Array,
    class_weights: Array,
) -> tuple[Vote, Array]:
    """The vote with the best Brier score on validation rows, and each row's part of that score.

    Errors alone are too coarse to tell candidates apart on a few hundred rows.
    """
    available = neighbours.distances.shape[1]
    rows, scored = np.arange(len(truth)), []
    for count in sorted({min(count, available) for count in NEIGHBOUR_COUNTS}):
        spans = neighbours.distances[:, count - 1] ** 2 - neighbours.distances[:, 0] ** 2
        typical = float(np.median(spans[spans > 0])) if spans.any() else 1.0
        for multiple in _TEMPERATURES:
            vote = Vote(count, multiple * typical, class_weights)
            misses = vote.probabilities(neighbours)
            misses[rows, truth] -= 1
            scored.append((vote, row_weights * (1 - np.einsum("ij,ij->i", misses, misses) / 2)))
    return max(scored, key=lambda pair: pair[1].mean())
