"""A column's cells beside a value that someone has typed."""

import re
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables import cells
from farmetric.data.tables.written.dates import DATE_PATTERN
from farmetric.data.tables.written.guess import MAX_EXACT_INTEGER

_DAY = 86_400
_HAS_TIME = re.compile(r"(?i)\d:\d|\dT\d|\d ?[ap]\.?m\b")


def equal(column: pd.Series, value: str) -> Array:
    if cells.native_kind(column.dtype):
        return np.asarray(compare(column, value) == 0)
    codes, texts = cells.read_labels(column)
    if re.fullmatch(DATE_PATTERN, value):
        with suppress(InputError):
            return np.asarray(compare(column, value) == 0)
    wanted, same = cells.canonical_text(value).casefold(), [text == value for text in texts]
    same = (
        same if any(same) else [cells.canonical_text(text).casefold() == wanted for text in texts]
    )
    return np.array([*same, False])[codes]


def compare(column: pd.Series, value: str) -> Array:
    """-1 for a cell below the value, 0 for an equal one and 1 above, as numbers or as dates."""
    native = cells.native_kind(column.dtype)
    for kind in (native,) if native else ("number", "date"):
        [number] = cells.read_numbers(pd.Series([value], dtype=object), kind)[0]
        if np.isnan(number):
            continue
        numbers, strays = cells.read_numbers(column, kind)
        if strays:
            raise InputError(
                f"Column {quote(column.name)} holds {quote_list(strays, 2)}, which cannot be "
                f"compared with {quote(value)}. Use =, in or contains."
            )
        if kind == "date":
            return _compare_dates(column, numbers, value, number)
        # A 0.1 that is stored as float32 must still equal the 0.1 that was typed.
        number = float(np.float32(number) if column.dtype == np.float32 else number)
        signs = np.where(numbers == number, 0, np.sign(numbers - number))
        if abs(number) >= MAX_EXACT_INTEGER and column.dtype.kind != "f":
            # Floats cannot tell such whole numbers apart.
            for row in np.flatnonzero(signs == 0):
                signs[row] = _exact(column.iloc[row], number).compare(_exact(value, number))
        return signs
    raise InputError(
        f"Column {quote(column.name)} cannot be compared with {quote(value)}, which is no "
        f"{native or 'number or date'}. Write numbers as 1200.5, and dates as 2024-01-31."
    )


def _exact(cell: object, rounded: float) -> Decimal:
    digits = re.fullmatch(r"[-+]?\d+", cells.canonical_text(cell).replace(",", ""))
    return Decimal(digits[0] if digits else float(rounded))


def _compare_dates(column: pd.Series, seconds: Array, value: str, instant: float) -> Array:
    """A date stands for its whole day. Without an offset, it is in the column's own zone."""
    zone = cells.time_zone_of(column.dtype)
    if not cells.native_kind(column.dtype):
        zone = _zone(column)
    if zone and not _zone(pd.Series([value], dtype=object)):
        clocks = pd.to_datetime(seconds * 1e6, unit="us", utc=True).tz_convert(zone)
        seconds = cells.read_numbers(pd.Series(clocks.tz_localize(None)), "date")[0]
    return np.asarray(
        np.sign((seconds if _HAS_TIME.search(value) else seconds // _DAY * _DAY) - instant)
    )


def _zone(written: pd.Series) -> str | None:
    return cells.parse_text_column(written, "date")[2].units.get(str(written.name))
