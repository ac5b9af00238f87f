"""The inner loops that pick the nearest points out of a tile of scores."""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel

# Sets of points whose nearest give a first bound. For 48 neighbours about 60 points then pass.
_LANES = 128
_EPSILON = float(np.finfo(np.float32).eps)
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
    lanes, flags = np.empty(_LANES, np.int32), np.empty(8 * (scores.shape[1] // 8 + 1), np.uint8)
    passed, words = np.empty(len(flags) + 1, np.uint32), np.empty(len(flags) // 8 + 1, np.uint32)
    squares = np.empty(len(flags), np.float32)
    for q in range(scores.shape[0]):
        line, nearest, found = scores[q], distances[q], indices[q]
        bound = np.float32(nearest[last] + offsets[q])
        if bound == np.inf and floor < 0 and 2 * last < _LANES:
            # Most of the time would go on points that later ones push out of the list again.
            least = _nth_lane(line, first, spans[q], len(nearest), lanes)
            slack = 12 * (points.shape[1] + 4) * _EPSILON
            bound = np.float32(least + slack * (abs(least - offsets[q]) - 2 * offsets[q]))
        # Without such a bound, it is tightened after stretches that double.
        size = len(line) if bound < np.inf else _LANES
        for s in range(spans.shape[1]):
            begin, end = max(spans[q, s, 0] - first, 0), min(spans[q, s, 1] - first, len(line))
            while begin < end:
                stop = min(begin + size, end)
                count = _at_most(line[begin:stop], bound, flags, words, passed)
                for i in range(count):
                    j = np.uint64(begin + passed[i])
                    square = np.float32(0) if points.shape[1] else line[j]
                    for c in range(points.shape[1]):
                        difference = queries[q, c] - points[np.uint64(first) + j, c]
                        square += difference * difference
                    squares[i] = square
                for i in range(count):
                    square = squares[i]
                    if floor < square < nearest[last]:
                        place = last
                        while place > 0 and nearest[place - one] > square:
                            nearest[place], found[place] = nearest[place - one], found[place - one]
                            place -= one
                        nearest[place], found[place] = square, first + begin + passed[i]
                begin, size = stop, min(2 * size, len(line))
                bound = min(bound, np.float32(nearest[last] + offsets[q]))


@kernel
def _at_most(scores: Array, bound: np.float32, flags: Array, words: Array, out: Array) -> int:
    """Write the positions of such scores and count them, with no branch to mispredict."""
    for j in range(len(scores)):
        flags[j] = scores[j] <= bound
    flags[len(scores) : len(scores) + 8] = 0
    eights, n_words, count = flags.view(np.uint64), np.uint64(0), np.uint64(0)
    for word in range(-(-len(scores) // 8)):
        words[n_words] = word
        n_words += np.uint64(eights[word] != 0)
    for i in range(n_words):
        for byte in range(8):
            out[count] = at = np.uint64(8 * words[i] + byte)
            count += np.uint64(flags[at])
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _nth_lane(scores: Array, first: int, spans: Array, count: int, lanes: Array) -> np.float32:
    """A score that so many points do not exceed: the least of each lane is a different point's."""
    lanes[:] = _INFINITY_BITS
    bits = scores.view(np.int32)
    for s in range(len(spans)):
        end = min(spans[s, 1] - first, len(scores))
        for chunk in range(max(spans[s, 0] - first, 0), end, _LANES):
            own = bits[chunk : min(chunk + _LANES, end)]
            for lane in range(len(own)):
                # As integers, whose minimum vectorises. Negative floats count backwards.
                key = np.int32(own[lane] ^ ((own[lane] >> 31) & 0x7FFFFFFF))
                lanes[lane] = min(lanes[lane], key)
    low, high = np.int64(lanes.min()), np.int64(lanes.max())
    while low < high:
        middle, below = np.int32((low + high) >> 1), np.int32(0)
        for lane in range(_LANES):
            below = np.int32(below + np.int32(lanes[lane] <= middle))
        low, high = (low, np.int64(middle)) if below >= count else (np.int64(middle) + 1, high)
        if below == count:
            break
    lanes[0] = high ^ ((high >> 31) & 0x7FFFFFFF)
    return np.float32(lanes.view(np.float32)[0])


@kernel
def nearest_to_one(
    query: Array, points: Array, count: int, shrink: np.float32
) -> tuple[Array, Array]:
    """For one query a matrix product spares nothing, and BLAS would wake all its threads."""
    scores, row = np.empty((1, len(points)), np.float32), query[0]
    for j in range(len(points)):
        square = np.float32(0)
        for c in range(len(row)):
            square += (row[c] - points[j, c]) * (row[c] - points[j, c])
        scores[0, j] = shrink * square
    squares, indices = np.full((1, count), np.inf, np.float32), np.full((1, count), -1, np.int64)
    spans, offsets = np.array([[[0, len(points)]]], np.int64), np.zeros(1, np.float32)
    keep_nearest(scores, 0, query, points, offsets, spans, -1.0, squares, indices)
    return squares, indices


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
