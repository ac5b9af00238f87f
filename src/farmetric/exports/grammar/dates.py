"""The forms of dates and times, and the arithmetic from their fields to seconds since 1970."""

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
from farmetric.exports.inputs import Input
from farmetric.exports.values import Cell, Value, where

MONTH_NUMBERS = {
    name: float(number)
    for number, month in enumerate(MONTHS, 1)
    for name in (month, month[:3], "sept" if month == "september" else month)
}
# What may come between a day and its time.
TIME_SEPARATORS = (" ", "T", ", ")
# What may follow a time, before any offset.
HALVES = ("AM", "PM", "am", "pm")
UTC_NAMES = ("Z", "UTC", "GMT")
# The years for which a zone's changes of offset are listed.
_ZONE_YEARS = ("1970", "2100")
# What `_days_since_1970` counts for 1970-01-01 before it subtracts this.
_EPOCH_DAYS = 719_469


class Layout(IntEnum):
    """The order of a date's fields."""

    YEAR_FIRST = 1
    DAY_FIRST = 2
    MONTH_FIRST = 3
    # The day or the month is first, as in 01/02/2024.
    EITHER = 4
    # One field, as in 20240131.
    COMPACT = 5
    # Two fields, as in 2022-12 and Dec 2022, which stand for the first day of the month.
    YEAR_AND_MONTH = 6
    MONTH_AND_YEAR = 7


def _shapes() -> dict[str, Layout]:
    short = "9", "99"
    shapes = dict.fromkeys(["99999999", "99999999.9"], Layout.COMPACT)
    shapes["99.99.99"] = Layout.DAY_FIRST
    for first, second in product(short, short):
        shapes[f"{first}.{second}.9999"] = Layout.DAY_FIRST
        for mark in "-/.":
            shapes[f"9999{mark}{first}{mark}{second}"] = Layout.YEAR_FIRST
        for mark, year in product("-/", ("99", "9999")):
            shapes[f"{first}{mark}{second}{mark}{year}"] = Layout.EITHER
    for day in short:
        for mark, year in product(" -/", ("99", "9999")):
            shapes[f"{day}{mark}M{mark}{year}"] = Layout.DAY_FIRST
        shapes[f"M {day} 9999"] = Layout.MONTH_FIRST
        shapes[f"M {day}, 9999"] = Layout.MONTH_FIRST
        shapes[f"9999-M-{day}"] = Layout.YEAR_FIRST
    for mark in "-/":
        shapes[f"9999{mark}99"] = Layout.YEAR_AND_MONTH
        for month in short:
            shapes[f"{month}{mark}9999"] = Layout.MONTH_AND_YEAR
    for mark in " -":
        shapes[f"M{mark}9999"] = Layout.MONTH_AND_YEAR
    return shapes


# The days that can be read. A 9 stands for any digit, and M for the name of a month.
SHAPES = _shapes()


@dataclass(frozen=True)
class Clock:
    """The fields of a time such as 3:53:10 PM. Its minutes and seconds are below 60."""

    hour: Value
    minute: Value
    second: Value
    is_am: Value
    is_pm: Value

    def seconds(self) -> Cell:
        """Return the seconds since midnight."""
        has_half = self.is_am | self.is_pm
        hour = where(has_half & self.hour.equals(12), 0, self.hour) + where(self.is_pm, 12, 0)
        seconds = hour * 3600 + self.minute * 60 + self.second
        return Cell(seconds, ~has_half | (self.hour <= 12))


@dataclass(frozen=True)
class DateFields:
    """These fields are parsed from a date's text. For malformed text they may be any numbers."""

    is_missing: Value
    is_well_formed: Value
    layout: Value
    first: Value
    middle: Value
    last: Value
    has_short_year: Value
    has_time: Value
    clock: Clock
    # In seconds ahead of UTC, and missing if the text has none.
    offset: Value


def seconds_since_1970(fields: DateFields, source: Input) -> Cell:
    """Return the instant that `predict` reads."""
    days = _days(fields, source)
    time = fields.clock.seconds()
    local = days.value * 86_400 + time.value
    offset = _offset(fields, local, source)
    is_readable = fields.is_well_formed & days.is_readable & time.is_readable
    is_readable &= (fields.clock.hour < 24) & ~offset.is_missing()
    seconds = where(is_readable, local - offset, np.nan)
    return Cell(seconds, is_readable | fields.is_missing)


def _days(fields: DateFields, source: Input) -> Cell:
    first = fields.first
    middle = fields.middle
    is_compact = fields.layout.equals(Layout.COMPACT)
    is_year_first = fields.layout.equals(Layout.YEAR_FIRST)
    is_either = fields.layout.equals(Layout.EITHER)

    shows_day_first = is_either & (first > 12)
    shows_month_first = is_either & (middle > 12)
    is_ambiguous = is_either & (first <= 12) & (middle <= 12) & ~first.equals(middle)
    is_month_first = fields.layout.equals(Layout.MONTH_FIRST) | shows_month_first
    if source.notation.convention == "mdy":
        is_month_first |= is_ambiguous
        is_ambiguous &= first.program.total(shows_day_first) > 0
    elif source.notation.convention == "dmy":
        # No country writes the month first with dots, so those contradict nothing.
        is_ambiguous &= first.program.total(shows_month_first) > 0

    # Two-digit years turn at 69, as in POSIX.
    century = where(fields.has_short_year, where(fields.last < 69, 2000, 1900), 0)
    year = where(is_compact, first // 10_000, where(is_year_first, first, fields.last + century))
    month = where(is_compact, first // 100 % 100, where(is_month_first, first, middle))
    day = where(is_year_first, fields.last, where(is_month_first, middle, first))
    day = where(is_compact, first % 100, day)

    is_year_and_month = fields.layout.equals(Layout.YEAR_AND_MONTH)
    is_period = is_year_and_month | fields.layout.equals(Layout.MONTH_AND_YEAR)
    # An engine gives the second of two fields as either the middle or the last, and the other as 0.
    second = middle + fields.last
    year = where(is_period, where(is_year_and_month, first, second), year)
    month = where(is_period, where(is_year_and_month, second, first), month)
    day = where(is_period, 1, day)

    days = _days_since_1970(year, month) + day
    exists = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1)
    exists &= days <= _days_since_1970(year, month + 1)
    exists &= ~is_period | ((year >= FIRST_YEAR) & (year <= LAST_YEAR) & ~fields.has_time)
    # A float column writes 20240131.0. `predict` gives a compact date neither a time nor a zone.
    is_plain = middle.equals(0) & fields.last.equals(0) & ~fields.has_time
    is_valid = ~is_compact if source.notation.zone else ~is_compact | is_plain
    return Cell(days, exists & is_valid & ~is_ambiguous)


def _days_since_1970(year: Value, month: Value) -> Value:
    """Count the days to the eve of a month. The 13th month is the next January."""
    # Years and months are counted from March, so that a leap day comes last.
    is_early = month < 3
    years = where(is_early, year - 1, year)
    months = month + where(is_early, 9, -3)
    leap_days = years // 4 - years // 100 + years // 400
    return years * 365 + leap_days + (months * 153 + 2) // 5 - _EPOCH_DAYS


def _offset(fields: DateFields, local: Value, source: Input) -> Value:
    """Return the offset of each time, which is missing where it cannot be known."""
    is_bare = fields.offset.is_missing()
    if source.local_zone is None:
        return fields.offset
    if source.notation.zone:
        usual = local.program.step_function(local, *_zone_offsets(source.local_zone))
    else:
        # `predict` would put a bare time in the zone of the column's other cells.
        is_shifted = ((fields.offset < 0) | (fields.offset > 0)) & (fields.clock.hour < 24)
        usual = where(local.program.total(is_shifted) > 0, np.nan, 0)
    return where(is_bare, usual, fields.offset)


@cache
def _zone_offsets(zone: str) -> tuple[Array, Array]:
    """Return the local times at which a zone's offset changes, and the offsets around them.

    The offset is NaN for a time that the clocks skip, and outside the listed years.
    """
    days = pd.date_range(*_ZONE_YEARS, freq="D", unit="us")
    daily = _offsets_at(days, zone)
    if isinstance(pd.Timestamp(0, tz=zone).tzinfo, timezone):
        return np.empty(0), daily[:1]
    changing = days[:-1][daily[1:] != daily[:-1]].to_numpy()
    minutes = changing[:, None] + np.arange(1, 24 * 60 + 1).astype("timedelta64[m]")
    times = pd.DatetimeIndex(np.r_[days.to_numpy()[:1], minutes.ravel()])
    offsets = np.nan_to_num(_offsets_at(times, zone), nan=np.inf)
    is_change = np.r_[True, offsets[1:] != offsets[:-1]]
    starts = times[is_change].append(days[-1:]).as_unit("s").to_numpy().astype(float)
    heights = np.r_[np.nan, offsets[is_change], np.nan]
    return starts, np.where(np.isinf(heights), np.nan, heights)


def _offsets_at(times: pd.DatetimeIndex, zone: str) -> Array:
    zoned = in_zone(pd.Series(times), zone, is_local=True)
    clocks = zoned.dt.tz_localize(None)
    offsets = (clocks - zoned.dt.tz_convert(None)).dt.total_seconds()
    return np.where(clocks.to_numpy() == times.to_numpy(), offsets, np.nan)
