"""Repeated rows, which must not validate or score each other.

Across a split a copy is its original's nearest neighbour under any metric, so every model would
look perfect. But where columns have few values new rows equal old ones too, and there the repeats
are evidence.
"""

import numpy as np
from scipy import sparse

from farmetric.arrays import Array, Rows
from farmetric.objective.mining import originals
from farmetric.search.exact import Request, search, two_spans
from farmetric.search.threads import SERIAL
from farmetric.tables.scaling import fit_scaling

# Where chance alone gives a row more twins than this, repeats are evidence and not copies.
_CHANCE_TWINS = 0.1
# A smaller share of copies flatters all candidates a little, and is left in the folds.
_SWAYING_SHARE = 0.15
# More equal rows than both this count and this share are a common case, such as a blank form.
_MOST_COPIES, _MOST_SHARE = 10, 0.01


def distinct_rows(rows: Rows, codes: Array, groups: Array) -> Array:
    """The ascending positions of the rows that tuning should look at."""
    return np.unique(find_originals(rows, codes, groups, _SWAYING_SHARE))


def find_originals(rows: Rows, codes: Array, groups: Array, least_share: float = 0.0) -> Array:
    """For each row, the position of the row of its class that it is a copy of, or else its own.

    Inputs with equal ``groups``, which ascend, encode one column. Exact copies are overlooked if
    they are no more than ``least_share`` of the rows.
    """
    found = np.arange(len(codes))
    low, high = (
        (each.toarray() if sparse.issparse(each) else each).ravel().astype(np.float64)
        for each in (rows.min(axis=0), rows.max(axis=0))
    )
    if not (low < high).any():
        return found
    scaling = fit_scaling(rows, SERIAL, low=low, high=high, standardize=True, dtype=np.float32)
    order = np.argsort(codes, kind="stable")
    rows, codes, groups = scaling.apply(rows[order]), codes[order], groups[scaling.inputs]
    first = _near_copies(rows, codes)
    if first is None:
        first = _exact_copies(rows, codes, groups, least_share)
    if first is not None and not _repeat_by_chance(rows, groups):
        found[order] = order[first]
    return found


def _near_copies(rows: Rows, codes: Array) -> Array | None:
    """Those that training would drop, as it does where most rows have one. ``codes`` ascend."""
    is_original = originals(rows, codes, SERIAL)
    if is_original is None:
        return None
    kept = np.flatnonzero(is_original)
    start, stop = (np.searchsorted(codes[kept], codes, side) for side in ("left", "right"))
    [(_, nearest)] = search(rows, rows[kept], [Request(1, two_spans(start, stop, stop, stop))])
    return np.where(is_original, np.arange(len(codes)), kept[nearest[:, 0]])


def _exact_copies(rows: Rows, codes: Array, groups: Array, least_share: float) -> Array | None:
    first, own = _first_equal(rows), np.arange(len(codes))
    n_equal = np.count_nonzero(first != own)
    if n_equal <= least_share * len(own):
        return None
    # Columns that agree, such as party votes, make equal rows likelier than their values alone
    # suggest. Rows that are almost equal are then about as usual.
    quarters = np.unique(groups, return_inverse=True)[1] % 4
    without = (_first_equal(rows[:, quarters != quarter]) for quarter in np.unique(quarters))
    if all(np.count_nonzero(each != own) > 1.25 * n_equal for each in without):
        return None
    common = np.bincount(first)[first] > max(_MOST_COPIES, _MOST_SHARE * len(own))
    disputed = np.isin(first, first[codes[first] != codes])
    return np.where(common | disputed, own, first)


def _first_equal(rows: Rows) -> Array:
    if sparse.issparse(rows):
        keys = rows @ np.random.default_rng(0).random(rows.shape[1])
    else:
        # A dense product may round equal rows differently.
        keys = np.array([hash(row.tobytes()) for row in rows])
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[places])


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
