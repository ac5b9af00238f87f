"""Dates and times in the forms that spreadsheets and databases export."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from farmetric.files.cells import without
from farmetric.files.numbers import Reading

TIMESTAMP = pa.timestamp("us")
DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4}"
    r"|\d\d\.\d\d\.\d\d|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d\d(?:\d\d)?|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
)
_PARTS = (
    rf"^(?P<day>{DAY})(?:[T ,:]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))?[ \x{202f}]?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_DAYS_FROM_EXCEL_TO_UNIX = 25_569


def read_dates(cells: pa.Array) -> Reading:
    """Read dates day first and month first, in UTC if they have a zone. Others become null."""
    found = pc.extract_regex(cells, _PARTS)

    def number(name: str) -> pa.Array:
        digits = pc.struct_field(found, name)
        return pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()).fill_null(0)

    hour, minute, second, zone_hour, zone_minute = (
        number(name).to_numpy() for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pc.ascii_lower(pc.struct_field(found, "half"))
    hour = hour - 12 * (_flags(pc.not_equal(half, "")) & (hour >= 12))
    hour += 12 * _flags(pc.equal(half, "pm"))
    west = _flags(pc.equal(pc.struct_field(found, "sign"), "-"))
    minute = 60 * hour + minute - (1 - 2 * west) * (60 * zone_hour + zone_minute)
    time = pa.array(((60 * minute + second) * 1e6).round().astype("timedelta64[us]"))

    days = pc.struct_field(found, "day").dictionary_encode()
    strict = {}
    for order in ("dmy", "mdy"):
        distinct = pa.array([_day(day, order) for day in days.dictionary.to_pylist()], TIMESTAMP)
        strict[order] = pc.add(distinct.take(days.indices), time)
    return Reading.either(strict)


def numbered_dates(cells: pa.Array) -> pa.Array:
    """Read what a known date column may hold instead: 20240131, or a spreadsheet's 45322."""
    compact = pc.replace_substring_regex(cells, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    serial = without(cells, pc.invert(pc.match_substring_regex(cells, r"^\d{5}(\.\d+)?$")))
    days = pc.subtract(serial.cast(pa.float64()), _DAYS_FROM_EXCEL_TO_UNIX)
    seconds = pc.round(pc.multiply(days, 86_400)).cast(pa.int64()).cast(pa.timestamp("s"))
    return pc.coalesce(seconds.cast(TIMESTAMP), read_dates(compact).first)


def _flags(mask: pa.Array) -> Any:
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def _day(text: str, order: str) -> datetime | None:
    first, second, year = re.findall(r"\d+|[a-z]+", text.lower())
    if first.isalpha() or second.isalpha():
        name, day = (first, second) if first.isalpha() else (second, first)
        month = next((str(n) for n, full in enumerate(_MONTHS, 1) if full.startswith(name)), "0")
    elif len(first) == 4:
        year, month, day = first, second, year
    elif order == "dmy" or "." in text:  # no country writes the month first with dots
        day, month = first, second
    else:
        month, day = first, second
    # Two-digit years turn at 69, as in POSIX.
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    with suppress(ValueError):
        return datetime(century + int(year), int(month), int(day))
    return None
