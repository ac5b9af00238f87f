"""A few queries answered in NumPy, sooner than Numba and its kernels could be loaded."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import current_effort, using
from farmetric.numerics.threads import UNCOMPILED, Threads, blocks, threads

# Loading takes about a second, in which NumPy gets through four times this much.
_MOST_QUERIES, _MOST_CELLS = 500, 100_000_000
# Fewer are searched exactly in less time than an index takes to build.
_INDEXED_QUERIES = 5000
_BLOCK_CELLS = 1 << 17


@contextmanager
def quickest(n_queries: int, cost: int, n_jobs: int | None) -> Iterator[Threads]:
    """For a process that may answer nothing but these queries, of ``cost`` cells each."""
    effort = current_effort()
    with using(replace(effort, exact_rows=sys.maxsize) if n_queries < _INDEXED_QUERIES else effort):
        if n_queries <= _MOST_QUERIES and n_queries * cost <= _MOST_CELLS:
            yield UNCOMPILED
        else:
            with threads(n_jobs) as pool:
                yield pool


def nearest_squares(
    queries: Array, points: Array, count: int, own: Array | None
) -> tuple[Array, Array]:
    """Squared distances and indices, as the compiled search finds them."""
    squares = np.full((len(queries), count), np.inf, np.float32)
    indices, line = np.full(squares.shape, -1), np.empty(len(points) + 1, np.float32)
    for q, query in enumerate(queries.astype(np.float32)):
        for block in blocks(len(points), _BLOCK_CELLS // points.shape[1]):
            offsets = points[block] - query
            line[block] = np.vecdot(offsets, offsets)
        line[[-1, -1 if own is None else own[q]]] = np.inf
        last = min(count, len(points)) - 1
        near = np.flatnonzero((line <= np.partition(line, last)[last]) & (line < np.inf))
        near = near[np.argsort(line[near], kind="stable")[:count]]
        squares[q, : len(near)], indices[q, : len(near)] = line[near], near
    return squares, indices
