"""The caller's rows on the workers, and their shuffle into shards."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from dask.delayed import delayed
from distributed import get_client
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import InputError
from farmetric.cluster.partitions import as_rows
from farmetric.cluster.shards import Bundle, ClusterShards, homes, near
from farmetric.data.lazy import partitions_in_step, stacked
from farmetric.metric.triplets.shards.scaling import Scaling
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.numerics.threads import SERIAL, Threads, threads

Result = TypeVar("Result")


@dataclass(frozen=True)
class ClusterSource:
    """Futures of blocks of rows. Block i holds the rows from ``starts[i]`` to ``starts[i + 1]``."""

    client: Any
    blocks: Sequence[Any]
    checksums: Sequence[int]
    starts: Array
    low: Array
    high: Array
    is_sparse: bool

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.starts[-1]), len(self.low)

    def extremes(self) -> tuple[Array, Array]:
        return self.low, self.high

    def examine(self, function: Callable[[Rows, Threads], Result], rows: Array) -> Result:
        wanted, places = np.unique(rows, return_inverse=True)
        task = partial(_examine, function, _compact(places))
        future = self.client.submit(task, *self._pieces(wanted), pure=False)
        result: Result = self.client.gather(future)
        return result

    def shards(self, shard_rows: Sequence[Array], labels: Array, scaling: Scaling) -> ClusterShards:
        workers = homes(self.client.nthreads(), len(shard_rows))
        bundles = []
        for index, worker in enumerate(workers):
            own = shard_rows[index :: len(workers)]
            wanted, places = np.unique(np.concatenate(own), return_inverse=True)
            cuts = np.cumsum([len(indices) for indices in own])[:-1]
            task = partial(
                _build, _compact(places), cuts, _compact(labels[wanted]), labels.dtype, scaling
            )
            future = self.client.submit(task, *self._pieces(wanted), pure=False, **near(worker))
            bundles.append(Bundle(worker, future))
        return ClusterShards(self.client, tuple(bundles), len(shard_rows), len(set(workers)))

    def _pieces(self, rows: Array) -> list[Any]:
        """Futures that stack up to these ascending rows, each cut where its block is."""
        parts = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        used = [index for index, part in enumerate(parts) if len(part)]
        places = [_compact(parts[index] - self.starts[index]) for index in used]
        blocks, checksums = ([each[i] for i in used] for each in (self.blocks, self.checksums))
        return list(self.client.map(_take, blocks, checksums, places, pure=False))


def load(X: Any, y: Any) -> tuple[ClusterSource, Any]:
    """Compute X on the active client's workers, where it stays, and bring the labels here."""
    try:
        client = get_client()
    except ValueError:
        raise InputError(
            "X is a Dask collection, but no Dask client is active. Start one first, with "
            "distributed.Client(ADDRESS) or distributed.Client() for this machine, or pass "
            "X.compute() to fit in memory."
        ) from None
    if not client.nthreads():
        # No error, since an adaptive cluster starts its workers once it has tasks.
        warnings.warn("The cluster has no workers; the fit waits for one to join.", stacklevel=5)
    parts, labels = partitions_in_step(X, y)
    blocks = [delayed(as_rows)(part) for part in parts]
    futures = client.compute([*blocks, *map(delayed(_survey), blocks), *labels])
    surveys = client.gather(futures[len(blocks) : 2 * len(blocks)])
    if labels:
        y = stacked(client.gather(futures[2 * len(blocks) :]))
    filled = [index for index, survey in enumerate(surveys) if survey]
    if not filled:
        raise InputError("X has no rows.")
    lengths, lows, highs, kinds, checksums = zip(*(surveys[index] for index in filled), strict=True)
    if any(kinds) != all(kinds):
        raise InputError("X mixes sparse and dense chunks. Make them all one or the other.")
    starts, low, high = np.cumsum([0, *lengths]), np.min(lows, axis=0), np.max(highs, axis=0)
    kept = [futures[index] for index in filled]
    return ClusterSource(client, kept, checksums, starts, low, high, kinds[0]), y


def _compact(indices: Array) -> Array:
    return indices.astype(np.min_scalar_type(indices.max()))


def _survey(rows: Rows) -> tuple[int, Array, Array, bool, int] | None:
    if not rows.shape[0]:
        return None
    source = LocalSource(rows, SERIAL)
    return rows.shape[0], *source.extremes(), source.is_sparse, _checksum(rows)


def _checksum(rows: Rows) -> int:
    """Of some evenly spaced rows, which is enough to notice that a block's order has changed."""
    sample = rows[:: 1 + rows.shape[0] // 256]
    return zlib.crc32((sample.indices if sparse.issparse(sample) else sample).tobytes())


def _take(rows: Rows, checksum: int, places: Array) -> Rows:
    # The labels were read once, but a lost block is computed again.
    if _checksum(rows) != checksum:
        raise InputError(
            "A worker was lost, and Dask made its rows again in another order, which no longer "
            "matches the labels. Write the frame with to_parquet, and fit on those files."
        )
    return rows[places]


def _examine(function: Callable[[Rows, Threads], Result], places: Array, *pieces: Rows) -> Result:
    with threads(1) as pool:
        return LocalSource(stacked(pieces), pool).examine(function, places)


def _build(
    places: Array, cuts: Array, labels: Array, label_type: Any, scaling: Scaling, *pieces: Rows
) -> list[Shard]:
    """One machine's own code makes the shards, so that they are the same as there."""
    shard_rows = np.split(places.astype(np.intp), cuts)
    source = LocalSource(stacked(pieces), SERIAL)
    return list(source.shards(shard_rows, labels.astype(label_type), scaling).shards)
