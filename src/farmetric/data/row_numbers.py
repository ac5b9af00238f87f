"""Distinguish row numbers from ids, and number new rows.

An id names a record or a subject in every table. A row number only counts the rows of one table,
so two tables that share numbers need not share rows.
"""

import re

import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.tables import Schema

# The name given to ids that come from an unnamed index, or that only count the rows.
DEFAULT_ID_NAME = "row"
# What pandas, R and our own reader call the unnamed index of a frame once it is a column.
_COUNTER_NAME = re.compile(
    r"row|row_name|rownames|index|level_0|__index_level_0__|Unnamed: 0(\.\d+)*"
)
_WHOLE_NUMBER = r"0|-?[1-9]\d{0,17}"


def are_row_numbers(ids: pd.Index | pd.Series) -> bool:
    """Tell whether these ids are whole numbers without a name of their own."""
    if ids.name is not None and not _COUNTER_NAME.fullmatch(str(ids.name)):
        return False
    if ids.dtype.kind in "iu":
        return True
    return bool(ids.astype(str).str.fullmatch(_WHOLE_NUMBER, na=False).all())


def id_columns(schema: Schema) -> list[int]:
    """Return the positions of the id columns, with those named like a row counter last."""

    def is_named_like_counter(position: int) -> bool:
        return bool(_COUNTER_NAME.fullmatch(schema.names[position]))

    positions = [position for position, kind in enumerate(schema.kinds) if kind == "id"]
    return sorted(positions, key=is_named_like_counter)


def first_unused_row_number(ids: pd.Index, next_number: int | None) -> int:
    """Return a row number above every number among these ids, and at least ``next_number``."""
    numbers = pd.to_numeric(pd.Series(ids, dtype=object), errors="coerce").dropna()
    above_ids = int(numbers.max()) + 1 if len(numbers) else 0
    return max(above_ids, next_number or 0)


def append_ids(stored: pd.Index, new: pd.Index, next_number: int | None) -> pd.Index:
    """Return the stored ids and then the new ones, renumbered if they would reuse a row number.

    Numbers below ``next_number`` may be those of rows that are no longer stored.
    """
    if not are_row_numbers(new):
        return stored.append(new).rename(stored.name)
    if are_row_numbers(stored):
        stored = stored.astype("int64")
    elif stored.name != DEFAULT_ID_NAME:
        raise InputError(
            f"The stored rows are named by {quote(stored.name)}, which the new rows lack. Add it."
        )
    new = new.astype("int64")
    if new.isin(stored).any() or (next_number is not None and new.min() < next_number):
        start = first_unused_row_number(stored, next_number)
        new = pd.RangeIndex(start, start + len(new))
    return stored.append(new).rename(stored.name)
