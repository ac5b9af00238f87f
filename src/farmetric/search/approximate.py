"""Find approximate nearest neighbours among very many points, through FAISS.

The index is an inverted file with product quantisation: k-means partitions the points into cells,
and each point is stored as four bits per dimension. A query scans the nearest cells, and the best
candidates are reranked by their exact distances. A graph index would take minutes to build.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.search import exact

# The recall is calibrated for this many neighbours, so a search for more has to be exact.
MAX_NEIGHBOURS = 64


@dataclass(frozen=True, eq=False)
class InvertedIndex:
    """This pairs a FAISS index with the original ``points``, by which candidates are reranked."""

    points: Array
    faiss_index: Any
    # FAISS proposes this many candidates for each query.
    n_candidates: int
    # One task of the pool answers this many queries.
    block_queries: int = 64

    def nearest(
        self, queries: Array, count: int, pool: ThreadPool, exclude: Array | None
    ) -> tuple[Array, Array]:
        """Return distances and indices as `exact.nearest` does, but approximately.

        A query whose cells hold too few points gets infinite distances for those that are missing.
        """
        queries = np.ascontiguousarray(queries, np.float32)

        def search_block(block: slice) -> tuple[Array, Array]:
            with _single_threaded_faiss():
                _, candidates = self.faiss_index.search(queries[block], self.n_candidates)
            # Sorting them makes the lower index win a tie, as in the exact search.
            candidates = np.sort(candidates)
            differences = self.points[candidates] - queries[block, None]
            squares = np.vecdot(differences, differences)
            is_invalid = candidates < 0
            if exclude is not None:
                is_invalid |= candidates == exclude[block, None]
            squares[is_invalid] = np.inf
            best = np.argsort(squares, kind="stable")[:, :count]
            return np.take_along_axis(squares, best, 1), np.take_along_axis(candidates, best, 1)

        results = pool.map(search_block, blocks(len(queries), self.block_queries))
        square_blocks, index_blocks = zip(*results, strict=True)
        distances = np.sqrt(np.concatenate(square_blocks), dtype=np.float64)
        return distances, np.concatenate(index_blocks)


@dataclass(frozen=True)
class IndexBuilder:
    """A builder trains an `InvertedIndex`, and tunes it to scan no more cells than it must."""

    # A sample of the stored points, used as queries, must reach this recall. With 0.99, new rows
    # find about 0.98 of their true neighbours.
    target_recall: float = 0.99
    n_test_queries: int = 200
    # These numbers of candidates are tried in turn. More are needed if four bits separate the
    # points poorly.
    candidate_counts: tuple[int, ...] = (192, 768)
    # K-means trains on the fewest points that FAISS accepts. More iterations add no recall.
    training_points_per_cell: int = 40
    kmeans_iterations: int = 5
    # One task of the pool quantises this many points.
    block_rows: int = 20_000

    def build(self, points: Array, pool: ThreadPool) -> InvertedIndex | None:
        """Return an index that reaches the target recall, or None if no setting does."""
        points = np.ascontiguousarray(points, np.float32)
        rng = np.random.default_rng(0)
        faiss_index = self._train_and_fill(points, rng, pool)

        test_rows = rng.choice(len(points), self.n_test_queries)
        queries = points[test_rows]
        true_distances, _ = exact.nearest(queries, points, MAX_NEIGHBOURS, pool, test_rows)
        # Recall is judged by distance, since any of several equal points will do.
        radii = true_distances[:, -1:] * (1 + 1e-5)

        for n_candidates in self.candidate_counts:
            index = InvertedIndex(points, faiss_index, n_candidates)
            for scanned_fraction in np.geomspace(1 / 128, 1, 22):
                faiss_index.nprobe = int(np.ceil(scanned_fraction * faiss_index.nlist))
                distances, _ = index.nearest(queries, MAX_NEIGHBOURS, pool, test_rows)
                if np.mean(distances <= radii) >= self.target_recall:
                    return index
        return None

    def _train_and_fill(self, points: Array, rng: np.random.Generator, pool: ThreadPool) -> Any:
        """Return a FAISS index of all the points, with √n cells that are trained on a sample."""
        n_points, n_dimensions = points.shape
        n_cells = int(n_points**0.5)
        with _single_threaded_faiss():
            index: Any = faiss.index_factory(n_dimensions, f"IVF{n_cells},PQ{n_dimensions}x4np")
            index.cp.niter = self.kmeans_iterations
            index.pq.cp.niter = self.kmeans_iterations
            index.train(points[rng.choice(n_points, self.training_points_per_cell * n_cells)])

        def encode_block(block: slice) -> Any:
            with _single_threaded_faiss():
                return index.sa_encode(points[block])

        with _single_threaded_faiss():
            for codes in pool.map(encode_block, blocks(n_points, self.block_rows)):
                index.add_sa_codes(codes)
            return faiss.IndexIVFPQFastScan(index)


@contextmanager
def _single_threaded_faiss() -> Iterator[None]:
    """Hold FAISS to one thread.

    Its OpenMP threads would hang a forked child, and clash with LightGBM's on a Mac.
    """
    previous_count = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(previous_count)
