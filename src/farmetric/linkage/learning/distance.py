"""The distance between two records is a sparse weighted sum of their views."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from farmetric._core.arrays import Array
from farmetric.linkage.comparison.views import WHOLE_RECORD, Measure, View
from farmetric.numerics.threads import ThreadPool, blocks

# Before anything is learned, only these views of the whole record have a weight.
_STARTING_WEIGHTS = {Measure.TRIGRAMS: 0.5, Measure.WORDS: 0.25, Measure.CODES: 0.25}


@dataclass(frozen=True, eq=False)
class ViewDistance:
    """This distance runs from 0 to 1, since the ``weights`` of the views sum to 1.

    Where a cell is empty, its views take their ``neutral`` values. Those are the means over all
    candidates, which are mostly no matches, so two empty cells do not bring records closer.
    """

    weights: Array
    neutral: Array

    @classmethod
    def starting(cls, views: tuple[View, ...], values: Array, *, max_pairs: int = 200_000) -> Self:
        """Return the distance before learning, given the views' ``values`` for the candidates."""
        sample = values[:: 1 + len(values) // max_pairs].astype(np.float32)
        n_filled = (~np.isnan(sample)).sum(axis=0)
        # The prior count makes a view that is nearly always empty as far as can be.
        neutral = (np.nansum(sample, axis=0) + 1) / (n_filled + 1)
        weights = np.array(
            [
                _STARTING_WEIGHTS.get(Measure(view.measure), 0) * (view.column == WHOLE_RECORD)
                for view in views
            ]
        )
        # A table without digits has no codes.
        weights *= np.maximum(n_filled > 0, weights == weights.max())
        return cls((weights / weights.sum()).astype(np.float32), neutral.astype(np.float32))

    def filled(self, values: Array) -> Array:
        """Return the views' values as float32, with the neutral ones in place of NaN."""
        values = values.astype(np.float32)
        return np.where(np.isnan(values), self.neutral, values)

    def measure(self, values: Array, pool: ThreadPool, *, block_pairs: int = 20_000) -> Array:
        """Return the distance of each pair, from its views' values."""
        used = np.flatnonzero(self.weights)
        compact = ViewDistance(self.weights[used], self.neutral[used])

        def measure_block(block: slice) -> Array:
            return np.asarray(np.vecdot(compact.filled(values[block][:, used]), compact.weights))

        distances = np.concatenate(pool.map(measure_block, blocks(len(values), block_pairs)))
        return np.asarray(np.minimum(distances, 1))
