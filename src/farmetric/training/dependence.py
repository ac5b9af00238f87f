"""Which rows give each other away, so that a fold or a split must keep them on one side."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from farmetric.arrays import Array
from farmetric.model.targets import Target
from farmetric.notes import warn
from farmetric.objective.copies import first_linked, first_near, first_same
from farmetric.search.threads import Threads
from farmetric.tables import Encoding, Schema, Table
from farmetric.tables.cells import read_numbers
from farmetric.tables.identifiers import has_id_name
from farmetric.training.copies import MANY_REPEATS, find_stamped_twins, first_with_same_target
from farmetric.wording import quote, quoted

# Fewer different ids are more likely kinds of row than subjects, and are too few to split.
_FEWEST_IDS = 8
# The share of the target's variance that a subject must explain to be held out whole.
_SETTLED = 0.9
# A column with no id's name needs so many values before they look like subjects.
_FEWEST_UNNAMED = 30
# The correlation of one row's target with the next one's that marks runs, if it is not chance.
_RUNS = 0.2
_MOST_COLUMNS = 200

GROUP_OPTION = "--group COLUMN (in Python, groups=)"
TIME_OPTION = "--time COLUMN, or --time row for the order of the file (in Python, time=)"


@dataclass(frozen=True, eq=False)
class Given:
    """What the caller said of the rows: codes of their groups, their ranks in time, their names."""

    groups: Array | None = None
    times: Array | None = None
    ids: pd.Index | None = None

    def take(self, rows: Array) -> "Given":
        groups, times, ids = (
            None if x is None else x[rows] for x in (self.groups, self.times, self.ids)
        )
        return Given(groups, times, ids)


@dataclass(frozen=True, eq=False)
class Families:
    """For each row, the first of its family, and the first of its copies, which share its target.

    Each of the ``findings`` says in words what ties many rows. ``subjects`` are the positions of
    the columns that do.
    """

    families: Array
    originals: Array
    findings: list[str]
    subjects: list[int]


def find_families(
    table: Table, schema: Schema, encoding: Encoding, target: Target, given: Given, pool: Threads
) -> Families:
    """Subjects are guessed only where neither groups nor times are given."""
    levels, own, findings = encoding.with_levels(), np.arange(table.n_rows), []
    values = levels.encode(cells := levels.cells(table))
    twins, stamps = find_stamped_twins(values, levels.groups, target)

    def tell(before: Array, after: Array, what: str) -> None:
        if (share := 1 - len(np.unique(after)) / len(np.unique(before))) >= MANY_REPEATS:
            findings.append(f"{share:.0%} of the rows {what}")

    but = f" but for {quoted([table.names[i] for i in stamps])}" if len(stamps) else ""
    tell(own, twins, f"are copies of others{but}")
    if len(encoding.sources) > 2:
        near = first_near(encoding.encode(cells, levels, values), pool)
        if near is not None:
            tell(twins, near := _tied([twins, near]), "nearly equal another row")
            twins = near
    for known in given.groups, given.times:
        # An equal row of another group or time is what a new row will be too.
        twins = twins if known is None else first_same(twins * (known.max() + 1) + known)
    links, subjects = [twins], {}
    if given.groups is not None:
        links.append(given.groups)
    elif given.times is None:
        subjects = _subjects(table, schema, target, findings)
        links += subjects.values()
        if (same := _same_id(given.ids)) is not None:
            tell(twins, _tied([twins, same]), "repeat another row's id")
            links.append(same)
        if len(np.unique(_tied(links))) < _FEWEST_IDS:
            return Families(own, own, [], [])
    return Families(
        _tied(links), first_with_same_target(twins, target.values), findings, list(subjects)
    )


def _tied(links: list[Array]) -> Array:
    """For each row, the first of those that share one of its codes, directly or through others."""
    own = np.arange(len(links[0]))
    return first_linked(len(own), np.tile(own, len(links)), np.hstack([*map(first_same, links)]))


def _same_id(ids: pd.Index | None) -> Array | None:
    """An index without a name repeats where frames were stacked, and names nothing."""
    if ids is None or ids.name is None:
        return None
    places, distinct = pd.factorize(ids)
    return _own_where_missing(places) if len(distinct) >= _FEWEST_IDS else None


def _subjects(
    table: Table, schema: Schema, target: Target, findings: list[str]
) -> dict[int, Array]:
    """By position, codes of the columns that are named like ids, and that settle the target."""
    found = {}
    for position, codes, is_settled in _repeating(table, schema, target, named_only=True):
        if is_settled:
            found[position] = codes
            findings.append(
                f"Rows with the same {quote(table.names[position])} share their target. If it "
                f"names subjects, say so with {GROUP_OPTION}"
            )
    return found


def warn_of_subjects(table: Table, schema: Schema, target: Target) -> None:
    """Of the columns that may name subjects, where that is too unsure to act on."""
    outputs = target.coarse().outputs
    for position, codes, is_settled in _repeating(table, schema, target, named_only=False):
        name = table.names[position]
        # A settled one with an id's name is held out whole already.
        is_unsure = is_settled != has_id_name(name)
        if is_unsure and not (is_settled and _is_smooth(table, schema, position, outputs, codes)):
            warn(
                f"Values of {quote(name)} repeat. If they name subjects, such as patients, and new "
                f"rows will be of other subjects, the score is too good: use {GROUP_OPTION}."
            )


def _repeating(
    table: Table, schema: Schema, target: Target, named_only: bool
) -> list[tuple[int, Array, bool]]:
    """The columns of many values that recur: each one's codes, and if it settles the target."""
    found, outputs = [], target.coarse().outputs
    for position in [] if table.is_sparse else schema.used.tolist():
        if schema.kinds[position] in ("text", "vector"):
            continue
        name = table.names[position]
        is_named = has_id_name(name)
        if not is_named and (
            named_only or len(table.names) > _MOST_COLUMNS or position in schema.leaks
        ):
            continue
        codes = _own_where_missing(pd.factorize(table.column(position))[0])
        sizes = np.bincount(codes)
        spare = len(codes) - len(sizes)
        fewest = _FEWEST_IDS if is_named else _FEWEST_UNNAMED
        if len(sizes) < fewest or spare < MANY_REPEATS * len(codes):
            continue
        members = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
        within = np.sum((outputs - (members @ outputs / sizes[:, None])[codes]) ** 2) / spare
        found.append((position, codes, within < (1 - _SETTLED) * outputs.var(axis=0).sum()))
    return found


def _is_smooth(table: Table, schema: Schema, position: int, outputs: Array, codes: Array) -> bool:
    """Whether near values of a number have like targets, as an id's do not."""
    if schema.kinds[position] == "category":
        return False
    firsts = np.unique(codes, return_index=True)[1]
    values = read_numbers(table.column(position), schema.kinds[position])[0][firsts]
    return _correlation(outputs[firsts[np.argsort(values)]]) > 0.5


def warn_of_runs(table: Table, schema: Schema, target: Target, by_position: bool) -> None:
    """Say so if rows that follow each other, by a date or in the file, have like targets."""
    outputs = target.coarse().outputs
    dates = [i for i, kind in enumerate(schema.kinds) if kind == "date"]
    orders: dict[str, Array] = {
        f"by {quote(table.names[i])}": read_numbers(table.column(i), "date")[0] for i in dates
    }
    orders |= {"in the table": np.arange(table.n_rows)} if by_position else {}
    for how, times in orders.items():
        # Ties are shuffled, or a date with few values would show the order of the file.
        order = np.lexsort([np.random.default_rng(0).random(len(times)), times])
        # A table that is sorted by its target says nothing about time.
        if target.is_sorted(order) and how == "in the table":
            continue
        if _correlation(outputs[order]) > max(_RUNS, 4 / len(order) ** 0.5):
            warn(
                f"Rows that follow each other {how} have similar targets. If that is an order in "
                f"time, later rows will be missed by more than shuffled ones, and more often "
                f"fall outside their ranges: use {TIME_OPTION}."
            )
            return


def _own_where_missing(codes: Array) -> Array:
    """Codes from 0, in which a row without a value belongs with no other."""
    return np.unique(np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]


def _correlation(outputs: Array) -> float:
    centred = outputs - outputs.mean(axis=0)
    return float(np.vdot(centred[1:], centred[:-1]) / (np.vdot(centred, centred) or 1))
