"""Parse dates and times in the forms that spreadsheets and databases export."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.arrays import Array
from farmetric.data.tables.notes import NoteRank
from farmetric.data.tables.written.conventions import Reading, Remark
from farmetric.data.tables.written.periods import with_first_days
from farmetric.data.tables.written.text import null_where, try_cast
from farmetric.data.tables.written.zones import find_zone, in_zone

TIMESTAMP = pa.timestamp("us")
_ORDINAL = r"\d\d?(?:st|nd|rd|th)?"
# This matches a calendar date without a time, optionally after the day of the week.
DATE_PATTERN = (
    r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?(?:"
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4}"
    rf"|\d\d\.\d\d\.\d\d|{_ORDINAL}[-/ ]?[A-Za-z]{{3,9}}\.?,?[-/ ]?\d\d(?:\d\d)?"
    rf"|[A-Za-z]{{3,9}}\.?[- ]{_ORDINAL},?[- ]\d{{4}}|\d{{4}}[- ][A-Za-z]{{3,9}}[- ]\d\d?)"
)
_SECONDS = r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
_AM_PM = r"[ \x{202f}]?(?:(?P<am_pm>[AaPp])\.?[Mm]\.?)?"
_DATE_AND_TIME = (
    rf"^(?P<day>{DATE_PATTERN})(?:(?:[T ,:]+| at )(?P<hour>[01]?\d|2[0-3])(?::(?P<minute>[0-5]\d))?"
    rf"{_SECONDS}{_AM_PM} ?(?P<utc>Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_TIME = rf"^(?P<hour>\d{{1,3}})(?::(?P<minute>[0-5]\d))?{_SECONDS}{_AM_PM}$"
# These substitutions rewrite C's ctime, and ISO 8601 without separators, to fit _DATE_AND_TIME.
_REORDERINGS = (
    (r"^[A-Z]\w\w ([A-Z]\w\w) +(\d\d?) ([\d:]+(?: UTC| GMT| [+-]\d{4})?) (\d{4})$", r"\2 \1 \4 \3"),
    (r"^(\d{4})(\d\d)(\d\d)[T ](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
)
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_DAYS_FROM_EXCEL_TO_UNIX = 25_569
_SECONDS_PER_DAY = 86_400
# Eight digits are taken for a date only within these years.
COMPACT_DATE_RANGE = (1900_01_01, 2100_12_31)

ASSUMED_ZONE_NOTE = (
    "Times without an offset were taken to be in their column's usual zone: {columns}."
)
_FUTURE_NOTE = (
    "Two-digit years land in the future in {columns}, since they are read as 1969 to 2068. "
    "If they are meant for the last century, write four digits."
)


def read_dates(cells: pa.Array, zone: str | None = None) -> Reading:
    """Parse dates both day first and month first. Cells that are not dates become null.

    A period becomes its first day. Times with an offset are converted to UTC, and the reading's
    unit is then the zone that their offsets imply. Times without one are taken to be in ``zone``,
    or else in that implied zone, and converted to UTC too. With neither, they stay as written.
    """
    if not zone:
        iso_dates = try_cast(cells, TIMESTAMP)
        if iso_dates is not None:
            return Reading({"dmy": iso_dates}, unit="")

    encoded = cells.dictionary_encode()
    fields = pc.extract_regex(_in_standard_order(encoded.dictionary), _DATE_AND_TIME)
    offset_minutes = _offset_minutes(fields)
    utc_seconds = _seconds_since_midnight(fields) - 60 * offset_minutes
    time_of_day = pa.array((utc_seconds * 1e6).round().astype("timedelta64[us]"))

    days = pc.struct_field(fields, "day").dictionary_encode()
    day_texts = days.dictionary.to_pylist()
    strict = {}
    for order in ("dmy", "mdy"):
        dates = pa.array([_parse_day(text, order) for text in day_texts], TIMESTAMP)
        strict[order] = pc.add(dates.take(days.indices), time_of_day)
    reading = Reading.from_strict(strict)
    _apply_zone(reading, fields, offset_minutes, zone)
    _note_future_years(reading, fields)
    return reading.take(encoded.indices)


def read_times(cells: pa.Array) -> pa.Array:
    """Parse 15:53, 3:53 PM or a duration such as 100:05:00 as seconds. Other cells become null."""
    fields = pc.extract_regex(cells, _TIME)
    is_time = np.where(
        _has_field(fields, "am_pm"),
        _numeric_field(fields, "hour") <= 12,
        _has_field(fields, "minute"),
    )
    return pa.array(_seconds_since_midnight(fields), mask=~is_time)


def compact_dates(numbers: Array) -> Array:
    """Convert numbers such as 20240131 to dates. Other numbers become NaT."""
    low, high = COMPACT_DATE_RANGE
    is_date = (numbers >= low) & (numbers <= high) & (numbers == np.floor(numbers))
    integers = np.where(is_date, numbers, low).astype(np.int64)
    year = integers // 10_000
    month = integers // 100 % 100
    day = integers % 100
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    # An impossible day, such as 30 February, lands in another month.
    is_date &= (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return np.where(is_date, dates, np.datetime64("NaT", "D")).astype("datetime64[us]")


def read_numeric_dates(cells: pa.Array) -> pa.Array:
    """Parse dates that are written as numbers: 20240131, or a spreadsheet's serial number 45322."""
    compact = pc.replace_substring_regex(cells, r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$", r"\1-\2-\3")
    serial = null_where(cells, pc.invert(pc.match_substring_regex(cells, r"^\d{5}(\.\d+)?$")))
    days = pc.subtract(serial.cast(pa.float64()), _DAYS_FROM_EXCEL_TO_UNIX)
    seconds = pc.round(pc.multiply(days, _SECONDS_PER_DAY)).cast(pa.int64())
    serial_dates = seconds.cast(pa.timestamp("s")).cast(TIMESTAMP)
    return pc.coalesce(serial_dates, read_dates(compact).first)


def _in_standard_order(cells: pa.Array, n_probed: int = 200) -> pa.Array:
    """Rewrite periods, and any of the `_REORDERINGS` that the first ``n_probed`` cells show."""
    cells = with_first_days(cells)
    for pattern, replacement in _REORDERINGS:
        if pc.match_substring_regex(cells[:n_probed], pattern).true_count:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _apply_zone(
    reading: Reading, fields: pa.Array, offset_minutes: Array, zone: str | None
) -> None:
    """Set the reading's unit to the zone that its offsets imply, and convert naive times to UTC."""
    is_parsed = np.asarray(reading.first.is_valid())
    is_naive = ~(_has_field(fields, "sign") | _has_field(fields, "utc"))
    has_offset = is_parsed & ~is_naive
    implied_zone = ""
    if has_offset.any():
        instants = reading.first.to_numpy(zero_copy_only=False)
        implied_zone = find_zone(instants[has_offset], offset_minutes[has_offset])
    reading.unit = implied_zone

    zone = zone or implied_zone
    if zone and (is_parsed & is_naive).any():
        reading.remarks.append(Remark(ASSUMED_ZONE_NOTE, NoteRank.DOUBT, zone))
        for order, values in reading.values.items():
            in_utc = pa.array(in_zone(values.to_pandas(), zone, is_local=True)).cast(TIMESTAMP)
            reading.values[order] = pc.if_else(is_naive, in_utc, values)


def _note_future_years(reading: Reading, fields: pa.Array) -> None:
    """Add a remark if a date with a two-digit year was placed in the future."""
    has_full_year = pc.match_substring_regex(pc.struct_field(fields, "day"), r"\d{4}")
    latest = pc.max(reading.first.filter(pc.invert(has_full_year))).as_py()
    if latest and latest > datetime.now():
        reading.remarks.append(Remark(_FUTURE_NOTE, NoteRank.DOUBT, f"up to {latest.year}"))


def _offset_minutes(fields: pa.Array) -> Array:
    """Return each time's signed offset from UTC in minutes, or 0 if it has none."""
    is_west = _to_mask(pc.equal(pc.struct_field(fields, "sign"), "-"))
    minutes = 60 * _numeric_field(fields, "zone_hour") + _numeric_field(fields, "zone_minute")
    return np.asarray((1 - 2 * is_west) * minutes)


def _seconds_since_midnight(fields: pa.Array) -> Array:
    hour = _numeric_field(fields, "hour")
    am_pm = pc.ascii_lower(pc.struct_field(fields, "am_pm"))
    # 12 AM is hour 0, and 12 PM is hour 12.
    hour = hour - 12 * (_to_mask(pc.not_equal(am_pm, "")) & (hour >= 12))
    hour += 12 * _to_mask(pc.equal(am_pm, "p"))
    minute = _numeric_field(fields, "minute")
    second = _numeric_field(fields, "second")
    return np.asarray(3600 * hour + 60 * minute + second)


def _numeric_field(fields: pa.Array, name: str) -> Array:
    """Return a named group of the regex matches as floats, with 0 where it is absent."""
    digits = pc.replace_substring(pc.struct_field(fields, name), ",", ".")
    numbers = null_where(digits, pc.equal(digits, "")).cast(pa.float64())
    return np.asarray(numbers.fill_null(0))


def _has_field(fields: pa.Array, name: str) -> Array:
    """Return a mask of the regex matches in which a named group is not empty."""
    return _to_mask(pc.not_equal(pc.struct_field(fields, name), ""))


def _to_mask(booleans: pa.Array) -> Array:
    """Convert Arrow booleans to a NumPy mask, with False for null."""
    return np.asarray(booleans.fill_null(False))


def _parse_day(text: str, order: str) -> datetime | None:
    """Parse a match of `DATE_PATTERN`, or return None if it is no valid date.

    The ``order``, "dmy" or "mdy", matters only where the text leaves it open.
    """
    without_ordinals = re.sub(r"(?<=\d)(?:st|nd|rd|th)", "", text)
    words = re.findall(r"\d+|[^\W\d]+", without_ordinals.lower())
    if len(words) < 3:  # the name of the month began like an ordinal's ending
        return None
    date_words = words[-3:]  # after any day of the week
    first, second, _ = date_words
    if len(first) == 4 and first.isdigit():
        year, month, day = date_words
    # No country writes the month first with dots.
    elif first.isalpha() or (order == "mdy" and second.isdigit() and "." not in text):
        month, day, year = date_words
    else:
        day, month, year = date_words
    with suppress(ValueError):
        return datetime(_full_year(year), _month_number(month), int(day))
    return None


def _full_year(year: str) -> int:
    """Parse a year. As in POSIX, two digits stand for 1969 to 2068."""
    if len(year) == 4:
        return int(year)
    century = 1900 if int(year) >= 69 else 2000
    return century + int(year)


def _month_number(month: str) -> int:
    """Parse a month's digits or the start of its English name, or return 0 for another word."""
    if not month.isalpha():
        return int(month)
    return next((number for number, name in enumerate(MONTHS, 1) if name.startswith(month)), 0)
