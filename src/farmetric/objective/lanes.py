"""Near neighbours for mining, at the speed of one matrix product.

Keeping an exact list of the nearest points costs more than their distances do. Here the points
are dealt into lanes in turn, each lane keeps its nearest, and the best lanes give the neighbours.
Where two of the nearest share a lane, the next one takes the second's place. That befalls a few in
a hundred, and makes no difference to a triplet's worth.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse

from farmetric.arrays import Array, Rows
from farmetric.objective import scans
from farmetric.objective.search import Request, sparse_squares
from farmetric.objective.threads import Threads, blocks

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
    most = max(wish.count for wish in requests)
    n_lanes = max(_FEWEST_LANES, 1 << (_LANES_PER_NEIGHBOUR * most - 1).bit_length())
    n_laps = -(-points.shape[0] // n_lanes)
    mask = (1 << (max(n_lanes, n_laps) - 1).bit_length()) - 1
    make = _sparse_tiles if sparse.issparse(points) else _dense_tiles
    tiles = make(points, n_laps * n_lanes, max(n_lanes, _TILE_POINTS))
    found = [np.empty((queries.shape[0], wish.count), np.int64) for wish in requests]
    norms = _norms(queries)
    floors = [
        (_ROUNDING * norms + np.float32(wish.floor)).view(np.uint32) + 1
        if wish.floor >= 0
        else np.full(len(norms), _SIGN_BIT, np.uint32)
        for wish in requests
    ]

    def scan(block: slice) -> None:
        lanes = np.full((len(requests), block.stop - block.start, n_lanes), scans.EMPTY, np.uint32)
        for first, squares in tiles(queries[block], norms[block]):
            bits = squares.view(np.uint32)
            for wish, floor, best in zip(requests, floors, lanes, strict=True):
                scans.fold_lanes(
                    bits, first // n_lanes, mask, wish.spans[block], floor[block], best
                )
        for best, floor, indices in zip(lanes, floors, found, strict=True):
            scans.best_lanes(best, mask, floor[block], indices[block])

    pool.map(scan, blocks(len(norms), _TILE_QUERIES))
    return found


# From queries and their squared norms: each tile's first point, and its squared distances.
Tiles = Callable[[Rows, Array], Iterator[tuple[int, Array]]]


def _dense_tiles(points: Array, padded: int, step: int) -> Tiles:
    n, width = points.shape
    right = np.zeros((padded, width + 2), np.float32)
    right[:n, :width], right[:n, width], right[:n, width + 1] = points, _norms(points), 1

    def tiles(queries: Array, norms: Array) -> Iterator[tuple[int, Array]]:
        left = np.ones((len(queries), width + 2), np.float32)
        left[:, :width], left[:, width + 1] = -2 * queries, norms
        for first in range(0, padded, step):
            yield first, left @ right[first : first + step].T

    return tiles


def _sparse_tiles(points: Rows, padded: int, step: int) -> Tiles:
    right = points.copy()
    right.resize(padded, points.shape[1])
    squares = sparse_squares(right)
    return lambda queries, _: iter([(0, squares(queries))])


def _norms(rows: Rows) -> Array:
    squares = rows.power(2).sum(axis=1) if sparse.issparse(rows) else np.vecdot(rows, rows)
    return np.asarray(squares, np.float32)
