"""Group the rows that would leak each other's target, so that a split keeps them on one side.

Duplicates, near-duplicates, the caller's groups and repeated ids all link rows. A group is a
connected component of those links.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import ForPrograms, Message, Option
from farmetric._core.notes import warn
from farmetric._core.wording import quote_list
from farmetric.data.tables import Encoding, Table
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.duplicates import (
    NOTABLE_DUPLICATE_SHARE,
    count_groups,
    find_noisy_copies,
    subdivide,
)
from farmetric.predictor.fitting.rows.stamps import StampedDuplicateFinder
from farmetric.predictor.targets import Target
from farmetric.search.duplicates import (
    first_occurrences,
    group_connected_rows,
    group_near_duplicates,
)

ROW_ORDER_WARNING = (
    "Consecutive rows have similar targets (autocorrelation), and there is no time column. If the "
    "rows are in time order, errors on later rows will be larger than these scores suggest"
)


@dataclass(frozen=True, eq=False)
class GivenRowInfo:
    """This holds what the caller said about the rows, apart from their cells and targets.

    Attributes
    ----------
    groups : ndarray of shape (n_rows,) or None
        The code of each row's group.
    times : ndarray of shape (n_rows,) or None
        Each row's rank in time.
    ids : Index or None
        Each row's id.
    has_counts : bool
        Whether an earlier fit found the weights to be counts of cases.
    """

    groups: Array | None = None
    times: Array | None = None
    ids: pd.Index | None = None
    has_counts: bool = False

    def take(self, rows: Array) -> "GivenRowInfo":
        """Return the information on the rows at these positions."""
        return GivenRowInfo(
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
            ids=None if self.ids is None else self.ids[rows],
            has_counts=self.has_counts,
        )

    def subdivide(self, duplicates: Array) -> Array:
        """Return the grouping of the duplicates that also share their given group and time.

        An equal row of another group or time is no leak, since new rows will have those too.
        """
        for codes in (self.groups, self.times):
            if codes is not None:
                duplicates = subdivide(duplicates, codes)
        return duplicates


@dataclass(frozen=True, eq=False)
class RowGroups:
    """This says which rows of a table depend on each other.

    Attributes
    ----------
    groups : ndarray of shape (n_rows,)
        For each row, the position of the first row of its group.
    copy_groups : ndarray of shape (n_rows,)
        Like ``groups``, but duplicates are linked only if they are *copies*, with the same target.
    duplicates : ndarray of shape (n_rows,)
        For each row, the position of the first of its duplicates.
    originals : ndarray of shape (n_rows,)
        For each row, the position of the first of its copies with the same predictive stamps.
    disagreement : float
        Among the rows that duplicate an earlier row, the share that are not copies of any.
    findings : list of str
        A clause for the user about each kind of link that joins many rows.
    """

    groups: Array
    copy_groups: Array
    duplicates: Array
    originals: Array
    disagreement: float
    findings: list[str]

    @property
    def set_sizes(self) -> Array:
        """Return, for each row, the number of rows in its set of duplicates."""
        return np.bincount(self.duplicates)[self.duplicates]

    @property
    def effective_set_sizes(self) -> Array:
        """Return, for each row, how many separate observations its set of duplicates counts as.

        That is 1 if the table's duplicates are all copies, and the set's size if none are. Counting
        each set's own distinct targets instead would favour the sets that hold a rare class.
        """
        return np.asarray(1 + self.disagreement * (self.set_sizes - 1))


def find_row_groups(
    table: Table,
    encoding: Encoding,
    target: Target,
    given: GivenRowInfo,
    pool: ThreadPool,
    *,
    min_groups: int = 8,
) -> RowGroups:
    """Group the duplicates, together with the rows of each given group.

    If the caller gave neither groups nor times, rows that share an id are grouped too. Fewer than
    ``min_groups`` ids or groups are then ignored: they are more likely categories than subjects,
    and are too few to split.
    """
    duplicates, predictive_codes, findings = _find_all_duplicates(table, encoding, target, pool)
    duplicates = given.subdivide(duplicates)
    subject_links = []
    if given.groups is not None:
        subject_links.append(given.groups)
    elif given.times is None:
        id_codes = _id_codes(given.ids, min_groups)
        if id_codes is not None:
            subject_links.append(id_codes)
            merged = _merge([duplicates, id_codes])
            findings += _describe_merge(duplicates, merged, "repeat another row's id")
        if count_groups(_merge([duplicates, *subject_links])) < min_groups:
            ungrouped = np.arange(table.n_rows)
            return RowGroups(ungrouped, ungrouped, ungrouped, ungrouped, 0.0, findings=[])

    copies = subdivide(duplicates, target.values)
    n_sets = count_groups(duplicates)
    return RowGroups(
        groups=_merge([duplicates, *subject_links]),
        copy_groups=_merge([copies, *subject_links]),
        duplicates=duplicates,
        originals=subdivide(copies, predictive_codes),
        disagreement=(count_groups(copies) - n_sets) / max(table.n_rows - n_sets, 1),
        findings=findings,
    )


def _find_all_duplicates(
    table: Table, encoding: Encoding, target: Target, pool: ThreadPool
) -> tuple[Array, Array, list[str]]:
    """Find exact, stamped and near-duplicates.

    Return their grouping, the `StampedDuplicates.predictive_codes`, and the findings about them.
    """
    value_encoding = encoding.with_levels()
    cells = value_encoding.cells(table)
    values = value_encoding.encode(cells)
    finder = StampedDuplicateFinder()
    duplicates, stamps, predictive_codes = finder.find(values, value_encoding, target)
    description = "are duplicates"
    if len(stamps):
        description += f" except for {quote_list([table.names[position] for position in stamps])}"
    findings = _describe_merge(np.arange(table.n_rows), duplicates, description)
    if len(encoding.sources) <= 2:
        return duplicates, predictive_codes, findings

    inputs = encoding.encode(cells, value_encoding, values)
    near_duplicates = _find_near_duplicates(inputs, duplicates, target, pool)
    if near_duplicates is None:
        return duplicates, predictive_codes, findings
    merged = _merge([duplicates, near_duplicates])
    findings += _describe_merge(duplicates, merged, "are near-duplicates")
    return merged, predictive_codes, findings


def _find_near_duplicates(
    inputs: Rows, duplicates: Array, target: Target, pool: ThreadPool
) -> Array | None:
    """Group rows by a jump in their distances. Failing that, look for noisy copies."""
    near_duplicates = group_near_duplicates(inputs, pool)
    if near_duplicates is not None:
        return near_duplicates
    has_few_duplicates = count_groups(duplicates) > (1 - NOTABLE_DUPLICATE_SHARE) * len(duplicates)
    return find_noisy_copies(inputs, target, pool) if has_few_duplicates else None


def _describe_merge(before: Array, after: Array, description: str) -> list[str]:
    """Return one finding if ``after`` has notably fewer groups than ``before``, and else none."""
    share = 1 - count_groups(after) / count_groups(before)
    if share < NOTABLE_DUPLICATE_SHARE:
        return []
    return [f"{share:.0%} of the rows {description}"]


def _merge(links: list[Array]) -> Array:
    """Return the grouping that joins rows, transitively, if they share a code in any array."""
    n_rows = len(links[0])
    rows = np.tile(np.arange(n_rows), len(links))
    linked_rows = np.hstack([first_occurrences(codes) for codes in links])
    return group_connected_rows(n_rows, rows, linked_rows)


def _id_codes(ids: pd.Index | None, min_distinct: int) -> Array | None:
    """Return a code for each row's id, or None if the ids do not identify subjects."""
    # An unnamed index repeats where frames were concatenated, and identifies nothing.
    if ids is None or ids.name is None:
        return None
    codes, distinct = pd.factorize(ids)
    return separate_missing_codes(codes) if len(distinct) >= min_distinct else None


def separate_missing_codes(codes: Array) -> Array:
    """Renumber codes from 0, with a separate code for each missing (negative) one."""
    unique_negatives = -1 - np.arange(len(codes))
    _, renumbered = np.unique(np.where(codes < 0, unique_negatives, codes), return_inverse=True)
    return renumbered


def warn_if_autocorrelated(
    target: Target, *, min_correlation: float = 0.2, min_z: float = 4
) -> None:
    """Warn if consecutive rows of the table have similar targets.

    A new row does not say where in that order it lies, so no calibration can allow for it. The
    autocorrelation must exceed both ``min_correlation`` and ``min_z`` standard errors.
    """
    n_rows = len(target.values)
    # A table that is sorted by its target says nothing about time.
    if target.is_sorted(np.arange(n_rows)):
        return
    if _autocorrelation(target.coarse().outputs) > max(min_correlation, min_z / n_rows**0.5):
        message = Message(
            ROW_ORDER_WARNING,
            ": use ",
            Option("time", "row"),
            ForPrograms(" (in Python, time=)"),
            ".",
        )
        warn(message)


def _autocorrelation(outputs: Array) -> float:
    """Return the autocorrelation at lag 1, pooled over the outputs."""
    centred = outputs - outputs.mean(axis=0)
    return float(np.vdot(centred[1:], centred[:-1]) / (np.vdot(centred, centred) or 1))
