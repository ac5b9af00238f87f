"""The distance-weighted vote of a row's nearest training rows, and how its settings are chosen."""

from dataclasses import dataclass, replace

import numpy as np

from farmetric.arrays import Array

NEIGHBOUR_COUNTS = (3, 6, 12, 24, 48)
# Multiples of the typical gap between the first and the last neighbour's squared distance.
_TEMPERATURES = (1 / 16, 1 / 4, 1.0)
_SHARPNESSES = (0.7, 1.0, 1.4, 2.0, 3.0)
_SMOOTHINGS = (0.003, 0.01, 0.03, 0.1, 0.3)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For some rows: the distances to their nearest training rows, and those rows' classes."""

    distances: Array
    codes: Array


@dataclass(frozen=True, eq=False)
class Vote:
    """A neighbour counts exp(−d² / temperature) times the weight of its class.

    ``smoothing`` and ``sharpness`` calibrate the probabilities, and never change the winner.
    """

    n_neighbors: int
    temperature: float
    class_weights: Array
    smoothing: float = 0.0
    sharpness: float = 1.0

    def __post_init__(self) -> None:
        numbers = np.array([self.n_neighbors, self.temperature, self.sharpness, 1 + self.smoothing])
        if not (np.isfinite(numbers).all() and numbers.min() > 0 and self.smoothing >= 0):
            raise ValueError("The settings of the vote must be finite and positive.")

    def shares(self, neighbours: Neighbours) -> Array:
        """Each of the first ``n_neighbors`` neighbours' share of its row's vote."""
        squares = neighbours.distances[:, : self.n_neighbors] ** 2
        weights = np.exp(np.maximum((squares[:, :1] - squares) / self.temperature, -500))
        # Neighbours come by distance and then by index, so this breaks every tie in that order.
        weights *= 1 + 1e-9 * 0.5 ** np.arange(weights.shape[1])
        weights *= np.maximum(self.class_weights, 1e-30)[neighbours.codes[:, : self.n_neighbors]]
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def probabilities(self, neighbours: Neighbours) -> Array:
        shares, n_classes = self.shares(neighbours), len(self.class_weights)
        cells = neighbours.codes[:, : shares.shape[1]] + n_classes * np.arange(len(shares))[:, None]
        totals = np.bincount(cells.ravel(), shares.ravel(), len(shares) * n_classes)
        return self._calibrate(totals.reshape(-1, n_classes))

    def calibrated(self, neighbours: Neighbours, truth: Array) -> "Vote":
        """With the calibration that has the least log loss on these validation rows."""
        totals, rows = self.probabilities(neighbours), np.arange(len(truth))

        def log_loss(vote: Vote) -> float:
            logs = np.log(vote._calibrate(totals)[rows, truth])
            # One imagined row that all its neighbours get wrong keeps a perfect score modest.
            surprise = np.log(vote._calibrate(np.eye(1, totals.shape[1]))[0, 1])
            return -float(logs @ self.class_weights[truth] + surprise)

        options = [
            replace(self, smoothing=a, sharpness=b) for a in _SMOOTHINGS for b in _SHARPNESSES
        ]
        return min(options, key=log_loss)

    def _calibrate(self, totals: Array) -> Array:
        if self.smoothing == 0 and self.sharpness == 1:
            return totals
        odds = (totals + self.smoothing / totals.shape[1]) ** self.sharpness
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def choose_vote(
    neighbours: Neighbours,
    truth: Array,
    row_weights: Array,
    class_weights: Array,
    n_neighbors: int | str = "auto",
) -> tuple[Vote, Array]:
    """The vote with the best Brier score on validation rows, and each row's part of that score.

    Errors alone are too coarse to tell candidates apart on a few hundred rows.
    """
    available = neighbours.distances.shape[1]
    counts = NEIGHBOUR_COUNTS if isinstance(n_neighbors, str) else (n_neighbors,)
    rows, scored = np.arange(len(truth)), []
    for count in sorted({min(count, available) for count in counts}):
        gaps = neighbours.distances[:, count - 1] ** 2 - neighbours.distances[:, 0] ** 2
        typical = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
        for multiple in _TEMPERATURES:
            vote = Vote(count, multiple * typical, class_weights)
            misses = vote.probabilities(neighbours)
            misses[rows, truth] -= 1
            scored.append((vote, row_weights * (1 - np.einsum("ij,ij->i", misses, misses) / 2)))
    return max(scored, key=lambda pair: pair[1].mean())
