"""Compare a column's cells with a value that a user has typed in a filter."""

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

_SECONDS_PER_DAY = 86_400
_TIME_OF_DAY = re.compile(r"(?i)\d:\d|\dT\d|\d ?[ap]\.?m\b")


def equal(column: pd.Series, value: str) -> Array:
    """Return a mask of the cells that equal the value.

    Texts are compared exactly if any matches so, and otherwise regardless of case and spelling.
    """
    if cells.native_kind(column.dtype):
        return np.asarray(compare(column, value) == 0)
    codes, texts = cells.read_labels(column)
    if re.fullmatch(DATE_PATTERN, value):
        with suppress(InputError):
            return np.asarray(compare(column, value) == 0)
    matches = [text == value for text in texts]
    if not any(matches):
        folded = cells.canonical_text(value).casefold()
        matches = [cells.canonical_text(text).casefold() == folded for text in texts]
    # A missing cell has the code -1.
    return np.array([*matches, False])[codes]


def compare(column: pd.Series, value: str) -> Array:
    """Return -1 for a cell below the value, 0 for an equal one and 1 above, as numbers or dates."""
    if column.dtype.kind == "m":
        return _compare_durations(column, value)
    native_kind = cells.native_kind(column.dtype)
    for kind in (native_kind,) if native_kind else ("number", "date"):
        [number], _ = cells.read_numbers(pd.Series([value], dtype=object), kind)
        if np.isnan(number):
            continue
        numbers, unparsed = cells.read_numbers(column, kind)
        if unparsed:
            raise InputError(
                f"Column {quote(column.name)} holds {quote_list(unparsed, 2)}, which cannot be "
                f"compared with {quote(value)}. Use =, in or contains."
            )
        if kind == "date":
            return _compare_dates(column, numbers, value, number)
        return _compare_numbers(column, numbers, value, number)
    raise InputError(
        f"Column {quote(column.name)} cannot be compared with {quote(value)}, which is not a "
        f"{native_kind or 'number or date'}. Write numbers as 1200.5, and dates as 2024-01-31."
    )


def _compare_durations(column: pd.Series, value: str) -> Array:
    """Compare a column of durations with one such as 2h 50m, or with a number of seconds."""
    [duration], _ = cells.parse_durations(pd.Series([value], dtype=object))
    if pd.isna(duration):
        raise InputError(
            f"Column {quote(column.name)} cannot be compared with {quote(value)}, which is not a "
            "duration. Write one as 2h 50m."
        )
    return np.asarray(np.sign((column - duration).dt.total_seconds()))


def _compare_numbers(column: pd.Series, numbers: Array, value: str, number: float) -> Array:
    """Compare a column with a value, given both as they are written and as floats."""
    # A 0.1 that is stored as float32 must still equal the 0.1 that was typed.
    number = float(np.float32(number) if column.dtype == np.float32 else number)
    signs = np.where(numbers == number, 0, np.sign(numbers - number))
    if abs(number) >= MAX_EXACT_INTEGER and column.dtype.kind != "f":
        # Floats cannot distinguish such large whole numbers.
        for row in np.flatnonzero(signs == 0):
            signs[row] = _as_decimal(column.iloc[row], number).compare(_as_decimal(value, number))
    return signs


def _as_decimal(cell: object, rounded: float) -> Decimal:
    """Return a whole number with all its digits, or for any other cell its ``rounded`` value."""
    digits = re.fullmatch(r"[-+]?\d+", cells.canonical_text(cell).replace(",", ""))
    return Decimal(digits[0] if digits else float(rounded))


def _compare_dates(column: pd.Series, seconds: Array, value: str, instant: float) -> Array:
    """Compare a column with a value, given both as they are written and in seconds.

    A value without a time stands for its whole day. Without an offset, it is in the column's zone.
    """
    if cells.native_kind(column.dtype):
        zone = cells.time_zone_of(column.dtype)
    else:
        zone = _written_zone(column)
    if zone and not _written_zone(pd.Series([value], dtype=object)):
        local_times = pd.to_datetime(seconds * 1e6, unit="us", utc=True).tz_convert(zone)
        seconds, _ = cells.read_numbers(pd.Series(local_times.tz_localize(None)), "date")
    if not _TIME_OF_DAY.search(value):
        seconds = seconds // _SECONDS_PER_DAY * _SECONDS_PER_DAY
    return np.asarray(np.sign(seconds - instant))


def _written_zone(texts: pd.Series) -> str | None:
    """Return the time zone that dates in text are written with, if any."""
    _, _, interpreter = cells.parse_text_column(texts, "date")
    return interpreter.units.get(str(texts.name))
