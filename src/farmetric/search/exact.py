"""Exact nearest neighbours, tile by tile, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows, for_kernel
from farmetric.numerics.threads import SERIAL, UNCOMPILED, Threads, blocks
from farmetric.search.plain import nearest_squares

# The more points a query sees at once, the tighter its first bound. On 8,000 points, tiles of
# 256 x 512 that stay in the second-level cache took a third longer.
_TILE_QUERIES = 128
_TILE_SCORES = 128 * 8192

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


@dataclass(frozen=True, eq=False)
class Prepared:
    """Dense points that are searched many times, and so are laid out for it once."""

    points: Array

    @cached_property
    def extended(self) -> Array:
        """Each point, and then its squared norm."""
        points = np.asarray(self.points, np.float32)
        extended = np.empty((len(points), points.shape[1] + 1), np.float32)
        extended[:, :-1] = points
        extended[:, -1] = _shrink(points) * np.einsum("ij,ij->i", points, points)
        return extended


def search(
    queries: Rows, points: Rows | Prepared, requests: Sequence[Request], pool: Threads = SERIAL
) -> list[tuple[Array, Array]]:
    """For each request, squared distances and indices; infinity and -1 where too few qualify."""
    from farmetric.search import scans

    n = queries.shape[0]
    found = [
        (np.full((n, request.count), np.inf, np.float32), np.full((n, request.count), -1, np.int64))
        for request in requests
    ]
    tiles = _sparse_tiles(points) if sparse.issparse(points) else _dense_tiles(_prepared(points))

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
    queries: Array,
    points: Array | Prepared,
    count: int,
    pool: Threads = SERIAL,
    own: Array | None = None,
) -> tuple[Array, Array]:
    """Distances to the nearest points and their indices, leaving out each query's ``own`` index."""
    stored = _prepared(points)
    if pool is UNCOMPILED:
        squares, indices = nearest_squares(queries, stored.points, count, own)
    elif len(queries) == 1 and own is None:
        from farmetric.search.scans import nearest_to_one

        points = for_kernel(stored.points)
        squares, indices = nearest_to_one(for_kernel(queries), points, count, _shrink(points))
    else:
        n_points = len(stored.points)
        spans = all_but(np.full(len(queries), n_points) if own is None else own, n_points)
        [(squares, indices)] = search(queries, stored, [Request(count, spans)], pool)
    return np.sqrt(squares, dtype=np.float64), indices


def two_spans(*bounds: Array | int) -> Array:
    """The ``spans`` of a request, from each query's first start and stop and its second."""
    return np.column_stack(np.broadcast_arrays(*bounds)).astype(np.int64).reshape(-1, 2, 2)


def all_but(own: Array, n_points: int) -> Array:
    """Spans that leave out only each query's own index."""
    return two_spans(0, own, own + 1, n_points)


def _prepared(points: Array | Prepared) -> Prepared:
    return points if isinstance(points, Prepared) else Prepared(points)


def _shrink(points: Array) -> np.float32:
    """Shrinking both norms by the product's worst rounding error makes a score a lower bound."""
    return np.float32(1 - 4 * (points.shape[1] + 4) * 2.0**-23)


def _dense_tiles(stored: Prepared) -> Callable[[Array], Iterator[Tile]]:
    points, extended = for_kernel(stored.points), stored.extended
    width, shrink = points.shape[1], _shrink(points)

    def tiles(queries: Array) -> Iterator[Tile]:
        queries = for_kernel(queries)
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
