"""Dates and times in the forms that spreadsheets and databases export."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.arrays import Array
from farmetric.data.tables.notes import Rank
from farmetric.data.tables.written.conventions import Reading
from farmetric.data.tables.written.periods import with_first_days
from farmetric.data.tables.written.text import try_cast, without
from farmetric.data.tables.written.zones import find_zone, in_zone

TIMESTAMP = pa.timestamp("us")
_ORDINAL = r"\d\d?(?:st|nd|rd|th)?"
DAY = (
    r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?(?:"
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4}"
    rf"|\d\d\.\d\d\.\d\d|{_ORDINAL}[-/ ]?[A-Za-z]{{3,9}}\.?,?[-/ ]?\d\d(?:\d\d)?"
    rf"|[A-Za-z]{{3,9}}\.?[- ]{_ORDINAL},?[- ]\d{{4}}|\d{{4}}[- ][A-Za-z]{{3,9}}[- ]\d\d?)"
)
_SECONDS = r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
_HALF = r"[ \x{202f}]?(?:(?P<half>[AaPp])\.?[Mm]\.?)?"
_PARTS = (
    rf"^(?P<day>{DAY})(?:(?:[T ,:]+| at )(?P<hour>[01]?\d|2[0-3])(?::(?P<minute>[0-5]\d))?"
    rf"{_SECONDS}{_HALF} ?(?P<utc>Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_CLOCK = rf"^(?P<hour>\d{{1,3}})(?::(?P<minute>[0-5]\d))?{_SECONDS}{_HALF}$"
# Other orders of the same parts: C's ctime, and ISO 8601 without separators.
_REORDERINGS = (
    (r"^[A-Z]\w\w ([A-Z]\w\w) +(\d\d?) ([\d:]+(?: UTC| GMT| [+-]\d{4})?) (\d{4})$", r"\2 \1 \4 \3"),
    (r"^(\d{4})(\d\d)(\d\d)[T ](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
)
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_DAYS_FROM_EXCEL_TO_UNIX = 25_569
# Eight digits are taken for a date only within these years.
COMPACT_RANGE = 1900_01_01, 2100_12_31
IN_ZONE = "Times without an offset were taken to be in their column's usual zone: {columns}."
_FUTURE = (
    "Two-digit years land in the future in {columns}, since they are read as 1969 to 2068. "
    "If they are meant for the last century, write four digits."
)


def read_dates(cells: pa.Array, zone: str | None = None) -> Reading:
    """Read dates day first and month first, and periods as their first day. Others become null.

    Those with an offset come in UTC, and the reading's unit is then their zone. So do the others,
    which are taken to be in the ``zone`` or in that of the rest, if there is either.
    """
    if not zone and (iso := try_cast(cells, TIMESTAMP)) is not None:
        return Reading({"dmy": iso}, unit="")
    coded = cells.dictionary_encode()
    distinct = with_first_days(coded.dictionary)
    for pattern, replacement in _REORDERINGS:
        if pc.match_substring_regex(distinct[:200], pattern).true_count:
            distinct = pc.replace_substring_regex(distinct, pattern, replacement)
    found = pc.extract_regex(distinct, _PARTS)
    west = _flags(pc.equal(pc.struct_field(found, "sign"), "-"))
    offsets = (1 - 2 * west) * (60 * _number(found, "zone_hour") + _number(found, "zone_minute"))
    time = pa.array(((_seconds(found) - 60 * offsets) * 1e6).round().astype("timedelta64[us]"))

    days = pc.struct_field(found, "day").dictionary_encode()
    texts, strict = days.dictionary.to_pylist(), {}
    for order in ("dmy", "mdy"):
        dates = pa.array([_day(text, order) for text in texts], TIMESTAMP)
        strict[order] = pc.add(dates.take(days.indices), time)
    reading, own = Reading.either(strict), ""
    is_read = np.asarray(reading.first.is_valid())
    is_bare = ~(_has(found, "sign") | _has(found, "utc"))
    if (zoned := is_read & ~is_bare).any():
        own = find_zone(reading.first.to_numpy(zero_copy_only=False)[zoned], offsets[zoned])
    reading.unit, zone = own, zone or own
    if zone and (is_read & is_bare).any():
        reading.remarks.append((IN_ZONE, zone, Rank.DOUBT))
        for order, values in reading.values.items():
            local = pa.array(in_zone(values.to_pandas(), zone, is_local=True)).cast(TIMESTAMP)
            reading.values[order] = pc.if_else(is_bare, local, values)
    is_short = pc.invert(pc.match_substring_regex(pc.struct_field(found, "day"), r"\d{4}"))
    if (latest := pc.max(reading.first.filter(is_short)).as_py()) and latest > datetime.now():
        reading.remarks.append((_FUTURE, f"up to {latest.year}", Rank.DOUBT))
    return reading.take(coded.indices)


def read_times(cells: pa.Array) -> pa.Array:
    """Read 15:53, 3:53 PM or a duration such as 100:05:00 as seconds. Others become null."""
    found = pc.extract_regex(cells, _CLOCK)
    is_time = _has(found, "minute")
    has_half = _has(found, "half")
    return pa.array(
        _seconds(found), mask=~np.where(has_half, _number(found, "hour") <= 12, is_time)
    )


def compact_dates(numbers: Array) -> Array:
    """Read numbers such as 20240131 as dates. Others become NaT."""
    low, high = COMPACT_RANGE
    fits = (numbers >= low) & (numbers <= high) & (numbers == np.floor(numbers))
    whole = np.where(fits, numbers, low).astype(np.int64)
    year, month, day = whole // 10_000, whole // 100 % 100, whole % 100
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    fits &= (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return np.where(fits, dates, np.datetime64("NaT", "D")).astype("datetime64[us]")


def numbered_dates(cells: pa.Array) -> pa.Array:
    """Read what a known date column may hold instead: 20240131, or a spreadsheet's 45322."""
    compact = pc.replace_substring_regex(cells, r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$", r"\1-\2-\3")
    serial = without(cells, pc.invert(pc.match_substring_regex(cells, r"^\d{5}(\.\d+)?$")))
    days = pc.subtract(serial.cast(pa.float64()), _DAYS_FROM_EXCEL_TO_UNIX)
    seconds = pc.round(pc.multiply(days, 86_400)).cast(pa.int64()).cast(pa.timestamp("s"))
    return pc.coalesce(seconds.cast(TIMESTAMP), read_dates(compact).first)


def _seconds(found: pa.Array) -> Array:
    hour, half = _number(found, "hour"), pc.ascii_lower(pc.struct_field(found, "half"))
    hour = hour - 12 * (_flags(pc.not_equal(half, "")) & (hour >= 12))
    hour += 12 * _flags(pc.equal(half, "p"))
    return np.asarray(3600 * hour + 60 * _number(found, "minute") + _number(found, "second"))


def _number(found: pa.Array, name: str) -> Array:
    digits = pc.replace_substring(pc.struct_field(found, name), ",", ".")
    numbers = without(digits, pc.equal(digits, "")).cast(pa.float64())
    return np.asarray(numbers.fill_null(0))


def _has(found: pa.Array, name: str) -> Array:
    return _flags(pc.not_equal(pc.struct_field(found, name), ""))


def _flags(mask: pa.Array) -> Array:
    return np.asarray(mask.fill_null(False))


def _day(text: str, order: str) -> datetime | None:
    words = re.findall(r"\d+|[^\W\d]+", re.sub(r"(?<=\d)(?:st|nd|rd|th)", "", text).lower())
    if len(words) < 3:  # the name of the month began like an ordinal's ending
        return None
    first, second, year = words[-3:]  # after any day of the week
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, year
    elif first.isalpha() or (order == "mdy" and second.isdigit() and "." not in text):
        month, day = first, second  # no country writes the month first with dots
    else:
        day, month = first, second
    if month.isalpha():
        month = next((str(n) for n, full in enumerate(MONTHS, 1) if full.startswith(month)), "0")
    with suppress(ValueError):
        # Two-digit years turn at 69, as in POSIX.
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        return datetime(century + int(year), int(month), int(day))
    return None
