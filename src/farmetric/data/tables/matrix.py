"""Columns of a table seen as float64 numbers, a block at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from farmetric._core.arrays import Floats, Indices
from farmetric._core.errors import InputError
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.table import Table, is_plain_number
from farmetric.numerics.threads import blocks

_BLOCK_CELLS = 1 << 16  # a block of float64 and its temporaries stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Extremes:
    """Each column's least and greatest value (NaN if it has none) and how many are missing."""

    low: Floats
    high: Floats
    missing: Indices

    @property
    def varies(self) -> NDArray[np.bool_]:
        """Whether a column's values differ by more than rounding, as 0.3 and 0.1 + 0.2 do not."""
        return np.asarray(self.high - self.low > 2 * np.spacing(np.abs(self.high)))


@dataclass(frozen=True, eq=False)
class Matrix:
    """Chosen `columns` of a dense or CSR array, which is neither copied nor converted whole."""

    values: Any
    columns: Indices
    names: Sequence[str]
    # Whether the columns are known to be in their order, which spares a check.
    ascends: bool = False

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.values.shape[0])

    def select(self, columns: Indices) -> "Matrix":
        """Return the matrix of some of its columns, which ascend."""
        if len(columns) == len(self.columns):
            return self
        return Matrix(self.values, self.columns[columns], [self.names[i] for i in columns.tolist()])

    def block(self, rows: Indices | slice, columns: Indices | slice = slice(None)) -> Floats:
        """Return a dense block, which may be a view of the caller's data."""
        is_whole = isinstance(columns, slice) and len(self.columns) == self.values.shape[1]
        chosen = columns if is_whole and self.ascends else as_slice(self.columns[columns])
        if sparse.issparse(self.values):
            block = self.values[rows][:, chosen].toarray()
        elif isinstance(rows, slice) or isinstance(chosen, slice):
            block = self.values[rows, chosen]
        else:
            block = self.values[np.ix_(rows, chosen)]
        return np.asarray(block, dtype=np.float64)

    def compressed(self) -> Any:
        """Return a copy as a float64 CSR array, refusing infinity."""
        if sparse.issparse(self.values):
            copy = self.values[:, self.columns].astype(np.float64)
        else:
            parts = cached_blocks(self.n_rows, len(self.columns))
            copy = sparse.vstack([sparse.csr_array(self.block(rows)) for rows in parts], "csr")
        copy.eliminate_zeros()
        copy.sort_indices()
        self.refuse_infinity(copy.indices[np.isinf(copy.data)])
        return copy

    def extremes(self) -> Extremes:
        """Scan every row once, refusing infinity."""
        width = len(self.columns)
        low, high = np.full((2, width), np.nan)
        missing = np.zeros(width, dtype=np.intp)
        if sparse.issparse(self.values):
            stored = self.compressed()
            has_zero = np.bincount(stored.indices, minlength=width) < self.n_rows
            low[has_zero] = high[has_zero] = 0
            np.fmin.at(low, stored.indices, stored.data)
            np.fmax.at(high, stored.indices, stored.data)
            missing += np.bincount(stored.indices[np.isnan(stored.data)], minlength=width)
            return Extremes(low, high, missing)
        for rows in cached_blocks(self.n_rows, width):
            block = self.block(rows)
            np.fmin(low, np.fmin.reduce(block), out=low)
            np.fmax(high, np.fmax.reduce(block), out=high)
            if (absent := np.isnan(block)).any():
                missing += absent.sum(axis=0)
        self.refuse_infinity(np.flatnonzero(np.isinf(low) | np.isinf(high)))
        return Extremes(low, high, missing)

    def finite(self) -> NDArray[np.bool_]:
        """Tell which columns hold no infinity."""
        if sparse.issparse(self.values):
            return ~np.isin(self.columns, self.values.indices[np.isinf(self.values.data)])
        parts = cached_blocks(self.n_rows, len(self.columns))
        return np.asarray(~np.any([np.isinf(self.block(p)).any(axis=0) for p in parts], axis=0))

    def refuse_infinity(self, columns: Indices) -> None:
        """Raise, naming the first of these columns, if there are any."""
        if len(columns):
            raise InputError(
                f"Column {self.names[columns[0]]!r} holds infinity. Replace it with a finite "
                "number, or with NaN for a missing value."
            )


def read_matrix(
    table: Table, positions: Indices, kinds: Sequence[str], orders: Sequence[Sequence[str]] = ()
) -> tuple[Matrix, dict[int, list[str]]]:
    """Read the columns at `positions` as their `kinds`, with `orders` for ordered categories.

    Also returns the texts that could not be read, keyed by the column of the matrix.
    """
    names = [table.names[i] for i in positions.tolist()]
    if not table.is_frame and set(kinds) <= {"number", "boolean"}:
        return Matrix(table.values, positions, names), {}
    ready = np.zeros(len(positions), dtype=bool)
    values = np.empty((table.n_rows, len(positions)), order="F")
    if table.is_frame:
        dtypes = table.values.dtypes.to_numpy()[positions]
        ready[:] = [
            k == "number" and is_plain_number(d) for k, d in zip(kinds, dtypes, strict=True)
        ]
        plain = np.flatnonzero(ready)
        for part in cached_blocks(len(plain), table.n_rows):
            values[:, plain[part]] = table.values.iloc[:, positions[plain[part]]].to_numpy(float)
    strays = {}
    for i in np.flatnonzero(~ready).tolist():
        order = orders[i] if orders else ()
        values[:, i], unread = read_numbers(table.column(positions[i]), kinds[i], order)
        if unread:
            strays[i] = unread
    return Matrix(values, np.arange(len(positions)), names), strays


def as_slice(indices: Indices) -> Indices | slice:
    """Return consecutive indices as a slice, which NumPy serves without a copy."""
    is_span = len(indices) and indices[-1] - indices[0] == len(indices) - 1
    if is_span and (indices[1:] > indices[:-1]).all():
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices


def sample_rows(n_rows: int, limit: int) -> Indices | slice:
    """Choose at most `limit` rows, the same each time. A stride could follow a pattern."""
    if n_rows <= limit:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, limit, replace=False))


def cached_blocks(length: int, cells_each: int) -> list[slice]:
    """Cut ``range(length)``, of so many cells each, into slices that fit the processor's cache."""
    return blocks(length, _BLOCK_CELLS // max(1, cells_each)) if length else []
