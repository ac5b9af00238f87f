"""Round a bound of some training values, so that it no longer reveals one row's cell."""

import math
from collections.abc import Callable
from decimal import Decimal

import numpy as np

_SECONDS_PER_HOUR = 3_600
_SECONDS_PER_DAY = 86_400
# Dates are rounded to the first of these NumPy units whose minimum span, in seconds, they reach.
_DATE_UNITS = (
    ("Y", 3650 * _SECONDS_PER_DAY),
    ("M", 300 * _SECONDS_PER_DAY),
    ("D", 2 * _SECONDS_PER_DAY),
    ("h", 2 * _SECONDS_PER_HOUR),
    ("m", 0),
)


def rounded_down(value: float, span: float, is_date: bool = False) -> float:
    """Return a round number at or below the value, given the span of the values around it.

    That keeps one significant digit, or more where the span is narrow. Dates are in seconds, and
    go to the start of a calendar unit.
    """
    if is_date:
        return _rounded_date(value, span, upward=False)
    return _rounded_number(value, span, math.floor)


def rounded_up(value: float, span: float, is_date: bool = False) -> float:
    """Return a round number at or above the value, as `rounded_down` does below it."""
    if is_date:
        return _rounded_date(value, span, upward=True)
    return _rounded_number(value, span, math.ceil)


def rounded_outward(low: float, high: float, is_date: bool = False) -> tuple[float, float]:
    """Return round bounds that enclose these."""
    span = float(high) - float(low)
    return rounded_down(low, span, is_date), rounded_up(high, span, is_date)


def _rounded_number(value: float, span: float, to_whole: Callable[[Decimal], int]) -> float:
    """Round to a multiple of a power of ten, in decimal arithmetic so that 0.3 stays 0.3."""
    value = float(value)
    if not 0 < abs(value) < 1e300:
        return value
    magnitude = min(abs(value), span / 2) if span > 0 else abs(value)
    step = Decimal(10) ** math.floor(math.log10(magnitude))
    return float(to_whole(Decimal(repr(value)) / step) * step)


def _rounded_date(seconds: float, span: float, upward: bool) -> float:
    """Round to the start of a calendar unit: the one that holds the date, or the next one."""
    if not math.isfinite(seconds):
        return seconds
    unit = next(unit for unit, min_span in _DATE_UNITS if span >= min_span)
    start = np.datetime64(math.floor(seconds), "s").astype(f"datetime64[{unit}]")
    this_start, next_start = (start + np.arange(2)).astype("datetime64[s]").astype(float)
    return float(next_start if upward and this_start != seconds else this_start)
