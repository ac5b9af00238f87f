"""`Triplets` holds the paper's set T compactly, as the targets and impostors of each anchor."""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets import kernels
from farmetric.metric.triplets.losses import Loss, QuadraticHinge


@dataclass(frozen=True)
class Triplets:
    """Every target xⱼ of an anchor xᵢ forms a triplet with every impostor xₖ of that anchor.

    The triplets of an anchor share their pairs, so that 3 targets and 10 impostors give 30
    triplets for the cost of 13 distances. Arrays of distances and of slopes have the shape of
    ``others``, with one entry for each (anchor, other) pair.
    """

    # The row index of each anchor.
    anchors: Array
    # Row indices of shape (anchors, targets + impostors), with the targets first. Where an anchor
    # has too few of either, the empty slots hold the anchor itself.
    others: Array
    # A mask of the slots of ``others`` that are not empty.
    filled: Array
    # The number of leading columns of ``others`` that are for targets.
    n_targets: int
    # For each anchor, the weight in the loss of each one of its triplets.
    triplet_weights: Array
    # The sum of the weights of all the triplets.
    total_weight: float
    # If set, the row indices above refer to this sample of the shard's rows, not to all of them.
    row_sample: Array | None = None

    @classmethod
    def from_indices(cls, indices: Array) -> "Triplets":
        """Build equally weighted triplets from rows (i, j, k), or (i, j, k₁, k₂, ...)."""
        anchors = np.array(indices[:, 0], np.uint32)
        others = np.array(indices[:, 1:], np.uint32, order="C")
        n_triplets = others[:, 1:].size
        return cls(
            anchors=anchors,
            others=others,
            filled=np.ones(others.shape, bool),
            n_targets=1,
            triplet_weights=np.ones(len(others), np.float32),
            total_weight=float(n_triplets),
        )

    def accuracy(self, distances: Array) -> float:
        """Return the weighted share of the triplets whose target is nearer than their impostor."""
        distances = np.where(self.filled, distances, np.nan)
        to_targets = distances[:, : self.n_targets, None]
        to_impostors = distances[:, None, self.n_targets :]
        n_correct = (to_targets < to_impostors).sum(axis=(1, 2))
        return float(n_correct @ self.triplet_weights) / self.total_weight

    def sum_loss(self, loss: Loss, block: slice, distances: Array, slopes: Array) -> float:
        """Sum ℓ(dist²(xᵢ, xₖ) − dist²(xᵢ, xⱼ)) of Equation 4 over a block of anchors, weighted.

        ``distances`` holds the block's squared distances. The derivative of the sum with respect
        to each of them is written into ``slopes``.
        """
        filled = self.filled[block]
        shares = self.triplet_weights[block]
        n_targets = self.n_targets
        # The kernel would bypass the formula of a subclass that overrides `value_and_slope`.
        if (
            isinstance(loss, QuadraticHinge)
            and type(loss).value_and_slope is QuadraticHinge.value_and_slope
        ):
            curvature, cap = loss._curvature_and_cap()
            return kernels.hinge_loss(distances, filled, shares, n_targets, curvature, cap, slopes)

        # These arrays have shape (anchors, targets, impostors).
        is_triplet = filled[:, :n_targets, None] & filled[:, None, n_targets:]
        weights = shares[:, None, None] * is_triplet
        margins = distances[:, None, n_targets:] - distances[:, :n_targets, None]
        values, derivatives = loss.value_and_slope(np.where(weights > 0, margins, 1))
        derivatives = weights * derivatives
        slopes[:, :n_targets] = -derivatives.sum(axis=2)
        slopes[:, n_targets:] = derivatives.sum(axis=1)
        return float((weights * values).sum(dtype=np.float64))
