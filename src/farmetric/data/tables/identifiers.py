"""Tell row numbers and ids from measurements that happen to be whole numbers.

Distinct whole numbers prove nothing, since ranks, years and readings can be so too. A column of
numbers is an id only if it is named like one, or if it counts the rows.
"""

import re
from collections.abc import Callable
from operator import eq

import numpy as np
import pandas as pd

from farmetric._core.arrays import Floats, Indices
from farmetric.data.tables.categories import MAX_LEVELS
from farmetric.data.tables.matrix import Matrix, cached_blocks, read_matrix, sample_rows
from farmetric.data.tables.table import Table

NEARLY_ALL = 0.9  # of an id's values are distinct: real tables repeat a few records
MIN_ROWS = 3
MIN_COUNTED_ROWS = 17  # a shorter run is as likely the doses or the days of a small experiment
EARLIEST_TIMESTAMP = 3e8  # 1979 in seconds; a reading a second also runs on by 1
SCREEN_ROWS = 64
SCREEN_COLUMNS = 50
COUNTS_ROWS = "it counts the rows"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_ID_WORDS = {"id", "uuid", "guid", "identifier", "pk", "rowid"}
_ID_ENDINGS = {"key", "no", "nr", "idx", "serial", "#"}
_ID_NAMES = {"index", "row", "row index", "row name", "rownum", "rownames", "unnamed", "obs"}
# An order number names a record, whereas a Reynolds number or an atomic number measures.
_RECORDS = {
    *("account", "application", "booking", "card", "case", "claim", "client", "code", "contract"),
    *("customer", "employee", "entry", "invoice", "item", "line", "loan", "member", "order"),
    *("patient", "phone", "policy", "record", "reference", "row", "sample", "serial", "student"),
    *("subject", "ticket", "transaction", "user"),
}
# Rows are often sorted by these, which then run 1, 2, 3 and still say something.
_TIMES = {"time", "timestamp", "date", "year", "month", "week", "day", "hour", "period", "quarter"}
_ORDERINGS = _TIMES | {"age", "rank"}
# Such as n, x0 or column_1.
_UNINFORMATIVE = re.compile(r"(?i)(?:[a-z]|col|column|var|num|number|seq|count(?:er)?)[_ ]?\d*")


def has_id_name(name: str) -> bool:
    """Tell whether a name reads like ``id``, ``customerID``, ``order_no`` or ``Unnamed: 0``."""
    words = _words(name)
    return bool(words) and (
        words[0] in _ID_WORDS
        or words[-1] in _ID_WORDS | _ID_ENDINGS
        or " ".join(words) in _ID_NAMES
        or (words[-1] in ("number", "num") and not _RECORDS.isdisjoint(words[-2:-1]))
    )


def says_id(name: str) -> bool:
    """Tell whether a name ends in a word such as ``id``. Unlike ``week_no``, that is no rank."""
    return not _ID_WORDS.isdisjoint(_words(name)[-1:])


def has_time_name(name: str) -> bool:
    """Tell whether a name reads like ``year``, ``sale_date`` or ``week_number``.

    A count such as ``day_calls`` or ``hours_per_week`` does not.
    """
    words = [word for word in _words(name) if word not in ("number", "num", "no", "index")]
    return bool(words) and words[-1] in _TIMES and "per" not in words


def names_records(table: Table, position: int) -> bool:
    """Tell whether a column repeats only where whole rows do, as after two exports were joined.

    The other columns must tell its values apart, or it may be all that there is to learn from.
    """
    codes, distinct = pd.factorize(table.column(position))
    if table.is_sparse or (len(distinct) <= MAX_LEVELS and not has_id_name(table.names[position])):
        return False
    rows = np.flatnonzero(codes >= 0)
    firsts = rows[np.unique(codes[rows], return_index=True)[1]]
    repeats = np.setdiff1d(rows, firsts, assume_unique=True)
    others = np.delete(np.arange(len(table.names)), position)
    others = others[sample_rows(len(others), SCREEN_COLUMNS)]

    def records(chosen: Indices) -> list[tuple[str, ...]]:
        values = table.take(chosen).select(others).values
        return [tuple(map(str, row)) for row in np.asarray(values, dtype=object)]

    repeats = repeats[sample_rows(len(repeats), SCREEN_ROWS)]
    same = sum(map(eq, records(repeats), records(firsts[codes[repeats]])))
    if same < NEARLY_ALL * len(repeats):
        return False
    firsts = firsts[sample_rows(len(firsts), SCREEN_ROWS)]
    return len(set(records(firsts))) >= max(MIN_ROWS, NEARLY_ALL * len(firsts))


def find_ids(
    matrix: Matrix, columns: Indices, copied: Callable[[int], bool]
) -> dict[int, str | None]:
    """Return those of the matrix's `columns` that are ids, each with the reason.

    A column that could be an id, but shows too little to be left out, has None for a reason.
    `copied` tells whether a column's repeats are those of whole rows.
    """
    rows = sample_rows(matrix.n_rows, SCREEN_ROWS)
    screen = Matrix(matrix.values[rows], matrix.columns, matrix.names)
    found: dict[int, str | None] = {}
    for part in cached_blocks(len(columns), SCREEN_ROWS):
        sample = np.sort(screen.block(slice(None), columns[part]), axis=0)
        whole = ~(sample > np.floor(sample)).any(axis=0)
        repeats = (sample[1:] == sample[:-1]).sum(axis=0)
        for column in columns[part][whole & (repeats <= len(sample) / 4)].tolist():
            values = matrix.block(slice(None), np.array([column]))[:, 0]
            values, name = values[~np.isnan(values)], matrix.names[column]
            distinct = pd.unique(values)
            is_unique = len(distinct) >= NEARLY_ALL * len(values)
            if (reason := _why_id(distinct, name)) and (is_unique or copied(column)):
                found[column] = reason
            elif len(values) == len(distinct) >= MIN_COUNTED_ROWS and _is_a_run(distinct):
                found[column] = None
    return found


def counts_rows(table: Table) -> list[str]:
    """Return the names of the columns that count these consecutive rows."""
    if table.is_sparse:
        return []
    dtypes = table.values.dtypes if table.is_frame else [table.values.dtype] * len(table.names)
    numeric = np.flatnonzero([dtype.kind in "iuf" for dtype in dtypes])
    matrix = read_matrix(table, numeric, ["number"] * len(numeric))[0]
    found = find_ids(matrix, np.arange(len(numeric)), lambda _: False)
    return [matrix.names[column] for column, reason in found.items() if reason == COUNTS_ROWS]


def _why_id(distinct: Floats, name: str) -> str | None:
    """Judge a column by its distinct values, in the order of the rows."""
    if len(distinct) < MIN_ROWS or (distinct != np.floor(distinct)).any():
        return None
    if has_id_name(name):
        return "it is named like an id, and its whole numbers hardly repeat"
    words, steps = _words(name), np.diff(distinct)
    # Rows that were filtered out leave some longer steps.
    if len(distinct) < MIN_COUNTED_ROWS or steps.min() < 1 or np.median(steps) > 1:
        return None
    is_from_the_start = 0 <= distinct[0] <= 1 and _ORDERINGS.isdisjoint(words)
    is_nameless = _UNINFORMATIVE.fullmatch(name) and distinct[0] < EARLIEST_TIMESTAMP
    if is_from_the_start or is_nameless or " ".join(words) in _RECORDS:
        return COUNTS_ROWS
    return None


def _is_a_run(distinct: Floats) -> bool:
    return bool(np.median(np.diff(np.sort(distinct))) == 1)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
