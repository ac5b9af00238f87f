"""Nearly the nearest among very many points, through FAISS.

The points are sorted into cells, and held as four bits a dimension. A query scans the nearest
cells, and the best candidates are measured exactly. A graph would take minutes to build.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.threads import Threads, blocks
from farmetric.search import exact

# A larger count is searched exactly, since the recall is measured for about so many.
MOST_NEIGHBOURS = 64
# The share of the true neighbours that so many stored points must find. New rows then find .98.
_RECALL, _PROBES = 0.99, 200
# Candidates that are measured exactly, and more for points that four bits tell apart poorly.
_CANDIDATES = 192, 768
# The fewest points to a centre that FAISS accepts. More rounds of k-means found no more neighbours.
_POINTS_A_CENTRE, _ROUNDS = 40, 5
_BLOCK_ROWS, _BLOCK_QUERIES = 20_000, 64


@dataclass(frozen=True, eq=False)
class InvertedIndex:
    """FAISS's index of the ``points``, and how many candidates it is asked for."""

    points: Array
    index: Any
    n_candidates: int

    def nearest(
        self, queries: Array, count: int, pool: Threads, own: Array | None
    ) -> tuple[Array, Array]:
        """As `exact.nearest`. A query whose cells hold too few points gets infinite distances."""
        queries = np.ascontiguousarray(queries, np.float32)

        def search(cut: slice) -> tuple[Array, Array]:
            with _one_thread():
                found = np.sort(self.index.search(queries[cut], self.n_candidates)[1])
            offsets = self.points[found] - queries[cut, None]
            squares = np.vecdot(offsets, offsets)
            squares[(found < 0) | (False if own is None else found == own[cut, None])] = np.inf
            order = np.argsort(squares, kind="stable")[:, :count]
            return np.take_along_axis(squares, order, 1), np.take_along_axis(found, order, 1)

        found = pool.map(search, blocks(len(queries), _BLOCK_QUERIES))
        squares, indices = map(np.concatenate, zip(*found, strict=True))
        return np.sqrt(squares, dtype=np.float64), indices


def build(points: Array, pool: Threads) -> InvertedIndex | None:
    """It scans as few cells as reach the recall. None if no number of them does."""
    points, rng = np.ascontiguousarray(points, np.float32), np.random.default_rng(0)
    index = _index(points, rng, pool)
    own = rng.choice(len(points), _PROBES)
    truth, _ = exact.nearest(points[own], points, MOST_NEIGHBOURS, pool, own)
    for cells in (InvertedIndex(points, index, count) for count in _CANDIDATES):
        for share in np.geomspace(1 / 128, 1, 22):
            index.nprobe = int(np.ceil(share * index.nlist))
            found, _ = cells.nearest(points[own], MOST_NEIGHBOURS, pool, own)
            # By distance, since any of several equal points will do.
            if np.mean(found <= truth[:, -1:] * (1 + 1e-5)) >= _RECALL:
                return cells
    return None


def _index(points: Array, rng: np.random.Generator, pool: Threads) -> Any:
    n_cells, width = int(len(points) ** 0.5), points.shape[1]
    with _one_thread():
        index: Any = faiss.index_factory(width, f"IVF{n_cells},PQ{width}x4np")
        index.cp.niter = index.pq.cp.niter = _ROUNDS
        index.train(points[rng.choice(len(points), _POINTS_A_CENTRE * n_cells)])

    def encode(cut: slice) -> Any:
        with _one_thread():
            return index.sa_encode(points[cut])

    with _one_thread():
        for codes in pool.map(encode, blocks(len(points), _BLOCK_ROWS)):
            index.add_sa_codes(codes)
        return faiss.IndexIVFPQFastScan(index)


@contextmanager
def _one_thread() -> Iterator[None]:
    """OpenMP's threads hang a forked child, and clash with LightGBM's on a Mac."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
