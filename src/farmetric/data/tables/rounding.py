"""Round a bound of some training values, so that it no longer quotes one row's cell."""

import math
from collections.abc import Callable
from decimal import Decimal

import numpy as np

# Calendar units, each with the span in seconds from which dates are rounded to it.
_DAY = 86_400
_DATE_UNITS = (("Y", 3650 * _DAY), ("M", 300 * _DAY), ("D", 2 * _DAY), ("h", 7200), ("m", 0))


def rounded_down(value: float, span: float, is_date: bool = False) -> float:
    """Return a round number at or below the value, given the span of the values around it.

    That keeps one significant digit, or more where the span is narrow. Dates are in seconds, and
    go to the start of a calendar unit.
    """
    return _rounded_date(value, span, 0) if is_date else _rounded_number(value, span, math.floor)


def rounded_up(value: float, span: float, is_date: bool = False) -> float:
    """Return a round number at or above the value, as `rounded_down` does below it."""
    return _rounded_date(value, span, 1) if is_date else _rounded_number(value, span, math.ceil)


def rounded_outward(low: float, high: float, is_date: bool = False) -> tuple[float, float]:
    """Return round bounds that enclose these."""
    span = float(high) - float(low)
    return rounded_down(low, span, is_date), rounded_up(high, span, is_date)


def _rounded_number(value: float, span: float, to_whole: Callable[[Decimal], int]) -> float:
    value = float(value)
    if not 0 < abs(value) < 1e300:
        return value
    size = min(abs(value), span / 2) if span > 0 else abs(value)
    step = Decimal(10) ** math.floor(math.log10(size))
    return float(to_whole(Decimal(repr(value)) / step) * step)


def _rounded_date(seconds: float, span: float, n_units_later: int) -> float:
    if not math.isfinite(seconds):
        return seconds
    unit = next(unit for unit, least_span in _DATE_UNITS if span >= least_span)
    start = np.datetime64(math.floor(seconds), "s").astype(f"datetime64[{unit}]")
    starts = (start + np.arange(2)).astype("datetime64[s]").astype(float)
    return float(starts[0] if starts[0] == seconds else starts[n_units_later])
