"""List the shapes that a date may have, and convert its fields to seconds since 1970.

SQL and ONNX each split a date's text into `DateFields` in their own way. The calendar and
time-zone arithmetic that follows, in `seconds_since_1970`, is shared.
"""

from dataclasses import dataclass
from datetime import timezone
from enum import IntEnum
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.tables.written.dates import MONTHS
from farmetric.data.tables.written.periods import FIRST_YEAR, LAST_YEAR
from farmetric.data.tables.written.zones import in_zone
from farmetric.exports.inputs import ExportInput
from farmetric.exports.values import ParsedColumn, Value, where

# One of these comes between a day and its time.
TIME_SEPARATORS = (" ", "T", ", ")
# These may follow a time, before any offset.
AM_PM = ("AM", "PM", "am", "pm")
UTC_NAMES = ("Z", "UTC", "GMT")
# 1970-01-01 has this number if 1 March of the year 0 is day 1.
_EPOCH_DAY_NUMBER = 719_469


class Layout(IntEnum):
    """A layout gives the order of a date's fields. The number 0 is kept for malformed dates."""

    YEAR_FIRST = 1
    DAY_FIRST = 2
    MONTH_FIRST = 3
    # The shape does not show which comes first, as in 01/02/2024.
    DAY_OR_MONTH_FIRST = 4
    # There is one field, as in 20240131.
    COMPACT = 5
    # There are two fields, as in 2022-12 and Dec 2022. They mean the first day of the month.
    YEAR_AND_MONTH = 6
    MONTH_AND_YEAR = 7


def _month_numbers() -> dict[str, float]:
    """Map the lower-case names and abbreviations of the months to the numbers 1 to 12."""
    numbers: dict[str, float] = {}
    for number, month in enumerate(MONTHS, 1):
        names = [month, month[:3]]
        if month == "september":
            names.append("sept")
        numbers |= dict.fromkeys(names, float(number))
    return numbers


def _layouts_by_shape() -> dict[str, Layout]:
    """Map each readable shape of a day to its layout.

    In a shape, 9 stands for any digit and M for a month's name: 31 Jan 2024 is "99 M 9999".
    """
    days_or_months = ("9", "99")
    years = ("99", "9999")

    # These shapes have digits only.
    layouts = dict.fromkeys(["99999999", "99999999.9"], Layout.COMPACT)
    layouts["99.99.99"] = Layout.DAY_FIRST
    for first, second in product(days_or_months, days_or_months):
        layouts[f"{first}.{second}.9999"] = Layout.DAY_FIRST
        for mark in "-/.":
            layouts[f"9999{mark}{first}{mark}{second}"] = Layout.YEAR_FIRST
        for mark, year in product("-/", years):
            layouts[f"{first}{mark}{second}{mark}{year}"] = Layout.DAY_OR_MONTH_FIRST

    # These name the month.
    for day in days_or_months:
        for mark, year in product(" -/", years):
            layouts[f"{day}{mark}M{mark}{year}"] = Layout.DAY_FIRST
        layouts[f"M {day} 9999"] = Layout.MONTH_FIRST
        layouts[f"M {day}, 9999"] = Layout.MONTH_FIRST
        layouts[f"9999-M-{day}"] = Layout.YEAR_FIRST

    # These have no day.
    for mark in "-/":
        layouts[f"9999{mark}99"] = Layout.YEAR_AND_MONTH
        for month in days_or_months:
            layouts[f"{month}{mark}9999"] = Layout.MONTH_AND_YEAR
    for mark in " -":
        layouts[f"M{mark}9999"] = Layout.MONTH_AND_YEAR
    return layouts


MONTH_NUMBERS = _month_numbers()
LAYOUTS_BY_SHAPE = _layouts_by_shape()


@dataclass(frozen=True)
class TimeFields:
    """These are the fields of a time such as 3:53:10 PM. Its minute and second are below 60."""

    hour: Value
    minute: Value
    second: Value
    is_am: Value
    is_pm: Value

    def seconds_since_midnight(self) -> ParsedColumn:
        """Convert the time to seconds. With AM or PM, an hour above 12 is unreadable."""
        is_12_hour = self.is_am | self.is_pm
        hour = where(is_12_hour & self.hour.equals(12), 0, self.hour)
        hour += where(self.is_pm, 12, 0)
        seconds = hour * 3600 + self.minute * 60 + self.second
        is_readable = ~is_12_hour | (self.hour <= 12)
        return ParsedColumn(seconds, is_readable)


@dataclass(frozen=True)
class DateFields:
    """These are the fields of a date's text, which are arbitrary unless it ``is_well_formed``.

    Attributes
    ----------
    is_missing
        Whether the text means a missing value, as NA does.
    is_well_formed
        Whether it has a readable shape. The day may still not exist, like 2024-02-30.
    layout
        The number of its `Layout`.
    first, middle, last
        The fields of the day as numbers, in the order of the text. An absent field is 0. Where
        there are only two, an engine may give the second as either ``middle`` or ``last``.
    has_short_year
        Whether the year has two digits.
    has_time
        Whether a time follows the day.
    time
        That time, or else midnight.
    offset
        The seconds ahead of UTC, or a missing value if the text gives no zone.
    """

    is_missing: Value
    is_well_formed: Value
    layout: Value
    first: Value
    middle: Value
    last: Value
    has_short_year: Value
    has_time: Value
    time: TimeFields
    offset: Value


def seconds_since_1970(fields: DateFields, source: ExportInput) -> ParsedColumn:
    """Convert a date's fields to the instant that `predict` reads, in seconds since 1970 UTC."""
    days = _days_since_1970(fields, source)
    time = fields.time.seconds_since_midnight()
    local_seconds = days.value * 86_400 + time.value
    offset = _utc_offset(fields, local_seconds, source)
    is_valid = fields.is_well_formed & days.is_readable & time.is_readable
    is_valid &= (fields.time.hour < 24) & ~offset.is_missing()
    seconds = where(is_valid, local_seconds - offset, np.nan)
    return ParsedColumn(seconds, is_valid | fields.is_missing)


def _days_since_1970(fields: DateFields, source: ExportInput) -> ParsedColumn:
    """Count the days from 1970-01-01. A date that is ambiguous or does not exist is unreadable."""
    is_compact = fields.layout.equals(Layout.COMPACT)
    is_year_first = fields.layout.equals(Layout.YEAR_FIRST)
    is_month_first, is_ambiguous = _resolve_date_order(fields, source.notation.convention)
    year, month, day = _year_month_day(fields, is_compact, is_year_first, is_month_first)

    # A date without a day means the first of its month.
    is_year_and_month = fields.layout.equals(Layout.YEAR_AND_MONTH)
    lacks_day = is_year_and_month | fields.layout.equals(Layout.MONTH_AND_YEAR)
    second_field = fields.middle + fields.last  # One of these two is 0.
    year = where(lacks_day, where(is_year_and_month, fields.first, second_field), year)
    month = where(lacks_day, where(is_year_and_month, second_field, fields.first), month)
    day = where(lacks_day, 1, day)

    days = _last_day_before(year, month) + day
    is_valid = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1)
    is_valid &= days <= _last_day_before(year, month + 1)
    is_valid &= ~lacks_day | ((year >= FIRST_YEAR) & (year <= LAST_YEAR) & ~fields.has_time)

    # `predict` gives a compact date neither a time nor a zone. It does allow the fraction in
    # 20240131.0, which is how a float column prints one.
    has_one_field = fields.middle.equals(0) & fields.last.equals(0) & ~fields.has_time
    is_allowed = ~is_compact
    if not source.notation.zone:
        is_allowed |= has_one_field
    return ParsedColumn(days, is_valid & is_allowed & ~is_ambiguous)


def _resolve_date_order(fields: DateFields, training_order: str | None) -> tuple[Value, Value]:
    """Return masks of the dates whose month comes first, and of those that remain ambiguous.

    A date such as 01/02/2024 is read in the training order, "mdy" or "dmy", unless another date
    of the batch proves the opposite order.
    """
    first = fields.first
    middle = fields.middle
    # Dates with dots are not among these. No country writes the month first with dots, so they
    # prove nothing about the rest of the batch.
    has_either_order = fields.layout.equals(Layout.DAY_OR_MONTH_FIRST)
    proves_day_first = has_either_order & (first > 12)
    proves_month_first = has_either_order & (middle > 12)
    is_ambiguous = has_either_order & (first <= 12) & (middle <= 12) & ~first.equals(middle)
    is_month_first = fields.layout.equals(Layout.MONTH_FIRST) | proves_month_first
    if training_order == "mdy":
        is_month_first |= is_ambiguous
        is_ambiguous &= first.program.count_rows(proves_day_first) > 0
    elif training_order == "dmy":
        is_ambiguous &= first.program.count_rows(proves_month_first) > 0
    return is_month_first, is_ambiguous


def _year_month_day(
    fields: DateFields, is_compact: Value, is_year_first: Value, is_month_first: Value
) -> tuple[Value, Value, Value]:
    """Pick the year, month and day from the fields. Where no mask holds, the day comes first."""
    first = fields.first
    middle = fields.middle
    last = fields.last

    # As in POSIX, a two-digit year is from 1969 to 2068.
    implied_century = where(last < 69, 2000, 1900)
    century = where(fields.has_short_year, implied_century, 0)
    compact_year = first // 10_000
    year = where(is_year_first, first, last + century)
    year = where(is_compact, compact_year, year)

    compact_month = (first // 100) % 100
    month = where(is_month_first, first, middle)
    month = where(is_compact, compact_month, month)

    day = where(is_month_first, middle, first)
    day = where(is_year_first, last, day)
    day = where(is_compact, first % 100, day)
    return year, month, day


def _last_day_before(year: Value, month: Value) -> Value:
    """Return the last day before a month, in days since 1970. Month 13 is the next January."""
    # Years are counted from March, so that a leap day is the last day of its year.
    is_before_march = month < 3
    full_years = where(is_before_march, year - 1, year)
    months_since_march = month + where(is_before_march, 9, -3)
    leap_days = full_years // 4 - full_years // 100 + full_years // 400
    days_in_full_years = full_years * 365 + leap_days
    # From March, the lengths 31, 30, 31, 30, 31 repeat, which makes 153 days in five months.
    days_in_full_months = (months_since_march * 153 + 2) // 5
    return days_in_full_years + days_in_full_months - _EPOCH_DAY_NUMBER


def _utc_offset(fields: DateFields, local_seconds: Value, source: ExportInput) -> Value:
    """Return each time's seconds ahead of UTC, or a missing value where that cannot be known."""
    program = local_seconds.program
    lacks_offset = fields.offset.is_missing()
    if source.local_zone is None:
        return fields.offset
    if source.notation.zone:
        transitions, offsets = _zone_transitions(source.local_zone)
        default_offset = program.step_function(local_seconds, transitions, offsets)
    else:
        # Training had no zone, so `predict` would take one from the batch's other cells. A time
        # without an offset is therefore read only if none of those is ahead of UTC or behind it.
        has_nonzero_offset = (fields.offset < 0) | (fields.offset > 0)
        shows_zone = has_nonzero_offset & (fields.time.hour < 24)
        default_offset = where(program.count_rows(shows_zone) > 0, np.nan, 0)
    return where(lacks_offset, default_offset, fields.offset)


@cache
def _zone_transitions(zone: str, start: str = "1970", end: str = "2100") -> tuple[Array, Array]:
    """Tabulate a zone's UTC offset as a step function of local time.

    Returns
    -------
    transitions : array of shape (n,)
        The local times at which the offset changes, in seconds since 1970.
    offsets : array of shape (n + 1,)
        The offsets before, between and after those, in seconds. An offset is NaN for local times
        that are skipped, as when summer time begins. Unless the zone is a fixed offset, it is also
        NaN before ``start`` and from ``end`` on.
    """
    days = pd.date_range(start, end, freq="D", unit="us")
    daily_offsets = _offsets_at(days, zone)
    is_fixed_offset = isinstance(pd.Timestamp(0, tz=zone).tzinfo, timezone)
    if is_fixed_offset:
        return np.empty(0), daily_offsets[:1]

    # Only the days on which the offset changes are searched minute by minute.
    transition_days = days[:-1][daily_offsets[1:] != daily_offsets[:-1]].to_numpy()
    minutes_of_day = np.arange(1, 24 * 60 + 1).astype("timedelta64[m]")
    minutes = transition_days[:, None] + minutes_of_day
    times = pd.DatetimeIndex(np.r_[days.to_numpy()[:1], minutes.ravel()])
    # Infinity replaces NaN for now, so that two skipped minutes compare as equal.
    offsets = np.nan_to_num(_offsets_at(times, zone), nan=np.inf)
    is_transition = np.r_[True, offsets[1:] != offsets[:-1]]

    transition_times = times[is_transition].append(days[-1:])
    transitions = transition_times.as_unit("s").to_numpy().astype(float)
    offsets = np.r_[np.nan, offsets[is_transition], np.nan]
    return transitions, np.where(np.isinf(offsets), np.nan, offsets)


def _offsets_at(local_times: pd.DatetimeIndex, zone: str) -> Array:
    """Return the UTC offset in seconds at each local time, or NaN if the zone skips that time."""
    zoned = in_zone(pd.Series(local_times), zone, is_local=True)
    round_trip = zoned.dt.tz_localize(None)
    in_utc = zoned.dt.tz_convert(None)
    offsets = (round_trip - in_utc).dt.total_seconds()
    exists = round_trip.to_numpy() == local_times.to_numpy()
    return np.where(exists, offsets, np.nan)
