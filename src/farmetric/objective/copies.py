"""Rows that are exactly equal."""

import numpy as np
from scipy import sparse

from farmetric.arrays import Array, Rows

# So many columns tell most tables without copies from the others.
_PROBED_COLUMNS = 64
# Where more rows than this have a twin of another class, the counts are the evidence.
_DISPUTED = 0.15


def first_equal(rows: Rows) -> Array:
    """For each row, the position of the first row that equals it."""
    if sparse.issparse(rows):
        keys = rows @ np.random.default_rng(0).random(rows.shape[1])
    else:
        # A dense product may round equal rows differently, so they are compared as bytes.
        rows = np.ascontiguousarray(rows + 0)
        keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[places])


def originals(rows: Rows, labels: Array) -> Array | None:
    """A mask without the copies of earlier rows, or None unless most rows have a copy.

    A target that is a copy of its anchor teaches nothing. A table with a handful of distinct rows
    is left whole, since there would be too few neighbours to mine.
    """
    # Comparing a few columns first spares a wide table the sort of its whole rows.
    for part in rows[:, :: 1 + rows.shape[1] // _PROBED_COLUMNS], rows:
        first = first_equal(part)
        if np.mean(np.bincount(first)[first] > 1) < 0.5:
            return None
    disputed = np.isin(first, first[labels[first] != labels])
    kept: Array = disputed | (first == np.arange(len(first)))
    enough = kept.sum() >= 8 * len(np.unique(labels))
    return kept if enough and disputed.mean() <= _DISPUTED else None
