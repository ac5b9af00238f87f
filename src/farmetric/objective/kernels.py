"""The inner loops over pairs of rows.

Anchor ``a`` is row ``anchors[a]``, and ``others[a]`` lists its targets and then its impostors. A
place left empty holds the anchor's own row. ``slopes[a, p]`` is the derivative of the loss with
respect to the squared distance of that pair.
"""

import numpy as np

from farmetric.arrays import Array
from farmetric.objective.jit import kernel

# Scores checked at once against a query's worst neighbour: a few SIMD registers' worth.
_CHUNK = 32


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
    real = distances.dtype.type
    zero, bend, top, half = real(0), real(curvature), real(cap), real(0.5 / curvature)
    total = 0.0
    for a in range(filled.shape[0]):
        for p in range(filled.shape[1]):
            slopes[a, p] = 0
        for t in range(n_targets):
            if not filled[a, t]:
                continue
            reach = distances[a, t] + real(1)
            value, pull = zero, zero
            for p in range(n_targets, filled.shape[1]):
                shortfall = reach - distances[a, p]
                slope = min(max(bend * shortfall, zero), top)
                share = shares[a] if filled[a, p] else zero
                value += share * slope * (shortfall - half * slope)
                pull += share * slope
                slopes[a, p] -= share * slope
            slopes[a, t] = pull
            total += value
    return total


@kernel
def add_residuals(points: Array, anchors: Array, others: Array, slopes: Array, out: Array) -> None:
    """Add slope times difference to both rows of each pair. Satisfied pairs cost nothing."""
    for a in range(others.shape[0]):
        i = anchors[a]
        for p in range(others.shape[1]):
            slope = slopes[a, p]
            if slope != 0:
                j = others[a, p]
                for c in range(points.shape[1]):
                    push = slope * (points[i, c] - points[j, c])
                    out[i, c] += push
                    out[j, c] -= push


@kernel
def weighted_distances(
    rows: Array, squares: Array, anchors: Array, others: Array, out: Array
) -> None:
    """Each pair's squared distance under the diagonal metric ``squares``."""
    for a in range(others.shape[0]):
        i = anchors[a]
        for p in range(others.shape[1]):
            j = others[a, p]
            total = rows.dtype.type(0)
            for c in range(rows.shape[1]):
                difference = rows[i, c] - rows[j, c]
                total += squares[c] * difference * difference
            out[a, p] = total


@kernel
def add_squared_differences(
    rows: Array, anchors: Array, others: Array, slopes: Array, out: Array
) -> None:
    """Add the gradient with respect to a diagonal metric to ``out``."""
    for a in range(others.shape[0]):
        i = anchors[a]
        for p in range(others.shape[1]):
            slope = slopes[a, p]
            if slope != 0:
                j = others[a, p]
                for c in range(rows.shape[1]):
                    difference = rows[i, c] - rows[j, c]
                    out[c] += slope * difference * difference


@kernel
def keep_nearest(
    scores: Array,
    first: int,
    queries: Array,
    points: Array,
    offsets: Array,
    spans: Array,
    floor: float,
    distances: Array,
    indices: Array,
) -> None:
    """Merge one tile of candidates into each query's sorted list of nearest points.

    ``scores[q, j] - offsets[q]`` is a lower bound on the squared distance to point ``first + j``.
    It only screens: what passes is measured again directly, so that the lists do not depend on
    the rounding of a matrix product. Points without columns mean that the scores are the squared
    distances themselves. Query ``q`` looks at the index ranges ``spans[q]``, and
    ignores squared distances up to ``floor``. Among equals the lower index stays ahead.
    """
    last = distances.shape[1] - 1
    for q in range(scores.shape[0]):
        bound = np.float32(distances[q, last] + offsets[q])
        for s in range(spans.shape[1]):
            begin = max(spans[q, s, 0] - first, 0)
            end = min(spans[q, s, 1] - first, scores.shape[1])
            for chunk in range(begin, end, _CHUNK):
                at = np.uint64(chunk)
                if chunk + _CHUNK <= end:
                    passed = False
                    for lane in range(_CHUNK):
                        passed |= scores[q, at + np.uint64(lane)] <= bound
                    if not passed:
                        continue
                for j in range(at, np.uint64(min(chunk + _CHUNK, end))):
                    if scores[q, j] > bound:
                        continue
                    point = first + np.int64(j)
                    distance = np.float32(0) if points.shape[1] else scores[q, j]
                    for c in range(points.shape[1]):
                        difference = queries[q, c] - points[point, c]
                        distance += difference * difference
                    if floor < distance < distances[q, last]:
                        place = last
                        while place > 0 and distances[q, place - 1] > distance:
                            distances[q, place] = distances[q, place - 1]
                            indices[q, place] = indices[q, place - 1]
                            place -= 1
                        distances[q, place] = distance
                        indices[q, place] = point
                        bound = np.float32(distances[q, last] + offsets[q])
