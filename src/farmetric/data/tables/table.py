"""One value for every kind of table that a user may pass."""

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
from farmetric._core.wording import quoted
from farmetric.data.lazy import in_memory
from farmetric.data.tables.written.zones import in_zone

# So few rows are quicker to read cell by cell than column by column.
FEW_ROWS, _NARROW = 32, 100
MAX_COLUMNS = 5_000_000  # above a hashed text vectoriser's 2**20; names alone take 300 MB here


@dataclass(frozen=True, eq=False)
class Table:
    """Rows and named columns. Build one with `as_table`.

    Attributes
    ----------
    values : ndarray, csr_array or DataFrame
        A frame only where the columns are not all of one numeric type. May share memory with
        the caller's data, so it is never written to.
    names : tuple of str
        ``x0``, ``x1``, ... where the input had none.
    named : bool
        Whether the names came with the input.
    units, declared : mapping
        What `read_table` found beside the values: by name, the unit that a column was written
        in, and the kind that the file declared. The unit of dates is their time zone, or "".
    """

    values: Any
    names: tuple[str, ...]
    named: bool
    units: Mapping[str, str] = field(default_factory=dict)
    declared: Mapping[str, str] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        """Whether `values` is a CSR array."""
        return bool(sparse.issparse(self.values))

    @property
    def is_frame(self) -> bool:
        """Whether `values` is a pandas frame."""
        return isinstance(self.values, pd.DataFrame)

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
        return replace(self, values=values, names=tuple(self.names[i] for i in positions.tolist()))

    def column(self, position: int) -> pd.Series:
        """Return one column as a series that carries its name."""
        if self.is_frame:
            column, name = self.values.iloc[:, position], self.names[position]
            return column if column.name == name else column.rename(name)
        values = self.values[:, [position]]
        values = values.toarray() if self.is_sparse else values
        return pd.Series(values[:, 0], name=self.names[position])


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
    rows = [X] if isinstance(X, Mapping) and not sparse.issparse(X) else X
    if isinstance(rows, list) and rows and all(isinstance(row, Mapping) for row in rows):
        return _of_dicts(rows)
    values = X.to_pandas() if hasattr(type(X), "to_pandas") else X
    if not isinstance(values, pd.DataFrame) and not sparse.issparse(values):
        values = _as_array(values)
    _check_shape(values.shape)
    if isinstance(values, np.ndarray) and values.dtype.kind not in "biufc":
        values = pd.DataFrame(values)
    is_frame = isinstance(values, pd.DataFrame)
    if not is_frame:
        dtypes = {values.dtype}
    else:
        # One row is read cell by cell, in less time than pandas takes to list its types.
        is_short = len(values) == 1 and values.shape[1] <= _NARROW
        dtypes = set() if is_short else set(values.dtypes.tolist())
    if any(dtype.kind == "c" for dtype in dtypes):
        raise InputError("Complex data not supported: pass the real and imaginary parts apart.")

    width = values.shape[1]
    named = is_frame and (given := values.columns.tolist()) != list(range(width))
    names = tuple(map(str, given)) if named else tuple(f"x{i}" for i in range(width))
    if named and len(set(names)) < width:
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"Duplicate column names: {quoted(repeated)}. Rename or drop the copies.")

    found = [values.attrs.get(key) if is_frame else None for key in ("units", "declared")]
    units, declared = (each if isinstance(each, dict) else {} for each in found)
    if is_frame and values.attrs:
        values = values.copy(deep=False)
        values.attrs = {}  # or pandas copies them with every column that is taken
    if is_frame and (any(units.values()) or any(isinstance(x, pd.ArrowDtype) for x in dtypes)):
        values = _retyped(values, [units.get(name) for name in names])
    if is_frame and len(dtypes) == 1 and is_plain_number(dtypes.pop()):
        values = values.to_numpy()
    elif sparse.issparse(values):
        values = sparse.csr_array(values)
        if not values.has_canonical_format:
            values = values.copy()
            values.sum_duplicates()
    return Table(values, names, named, units, declared)


def _retyped(frame: pd.DataFrame, units: list[str | None]) -> pd.DataFrame:
    """With Arrow's categories as pandas' own, and a file's times back in the zone it gave them."""
    frame = frame.copy(deep=False)
    for position, (dtype, unit) in enumerate(zip(frame.dtypes, units, strict=True)):
        if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
            frame.isetitem(position, pa.array(frame.iloc[:, position]).to_pandas().array)
        elif unit and isinstance(dtype, np.dtype) and dtype.kind == "M":
            frame.isetitem(position, in_zone(frame.iloc[:, position], unit, is_local=False))
    return frame


def _of_dicts(rows: list[Mapping[Any, Any]]) -> Table:
    """A key that a row lacks is a missing value."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    _check_shape((len(rows), len(keys)))
    cells = np.fromiter((row.get(key) for row in rows for key in keys), object)
    frame = pd.DataFrame(cells.reshape(len(rows), -1), dtype=object, copy=False)
    if len(rows) > FEW_ROWS:
        frame = frame.infer_objects()
    return Table(frame, tuple(map(str, keys)), True)


def _as_array(X: Any) -> NDArray[Any] | pd.DataFrame:
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2:
        return pd.DataFrame(X)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError("The rows of X differ in length; give each the same columns.") from error
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame(array)
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        return np.asarray(X, dtype=object)  # or NumPy would spell a missing value as "nan"
    return array


def _check_shape(shape: tuple[int, ...]) -> None:
    # scikit-learn's estimator checks look for these wordings.
    if len(shape) != 2:
        raise InputError(
            f"Expected a 2D table, got {len(shape)}D input. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row. "
            "Of a frame, pass frame[[name]] for one column."
        )
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise InputError(
                f"Found a table with 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )
    if shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The table has {shape[1]:,} columns and the limit is {MAX_COLUMNS:,}; drop some."
        )


def is_plain_number(dtype: Any) -> bool:
    """Tell whether a dtype is one of NumPy's own booleans, integers or floats."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def as_positions(columns: ArrayLike) -> NDArray[np.intp]:
    """Turn a mask or a list of positions into an array of positions."""
    array = np.asarray(columns)
    return np.flatnonzero(array) if array.dtype == bool else array.astype(np.intp)
