"""Load the caller's rows onto the workers, and shuffle them into the triplet solver's shards."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from dask.delayed import delayed
from distributed import get_client
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import InputError
from farmetric.cluster.dask_collections import as_rows
from farmetric.cluster.scheduling import prefer_worker
from farmetric.cluster.shards import Bundle, ClusterShards, assign_bundles
from farmetric.data.lazy import aligned_partitions, concatenate_blocks
from farmetric.metric.triplets.shards.scaling import Scaling
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.numerics.threads import SERIAL, ThreadPool, threads

Result = TypeVar("Result")


@dataclass(frozen=True)
class ClusterSource:
    """This implements `Source` for blocks of rows that are held by the workers."""

    client: Any
    # These are the futures of the blocks, and the checksums that the blocks had at first.
    blocks: Sequence[Any]
    checksums: Sequence[int]
    # Block i holds the rows from `starts[i]` to `starts[i + 1]`.
    starts: Array
    # These are each column's minimum and maximum.
    low: Array
    high: Array
    is_sparse: bool
    # This bounds what a worker must hold at once, and what is recomputed in one piece after a loss.
    max_bundle_shards: int = 20

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.starts[-1]), len(self.low)

    def extremes(self) -> tuple[Array, Array]:
        """Return each column's minimum and maximum."""
        return self.low, self.high

    def call_on_rows(self, function: Callable[[Rows, ThreadPool], Result], rows: Array) -> Result:
        """Collect these rows on one worker, in this order, and return the function's result."""
        distinct_rows, positions = np.unique(rows, return_inverse=True)
        task = partial(_examine_rows, function, _downcast(positions))
        future = self.client.submit(task, *self._select_rows(distinct_rows), pure=False)
        result: Result = self.client.gather(future)
        return result

    def shards(self, shard_rows: Sequence[Array], labels: Array, scaling: Scaling) -> ClusterShards:
        """Build one shard on the workers for each array of row indices."""
        workers = assign_bundles(self.client.nthreads(), len(shard_rows), self.max_bundle_shards)
        bundles = [
            self._submit_bundle(shard_rows[index :: len(workers)], labels, scaling, worker)
            for index, worker in enumerate(workers)
        ]
        return ClusterShards(self.client, tuple(bundles), len(shard_rows), len(set(workers)))

    def _submit_bundle(
        self, shard_rows: Sequence[Array], labels: Array, scaling: Scaling, worker: str | None
    ) -> Bundle:
        """Start to build these shards on one worker, which fetches each of their rows once."""
        distinct_rows, positions = np.unique(np.concatenate(shard_rows), return_inverse=True)
        boundaries = np.cumsum([len(rows) for rows in shard_rows])[:-1]
        task = partial(
            _build_shards,
            _downcast(positions),
            boundaries,
            _downcast(labels[distinct_rows]),
            labels.dtype,
            scaling,
        )
        pieces = self._select_rows(distinct_rows)
        future = self.client.submit(task, *pieces, pure=False, **prefer_worker(worker))
        return Bundle(worker, future)

    def _select_rows(self, rows: Array) -> list[Any]:
        """Return futures of pieces that stack up to these ascending rows.

        Each piece is taken by a task on its block, so that only the selected rows travel.
        """
        rows_by_block = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        used = [index for index, block_rows in enumerate(rows_by_block) if len(block_rows)]
        blocks = [self.blocks[index] for index in used]
        checksums = [self.checksums[index] for index in used]
        positions = [_downcast(rows_by_block[index] - self.starts[index]) for index in used]
        return list(self.client.map(_take_rows, blocks, checksums, positions, pure=False))


class _BlockSummary(NamedTuple):
    """A summary holds what the client needs to know about a block that stays on its worker."""

    n_rows: int
    low: Array
    high: Array
    is_sparse: bool
    checksum: int


def load_onto_workers(X: Any, y: Any) -> tuple[ClusterSource, Any]:
    """Compute X on the active client's workers, where it stays, and fetch y to the client."""
    client = _require_client()
    if not client.nthreads():
        # This is no error, since an adaptive cluster starts its workers once it has tasks.
        warnings.warn("The cluster has no workers; the fit waits for one to join.", stacklevel=5)

    row_partitions, label_partitions = aligned_partitions(X, y)
    blocks = [delayed(as_rows)(partition) for partition in row_partitions]
    summary_tasks = [delayed(_summarise_block)(block) for block in blocks]
    # Computing them in one call keeps the rows and the labels in the same order.
    futures = client.compute([*blocks, *summary_tasks, *label_partitions])
    n_blocks = len(blocks)
    summaries = client.gather(futures[n_blocks : 2 * n_blocks])
    if label_partitions:
        y = concatenate_blocks(client.gather(futures[2 * n_blocks :]))
    return _assemble_source(client, futures[:n_blocks], summaries), y


def _require_client() -> Any:
    """Return the active Dask client, or raise an `InputError` that says how to start one."""
    try:
        return get_client()
    except ValueError:
        raise InputError(
            "X is a Dask collection, but no Dask client is active. Start one first, with "
            "distributed.Client(ADDRESS) or distributed.Client() for this machine, or pass "
            "X.compute() to fit in memory."
        ) from None


def _assemble_source(
    client: Any, blocks: list[Any], all_summaries: list[_BlockSummary | None]
) -> ClusterSource:
    """Return a source of the blocks that have rows."""
    summaries = [summary for summary in all_summaries if summary]
    if not summaries:
        raise InputError("X has no rows.")
    if len({summary.is_sparse for summary in summaries}) > 1:
        raise InputError("X mixes sparse and dense chunks. Make them all one or the other.")
    return ClusterSource(
        client,
        blocks=[block for block, summary in zip(blocks, all_summaries, strict=True) if summary],
        checksums=[summary.checksum for summary in summaries],
        starts=np.cumsum([0, *(summary.n_rows for summary in summaries)]),
        low=np.min([summary.low for summary in summaries], axis=0),
        high=np.max([summary.high for summary in summaries], axis=0),
        is_sparse=summaries[0].is_sparse,
    )


def _downcast(indices: Array) -> Array:
    """Convert non-negative integers to the smallest type that holds them, to send fewer bytes."""
    return indices.astype(np.min_scalar_type(indices.max()))


# The functions below run on the workers.


def _summarise_block(rows: Rows) -> _BlockSummary | None:
    """Return the block's summary, or None if it is empty."""
    if not rows.shape[0]:
        return None
    source = LocalSource(rows, SERIAL)
    low, high = source.extremes()
    return _BlockSummary(rows.shape[0], low, high, source.is_sparse, _checksum(rows))


def _checksum(rows: Rows, *, max_sampled_rows: int = 256) -> int:
    """Hash some evenly spaced rows, which is enough to notice that a block's order has changed."""
    sample = rows[:: 1 + rows.shape[0] // max_sampled_rows]
    content = sample.indices if sparse.issparse(sample) else sample
    return zlib.crc32(content.tobytes())


def _take_rows(block: Rows, checksum: int, positions: Array) -> Rows:
    """Return some rows of a block, provided that it is still in its original order."""
    # The labels were read only once, but a lost block is computed again.
    if _checksum(block) != checksum:
        raise InputError(
            "A worker was lost, and Dask recomputed its rows in another order, which no longer "
            "matches the labels. Write the frame with to_parquet, and fit on those files."
        )
    return block[positions]


def _examine_rows(
    function: Callable[[Rows, ThreadPool], Result], positions: Array, *pieces: Rows
) -> Result:
    """Stack the pieces, and apply the function to the rows at these positions."""
    with threads(1) as pool:
        return LocalSource(concatenate_blocks(pieces), pool).call_on_rows(function, positions)


def _build_shards(
    positions: Array,
    boundaries: Array,
    labels: Array,
    label_dtype: Any,
    scaling: Scaling,
    *pieces: Rows,
) -> list[Shard]:
    """Build a bundle's shards through `LocalSource`, so that they equal those of one machine.

    ``positions`` index the stacked pieces, and are split into shards at the ``boundaries``.
    """
    shard_rows = np.split(positions.astype(np.intp), boundaries)
    source = LocalSource(concatenate_blocks(pieces), SERIAL)
    return list(source.shards(shard_rows, labels.astype(label_dtype), scaling).shards)
