"""Find the columns that identify subjects, such as people, accounts or tickets.

A model may learn from such a column, because its values recur. But a value points at one subject,
so exports and counterfactuals must not pass it on unless the user asks for that.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from farmetric.data.tables.categories import MAX_LEVELS
from farmetric.data.tables.cells import read_labels
from farmetric.data.tables.identifiers import has_id_name, says_id
from farmetric.data.tables.table import Table

_FEWEST_SUBJECTS = 20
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


def _categories_are_subjects(column: pd.Series) -> bool:
    codes, labels = read_labels(column)
    if any(_EMAIL_ADDRESS.search(label) for label in labels):
        return True
    if len(labels) < _FEWEST_SUBJECTS:
        return False
    if _SUBJECT_NAME.fullmatch(str(column.name)):
        return True
    return _are_mostly_rare(np.bincount(codes[codes >= 0]))


def numbers_are_labels(table: Table, position: int) -> bool:
    """Tell whether a column of numbers holds ids, whose order and size mean nothing."""
    if table.is_sparse:
        return False
    if says_id(table.names[position]):
        return bool(
            (pd.to_numeric(table.column(position), errors="coerce").dropna() % 1 == 0).all()
        )
    return _numbers_are_subjects(table, position)


def _numbers_are_subjects(table: Table, position: int) -> bool:
    """Tell whether a column of numbers is named for an id or a subject, and holds many ids."""
    name = table.names[position]
    if not (_SUBJECT_NAME.fullmatch(name) or has_id_name(name)):
        return False
    numbers = pd.to_numeric(table.column(position), errors="coerce").dropna()
    return bool((numbers % 1 == 0).all()) and _categories_are_subjects(numbers)


def _are_mostly_rare(counts: np.ndarray) -> bool:
    """Tell whether rare values cover a third of the rows, given the row count of each value.

    What is rare grows with the number of values: 50 values on 4 rows each are subjects, and 50 on
    12 rows each are states. A third is enough, since a placeholder such as "guest" may fill the
    rest.
    """
    most_rows = len(counts) / 6
    if len(counts) >= MAX_LEVELS:
        most_rows = max(most_rows, 50)
    return bool(counts[counts <= most_rows].sum() >= counts.sum() / 3)
