"""Triplets, held as each anchor's targets and impostors, and the loss over them."""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets import kernels
from farmetric.metric.triplets.losses import Loss, Ramp


@dataclass(frozen=True)
class Triplets:
    """Every target of an anchor forms a triplet with every impostor of that anchor.

    Sharing the pairs this way makes 30 triplets cost 13 distances.
    """

    anchors: Array
    # One line an anchor: its targets, then its impostors. An empty place holds the anchor itself.
    others: Array
    filled: Array
    n_targets: int
    # The weight of each of an anchor's triplets in the sum.
    shares: Array
    # The sum of the weights of all the triplets.
    mass: float
    # The rows of the shard that those indices count, if it is not all of them.
    among: Array | None = None

    @classmethod
    def given(cls, triplets: Array) -> "Triplets":
        """From rows (i, j, k), each saying that i is nearer to j than to k, or to several k."""
        anchors, others = (
            np.array(part, np.uint32, order="C") for part in np.hsplit(triplets, [1])
        )
        filled, shares = np.ones(others.shape, bool), np.ones(len(others), np.float32)
        return cls(anchors.ravel(), others, filled, 1, shares, float(others[:, 1:].size))

    def share_in_order(self, distances: Array) -> float:
        """The share of the triplets, by weight, whose target is nearer than their impostor."""
        distances, split = np.where(self.filled, distances, np.nan), self.n_targets
        counts = (distances[:, :split, None] < distances[:, None, split:]).sum(axis=(1, 2))
        return float(counts @ self.shares) / self.mass

    def loss(self, loss: Loss, block: slice, distances: Array, slopes: Array) -> float:
        """Sum the loss over a block of anchors, and write each pair's slope into ``slopes``."""
        filled, shares, split = self.filled[block], self.shares[block], self.n_targets
        if isinstance(loss, Ramp) and type(loss).value_and_slope is Ramp.value_and_slope:
            shape = loss._shape()
            return kernels.ramp_loss(distances, filled, shares, split, *shape, slopes)
        weights = shares[:, None, None] * (filled[:, :split, None] & filled[:, None, split:])
        margins = distances[:, None, split:] - distances[:, :split, None]
        values, derivatives = loss.value_and_slope(np.where(weights > 0, margins, 1))
        derivatives = weights * derivatives
        slopes[:, :split] = -derivatives.sum(axis=2)
        slopes[:, split:] = derivatives.sum(axis=1)
        return float((weights * values).sum(dtype=np.float64))
