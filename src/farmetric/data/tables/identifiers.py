"""Distinguish row numbers and ids from measurements that happen to be whole numbers.

Distinct whole numbers prove nothing, since ranks, years and readings can be so too. A column of
numbers is an id only if it is named like one, or if it counts the rows.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from operator import eq

import numpy as np
import pandas as pd

from farmetric._core.arrays import Floats, Indices
from farmetric.data.tables.categories import HIGH_CARDINALITY
from farmetric.data.tables.matrix import Matrix, cache_sized_blocks, read_matrix, sample_rows
from farmetric.data.tables.table import Table

# At least this share of an id's values are distinct. Real tables repeat a few records.
MIN_ID_DISTINCT_SHARE = 0.9
# A note gives this reason for leaving out a row counter.
ROW_COUNTER_REASON = "it counts the rows"

# This splits a name in snake case or camel case into words.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_ID_WORDS = {"id", "uuid", "guid", "identifier", "pk", "rowid"}
_ID_ENDINGS = {"key", "no", "nr", "idx", "serial", "#"}
_ID_NAMES = {"index", "row", "row index", "row name", "rownum", "rownames", "unnamed", "obs"}
# An order number names a record, whereas a Reynolds number or an atomic number measures.
_RECORD_WORDS = {
    *("account", "application", "booking", "card", "case", "claim", "client", "code", "contract"),
    *("customer", "employee", "entry", "invoice", "item", "line", "loan", "member", "order"),
    *("patient", "phone", "policy", "record", "reference", "row", "sample", "serial", "student"),
    *("subject", "ticket", "transaction", "user"),
}
_TIME_WORDS = {
    *("time", "timestamp", "date", "year", "month", "week", "day", "hour", "period", "quarter"),
}
# Rows are often sorted by these, which then run 1, 2, 3 and are still informative.
_SORT_KEY_WORDS = _TIME_WORDS | {"age", "rank"}
# This matches names that say nothing, such as n, x0 or column_1.
_GENERIC_NAME = re.compile(r"(?i)(?:[a-z]|col|column|var|num|number|seq|count(?:er)?)[_ ]?\d*")


def has_id_name(name: str) -> bool:
    """Tell whether a name reads like ``id``, ``customerID``, ``order_no`` or ``Unnamed: 0``."""
    words = _split_words(name)
    if not words:
        return False
    is_record_number = (
        len(words) >= 2 and words[-1] in ("number", "num") and words[-2] in _RECORD_WORDS
    )
    return (
        words[0] in _ID_WORDS
        or words[-1] in _ID_WORDS | _ID_ENDINGS
        or " ".join(words) in _ID_NAMES
        or is_record_number
    )


def ends_in_id_word(name: str) -> bool:
    """Tell whether a name ends in a word such as ``id``. Unlike ``week_no``, that is no rank."""
    words = _split_words(name)
    return bool(words) and words[-1] in _ID_WORDS


def has_time_name(name: str) -> bool:
    """Tell whether a name reads like ``year``, ``sale_date`` or ``week_number``.

    A count such as ``day_calls`` or ``hours_per_week`` does not.
    """
    words = [word for word in _split_words(name) if word not in ("number", "num", "no", "index")]
    return bool(words) and words[-1] in _TIME_WORDS and "per" not in words


class IdEvidence(Enum):
    """This says why a column of whole numbers is, or may be, an id."""

    NAME = auto()  # it is named like an id
    ROW_COUNTER = auto()  # it counts the rows
    INCONCLUSIVE = auto()  # its numbers are distinct and consecutive, as a measurement's can be


@dataclass(frozen=True)
class IdDetector:
    """Find the columns whose values name rows.

    Attributes
    ----------
    min_distinct : int
        The fewest distinct values that an id has.
    min_run_length : int
        The fewest distinct values of a row counter. A shorter run is as likely to be the doses or
        the days of a small experiment.
    earliest_timestamp : float
        A run that starts here (1979, in seconds) or above may be one reading per second.
    screen_rows, screen_columns : int
        The size of the samples on which columns are screened and rows are compared.
    """

    min_distinct: int = 3
    min_run_length: int = 17
    earliest_timestamp: float = 3e8
    screen_rows: int = 64
    screen_columns: int = 50

    def find_ids(
        self, matrix: Matrix, columns: Indices, repeats_only_in_duplicates: Callable[[int], bool]
    ) -> dict[int, IdEvidence]:
        """Return those of the matrix's `columns` that are or may be ids, with the evidence.

        `repeats_only_in_duplicates` tells whether a column repeats only where whole rows do.
        """
        ids = {}
        for column in self._screen(matrix, columns):
            values = matrix.column(column)
            values = values[~np.isnan(values)]
            distinct = pd.unique(values)
            evidence = self._find_evidence(distinct, matrix.names[column])
            is_nearly_unique = len(distinct) >= MIN_ID_DISTINCT_SHARE * len(values)
            if evidence is not None and (is_nearly_unique or repeats_only_in_duplicates(column)):
                ids[column] = evidence
            elif len(values) == len(distinct) >= self.min_run_length and _is_consecutive(distinct):
                ids[column] = IdEvidence.INCONCLUSIVE
        return ids

    def repeats_only_in_duplicates(self, table: Table, position: int) -> bool:
        """Tell whether a column repeats only in duplicate rows, as after two exports were joined.

        The other columns must also distinguish its values, or it may be all there is to learn from.
        """
        codes, distinct = pd.factorize(table.column(position))
        if table.is_sparse:
            return False
        if len(distinct) <= HIGH_CARDINALITY and not has_id_name(table.names[position]):
            return False
        filled_rows = np.flatnonzero(codes >= 0)
        first_rows = filled_rows[np.unique(codes[filled_rows], return_index=True)[1]]
        repeat_rows = np.setdiff1d(filled_rows, first_rows, assume_unique=True)
        other_columns = np.delete(np.arange(len(table.names)), position)
        other_columns = other_columns[sample_rows(len(other_columns), self.screen_columns)]

        def other_cells(rows: Indices) -> list[tuple[str, ...]]:
            values = table.take(rows).select(other_columns).values
            return [tuple(map(str, row)) for row in np.asarray(values, dtype=object)]

        repeat_rows = repeat_rows[sample_rows(len(repeat_rows), self.screen_rows)]
        original_rows = first_rows[codes[repeat_rows]]
        n_duplicates = sum(map(eq, other_cells(repeat_rows), other_cells(original_rows)))
        if n_duplicates < MIN_ID_DISTINCT_SHARE * len(repeat_rows):
            return False
        first_rows = first_rows[sample_rows(len(first_rows), self.screen_rows)]
        n_distinguished = len(set(other_cells(first_rows)))
        return n_distinguished >= max(self.min_distinct, MIN_ID_DISTINCT_SHARE * len(first_rows))

    def _screen(self, matrix: Matrix, columns: Indices) -> list[int]:
        """Return the columns whose values, in a small sample, are whole and mostly distinct."""
        sample = matrix.take(sample_rows(matrix.n_rows, self.screen_rows))
        candidates = []
        for block in cache_sized_blocks(len(columns), self.screen_rows):
            values = np.sort(sample.block(slice(None), columns[block]), axis=0)
            is_whole = ~(values > np.floor(values)).any(axis=0)
            n_repeats = (values[1:] == values[:-1]).sum(axis=0)
            candidates += columns[block][is_whole & (n_repeats <= len(values) / 4)].tolist()
        return candidates

    def _find_evidence(self, distinct: Floats, name: str) -> IdEvidence | None:
        """Judge a column by its name and its distinct values, in the order of the rows."""
        if len(distinct) < self.min_distinct or (distinct != np.floor(distinct)).any():
            return None
        if has_id_name(name):
            return IdEvidence.NAME
        steps = np.diff(distinct)
        # The median step is used, since rows that were filtered out leave some longer ones.
        if len(distinct) < self.min_run_length or steps.min() < 1 or np.median(steps) > 1:
            return None
        words = _split_words(name)
        counts_from_start = 0 <= distinct[0] <= 1 and _SORT_KEY_WORDS.isdisjoint(words)
        is_generic = _GENERIC_NAME.fullmatch(name) and distinct[0] < self.earliest_timestamp
        if counts_from_start or is_generic or " ".join(words) in _RECORD_WORDS:
            return IdEvidence.ROW_COUNTER
        return None


def find_row_counters(table: Table) -> list[str]:
    """Return the names of the row counters in a table, whose rows must be consecutive."""
    if table.is_sparse:
        return []
    positions = np.flatnonzero([dtype.kind in "iuf" for dtype in table.dtypes])
    matrix, _ = read_matrix(table, positions, ["number"] * len(positions))
    ids = IdDetector().find_ids(matrix, np.arange(len(positions)), lambda _: False)
    return [
        matrix.names[column]
        for column, evidence in ids.items()
        if evidence is IdEvidence.ROW_COUNTER
    ]


def _is_consecutive(distinct: Floats) -> bool:
    """Tell whether the sorted values mostly rise in steps of 1."""
    return bool(np.median(np.diff(np.sort(distinct))) == 1)


def _split_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
