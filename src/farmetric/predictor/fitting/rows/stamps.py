"""Find the copies of a row that differ only in *stamps*: columns such as the time of an export.

`duplicates` defines a *grouping* and ``input_columns``.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables import Encoding
from farmetric.numerics.design_effect import Clusters
from farmetric.predictor.fitting.rows.duplicates import (
    NOTABLE_DUPLICATE_SHARE,
    count_groups,
    find_duplicates,
    subdivide,
)
from farmetric.predictor.fitting.selection.association import marginal_p_values
from farmetric.predictor.parts.effects.basis import fit_basis
from farmetric.predictor.targets import Target
from farmetric.search.duplicates import group_equal_rows


class StampedDuplicates(NamedTuple):
    """These rows are equal except for their stamps.

    Attributes
    ----------
    grouping : ndarray of shape (n_rows,)
    stamps : ndarray
        The positions of the stamp columns, if there are any.
    predictive_codes : ndarray of shape (n_rows,)
        Rows with different codes must not be merged. Where many of the grouped rows disagree, they
        may be distinct cases, such as two computers that differ only in price. Rows then share a
        code only if they agree in every stamp that predicts the target.
    """

    grouping: Array
    stamps: Array
    predictive_codes: Array


class _StampColumns(NamedTuple):
    """These are the encoded ``values`` of the stamp columns alone, and their ``encoding``."""

    values: Array
    encoding: Encoding

    def adjusted_p_values(self, rows: Array, outputs: Array) -> Array:
        """Return the Bonferroni-adjusted p-value of each column's effect on these rows' outputs."""
        basis = fit_basis(self.values[rows], self.encoding, 1)
        p_values = marginal_p_values(basis, np.arange(len(rows)), outputs)
        return p_values * len(p_values)


@dataclass(frozen=True)
class StampedDuplicateFinder:
    """This finds the stamp columns, and the rows that are equal in all the others.

    Attributes
    ----------
    n_probes : int
        About this many rows are compared with their best match, to see which columns differ.
    max_columns : int
        A wider table is not searched for stamps.
    significance : float
        The level of the tests of a column's effect on the target.
    join_conflicts, max_conflicts : float
        A *conflict* is a further target among otherwise equal rows. Up to the first share of the
        conflicts that chance would give, the rows are taken for the copies that a join makes.
        Above the second, they are not duplicates at all.
    """

    n_probes: int = 40
    max_columns: int = 200
    significance: float = 0.001
    join_conflicts: float = 0.1
    max_conflicts: float = 1 / 3

    def find(self, values: Rows, value_encoding: Encoding, target: Target) -> StampedDuplicates:
        """Return the rows that are equal except for any stamps."""
        columns = value_encoding.groups
        exact = find_duplicates(values, columns)
        without_stamps = StampedDuplicates(exact, columns[:0], np.zeros_like(exact))
        stamps = self._candidate_stamps(values, columns, exact, target)
        if not len(stamps):
            return without_stamps
        is_compared = ~np.isin(columns, stamps)
        stamped = find_duplicates(values[:, is_compared], columns[is_compared])
        n_further = count_groups(exact) - count_groups(stamped)
        if n_further < NOTABLE_DUPLICATE_SHARE * len(exact):
            return without_stamps

        conflicts = _relative_conflicts(stamped, target)
        if conflicts > self.max_conflicts:
            return without_stamps
        stamp_columns = _StampColumns(values[:, ~is_compared], value_encoding.keep(stamps))
        if conflicts and self._explain_conflicts(stamp_columns, stamped, target):
            return without_stamps
        if conflicts <= self.join_conflicts:
            return StampedDuplicates(stamped, stamps, np.zeros_like(exact))
        codes = self._predictive_codes(stamp_columns, stamped, target)
        return StampedDuplicates(stamped, stamps, codes)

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

    def _explain_conflicts(self, columns: _StampColumns, duplicates: Array, target: Target) -> bool:
        """Tell whether the stamps have an effect on the target among otherwise equal rows."""
        outputs = target.coarse().outputs
        clusters = Clusters.of(duplicates)
        cluster_means = clusters.indicator_matrix @ outputs / clusters.sizes[:, None]
        deviations = outputs - cluster_means[clusters.codes]
        p_values = columns.adjusted_p_values(np.arange(len(duplicates)), deviations)
        return bool(p_values.min() <= self.significance)

    def _predictive_codes(self, columns: _StampColumns, duplicates: Array, target: Target) -> Array:
        """Return a code for each row's values in the stamps that predict the target.

        A stamp has no effect within a group of duplicates, but it can have one between the groups.
        """
        # One row of each group gives an independent sample.
        rows = np.unique(duplicates)
        p_values = columns.adjusted_p_values(rows, target.coarse().outputs[rows])
        predictive = columns.encoding.sources[p_values <= self.significance]
        if not len(predictive):
            return np.zeros_like(duplicates)
        return group_equal_rows(columns.values[:, np.isin(columns.encoding.groups, predictive)])


def _relative_conflicts(duplicates: Array, target: Target) -> float:
    """Return the conflicts among the duplicates, as a share of those with shuffled targets."""
    n_groups = count_groups(duplicates)
    shuffled = np.random.default_rng(0).permutation(target.values)
    n_conflicts = count_groups(subdivide(duplicates, target.values)) - n_groups
    n_by_chance = count_groups(subdivide(duplicates, shuffled)) - n_groups
    return n_conflicts / max(n_by_chance, 1)
