"""Exact nearest neighbours, tile by tile, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farmetric.arrays import Array, Rows
from farmetric.search.plain import UNCOMPILED, nearest_squares
from farmetric.search.threads import SERIAL, Threads, blocks

# A tile of 256 x 512 scores stays in the second-level cache between the product and the scan.
_TILE_QUERIES = 256
_TILE_SCORES = 256 * 512

# The leading arguments of scans.keep_nearest.
Tile = tuple[Array, int, Array, Array, Array]


@dataclass(frozen=True)
class Request:
    """The ``count`` nearest points that are farther than the squared distance ``floor``.

    ``spans[q]`` holds ascending (start, stop) ranges: the points that query ``q`` may choose.
    """

    count: int
    spans: Array
    floor: float = -1.0


def search(
    queries: Rows, points: Rows, requests: Sequence[Request], pool: Threads = SERIAL
) -> list[tuple[Array, Array]]:
    """For each request, squared distances and indices; infinity and -1 where too few qualify."""
    from farmetric.search import scans

    n = queries.shape[0]
    found = [
        (np.full((n, request.count), np.inf, np.float32), np.full((n, request.count), -1, np.int64))
        for request in requests
    ]
    tiles = _sparse_tiles(points) if sparse.issparse(points) else _dense_tiles(points)

    def scan(block: slice) -> None:
        lists = [
            (request.spans[block], request.floor, distances[block], indices[block])
            for request, (distances, indices) in zip(requests, found, strict=True)
        ]
        for tile in tiles(queries[block]):
            for arguments in lists:
                scans.keep_nearest(*tile, *arguments)

    pool.map(scan, blocks(n, _TILE_QUERIES))
    return found


def nearest(
    queries: Array, points: Array, count: int, pool: Threads = SERIAL, own: Array | None = None
) -> tuple[Array, Array]:
    """Distances to the nearest points and their indices, leaving out each query's ``own`` index."""
    if pool is UNCOMPILED:
        squares, indices = nearest_squares(queries, points, count, own)
    else:
        spans = all_but(np.full(len(queries), len(points)) if own is None else own, len(points))
        [(squares, indices)] = search(queries, points, [Request(count, spans)], pool)
    return np.sqrt(squares, dtype=np.float64), indices


def two_spans(*bounds: Array | int) -> Array:
    """The ``spans`` of a request, from each query's first start and stop and its second."""
    return np.column_stack(np.broadcast_arrays(*bounds)).astype(np.int64).reshape(-1, 2, 2)


def all_but(own: Array, n_points: int) -> Array:
    """Spans that leave out only each query's own index."""
    return two_spans(0, own, own + 1, n_points)


def _dense_tiles(points: Array) -> Callable[[Array], Iterator[Tile]]:
    points = np.require(points, np.float32, ["C", "W"])
    width = points.shape[1]
    # Shrinking both norms by the product's worst rounding error makes each score a lower bound.
    shrink = np.float32(1 - 4 * (width + 4) * np.finfo(np.float32).eps)
    extended = np.empty((len(points), width + 1), np.float32)
    extended[:, :width] = points
    extended[:, width] = shrink * np.einsum("ij,ij->i", points, points)

    def tiles(queries: Array) -> Iterator[Tile]:
        queries = np.require(queries, np.float32, ["C", "W"])
        left = np.ones((len(queries), width + 1), np.float32)
        left[:, :width] = -2 * queries
        offsets = -shrink * np.einsum("ij,ij->i", queries, queries)
        for tile in blocks(len(points), _TILE_SCORES // max(1, len(queries))):
            yield left @ extended[tile].T, tile.start, queries, points, offsets

    return tiles


def _sparse_tiles(points: Rows) -> Callable[[Rows], Iterator[Tile]]:
    squares, no_columns = sparse_squares(points), np.empty((0, 0), np.float32)

    def tiles(queries: Rows) -> Iterator[Tile]:
        yield squares(queries), 0, no_columns, no_columns, np.zeros(queries.shape[0], np.float32)

    return tiles


def sparse_squares(points: Rows) -> Callable[[Rows], Array]:
    """A function from some sparse queries to their squared distances to all the points."""
    columns = (-2 * points.T).tocsr()
    norms = points.power(2).sum(axis=1)

    def squares(queries: Rows) -> Array:
        out: Array = np.require((queries @ columns).toarray(), np.float32, "C")
        out += norms
        out += queries.power(2).sum(axis=1)[:, None]
        np.maximum(out, 0, out=out)
        return out

    return squares
