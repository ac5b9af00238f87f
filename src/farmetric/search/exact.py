"""Find exact nearest neighbours, tile by tile, in bounded memory.

A tile pairs a block of queries with a block of points. One matrix product gives a lower bound on
all its squared distances, and `keep_nearest` measures the few that may matter again directly.

`nearest` is the simple entry point. `search` answers several `NeighbourRequest` objects in one
pass, each of which may restrict a query to some ranges of the points.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows, as_kernel_array
from farmetric.numerics.threads import SERIAL, UNCOMPILED, ThreadPool, blocks
from farmetric.search.plain import nearest_in_numpy


@dataclass(frozen=True)
class NeighbourRequest:
    """A request asks for the ``count`` nearest points whose squared distance exceeds ``floor``.

    ``spans`` has the shape (n_queries, n_spans, 2). It holds, for each query, the ascending
    (start, stop) ranges of the points that it may find. A floor of 0 leaves out its duplicates.
    """

    count: int
    spans: Array
    floor: float = -1.0


@dataclass(frozen=True, eq=False)
class PreparedPoints:
    """This wraps dense points that are searched many times, so that their layout is cached."""

    points: Array

    @cached_property
    def with_norms(self) -> Array:
        """Return the points with one more column: their squared norms, slightly shrunk."""
        points = np.asarray(self.points, np.float32)
        extended = np.empty((len(points), points.shape[1] + 1), np.float32)
        extended[:, :-1] = points
        extended[:, -1] = _norm_shrinkage(points) * np.einsum("ij,ij->i", points, points)
        return extended


class _Tile(NamedTuple):
    """A tile holds the leading arguments of `keep_nearest`, which describes them."""

    scores: Array
    first_point: int
    queries: Array
    points: Array
    offsets: Array


def search(
    queries: Rows,
    points: Rows | PreparedPoints,
    requests: Sequence[NeighbourRequest],
    pool: ThreadPool = SERIAL,
    *,
    tile_queries: int = 128,
    tile_scores: int = 128 * 8192,
) -> list[tuple[Array, Array]]:
    """Return, for each request, the *squared* distances and the indices of the nearest points.

    Both have the shape (n_queries, count), with the nearest first. Where too few points qualify,
    they are padded with infinity and -1.

    A tile has at most ``tile_queries`` queries and, if dense, ``tile_scores`` pairs. The more
    points a query sees at once, the tighter its first bound. So large tiles are quicker than those
    that fit in the second-level cache.
    """
    from farmetric.search.kernels import keep_nearest

    n_queries = queries.shape[0]
    results = []
    for request in requests:
        squares = np.full((n_queries, request.count), np.inf, np.float32)
        indices = np.full((n_queries, request.count), -1, np.int64)
        results.append((squares, indices))

    if sparse.issparse(points):
        tiles_of = _sparse_tiler(points)
    else:
        tiles_of = _dense_tiler(_prepare(points), tile_scores)

    def search_block(block: slice) -> None:
        request_arguments = [
            (request.spans[block], request.floor, squares[block], indices[block])
            for request, (squares, indices) in zip(requests, results, strict=True)
        ]
        for tile in tiles_of(queries[block]):
            for arguments in request_arguments:
                keep_nearest(*tile, *arguments)

    pool.map(search_block, blocks(n_queries, tile_queries))
    return results


def nearest(
    queries: Array,
    points: Array | PreparedPoints,
    count: int,
    pool: ThreadPool = SERIAL,
    own: Array | None = None,
) -> tuple[Array, Array]:
    """Return the distances and the indices of each query's ``count`` nearest points.

    Both have the shape (n_queries, count), and are padded with infinity and -1 if there are too few
    points. ``own`` holds, for each query, the index of a point to leave out, usually itself.
    """
    prepared = _prepare(points)
    if pool is UNCOMPILED:
        squares, indices = nearest_in_numpy(queries, prepared.points, count, own)
    elif len(queries) == 1 and own is None:
        from farmetric.search.kernels import nearest_to_one

        points = as_kernel_array(prepared.points)
        shrinkage = _norm_shrinkage(points)
        squares, indices = nearest_to_one(as_kernel_array(queries), points, count, shrinkage)
    else:
        n_points = len(prepared.points)
        # To exclude the index past the last point is to exclude nothing.
        excluded = np.full(len(queries), n_points) if own is None else own
        request = NeighbourRequest(count, spans_excluding(excluded, n_points))
        [(squares, indices)] = search(queries, prepared, [request], pool)
    return np.sqrt(squares, dtype=np.float64), indices


def two_spans(*bounds: Array | int) -> Array:
    """Build the ``spans`` of a `NeighbourRequest` from four bounds: start, stop, start and stop.

    A bound is an array with an entry for each query, or one integer for all of them.
    """
    columns = np.broadcast_arrays(*bounds)
    return np.column_stack(columns).astype(np.int64).reshape(-1, 2, 2)


def spans_excluding(excluded: Array, n_points: int) -> Array:
    """Build the ``spans`` that give each query every point except its ``excluded`` one."""
    return two_spans(0, excluded, excluded + 1, n_points)


def sparse_squared_distances(points: Rows) -> Callable[[Rows], Array]:
    """Return a function from sparse queries to their squared distances to all the sparse points."""
    scaled_transpose = (-2 * points.T).tocsr()
    point_norms = points.power(2).sum(axis=1)

    def squared_distances(queries: Rows) -> Array:
        squares: Array = np.require((queries @ scaled_transpose).toarray(), np.float32, "C")
        squares += point_norms
        squares += queries.power(2).sum(axis=1)[:, None]
        np.maximum(squares, 0, out=squares)
        return squares

    return squared_distances


def _prepare(points: Array | PreparedPoints) -> PreparedPoints:
    return points if isinstance(points, PreparedPoints) else PreparedPoints(points)


def _norm_shrinkage(points: Array) -> np.float32:
    """Return the factor on both squared norms that makes |q|² - 2q·p + |p|² a lower bound.

    It falls short of 1 by the worst rounding error of a float32 product of this many dimensions.
    """
    return np.float32(1 - 4 * (points.shape[1] + 4) * 2.0**-23)


def _dense_tiler(prepared: PreparedPoints, tile_scores: int) -> Callable[[Array], Iterator[_Tile]]:
    """Return a function that yields the tiles of a block of dense queries."""
    points = as_kernel_array(prepared.points)
    extended_points = prepared.with_norms
    n_dimensions = points.shape[1]
    shrinkage = _norm_shrinkage(points)

    def tiles_of(queries: Array) -> Iterator[_Tile]:
        queries = as_kernel_array(queries)
        # The product of (-2q, 1) and (p, |p|²) is the squared distance minus |q|².
        extended_queries = np.ones((len(queries), n_dimensions + 1), np.float32)
        extended_queries[:, :n_dimensions] = -2 * queries
        offsets = -shrinkage * np.einsum("ij,ij->i", queries, queries)
        for block in blocks(len(points), tile_scores // max(1, len(queries))):
            yield _Tile(
                scores=extended_queries @ extended_points[block].T,
                first_point=block.start,
                queries=queries,
                points=points,
                offsets=offsets,
            )

    return tiles_of


def _sparse_tiler(points: Rows) -> Callable[[Rows], Iterator[_Tile]]:
    """Return a function that yields the only tile of a block of sparse queries.

    Its scores are the squared distances themselves, and are not measured again.
    """
    squared_distances = sparse_squared_distances(points)
    no_coordinates = np.empty((0, 0), np.float32)

    def tiles_of(queries: Rows) -> Iterator[_Tile]:
        yield _Tile(
            scores=squared_distances(queries),
            first_point=0,
            queries=no_coordinates,
            points=no_coordinates,
            offsets=np.zeros(queries.shape[0], np.float32),
        )

    return tiles_of
