"""Dask arrays and frames, seen as a sequence of blocks of whole rows."""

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
from farmetric._core.wording import quoted
from farmetric.data.lazy import whole_rows


def stand_in(X: Any) -> Any:
    """One local row with the columns of X, for scikit-learn's checks of their number and names."""
    if not isinstance(X, da.Array | dd.DataFrame) or X.ndim != 2:
        raise InputError(
            "X must be a Dask frame or a two-dimensional Dask array, with one row a sample."
        )
    if isinstance(X, da.Array):
        if np.isnan(X.shape[1]):
            raise InputError("X has an unknown number of columns. Call X.compute_chunk_sizes().")
        return np.zeros((1, X.shape[1]), X.dtype)
    others = [name for name, kind in X.dtypes.items() if kind.kind not in "biuf"]
    if others:
        raise InputError(
            f"On a cluster every column must hold numbers, unlike {quoted(others)}. "
            "Leave out or encode such columns."
        )
    return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)


def float_type(X: Any) -> type:
    """float32 if that is what the columns have in common, as for rows in memory; else float64."""
    kinds = [X.dtype] if isinstance(X, da.Array) else X.dtypes
    common = np.result_type(*(getattr(kind, "numpy_dtype", kind) for kind in kinds))
    return np.float32 if common == np.float32 else np.float64


def map_rows(X: Any, function: Callable[[Any], Array], dtype: Any, names: Any) -> Any:
    """Lazily, ``function`` of every partition, as a collection of the same kind as X.

    ``names`` are those of the result's columns, or one string if it has one value a row.
    """
    empty = np.empty((0,) if isinstance(names, str) else (0, len(names)), dtype)
    # As a task of its own, the function and the model in it travel to each worker only once.
    task = partial(_of_partition, empty, names)
    shared = delayed([function], name=f"farm-model-{uuid4().hex}", traverse=False)
    if isinstance(X, da.Array):
        chunks, dropped = (X.chunks[0], *empty.shape[1:]), None if empty.ndim == 2 else 1
        return whole_rows(X).map_blocks(task, shared, chunks=chunks, drop_axis=dropped, meta=empty)
    return X.map_partitions(task, shared, meta=task(make_meta(X), [function]))


def as_rows(part: Any) -> Rows:
    """A computed partition as a dense or a CSR array."""
    if np.ma.isMaskedArray(part):
        # What lies under a mask is no value, and must be refused as NaN is.
        part = np.ma.filled(part.astype(np.float64), np.nan)
    rows = check_array(part, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=0)
    return sparse.csr_array(rows) if sparse.issparse(rows) else rows


def _of_partition(empty: Array, names: Any, part: Any, shared: list[Callable[..., Array]]) -> Any:
    values = shared[0](part) if part.shape[0] else empty
    if not isinstance(part, pd.DataFrame):
        return values
    # Left to infer it, pandas would give text labels another type than an empty partition has.
    if values.ndim == 1:
        return pd.Series(values, part.index, values.dtype, names)
    return pd.DataFrame(values, part.index, names)
