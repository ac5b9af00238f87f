"""Find the columns that identify subjects, such as people, accounts or tickets.

A model may learn from such a column, because its values recur. But a value points at one subject,
so exports and counterfactuals must not pass it on unless the user asks for that.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from farmetric.data.tables.categories import HIGH_CARDINALITY
from farmetric.data.tables.cells import read_labels
from farmetric.data.tables.identifiers import ends_in_id_word, has_id_name
from farmetric.data.tables.table import Table

_EMAIL_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_SUBJECT_NAME = re.compile(
    r"(account|client|customer|employee|member|patient|person|phone|student|subject|ticket|user)"
    r"[ _.-]?(id|name|no|number)?",
    re.IGNORECASE,
)


def subject_columns(table: Table, kinds: Sequence[str]) -> list[str]:
    """Return the names of the columns that identify subjects.

    A column of categories does so if it has many values, each on few rows, or if it holds email
    addresses or is named for a subject. Quantities also have many rare values, so a column of
    numbers must be whole and be named for a subject or an id. Free text is not judged.

    Parameters
    ----------
    table : Table
        The training rows.
    kinds : sequence of str
        The kind of each of the table's columns, as in `Schema.kinds`.
    """
    return [
        name
        for position, (name, kind) in enumerate(zip(table.names, kinds, strict=True))
        if kind == "id"
        or (kind == "category" and _categories_are_subjects(table.column(position)))
        or (kind == "number" and _numbers_are_subjects(table, position))
    ]


def numbers_are_labels(table: Table, position: int) -> bool:
    """Tell whether a column of numbers holds ids, whose order and size mean nothing."""
    if table.is_sparse:
        return False
    if ends_in_id_word(table.names[position]):
        return _are_whole(_filled_numbers(table.column(position)))
    return _numbers_are_subjects(table, position)


def _categories_are_subjects(column: pd.Series, min_subjects: int = 20) -> bool:
    """Tell whether labels are email addresses, or are many and either rare or named as subjects."""
    codes, labels = read_labels(column)
    if any(_EMAIL_ADDRESS.search(label) for label in labels):
        return True
    if len(labels) < min_subjects:
        return False
    if _SUBJECT_NAME.fullmatch(str(column.name)):
        return True
    return _are_mostly_rare(np.bincount(codes[codes >= 0]))


def _numbers_are_subjects(table: Table, position: int) -> bool:
    """Tell whether a column of numbers is named for an id or a subject, and holds many ids."""
    name = table.names[position]
    if not (_SUBJECT_NAME.fullmatch(name) or has_id_name(name)):
        return False
    numbers = _filled_numbers(table.column(position))
    return _are_whole(numbers) and _categories_are_subjects(numbers)


def _are_mostly_rare(counts: np.ndarray) -> bool:
    """Tell whether rare values cover a third of the rows, given the row count of each value.

    What is rare grows with the number of values: 50 values on 4 rows each are subjects, and 50 on
    12 rows each are states. A third is enough, since a placeholder such as "guest" may fill the
    rest.
    """
    max_rare_count = len(counts) / 6
    if len(counts) >= HIGH_CARDINALITY:
        max_rare_count = max(max_rare_count, 50)
    return bool(counts[counts <= max_rare_count].sum() >= counts.sum() / 3)


def _filled_numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column, errors="coerce").dropna()


def _are_whole(numbers: pd.Series) -> bool:
    return bool((numbers % 1 == 0).all())
