"""Which rows give each other away, so that a fold or a split must keep them on one side."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.notes import warn
from farmetric._core.wording import quote_list
from farmetric.data.tables import Encoding, Table
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.duplicates import (
    MANY_REPEATS,
    find_stamped_twins,
    first_remeasured,
    first_with_same_target,
)
from farmetric.predictor.targets import Target
from farmetric.search.duplicates import (
    first_occurrences,
    group_connected_rows,
    group_near_duplicates,
)

# Fewer different ids are more likely kinds of row than subjects, and are too few to split.
_FEWEST_IDS = 8
# The correlation of one row's target with the next one's that marks runs, if it is not chance.
_RUNS = 0.2


@dataclass(frozen=True, eq=False)
class GivenRowInfo:
    """What the caller said of the rows: codes of their groups, their ranks in time, their names."""

    groups: Array | None = None
    times: Array | None = None
    ids: pd.Index | None = None
    # Whether an earlier fit found the weights to be counts of cases.
    has_counts: bool = False

    def take(self, rows: Array) -> "GivenRowInfo":
        groups, times, ids = (
            None if x is None else x[rows] for x in (self.groups, self.times, self.ids)
        )
        return GivenRowInfo(groups, times, ids, self.has_counts)


@dataclass(frozen=True, eq=False)
class RowGroups:
    """For each row, the first of its family, and the first of its copies, which share its target.

    Each of the ``findings`` says in words what ties many rows.
    """

    groups: Array
    originals: Array
    findings: list[str]


def find_row_groups(
    table: Table, encoding: Encoding, target: Target, given: GivenRowInfo, pool: ThreadPool
) -> RowGroups:
    """Tie duplicates, and the rows of one group. Without groups or times, those of one id too."""
    levels, own, findings = encoding.with_levels(), np.arange(table.n_rows), []
    values = levels.encode(cells := levels.cells(table))
    twins, stamps = find_stamped_twins(values, levels, target)

    def tell(before: Array, after: Array, what: str) -> None:
        if (share := 1 - len(np.unique(after)) / len(np.unique(before))) >= MANY_REPEATS:
            findings.append(f"{share:.0%} of the rows {what}")

    but = f" but for {quote_list([table.names[i] for i in stamps])}" if len(stamps) else ""
    tell(own, twins, f"are copies of others{but}")
    if len(encoding.sources) > 2:
        inputs = encoding.encode(cells, levels, values)
        near = group_near_duplicates(inputs, pool)
        if near is None and len(np.unique(twins)) > (1 - MANY_REPEATS) * len(twins):
            near = first_remeasured(inputs, target, pool)
        if near is not None:
            tell(twins, near := _tied([twins, near]), "nearly equal another row")
            twins = near
    for known in given.groups, given.times:
        # An equal row of another group or time is what a new row will be too.
        twins = twins if known is None else first_occurrences(twins * (known.max() + 1) + known)
    links = [twins]
    if given.groups is not None:
        links.append(given.groups)
    elif given.times is None:
        if (same := _same_id(given.ids)) is not None:
            tell(twins, _tied([twins, same]), "repeat another row's id")
            links.append(same)
        if len(np.unique(_tied(links))) < _FEWEST_IDS:
            return RowGroups(own, own, [])
    return RowGroups(_tied(links), first_with_same_target(twins, target.values), findings)


def _tied(links: list[Array]) -> Array:
    """For each row, the first of those that share one of its codes, directly or through others."""
    own = np.arange(len(links[0]))
    return group_connected_rows(
        len(own), np.tile(own, len(links)), np.hstack([*map(first_occurrences, links)])
    )


def _same_id(ids: pd.Index | None) -> Array | None:
    """An index without a name repeats where frames were stacked, and names nothing."""
    if ids is None or ids.name is None:
        return None
    places, distinct = pd.factorize(ids)
    return own_where_missing(places) if len(distinct) >= _FEWEST_IDS else None


def warn_of_runs(target: Target) -> None:
    """Warn if rows that follow each other in the table have similar targets.

    A new row does not say where in that order it lies, so no calibration can allow for it.
    """
    count = len(target.values)
    # A table that is sorted by its target says nothing about time.
    if target.is_sorted(np.arange(count)):
        return
    if _correlation(target.coarse().outputs) > max(_RUNS, 4 / count**0.5):
        warn(
            "Rows that follow each other in the table have similar targets, and no column tells "
            "their time. If that is an order in time, later rows will be missed by more than these "
            "scores say: use --time row (in Python, time=)."
        )


def own_where_missing(codes: Array) -> Array:
    """Codes from 0, in which a row without a value belongs with no other."""
    return np.unique(np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]


def _correlation(outputs: Array) -> float:
    centred = outputs - outputs.mean(axis=0)
    return float(np.vdot(centred[1:], centred[:-1]) / (np.vdot(centred, centred) or 1))
