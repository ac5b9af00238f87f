"""Pick the nearest points out of a tile of scores, in compiled loops.

`keep_nearest` and `nearest_to_one` serve the exact search. `update_lanes` and `select_best_lanes`
serve the approximate one, whose module `lanes` explains lanes, depths and keys.

Throughout, unsigned indices spare Numba's check for negative ones.
"""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel, subroutine

# The exact search takes its first bound from the minima of this many interleaved sets of points.
# For 48 neighbours, about 60 points then pass.
_N_BOUND_LANES = 128
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_FLOAT32_INFINITY_BITS = 0x7F800000
_FLOAT32_MAGNITUDE_BITS = 0x7FFFFFFF
# A lane holds this key until it has seen a point.
EMPTY_LANE = np.iinfo(np.uint32).max


def keep_nearest(
    scores: Array,
    first_point: int,
    queries: Array,
    points: Array,
    offsets: Array,
    spans: Array,
    floor: float,
    squares: Array,
    indices: Array,
) -> None:
    """Merge one tile of candidates into each query's sorted list of nearest points.

    ``scores[q, j] - offsets[q]`` is a lower bound on the squared distance from query ``q`` to point
    ``first_point + j``. It only screens: a point that passes is measured again directly, so that
    the lists do not depend on the rounding of a matrix product. If ``points`` has no columns, the
    scores are the squared distances themselves.

    Query ``q`` looks at the index ranges ``spans[q]``, and ignores squared distances up to
    ``floor``. Its list is ``squares[q]`` and ``indices[q]``, which are updated in place. Among
    equal distances the lower index stays ahead.
    """
    flag_words = np.empty(scores.shape[1] // 8 + 1, np.uint64)
    flags = flag_words.view(np.uint8)
    _merge_tile(
        scores,
        first_point,
        queries,
        points,
        offsets,
        spans,
        floor,
        squares,
        indices,
        np.empty(_N_BOUND_LANES, np.int32),
        flags,
        flag_words,
        np.empty(len(flag_words) + 1, np.uint32),
        np.empty(len(flags) + 1, np.uint32),
        np.empty(len(flags), np.float32),
    )


@kernel
def _merge_tile(
    scores: Array,
    first_point: int,
    queries: Array,
    points: Array,
    offsets: Array,
    spans: Array,
    floor: float,
    squares: Array,
    indices: Array,
    lanes: Array,
    flags: Array,
    flag_words: Array,
    flagged_words: Array,
    candidates: Array,
    candidate_squares: Array,
) -> None:
    """Do the work of `keep_nearest`. The arguments from ``lanes`` on are scratch space."""
    last = np.uint64(squares.shape[1] - 1)
    one = np.uint64(1)
    for q in range(scores.shape[0]):
        query_scores = scores[q]
        best_squares = squares[q]
        best_indices = indices[q]

        # Only a point whose score is at most the bound can enter the list.
        bound = np.float32(best_squares[last] + offsets[q])
        if bound == np.inf and floor < 0 and 2 * last < _N_BOUND_LANES:
            # Until the list is full, most of the time would go on points that later ones push out.
            cutoff = _bound_kth_score(query_scores, first_point, spans[q], len(best_squares), lanes)
            slack = 12 * (points.shape[1] + 4) * _FLOAT32_EPSILON
            bound = np.float32(cutoff + slack * (abs(cutoff - offsets[q]) - 2 * offsets[q]))
        # Without a first bound, the points are taken in chunks that double, and each tightens it.
        chunk_size = len(query_scores) if bound < np.inf else _N_BOUND_LANES

        for span in range(spans.shape[1]):
            begin = max(spans[q, span, 0] - first_point, 0)
            end = min(spans[q, span, 1] - first_point, len(query_scores))
            while begin < end:
                stop = min(begin + chunk_size, end)
                chunk = query_scores[begin:stop]
                n_candidates = _screen(chunk, bound, flags, flag_words, flagged_words, candidates)

                # Measure the candidates directly.
                for i in range(n_candidates):
                    j = np.uint64(begin + candidates[i])
                    square = np.float32(0) if points.shape[1] else query_scores[j]
                    for axis in range(points.shape[1]):
                        difference = queries[q, axis] - points[np.uint64(first_point) + j, axis]
                        square += difference * difference
                    candidate_squares[i] = square

                # Merge them into the list by insertion sort.
                for i in range(n_candidates):
                    square = candidate_squares[i]
                    if floor < square < best_squares[last]:
                        rank = last
                        while rank > 0 and best_squares[rank - one] > square:
                            moved_square = best_squares[rank - one]
                            moved_index = best_indices[rank - one]
                            best_squares[rank] = moved_square
                            best_indices[rank] = moved_index
                            rank -= one
                        best_squares[rank] = square
                        best_indices[rank] = first_point + begin + candidates[i]

                begin = stop
                chunk_size = min(2 * chunk_size, len(query_scores))
                bound = min(bound, np.float32(best_squares[last] + offsets[q]))


@subroutine
def _screen(
    scores: Array, bound: np.float32, flags: Array, words: Array, flagged_words: Array, out: Array
) -> int:
    """Write the positions of the scores up to ``bound`` to ``out``, and return how many there are.

    There is no branch to mispredict: every entry is written, and the count advances only past those
    that qualify. Most flags are zero, so they are first tested eight at a time, through ``words``,
    which views them as 64-bit integers.
    """
    for j in range(len(scores)):
        flags[j] = scores[j] <= bound
    n_words = (len(scores) + 7) // 8
    for j in range(len(scores), 8 * n_words):
        flags[j] = 0

    n_flagged_words = np.uint64(0)
    for word in range(n_words):
        flagged_words[n_flagged_words] = word
        n_flagged_words += np.uint64(words[word] != 0)

    count = np.uint64(0)
    for i in range(n_flagged_words):
        for byte in range(8):
            position = np.uint64(8 * flagged_words[i] + byte)
            out[count] = position
            count += np.uint64(flags[position])
    return np.int64(count)  # type: ignore[return-value]


@subroutine
def _bound_kth_score(
    scores: Array, first_point: int, spans: Array, k: int, lanes: Array
) -> np.float32:
    """Return an upper bound on the k-th least score within the spans.

    Each lane's minimum belongs to a different point. So if k minima do not exceed a value, neither
    do k scores.
    """
    for lane in range(_N_BOUND_LANES):
        lanes[lane] = _FLOAT32_INFINITY_BITS
    for span in range(len(spans)):
        begin = max(spans[span, 0] - first_point, 0)
        end = min(spans[span, 1] - first_point, len(scores))
        for start in range(begin, end, _N_BOUND_LANES):
            for lane in range(min(_N_BOUND_LANES, end - start)):
                # The minimum of integers vectorises. As integers, negative floats sort backwards,
                # so their magnitude bits are flipped.
                bits = np.float32(scores[np.uint64(start + lane)]).view(np.int32)
                key = np.int32(bits ^ ((bits >> 31) & _FLOAT32_MAGNITUDE_BITS))
                lanes[lane] = min(lanes[lane], key)

    # Bisect for a key that k of the minima do not exceed.
    low = high = np.int64(lanes[0])
    for lane in range(_N_BOUND_LANES):
        low = min(low, np.int64(lanes[lane]))
        high = max(high, np.int64(lanes[lane]))
    while low < high:
        middle = np.int32((low + high) >> 1)
        n_below = np.int32(0)
        for lane in range(_N_BOUND_LANES):
            n_below = np.int32(n_below + np.int32(lanes[lane] <= middle))
        if n_below >= k:
            high = np.int64(middle)
        else:
            low = np.int64(middle) + 1
        if n_below == k:
            break

    # Undo the flip, and read the bits as a float.
    return np.int32(high ^ ((high >> 31) & _FLOAT32_MAGNITUDE_BITS)).view(np.float32)


def nearest_to_one(
    query: Array, points: Array, count: int, shrinkage: np.float32
) -> tuple[Array, Array]:
    """Return the squared distances and indices of the points nearest to one query, of shape (1, d).

    For one query a matrix product saves nothing, and BLAS would wake all its threads. The factor
    ``shrinkage`` makes the scores lower bounds despite rounding, as `keep_nearest` needs.
    """
    scores = np.empty((1, len(points)), np.float32)
    _scaled_squared_distances(query[0], points, shrinkage, scores[0])
    squares = np.full((1, count), np.inf, np.float32)
    indices = np.full((1, count), -1, np.int64)
    spans = np.array([[[0, len(points)]]], np.int64)
    offsets = np.zeros(1, np.float32)
    keep_nearest(scores, 0, query, points, offsets, spans, -1.0, squares, indices)
    return squares, indices


@kernel
def _scaled_squared_distances(query: Array, points: Array, factor: np.float32, out: Array) -> None:
    """Write ``factor`` times the squared distance from the query to each point into ``out``."""
    for j in range(len(points)):
        square = np.float32(0)
        for axis in range(len(query)):
            difference = query[axis] - points[j, axis]
            square += difference * difference
        out[j] = factor * square


@kernel
def update_lanes(
    bits: Array, first_depth: int, index_mask: int, spans: Array, floors: Array, lanes: Array
) -> None:
    """Lower each lane's key to the least in this tile, without a branch for each point.

    ``bits`` holds the squared distances, viewed as unsigned integers, to the points from depth
    ``first_depth`` on. Subtracting the query's floor keeps their order, but wraps those below it
    round to the far end. A point's depth is then written into the bits of ``index_mask``.

    ``spans``, ``floors`` and ``lanes`` each have a first axis over the queries, and a second over
    the requests.
    """
    n_lanes = lanes.shape[2]
    distance_mask = np.uint32(EMPTY_LANE - index_mask)
    n_depths = bits.shape[1] // n_lanes
    for q in range(bits.shape[0]):
        for request in range(lanes.shape[1]):
            floor = floors[q, request]
            for span in range(spans.shape[2]):
                for depth in range(n_depths):
                    first_point = (first_depth + depth) * n_lanes
                    begin = max(spans[q, request, span, 0] - first_point, 0)
                    end = min(spans[q, request, span, 1] - first_point, n_lanes)
                    if begin >= end:
                        continue
                    first_column = np.uint64(depth * n_lanes)
                    depth_bits = np.uint32(first_depth + depth)
                    for lane in range(np.uint64(begin), np.uint64(end)):
                        above_floor = bits[q, first_column + np.uint64(lane)] - floor
                        key = np.uint32((above_floor & distance_mask) | depth_bits)
                        lanes[q, request, lane] = min(lanes[q, request, lane], key)


@kernel
def select_best_lanes(
    lanes: Array, floors: Array, request: int, index_mask: int, keys: Array, indices: Array
) -> None:
    """Write the points of each query's best lanes to ``indices``, nearest first, padded with -1.

    ``keys`` is scratch space, with an entry for each lane.
    """
    n_lanes = lanes.shape[2]
    distance_mask = np.uint32(EMPTY_LANE - index_mask)
    for q in range(lanes.shape[0]):
        # With the lane in place of the depth, the least key also says which lane it came from.
        for lane in range(n_lanes):
            keys[lane] = (lanes[q, request, lane] & distance_mask) | lane
        for rank in range(indices.shape[1]):
            least_key = np.uint32(EMPTY_LANE)
            for lane in range(n_lanes):
                least_key = min(least_key, keys[lane])
            best_lane = least_key & index_mask
            keys[best_lane] = EMPTY_LANE
            # A larger key belongs to an empty lane, or to a distance that is below the floor.
            if least_key < np.uint32(_FLOAT32_INFINITY_BITS - floors[q, request]):
                depth = np.int64(lanes[q, request, best_lane] & index_mask)
                indices[q, rank] = depth * n_lanes + best_lane
            else:
                indices[q, rank] = -1
