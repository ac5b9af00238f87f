"""Describe which way a column points, by the mean target for each of its values or ranges."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import ClassVar

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.wording import format_class, format_count, format_number
from farmetric.data.tables import Table
from farmetric.data.tables.cells import (
    display_kind,
    format_cell,
    format_cell_in_words,
    format_parsed,
    read_labels,
    read_numbers,
)
from farmetric.data.tables.rounding import rounded_outward, rounded_up
from farmetric.data.tables.special_values import special_value_indices
from farmetric.predictor.targets import Target

MISSING = "(missing)"
RARE = "(a rare value)"


@dataclass(frozen=True, eq=False)
class Direction:
    """A direction holds the training rows' mean target in each group of one column's values.

    Attributes
    ----------
    column : int
        The column's position in the training table.
    groups : tuple of str
        The name of each group: a level, a value or a range.
    sizes : ndarray of shape (n_groups,)
        The number of rows in each group.
    means : ndarray of shape (n_groups,)
        Each group's mean target, or its share of the class ``label``.
    label : str or None
        That class, or None if the target is a number.
    ordered : bool
        Whether the groups are in the order of their values. If not, the highest mean comes first.
    min_rows : int
        The mean of a smaller group is mostly luck.
    max_groups : int
        A number with more distinct values is cut into ranges. Of many more levels, only this many
        are shown.
    """

    min_rows: ClassVar[int] = 10
    max_groups: ClassVar[int] = 8

    column: int
    groups: tuple[str, ...]
    sizes: Indices
    means: Floats
    label: str | None
    ordered: bool

    def __post_init__(self) -> None:
        n_groups = len(self.groups)
        are_finite = is_finite(self.means, n_groups) and is_finite(self.sizes, n_groups)
        require(n_groups > 0 and are_finite, "the directions")

    def format_means(self) -> list[str]:
        """Format the means as a person would write them."""
        if self.label is None:
            return [format_number(mean, np.ptp(self.means)) for mean in self.means]
        decimals = 0 if self.means.max() >= 0.1 else 1
        return [f"{mean:.{decimals}%}" for mean in self.means]

    def subject(self, target_name: str | None) -> str:
        """Say what the means measure, such as "mean price"."""
        if self.label is None:
            return "mean target" if target_name is None else f"mean {target_name}"
        return f"share with {format_class(target_name, self.label)}"

    def sentence(self, target_name: str | None = None) -> str:
        """Describe the groups with the highest and the lowest mean."""
        texts = self.format_means()
        highest = int(self.means.argmax())
        lowest = int(self.means.argmin())
        clauses = []
        for group in [highest] if highest == lowest else [highest, lowest]:
            clause = f"{texts[group]} where it is {self.groups[group]}"
            if self.sizes[group] < self.min_rows:
                clause += f" (only {format_count(self.sizes[group].item(), 'row')})"
            clauses.append(clause)
        contrast = ", and ".join(clauses)
        if self.label is None:
            return f"{self.subject(target_name)} is {contrast}"
        return f"{format_class(target_name, self.label)} in {contrast}"


def find_directions(
    table: Table,
    sources: Array,
    kinds: list[str],
    importances: Array,
    target: Target,
    special_values: Mapping[int, tuple[float, ...]],
    rounded: bool = False,
    max_columns: int = 30,
) -> tuple[Direction, ...]:
    """Return the directions of the most important columns, other than text and vectors.

    Parameters
    ----------
    table : Table
        The kept columns of the training rows.
    sources, kinds, importances
        For each of those columns: its position in the training table, its kind, and its importance.
    target : Target
    special_values : mapping
        By a column's source, the numbers that are codes in it, such as -999.
    rounded : bool
        Whether ranges end at round numbers, so that they disclose no row's cell.
    max_columns : int
    """
    rows = np.flatnonzero(target.weights)
    table = table.take(rows)
    target = target.take(rows)
    directions = []
    for i in np.argsort(-importances, kind="stable")[:max_columns].tolist():
        if kinds[i] in ("text", "vector"):
            continue
        special = special_values.get(sources[i], ())
        codes, names, is_ordered = value_groups(table.column(i), kinds[i], special, rounded)
        direction = _direction(int(sources[i]), codes, names, is_ordered, target)
        if direction is not None:
            directions.append(direction)
    return tuple(directions)


def _direction(
    source: int, codes: Array, names: list[str], is_ordered: bool, target: Target
) -> Direction | None:
    """Return the direction of a column's `value_groups`, or None if under two are large enough."""
    if not is_ordered:
        codes, names = _pool_rare_levels(codes, names)
    sizes = np.bincount(codes, minlength=len(names))
    min_rows = Direction.min_rows
    if is_ordered:
        # A number keeps its two largest groups, however small they are.
        second_largest = np.sort(sizes)[-2:][0]
        min_rows = min(min_rows, second_largest)
    shown = np.flatnonzero((sizes >= min_rows) & (sizes > 0))
    if len(shown) < 2:
        return None

    means, label = target.group_means(codes, shown)
    if not is_ordered:
        order = np.argsort(-means, kind="stable")
        if len(order) > Direction.max_groups + 1:
            half = Direction.max_groups // 2
            order = np.r_[order[:half], order[-half:]]
        shown = shown[order]
        means = means[order]
    groups = tuple(names[group] for group in shown)
    return Direction(source, groups, sizes[shown], means, label, is_ordered)


def _pool_rare_levels(codes: Array, names: list[str]) -> tuple[Array, list[str]]:
    """Merge the rare levels into one group, if there are several. Missing cells stay apart.

    Among hundreds of small levels, some would stand out by luck alone.
    """
    sizes = np.bincount(codes, minlength=len(names))
    is_rare = sizes < np.clip(len(codes) // 100, Direction.min_rows, 5 * Direction.min_rows)
    # The last group is `MISSING`.
    is_rare[-1] = False
    if np.count_nonzero(sizes[is_rare]) <= 1:
        return codes, names
    return np.where(is_rare[codes], len(names), codes), [*names, RARE]


def value_groups(
    column: pd.Series, kind: str, special: tuple[float, ...], rounded: bool = False
) -> tuple[Array, list[str], bool]:
    """Group a column's cells. Return each row's group, their names, and whether they are ordered.

    A category has a group for each level. A number or a date has its `quantile_ranges`, and then a
    group for each ``special`` value. The last group is always `MISSING`.
    """
    if kind in ("category", "boolean"):
        codes, names = read_labels(column)
        if column.dtype.kind == "b":
            names = [format_cell_in_words(name == "true") for name in names]
        return np.where(codes < 0, len(names), codes), [*names, MISSING], False

    values = read_numbers(column, kind)[0]
    special_indices = special_value_indices(values, special)
    amounts = np.where(special_indices < 0, values, np.nan)
    shown_as = display_kind(column, kind)
    format_value = partial(format_parsed, kind=shown_as)
    if rounded and len(np.unique(amounts[~np.isnan(amounts)])) > Direction.max_groups:
        codes, names = _rounded_ranges(amounts, format_value, is_time=shown_as != "number")
    else:
        codes, names = quantile_ranges(amounts, format_value)
    # So far the special values and the missing ones share the code after the last range.
    codes = codes + len(special) * np.isnan(values)
    codes = np.where(special_indices >= 0, len(names) + special_indices, codes)
    return codes, [*names, *map(format_special_value, special), MISSING], True


def format_special_value(value: float) -> str:
    """Format a special value, such as -999, so that nobody reads it as an amount."""
    return f"code {format_cell(value)}"


def quantile_ranges(
    values: Array, format_value: Callable[[float], str], n_ranges: int = 5
) -> tuple[Array, list[str]]:
    """Cut numbers at their quantiles, and return each one's range and the names of the ranges.

    If there are few distinct values, each is a range of its own. NaN gets the code after the last.
    """
    present = np.sort(values[~np.isnan(values)])
    distinct = np.unique(present)
    tops = distinct
    if len(distinct) > Direction.max_groups:
        quantiles = np.quantile(present, np.arange(1, n_ranges + 1) / n_ranges, method="lower")
        # A value that fills a range by itself is not mixed with those below it.
        common = quantiles[1:][quantiles[1:] == quantiles[:-1]]
        below_common = distinct[np.maximum(distinct.searchsorted(common) - 1, 0)]
        tops = np.union1d(quantiles, below_common)
    starts = np.r_[0, present.searchsorted(tops, "right")][: len(tops)]
    names = [
        format_value(bottom) if bottom == top else f"{format_value(bottom)} to {format_value(top)}"
        for bottom, top in zip(present[starts], tops, strict=True)
    ]
    return tops.searchsorted(values), names


def _rounded_ranges(
    values: Array, format_value: Callable[[float], str], is_time: bool, n_ranges: int = 5
) -> tuple[Array, list[str]]:
    """Do what `quantile_ranges` does, but move the ends of the ranges to round numbers."""
    quantiles = np.unique(np.nanquantile(values, np.linspace(0, 1, n_ranges + 1), method="lower"))
    gaps = np.diff(quantiles)
    spans = 2 * np.minimum(gaps[:-1], gaps[1:])
    interior = [
        rounded_up(quantile, span, is_time)
        for quantile, span in zip(quantiles[1:-1], spans, strict=True)
    ]
    low, high = rounded_outward(quantiles[0], quantiles[-1], is_time)
    tops = np.unique([*interior, high])
    names = [
        f"{format_value(bottom)} to {format_value(top)}" for bottom, top in pairwise([low, *tops])
    ]
    return tops.searchsorted(values), names
