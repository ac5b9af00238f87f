"""Dask arrays and frames, seen as a sequence of blocks of whole rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import delayed
from scipy import sparse
from sklearn.utils import check_array

from farmetric.arrays import Array, Rows
from farmetric.wording import quoted


def stand_in(X: Any) -> Any:
    """One local row with the columns of X, for scikit-learn's checks of their number and names."""
    if not isinstance(X, da.Array | dd.DataFrame) or X.ndim != 2:
        raise ValueError(
            "X must be a Dask frame or a two-dimensional Dask array, with one row a sample."
        )
    if isinstance(X, da.Array):
        if np.isnan(X.shape[1]):
            raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes().")
        return np.zeros((1, X.shape[1]), X.dtype)
    others = [name for name, kind in X.dtypes.items() if kind.kind not in "biuf"]
    if others:
        raise ValueError(
            f"On a cluster every column must hold numbers, unlike {quoted(others)}. "
            "Leave out or encode such columns."
        )
    return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)


def row_blocks(X: Any) -> list[Any]:
    """Delayed arrays, dense or CSR, which stack up to X."""
    parts = _whole_rows(X).to_delayed().ravel() if isinstance(X, da.Array) else X.to_delayed()
    return [delayed(_as_rows)(part) for part in parts]


def map_rows(X: Any, function: Callable[[Rows, type], Array], names: Array) -> Any:
    """Lazily, ``function(block, dtype)`` of every block, as a collection of the same kind as X."""
    kinds = [X.dtype] if isinstance(X, da.Array) else X.dtypes
    single = np.result_type(*(getattr(kind, "numpy_dtype", kind) for kind in kinds)) == np.float32
    dtype = np.float32 if single else np.float64
    empty = np.empty((0, len(names)), dtype)
    if isinstance(X, da.Array):
        chunks = X.chunks[0], (len(names),)
        task = partial(_of_block, function, empty)
        return _whole_rows(X).map_blocks(task, chunks=chunks, meta=empty, token="farm-transform")
    meta = pd.DataFrame(empty, X._meta.index, names)
    return X.map_partitions(partial(_of_partition, function, empty, names), meta=meta)


def _whole_rows(X: Any) -> Any:
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def _as_rows(part: Any) -> Rows:
    if np.ma.isMaskedArray(part):
        # What lies under a mask is no value, and must be refused as NaN is.
        part = np.ma.filled(part.astype(np.float64), np.nan)
    rows = check_array(part, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=0)
    return sparse.csr_array(rows) if sparse.issparse(rows) else rows


def _of_block(function: Callable[[Rows, type], Array], empty: Array, part: Any) -> Array:
    return function(_as_rows(part), empty.dtype.type) if part.shape[0] else empty


def _of_partition(
    function: Callable[[Rows, type], Array], empty: Array, names: Array, part: Any
) -> Any:
    return pd.DataFrame(_of_block(function, empty, part), part.index, names)
