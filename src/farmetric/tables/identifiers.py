"""Tell row numbers and ids from measurements that happen to be whole numbers."""

import re
from collections.abc import Callable
from operator import eq

import numpy as np
import pandas as pd

from farmetric.tables.categories import MAX_LEVELS
from farmetric.tables.cells import Floats
from farmetric.tables.matrix import Indices, Matrix, cached_blocks, sample_rows
from farmetric.tables.table import Table

NEARLY_ALL = 0.9  # of an id's values are distinct: real tables repeat a few records
MIN_ROWS = 3
SCREEN_ROWS = 64
SCREEN_COLUMNS = 50
MIN_DENSITY = 0.05  # of the numbers in a run of ids, the share left after subsampling
LOG_CHANCE = -14.0  # of a measurement never repeating; 17 consecutive numbers just pass
BREAK = 10  # a gap this many times the median parts two runs, such as one for each class
EPOCH_RANGES = ((3e8, 4e9), (3e11, 4e12))  # 1980 to 2096, in seconds and in milliseconds

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_ID_WORDS = {"id", "uuid", "guid", "identifier", "pk", "rowid"}
_ID_ENDINGS = {"key", "no", "nr", "number", "idx", "serial", "#"}
_ID_NAMES = {"index", "row", "row index", "row num", "rownum", "rownames", "unnamed", "obs"}
_TIME_WORDS = {"time", "timestamp", "date", "year", "month", "week", "day", "hour", "age"}


def has_id_name(name: str) -> bool:
    """Tell whether a name reads like ``id``, ``customerID``, ``order_no`` or ``Unnamed: 0``."""
    words = _words(name)
    return bool(words) and (
        words[0] in _ID_WORDS
        or words[-1] in _ID_WORDS | _ID_ENDINGS
        or " ".join(words) in _ID_NAMES
    )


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


def find_ids(matrix: Matrix, columns: Indices, copied: Callable[[int], bool]) -> dict[int, str]:
    """Return those of the matrix's `columns` that are ids, each with the reason.

    `copied` tells whether a column's repeats are those of whole rows.
    """
    rows = sample_rows(matrix.n_rows, SCREEN_ROWS)
    screen = Matrix(matrix.values[rows], matrix.columns, matrix.names)
    found = {}
    for part in cached_blocks(len(columns), SCREEN_ROWS):
        sample = np.sort(screen.block(slice(None), columns[part]), axis=0)
        whole = ~(sample > np.floor(sample)).any(axis=0)
        repeats = (sample[1:] == sample[:-1]).sum(axis=0)
        for column in columns[part][whole & (repeats <= len(sample) / 4)].tolist():
            values = matrix.block(slice(None), np.array([column]))[:, 0]
            values, name = values[~np.isnan(values)], matrix.names[column]
            reason = _why_id(np.unique(values), name)
            if reason and (_why_id(values, name) or copied(column)):
                found[column] = reason
    return found


def _why_id(values: Floats, name: str) -> str | None:
    distinct = np.unique(values)
    count = len(distinct)
    if count < max(MIN_ROWS, NEARLY_ALL * len(values)) or (distinct != np.floor(distinct)).any():
        return None
    if has_id_name(name):
        return "it is named like an id, and its whole numbers hardly repeat"
    is_time = any(low <= distinct[0] and distinct[-1] <= high for low, high in EPOCH_RANGES)
    if count < len(values) or is_time or _TIME_WORDS.intersection(_words(name)):
        return None
    # Measurements packed this densely would repeat (the birthday problem); a counter never does.
    gaps = np.sort(np.diff(distinct))
    room = 1 + np.minimum(gaps, BREAK * gaps[len(gaps) // 2]).sum()
    if count >= MIN_DENSITY * room and np.log1p(-np.arange(count) / room).sum() < LOG_CHANCE:
        return "it looks like a row number or a running id"
    return None


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
