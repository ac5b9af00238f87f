"""Time zones: which one some offsets come from, and the instants of times without an offset."""

from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array

# Many zones keep the same clock, and these names are the ones that people know.
_FAMILIAR = (
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles")),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Australia/Sydney"),
)
_COMPARED = 200


def find_zone(instants: Array, minutes: Array) -> str:
    """A zone that has these offsets at these instants in UTC, or else the commonest offset."""
    offsets, counts = np.unique(minutes, return_counts=True)
    # A zone has a summer and a winter time.
    if len(offsets) == 2:
        rows = np.linspace(0, len(minutes) - 1, _COMPARED).astype(int)
        rows = np.union1d(rows, [np.argmin(minutes), np.argmax(minutes)])
        pairs = list(zip(instants[rows].tolist(), minutes[rows].tolist(), strict=True))
        known = available_timezones()
        for name in filter(known.__contains__, (*_FAMILIAR, *sorted(known))):
            if all(_offset(instant, name) == offset for instant, offset in pairs):
                return name
    return str(timezone(timedelta(minutes=offsets[counts.argmax()])))


def _offset(instant: datetime, zone: str) -> float | None:
    try:
        offset = instant.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).utcoffset()
    except OverflowError:
        return None
    return (offset or timedelta()).total_seconds() / 60


def in_zone(times: pd.Series, zone: str, is_local: bool) -> pd.Series:
    """Times that have no zone, which are those of its clocks or else in UTC."""
    if not is_local:
        return times.dt.tz_localize("UTC").dt.tz_convert(zone)
    # Of an hour that comes twice, the first is taken.
    return times.dt.tz_localize(zone, np.ones(len(times), bool), "shift_forward")
