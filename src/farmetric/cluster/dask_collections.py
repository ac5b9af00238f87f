"""Validate Dask arrays and frames, and apply a fitted model to their partitions lazily."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import make_meta
from dask.delayed import delayed
from scipy import sparse
from sklearn.utils import check_array

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list
from farmetric.data.lazy import rechunk_to_whole_rows


def placeholder_row(X: Any) -> Any:
    """Return a local row of zeros with the columns of X, for scikit-learn to check.

    Raise an `InputError` unless X is a two-dimensional Dask collection of known, numeric columns.
    """
    if not isinstance(X, da.Array | dd.DataFrame) or X.ndim != 2:
        raise InputError(
            "X must be a Dask frame or a two-dimensional Dask array, with one row a sample."
        )
    if isinstance(X, da.Array):
        if np.isnan(X.shape[1]):
            raise InputError("X has an unknown number of columns. Call X.compute_chunk_sizes().")
        return np.zeros((1, X.shape[1]), X.dtype)
    non_numeric = [name for name, dtype in X.dtypes.items() if dtype.kind not in "biuf"]
    if non_numeric:
        raise InputError(
            f"On a cluster every column must hold numbers, unlike {quote_list(non_numeric)}. "
            "Leave out or encode such columns."
        )
    return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)


def float_type(X: Any) -> type:
    """Return float32 if that is the columns' common type, and else float64, as for local rows."""
    dtypes = [X.dtype] if isinstance(X, da.Array) else X.dtypes
    numpy_dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    return np.float32 if np.result_type(*numpy_dtypes) == np.float32 else np.float64


def map_rows(X: Any, function: Callable[[Any], Array], dtype: Any, names: Any) -> Any:
    """Apply ``function`` lazily to every partition, and return a collection of the same kind as X.

    ``names`` are the names of the result's columns, or one string if it has one value per row.
    """
    is_one_dimensional = isinstance(names, str)
    row_shape = () if is_one_dimensional else (len(names),)
    empty_result = np.empty((0, *row_shape), dtype)
    task = partial(_apply_to_partition, empty_result, names)
    # As a task of its own, the function and the model in it travel to each worker only once.
    boxed_function = delayed([function], name=f"farm-model-{uuid4().hex}", traverse=False)
    if isinstance(X, da.Array):
        return rechunk_to_whole_rows(X).map_blocks(
            task,
            boxed_function,
            chunks=(X.chunks[0], *row_shape),
            drop_axis=1 if is_one_dimensional else None,
            meta=empty_result,
        )
    return X.map_partitions(task, boxed_function, meta=task(make_meta(X), [function]))


def as_rows(part: Any) -> Rows:
    """Convert a computed partition to a dense or a CSR array."""
    if np.ma.isMaskedArray(part):
        # A masked entry is missing, and must be refused later just as NaN is.
        part = np.ma.filled(part.astype(np.float64), np.nan)
    rows = check_array(part, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=0)
    return sparse.csr_array(rows) if sparse.issparse(rows) else rows


def _apply_to_partition(
    empty_result: Array, names: Any, part: Any, boxed_function: list[Callable[..., Array]]
) -> Any:
    """Apply the function to one partition. The result of a frame keeps the frame's index."""
    [function] = boxed_function
    values = function(part) if part.shape[0] else empty_result
    if not isinstance(part, pd.DataFrame):
        return values
    # Left to infer it, pandas would give text labels another type than an empty partition has.
    if values.ndim == 1:
        return pd.Series(values, index=part.index, dtype=values.dtype, name=names)
    return pd.DataFrame(values, index=part.index, columns=names)
