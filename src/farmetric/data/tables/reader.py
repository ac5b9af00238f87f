"""Read the columns that a model needs, once, into numbers that every later step shares.

Most cells are plain: a number, a known category, an ISO date. Those take a fast path of look-ups,
which for one row is a hundred times as quick as the full parser in `written`. A column with any
other cell goes through that parser. Both paths must give the same numbers.

Here an *index* counts among the needed columns, and a *position* among the columns of the table.
"""

import datetime
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Floats, Indices
from farmetric._core.errors import Message, QuotedCells
from farmetric._core.notes import UnparsedCellWarning, warn
from farmetric._core.wording import quote_list
from farmetric.data.tables.categories import OneHot
from farmetric.data.tables.cells import category_label, distinct_cells, read_numbers
from farmetric.data.tables.matrix import Matrix, cache_sized_blocks, need_no_parsing
from farmetric.data.tables.notation import Notation, apply_notations
from farmetric.data.tables.table import FEW_ROWS, Table
from farmetric.data.tables.written.guess import BOOLEANS
from farmetric.data.tables.written.text import is_tidy

_ISO_DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d([T ]\d\d:\d\d:\d\d)?", re.ASCII)
_EPOCH = datetime.datetime(1970, 1, 1)
# These NumPy scalars become Python's own without any change to their digits.
_LOSSLESS_SCALARS = {
    np.float64,
    np.bool_,
    *(np.dtype(code).type for code in np.typecodes["AllInteger"]),
}


@dataclass(frozen=True, eq=False)
class ColumnReader:
    """Convert the cells of one column to numbers, as its kind demands.

    Attributes
    ----------
    kind : str
        The column's kind in the schema.
    one_hot : OneHot or None
        The encoding of unordered categories, which holds their levels.
    order : tuple of str
        The levels of ordered categories.
    zone : str or None
        The time zone of the training dates: "" if they had none, and None if that is not known.
    """

    kind: str
    one_hot: OneHot | None = None
    order: tuple[str, ...] = ()
    zone: str | None = None

    @property
    def levels(self) -> tuple[str, ...]:
        """Return the categories, ordered or not. Other kinds have none."""
        return self.order if self.one_hot is None else self.one_hot.levels

    def read_plain(self, cell: Any) -> float | None:
        """Return the number of a plain cell, or None if the cell needs the parser in `parse`."""
        cell_type = type(cell)
        # As a category, a float32 would gain digits.
        if cell_type in _LOSSLESS_SCALARS or (cell_type is np.float32 and self.kind == "number"):
            cell = cell.item()
            cell_type = type(cell)
        # Only NaN differs from itself.
        if cell is None or cell is pd.NA or cell is pd.NaT or (cell_type is float and cell != cell):
            return math.nan
        if self.kind == "number":
            return cell if cell_type is float or (cell_type is int and abs(cell) < 2**63) else None
        if self.kind == "date":
            return self._read_plain_date(cell)
        if cell_type is str:
            return self._number_of_label.get(cell)
        if cell_type in (int, float, bool):
            return self._number_of_label.get(category_label(cell))
        return None

    def is_unseen(self, cell: Any) -> bool:
        """Tell whether a cell is a new category, which no parsing could turn into a known one."""
        return (
            type(cell) is str
            and is_tidy(cell)
            and self.one_hot is not None
            and self.one_hot.find_level(category_label(cell)) < 0
        )

    def parse(self, cells: pd.Series) -> tuple[Floats, list[str]]:
        """Parse any cells. Return their numbers, and the distinct texts that could not be read."""
        if self.kind in ("text", "vector"):
            return np.where(cells.isna(), np.nan, 0), []
        if self.one_hot is None:
            return read_numbers(cells, self.kind, self.order)
        levels, unseen = self.one_hot.find_levels(cells)
        # If training had no missing value, the default must match no level, nor the -1 of unseen.
        missing_level = self.one_hot.level_indices.get("", -2)
        is_missing = cells.isna().to_numpy() | (levels == missing_level)
        return np.where(is_missing, np.nan, levels), unseen

    def warn_of_unreadable(self, name: str, texts: list[str]) -> None:
        """Warn that these texts are unseen categories, or are not of the column's kind."""
        if self.kind != "category":
            warn(UnparsedCellWarning.about(name, self.kind, texts))
            return
        if self.one_hot is not None and self.one_hot.fewest > 1:
            problem = (
                f"categories not seen {self.one_hot.fewest} times in training, treated as neutral"
            )
        else:
            problem = "categories not seen in training, treated as neutral"
        warn(Message(f"Column {name!r} has {problem}: ", QuotedCells(quote_list(texts)), "."))

    def _read_plain_date(self, cell: Any) -> float | None:
        """Return the seconds since 1970 of a date that needs no decision about its time zone."""
        if type(cell) is str and not self.zone and _ISO_DATE.fullmatch(cell):
            with suppress(ValueError):
                return (datetime.datetime.fromisoformat(cell) - _EPOCH).total_seconds()
        if type(cell) is pd.Timestamp:
            has_zone = cell.tz is not None
            if self.zone is None or has_zone == bool(self.zone):
                return float(cell.timestamp())
        return None

    @cached_property
    def _number_of_label(self) -> dict[str, float]:
        """Map each spelling of a boolean, or each level, to its number."""
        if self.kind == "boolean":
            return {
                spelling: value
                for word, value in BOOLEANS.items()
                for spelling in (word, word.title(), word.upper())
            }
        return {
            level: float(index) if level else math.nan for index, level in enumerate(self.levels)
        }


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells hold some rows of the needed columns, parsed to one number each.

    Attributes
    ----------
    matrix : Matrix
        The numbers, with NaN for a missing value. A date is its seconds since 1970. A category is
        the index of its level; an unseen one is -1, or NaN if the levels are ordered. Text and
        vectors are 0 here, and their encoders read them from the `table`.
    table : Table
        The table that was read.
    positions : ndarray of int
        The position of each needed column in the `table`.
    n_unread : ndarray of int
        For each column, how many of its NaN stand for cells that could not be read.
    quiet : bool
        Whether the encoders are to give no warnings.
    """

    matrix: Matrix
    table: Table
    positions: Indices
    n_unread: Indices
    quiet: bool = True

    @cached_property
    def first_row(self) -> Floats:
        """Return the numbers of the first row, which the encoders of a single row share."""
        return np.asarray(self.matrix.block(slice(1))[0])


@dataclass(frozen=True, eq=False)
class TableReader:
    """A reader turns the needed columns of a table into `Cells`.

    Attributes
    ----------
    names : tuple of str
        The training names of the needed columns.
    columns : tuple of Column
        How each of them is read.
    notations : dict
        By index, how the column was written in training.
    """

    names: tuple[str, ...]
    columns: tuple[ColumnReader, ...]
    notations: dict[int, Notation]

    def read(self, table: Table, positions: Indices, quiet: bool) -> Cells:
        """Read the needed columns, which are at these positions of the table.

        Unless `quiet`, a column with unseen categories or unreadable cells gets a warning.
        """
        n_unread = np.zeros(len(positions), np.intp)
        if not table.is_frame and not table.units and self._is_all_numeric:
            return Cells(Matrix(table.values, positions, self.names), table, positions, n_unread)

        numbers = np.empty((table.n_rows, len(positions)), order="F")
        unreadable: dict[int, list[str]] = {}
        if table.is_frame and table.n_rows <= FEW_ROWS:
            unfilled = self._fill_by_cell(table, positions, numbers, unreadable)
        else:
            unfilled = self._fill_by_column(table, positions, numbers)

        parsed, converted = self._apply_notations(table, positions, unfilled, quiet)
        for index in {*unfilled, *converted}:
            column = self.columns[index]
            position = positions[index]
            numbers[:, index], unreadable[index] = column.parse(parsed.column(position))
            if column.one_hot is None:
                n_missing = table.column(position).isna().sum()
                n_unread[index] = np.isnan(numbers[:, index]).sum() - n_missing

        for index, texts in sorted(unreadable.items()):
            if texts and not quiet:
                self.columns[index].warn_of_unreadable(table.names[positions[index]], texts)
        matrix = Matrix(numbers, np.arange(len(positions)), self.names)
        return Cells(matrix, parsed, positions, n_unread, quiet)

    @cached_property
    def _is_all_numeric(self) -> bool:
        return all(column.kind in ("number", "boolean") for column in self.columns)

    def _fill_by_cell(
        self, table: Table, positions: Indices, out: Floats, unseen: dict[int, list[str]]
    ) -> list[int]:
        """Fill `out` with the plain cells of a few rows, and `unseen` with their new categories.

        Returns the indices of the columns that have any other cell.
        """
        frame = table.values
        rows = [frame.iloc[0].tolist()] if table.n_rows == 1 else frame.to_numpy(object).tolist()
        located = list(zip(self.columns, positions.tolist(), strict=True))
        numbers = [
            [column.read_plain(row[position]) for column, position in located] for row in rows
        ]
        unfilled: set[int] = set()
        for row, row_numbers in zip(rows, numbers, strict=True):
            if None not in row_numbers:
                continue
            for index, (column, position) in enumerate(located):
                if row_numbers[index] is not None:
                    continue
                if column.is_unseen(row[position]):
                    row_numbers[index] = -1
                    category = category_label(row[position])
                    if category not in unseen.setdefault(index, []):
                        unseen[index].append(category)
                else:
                    unfilled.add(index)
        out[:] = numbers
        return sorted(unfilled)

    def _fill_by_column(self, table: Table, positions: Indices, out: Floats) -> list[int]:
        """Fill `out` with the columns of plain cells, and return the indices of the others."""
        kinds = [column.kind for column in self.columns]
        if table.is_frame:
            is_numeric = need_no_parsing(table.values, positions, kinds)
        else:
            is_numeric = [kind in ("number", "boolean") for kind in kinds]
        numeric = np.flatnonzero(is_numeric)
        for block in cache_sized_blocks(len(numeric), table.n_rows):
            indices = numeric[block]
            selected = table.select(positions[indices])
            out[:, indices] = selected.values.toarray() if selected.is_sparse else selected.values

        unfilled = []
        for index in np.flatnonzero(np.logical_not(is_numeric)).tolist():
            if kinds[index] in ("category", "boolean"):
                codes, distinct = distinct_cells(table.column(positions[index]))
                numbers = list(map(self.columns[index].read_plain, distinct))
                if None not in numbers:
                    out[:, index] = np.array([*numbers, np.nan])[codes]
                    continue
            unfilled.append(index)
        return unfilled

    def _apply_notations(
        self, table: Table, positions: Indices, unfilled: list[int], quiet: bool
    ) -> tuple[Table, list[int]]:
        """Parse the unfilled columns as training's were written, and convert to training's units.

        Returns the new table, and the indices of the columns whose unit was converted.
        """
        # A column's unit is compared with that of training, even where its cells are plain.
        with_unit = [
            index for index in self.notations if table.names[positions[index]] in table.units
        ]
        indices = {*unfilled, *with_unit}
        notations = {
            int(positions[index]): notation
            for index, notation in self.notations.items()
            if index in indices
        }
        parsed = apply_notations(table, notations, quiet)
        converted = []
        for index in indices:
            name = table.names[positions[index]]
            if parsed.units.get(name) != table.units.get(name):
                converted.append(index)
        return parsed, converted
