"""Columns that say much the same, so that "dropped" is not read as "irrelevant"."""

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, dense
from farmetric.data.tables import Encoding, Table
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.threads import blocks

# A stand-in explains at least this share of the other column's variance.
_STANDS_IN = 0.5
# Among thousands of kept columns, only the leading ones are worth naming.
_COMPARED_ROWS, _MOST_NAMED = 5000, 200


def stand_ins(table: Table, encoding: Encoding, ranked: Array) -> Array:
    """For each column, another of the ``ranked`` ones that explains enough of it; otherwise -1."""
    rows = encoding.transform(table.take(sample_rows(table.n_rows, _COMPARED_ROWS)), quiet=True)
    groups, kept, n_columns = encoding.groups, np.sort(ranked[:_MOST_NAMED]), encoding.n_columns
    rows = (rows.tocsc() if sparse.issparse(rows) else rows).astype(np.float64)
    mean = np.asarray(rows.mean(axis=0))
    variance = np.maximum(np.asarray((rows * rows).mean(axis=0)) - mean**2, 1e-12)
    theirs = np.flatnonzero(np.isin(groups, kept))
    starts = np.searchsorted(groups[theirs], kept)
    columns, firsts = np.unique(groups, return_index=True)
    firsts, found = np.append(firsts, len(groups)), np.full(n_columns, -1)
    right = rows[:, theirs]
    for block in blocks(len(columns), 1_000_000 // len(theirs)):
        ours = slice(firsts[block.start], firsts[block.stop])
        products = rows[:, ours].T @ right / rows.shape[0]
        products = dense(products)
        explained = (products - np.outer(mean[ours], mean[theirs])) ** 2 / variance[theirs]
        explained = np.maximum.reduceat(explained, starts, axis=1)
        cuts = firsts[block] - ours.start
        shares = np.add.reduceat(explained, cuts) / np.add.reduceat(variance[ours], cuts)[:, None]
        shares[columns[block, None] == kept] = 0
        best = kept[shares.argmax(axis=1)]
        found[columns[block]] = np.where(shares.max(axis=1) >= _STANDS_IN, best, -1)
    return found
