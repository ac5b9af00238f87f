"""Infer a time zone from UTC offsets, and attach a zone to times that have none."""

from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array

# Many zones have the same offsets, so these well-known names are tried first.
_FAMILIAR_ZONES = (
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles")),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Australia/Sydney"),
)


def find_zone(instants: Array, offset_minutes: Array, n_compared: int = 200) -> str:
    """Name a time zone that has these UTC offsets at these instants, which are given in UTC.

    About ``n_compared`` evenly spaced instants are checked. If no zone with daylight saving time
    fits, return the commonest offset, such as "UTC+01:00".
    """
    distinct_offsets, counts = np.unique(offset_minutes, return_counts=True)
    # Two offsets may be the summer and winter time of one zone.
    if len(distinct_offsets) == 2:
        rows = np.linspace(0, len(offset_minutes) - 1, n_compared).astype(int)
        rows = np.union1d(rows, [np.argmin(offset_minutes), np.argmax(offset_minutes)])
        observed = list(zip(instants[rows].tolist(), offset_minutes[rows].tolist(), strict=True))
        available = available_timezones()
        familiar = [zone for zone in _FAMILIAR_ZONES if zone in available]
        for zone in familiar + sorted(available):
            if all(_utc_offset(instant, zone) == offset for instant, offset in observed):
                return zone
    return str(timezone(timedelta(minutes=distinct_offsets[counts.argmax()])))


def _utc_offset(instant: datetime, zone: str) -> float | None:
    """Return a zone's offset in minutes at an instant in UTC, or None if that is out of range."""
    try:
        offset = instant.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).utcoffset()
    except OverflowError:
        return None
    return (offset or timedelta()).total_seconds() / 60


def in_zone(times: pd.Series, zone: str, is_local: bool) -> pd.Series:
    """Make naive times aware of a zone. They are its local times if ``is_local``, or else UTC."""
    if not is_local:
        return times.dt.tz_localize("UTC").dt.tz_convert(zone)
    # When daylight saving time ends, an hour occurs twice. The first occurrence is taken.
    is_summer_time = np.ones(len(times), bool)
    return times.dt.tz_localize(zone, ambiguous=is_summer_time, nonexistent="shift_forward")
