"""Find duplicate rows, which must not validate or score each other.

Across a split, a copy is its original's nearest neighbour under any metric, so every model would
look perfect. But where the columns have few values, new rows equal old ones too. There, equal rows
are independent observations, and are not treated as duplicates.

A *grouping* is an array that holds, for each row, the position of the first row of its group.
``input_columns`` holds, for each encoded input, the column that it came from, in ascending order.
"""

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.targets import Target
from farmetric.search.duplicates import (
    first_occurrences,
    group_connected_rows,
    group_equal_rows,
    group_near_duplicates,
)
from farmetric.search.exact import NeighbourRequest, search, spans_excluding

# From this share of duplicate rows, a grouped split differs noticeably from a plain one.
NOTABLE_DUPLICATE_SHARE = 0.1


def count_groups(grouping: Array) -> int:
    """Return the number of distinct groups."""
    return len(np.unique(grouping))


def distinct_rows(
    rows: Rows, y: Array, input_columns: Array, *, min_duplicate_share: float = 0.15
) -> Array:
    """Return the ascending positions of the rows that the search for a penalty should use.

    Duplicates are dropped only if they are more than ``min_duplicate_share`` of the rows. Fewer
    flatter all of `FARMCV`'s penalties a little, and stay in its folds.
    """
    duplicates = group_near_duplicates(rows)
    if duplicates is None:
        duplicates = find_duplicates(rows, input_columns)
    originals = np.unique(dissolve_conflicting_groups(duplicates, y))
    if len(originals) < (1 - min_duplicate_share) * len(duplicates):
        return originals
    return np.arange(len(duplicates))


def find_duplicates(
    rows: Rows, input_columns: Array, *, common_ratio: int = 10, common_share: float = 0.01
) -> Array:
    """Return the grouping of equal rows, except where chance explains that they are equal.

    A group is a common case, such as a blank form, if it has over ``common_ratio`` times the median
    group's size and over ``common_share`` of all the rows. Its rows are not duplicates, unless most
    other rows have duplicates too, as after a join in which a few keys have many matches.
    """
    ungrouped = np.arange(rows.shape[0])
    duplicates = group_equal_rows(rows)
    n_repeats = _count_repeats(duplicates)
    if (
        not n_repeats
        or _are_often_equal_by_chance(rows, input_columns, len(ungrouped) - n_repeats)
        or _are_often_nearly_equal(rows, input_columns, n_repeats)
    ):
        return ungrouped
    group_sizes = np.bincount(duplicates)
    median_size = np.median(group_sizes[group_sizes > 0])
    max_size = max(common_ratio * median_size, common_share * len(ungrouped))
    sizes = group_sizes[duplicates]
    is_common = sizes > max_size
    if np.median(sizes[~is_common]) > 1:
        return duplicates
    return np.where(is_common, ungrouped, duplicates)


def _count_repeats(grouping: Array) -> int:
    """Return the number of rows that are not the first of their group."""
    return int(np.count_nonzero(grouping != np.arange(len(grouping))))


def _are_often_equal_by_chance(
    rows: Rows, input_columns: Array, n_distinct: int, *, min_matches: float = 0.1
) -> bool:
    """Tell whether, with independent columns, a row would equal ``min_matches`` others or more."""
    n_rows = rows.shape[0]
    rng = np.random.default_rng(0)
    if sparse.issparse(rows):
        rows = rows.tocsc()
    expected_matches = float(n_distinct)
    column_starts = np.flatnonzero(np.diff(input_columns)) + 1
    for inputs in np.split(np.arange(len(input_columns)), column_starts):
        # A random projection of the column's inputs serves as a hash of its value.
        _, counts = np.unique(rows[:, inputs] @ rng.random(len(inputs)), return_counts=True)
        match_probability = float(counts @ (counts - 1)) / (n_rows * (n_rows - 1))
        expected_matches *= match_probability
        if expected_matches < min_matches:
            return False
    return True


def _are_often_nearly_equal(
    rows: Rows, input_columns: Array, n_repeats: int, *, min_growth: float = 1.25
) -> bool:
    """Tell whether omitting any quarter of the columns gives over ``min_growth`` times the repeats.

    Correlated columns, such as party votes, make equal rows likelier than independent ones would.
    Nearly equal rows are then about as common, which they are not among true copies.
    """
    _, column_numbers = np.unique(input_columns, return_inverse=True)
    quarters = column_numbers % 4
    if not quarters.any():
        return False
    return all(
        _count_repeats(group_equal_rows(rows[:, quarters != quarter])) > min_growth * n_repeats
        for quarter in np.unique(quarters)
    )


def find_noisy_copies(
    rows: Rows,
    target: Target,
    pool: ThreadPool,
    *,
    n_probes: int = 200,
    max_neighbours: int = 32,
    min_share: float = 1 / 3,
) -> Array | None:
    """Return the grouping that joins each row to its nearest rows with exactly its numeric target.

    Near rows of one class are usual, but near rows with one number are noisy copies of a record.
    About ``n_probes`` rows are tested first. The result is None unless the share of them that
    match their nearest row exceeds, by ``min_share``, the share that match their farther ones.
    """
    n_rows = rows.shape[0]
    all_rows = np.arange(n_rows)
    n_neighbours = min(max_neighbours, n_rows // 4)
    if target.has_classes or n_neighbours < 4:
        return None

    def compare_with_neighbours(queries: Array) -> tuple[Array, Array]:
        request = NeighbourRequest(n_neighbours, spans_excluding(queries, n_rows))
        [(_, neighbours)] = search(rows[queries], rows, [request], pool)
        return neighbours, target.values[neighbours] == target.values[queries, None]

    probes = all_rows[sample_rows(n_rows, n_probes)]
    neighbours, has_same_target = compare_with_neighbours(probes)
    # Equal rows are no sign of noisy copies, since columns of few values make them by chance.
    equal_rows = group_equal_rows(rows)
    differs_from_nearest = equal_rows[neighbours[:, 0]] != equal_rows[probes]
    nearest_share = (has_same_target[:, 0] & differs_from_nearest).mean()
    farthest_share = has_same_target[:, -n_neighbours // 4 :].mean()
    if nearest_share - farthest_share < min_share:
        return None

    neighbours, has_same_target = compare_with_neighbours(all_rows)
    is_copy = np.logical_and.accumulate(has_same_target, axis=1)
    return group_connected_rows(n_rows, is_copy.nonzero()[0], neighbours[is_copy])


def dissolve_conflicting_groups(duplicates: Array, y: Array) -> Array:
    """Return the grouping with every group dissolved whose rows do not all share their target."""
    conflicting_groups = duplicates[y[duplicates] != y]
    is_conflicting = np.isin(duplicates, conflicting_groups)
    return np.where(is_conflicting, np.arange(len(duplicates)), duplicates)


def subdivide(grouping: Array, keys: Array) -> Array:
    """Return the grouping of the rows that share both their group and their key, such as y."""
    _, codes = np.unique(keys, return_inverse=True)
    return first_occurrences(grouping * len(grouping) + codes)
