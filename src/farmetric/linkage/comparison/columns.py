"""Read the compared columns of a table as normalised text, and as numbers where they hold any."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.arrays import Array
from farmetric._core.errors import ForPrograms, Message, Option
from farmetric._core.notes import warn
from farmetric._core.wording import quote
from farmetric.data.tables.cells import as_text, native_kind, parse_text_column, read_numbers
from farmetric.data.tables.written.guess import guess_kind
from farmetric.data.tables.written.text import null_where, tidy
from farmetric.linkage.comparison.text import join_columns, normalise

_PARSED_KINDS = ("number", "date")
_SIGNIFICANT_DIGITS = 15


@dataclass(frozen=True)
class ComparedColumn:
    """A compared column has a name in each table, which within one table are the same.

    A column that one table lacks has None there, and counts only as a part of the whole record.
    Its ``kind`` is "number", "date" or "text". Each table may have a convention for cells that are
    ambiguous by themselves: its decimal mark, or its order of day and month.
    """

    left: str | None
    right: str | None
    kind: str = "text"
    left_convention: str | None = None
    right_convention: str | None = None

    @property
    def is_paired(self) -> bool:
        """Tell whether both tables have the column."""
        return self.left is not None and self.right is not None

    @property
    def label(self) -> str:
        """Return the name to show, which is "left=right" if the tables' names differ."""
        return "=".join(dict.fromkeys(name for name in (self.left, self.right) if name is not None))

    def swapped(self) -> "ComparedColumn":
        """Return the column as it would be if the tables changed places."""
        return ComparedColumn(
            self.right, self.left, self.kind, self.right_convention, self.left_convention
        )

    def with_conventions(self, given: Mapping[str, str]) -> Self:
        """Return the column for a left table whose "decimal" or "date_order" may be given."""
        convention = given.get(_convention_option(self.kind), self.left_convention)
        return replace(self, left_convention=convention)


@dataclass(frozen=True, eq=False)
class Cells:
    """These are some records' cells, in the order of the compared columns, the paired ones first.

    Every cell has a normalised text, which is empty if it is missing. It also has a number, which
    for a date is its seconds, and is NaN if the cell is missing or is neither.
    """

    texts: list[pa.Array]
    numbers: list[Array]
    n_paired: int

    @classmethod
    def of_left(cls, frame: pd.DataFrame, columns: Sequence[ComparedColumn]) -> Self:
        """Read a frame by the columns' left names. The right table is read by `swapped` ones."""
        texts = []
        numbers = []
        for column in columns:
            empty = pd.Series(None, frame.index, object)
            cells = empty if column.left is None else frame[column.left]
            column_texts, column_numbers = _read(cells, column.kind, column.left_convention)
            texts.append(column_texts)
            numbers.append(column_numbers)
        return cls(texts, numbers, sum(column.is_paired for column in columns))

    @classmethod
    def of_tables(
        cls, left: pd.DataFrame, right: pd.DataFrame | None, columns: Sequence[ComparedColumn]
    ) -> Self:
        """Read the left table's records, and after them those of any right table."""
        first = cls.of_left(left, columns)
        if right is None:
            return first
        second = cls.of_left(right, [column.swapped() for column in columns])
        texts = list(map(pa.concat_arrays, zip(first.texts, second.texts, strict=True)))
        numbers = list(map(np.concatenate, zip(first.numbers, second.numbers, strict=True)))
        return cls(texts, numbers, first.n_paired)

    @cached_property
    def whole_records(self) -> pa.Array:
        """Return all of each record's cells as one text."""
        return join_columns(self.texts)

    def sizes(self) -> Array:
        """Count each record's filled cells and its characters, with shape (2, records)."""
        lengths = np.array([pc.utf8_length(column).to_numpy() for column in self.texts])
        return np.array([np.count_nonzero(lengths, axis=0), lengths.sum(axis=0)])

    def take(self, rows: Array) -> Self:
        """Return the records at these positions."""
        texts = [column.take(rows) for column in self.texts]
        return replace(self, texts=texts, numbers=[column[rows] for column in self.numbers])

    def without(self, column: int) -> Self:
        """Return the records with every cell of one column missing."""
        texts = list(self.texts)
        numbers = list(self.numbers)
        texts[column] = pa.repeat("", len(texts[column]))
        numbers[column] = np.full(len(texts[column]), np.nan)
        return replace(self, texts=texts, numbers=numbers)


def with_kind(column: ComparedColumn, frames: Sequence[pd.DataFrame]) -> ComparedColumn:
    """Give a column the kind that either of one or two frames shows, and each one's convention."""
    sides = list(zip(frames, (column.left, column.right), strict=False))
    kinds = {_guess_kind(frame[name]) for frame, name in sides if name is not None}
    if kinds.isdisjoint(_PARSED_KINDS):
        return column
    # A date such as 20240131 is a number too.
    kind = "date" if "date" in kinds else "number"
    conventions = [
        None if name is None else _convention(frame[name], kind, frame.attrs.get("conventions", {}))
        for frame, name in sides
    ]
    return ComparedColumn(column.left, column.right, kind, conventions[0], conventions[-1])


def _guess_kind(cells: pd.Series) -> str:
    return native_kind(cells.dtype) or guess_kind(tidy(as_text(cells))).kind


def _convention(cells: pd.Series, kind: str, given: dict[str, str]) -> str | None:
    """Return the convention that the cells show, or else that which is ``given`` for the table."""
    if native_kind(cells.dtype):
        return None
    option = _convention_option(kind)
    _, _, interpreter = parse_text_column(cells, kind, given.get(option))
    return interpreter.convention(str(cells.name)).of_column(str(cells.name)) or given.get(option)


def _convention_option(kind: str) -> str:
    return "date_order" if kind == "date" else "decimal"


def _read(cells: pd.Series, kind: str, convention: str | None) -> tuple[pa.Array, Array]:
    """Return a column's normalised texts, and its numbers.

    A number or a date is written afresh, so that its notation does not count. A cell that does not
    parse keeps its text, in which a mistyped date is still near the right one.
    """
    texts = tidy(as_text(cells))
    numbers = np.full(len(cells), np.nan)
    if kind in _PARSED_KINDS:
        numbers = _parse(cells, kind, convention)
        texts = pc.coalesce(_written(numbers, kind), texts)
    return normalise(texts), numbers


def _parse(cells: pd.Series, kind: str, convention: str | None) -> Array:
    """Return the cells as finite numbers or as seconds, with NaN for the others."""
    if native_kind(cells.dtype) == kind:
        numbers, _ = read_numbers(cells, kind)
    else:
        values, unreadable, interpreter = parse_text_column(cells, kind, convention)
        if kind == "date":
            values = pc.divide(values.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
        numbers = values.to_numpy(zero_copy_only=False)
        unparsed = interpreter.unparsed.get(str(cells.name))
        if len(unreadable) > (0 if unparsed is None else len(unparsed.unique())):
            warn(_ambiguity_message(str(cells.name), unreadable[-1], kind))
    # A float cannot hold all the digits of a longer number, so that stays text.
    return np.where(np.abs(numbers) < 10**_SIGNIFICANT_DIGITS, numbers, np.nan)


def _ambiguity_message(name: str, example: str, kind: str) -> Message:
    return Message(
        f"Column {quote(name)} has {kind}s that can be read in two ways, such as "
        f"{quote(example)}, so those are compared as text. Say which with ",
        Option(_convention_option(kind)),
        ForPrograms(" (in Python, parse the column first)"),
        ".",
    )


def _written(numbers: Array, kind: str) -> pa.Array:
    """Write numbers plainly, or seconds as a date with any time of day. NaN becomes null."""
    is_missing = np.isnan(numbers)
    distinct, positions = np.unique(np.where(is_missing, 0, numbers), return_inverse=True)
    if kind == "date":
        dates = np.datetime_as_string(distinct.astype(np.int64).astype("datetime64[s]"))
        texts = [date.removesuffix("T00:00:00").replace("T", " ") for date in dates]
    else:
        # Normalisation would drop a minus sign.
        texts = [f"{number:.{_SIGNIFICANT_DIGITS}g}".replace("-", "minus") for number in distinct]
    return null_where(pa.array(texts, pa.string()).take(positions), pa.array(is_missing))
