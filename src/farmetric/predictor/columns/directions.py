"""Which way a column points: the training rows' target for each of its values or ranges."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.wording import format_class, format_count, format_number
from farmetric.data.tables import Table
from farmetric.data.tables.cells import format_cell, format_cell_in_words, read_labels, read_numbers
from farmetric.data.tables.rounding import rounded_outward, rounded_up
from farmetric.data.tables.special_values import special_value_indices
from farmetric.predictor.targets import Target

MOST_COLUMNS = 30
_RANGES = 5
_MOST_VALUES = 8
# A smaller group's mean is mostly luck.
_FEWEST_ROWS = 10
MISSING, RARE = "(missing)", "(a rare value)"


@dataclass(frozen=True, eq=False)
class Direction:
    """The mean target, or the share of the class ``label``, in each group of rows.

    Ranges of a number are ``ordered``. Categories come from the highest mean to the lowest.
    """

    column: int
    groups: tuple[str, ...]
    sizes: Indices
    means: Floats
    label: str | None
    ordered: bool

    def __post_init__(self) -> None:
        count = len(self.groups)
        fits = is_finite(self.means, count) and is_finite(self.sizes, count)
        require(count and fits, "the directions")

    def texts(self) -> list[str]:
        """The means as a person would write them."""
        if self.label is None:
            return [format_number(mean, np.ptp(self.means)) for mean in self.means]
        return [f"{mean:.0%}" if self.means.max() >= 0.1 else f"{mean:.1%}" for mean in self.means]

    def subject(self, target: str | None) -> str:
        """What the means are, given the target's name."""
        if self.label is None:
            return f"mean {'target' if target is None else target}"
        return f"share with {format_class(target, self.label)}"

    def sentence(self, target: str | None = None) -> str:
        """The two groups that differ most, in words."""
        ends, texts = [int(self.means.argmax()), int(self.means.argmin())], self.texts()
        few = [
            f" (only {format_count(n, 'row')})" * (n < _FEWEST_ROWS) for n in self.sizes.tolist()
        ]
        parts = [f"{texts[i]} where it is {self.groups[i]}{few[i]}" for i in dict.fromkeys(ends)]
        subject = self.subject(target) if self.label is None else format_class(target, self.label)
        return f"{subject} {'is' if self.label is None else 'in'} {', and '.join(parts)}"


def find_directions(
    table: Table,
    sources: Array,
    kinds: list[str],
    importances: Array,
    target: Target,
    special: Mapping[int, tuple[float, ...]],
    rounded: bool = False,
) -> tuple[Direction, ...]:
    """Describe the most important columns of ``table``, at the positions ``sources`` in training.

    If ``rounded``, ranges end at round numbers, and so quote no row's cell.
    """
    rows = np.flatnonzero(target.weights)
    table, target, found = table.take(rows), target.take(rows), []
    for i in np.argsort(-importances, kind="stable")[:MOST_COLUMNS].tolist():
        if kinds[i] in ("text", "vector"):
            continue
        own_codes = special.get(sources[i], ())
        codes, names, ordered = value_groups(table.column(i), kinds[i], own_codes, rounded)
        sizes = np.bincount(codes, minlength=len(names))
        if ordered:
            enough = sizes >= min(_FEWEST_ROWS, np.sort(sizes)[-2:][0])
        else:
            # Among hundreds of small categories, some would stand out by luck alone.
            is_rare = sizes < np.clip(len(rows) // 100, _FEWEST_ROWS, 5 * _FEWEST_ROWS)
            if np.count_nonzero(sizes[:-1][is_rare[:-1]]) > 1:
                is_rare[-1] = False
                codes, names = np.where(is_rare[codes], len(names), codes), [*names, RARE]
                sizes = np.bincount(codes, minlength=len(names))
            enough = sizes >= _FEWEST_ROWS
        if len(places := np.flatnonzero(enough & (sizes > 0))) < 2:
            continue
        means, label = target.group_means(codes, places)
        order = np.arange(len(places)) if ordered else np.argsort(-means, kind="stable")
        if len(order) > _MOST_VALUES + 1 and not ordered:
            order = np.r_[order[: _MOST_VALUES // 2], order[-_MOST_VALUES // 2 :]]
        groups = tuple(names[place] for place in places[order])
        found.append(
            Direction(int(sources[i]), groups, sizes[places[order]], means[order], label, ordered)
        )
    return tuple(found)


def value_groups(
    column: pd.Series, kind: str, special: tuple[float, ...], rounded: bool = False
) -> tuple[Array, list[str], bool]:
    """Each row's group, the groups' names, and whether they are in order. The last is `MISSING`."""
    if kind in ("category", "boolean"):
        codes, names = read_labels(column)
        if column.dtype.kind == "b":
            names = [format_cell_in_words(name == "true") for name in names]
        return np.where(codes < 0, len(names), codes), [*names, MISSING], False

    def text(value: float) -> str:
        return format_cell(
            pd.Timestamp(np.datetime64(int(value), "s")) if kind == "date" else value
        )

    values = read_numbers(column, kind)[0]
    places = special_value_indices(values, special)
    amounts = np.where(places < 0, values, np.nan)
    if rounded and len(np.unique(amounts[~np.isnan(amounts)])) > _MOST_VALUES:
        codes, names = _rounded_ranges(amounts, text, kind == "date")
    else:
        codes, names = ranges(amounts, text)
    codes = np.where(places >= 0, len(names) + places, codes + len(special) * np.isnan(values))
    return codes, [*names, *map(as_code, special), MISSING], True


def as_code(value: float) -> str:
    return f"code {format_cell(value)}"


def ranges(values: Array, text: Callable[[float], str]) -> tuple[Array, list[str]]:
    """Each value's fifth, unless there are few values, and their names. NaN comes last."""
    known = np.sort(values[~np.isnan(values)])
    tops = np.unique(known)
    if len(tops) > _MOST_VALUES:
        cuts = np.quantile(known, np.arange(1, _RANGES + 1) / _RANGES, method="lower")
        # A value that fills a range by itself is not mixed with those below it.
        common = cuts[1:][cuts[1:] == cuts[:-1]]
        tops = np.union1d(cuts, tops[np.maximum(tops.searchsorted(common) - 1, 0)])
    bottoms = known[np.r_[0, known.searchsorted(tops, "right")][: len(tops)]]
    names = [
        text(a) if a == b else f"{text(a)} to {text(b)}" for a, b in zip(bottoms, tops, strict=True)
    ]
    return tops.searchsorted(values), names


def _rounded_ranges(
    values: Array, text: Callable[[float], str], is_date: bool
) -> tuple[Array, list[str]]:
    """Return each value's range, of about a fifth of the values, and their names. NaN is last."""
    cuts = np.unique(np.nanquantile(values, np.linspace(0, 1, _RANGES + 1), method="lower"))
    gaps = np.diff(cuts)
    spans = 2 * np.minimum(gaps[:-1], gaps[1:])
    inner = [rounded_up(cut, span, is_date) for cut, span in zip(cuts[1:-1], spans, strict=True)]
    low, high = rounded_outward(cuts[0], cuts[-1], is_date)
    tops = np.unique([*inner, high])
    names = [f"{text(bottom)} to {text(top)}" for bottom, top in pairwise([low, *tops])]
    return tops.searchsorted(values), names
