"""Classify a row by the distance-weighted vote of its nearest training rows.

This is how a classifier of format 1 predicts, and how `FARMCV` and plain k-NN are scored.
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
class NeighbourClasses:
    """This holds the distances to some rows' neighbours, and the codes of the neighbours' classes.

    Both have the shape (n_rows, n_neighbors), with the nearest neighbour first.
    """

    distances: Array
    codes: Array

    @classmethod
    def of(cls, query: Query) -> "NeighbourClasses":
        """Look up the classes of a query's neighbours."""
        return cls(query.distances, query.stored.target.values[query.neighbours])


@dataclass(frozen=True, eq=False)
class Vote(NeighbourPart):
    """This part is a k-NN classifier with Gaussian weights.

    Attributes
    ----------
    n_neighbors : int
        The number of neighbours that vote.
    temperature : float
        A neighbour at the distance d has the weight exp(−d² / temperature).
    class_weights : ndarray of shape (n_classes,)
        A further factor on the weight of each class's neighbours.
    smoothing : float
        The share of a vote that is added evenly to the classes.
    sharpness : float
        The power to which the smoothed shares are raised. Like the smoothing, it calibrates the
        probabilities and never changes the winner.
    """

    n_neighbors: int
    temperature: float
    class_weights: Array
    smoothing: float = 0.0
    sharpness: float = 1.0

    def __post_init__(self) -> None:
        positive = np.array([self.n_neighbors, self.temperature, self.sharpness])
        are_positive = np.isfinite(positive).all() and positive.min() > 0
        if not (are_positive and 0 <= self.smoothing < np.inf):
            raise ValueError("The settings of the vote must be finite and positive.")

    def shares(self, neighbours: NeighbourClasses) -> Array:
        """Return each voting neighbour's share of its row's vote."""
        squares = neighbours.distances[:, : self.n_neighbors] ** 2
        codes = neighbours.codes[:, : self.n_neighbors]
        # Weights are relative to the nearest neighbour's, and floored, so that none underflows.
        weights = np.exp(np.maximum((squares[:, :1] - squares) / self.temperature, -500))
        # Neighbours come by distance and then by index, so this breaks every tie in that order.
        weights *= 1 + 1e-9 * 0.5 ** np.arange(weights.shape[1])
        weights *= np.maximum(self.class_weights, 1e-30)[codes]
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def probabilities(self, neighbours: NeighbourClasses) -> Array:
        """Return the calibrated probabilities, of shape (n_rows, n_classes)."""
        shares = self.shares(neighbours)
        n_rows, n_voting = shares.shape
        n_classes = len(self.class_weights)
        flat_indices = neighbours.codes[:, :n_voting] + n_classes * np.arange(n_rows)[:, None]
        totals = np.bincount(flat_indices.ravel(), shares.ravel(), n_rows * n_classes)
        return self.calibrate(totals.reshape(-1, n_classes))

    def calibrate(self, totals: Array) -> Array:
        """Smooth and sharpen the classes' shares of each row's vote into probabilities."""
        if self.smoothing == 0 and self.sharpness == 1:
            return totals
        odds = (totals + self.smoothing / totals.shape[1]) ** self.sharpness
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def predict(self, query: Query) -> PartOutput:
        target = query.stored.target
        expected = target.in_appearance_order(self.probabilities(NeighbourClasses.of(query)))
        return PartOutput(expected, np.log(expected + np.finfo(float).tiny)[..., None])

    def extended(self, rows: EncodedRows, target: Target) -> "Vote":
        return replace(self, class_weights=cast(Classes, target).class_weights)

    def keeping_rows(self, rows: Array) -> "Vote":
        return replace(self, n_neighbors=min(self.n_neighbors, len(rows)))

    def weights(self, query: Query) -> Array:
        return self.shares(NeighbourClasses.of(query))

    def check(self, target: Target, value_encoding: Encoding) -> None:
        require(
            isinstance(target, Classes)
            and is_finite(self.class_weights, len(target.labels))
            and self.class_weights.min() >= 0,
            "the settings of the vote",
        )
