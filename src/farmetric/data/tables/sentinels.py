"""Find sentinel values among numbers: codes such as -9, -200 or 9999 that stand for "unknown"."""

import re

import numpy as np

from farmetric._core.arrays import Array

# A survey has a few reasons for a missing answer, and one row alone may be a real refund.
_MOST_CODES = 4
_FEWEST_CODED_ROWS = 5
# With fewer distinct amounts, a column is a set of levels, and has no range to lie outside of.
_FEWEST_AMOUNTS = 5
_MANY_AMOUNTS = 20
# Within so many steps of a scale, a negative value continues that scale.
_STEPS_APART = 5


def find_sentinels(values: Array) -> tuple[float, ...]:
    """Return the repeated values that stand apart from all the amounts, in ascending order.

    They are up to four negative values below the amounts, and a run of nines above them. Zero is
    never one, so zero-inflated amounts are left as they are.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    n_low = _count_low_sentinels(distinct, counts)
    sentinels = distinct[:n_low].tolist()
    if _ends_in_sentinel(distinct[n_low:], counts[n_low:]):
        sentinels.append(float(distinct[-1]))
    return tuple(sentinels)


def is_nines(value: float) -> bool:
    """Tell whether a number is written with nines alone, as 999 and -99.9 are."""
    return re.fullmatch(r"-?9+(\.9+)?", np.format_float_positional(value, 4, trim="-")) is not None


def _count_low_sentinels(distinct: Array, counts: Array) -> int:
    """Return how many of the lowest distinct values are sentinels."""
    most = min(_MOST_CODES, int(np.sum(distinct < 0)), len(distinct) - _FEWEST_AMOUNTS)
    for n_codes in range(most, 0, -1):
        codes = distinct[:n_codes].tolist()
        n_rows = counts[:n_codes].sum()
        are_nines = all(map(is_nines, codes))
        are_round = all(code.is_integer() or is_nines(code) for code in map(float, codes))
        # A value that most rows have, such as a lost stake, is an amount.
        is_minority = are_nines or 2 * n_rows < counts.sum()
        is_repeated = n_rows >= _FEWEST_CODED_ROWS * n_codes
        if are_round and is_minority and is_repeated and _is_below(codes[-1], distinct[n_codes:]):
            return n_codes
    return 0


def _is_below(code: float, amounts: Array) -> bool:
    """Tell whether a negative value lies apart from the sorted distinct amounts above it."""
    gap = amounts[0] - code
    steps = gap / np.diff(amounts).min()
    if amounts[0] < 0:
        # Where amounts can be negative, the sign says nothing, and only a wide gap does.
        needed = np.ptp(amounts) / (2 if is_nines(code) else 1)
        return bool(gap > needed and steps >= _STEPS_APART)
    is_off_scale = len(amounts) >= _MANY_AMOUNTS and not np.isclose(steps, round(steps))
    return bool(steps >= _STEPS_APART or is_off_scale)


def _ends_in_sentinel(distinct: Array, counts: Array) -> bool:
    """Tell whether the greatest value is nines, and further from the rest than those are wide."""
    if len(distinct) <= _FEWEST_AMOUNTS or counts[-1] < _FEWEST_CODED_ROWS:
        return False
    amounts = distinct[:-1]
    # Among a few levels, such as prices of 199, 299 and 999, it takes a far wider gap.
    needed = np.ptp(amounts) * (1 if len(amounts) >= _MANY_AMOUNTS else 10)
    return bool(
        distinct[-1] > 10 and is_nines(distinct[-1]) and distinct[-1] - amounts[-1] > needed
    )
