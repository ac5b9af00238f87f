"""Repeated rows, which must not validate each other."""

import numpy as np
from scipy import sparse

from farmetric.arrays import Array, Rows
from farmetric.objective.mining import originals
from farmetric.objective.threads import SERIAL
from farmetric.tables.scaling import fit_scaling

# Where chance alone gives a row more twins than this, repeats are evidence and not copies.
_CHANCE_TWINS = 0.1


def distinct_rows(rows: Rows, codes: Array, groups: Array) -> Array:
    """The ascending positions of the rows that training would not drop as copies of others.

    Across folds a copy is its original's nearest neighbour under any metric, so every candidate
    would look perfect. Inputs with equal ``groups``, which ascend, encode one column.
    """
    low, high = (
        (each.toarray() if sparse.issparse(each) else each).ravel().astype(np.float64)
        for each in (rows.min(axis=0), rows.max(axis=0))
    )
    if (low < high).any():
        scaling = fit_scaling(rows, SERIAL, low=low, high=high, standardize=True, dtype=np.float32)
        order = np.argsort(codes, kind="stable")
        scaled = scaling.apply(rows[order])
        first = originals(scaled, codes[order], SERIAL)
        if first is not None and not _repeat_by_chance(scaled[first], groups[scaling.inputs]):
            return np.sort(order[first])
    return np.arange(len(codes))


def _repeat_by_chance(rows: Rows, groups: Array) -> bool:
    """Whether the columns have so few values that independent rows would often be equal."""
    n_rows, rng = rows.shape[0], np.random.default_rng(0)
    rows, twins = rows.tocsc() if sparse.issparse(rows) else rows, float(n_rows)
    for inputs in np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1):
        counts = np.unique(rows[:, inputs] @ rng.random(len(inputs)), return_counts=True)[1]
        twins *= float(counts @ (counts - 1)) / (n_rows * (n_rows - 1))
        if twins < _CHANCE_TWINS:
            return False
    return True
