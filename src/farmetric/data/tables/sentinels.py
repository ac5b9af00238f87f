"""Find sentinel values among numbers: codes such as -9, -200 or 9999 that stand for "unknown".

The other values of a column, which are real quantities, are called its *amounts*.
"""

import re
from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array


def find_sentinels(values: Array) -> tuple[float, ...]:
    """Return the repeated values that stand apart from all the amounts, in ascending order.

    They are up to four negative values below the amounts, and a run of nines above them. Zero is
    never one, so zero-inflated amounts are left as they are.
    """
    return SentinelDetector().find(values)


def is_nines(value: float) -> bool:
    """Tell whether a number is written with nines alone, as 999 and -99.9 are."""
    text = np.format_float_positional(value, 4, trim="-")
    return re.fullmatch(r"-?9+(\.9+)?", text) is not None


@dataclass(frozen=True)
class SentinelDetector:
    """Decide which of a column's extreme values are sentinels.

    Attributes
    ----------
    max_codes : int
        The most negative sentinels of a column. A survey has a few reasons for a missing answer.
    min_rows_per_code : int
        How often a sentinel occurs at least. One row alone may be a real refund.
    min_amounts : int
        With fewer distinct amounts, a column is a set of levels, and has no range to lie outside.
    many_amounts : int
        From this many distinct amounts, their spacing and their range are reliable.
    min_steps_apart : int
        Within this many steps of a scale, a negative value continues that scale.
    """

    max_codes: int = 4
    min_rows_per_code: int = 5
    min_amounts: int = 5
    many_amounts: int = 20
    min_steps_apart: int = 5

    def find(self, values: Array) -> tuple[float, ...]:
        """Return the sentinels among these values, in ascending order."""
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        n_low = self._count_low_sentinels(distinct, counts)
        sentinels = distinct[:n_low].tolist()
        if self._ends_in_sentinel(distinct[n_low:], counts[n_low:]):
            sentinels.append(float(distinct[-1]))
        return tuple(sentinels)

    def _count_low_sentinels(self, distinct: Array, counts: Array) -> int:
        """Return how many of the lowest distinct values are sentinels."""
        n_negative = int(np.sum(distinct < 0))
        max_codes = min(self.max_codes, n_negative, len(distinct) - self.min_amounts)
        for n_codes in range(max_codes, 0, -1):
            codes = distinct[:n_codes].tolist()
            amounts = distinct[n_codes:]
            n_rows = counts[:n_codes].sum()
            are_nines = all(map(is_nines, codes))
            are_round = all(code.is_integer() or is_nines(code) for code in map(float, codes))
            # A value that most rows have, such as a lost stake, is an amount.
            is_minority = are_nines or 2 * n_rows < counts.sum()
            is_repeated = n_rows >= self.min_rows_per_code * n_codes
            if are_round and is_minority and is_repeated and self._is_far_below(codes[-1], amounts):
                return n_codes
        return 0

    def _is_far_below(self, code: float, amounts: Array) -> bool:
        """Tell whether a negative value lies apart from the sorted distinct amounts above it."""
        gap = amounts[0] - code
        n_steps = gap / np.diff(amounts).min()
        if amounts[0] < 0:
            # Where amounts can be negative, the sign says nothing, and only a wide gap does.
            min_gap = np.ptp(amounts) / (2 if is_nines(code) else 1)
            return bool(gap > min_gap and n_steps >= self.min_steps_apart)
        is_off_scale = len(amounts) >= self.many_amounts and not np.isclose(n_steps, round(n_steps))
        return bool(n_steps >= self.min_steps_apart or is_off_scale)

    def _ends_in_sentinel(self, distinct: Array, counts: Array) -> bool:
        """Tell whether the greatest value is nines, and further from the rest than their range."""
        if len(distinct) <= self.min_amounts or counts[-1] < self.min_rows_per_code:
            return False
        greatest = distinct[-1]
        amounts = distinct[:-1]
        # Among a few levels, such as prices of 199, 299 and 999, it takes a far wider gap.
        min_gap = np.ptp(amounts) * (1 if len(amounts) >= self.many_amounts else 10)
        return bool(greatest > 10 and is_nines(greatest) and greatest - amounts[-1] > min_gap)
