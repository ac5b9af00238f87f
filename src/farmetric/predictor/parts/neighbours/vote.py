"""The distance-weighted vote of a row's nearest training rows.

It is how a classifier of format 1 predicts, and how `FARMCV` and plain k-NN are scored.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.data.tables.encoded import EncodedRows
from farmetric.predictor.parts.base import NeighbourPart, PartOutput
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Classes, Target


@dataclass(frozen=True, eq=False)
class Nearest:
    """For some rows: the distances to their nearest training rows, and those rows' classes."""

    distances: Array
    codes: Array

    @classmethod
    def of(cls, query: Query) -> "Nearest":
        return cls(query.distances, query.stored.target.values[query.neighbours])


@dataclass(frozen=True, eq=False)
class Vote(NeighbourPart):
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

    def shares(self, neighbours: Nearest) -> Array:
        """Each of the first ``n_neighbors`` neighbours' share of its row's vote."""
        squares = neighbours.distances[:, : self.n_neighbors] ** 2
        weights = np.exp(np.maximum((squares[:, :1] - squares) / self.temperature, -500))
        # Neighbours come by distance and then by index, so this breaks every tie in that order.
        weights *= 1 + 1e-9 * 0.5 ** np.arange(weights.shape[1])
        weights *= np.maximum(self.class_weights, 1e-30)[neighbours.codes[:, : self.n_neighbors]]
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def probabilities(self, neighbours: Nearest) -> Array:
        shares, n_classes = self.shares(neighbours), len(self.class_weights)
        cells = neighbours.codes[:, : shares.shape[1]] + n_classes * np.arange(len(shares))[:, None]
        totals = np.bincount(cells.ravel(), shares.ravel(), len(shares) * n_classes)
        return self.calibrate(totals.reshape(-1, n_classes))

    def calibrate(self, totals: Array) -> Array:
        if self.smoothing == 0 and self.sharpness == 1:
            return totals
        odds = (totals + self.smoothing / totals.shape[1]) ** self.sharpness
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def predict(self, query: Query) -> PartOutput:
        target = query.stored.target
        expected = target.in_own_order(self.probabilities(Nearest.of(query)))
        return PartOutput(expected, np.log(expected + np.finfo(float).tiny)[..., None])

    def extended(self, rows: EncodedRows, target: Target) -> "Vote":
        return replace(self, class_weights=cast(Classes, target).class_weights)

    def only(self, rows: Array) -> "Vote":
        return replace(self, n_neighbors=min(self.n_neighbors, len(rows)))

    def weights(self, query: Query) -> Array:
        return self.shares(Nearest.of(query))

    def check(self, target: Target, levels: Encoding) -> None:
        fits = isinstance(target, Classes) and is_finite(self.class_weights, len(target.labels))
        require(fits and self.class_weights.min() >= 0, "the settings of the vote")
