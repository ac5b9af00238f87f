"""A profile summarises the training rows, so that new ones can be compared with them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from farmetric._core.array_checks import are_indices, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.tables import Table
from farmetric.data.tables.cells import display_kind, read_labels
from farmetric.data.tables.matrix import cache_sized_blocks, read_matrix, sample_rows
from farmetric.data.tables.reader import Cells


@dataclass(frozen=True)
class FenceRule:
    """A fence lies at a multiple of the distance from a column's median to its extreme.

    Attributes
    ----------
    tail_values : int
        The weight of a tail is Hill's estimate over this many distinct values.
    tail_gain : float
        The multiple is ``min_multiple * exp(tail_gain * weight)``.
    min_multiple, max_multiple : float
        The bounds of that multiple.
    default_multiple : float
        The multiple for dates, and for a tail with too few values.
    """

    tail_values: int = 10
    tail_gain: float = 8.0
    min_multiple: float = 2.0
    max_multiple: float = 50.0
    default_multiple: float = 12.0

    def fences(self, distinct: Floats, median: float, is_date: bool) -> tuple[float, float]:
        """Return the lower and the upper fence of a column with these sorted distinct values."""
        with np.errstate(over="ignore"):
            value_range = np.ptp(distinct)
            below = self._reach(median - distinct[::-1], value_range, is_date)
            above = self._reach(distinct - median, value_range, is_date)
        return median - below, median + above

    def _reach(self, deviations: Floats, value_range: float, is_date: bool) -> float:
        """Return one fence's distance from the median, given the sorted deviations towards it."""
        tail = deviations[deviations > 0][-self.tail_values :]
        multiple = self.default_multiple
        if len(tail) == self.tail_values and not is_date:
            tail_weight = np.mean(np.log(tail[1:]) - np.log(tail[0]))
            multiple = self.min_multiple * np.exp(self.tail_gain * tail_weight)
            multiple = np.clip(multiple, self.min_multiple, self.max_multiple)
        by_tail = multiple * tail[-1] if len(tail) else 0
        # A short or absent tail still gets one training range. A constant column has no fence.
        by_range = (deviations.max() + value_range) or np.inf
        return float(max(by_tail, by_range))


@dataclass(frozen=True, eq=False)
class Profile:
    """A profile summarises each kept column of the training rows.

    Attributes
    ----------
    n_rows : int
        The number of those rows.
    names, kinds : tuple of str
        The name and the kind of each column.
    n_missing : ndarray of shape (n_columns,)
        The number of missing cells.
    mode_shares : ndarray of shape (n_columns,)
        The mode's share of the cells that are not missing.
    extremes : ndarray of shape (2, n_columns)
        The least and the greatest value. Only numbers and dates have them, and the others have NaN.
    fences : ndarray of shape (2, n_columns)
        The least and the greatest plausible value, by the `FenceRule`.
    magnitudes : ndarray of shape (n_columns,)
        The median magnitude of the values that are not zero.
    display_kinds : dict
        By name, the numeric columns that are shown as a "time" of day or as a "duration".
    max_ranges : int
        However heavy the tail, a number is far at this many training ranges beyond the extreme.
    """

    max_ranges: ClassVar[int] = 10

    n_rows: int
    names: tuple[str, ...]
    kinds: tuple[str, ...]
    n_missing: Indices
    mode_shares: Floats
    extremes: Floats
    fences: Floats
    magnitudes: Floats
    display_kinds: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        n_columns = len(self.names)
        require(
            len(self.kinds) == n_columns
            and are_indices(self.n_missing, self.n_rows + 1, n_columns)
            and self.mode_shares.shape == self.magnitudes.shape == (n_columns,)
            and self.extremes.shape == self.fences.shape == (2, n_columns),
            "the ranges of the columns",
        )

    @classmethod
    def of(cls, table: Table, kinds: list[str], max_rows: int = 20_000) -> "Profile | None":
        """Profile a table. Only the extremes and the missing cells look beyond ``max_rows`` rows.

        A sparse table gets None, since its rare columns are mostly empty in any batch.
        """
        if table.is_sparse:
            return None
        n_columns = len(kinds)
        mode_shares = np.ones(n_columns)
        magnitudes = np.zeros(n_columns)
        extremes = np.full((2, n_columns), np.nan)
        fences = np.full((2, n_columns), np.nan)
        rows = sample_rows(table.n_rows, max_rows)

        numeric = np.flatnonzero([kind in NUMERIC_KINDS for kind in kinds])
        matrix = read_matrix(table, numeric, [kinds[i] for i in numeric])[0]
        numeric_extremes = matrix.extremes()
        extremes[0, numeric] = numeric_extremes.low
        extremes[1, numeric] = numeric_extremes.high
        fence_rule = FenceRule()
        for matrix_column, column in enumerate(numeric.tolist()):
            values = matrix.block(rows, np.array([matrix_column]))[:, 0]
            values = values[~np.isnan(values)]
            if not len(values):
                continue
            distinct, counts = np.unique(values, return_counts=True)
            mode_shares[column] = counts.max() / len(values)
            if values.any():
                magnitudes[column] = np.median(np.abs(values[values != 0]))
            distinct = np.union1d(distinct, extremes[:, column])
            is_date = kinds[column] == "date"
            fences[:, column] = fence_rule.fences(distinct, np.median(values), is_date)

        sample = table.take(rows)
        for column, kind in enumerate(kinds):
            if kind == "category":
                codes, _ = read_labels(sample.column(column))
                counts = np.bincount(codes[codes >= 0])
                if counts.any():
                    mode_shares[column] = counts.max() / counts.sum()

        n_missing = np.asarray(pd.isna(table.values).sum(axis=0), np.intp)
        display_kinds = {}
        for column in numeric.tolist() if table.is_frame else ():
            shown_as = display_kind(table.column(column), kinds[column])
            if shown_as != kinds[column]:
                display_kinds[table.names[column]] = shown_as
        return cls(
            table.n_rows,
            table.names,
            tuple(kinds),
            n_missing,
            mode_shares,
            extremes,
            fences,
            magnitudes,
            display_kinds,
        )

    def check(self, names: tuple[str, ...], n_rows: int) -> None:
        """Raise a ValueError unless it describes these columns and this many rows."""
        require(self.names == names and self.n_rows == n_rows, "the ranges of the columns")

    @cached_property
    def _limits(self) -> Floats:
        """Return the fences, with a number's no further than `max_ranges` beyond its extremes."""
        low, high = self.extremes
        with np.errstate(over="ignore"):
            is_capped = (np.array(self.kinds) == "number") & (high > low)
            reach = np.where(is_capped, self.max_ranges * (high - low), np.inf)
            lower = np.fmax(self.fences[0], low - reach)
            upper = np.fmin(self.fences[1], high + reach)
        return np.array([lower, upper])

    def is_far(self, block: Floats) -> Array:
        """Return a mask of the cells that lie far outside their column's training range."""
        return np.asarray((block < self._limits[0]) | (block > self._limits[1]))

    def far_columns(self, cells: Cells, importances: Floats, time_column: str | None) -> Array:
        """Return for each row the name of its most important column that is far out, or None.

        The time column is passed over, since new rows are expected to have later times.
        """
        names = np.array(self.names, object)
        by_importance = np.argsort(-importances, kind="stable")
        far_names = np.full(cells.matrix.n_rows, None, object)
        for rows in cache_sized_blocks(cells.matrix.n_rows, len(names)):
            is_far = self.is_far(cells.matrix.block(rows)) & (names != time_column)
            is_far = is_far[:, by_importance]
            first_far = by_importance[is_far.argmax(axis=1)]
            far_names[rows] = np.where(is_far.any(axis=1), names[first_far], far_names[rows])
        return far_names
