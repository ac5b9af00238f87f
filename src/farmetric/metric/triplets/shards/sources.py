"""Where the rows live. A cluster has its own `Source` and `Shards`; here are one machine's."""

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
from farmetric.numerics.threads import SERIAL, Threads, blocks

Result = TypeVar("Result")

# Cells converted at a time: their float64 form stays in the second-level cache.
_BLOCK_CELLS = 1 << 16


class Shards(Protocol):
    """Shards in a fixed order. ``method(shard, pool, *arguments)`` runs where the shard is."""

    def __len__(self) -> int: ...

    def map(self, count: int, method: Callable[..., Result], *arguments: Any) -> list[Result]:
        """The results from the first ``count`` shards, in order."""

    def update(self, count: int, method: Callable[..., Shard], *arguments: Any) -> "Shards":
        """New shards, the first ``count`` replaced by the results. These stay as they are."""


class Source(Protocol):
    """The caller's rows."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def is_sparse(self) -> bool: ...

    def extremes(self) -> tuple[Array, Array]:
        """Each column's least and greatest value, as float64; NaN if it holds one."""

    def examine(self, function: Callable[[Rows, Threads], Result], rows: Array) -> Result:
        """``function`` of the rows with these indices, in that order."""

    def shards(self, shard_rows: Sequence[Array], labels: Array, scaling: Scaling) -> Shards:
        """One shard for each array of row indices."""


@dataclass(frozen=True)
class LocalShards:
    shards: tuple[Shard, ...]
    pool: Threads

    def __len__(self) -> int:
        return len(self.shards)

    def map(self, count: int, method: Callable[..., Result], *arguments: Any) -> list[Result]:
        if count < self.pool.count:
            return [method(shard, self.pool, *arguments) for shard in self.shards[:count]]
        return self.pool.map(lambda shard: method(shard, SERIAL, *arguments), self.shards[:count])

    def update(self, count: int, method: Callable[..., Shard], *arguments: Any) -> "LocalShards":
        return replace(self, shards=(*self.map(count, method, *arguments), *self.shards[count:]))


@dataclass(frozen=True)
class LocalSource:
    """An array, a memory map or a CSR array. It is read in blocks, and never written to."""

    rows: Rows
    pool: Threads

    @property
    def shape(self) -> tuple[int, int]:
        n, width = self.rows.shape
        return n, width

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.rows))

    def extremes(self) -> tuple[Array, Array]:
        if self.is_sparse:
            columns = self.rows.tocsc().astype(np.float64, copy=False)
            return columns.min(axis=0).toarray().ravel(), columns.max(axis=0).toarray().ravel()
        n, width = self.shape
        parts = self.pool.map(
            lambda block: (self.rows[block].min(axis=0), self.rows[block].max(axis=0)),
            blocks(n, max(256, 16 * _BLOCK_CELLS // width)),
        )
        lows, highs = np.array(parts, np.float64).transpose(1, 0, 2)
        return lows.min(axis=0), highs.max(axis=0)

    def examine(self, function: Callable[[Rows, Threads], Result], rows: Array) -> Result:
        return function(self.rows[rows], self.pool)

    def shards(self, shard_rows: Sequence[Array], labels: Array, scaling: Scaling) -> LocalShards:
        if self.is_sparse:
            scaled = scaling.apply(self.rows)
            return LocalShards(tuple(Shard(scaled[i], labels[i]) for i in shard_rows), self.pool)
        order = np.concatenate(shard_rows)
        shape = len(order), len(scaling.inputs)
        on_disk = len(shard_rows) > 1 and _is_mapped(self.rows)
        stored = _disk_array(shape, scaling.dtype) if on_disk else np.empty(shape, scaling.dtype)
        # The source is read once, front to back, which matters when it is a file.
        places = np.argsort(order, kind="stable")

        def fill(block: slice) -> None:
            stored[places[block]] = scaling.apply(self.rows[order[places[block]]])

        self.pool.map(fill, blocks(len(order), max(8, _BLOCK_CELLS // self.shape[1])))
        parts = np.split(stored, np.cumsum([len(indices) for indices in shard_rows])[:-1])
        shards = (
            Shard(p, labels[i], on_disk=on_disk) for p, i in zip(parts, shard_rows, strict=True)
        )
        return LocalShards(tuple(shards), self.pool)


def refuse_non_finite(low: Array, high: Array, names: Any) -> None:
    """Name the first column whose extremes show a NaN or an infinity."""
    bad = np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))
    if len(bad):
        column = int(bad[0])
        name = column if names is None else str(names[column])
        more = f" (and {len(bad) - 1} more columns are not finite)" if len(bad) > 1 else ""
        if np.isnan(low[column]):
            raise InputError(
                f"Column {name!r} contains NaN{more}. Fill in the missing values, or use "
                "FARMClassifier or FARMSelector, which accept them."
            )
        raise InputError(f"Column {name!r} contains infinity{more}. Replace it with a number.")


def _is_mapped(rows: Any) -> bool:
    while rows is not None and not isinstance(rows, np.memmap):
        rows = getattr(rows, "base", None)
    return rows is not None and rows.filename is not None


def _disk_array(shape: tuple[int, int], dtype: type) -> Array:
    """An array in a nameless temporary file, which goes when the array or the process does."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    folder = tempfile.gettempdir()
    # A mapped file that outgrows its disk kills the process instead of raising an error.
    if shutil.disk_usage(folder).free < size:
        raise OSError(
            f"The shards need {size / 1e9:.1f} GB in {folder}, which has less free. "
            "Point TMPDIR to a larger disk."
        )
    with tempfile.TemporaryFile(prefix="farmetric-") as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
