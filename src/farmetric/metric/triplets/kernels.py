"""The inner loops over pairs of rows.

Anchor ``a`` is row ``anchors[a]``, and ``others[a]`` lists its targets and then its impostors. A
place left empty holds the anchor's own row. ``slopes[a, p]`` is the derivative of the loss with
respect to the squared distance of that pair.
"""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel

# Anchors whose triplets are worked out side by side, one in each SIMD lane.
_BATCH = 64
# Stands in for the distance of an empty place. Infinity times a zero slope would be NaN.
_FAR = 1e30


@kernel
def pair_products(left: Array, right: Array, anchors: Array, others: Array, out: Array) -> None:
    """Each pair's difference in ``left`` times that in ``right``: its squared distance."""
    for a in range(others.shape[0]):
        i = anchors[a]
        for p in range(others.shape[1]):
            j = others[a, p]
            total = left.dtype.type(0)
            for c in range(left.shape[1]):
                total += (left[i, c] - left[j, c]) * (right[i, c] - right[j, c])
            out[a, p] = total


@kernel
def ramp_loss(
    distances: Array,
    filled: Array,
    shares: Array,
    n_targets: int,
    curvature: float,
    cap: float,
    slopes: Array,
) -> float:
    """The loss whose slope is ``clip(curvature * (1 - margin), 0, cap)``, over all triplets."""
    real, n_pairs = distances.dtype.type, distances.shape[1]
    zero, curve, top, half = real(0), real(curvature), real(cap), real(0.5 / curvature)
    # Transposed, so that the innermost loops run over the anchors. The last line sums the loss.
    by_pair = np.empty((n_pairs, _BATCH), distances.dtype)
    sums = np.empty((n_pairs + 1, _BATCH), distances.dtype)
    total = 0.0
    for first in range(0, len(distances), _BATCH):
        count = min(_BATCH, len(distances) - first)
        for a in range(count):
            row = np.uint64(first + a)
            for p in range(n_pairs):
                empty = real(-_FAR) if p < n_targets else real(_FAR)
                by_pair[p, a] = distances[row, p] if filled[row, p] else empty
        for p in range(n_pairs + 1):
            for a in range(_BATCH):
                sums[p, a] = 0
        for t in range(n_targets):
            target, target_slope, values = by_pair[t], sums[t], sums[n_pairs]
            for p in range(n_targets, n_pairs):
                impostor, impostor_slope = by_pair[p], sums[p]
                for a in range(count):
                    shortfall = target[a] + real(1) - impostor[a]
                    slope = min(max(curve * shortfall, zero), top)
                    values[a] += slope * (shortfall - half * slope)
                    target_slope[a] += slope
                    impostor_slope[a] -= slope
        for a in range(count):
            row = np.uint64(first + a)
            total += shares[row] * sums[n_pairs, a]
            for p in range(n_pairs):
                slopes[row, p] = shares[row] * sums[p, a]
    return total


@kernel
def _list_active(slopes: Array, places: Array) -> int:
    """Write where the slopes are not zero, and count them, without a branch to mispredict."""
    count = 0
    for p in range(len(slopes)):
        places[count] = p
        count += slopes[p] != 0
    return count


@kernel
def add_residuals(points: Array, anchors: Array, others: Array, slopes: Array, out: Array) -> None:
    """Add slope times difference to both rows of each pair. Satisfied pairs cost nothing."""
    own, active = np.zeros(points.shape[1], points.dtype), np.empty(others.shape[1], np.uint32)
    for a in range(others.shape[0]):
        i, count = anchors[a], _list_active(slopes[a], active)
        for place in range(count):
            j, slope = others[a, active[place]], slopes[a, active[place]]
            for c in range(points.shape[1]):
                term = slope * (points[i, c] - points[j, c])
                own[c] += term
                out[j, c] -= term
        if count:
            for c in range(points.shape[1]):
                out[i, c] += own[c]
                own[c] = 0


@kernel
def weighted_distances(
    rows: Array, squares: Array, anchors: Array, others: Array, out: Array
) -> None:
    """Each pair's squared distance under the diagonal metric ``squares``."""
    last = others.shape[1] - 1
    for a in range(others.shape[0]):
        i = anchors[a]
        # Four pairs at a time share the anchor's loads, and keep four sums in flight.
        for p in range(0, last + 1, 4):
            q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
            j, k, m, n = others[a, p], others[a, q], others[a, r], others[a, s]
            to_j = to_k = to_m = to_n = rows.dtype.type(0)
            for c in range(rows.shape[1]):
                own, square = rows[i, c], squares[c]
                to_j += square * (own - rows[j, c]) * (own - rows[j, c])
                to_k += square * (own - rows[k, c]) * (own - rows[k, c])
                to_m += square * (own - rows[m, c]) * (own - rows[m, c])
                to_n += square * (own - rows[n, c]) * (own - rows[n, c])
            out[a, p], out[a, q], out[a, r], out[a, s] = to_j, to_k, to_m, to_n


@kernel
def add_squared_differences(
    rows: Array, anchors: Array, others: Array, slopes: Array, out: Array
) -> None:
    """Add the gradient with respect to a diagonal metric to ``out``."""
    active = np.empty(others.shape[1], np.uint32)
    for a in range(others.shape[0]):
        i = anchors[a]
        for place in range(_list_active(slopes[a], active)):
            j, slope = others[a, active[place]], slopes[a, active[place]]
            for c in range(rows.shape[1]):
                difference = rows[i, c] - rows[j, c]
                out[c] += slope * difference * difference
