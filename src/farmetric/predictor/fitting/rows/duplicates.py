"""Repeated rows, which must not validate or score each other.

Across a split a copy is its original's nearest neighbour under any metric, so every model would
look perfect. But where columns have few values new rows equal old ones too, and there the repeats
are evidence.
"""

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables import Encoding
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.design_effect import Clusters
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.selection.association import p_values_alone
from farmetric.predictor.parts.effects.basis import fit_basis
from farmetric.predictor.targets import Target
from farmetric.search.duplicates import (
    first_occurrences,
    group_connected_rows,
    group_equal_rows,
    group_near_duplicates,
)
from farmetric.search.exact import NeighbourRequest, search, spans_excluding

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
# So many rows and neighbours show if a table has noisy copies, which this share of rows must have.
_REMEASURED_PROBES = 200
_AROUND = 32
_REMEASURED_SHARE = 1 / 3
# The level at which such a column is taken to have an effect, and so to be no mere stamp.
_EFFECT_LEVEL = 0.001


def distinct_rows(rows: Rows, values: Array, groups: Array) -> Array:
    """The ascending positions of the rows that the search for a penalty should look at."""
    twins = group_near_duplicates(rows)
    first = undisputed(find_duplicates(rows, groups) if twins is None else twins, values)
    distinct = np.unique(first)
    return distinct if len(distinct) < (1 - _SWAYING_SHARE) * len(first) else np.arange(len(first))


def find_duplicates(rows: Rows, groups: Array) -> Array:
    """For each row, the first with the same inputs, unless chance explains the equal rows.

    Inputs with equal ``groups``, which ascend, encode one column.
    """
    first, own = group_equal_rows(rows), np.arange(rows.shape[0])
    n_equal = int(np.count_nonzero(first != own))
    if not n_equal or _repeat_by_chance(rows, groups, len(own) - n_equal):
        return own
    # Columns that agree, such as party votes, make equal rows likelier than their values alone
    # suggest. Rows that are almost equal are then about as usual.
    quarters = np.unique(groups, return_inverse=True)[1] % 4
    without = (group_equal_rows(rows[:, quarters != quarter]) for quarter in np.unique(quarters))
    if quarters.any() and all(np.count_nonzero(each != own) > 1.25 * n_equal for each in without):
        return own
    sizes = np.bincount(first)
    most = max(_COMMON_TIMES * np.median(sizes[sizes > 0]), _COMMON_SHARE * len(own))
    return np.where(sizes[first] > most, own, first)


def first_remeasured(rows: Rows, target: Target, pool: ThreadPool) -> Array | None:
    """Return, for each row, the first of its nearest rows that has exactly its target.

    Near rows of one class are usual, but near rows with one number are noisy copies of a record.
    The result is None unless many rows have such a neighbour, and farther rows seldom match.
    """
    own = np.arange(rows.shape[0])
    count = min(_AROUND, len(own) // 4)
    if target.has_classes or count < 4:
        return None

    def matches(some: Array) -> tuple[Array, Array]:
        [(_, found)] = search(
            rows[some], rows, [NeighbourRequest(count, spans_excluding(some, len(own)))], pool
        )
        return target.values[found] == target.values[some, None], found

    probes = own[sample_rows(len(own), _REMEASURED_PROBES)]
    is_equal, found = matches(probes)
    first = group_equal_rows(rows)
    # Equal rows are no sign of it, since few values make them by chance.
    is_copy = is_equal[:, 0] & (first[found[:, 0]] != first[probes])
    if is_copy.mean() - is_equal[:, -count // 4 :].mean() < _REMEASURED_SHARE:
        return None
    is_equal, found = matches(own)
    is_copy = np.logical_and.accumulate(is_equal, axis=1)
    return group_connected_rows(len(own), is_copy.nonzero()[0], found[is_copy])


def undisputed(twins: Array, values: Array) -> Array:
    """Without the ties among any twins whose targets differ."""
    return np.where(np.isin(twins, twins[values[twins] != values]), np.arange(len(twins)), twins)


def first_with_same_target(twins: Array, values: Array) -> Array:
    return first_occurrences(twins * len(twins) + np.unique(values, return_inverse=True)[1])


def find_stamped_twins(rows: Rows, levels: Encoding, target: Target) -> tuple[Array, Array]:
    """Return `find_duplicates`, and any columns in which they differ, such as a timestamp.

    ``rows`` are the values under the encoding ``levels``.
    """
    groups = levels.groups
    twins = find_duplicates(rows, groups)
    stamps = _differing_columns(rows, groups, twins, target)
    if not len(stamps):
        return twins, stamps
    others = ~np.isin(groups, stamps)
    found = find_duplicates(rows[:, others], groups[others])
    are_many = len(np.unique(twins)) - len(np.unique(found)) >= MANY_REPEATS * len(twins)
    if are_many and _are_irrelevant(stamps, rows, levels, found, target):
        return found, stamps
    return twins, stamps[:0]


def _differing_columns(rows: Rows, groups: Array, twins: Array, target: Target) -> Array:
    """Return the few columns in which rows mostly differ from their best match of equal target."""
    columns = np.unique(groups)
    n_rows = rows.shape[0]
    if sparse.issparse(rows) or not 2 < len(columns) <= _MOST_COLUMNS:
        return columns[:0]
    starts = groups.searchsorted(columns)
    matches = []
    for probe in range(0, n_rows, 1 + n_rows // _PROBES):
        others = (target.values == target.values[probe]) & (twins != twins[probe])
        if others.any():
            differs = np.logical_or.reduceat(rows[others] != rows[probe], starts, axis=1)
            matches.append(differs[differs.sum(axis=1).argmin()])
    # Only a part of the rows may have been copied.
    best = sorted(matches, key=np.sum)[: 1 + len(matches) // 4]
    differing = columns[np.mean(best, axis=0) > 0.5] if best else columns[:0]
    return differing if len(differing) <= len(columns) / 3 else columns[:0]


def _are_irrelevant(
    columns: Array, rows: Array, levels: Encoding, twins: Array, target: Target
) -> bool:
    """Tell whether these columns say nothing of the target among rows that are otherwise equal.

    Such rows can have different targets by nature. But most copies share theirs, and where they do
    not, a column that only tells copies apart has no effect.
    """
    shuffled = np.random.default_rng(0).permutation(target.values)
    n_disputes, n_by_chance = (
        len(np.unique(first_with_same_target(twins, values))) - len(np.unique(twins))
        for values in (target.values, shuffled)
    )
    if not n_disputes or n_disputes > n_by_chance / 3:
        return not n_disputes
    outputs = target.coarse().outputs
    groups = Clusters.of(twins)
    within = outputs - (groups.indicator_matrix @ outputs / groups.sizes[:, None])[groups.codes]
    basis = fit_basis(rows[:, np.isin(levels.groups, columns)], levels.keep(columns), 1)
    p_values = p_values_alone(basis, np.arange(len(twins)), within)
    return bool(p_values.min() * len(p_values) > _EFFECT_LEVEL)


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
