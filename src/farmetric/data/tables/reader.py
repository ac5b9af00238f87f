"""Read the columns that a model needs, once, into numbers that every later step shares.

Most cells are plain: a number, a known category, an ISO date. Those are looked up, which is a
hundred times as quick for one row as the rules for written values. A column with any other cell
goes through those rules.
"""

import datetime
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.notes import TableWarning, UnreadWarning, warn
from farmetric._core.wording import quoted
from farmetric.data.tables.categories import OneHot
from farmetric.data.tables.cells import distinct_cells, label, read_numbers
from farmetric.data.tables.matrix import Matrix, cached_blocks
from farmetric.data.tables.notation import Notation, with_values
from farmetric.data.tables.table import FEW_ROWS, Table, is_plain_number
from farmetric.data.tables.written.guess import BOOLEANS
from farmetric.data.tables.written.text import is_tidy

_ISO_DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d([T ]\d\d:\d\d:\d\d)?", re.ASCII)
_EXACT = {np.float64, np.bool_, *(np.dtype(code).type for code in np.typecodes["AllInteger"])}
_EPOCH = datetime.datetime(1970, 1, 1)


@dataclass(frozen=True, eq=False)
class Column:
    """How a column is read. A category has the levels of a ``one_hot``, or else an ``order``."""

    kind: str
    one_hot: OneHot | None = None
    order: tuple[str, ...] = ()
    # As in a `Notation`.
    zone: str | None = None

    @property
    def levels(self) -> tuple[str, ...]:
        return self.order if self.one_hot is None else self.one_hot.levels

    @property
    def problem(self) -> str:
        """What a warning says of the cells that could not be read."""
        if self.kind != "category":
            return f"cells that are not {self.kind}s, treated as missing"
        fewest = 1 if self.one_hot is None else self.one_hot.fewest
        often = f"{fewest} times " * (fewest > 1)
        return f"categories not seen {often}in training, treated as neutral"

    @cached_property
    def _known(self) -> dict[str, float]:
        if self.kind == "boolean":
            return {case(k): x for k, x in BOOLEANS.items() for case in (str, str.title, str.upper)}
        return {level: float(i) if level else math.nan for i, level in enumerate(self.levels)}

    def plain(self, cell: Any) -> float | None:
        """The cell's number, or None if it takes the rules for written values to tell."""
        # As a category, a float32 would gain digits.
        if (kind := type(cell)) in _EXACT or (kind is np.float32 and self.kind == "number"):
            kind = type(cell := cell.item())
        if cell is None or cell is pd.NA or cell is pd.NaT or (kind is float and cell != cell):
            return math.nan
        if self.kind == "number":
            return cell if kind is float or (kind is int and abs(cell) < 2**63) else None
        if self.kind == "date":
            if kind is str and not self.zone and _ISO_DATE.fullmatch(cell):
                with suppress(ValueError):
                    return (datetime.datetime.fromisoformat(cell) - _EPOCH).total_seconds()
            is_alike = kind is pd.Timestamp and (
                self.zone is None or (cell.tz is None) != bool(self.zone)
            )
            return cell.timestamp() if is_alike else None
        if kind is str:
            return self._known.get(cell)
        return self._known.get(label(cell)) if kind in (int, float, bool) else None

    def is_unseen(self, cell: Any) -> bool:
        """Whether it is a category that no rule for written values could make a known one."""
        is_word = type(cell) is str and is_tidy(cell)
        return is_word and self.one_hot is not None and self.one_hot.place(label(cell)) < 0

    def numbers(self, cells: pd.Series) -> tuple[Floats, list[str]]:
        """By the rules for written values, with the distinct texts that could not be read."""
        if self.kind in ("text", "vector"):
            return np.where(cells.isna(), np.nan, 0), []
        if self.one_hot is None:
            return read_numbers(cells, self.kind, self.order)
        levels, unseen = self.one_hot.find(cells)
        is_missing = cells.isna().to_numpy() | (levels == self.one_hot.places.get("", -2))
        return np.where(is_missing, np.nan, levels), unseen


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows by kept columns, with NaN for a missing value.

    A date is its seconds, and a category the number of its level, or -1 if it is unseen. Text and
    vectors are 0, and are left in the ``table``, at their columns' ``positions``.
    """

    matrix: Matrix
    table: Table
    positions: Indices
    # For each column, how many of its NaN stand for cells that could not be read.
    n_unread: Indices
    # Whether an encoder is to give no warnings.
    quiet: bool = True

    @cached_property
    def row(self) -> Floats:
        """The first."""
        return np.asarray(self.matrix.block(slice(1))[0])


@dataclass(frozen=True, eq=False)
class Reader:
    """``notations`` are keyed by a column's place among the kept ones."""

    names: tuple[str, ...]
    columns: tuple[Column, ...]
    notations: dict[int, Notation]

    def read(self, table: Table, positions: Indices, quiet: bool) -> Cells:
        """Unless ``quiet``, a column with unseen categories or unreadable cells gets a warning."""
        n_unread = np.zeros(len(positions), np.intp)
        if not table.is_frame and not table.units and self._are_numbers:
            return Cells(Matrix(table.values, positions, self.names), table, positions, n_unread)
        numbers = np.empty((table.n_rows, len(positions)), order="F")
        unread: dict[int, list[str]] = {}
        if table.is_frame and table.n_rows <= FEW_ROWS:
            odd = self._by_cell(table, positions, numbers, unread)
        else:
            odd = self._by_column(table, positions, numbers)
        # A number's unit is compared with that of training, even where its cells are plain.
        noted = {*odd, *(i for i in self.notations if table.names[positions[i]] in table.units)}
        notations = {int(positions[i]): x for i, x in self.notations.items() if i in noted}
        read = with_values(table, notations, quiet)
        names = {i: table.names[positions[i]] for i in noted}
        converted = [
            i for i, name in names.items() if read.units.get(name) != table.units.get(name)
        ]
        for i in {*odd, *converted}:
            column, cells = self.columns[i], read.column(positions[i])
            numbers[:, i], unread[i] = column.numbers(cells)
            if column.one_hot is None:
                n_unread[i] = (
                    np.isnan(numbers[:, i]).sum() - table.column(positions[i]).isna().sum()
                )
        for i, texts in sorted(unread.items()):
            if texts and not quiet:
                column, name = self.columns[i], table.names[positions[i]]
                kind = TableWarning if column.kind == "category" else UnreadWarning
                warn(f"Column {name!r} has {column.problem}: {quoted(texts)}.", kind)
        return Cells(
            Matrix(numbers, self._each, self.names, True), read, positions, n_unread, quiet
        )

    @cached_property
    def _are_numbers(self) -> bool:
        return all(each.kind in ("number", "boolean") for each in self.columns)

    @cached_property
    def _each(self) -> Indices:
        return np.arange(len(self.columns))

    def _by_cell(
        self, table: Table, positions: Indices, out: Floats, unseen: dict[int, list[str]]
    ) -> list[int]:
        """Fill in the plain columns and their ``unseen`` words. Return the others' places."""
        frame = table.values
        rows = [frame.iloc[0].tolist()] if table.n_rows == 1 else frame.to_numpy(object).tolist()
        places = list(zip(self.columns, positions.tolist(), strict=True))
        numbers = [[column.plain(row[at]) for column, at in places] for row in rows]
        odd: set[int] = set()
        for row, found in zip(rows, numbers, strict=True):
            for i, (column, at) in enumerate(places if None in found else ()):
                if found[i] is None and column.is_unseen(row[at]):
                    found[i], words = -1, unseen.setdefault(i, [])
                    words += {label(row[at])}.difference(words)
                elif found[i] is None:
                    odd.add(i)
        out[:] = numbers
        return sorted(odd)

    def _by_column(self, table: Table, positions: Indices, out: Floats) -> list[int]:
        kinds = [each.kind for each in self.columns]
        if table.is_frame:
            dtypes: Sequence[Any] = table.values.dtypes.to_numpy()[positions]
            ready = [
                k == "number" and is_plain_number(d) for k, d in zip(kinds, dtypes, strict=True)
            ]
        else:
            ready = [kind in ("number", "boolean") for kind in kinds]
        plain: Array = np.flatnonzero(ready)
        for part in cached_blocks(len(plain), table.n_rows):
            block = table.select(positions[plain[part]])
            out[:, plain[part]] = block.values.toarray() if block.is_sparse else block.values
        odd = []
        for i in np.flatnonzero(np.logical_not(ready)).tolist():
            if kinds[i] in ("category", "boolean"):
                codes, distinct = distinct_cells(table.column(positions[i]))
                if None not in (numbers := list(map(self.columns[i].plain, distinct))):
                    out[:, i] = np.array([*numbers, np.nan])[codes]
                    continue
            odd.append(i)
        return odd
