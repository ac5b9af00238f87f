"""Keep the original values of training rows, as plain arrays that a model file can store."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from farmetric._core.array_checks import are_indices, require
from farmetric.data.tables.cells import as_times, distinct_cells, native_kind, time_zone_of
from farmetric.data.tables.table import Table, as_positions, is_plain_number
from farmetric.data.tables.vectors import holds_vectors, read_vectors

Scalar = str | int | float | bool


@dataclass(frozen=True, eq=False)
class StoredColumn:
    """A stored column holds the cells of one column without any Python objects in its array.

    Attributes
    ----------
    values : ndarray
        Numbers or times as they are. Vectors are the rows of a matrix, which are all NaN where one
        is missing. With `labels`, these are each row's index into them, or -1 if it is missing.
    labels : tuple or None
        The distinct cells of a column that holds anything else, such as text.
    zone : str or None
        The time zone of dates that have one. Their `values` are in UTC.
    """

    values: NDArray[Any]
    labels: tuple[Scalar, ...] | None = None
    zone: str | None = None

    @staticmethod
    def of(column: pd.Series) -> "StoredColumn":
        """Copy the values of a column."""
        if holds_vectors(column):
            vectors, is_missing = read_vectors(column)
            vectors[is_missing] = np.nan
            return StoredColumn(vectors)
        if column.dtype == object:
            column = column.infer_objects()
        dtype = column.dtype
        if is_plain_number(dtype):
            return StoredColumn(column.to_numpy(copy=True))
        if dtype.kind == "f":
            return StoredColumn(column.to_numpy(dtype=np.float64, na_value=np.nan, copy=True))
        if dtype.kind == "m" or native_kind(dtype) == "date":
            return StoredColumn(as_times(column).copy(), zone=time_zone_of(dtype))
        codes, distinct = distinct_cells(column)
        return StoredColumn(codes.astype(np.int32), tuple(map(_as_scalar, distinct)))

    def check(self, n_rows: int) -> None:
        """Raise a ValueError unless the column holds `n_rows` valid cells."""
        if self.labels is None:
            is_valid = self.values.ndim <= 2 and self.values.shape[:1] == (n_rows,)
        else:
            is_valid = are_indices(self.values + 1, len(self.labels) + 1, n_rows)
        require(is_valid, "the stored values")

    def take(self, rows: Any) -> pd.Series:
        """Return the original cells of these rows as a series."""
        cells = self.cells(rows)
        return pd.Series(cells, dtype=cells.dtype)

    def cells(self, rows: Any) -> Any:
        """Return the original cells of these rows as an array."""
        values = self.values[rows]
        if self.labels is not None:
            return self._label_lookup[values]
        if values.ndim == 2:
            vectors = (None if np.isnan(vector[0]) else vector for vector in values)
            return np.fromiter(vectors, object)
        if self.zone:
            return pd.array(values).tz_localize("UTC").tz_convert(self.zone)
        return values

    @cached_property
    def _label_lookup(self) -> NDArray[Any]:
        """Return the labels as an array that ends in None, which the index -1 selects."""
        return np.array([*(self.labels or ()), None], dtype=object)


@dataclass(frozen=True, eq=False)
class StoredRows:
    """Stored rows hold the original values of some columns. Build them with `store_rows`.

    Attributes
    ----------
    names : tuple of str
        The names of the columns.
    arrays : tuple of ndarray
        The matrix of a dense numeric table, or the CSR data, indices and row starts of a sparse
        one. It is empty for a frame.
    columns : tuple of StoredColumn
        The columns of a frame. It is empty for any other table.
    """

    names: tuple[str, ...]
    arrays: tuple[NDArray[Any], ...]
    columns: tuple[StoredColumn, ...]

    def check(self, n_rows: int) -> None:
        """Raise a ValueError unless the arrays make a table of `n_rows` rows."""
        for column in self.columns:
            column.check(n_rows)
        is_sparse = len(self.arrays) == 3
        if is_sparse:
            data, indices, row_starts = self.arrays
            is_valid = (
                are_indices(indices, len(self.names), len(data))
                and are_indices(row_starts, len(data) + 1, n_rows + 1)
                and (np.diff(row_starts) >= 0).all()
            )
            require(is_valid, "the stored values")
        elif not self.columns:
            shapes = [array.shape for array in self.arrays]
            require(shapes == [(n_rows, len(self.names))], "the stored values")
        # Building one row shows any other damage, such as an unknown time zone.
        self.table([0])

    def table(self, rows: ArrayLike | slice = slice(None)) -> Table:
        """Return the rows as a table that `Encoding.transform` accepts; sparse stays sparse."""
        if self.columns:
            frame = self._named_frame(column.take(rows) for column in self.columns)
            return Table(frame, self.names, named=True)
        if len(self.arrays) > 1:
            n_rows = len(self.arrays[2]) - 1
            values = sparse.csr_array(self.arrays, (n_rows, len(self.names)))
        else:
            values = self.arrays[0]
        return Table(values, self.names, named=True).take(rows)

    def frame(self, rows: ArrayLike) -> pd.DataFrame:
        """Return the rows at these positions as a frame, indexed by the positions."""
        positions = as_positions(rows)
        values = _dense_values(self.table(positions))
        return pd.DataFrame(values, columns=list(self.names)).set_axis(positions)

    def cells(self, rows: NDArray[Any]) -> dict[str, Any]:
        """Return an array for each column, which is far quicker for a few rows than a frame."""
        if self.columns:
            named_columns = zip(self.names, self.columns, strict=True)
            return {name: column.cells(rows) for name, column in named_columns}
        values = _dense_values(self.table(rows))
        return dict(zip(self.names, values.T, strict=True))

    def take(self, rows: NDArray[Any]) -> "StoredRows":
        """Return only these rows, and drop the labels that only other rows had."""
        return store_rows(self.table(rows), np.arange(len(self.names)))

    def extended(self, table: Table) -> "StoredRows":
        """Return these rows followed by those of a table with the same columns."""
        stored = self.table()
        n_columns = len(self.names)
        if stored.is_sparse:
            new_values = table.values.to_numpy(float) if table.is_frame else table.values
            values = sparse.vstack([stored.values, sparse.csr_array(new_values)], "csr")
        elif not stored.is_frame and not table.is_frame:
            values = np.vstack([stored.values, _dense_values(table)])
        else:
            values = self._named_frame(
                join_columns(stored.column(position), table.column(position))
                for position in range(n_columns)
            )
        return store_rows(Table(values, self.names, named=True), np.arange(n_columns))

    def _named_frame(self, columns: Iterable[pd.Series]) -> pd.DataFrame:
        return pd.DataFrame(dict(zip(self.names, columns, strict=True)))


def store_rows(table: Table, columns: ArrayLike) -> StoredRows:
    """Copy the original values of some columns.

    Parameters
    ----------
    table : Table
    columns : array-like of int or bool
        Positions or a mask. Columns that are left out of the model, such as ids, may be among them.

    Returns
    -------
    StoredRows
    """
    selected = table.select(columns)
    names = selected.names
    if selected.is_frame and names:
        stored = tuple(StoredColumn.of(selected.column(position)) for position in range(len(names)))
        return StoredRows(names, arrays=(), columns=stored)
    values = selected.values
    arrays = (values.data, values.indices, values.indptr) if selected.is_sparse else (values,)
    return StoredRows(names, arrays=tuple(np.asarray(array) for array in arrays), columns=())


def join_columns(old: pd.Series, new: pd.Series) -> pd.Series:
    """Concatenate two columns. The cells keep their types, unless both columns are numeric."""
    are_numeric = old.dtype.kind in "iuf" and new.dtype.kind in "iuf"
    if old.dtype != new.dtype and not are_numeric:
        old = old.astype(object)
        new = new.astype(object)
    return pd.concat([old, new], ignore_index=True)


def _dense_values(table: Table) -> Any:
    return table.values.toarray() if table.is_sparse else table.values


def _as_scalar(cell: Any) -> Scalar:
    """Convert a cell to a type that JSON can hold, which is text if nothing else fits."""
    if isinstance(cell, np.number | np.bool_ | np.str_):
        cell = cell.item()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float | Decimal) and math.isfinite(cell):
        return float(cell)
    return cell if isinstance(cell, int) else str(cell)
