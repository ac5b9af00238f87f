"""Find duplicate rows, which must not validate or score each other.

Across a split, a copy is its original's nearest neighbour under any metric, so every model would
look perfect. But where the columns have few values, new rows equal old ones too. There, equal rows
are independent observations, and are not treated as duplicates.

A *grouping* is an array that holds, for each row, the position of the first row of its group.
``input_columns`` holds, for each encoded input, the column that it came from, in ascending order.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables import Encoding
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.design_effect import Clusters
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.selection.association import marginal_p_values
from farmetric.predictor.parts.effects.basis import fit_basis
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
    group's size and over ``common_share`` of all the rows. Its rows are not duplicates.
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
    return np.where(group_sizes[duplicates] > max_size, ungrouped, duplicates)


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


def subdivide_by_target(duplicates: Array, y: Array) -> Array:
    """Return the grouping of the rows that share both their group and their target."""
    _, target_codes = np.unique(y, return_inverse=True)
    return first_occurrences(duplicates * len(duplicates) + target_codes)


@dataclass(frozen=True)
class StampedDuplicateFinder:
    """This finds copies that differ only in *stamp* columns, such as the time of an export.

    Attributes
    ----------
    n_probes : int
        About this many rows are compared with their best match, to see which columns differ.
    max_columns : int
        A wider table is not searched for stamps.
    significance : float
        A column that affects the target at this level is not a stamp.
    """

    n_probes: int = 40
    max_columns: int = 200
    significance: float = 0.001

    def find(self, values: Rows, value_encoding: Encoding, target: Target) -> tuple[Array, Array]:
        """Return the grouping of the duplicates, and the positions of any stamp columns."""
        columns = value_encoding.groups
        exact = find_duplicates(values, columns)
        stamps = self._candidate_stamps(values, columns, exact, target)
        if not len(stamps):
            return exact, stamps
        is_compared = ~np.isin(columns, stamps)
        stamped = find_duplicates(values[:, is_compared], columns[is_compared])
        n_further = count_groups(exact) - count_groups(stamped)
        are_many = n_further >= NOTABLE_DUPLICATE_SHARE * len(exact)
        if are_many and self._have_no_effect(stamps, values, value_encoding, stamped, target):
            return stamped, stamps
        return exact, stamps[:0]

    def _candidate_stamps(
        self, values: Rows, input_columns: Array, duplicates: Array, target: Target
    ) -> Array:
        """Return the columns in which rows mostly differ from their best match of equal target.

        There are no candidates if that is true of more than a third of the columns.
        """
        columns = np.unique(input_columns)
        no_columns = columns[:0]
        if sparse.issparse(values) or not 2 < len(columns) <= self.max_columns:
            return no_columns
        n_rows = values.shape[0]
        starts = input_columns.searchsorted(columns)
        differences = []
        for probe in range(0, n_rows, 1 + n_rows // self.n_probes):
            is_match = (target.values == target.values[probe]) & (duplicates != duplicates[probe])
            if is_match.any():
                differs = np.logical_or.reduceat(values[is_match] != values[probe], starts, axis=1)
                differences.append(differs[differs.sum(axis=1).argmin()])
        if not differences:
            return no_columns
        # Only some of the rows may have been copied, so only the closest quarter of matches count.
        closest = sorted(differences, key=np.sum)[: 1 + len(differences) // 4]
        candidates = columns[np.mean(closest, axis=0) > 0.5]
        return candidates if len(candidates) <= len(columns) / 3 else no_columns

    def _have_no_effect(
        self,
        stamps: Array,
        values: Array,
        value_encoding: Encoding,
        duplicates: Array,
        target: Target,
    ) -> bool:
        """Tell whether the stamps say nothing about the target among otherwise equal rows.

        Such rows can have different targets by nature. But most copies share theirs, and where they
        do not, a true stamp does not explain the difference.
        """

        def count_conflicts(y: Array) -> int:
            return count_groups(subdivide_by_target(duplicates, y)) - count_groups(duplicates)

        n_conflicts = count_conflicts(target.values)
        if not n_conflicts:
            return True
        n_by_chance = count_conflicts(np.random.default_rng(0).permutation(target.values))
        if n_conflicts > n_by_chance / 3:
            return False

        outputs = target.coarse().outputs
        clusters = Clusters.of(duplicates)
        cluster_means = clusters.indicator_matrix @ outputs / clusters.sizes[:, None]
        deviations = outputs - cluster_means[clusters.codes]
        stamp_values = values[:, np.isin(value_encoding.groups, stamps)]
        basis = fit_basis(stamp_values, value_encoding.keep(stamps), 1)
        p_values = marginal_p_values(basis, np.arange(len(duplicates)), deviations)
        bonferroni_p_value = p_values.min() * len(p_values)
        return bool(bonferroni_p_value > self.significance)
