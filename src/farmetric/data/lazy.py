"""Compute lazy collections that describe the same rows, and keep those rows aligned.

Dask optimises each collection by itself. X and y from one `merge`, `drop_duplicates` or random
sample then each get a shuffle of their own, and come out in different orders. Unoptimised, they
share the tasks that they have in common, which one computation runs once.

Dask is slow to load and may be absent, so it is imported only when one of its collections is seen.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from farmetric._core.errors import InputError
from farmetric.data.row_order import check_row_order

# The tasks of Dask's two shuffles that deliver rows in the order in which they happen to arrive.
_SHUFFLE = re.compile("shuffle-barrier-|diskshuffle-")


def is_dask(value: Any) -> bool:
    """Tell whether a value is a Dask collection, without importing Dask."""
    return any(base.__module__.partition(".")[0] == "dask" for base in type(value).__mro__)


def in_memory(*values: Any) -> tuple[Any, ...]:
    """Return the values, with Dask collections and Polars lazy frames computed.

    The values describe the same rows, as X and y do. Raise an InputError if their pandas indexes
    list those rows in different orders.
    """
    check_row_order(*values)
    values = tuple(
        value.collect() if type(value).__name__ == "LazyFrame" else value for value in values
    )
    if not any(map(is_dask, values)):
        return values
    from dask.base import compute

    computed = compute(*aligned_partitions(*values))
    return tuple(
        concatenate_blocks(blocks) if is_dask(value) else value
        for value, blocks in zip(values, computed, strict=True)
    )


def aligned_partitions(*values: Any) -> list[list[Any]]:
    """Return each value's delayed blocks of rows, or an empty list for one that is not Dask's.

    The rows stay aligned only if all the blocks are computed in one call. Raise an InputError if
    the values do not all pass through the same shuffles.
    """
    # Optimising is safe only if there is no second collection to stay aligned with.
    optimize = sum(map(has_rows, values)) == 1
    partitions = [_delayed_blocks(value, optimize) if is_dask(value) else [] for value in values]
    distinct_shuffles = {
        _shuffle_tasks(blocks)
        for value, blocks in zip(values, partitions, strict=True)
        if has_rows(value)
    }
    if len(distinct_shuffles) > 1:
        raise InputError(
            "The rows of X and y may not match: Dask shuffles one of them apart from the other, "
            "and a shuffle's order changes each time it runs. Pass columns of one Dask frame, such "
            'as frame[columns] and frame["label"], or call frame.persist() before you take them.'
        )
    return partitions


def has_rows(value: Any) -> bool:
    """Tell whether an argument holds data for each row, rather than None or column names."""
    if isinstance(value, list | tuple | pd.Index):
        return not all(isinstance(item, str) for item in value)
    return not isinstance(value, str | None)


def rechunk_to_whole_rows(array: Any) -> Any:
    """Rechunk a Dask array so that each chunk spans all the columns."""
    if array.ndim > 1 and array.numblocks[1] > 1:
        return array.rechunk({1: -1})
    return array


def concatenate_blocks(blocks: Any) -> Any:
    """Concatenate computed blocks of rows: frames, Series, sparse matrices or arrays."""
    if isinstance(blocks[0], pd.DataFrame | pd.Series):
        return _concatenate_pandas(blocks)
    if sparse.issparse(blocks[0]):
        return sparse.vstack(blocks, "csr")
    array_module = np.ma if any(map(np.ma.isMaskedArray, blocks)) else np
    return array_module.concatenate(blocks)


def _concatenate_pandas(blocks: Any) -> pd.DataFrame | pd.Series:
    """Concatenate frames or Series, and keep categorical columns categorical."""
    non_empty = [block for block in blocks if len(block)]
    combined = pd.concat(non_empty or blocks)
    # pandas drops the categorical dtype of a column whose categories differ between blocks.
    if isinstance(combined, pd.Series):
        return combined.astype("category") if blocks[0].dtype == "category" else combined
    dtypes = blocks[0].dtypes
    categorical_names = dtypes.index[dtypes == "category"]
    return combined.astype(dict.fromkeys(categorical_names, "category"))


def _delayed_blocks(collection: Any, optimize: bool) -> list[Any]:
    """Split a Dask array, frame or Series into delayed blocks of whole rows."""
    is_array = hasattr(collection, "numblocks")
    if is_array:
        return list(rechunk_to_whole_rows(collection).to_delayed(optimize_graph=optimize).ravel())
    return list(collection.to_delayed(optimize_graph=optimize))


def _shuffle_tasks(blocks: list[Any]) -> frozenset[str]:
    """Return the names of the shuffle tasks in the graph of a collection's delayed blocks."""
    if not blocks:
        return frozenset()
    task_names = map(str, blocks[0].__dask_graph__())
    return frozenset(filter(_SHUFFLE.search, task_names))
