"""Dask collections that describe the same rows, computed so that their rows stay in step.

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
    return any(kind.__module__.partition(".")[0] == "dask" for kind in type(value).__mro__)


def in_memory(*values: Any) -> tuple[Any, ...]:
    """Return the values, each with one entry a row, with those of Dask and Polars computed.

    Raise an InputError if their pandas indexes list the same rows in different orders.
    """
    check_row_order(*values)
    values = tuple(x.collect() if type(x).__name__ == "LazyFrame" else x for x in values)
    if not any(map(is_dask, values)):
        return values
    from dask.base import compute

    computed = compute(*partitions_in_step(*values))
    return tuple(
        stacked(parts) if is_dask(value) else value
        for value, parts in zip(values, computed, strict=True)
    )


def partitions_in_step(*values: Any) -> list[list[Any]]:
    """Each value's delayed blocks of whole rows, to compute in one call; none if it is local."""
    by_row = [value for value in values if has_rows(value)]
    parts = [partitions(v, optimize=len(by_row) == 1) if is_dask(v) else [] for v in values]
    shuffles = {
        frozenset(filter(_SHUFFLE.search, map(str, each[0].__dask_graph__() if each else ())))
        for value, each in zip(values, parts, strict=True)
        if has_rows(value)
    }
    if len(shuffles) > 1:
        raise InputError(
            "The rows of X and y may not match: Dask shuffles one of them apart from the other, "
            "and a shuffle's order changes each time it runs. Pass columns of one Dask frame, such "
            'as frame[columns] and frame["label"], or call frame.persist() before you take them.'
        )
    return parts


def has_rows(value: Any) -> bool:
    """None and names of columns say nothing about the order of the rows."""
    if isinstance(value, list | tuple | pd.Index):
        return not all(isinstance(each, str) for each in value)
    return not isinstance(value, str | None)


def partitions(collection: Any, optimize: bool) -> list[Any]:
    """The delayed blocks of whole rows of a Dask array, frame or series."""
    if not hasattr(collection, "numblocks"):
        return list(collection.to_delayed(optimize_graph=optimize))
    return list(whole_rows(collection).to_delayed(optimize_graph=optimize).ravel())


def whole_rows(array: Any) -> Any:
    """A Dask array whose chunks span all the columns."""
    return array.rechunk({1: -1}) if array.ndim > 1 and array.numblocks[1] > 1 else array


def stacked(parts: Any) -> Any:
    """Computed blocks of rows as one."""
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        whole = pd.concat([part for part in parts if len(part)] or parts)
        # pandas gives up a column's categories where the blocks differ in them.
        if isinstance(whole, pd.Series):
            return whole.astype("category") if parts[0].dtype == "category" else whole
        kinds = parts[0].dtypes
        return whole.astype(dict.fromkeys(kinds.index[kinds == "category"], "category"))
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, "csr")
    return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).concatenate(parts)
