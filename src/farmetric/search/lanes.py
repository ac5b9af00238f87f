"""Find approximate neighbours for triplet mining, at the speed of one matrix product.

Keeping an exact list of the nearest points costs more than their distances do. So the points are
spread over *lanes*: point i is in lane ``i % n_lanes``, at *depth* ``i // n_lanes``. Each lane
keeps only its nearest point, and the best lanes give the neighbours.

Where two of the nearest points share a lane, the second is replaced by a farther one. That happens
to a few neighbours in a hundred, and their triplets are as useful as the exact ones.

A lane remembers its nearest point as one 32-bit *key*: the bits of the squared distance, with the
lowest ones overwritten by the point's depth. One integer minimum then updates both.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.numerics.threads import ThreadPool, blocks, ceil_divide
from farmetric.search import kernels
from farmetric.search.exact import NeighbourRequest, sparse_squared_distances

# As a floor, this puts squared distances that were rounded below zero ahead of all others.
_SIGN_BIT = 1 << 31

# Given a block of queries and their squared norms, a tiler yields their squared distances to one
# tile of the points after another. Every tile has a whole number of depths.
_Tiler = Callable[[Rows, Array], Iterator[Array]]


@dataclass(frozen=True)
class _Layout:
    """A layout arranges the points in ``n_lanes`` lanes of ``n_depths`` points each."""

    n_lanes: int
    n_depths: int

    @property
    def index_mask(self) -> int:
        """Return the low bits of a key, which are enough to hold either a depth or a lane."""
        return _next_power_of_two(max(self.n_lanes, self.n_depths)) - 1


def approximate_neighbours(
    queries: Rows,
    points: Rows,
    requests: Sequence[NeighbourRequest],
    pool: ThreadPool,
    *,
    lanes_per_neighbour: int = 12,
    min_lanes: int = 128,
    tile_queries: int = 512,
    tile_points: int = 512,
) -> list[Array]:
    """Return, for each request, the indices of approximately the nearest points.

    They have the shape (n_queries, count), and are padded with -1 where too few points qualify.

    More lanes make it rarer that two neighbours share one. A tile of ``tile_queries`` by
    ``tile_points`` stays in the cache between the product and the scan, and is large enough that
    the threads seldom wait for the GIL.
    """
    max_count = max(request.count for request in requests)
    n_lanes = max(min_lanes, _next_power_of_two(lanes_per_neighbour * max_count))
    layout = _Layout(n_lanes, n_depths=ceil_divide(points.shape[0], n_lanes))
    if sparse.issparse(points):
        tiles_of = _sparse_tiler(points, layout)
    else:
        tiles_of = _dense_tiler(points, layout, tile_points)

    n_queries = queries.shape[0]
    results = [np.empty((n_queries, request.count), np.int64) for request in requests]
    norms = _squared_norms(queries)
    spans = np.stack([request.spans for request in requests], axis=1)
    floors = _floor_bits(requests, norms)
    index_mask = layout.index_mask

    def search_block(block: slice) -> None:
        shape = (block.stop - block.start, len(requests), n_lanes)
        lanes = np.full(shape, kernels.EMPTY_LANE, np.uint32)
        depth = 0
        for squares in tiles_of(queries[block], norms[block]):
            bits = squares.view(np.uint32)
            kernels.update_lanes(bits, depth, index_mask, spans[block], floors[block], lanes)
            depth += squares.shape[1] // n_lanes
        keys = np.empty(n_lanes, np.uint32)
        for number, indices in enumerate(results):
            kernels.select_best_lanes(
                lanes, floors[block], number, index_mask, keys, indices[block]
            )

    # An even number of blocks keeps two cores busy to the end.
    n_blocks = 2 * ceil_divide(n_queries, 2 * tile_queries)
    block_queries = max(ceil_divide(n_queries, n_blocks), tile_queries // 4)
    pool.map(search_block, blocks(n_queries, block_queries))
    return results


def _floor_bits(
    requests: Sequence[NeighbourRequest], norms: Array, *, rounding: float = 4e-6
) -> Array:
    """Return the bits of the least squared distance that qualifies, per query and request.

    A floor is raised by the fraction ``rounding`` of the query's squared norm. Below that, the
    rounding error of the matrix product hides a squared distance.
    """
    floors = np.full((len(norms), len(requests)), _SIGN_BIT, np.uint32)
    for request_floors, request in zip(floors.T, requests, strict=True):
        if request.floor >= 0:
            raised_floors = rounding * norms + np.float32(request.floor)
            request_floors[:] = raised_floors.view(np.uint32) + 1
    return floors


def _dense_tiler(points: Array, layout: _Layout, tile_points: int) -> _Tiler:
    """Return a tiler of dense points, which are split into equal tiles padded with zeros."""
    n_points, n_dimensions = points.shape
    n_tiles = ceil_divide(layout.n_depths, max(1, tile_points // layout.n_lanes))
    depths_per_tile = ceil_divide(layout.n_depths, n_tiles)
    n_padded = n_tiles * depths_per_tile * layout.n_lanes

    # The product of (-2q, 1, |q|²) and (p, |p|², 1) is the squared distance.
    extended_points = np.zeros((n_padded, n_dimensions + 2), np.float32)
    extended_points[:n_points, :n_dimensions] = points
    extended_points[:n_points, n_dimensions] = _squared_norms(points)
    extended_points[:n_points, n_dimensions + 1] = 1
    tiles = extended_points.reshape(n_tiles, -1, n_dimensions + 2).transpose(0, 2, 1).copy()

    def tiles_of(queries: Array, norms: Array) -> Iterator[Array]:
        extended_queries = np.ones((len(queries), n_dimensions + 2), np.float32)
        extended_queries[:, :n_dimensions] = -2 * queries
        extended_queries[:, n_dimensions + 1] = norms
        squares = np.empty((len(queries), tiles.shape[2]), np.float32)
        for tile in tiles:
            yield np.matmul(extended_queries, tile, out=squares)

    return tiles_of


def _sparse_tiler(points: Rows, layout: _Layout) -> _Tiler:
    """Return a tiler of sparse points, which are one tile, padded with zeros to fill every lane."""
    padded = points.copy()
    padded.resize(layout.n_depths * layout.n_lanes, points.shape[1])
    squared_distances = sparse_squared_distances(padded)

    def tiles_of(queries: Rows, norms: Array) -> Iterator[Array]:
        yield squared_distances(queries)

    return tiles_of


def _squared_norms(rows: Rows) -> Array:
    squares = rows.power(2).sum(axis=1) if sparse.issparse(rows) else np.vecdot(rows, rows)
    return np.asarray(squares, np.float32)


def _next_power_of_two(number: int) -> int:
    """Return the least power of two that is at least this positive number."""
    return 1 << (number - 1).bit_length()
