"""Wrap every kind of table that a user may pass in one type, `Table`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list
from farmetric.data.lazy import in_memory
from farmetric.data.tables.written.zones import in_zone

# Up to this many rows are quicker to read cell by cell than column by column.
FEW_ROWS = 32
# This is above a hashed text vectoriser's 2**20. At the limit, the names alone take 300 MB.
MAX_COLUMNS = 5_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """A table holds rows of named columns. Build one with `as_table`.

    Attributes
    ----------
    values : ndarray, csr_array or DataFrame
        The cells. Columns that are all of one numeric type are normally an array. It may share
        memory with the caller's data, so it is never written to.
    names : tuple of str
        The names of the columns, which are ``x0``, ``x1``, ... if the input had none.
    named : bool
        Whether the names came with the input.
    units : mapping
        By column name, the unit that `read_table` found the column to be written in. The unit of
        dates is their time zone, or "" if they have none.
    declared : mapping
        By column name, the kind that the file declared.
    """

    values: Any
    names: tuple[str, ...]
    named: bool
    units: Mapping[str, str] = field(default_factory=dict)
    declared: Mapping[str, str] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        """Return the number of rows."""
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        """Tell whether `values` is a CSR array."""
        return bool(sparse.issparse(self.values))

    @property
    def is_frame(self) -> bool:
        """Tell whether `values` is a pandas frame."""
        return isinstance(self.values, pd.DataFrame)

    @property
    def dtypes(self) -> list[Any]:
        """Return the dtype of each column."""
        if self.is_frame:
            return list(self.values.dtypes)
        return [self.values.dtype] * len(self.names)

    def take(self, rows: ArrayLike | slice) -> "Table":
        """Return the rows given by positions, a mask or a slice."""
        if isinstance(rows, slice) and rows == slice(0, self.n_rows):
            return self
        values = self.values.iloc[rows] if self.is_frame else self.values[rows]
        return replace(self, values=values)

    def select(self, columns: ArrayLike) -> "Table":
        """Return the columns given by positions or a mask."""
        positions = as_positions(columns)
        values = self.values.iloc[:, positions] if self.is_frame else self.values[:, positions]
        names = tuple(self.names[position] for position in positions.tolist())
        return replace(self, values=values, names=names)

    def column(self, position: int) -> pd.Series:
        """Return one column as a series that carries its name."""
        name = self.names[position]
        if self.is_frame:
            column = self.values.iloc[:, position]
            return column if column.name == name else column.rename(name)
        values = self.values[:, [position]]
        if self.is_sparse:
            values = values.toarray()
        return pd.Series(values[:, 0], name=name)


def as_table(X: Any) -> Table:
    """Wrap a table of any supported type, without copying numeric arrays.

    Parameters
    ----------
    X : frame, array, list of lists, sparse matrix, dict or list of dicts
        Frames may come from pandas, Polars, PyArrow or Dask. A dict is one row.

    Returns
    -------
    Table
    """
    if isinstance(X, Table):
        return X
    [X] = in_memory(X)
    # A sparse matrix in DOK format is a mapping too.
    if isinstance(X, Mapping) and not sparse.issparse(X):
        return _from_dicts([X])
    if isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X):
        return _from_dicts(X)

    values = X.to_pandas() if hasattr(type(X), "to_pandas") else X
    if not isinstance(values, pd.DataFrame) and not sparse.issparse(values):
        values = _as_array(values)
    _check_shape(values.shape)
    if isinstance(values, np.ndarray) and values.dtype.kind not in "biufc":
        values = pd.DataFrame(values)
    if isinstance(values, pd.DataFrame):
        return _from_frame(values)
    return _from_matrix(values)


def is_plain_number(dtype: Any) -> bool:
    """Tell whether a dtype is one of NumPy's own booleans, integers or floats."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def as_positions(columns: ArrayLike) -> NDArray[np.intp]:
    """Turn a mask or a list of positions into an array of positions."""
    array = np.asarray(columns)
    return np.flatnonzero(array) if array.dtype == bool else array.astype(np.intp)


def _from_matrix(values: Any) -> Table:
    """Wrap a dense or sparse matrix of numbers."""
    _refuse_complex({values.dtype})
    if sparse.issparse(values):
        values = sparse.csr_array(values)
        if not values.has_canonical_format:
            values = values.copy()
            values.sum_duplicates()
    return Table(values, _default_names(values.shape[1]), named=False)


def _from_frame(frame: pd.DataFrame, max_narrow_width: int = 100) -> Table:
    """Wrap a frame, as an array if all its columns have one numeric type.

    The dtypes of a single row of up to `max_narrow_width` columns are not looked at. Such a row is
    read cell by cell, in less time than pandas takes to list them.
    """
    is_one_narrow_row = len(frame) == 1 and frame.shape[1] <= max_narrow_width
    dtypes = set() if is_one_narrow_row else set(frame.dtypes.tolist())
    _refuse_complex(dtypes)
    names, named = _column_names(frame)

    units = _dict_attribute(frame, "units")
    declared = _dict_attribute(frame, "declared")
    if frame.attrs:
        # Otherwise pandas would copy the attributes with every column that is taken.
        frame = frame.copy(deep=False)
        frame.attrs = {}
    if any(units.values()) or any(isinstance(dtype, pd.ArrowDtype) for dtype in dtypes):
        frame = _normalise_dtypes(frame, [units.get(name) for name in names])

    has_one_numeric_type = len(dtypes) == 1 and is_plain_number(dtypes.pop())
    values = frame.to_numpy() if has_one_numeric_type else frame
    return Table(values, names, named, units, declared)


def _from_dicts(rows: list[Mapping[Any, Any]]) -> Table:
    """Build a table from one mapping per row. A key that a row lacks is a missing value."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    _check_shape((len(rows), len(keys)))
    cells = np.fromiter((row.get(key) for row in rows for key in keys), object)
    frame = pd.DataFrame(cells.reshape(len(rows), -1), dtype=object, copy=False)
    if len(rows) > FEW_ROWS:
        frame = frame.infer_objects()
    return Table(frame, tuple(map(str, keys)), named=True)


def _as_array(X: Any) -> NDArray[Any] | pd.DataFrame:
    """Convert an array-like to an array, or to a frame if it is masked or structured."""
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2:
        return pd.DataFrame(X)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError("The rows of X differ in length; give each the same columns.") from error
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame(array)
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        # In an array of strings, a missing value would become the text "nan".
        return np.asarray(X, dtype=object)
    return array


def _column_names(frame: pd.DataFrame) -> tuple[tuple[str, ...], bool]:
    """Return a frame's column names, and whether it has any but pandas' default 0, 1, 2."""
    labels = frame.columns.tolist()
    if labels == list(range(len(labels))):
        return _default_names(len(labels)), False
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(
            f"Duplicate column names: {quote_list(repeated)}. Rename or drop the duplicates."
        )
    return names, True


def _default_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(n_columns))


def _dict_attribute(frame: pd.DataFrame, key: str) -> dict[str, str]:
    """Return what `read_table` left under a key of ``frame.attrs``, or else an empty dict."""
    value = frame.attrs.get(key)
    return value if isinstance(value, dict) else {}


def _normalise_dtypes(frame: pd.DataFrame, units: list[str | None]) -> pd.DataFrame:
    """Convert Arrow dictionaries to categoricals, and a file's UTC times back to their zone."""
    frame = frame.copy(deep=False)
    for position, (dtype, unit) in enumerate(zip(frame.dtypes, units, strict=True)):
        if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
            frame.isetitem(position, pa.array(frame.iloc[:, position]).to_pandas().array)
        elif unit and isinstance(dtype, np.dtype) and dtype.kind == "M":
            frame.isetitem(position, in_zone(frame.iloc[:, position], unit, is_local=False))
    return frame


def _refuse_complex(dtypes: set[Any]) -> None:
    if any(dtype.kind == "c" for dtype in dtypes):
        raise InputError(
            "Complex data not supported: pass the real and imaginary parts separately."
        )


def _check_shape(shape: tuple[int, ...]) -> None:
    """Refuse a table that is not two-dimensional, is empty or is too wide."""
    # scikit-learn's estimator checks look for these wordings.
    if len(shape) != 2:
        raise InputError(
            f"Expected a 2D table, got {len(shape)}D input. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row. "
            "Of a frame, pass frame[[name]] for one column."
        )
    for size, noun in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise InputError(
                f"Found a table with 0 {noun}(s) (shape={shape}) while a minimum of 1 is required."
            )
    if shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The table has {shape[1]:,} columns and the limit is {MAX_COLUMNS:,}; drop some."
        )
