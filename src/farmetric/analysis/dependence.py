"""Signs that rows depend on each other, so that a shuffled split would flatter a score."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from farmetric.arrays import Array
from farmetric.model.targets import Target
from farmetric.notes import warn
from farmetric.objective.copies import first_equal
from farmetric.search.exact import Request, all_but, search
from farmetric.search.threads import Threads
from farmetric.tables import Encoding, Schema, Table
from farmetric.tables.cells import read_numbers
from farmetric.tables.identifiers import has_id_name
from farmetric.tables.matrix import sample_rows
from farmetric.training.copies import find_originals
from farmetric.wording import quote

# Fewer different ids are more likely kinds of row than subjects, and are too few to split.
FEWEST_IDS = 8
# From this share of repeats, a safe split differs noticeably from a plain one.
MANY_REPEATS = 0.1
# The share of the target's variance that a subject must explain to be held out whole.
_SETTLED = 0.9
# A column with no id's name needs so many values before they look like subjects.
_FEWEST_UNNAMED = 30
# The correlation of one row's target with the next one's that marks runs, if it is not chance.
_RUNS = 0.2
_MOST_COLUMNS = 200
# Rows nearly equal each other within this share of the squared distance to the 32nd neighbour.
_NEARLY, _AROUND, _PROBES = 0.002, 32, 200

GROUP_OPTION = "--group COLUMN (in Python, groups=)"
TIME_OPTION = "--time COLUMN, or --time row for the order of the file (in Python, time=)"


def subjects(table: Table, schema: Schema, target: Target) -> list[Array]:
    """Codes of the id columns that settle the target. Lesser cases only get a warning."""
    found, outputs = [], _outputs(target)
    for position in [] if table.is_sparse else schema.used.tolist():
        if schema.kinds[position] in ("text", "vector"):
            continue
        name = table.names[position]
        is_named = has_id_name(name)
        if not is_named and (len(table.names) > _MOST_COLUMNS or position in schema.leaks):
            continue
        codes = own_where_missing(pd.factorize(table.column(position))[0])
        sizes = np.bincount(codes)
        spare = len(codes) - len(sizes)
        if len(sizes) < (FEWEST_IDS if is_named else _FEWEST_UNNAMED) or spare < MANY_REPEATS * len(
            codes
        ):
            continue
        members = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
        within = np.sum((outputs - (members @ outputs / sizes[:, None])[codes]) ** 2) / spare
        is_settled = within < (1 - _SETTLED) * outputs.var(axis=0).sum()
        if is_named and is_settled:
            found.append(codes)
            warn(
                f"Rows with the same {quote(name)} share their target, so for the held-out score "
                f"they stay on one side. The model itself can still learn the target from it: name "
                f"it with {GROUP_OPTION}."
            )
        elif is_named or (is_settled and not _is_smooth(table, schema, position, outputs, codes)):
            warn(
                f"Values of {quote(name)} repeat. If they name subjects, such as patients, and new "
                f"rows will be of other subjects, the score is too good: use {GROUP_OPTION}."
            )
    return found


def _is_smooth(table: Table, schema: Schema, position: int, outputs: Array, codes: Array) -> bool:
    """Whether near values of a number have like targets, as an id's do not."""
    if schema.kinds[position] == "category":
        return False
    firsts = np.unique(codes, return_index=True)[1]
    values = read_numbers(table.column(position), schema.kinds[position])[0][firsts]
    return _correlation(outputs[firsts[np.argsort(values)]]) > 0.5


def copies(table: Table, encoding: Encoding, target: Target) -> tuple[Array, str | None]:
    """Each row's original, and the column that copies differ in, such as an export's time."""
    inputs, groups = encoding.transform(table, quiet=True), encoding.groups
    best, column = find_originals(inputs, target.values, groups), None
    if table.is_sparse or not 2 < len(encoding.sources) <= _MOST_COLUMNS:
        return best, column
    # A sum of the cells' hashes, from which one column's can be taken out exactly.
    factors = np.random.default_rng(0).integers(2**63, size=len(groups), dtype=np.uint64)
    hashes = np.add.reduceat(
        (inputs + 0).view(np.uint32) * factors, groups.searchsorted(encoding.sources), axis=1
    )
    total, most = hashes.sum(axis=1), len(np.unique(best)) - MANY_REPEATS * len(best)
    for i, source in enumerate(encoding.sources):
        if len(pd.unique(total - hashes[:, i])) < most:
            others = groups != source
            found = find_originals(inputs[:, others], target.values, groups[others])
            if len(np.unique(found)) < most:
                best, column, most = found, encoding.names[i], len(np.unique(found))
    return best, column


def near_twins(table: Table, encoding: Encoding, pool: Threads) -> Array:
    """Codes that tie each row to those that nearly equal it, as a remeasured sample would."""
    inputs, own = encoding.transform(table, quiet=True), np.arange(table.n_rows)
    # On a line or a plane, some rows lie that close by chance.
    if len(encoding.sources) < 3 or len(own) <= _AROUND:
        return own

    def close(rows: Array) -> tuple[Array, Array]:
        request = Request(_AROUND, all_but(rows, len(own)))
        [(squares, indices)] = search(inputs[rows], inputs, [request], pool)
        return squares <= _NEARLY * squares[:, -1:], indices

    probes = own[sample_rows(len(own), _PROBES)]
    # Rows that are exactly equal are copies, or equal by chance, which `copies` tells apart.
    first = first_equal(inputs)
    is_close, indices = close(probes)
    if (is_close & (first[indices] != first[probes, None])).any(axis=1).mean() < 2 * MANY_REPEATS:
        return own
    is_close, indices = close(own)
    ties = (np.ones(is_close.sum()), (is_close.nonzero()[0], indices[is_close]))
    return np.asarray(connected_components(sparse.csr_array(ties, (len(own), len(own))))[1])


def warn_of_runs(table: Table, schema: Schema, target: Target) -> None:
    """Say so if rows that follow each other, by a date or in the file, have like targets."""
    outputs = _outputs(target)
    dates = [i for i, kind in enumerate(schema.kinds) if kind == "date"]
    orders = {
        f"by {quote(table.names[i])}": read_numbers(table.column(i), "date")[0] for i in dates
    }
    for how, times in (orders | {"in the table": np.arange(table.n_rows)}).items():
        # Ties are shuffled, or a date with few values would show the order of the file.
        order = np.lexsort([np.random.default_rng(0).random(len(times)), times])
        # A table that is sorted by its target says nothing about time.
        if target.is_sorted(order) and how == "in the table":
            continue
        if _correlation(outputs[order]) > max(_RUNS, 4 / len(order) ** 0.5):
            warn(
                f"Rows that follow each other {how} have similar targets. If that is an order in "
                f"time, later rows will score worse than these shuffled ones: use {TIME_OPTION}."
            )
            return


def own_where_missing(codes: Array) -> Array:
    """Codes from 0, in which a row without a value belongs with no other."""
    return np.unique(np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]


def _outputs(target: Target) -> Array:
    """Of very many classes, a few show the same."""
    return target.outputs[:, :50]


def _correlation(outputs: Array) -> float:
    centred = outputs - outputs.mean(axis=0)
    return float(np.vdot(centred[1:], centred[:-1]) / (np.vdot(centred, centred) or 1))
