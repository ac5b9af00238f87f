"""Repeated rows, which must not validate or score each other.

Across a split a copy is its original's nearest neighbour under any metric, so every model would
look perfect. But where columns have few values new rows equal old ones too, and there the repeats
are evidence.
"""

import numpy as np
from scipy import sparse

from farmetric.arrays import Array, Rows
from farmetric.objective.copies import first_equal

# Where chance alone gives a row more twins than this, repeats are evidence and not copies.
_CHANCE_TWINS = 0.1
# A smaller share of copies flatters all of `FARMCV`'s penalties a little, and is left in its folds.
_SWAYING_SHARE = 0.15
# More equal rows than both this count and this share are a common case, such as a blank form.
_MOST_COPIES, _MOST_SHARE = 10, 0.01
# The share of rows with a copy that marks a multiplied table. Fewer copies recur in new rows too.
_JOINED_SHARE = 0.9


def distinct_rows(rows: Rows, values: Array, groups: Array) -> Array:
    """The ascending positions of the rows that the search for a penalty should look at."""
    return np.unique(find_originals(rows, values, groups, _SWAYING_SHARE))


def joined_originals(rows: Rows, values: Array, groups: Array) -> Array:
    """`find_originals` if nearly every row has a copy, and otherwise each row's own position."""
    first = find_originals(rows, values, groups, _JOINED_SHARE / 2)
    is_joined = np.mean(np.bincount(first)[first] > 1) >= _JOINED_SHARE
    return first if is_joined else np.arange(len(first))


def find_originals(rows: Rows, values: Array, groups: Array, least_share: float = 0.0) -> Array:
    """For each row, the position of the first row with the same inputs and the same target.

    Inputs with equal ``groups``, which ascend, encode one column. Copies are overlooked if they
    are no more than ``least_share`` of the rows.
    """
    first, own = first_equal(rows), np.arange(len(values))
    n_equal = np.count_nonzero(first != own)
    if n_equal <= least_share * len(own) or _repeat_by_chance(rows, groups):
        return own
    # Columns that agree, such as party votes, make equal rows likelier than their values alone
    # suggest. Rows that are almost equal are then about as usual.
    quarters = np.unique(groups, return_inverse=True)[1] % 4
    without = (first_equal(rows[:, quarters != quarter]) for quarter in np.unique(quarters))
    if quarters.any() and all(np.count_nonzero(each != own) > 1.25 * n_equal for each in without):
        return own
    common = np.bincount(first)[first] > max(_MOST_COPIES, _MOST_SHARE * len(own))
    disputed = np.isin(first, first[values[first] != values])
    return np.where(common | disputed, own, first)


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
