"""The inner loops that pick the nearest points out of a tile of scores."""

import numpy as np

from farmetric.arrays import Array
from farmetric.search.jit import kernel

# Scores checked at once against a query's worst neighbour: a few SIMD registers' worth.
_CHUNK = 32
# The key of a lane that has seen no point.
EMPTY = np.iinfo(np.uint32).max
_INFINITY_BITS = 0x7F800000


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
    # Unsigned indices spare the check for negative ones.
    last, one = np.uint64(distances.shape[1] - 1), np.uint64(1)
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
                        difference = queries[q, c] - points[np.uint64(point), c]
                        distance += difference * difference
                    if floor < distance < distances[q, last]:
                        place = last
                        while place > 0 and distances[q, place - one] > distance:
                            distances[q, place] = distances[q, place - one]
                            indices[q, place] = indices[q, place - one]
                            place -= one
                        distances[q, place] = distance
                        indices[q, place] = point
                        bound = np.float32(distances[q, last] + offsets[q])


@kernel
def fold_lanes(
    bits: Array, first_depth: int, mask: int, spans: Array, floors: Array, lanes: Array
) -> None:
    """Keep each lane's least key, with no branch for each point.

    ``bits`` are squared distances seen as unsigned integers. Subtracting the query's floor keeps
    their order, but wraps those below it round to the far end. Point ``depth * n_lanes + lane``
    then has its depth in the lane written into the bits of ``mask``.
    """
    n_lanes, cleared = lanes.shape[1], np.uint32(EMPTY - mask)
    per_lane = bits.shape[1] // n_lanes
    for q in range(bits.shape[0]):
        floor = floors[q]
        for s in range(spans.shape[1]):
            for depth in range(per_lane):
                start = (first_depth + depth) * n_lanes
                begin, end = max(spans[q, s, 0] - start, 0), min(spans[q, s, 1] - start, n_lanes)
                if begin < end:
                    at, tag = np.uint64(depth * n_lanes), np.uint32(first_depth + depth)
                    for lane in range(np.uint64(begin), np.uint64(end)):
                        key = np.uint32(((bits[q, at + np.uint64(lane)] - floor) & cleared) | tag)
                        lanes[q, lane] = min(lanes[q, lane], key)


@kernel
def fold_products(
    left: Array, right: Array, mask: int, spans: Array, floors: Array, lanes: Array
) -> None:
    """`fold_lanes` for several requests, over the tiles ``left @ right[tile]`` in turn.

    One call does it all, since taking the GIL back after each product stalls the other threads.
    """
    squares = np.empty((len(left), right.shape[2]), np.float32)
    bits, per_lane = squares.view(np.uint32), right.shape[2] // lanes.shape[2]
    for tile in range(len(right)):
        np.dot(left, right[tile], squares)
        for r in range(len(lanes)):
            fold_lanes(bits, tile * per_lane, mask, spans[r], floors[r], lanes[r])


@kernel
def best_lanes(lanes: Array, mask: int, floors: Array, indices: Array) -> None:
    """Write the points of each query's best lanes, nearest first, and -1 where none is left."""
    n_lanes, cleared = lanes.shape[1], np.uint32(EMPTY - mask)
    keys = np.empty(n_lanes, np.uint32)
    for q in range(lanes.shape[0]):
        for lane in range(n_lanes):
            keys[lane] = (lanes[q, lane] & cleared) | lane
        for place in range(indices.shape[1]):
            least = np.uint32(EMPTY)
            for lane in range(n_lanes):
                least = min(least, keys[lane])
            winner = least & mask
            keys[winner] = EMPTY
            found = least < np.uint32(_INFINITY_BITS - floors[q])
            indices[q, place] = (
                np.int64(lanes[q, winner] & mask) * n_lanes + winner if found else -1
            )
