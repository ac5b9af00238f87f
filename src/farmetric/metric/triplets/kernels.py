"""These compiled loops compute the distances of Equation 3, the smooth hinge and the gradients.

They share the layout of `Triplets`. Anchor ``a`` is row ``anchors[a]``, and ``others[a]`` lists its
targets and then its impostors. An empty slot holds the anchor's own row. ``slopes[a, slot]`` is the
derivative of the loss with respect to the squared distance of that pair. In the loops, ``i`` is
the row of the anchor, ``j`` the other row of a pair, and ``c`` a column.
"""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel, subroutine

# The number of anchors whose triplets are computed side by side, one in each SIMD lane.
_ANCHORS_PER_BATCH = 64
# The distance of an empty slot. It is finite, since infinity times a zero slope would be NaN.
_EMPTY_SLOT_DISTANCE = 1e30


@kernel
def weighted_distances(
    rows: Array, diagonal: Array, anchors: Array, others: Array, out: Array
) -> None:
    """Write each pair's squared distance under a diagonal metric into ``out``.

    This is Equation 3 at M = I, if the diagonal is w². For any other M, it is Equation 3 if the
    rows have been projected by L̂ = diag(w) L and the diagonal is all ones.
    """
    last_slot = others.shape[1] - 1
    for a in range(others.shape[0]):
        i = anchors[a]
        # Four pairs at a time share the loads of the anchor, and keep four sums in flight.
        for slot0 in range(0, last_slot + 1, 4):
            slot1 = min(slot0 + 1, last_slot)
            slot2 = min(slot0 + 2, last_slot)
            slot3 = min(slot0 + 3, last_slot)
            j0 = others[a, slot0]
            j1 = others[a, slot1]
            j2 = others[a, slot2]
            j3 = others[a, slot3]
            sum0 = sum1 = sum2 = sum3 = rows.dtype.type(0)
            for c in range(rows.shape[1]):
                anchor = rows[i, c]
                weight = diagonal[c]
                sum0 += weight * (anchor - rows[j0, c]) * (anchor - rows[j0, c])
                sum1 += weight * (anchor - rows[j1, c]) * (anchor - rows[j1, c])
                sum2 += weight * (anchor - rows[j2, c]) * (anchor - rows[j2, c])
                sum3 += weight * (anchor - rows[j3, c]) * (anchor - rows[j3, c])
            out[a, slot0] = sum0
            out[a, slot1] = sum1
            out[a, slot2] = sum2
            out[a, slot3] = sum3


@kernel
def mahalanobis_distances(
    rows: Array, rows_times_metric: Array, anchors: Array, others: Array, out: Array
) -> None:
    """Write each pair's (xᵢ − xⱼ)ᵀ M̂ (xᵢ − xⱼ), Equation 3, into ``out``, given X and XM̂."""
    for a in range(others.shape[0]):
        i = anchors[a]
        for slot in range(others.shape[1]):
            j = others[a, slot]
            total = rows.dtype.type(0)
            for c in range(rows.shape[1]):
                difference = rows[i, c] - rows[j, c]
                total += difference * (rows_times_metric[i, c] - rows_times_metric[j, c])
            out[a, slot] = total


def hinge_loss(
    distances: Array,
    filled: Array,
    triplet_weights: Array,
    n_targets: int,
    curvature: float,
    cap: float,
    slopes: Array,
) -> float:
    """Return the weighted sum of a `QuadraticHinge` over all triplets, and fill in ``slopes``.

    The loss falls with a slope of ``clip(curvature * (1 - margin), 0, cap)``. With a curvature and
    a cap of 1 it is the paper's smooth hinge ℓₛ, and the sum is the first term of Equation 4.
    """
    scratch = np.empty((2, distances.shape[1] + 1, _ANCHORS_PER_BATCH), distances.dtype)
    return _hinge_loss_in_batches(
        distances, filled, triplet_weights, n_targets, curvature, cap, slopes, *scratch
    )


@kernel
def _hinge_loss_in_batches(
    distances: Array,
    filled: Array,
    triplet_weights: Array,
    n_targets: int,
    curvature: float,
    cap: float,
    slopes: Array,
    batch_distances: Array,
    sums: Array,
) -> float:
    """Do the work of `hinge_loss`, with the last two arguments as scratch space.

    Both have a row for each slot, so that the innermost loops run over the anchors. ``sums`` holds
    the slopes, and in a last row the loss.
    """
    real = distances.dtype.type
    n_slots = distances.shape[1]
    zero = real(0)
    real_curvature = real(curvature)
    real_cap = real(cap)
    half_over_curvature = real(0.5 / curvature)
    total = 0.0
    for start in range(0, len(distances), _ANCHORS_PER_BATCH):
        n_lanes = min(_ANCHORS_PER_BATCH, len(distances) - start)

        # Load the batch. An empty target is very near and an empty impostor is very far, so that
        # their triplets have no loss.
        for lane in range(n_lanes):
            a = np.uint64(start + lane)
            for slot in range(n_slots):
                is_target = slot < n_targets
                empty = real(-_EMPTY_SLOT_DISTANCE) if is_target else real(_EMPTY_SLOT_DISTANCE)
                batch_distances[slot, lane] = distances[a, slot] if filled[a, slot] else empty
        for slot in range(n_slots + 1):
            for lane in range(_ANCHORS_PER_BATCH):
                sums[slot, lane] = 0

        # Pair every target with every impostor.
        for target_slot in range(n_targets):
            to_target = batch_distances[target_slot]
            target_slopes = sums[target_slot]
            losses = sums[n_slots]
            for impostor_slot in range(n_targets, n_slots):
                to_impostor = batch_distances[impostor_slot]
                impostor_slopes = sums[impostor_slot]
                for lane in range(n_lanes):
                    # This is 1 − margin.
                    violation = to_target[lane] + real(1) - to_impostor[lane]
                    slope = min(max(real_curvature * violation, zero), real_cap)
                    losses[lane] += slope * (violation - half_over_curvature * slope)
                    target_slopes[lane] += slope
                    impostor_slopes[lane] -= slope

        # Weight the results, and store them.
        for lane in range(n_lanes):
            a = np.uint64(start + lane)
            total += triplet_weights[a] * sums[n_slots, lane]
            for slot in range(n_slots):
                slopes[a, slot] = triplet_weights[a] * sums[slot, lane]
    return total


def add_point_gradients(
    points: Array, anchors: Array, others: Array, slopes: Array, out: Array
) -> None:
    """Add half the gradient of the loss with respect to the points to ``out``.

    Each pair adds slope × (pᵢ − pⱼ) to row i, and subtracts it from row j. Pairs whose triplets
    all meet the margin have no slope, and are skipped.
    """
    anchor_gradient = np.zeros(points.shape[1], points.dtype)
    active_slots = np.empty(others.shape[1], np.uint32)
    _add_point_gradients(points, anchors, others, slopes, out, anchor_gradient, active_slots)


@kernel
def _add_point_gradients(
    points: Array,
    anchors: Array,
    others: Array,
    slopes: Array,
    out: Array,
    anchor_gradient: Array,
    active_slots: Array,
) -> None:
    """Do the work of `add_point_gradients`, with the last two arguments as scratch space."""
    for a in range(others.shape[0]):
        i = anchors[a]
        n_active = _find_nonzero(slopes[a], active_slots)
        for index in range(n_active):
            j = others[a, active_slots[index]]
            slope = slopes[a, active_slots[index]]
            for c in range(points.shape[1]):
                term = slope * (points[i, c] - points[j, c])
                anchor_gradient[c] += term
                out[j, c] -= term
        if n_active:
            for c in range(points.shape[1]):
                out[i, c] += anchor_gradient[c]
                anchor_gradient[c] = 0


@kernel
def add_diagonal_gradient(
    rows: Array, anchors: Array, others: Array, slopes: Array, out: Array
) -> None:
    """Add the gradient with respect to a diagonal metric, Σ slope × (xᵢ − xⱼ)², to ``out``."""
    for a in range(others.shape[0]):
        i = anchors[a]
        for slot in range(others.shape[1]):
            j = others[a, slot]
            slope = slopes[a, slot]
            if slope:
                for c in range(rows.shape[1]):
                    difference = rows[i, c] - rows[j, c]
                    out[c] += slope * difference * difference


@subroutine
def _find_nonzero(slopes: Array, out: Array) -> int:
    """Write the indices of the non-zero slopes to the front of ``out``, and return their count.

    The loop has no branch, which would often be mispredicted.
    """
    count = 0
    for slot in range(len(slopes)):
        out[count] = slot
        count += slopes[slot] != 0
    return count
