"""New rows beside the training rows: a changed unit, a code for missing, an empty column.

Each rule is set so that ordinary rows pass it, however heavy a column's tails are.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from farmetric._core.array_checks import are_indices, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.notes import TableWarning
from farmetric._core.wording import format_count, quote, quote_list
from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.tables import Schema, Table
from farmetric.data.tables.cells import canonical_text, format_cell, read_labels
from farmetric.data.tables.matrix import Matrix, cache_sized_blocks, read_matrix, sample_rows
from farmetric.data.tables.reader import Cells

if TYPE_CHECKING:
    from farmetric.predictor.columns.record import Columns

# A finding about a batch must be less likely than this among rows like the training rows.
_CHANCE = 1e-7
# And it must concern so many of its rows, since a large batch shows any slight change.
_OUTSIDE_SHARE, _MISSING_SHARE, _FEWEST_OUTSIDE, _FEWEST_ALIKE = 0.1, 0.5, 3, 10
# One value is far out at a multiple of the extreme's distance from the median. The multiple grows
# with the tail's weight (Hill's estimate) over so many distinct values, and is set if it has fewer.
_TAIL_VALUES, _TAIL_GAIN, _MULTIPLES, _SHORT_TAIL = 10, 8.0, (2.0, 50.0), 12.0
# However heavy the tail, a number is far out at so many training ranges beyond the extreme.
_MOST_RANGES = 10
# Values that are all below this share of the training median are in a larger unit.
_SHRUNK = 0.1
# The least share of the training rows that the commonest value of a column such as a month has.
_SHARED = 0.05
# The importance from which a column's first empty cell is worth a note.
_MAIN = 0.05
_SAMPLE_ROWS, _MOST_TOLD, _MOST_CONSTANTS = 20_000, 3, 100
# A note names so many rows.
NAMED_ROWS = 5


class DriftWarning(TableWarning):
    """A command silences these for each chunk, and compares the whole file instead."""


@dataclass(frozen=True, eq=False)
class Profile:
    """The training rows, with an entry for each kept column. Only numbers and dates have ends."""

    n_rows: int
    names: tuple[str, ...]
    kinds: tuple[str, ...]
    missing: Indices
    # The share of the values that the commonest one has.
    commonest: Floats
    # Both are the lower and the upper ends by columns: of the values, and of what is believable.
    extremes: Floats
    fences: Floats
    # The median size of the values that are not zero.
    sizes: Floats

    def __post_init__(self) -> None:
        width = len(self.names)
        require(
            len(self.kinds) == width
            and are_indices(self.missing, self.n_rows + 1, width)
            and self.commonest.shape == self.sizes.shape == (width,)
            and self.extremes.shape == self.fences.shape == (2, width),
            "the ranges of the columns",
        )

    def check(self, names: tuple[str, ...], n_rows: int) -> None:
        require((self.names, self.n_rows) == (names, n_rows), "the ranges of the columns")

    @cached_property
    def _limits(self) -> Floats:
        """The lower and the upper ends, by columns, beyond which a cell is far out."""
        low, high = self.extremes
        with np.errstate(over="ignore"):
            is_capped = (np.array(self.kinds) == "number") & (high > low)
            reach = np.where(is_capped, _MOST_RANGES * (high - low), np.inf)
            return np.array(
                [np.fmax(self.fences[0], low - reach), np.fmin(self.fences[1], high + reach)]
            )

    def is_far(self, block: Floats) -> Array:
        """Return a mask of the cells that lie far outside their column's training range."""
        return np.asarray((block < self._limits[0]) | (block > self._limits[1]))

    def far_columns(self, cells: Cells, importances: Floats, clock: str | None) -> Array:
        """Return for each row the name of its most important column that is far out, or None.

        The ``clock`` is passed over, since later times are what new rows have.
        """
        names = np.array(self.names, object)
        ranked = np.argsort(-importances, kind="stable")
        found = np.full(cells.matrix.n_rows, None, object)
        for rows in cache_sized_blocks(cells.matrix.n_rows, len(names)):
            is_far = (self.is_far(cells.matrix.block(rows)) & (names != clock))[:, ranked]
            found[rows] = np.where(
                is_far.any(axis=1), names[ranked[is_far.argmax(axis=1)]], found[rows]
            )
        return found

    @classmethod
    def of(cls, table: Table, kinds: list[str]) -> "Profile | None":
        """None for a sparse table, whose rare columns are mostly empty in any batch."""
        if table.is_sparse:
            return None
        width, sample = len(kinds), table.take(sample_rows(table.n_rows, _SAMPLE_ROWS))
        commonest, sizes = np.ones(width), np.zeros(width)
        extremes, fences = np.full((2, 2, width), np.nan)
        numeric, matrix = _numbers(table, kinds)
        found = matrix.extremes()
        extremes[:, numeric] = found.low, found.high
        rows = sample_rows(table.n_rows, _SAMPLE_ROWS)
        for place, column in enumerate(numeric.tolist()):
            values = matrix.block(rows, np.array([place]))[:, 0]
            if len(values := values[~np.isnan(values)]):
                distinct, counts = np.unique(values, return_counts=True)
                commonest[column] = counts.max() / len(values)
                sizes[column] = np.median(np.abs(values[values != 0])) if values.any() else 0
                distinct = np.union1d(distinct, extremes[:, column])
                fences[:, column] = _fences(distinct, np.median(values), kinds[column] == "date")
        for column in (i for i, kind in enumerate(kinds) if kind == "category"):
            counts = np.bincount(read_labels(sample.column(column))[0] + 1)[1:]
            commonest[column] = counts.max() / counts.sum() if counts.any() else 1
        missing = np.asarray(pd.isna(table.values).sum(axis=0), np.intp)
        return cls(
            table.n_rows, table.names, tuple(kinds), missing, commonest, extremes, fences, sizes
        )


class Comparison:
    """Counts over one or more blocks of new rows, which have the profile's columns."""

    def __init__(self, profile: Profile, columns: "Columns", clock: str | None) -> None:
        self._clock = clock
        self._encoding, self._constants = columns.encoding, columns.constants or {}
        self._importances = columns.importances
        self._changed: Counter[str] = Counter()
        self._profile, self._n_rows, width = profile, 0, len(profile.names)
        self._missing, self._outside, self._far = (np.zeros(width, np.intp) for _ in range(3))
        self._extremes = np.full((2, width), np.nan)

    def observe(self, cells: Cells) -> None:
        profile, matrix = self._profile, cells.matrix
        self._n_rows += matrix.n_rows
        self._missing -= cells.n_unread
        low, high, seen = profile.extremes[0], profile.extremes[1], self._extremes
        for rows in cache_sized_blocks(matrix.n_rows, len(profile.names)):
            block = matrix.block(rows)
            self._missing += np.isnan(block).sum(axis=0)
            if np.count_nonzero(outside := (block < low) | (block > high)):
                self._outside += outside.sum(axis=0)
                self._far += profile.is_far(block).sum(axis=0)
            np.fmin(seen[0], np.fmin.reduce(block), out=seen[0])
            np.fmax(seen[1], np.fmax.reduce(block), out=seen[1])

    def observe_constants(self, table: Table) -> None:
        """The same rows with all their columns, for those that never varied in training."""
        for name in self._constants and self._constants.keys() & set(table.names):
            codes, texts = read_labels(table.column(table.names.index(name)))
            before, now = self._constants[name], pd.Series(texts, dtype=object)
            if np.isnan(number := pd.to_numeric(before, errors="coerce")):
                differs = now.str.casefold() != before.casefold()
            else:
                differs = (pd.to_numeric(now, errors="coerce") - number).abs() > 1e-6 * abs(number)
            self._changed[name] += int(np.append(differs, False)[codes].sum())

    @property
    def has_far_cells(self) -> bool:
        return bool(self._far.any())

    def counts(self) -> tuple[Any, ...]:
        """What it has seen, for another to `absorb`."""
        return self._n_rows, self._missing, self._outside, self._far, self._extremes, self._changed

    def absorb(self, counts: tuple[Any, ...]) -> None:
        n_rows, missing, outside, far, (low, high), changed = counts
        self._n_rows += n_rows
        self._missing += missing
        self._outside += outside
        self._far += far
        self._extremes = np.array(
            [np.fmin(self._extremes[0], low), np.fmax(self._extremes[1], high)]
        )
        self._changed.update(changed)

    def finding(self) -> str:
        """A sentence each for the most important of the columns that have changed, if any."""
        doubtful = np.flatnonzero(self._missing + self._outside + (self._n_rows >= _FEWEST_ALIKE))
        names, shares = self._profile.names, self._importances[self._encoding.sources]
        doubtful = doubtful[np.argsort(-shares[doubtful], kind="stable")]
        found = [(names[i], why) for i in doubtful.tolist() if (why := self._finding(i))]
        found += [
            (
                name,
                f"was {quote(self._constants[name])} in every training row, and is not in "
                f"{_rows(count, self._n_rows)}. The model cannot know what that changes",
            )
            for name, count in sorted(self._changed.items())
            if 2 * count > self._n_rows
        ]
        sentences = [f"Column {quote(name)} {why}." for name, why in found[:_MOST_TOLD]]
        if rest := [name for name, _ in found[_MOST_TOLD:]]:
            sentences.append(f"More columns are unlike those of training: {quote_list(rest, 10)}.")
        return " ".join(sentences)

    def _finding(self, column: int) -> str | None:
        profile, n_rows, missing = self._profile, self._n_rows, int(self._missing[column])
        kind, before, present = (
            profile.kinds[column],
            int(profile.missing[column]),
            n_rows - missing,
        )
        usual, trained = before / profile.n_rows, profile.n_rows - before
        is_emptied = missing == n_rows or missing > (usual + _MISSING_SHARE) * n_rows
        if is_emptied and _chance(missing, n_rows, before + 1, trained + 1) < _CHANCE:
            return (
                f"is empty in {_rows(missing, n_rows)}, against {before:,} of {profile.n_rows:,} "
                "in training. Check the export"
            )
        if missing and not before and self._importances[self._encoding.sources[column]] >= _MAIN:
            return (
                f"lacks a value in {_rows(missing, n_rows)}, and never did in training. The model "
                "leans on it, so those predictions are less sure"
            )
        (least, greatest), outside = self._extremes[:, column].tolist(), int(self._outside[column])

        def text(value: float) -> str:
            return format_cell(
                pd.Timestamp(np.datetime64(int(value), "s")) if kind == "date" else value
            )

        def span(ends: Any) -> str:
            return " to ".join(dict.fromkeys(map(text, ends)))

        is_clock = profile.names[column] == self._clock
        # Later dates are what new rows have, and they may all be of one day.
        is_shifted = (
            kind == "number"
            and not is_clock
            and outside >= max(_FEWEST_OUTSIDE, _OUTSIDE_SHARE * present)
            and _chance(outside, present, 2, max(trained - 1, 1)) < _CHANCE
        )
        if count := outside if is_shifted else int(self._far[column]):
            return (
                f"is {'far ' * (not is_shifted)}outside its training range, "
                f"{span(profile.extremes[:, column])}, in {_rows(count, n_rows)}: the new rows "
                f"have {span((least, greatest))}. Check its "
                "unit, its header and how it marks missing values"
            )
        if min(present, trained) < _FEWEST_ALIKE or kind != "number" or is_clock:
            return None
        if least == greatest:
            # Rows are often chosen by a value that many share, such as their year. A 0 can also
            # stand for a value that the export lost.
            share = profile.commonest[column]
            is_year = least.is_integer() and 1900 <= least <= 2100 and share > 1 / trained
            is_chosen = share > 0.5 or is_year or (least and share >= max(_SHARED, 3 / trained))
            if is_chosen or (share + 2 / (trained + 1) ** 0.5) ** (present - 1) > _CHANCE:
                return None
            return (
                f"is {text(least)} in {_rows(present, n_rows)}, but varied in training. Check the "
                "export, unless the rows were chosen so"
            )
        if 0 < max(-least, greatest) < _SHRUNK * profile.sizes[column] and _is_varied(
            profile, column, present
        ):
            return (
                f"runs only from {span((least, greatest))} in {_rows(present, n_rows)}, but from "
                f"{span(profile.extremes[:, column])} in training. Check its unit"
            )
        return None


def name_far_rows(rows: Sequence[Any], columns: Sequence[str]) -> str:
    """Return such as ``7 ('minutes'), 9 ('fee')``, for the first few of these rows."""
    pairs = zip(rows[:NAMED_ROWS], columns, strict=False)
    return ", ".join(f"{quote(row)} ({quote(column)})" for row, column in pairs)


def _is_varied(profile: Profile, column: int, count: int) -> bool:
    """Whether so many ordinary rows would surely hold one value of the median size."""
    return bool(((1 + profile.commonest[column]) / 2) ** count < _CHANCE)


def _numbers(table: Table, kinds: list[str]) -> tuple[Indices, Matrix]:
    numeric = np.flatnonzero([kind in NUMERIC_KINDS for kind in kinds])
    return numeric, read_matrix(table, numeric, [kinds[i] for i in numeric])[0]


def _fences(distinct: Floats, median: float, is_date: bool) -> tuple[float, float]:
    reaches = []
    with np.errstate(over="ignore"):
        for side in median - distinct[::-1], distinct - median:
            tail = side[side > 0][-_TAIL_VALUES:]
            multiple = _SHORT_TAIL
            if len(tail) == _TAIL_VALUES and not is_date:
                weight = np.mean(np.log(tail[1:]) - np.log(tail[0]))
                multiple = np.clip(_MULTIPLES[0] * np.exp(_TAIL_GAIN * weight), *_MULTIPLES)
            # The range counts too, for a side that is short or absent.
            reach = multiple * tail[-1] if len(tail) else 0
            reaches.append(max(reach, side.max() + np.ptp(distinct) or np.inf))
    return median - reaches[0], median + reaches[1]


def _chance(count: int, n_rows: int, hits: float, misses: float) -> float:
    """Of at least this count among so many rows, given the training rows' hits and misses."""
    from scipy.special import betaln

    k: Array = np.arange(count, n_rows + 1)
    logs = betaln(k + hits, n_rows - k + misses) - betaln(hits, misses)
    return float(np.exp(logs - np.log(n_rows + 1) - betaln(k + 1, n_rows - k + 1)).sum())


def _rows(count: int, n_rows: int) -> str:
    if count < n_rows:
        return f"{count:,} of {format_count(n_rows, 'row')}"
    return "the one row" if n_rows == 1 else f"all {n_rows:,} rows"


def find_constants(table: Table, schema: Schema) -> dict[str, str]:
    """The words and numbers that never vary. A date is left out, since it moves with the export."""
    found = {}
    constant = [i for i, kind in enumerate(schema.kinds) if kind == "constant"]
    for position in [] if table.is_sparse or not table.named else constant[:_MOST_CONSTANTS]:
        column = table.column(position).iloc[:1]
        if pd.api.types.infer_dtype(column) in ("string", "categorical", "integer", "floating"):
            found[table.names[position]] = canonical_text(column.iloc[0])
    return found
