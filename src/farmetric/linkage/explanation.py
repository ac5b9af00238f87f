"""Measure what each column does to the distance of a pair, by emptying one of its two cells."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from farmetric._core.arrays import Array
from farmetric.linkage.comparison.columns import Cells
from farmetric.linkage.comparison.views import Comparer
from farmetric.linkage.learning.distance import ViewDistance
from farmetric.numerics.threads import ThreadPool


def column_effects(
    comparer: Comparer,
    distance: ViewDistance,
    cells: Cells,
    first: Array,
    second: Array,
    pool: ThreadPool,
) -> tuple[Array, Array]:
    """Return the distances of pairs, and how much they grow if a cell of each column is emptied.

    The second result has the shape (columns, pairs), and is positive where a column speaks for a
    match. It covers the column's own views and its part in those of the whole record. Of the two
    cells, the one that gives the larger distance is taken. Emptying both would show next to nothing
    wherever the other columns agree too.
    """
    records = cells.take(np.r_[first, second])
    variants = [records, *map(records.without, range(len(records.texts)))]
    texts = zip(*(variant.texts for variant in variants), strict=True)
    numbers = zip(*(variant.numbers for variant in variants), strict=True)
    stacked = replace(
        records,
        texts=list(map(pa.concat_arrays, texts)),
        numbers=list(map(np.concatenate, numbers)),
    )
    encoded = comparer.encode(stacked)
    rows = np.arange(2 * len(first) * len(variants)).reshape(len(variants), 2, -1)
    intact_rows = np.broadcast_to(rows[0], rows.shape)

    def measure(left_rows: Array, right_rows: Array) -> Array:
        values = comparer.compare(encoded, encoded, left_rows.ravel(), right_rows.ravel(), pool)
        return distance.measure(values, pool).reshape(len(variants), -1)

    left_emptied = measure(rows[:, 0], intact_rows[:, 1])
    right_emptied = measure(intact_rows[:, 0], rows[:, 1])
    distances = np.maximum(left_emptied, right_emptied)
    return distances[0], distances[1:] - distances[0]


def importances_from(match_effects: Array, random_effects: Array) -> Array:
    """Return each column's share of the gap in distance between matches and random pairs."""
    gaps = np.maximum(match_effects.mean(axis=1) - random_effects.mean(axis=1), 0)
    return np.asarray(gaps / (gaps.sum() or 1))
