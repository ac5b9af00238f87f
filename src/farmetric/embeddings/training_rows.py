"""Read the embeddings that an adapter learns from, which may be a memory map, on demand."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables.matrix import sample_rows
from farmetric.data.tables.norm_bounds import NormBounds
from farmetric.embeddings.model import as_finite
from farmetric.numerics.threads import ThreadPool, blocks


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """This reads the training rows by their positions, and standardises them.

    Attributes
    ----------
    rows : ndarray of shape (n_rows, width)
    queries : ndarray of shape (n_queries, width)
        Any queries that came in a table of their own. Their positions follow those of the rows.
    norm_bounds : NormBounds or None
        The usual norms, to which any other row is rescaled when it is read.
    centre : ndarray of shape (width,)
        The mean row.
    scale : float
        The largest deviation from the centre within the sample.
    sample : ndarray of shape (n_sampled, width)
    """

    rows: Array
    queries: Array
    norm_bounds: NormBounds | None
    centre: Array
    scale: np.float64
    sample: Array

    @classmethod
    def of(
        cls,
        rows: Array,
        queries: Array | None,
        pool: ThreadPool,
        n_sampled: int = 4000,
        block_rows: int = 8192,
    ) -> Self:
        """Check that all the rows are finite, and measure their norms, centre and scale."""
        row_blocks = blocks(len(rows), block_rows)
        # Only a length is returned, so that no block stays in memory.
        pool.map(lambda block: len(as_finite(rows[block], block.start)), row_blocks)
        queries = rows[:0] if queries is None else as_finite(queries, 0, "queries")
        sampled = sample_rows(len(rows), n_sampled)
        bounds = NormBounds.of(np.asarray(rows[sampled], np.float64))
        if bounds is not None:
            for subject, vectors in ("The table", rows[sampled]), ("The table of queries", queries):
                _, unusual_norms = bounds.rescale(vectors)
                bounds.warn_of_rescaling(unusual_norms, subject)
        sums = pool.map(lambda block: _rescaled(rows[block], bounds).sum(axis=0), row_blocks)
        centre = np.sum(sums, axis=0) / len(rows)
        sample = _rescaled(rows[sampled], bounds)
        scale = np.float64(np.abs(sample - centre).max() or 1)
        return cls(rows, queries, bounds, centre, scale, sample)

    @property
    def width(self) -> int:
        """Return the number of dimensions."""
        return len(self.centre)

    def as_given(self, positions: Array, columns: slice = slice(None)) -> Array:
        """Return these columns of these rows as float64."""
        is_query = positions >= len(self.rows)
        vectors = np.empty((len(positions), len(self.centre[columns])))
        vectors[~is_query] = self.rows[positions[~is_query], columns]
        vectors[is_query] = self.queries[positions[is_query] - len(self.rows), columns]
        return vectors

    def scaled(self, positions: Array) -> Array:
        """Return these rows as float32, scaled and not centred."""
        rows = _rescaled(self.as_given(positions), self.norm_bounds)
        return np.asarray(rows / self.scale, np.float32)

    def standardised(self, positions: Array) -> Array:
        """Return these rows as float32, centred and scaled."""
        rows = _rescaled(self.as_given(positions), self.norm_bounds)
        return np.asarray((rows - self.centre) / self.scale, np.float32)


def _rescaled(rows: Array, bounds: NormBounds | None) -> Array:
    """Return the rows as float64, with any unusual norm brought within the bounds."""
    rows = np.asarray(rows, np.float64)
    return rows if bounds is None else bounds.rescale(rows)[0]
