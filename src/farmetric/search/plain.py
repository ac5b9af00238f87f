"""Answer a few queries in plain NumPy, in less time than Numba and its kernels take to load."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.threads import UNCOMPILED, ThreadPool, blocks, threads


@contextmanager
def quickest_pool(
    n_queries: int,
    cells_per_query: int,
    n_jobs: int | None,
    *,
    max_numpy_queries: int = 500,
    max_numpy_cells: int = 100_000_000,
    min_indexed_queries: int = 5000,
) -> Iterator[ThreadPool]:
    """Yield the pool that answers these queries soonest, in a process that may answer no others.

    Up to the first two limits, that is `UNCOMPILED`. Loading Numba takes about a second, in which
    NumPy gets through four times as much. Fewer than ``min_indexed_queries`` are searched exactly,
    in less time than an approximate index takes to build.
    """
    if n_queries <= max_numpy_queries and n_queries * cells_per_query <= max_numpy_cells:
        yield UNCOMPILED
        return
    with threads(n_jobs) as pool:
        yield pool.one_off() if n_queries < min_indexed_queries else pool


def nearest_in_numpy(
    queries: Array, points: Array, count: int, exclude: Array | None, *, block_cells: int = 1 << 17
) -> tuple[Array, Array]:
    """Return the squared distances and the indices of the nearest points, as `search` does.

    ``exclude`` holds, for each query, a point to leave out. The differences between a query and the
    points are formed ``block_cells`` numbers at a time.
    """
    nearest_squares = np.full((len(queries), count), np.inf, np.float32)
    nearest_indices = np.full(nearest_squares.shape, -1)
    last_rank = min(count, len(points)) - 1
    # The extra entry lets a query exclude the index past the last point, which excludes nothing.
    squares = np.full(len(points) + 1, np.inf, np.float32)
    for q, query in enumerate(queries.astype(np.float32)):
        for block in blocks(len(points), block_cells // points.shape[1]):
            differences = points[block] - query
            squares[block] = np.vecdot(differences, differences)
        if exclude is not None:
            squares[exclude[q]] = np.inf

        # Every point tied at the cut-off is a candidate, so that the lower index can win.
        cutoff = np.partition(squares, last_rank)[last_rank]
        candidates = np.flatnonzero((squares <= cutoff) & (squares < np.inf))
        neighbours = candidates[np.argsort(squares[candidates], kind="stable")[:count]]
        nearest_squares[q, : len(neighbours)] = squares[neighbours]
        nearest_indices[q, : len(neighbours)] = neighbours
    return nearest_squares, nearest_indices
