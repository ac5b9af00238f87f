"""Repeated rows, which must not validate or score each other.

Across a split a copy is its original's nearest neighbour under any metric, so every model would
look perfect. But where columns have few values new rows equal old ones too, and there the repeats
are evidence.
"""

import numpy as np
from scipy import sparse

from farmetric.arrays import Array, Rows
from farmetric.model.targets import Target
from farmetric.objective.copies import first_equal, first_near, first_same

# Where chance alone gives a row more twins than this, repeats are evidence and not copies.
_CHANCE_TWINS = 0.1
# A smaller share of copies flatters all of `FARMCV`'s penalties a little, and is left in its folds.
_SWAYING_SHARE = 0.15
# Equal rows that are so many times as many as is usual among the repeats, and this share of all,
# are a common case, such as a blank form.
_COMMON_TIMES, _COMMON_SHARE = 10, 0.01
# From this share of repeats, a safe split differs noticeably from a plain one.
MANY_REPEATS = 0.1
# Rows whose best matches show the columns that copies differ in, and the widest table for that.
_PROBES, _MOST_COLUMNS = 40, 200


def distinct_rows(rows: Rows, values: Array, groups: Array) -> Array:
    """The ascending positions of the rows that the search for a penalty should look at."""
    twins = first_near(rows)
    first = undisputed(find_twins(rows, groups) if twins is None else twins, values)
    distinct = np.unique(first)
    return distinct if len(distinct) < (1 - _SWAYING_SHARE) * len(first) else np.arange(len(first))


def find_twins(rows: Rows, groups: Array) -> Array:
    """For each row, the first with the same inputs, unless chance explains the equal rows.

    Inputs with equal ``groups``, which ascend, encode one column.
    """
    first, own = first_equal(rows), np.arange(rows.shape[0])
    n_equal = int(np.count_nonzero(first != own))
    if not n_equal or _repeat_by_chance(rows, groups, len(own) - n_equal):
        return own
    # Columns that agree, such as party votes, make equal rows likelier than their values alone
    # suggest. Rows that are almost equal are then about as usual.
    quarters = np.unique(groups, return_inverse=True)[1] % 4
    without = (first_equal(rows[:, quarters != quarter]) for quarter in np.unique(quarters))
    if quarters.any() and all(np.count_nonzero(each != own) > 1.25 * n_equal for each in without):
        return own
    sizes = np.bincount(first)
    most = max(_COMMON_TIMES * np.median(sizes[sizes > 0]), _COMMON_SHARE * len(own))
    return np.where(sizes[first] > most, own, first)


def undisputed(twins: Array, values: Array) -> Array:
    """Without the ties among any twins whose targets differ."""
    return np.where(np.isin(twins, twins[values[twins] != values]), np.arange(len(twins)), twins)


def first_with_same_target(twins: Array, values: Array) -> Array:
    return first_same(twins * len(twins) + np.unique(values, return_inverse=True)[1])


def find_stamped_twins(rows: Rows, groups: Array, target: Target) -> tuple[Array, Array]:
    """`find_twins`, and any columns in which they differ all the same, such as an export's time."""
    twins, columns, n_rows = find_twins(rows, groups), np.unique(groups), rows.shape[0]
    if sparse.issparse(rows) or not 2 < len(columns) <= _MOST_COLUMNS:
        return twins, columns[:0]
    starts, matches = groups.searchsorted(columns), []
    for probe in range(0, n_rows, 1 + n_rows // _PROBES):
        others = (target.values == target.values[probe]) & (twins != twins[probe])
        differs = np.logical_or.reduceat(rows[others] != rows[probe], starts, axis=1)
        matches += [differs[differs.sum(axis=1).argmin()]] if others.any() else []
    # Only a part of the rows may have been copied.
    best = sorted(matches, key=np.sum)[: 1 + len(matches) // 4]
    stamps = columns[np.mean(best, axis=0) > 0.5] if best else columns[:0]
    if not 0 < len(stamps) <= len(columns) / 3:
        return twins, columns[:0]
    others = ~np.isin(groups, stamps)
    found = find_twins(rows[:, others], groups[others])
    is_new = found != twins
    if len(np.unique(twins)) - len(np.unique(found)) < MANY_REPEATS * n_rows:
        return twins, columns[:0]
    # Without a real column, rows are equal by design or chance, and their targets often differ.
    shares = np.unique(target.values, return_counts=True)[1] / n_rows
    disputed = np.mean(target.values[found[is_new]] != target.values[is_new])
    return (found, stamps) if disputed < 0.1 * (1 - shares @ shares) else (twins, columns[:0])


def _repeat_by_chance(rows: Rows, groups: Array, n_distinct: int) -> bool:
    """Whether the columns have so few values that independent rows would often be equal."""
    n_rows, rng = rows.shape[0], np.random.default_rng(0)
    rows, twins = rows.tocsc() if sparse.issparse(rows) else rows, float(n_distinct)
    for inputs in np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1):
        counts = np.unique(rows[:, inputs] @ rng.random(len(inputs)), return_counts=True)[1]
        twins *= float(counts @ (counts - 1)) / (n_rows * (n_rows - 1))
        if twins < _CHANCE_TWINS:
            return False
    return True
