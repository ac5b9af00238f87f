"""View columns of a table as float64 numbers, a block at a time, without copying the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from farmetric._core.arrays import Floats, Indices
from farmetric._core.errors import InputError
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.table import Table, is_plain_number
from farmetric.numerics.threads import blocks


@dataclass(frozen=True, eq=False)
class Extremes:
    """Extremes give each column's minimum and maximum, and its count of missing values.

    Both `low` and `high` are NaN for a column that has no value.
    """

    low: Floats
    high: Floats
    missing: Indices

    @property
    def varies(self) -> NDArray[np.bool_]:
        """Tell which columns vary by more than a rounding error, unlike 0.3 and 0.1 + 0.2."""
        return np.asarray(self.high - self.low > 2 * np.spacing(np.abs(self.high)))


@dataclass(frozen=True, eq=False)
class Matrix:
    """A matrix views some columns of an array, which is neither copied nor converted whole.

    Its methods number the columns of the view from 0.

    Attributes
    ----------
    values : ndarray or sparse array
        The underlying array.
    columns : ndarray of int
        The positions in `values` of the viewed columns.
    names : sequence of str
        The names of the viewed columns, for error messages.
    """

    values: Any
    columns: Indices
    names: Sequence[str]

    @property
    def n_rows(self) -> int:
        """Return the number of rows."""
        return int(self.values.shape[0])

    def take(self, rows: Indices | slice) -> "Matrix":
        """Return the matrix of some of the rows."""
        return Matrix(self.values[rows], self.columns, self.names)

    def select(self, columns: Indices) -> "Matrix":
        """Return the matrix of some of the columns, which must be given in ascending order."""
        if len(columns) == len(self.columns):
            return self
        names = [self.names[column] for column in columns.tolist()]
        return Matrix(self.values, self.columns[columns], names)

    def block(self, rows: Indices | slice, columns: Indices | slice = slice(None)) -> Floats:
        """Return a dense block, which may be a view of the caller's data."""
        positions = as_slice(self.columns[columns])
        if sparse.issparse(self.values):
            block = self.values[rows][:, positions].toarray()
        elif isinstance(rows, slice) or isinstance(positions, slice):
            block = self.values[rows, positions]
        else:
            block = self.values[np.ix_(rows, positions)]
        return np.asarray(block, dtype=np.float64)

    def column(self, column: int, rows: Indices | slice = slice(None)) -> Floats:
        """Return the values of one column, in all the rows or in some."""
        return self.block(rows, np.array([column]))[:, 0]

    def to_csr(self) -> Any:
        """Return a copy as a float64 CSR array, refusing infinity."""
        if sparse.issparse(self.values):
            copy = self.values[:, self.columns].astype(np.float64)
        else:
            row_blocks = cache_sized_blocks(self.n_rows, len(self.columns))
            copy = sparse.vstack([sparse.csr_array(self.block(rows)) for rows in row_blocks], "csr")
        copy.eliminate_zeros()
        copy.sort_indices()
        self.refuse_infinity(copy.indices[np.isinf(copy.data)])
        return copy

    def extremes(self) -> Extremes:
        """Find each column's extremes in one pass over the rows, refusing infinity."""
        return self._sparse_extremes() if sparse.issparse(self.values) else self._dense_extremes()

    def finite(self) -> NDArray[np.bool_]:
        """Tell which columns hold no infinity."""
        if sparse.issparse(self.values):
            return ~np.isin(self.columns, self.values.indices[np.isinf(self.values.data)])
        row_blocks = cache_sized_blocks(self.n_rows, len(self.columns))
        has_infinity = [np.isinf(self.block(rows)).any(axis=0) for rows in row_blocks]
        return np.asarray(~np.any(has_infinity, axis=0))

    def refuse_infinity(self, columns: Indices) -> None:
        """Raise an error that names the first of these infinite columns, if there are any."""
        if len(columns):
            raise InputError(
                f"Column {self.names[columns[0]]!r} holds infinity. Replace it with a finite "
                "number, or with NaN for a missing value."
            )

    def _dense_extremes(self) -> Extremes:
        n_columns = len(self.columns)
        low = np.full(n_columns, np.nan)
        high = np.full(n_columns, np.nan)
        n_missing = np.zeros(n_columns, dtype=np.intp)
        for rows in cache_sized_blocks(self.n_rows, n_columns):
            block = self.block(rows)
            np.fmin(low, np.fmin.reduce(block), out=low)
            np.fmax(high, np.fmax.reduce(block), out=high)
            is_missing = np.isnan(block)
            if is_missing.any():
                n_missing += is_missing.sum(axis=0)
        self.refuse_infinity(np.flatnonzero(np.isinf(low) | np.isinf(high)))
        return Extremes(low, high, n_missing)

    def _sparse_extremes(self) -> Extremes:
        n_columns = len(self.columns)
        csr = self.to_csr()
        has_zero = np.bincount(csr.indices, minlength=n_columns) < self.n_rows
        low = np.where(has_zero, 0.0, np.nan)
        high = low.copy()
        np.fmin.at(low, csr.indices, csr.data)
        np.fmax.at(high, csr.indices, csr.data)
        n_missing = np.bincount(csr.indices[np.isnan(csr.data)], minlength=n_columns)
        return Extremes(low, high, n_missing)


def read_matrix(
    table: Table, positions: Indices, kinds: Sequence[str], orders: Sequence[Sequence[str]] = ()
) -> tuple[Matrix, dict[int, list[str]]]:
    """Read the columns at `positions` as their `kinds`, with `orders` for ordered categories.

    Returns the matrix, and the texts that could not be read, keyed by the column of the matrix.
    """
    names = [table.names[position] for position in positions.tolist()]
    if not table.is_frame and set(kinds) <= {"number", "boolean"}:
        return Matrix(table.values, positions, names), {}

    values = np.empty((table.n_rows, len(positions)), order="F")
    is_numeric = np.zeros(len(positions), dtype=bool)
    if table.is_frame:
        is_numeric[:] = need_no_parsing(table.values, positions, kinds)
        numeric = np.flatnonzero(is_numeric)
        for block in cache_sized_blocks(len(numeric), table.n_rows):
            columns = numeric[block]
            values[:, columns] = table.values.iloc[:, positions[columns]].to_numpy(float)

    unreadable = {}
    for column in np.flatnonzero(~is_numeric).tolist():
        order = orders[column] if orders else ()
        numbers, texts = read_numbers(table.column(positions[column]), kinds[column], order)
        values[:, column] = numbers
        if texts:
            unreadable[column] = texts
    return Matrix(values, np.arange(len(positions)), names), unreadable


def need_no_parsing(frame: pd.DataFrame, positions: Indices, kinds: Sequence[str]) -> list[bool]:
    """Tell which of a frame's columns are of the kind "number", and are held as NumPy numbers."""
    dtypes = frame.dtypes.to_numpy()[positions]
    return [
        kind == "number" and is_plain_number(dtype)
        for kind, dtype in zip(kinds, dtypes, strict=True)
    ]


def as_slice(indices: Indices) -> Indices | slice:
    """Return consecutive indices as a slice, which NumPy serves without a copy."""
    spans_its_length = len(indices) and indices[-1] - indices[0] == len(indices) - 1
    if spans_its_length and (indices[1:] > indices[:-1]).all():
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices


def sample_rows(n_rows: int, limit: int) -> Indices | slice:
    """Choose at most `limit` rows in ascending order, the same ones each time.

    They are drawn at random, since a stride could coincide with a period of the data.
    """
    if n_rows <= limit:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, limit, replace=False))


def cache_sized_blocks(length: int, cells_per_item: int, block_cells: int = 1 << 16) -> list[slice]:
    """Split ``range(length)`` into slices of about `block_cells` cells.

    At the default size, a block of float64 and its temporaries stay in the processor's cache.
    """
    if not length:
        return []
    return blocks(length, block_cells // max(1, cells_per_item))
