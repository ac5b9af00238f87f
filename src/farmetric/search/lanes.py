"""Near neighbours for mining, at the speed of one matrix product.

Keeping an exact list of the nearest points costs more than their distances do. Here point i is in
lane ``i % n_lanes``, each lane keeps only its nearest point, and the best lanes give the
neighbours. Where two of the nearest points share a lane, the second is replaced by a farther one.
That happens to a few neighbours in a hundred, and their triplets are as useful as the exact ones.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.numerics.threads import Threads, blocks
from farmetric.search import scans
from farmetric.search.exact import Request, sparse_squares

_FEWEST_LANES = 128
_LANES_PER_NEIGHBOUR = 12
# A tile stays in the second-level cache between the product and the scan.
_TILE_QUERIES = 192
_TILE_POINTS = 512
# Below this share of a query's squared norm, the product's rounding hides a squared distance.
_ROUNDING = 4e-6
# As a floor, this puts squares that were rounded below zero ahead of all others.
_SIGN_BIT = 1 << 31


def near(queries: Rows, points: Rows, requests: Sequence[Request], pool: Threads) -> list[Array]:
    """For each request, indices with -1 where too few qualify. A floor of 0 leaves out copies."""
    most = max(request.count for request in requests)
    n_lanes = max(_FEWEST_LANES, 1 << (_LANES_PER_NEIGHBOUR * most - 1).bit_length())
    per_lane = -(-points.shape[0] // n_lanes)
    mask = (1 << (max(n_lanes, per_lane) - 1).bit_length()) - 1
    fold = (_sparse_fold if sparse.issparse(points) else _dense_fold)(
        points, per_lane, n_lanes, mask
    )
    found = [np.empty((queries.shape[0], request.count), np.int64) for request in requests]
    norms = _norms(queries)
    spans = np.array([request.spans for request in requests])
    floors = np.full((len(requests), len(norms)), _SIGN_BIT, np.uint32)
    for floor, request in zip(floors, requests, strict=True):
        if request.floor >= 0:
            floor[:] = (_ROUNDING * norms + np.float32(request.floor)).view(np.uint32) + 1

    def scan(block: slice) -> None:
        lanes = np.full((len(requests), block.stop - block.start, n_lanes), scans.EMPTY, np.uint32)
        fold(queries[block], norms[block], spans[:, block].copy(), floors[:, block].copy(), lanes)
        for best, floor, indices in zip(lanes, floors, found, strict=True):
            scans.best_lanes(best, mask, floor[block], indices[block])

    pool.map(scan, blocks(len(norms), _TILE_QUERIES))
    return found


# Fills the lanes from queries, their squared norms, and each request's spans and floors.
Fold = Callable[[Rows, Array, Array, Array, Array], None]


def _dense_fold(points: Array, per_lane: int, n_lanes: int, mask: int) -> Fold:
    n, width = points.shape
    n_tiles = -(-per_lane // max(1, _TILE_POINTS // n_lanes))
    right = np.zeros((n_tiles * -(-per_lane // n_tiles) * n_lanes, width + 2), np.float32)
    right[:n, :width], right[:n, width], right[:n, width + 1] = points, _norms(points), 1
    tiles = right.reshape(n_tiles, -1, width + 2).transpose(0, 2, 1).copy()

    def fold(queries: Array, norms: Array, spans: Array, floors: Array, lanes: Array) -> None:
        left = np.ones((len(queries), width + 2), np.float32)
        left[:, :width], left[:, width + 1] = -2 * queries, norms
        scans.fold_products(left, tiles, mask, spans, floors, lanes)

    return fold


def _sparse_fold(points: Rows, per_lane: int, n_lanes: int, mask: int) -> Fold:
    padded = points.copy()
    padded.resize(per_lane * n_lanes, points.shape[1])
    squares = sparse_squares(padded)

    def fold(queries: Rows, norms: Array, spans: Array, floors: Array, lanes: Array) -> None:
        bits = squares(queries).view(np.uint32)
        for request in zip(spans, floors, lanes, strict=True):
            scans.fold_lanes(bits, 0, mask, *request)

    return fold


def _norms(rows: Rows) -> Array:
    squares = rows.power(2).sum(axis=1) if sparse.issparse(rows) else np.vecdot(rows, rows)
    return np.asarray(squares, np.float32)
