"""Training rows with their original values, held as plain arrays that a model file can store."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from farmetric._core.array_checks import are_indices, require
from farmetric.data.tables.cells import as_times, distinct_cells, native_kind, zone_of
from farmetric.data.tables.table import Table, as_positions, is_plain_number
from farmetric.data.tables.vectors import holds_vectors, read_vectors

Scalar = str | int | float | bool


@dataclass(frozen=True, eq=False)
class StoredColumn:
    """One column: numbers or times as they are, or with `labels` each row's index into them.

    The index -1 is a missing value. Dates with a `zone` are held in UTC. Vectors are the rows of
    a matrix, all NaN where one is missing.
    """

    values: NDArray[Any]
    labels: tuple[Scalar, ...] | None = None
    zone: str | None = None

    @staticmethod
    def of(column: pd.Series) -> "StoredColumn":
        """Copy the values of a column."""
        return _store(column)

    def check(self, n_rows: int) -> None:
        """Raise a ValueError unless it holds so many rows."""
        fits = self.values.ndim <= 2 and self.values.shape[:1] == (n_rows,)
        if self.labels is not None:
            fits = are_indices(self.values + 1, len(self.labels) + 1, n_rows)
        require(fits, "the stored values")

    def take(self, rows: Any) -> pd.Series:
        """Return the values of these rows."""
        cells = self.cells(rows)
        return pd.Series(cells, dtype=cells.dtype)

    def cells(self, rows: Any) -> Any:
        """Return them as an array."""
        values = self.values[rows]
        if self.labels is not None:
            return self._objects[values]
        if values.ndim == 2:
            return np.fromiter((None if np.isnan(x[0]) else x for x in values), object)
        return pd.array(values).tz_localize("UTC").tz_convert(self.zone) if self.zone else values

    @cached_property
    def _objects(self) -> NDArray[Any]:
        return np.array([*(self.labels or ()), None], dtype=object)


@dataclass(frozen=True, eq=False)
class StoredRows:
    """Some columns of a table. Build one with `store_rows`.

    Attributes
    ----------
    names : tuple of str
    arrays : tuple of ndarray
        The matrix of a numeric table, or the data, indices and row starts of a sparse one.
    columns : tuple of StoredColumn
        The columns of any other table.
    """

    names: tuple[str, ...]
    arrays: tuple[NDArray[Any], ...]
    columns: tuple[StoredColumn, ...]

    def check(self, n_rows: int) -> None:
        """Raise a ValueError unless it holds so many rows."""
        for column in self.columns:
            column.check(n_rows)
        if len(self.arrays) == 3:
            data, indices, starts = self.arrays
            fits = are_indices(indices, len(self.names), len(data))
            fits = fits and are_indices(starts, len(data) + 1, n_rows + 1)
            require(fits and (np.diff(starts) >= 0).all(), "the stored values")
        elif not self.columns:
            shapes = [each.shape for each in self.arrays]
            require(shapes == [(n_rows, len(self.names))], "the stored values")
        self.table([0])

    def table(self, rows: ArrayLike | slice = slice(None)) -> Table:
        """Return the rows as a table that `Encoding.transform` accepts; sparse stays sparse."""
        if self.columns:
            taken = (column.take(rows) for column in self.columns)
            return Table(pd.DataFrame(dict(zip(self.names, taken, strict=True))), self.names, True)
        values = self.arrays[0]
        if len(self.arrays) > 1:
            values = sparse.csr_array(self.arrays, (len(self.arrays[2]) - 1, len(self.names)))
        return Table(values, self.names, True).take(rows)

    def frame(self, rows: ArrayLike) -> pd.DataFrame:
        """Return the rows at these positions as a frame, indexed by the positions."""
        positions = as_positions(rows)
        table = self.table(positions)
        values = table.values.toarray() if table.is_sparse else table.values
        return pd.DataFrame(values, columns=list(self.names)).set_axis(positions)

    def cells(self, rows: NDArray[Any]) -> dict[str, Any]:
        """Return an array for each column, which is far quicker for a few rows than a frame."""
        if self.columns:
            return {name: x.cells(rows) for name, x in zip(self.names, self.columns, strict=True)}
        table = self.table(rows)
        values = table.values.toarray() if table.is_sparse else table.values
        return dict(zip(self.names, values.T, strict=True))

    def take(self, rows: NDArray[Any]) -> "StoredRows":
        """Return only these rows, without the labels that the others alone had."""
        return store_rows(self.table(rows), np.arange(len(self.names)))

    def extended(self, table: Table) -> "StoredRows":
        """Return these rows and then those of a table with the same columns."""
        own = self.table()
        if own.is_sparse:
            new = table.values.to_numpy(float) if table.is_frame else table.values
            values = sparse.vstack([own.values, sparse.csr_array(new)], "csr")
        elif not own.is_frame and not table.is_frame:
            new = table.values.toarray() if table.is_sparse else table.values
            values = np.vstack([own.values, new])
        else:
            joined = (join_columns(own.column(i), table.column(i)) for i in range(len(self.names)))
            values = pd.DataFrame(dict(zip(self.names, joined, strict=True)))
        return store_rows(Table(values, self.names, True), np.arange(len(self.names)))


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
    kept = table.select(columns)
    if kept.is_frame and kept.names:
        stored = tuple(_store(kept.column(i)) for i in range(len(kept.names)))
        return StoredRows(kept.names, (), stored)
    values = kept.values
    arrays = (values.data, values.indices, values.indptr) if kept.is_sparse else (values,)
    return StoredRows(kept.names, tuple(np.asarray(array) for array in arrays), ())


def join_columns(old: pd.Series, new: pd.Series) -> pd.Series:
    """Return the cells of both. They keep their types, unless both columns are plain numbers."""
    if old.dtype != new.dtype and not (old.dtype.kind in "iuf" and new.dtype.kind in "iuf"):
        old, new = old.astype(object), new.astype(object)
    return pd.concat([old, new], ignore_index=True)


def _store(column: pd.Series) -> StoredColumn:
    if holds_vectors(column):
        vectors, missing = read_vectors(column)
        vectors[missing] = np.nan
        return StoredColumn(vectors)
    if column.dtype == object:
        column = column.infer_objects()
    dtype = column.dtype
    if is_plain_number(dtype):
        return StoredColumn(column.to_numpy(copy=True))
    if dtype.kind == "f":
        return StoredColumn(column.to_numpy(dtype=np.float64, na_value=np.nan, copy=True))
    if dtype.kind == "m" or native_kind(dtype) == "date":
        return StoredColumn(as_times(column).copy(), zone=zone_of(dtype))
    codes, cells = distinct_cells(column)
    return StoredColumn(codes.astype(np.int32), tuple(map(_scalar, cells)))


def _scalar(cell: Any) -> Scalar:
    if isinstance(cell, np.number | np.bool_ | np.str_):
        cell = cell.item()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float | Decimal) and math.isfinite(cell):
        return float(cell)
    return cell if isinstance(cell, int) else str(cell)
