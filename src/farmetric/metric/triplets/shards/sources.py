"""The protocols `Source` and `Shards` hide where the rows live.

This module implements them for one machine, and `farmetric.cluster` does so for Dask.
"""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import InputError
from farmetric.metric.triplets.shards.scaling import Scaling
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.numerics.threads import SERIAL, ThreadPool, blocks

Result = TypeVar("Result")


class Shards(Protocol):
    """Shards have a fixed order, and run ``method(shard, pool, *arguments)`` where they live."""

    def __len__(self) -> int: ...

    def map(self, count: int, method: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Run the method on the first ``count`` shards, and return the results in order."""

    def update(self, count: int, method: Callable[..., Shard], *arguments: Any) -> "Shards":
        """Return new shards, with the first ``count`` replaced by the method's results."""


class Source(Protocol):
    """A source gives access to the caller's rows, and builds shards from them."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def is_sparse(self) -> bool: ...

    def extremes(self) -> tuple[Array, Array]:
        """Return each column's minimum and maximum as float64, or NaN if the column holds one."""

    def call_on_rows(self, function: Callable[[Rows, ThreadPool], Result], rows: Array) -> Result:
        """Call ``function`` on the rows with these indices, in that order, where they live."""

    def shards(self, shard_rows: Sequence[Array], labels: Array, scaling: Scaling) -> Shards:
        """Build one shard of standardised rows for each array of row indices."""


@dataclass(frozen=True)
class LocalShards:
    """These `Shards` live in this process, and run on its threads."""

    shards: tuple[Shard, ...]
    pool: ThreadPool

    def __len__(self) -> int:
        return len(self.shards)

    def map(self, count: int, method: Callable[..., Result], *arguments: Any) -> list[Result]:
        shards = self.shards[:count]
        if count < self.pool.count:
            # There are too few shards to give each thread one, so each uses all the threads.
            return [method(shard, self.pool, *arguments) for shard in shards]
        return self.pool.map(lambda shard: method(shard, SERIAL, *arguments), shards)

    def update(self, count: int, method: Callable[..., Shard], *arguments: Any) -> "LocalShards":
        updated = self.map(count, method, *arguments)
        return replace(self, shards=(*updated, *self.shards[count:]))


@dataclass(frozen=True)
class LocalSource:
    """This `Source` reads an array, a memory map or a CSR array, and never writes to it."""

    rows: Rows
    pool: ThreadPool
    # So many cells are standardised at a time: their float64 form stays in the second-level cache.
    block_cells: int = 1 << 16

    @property
    def shape(self) -> tuple[int, int]:
        n_rows, n_columns = self.rows.shape
        return n_rows, n_columns

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.rows))

    def extremes(self) -> tuple[Array, Array]:
        if self.is_sparse:
            columns = self.rows.tocsc().astype(np.float64, copy=False)
            return columns.min(axis=0).toarray().ravel(), columns.max(axis=0).toarray().ravel()

        def block_extremes(block: slice) -> tuple[Array, Array]:
            return self.rows[block].min(axis=0), self.rows[block].max(axis=0)

        n_rows, n_columns = self.shape
        block_rows = max(256, 16 * self.block_cells // n_columns)
        extremes_by_block = self.pool.map(block_extremes, blocks(n_rows, block_rows))
        lows, highs = np.array(extremes_by_block, np.float64).transpose(1, 0, 2)
        return lows.min(axis=0), highs.max(axis=0)

    def call_on_rows(self, function: Callable[[Rows, ThreadPool], Result], rows: Array) -> Result:
        return function(self.rows[rows], self.pool)

    def shards(self, shard_rows: Sequence[Array], labels: Array, scaling: Scaling) -> LocalShards:
        """Build the shards. Several shards from a memory-mapped file are kept on disk too."""
        if self.is_sparse:
            shards = [
                Shard(scaling.apply(self.rows[indices]), labels[indices]) for indices in shard_rows
            ]
            return LocalShards(tuple(shards), self.pool)
        on_disk = len(shard_rows) > 1 and _is_memory_mapped(self.rows)
        stored = self._standardised_copy(np.concatenate(shard_rows), scaling, on_disk)
        boundaries = np.cumsum([len(indices) for indices in shard_rows])[:-1]
        shards = [
            Shard(rows, labels[indices], on_disk=on_disk)
            for rows, indices in zip(np.split(stored, boundaries), shard_rows, strict=True)
        ]
        return LocalShards(tuple(shards), self.pool)

    def _standardised_copy(self, indices: Array, scaling: Scaling, on_disk: bool) -> Array:
        """Standardise the dense rows with these indices into a new array, block by block."""
        shape = (len(indices), len(scaling.inputs))
        copy = _disk_array(shape, scaling.dtype) if on_disk else np.empty(shape, scaling.dtype)
        # The source is read once, front to back, which matters when it is a file.
        reading_order = np.argsort(indices, kind="stable")

        def copy_block(block: slice) -> None:
            destinations = reading_order[block]
            copy[destinations] = scaling.apply(self.rows[indices[destinations]])

        block_rows = max(8, self.block_cells // self.shape[1])
        self.pool.map(copy_block, blocks(len(indices), block_rows))
        return copy


def refuse_non_finite(low: Array, high: Array, names: Any) -> None:
    """Raise an error that names the first column whose extremes show a NaN or an infinity."""
    bad_columns = np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))
    if not len(bad_columns):
        return
    column = int(bad_columns[0])
    name = column if names is None else str(names[column])
    n_more = len(bad_columns) - 1
    more = f" (and {n_more} more columns are not finite)" if n_more else ""
    if np.isnan(low[column]):
        raise InputError(
            f"Column {name!r} contains NaN{more}. Impute the missing values, or use "
            "FARMClassifier or FARMSelector, which accept them."
        )
    raise InputError(f"Column {name!r} contains infinity{more}. Replace it with a number.")


def _is_memory_mapped(rows: Any) -> bool:
    """Tell whether the array, or an array that it is a view of, is mapped from a file."""
    while rows is not None and not isinstance(rows, np.memmap):
        rows = getattr(rows, "base", None)
    return rows is not None and rows.filename is not None


def _disk_array(shape: tuple[int, int], dtype: type) -> Array:
    """Allocate an array in a nameless temporary file, which goes with the array or the process."""
    n_bytes = shape[0] * shape[1] * np.dtype(dtype).itemsize
    folder = tempfile.gettempdir()
    # A mapped file that outgrows its disk kills the process instead of raising an error.
    if shutil.disk_usage(folder).free < n_bytes:
        raise OSError(
            f"The shards need {n_bytes / 1e9:.1f} GB in {folder}, which has less free. "
            "Point TMPDIR to a larger disk."
        )
    with tempfile.TemporaryFile(prefix="farmetric-") as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
