"""The caller's rows on the workers, and their shuffle into shards."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from dask.base import is_dask_collection
from dask.delayed import delayed
from distributed import get_client
from scipy import sparse

from farmetric.arrays import Array, Rows
from farmetric.distributed.partitions import row_blocks
from farmetric.distributed.shards import Bundle, ClusterShards, homes, near
from farmetric.objective.scaling import Scaling
from farmetric.objective.shard import Shard
from farmetric.objective.sources import LocalSource
from farmetric.search.threads import SERIAL, Threads, threads

Result = TypeVar("Result")


@dataclass(frozen=True)
class ClusterSource:
    """Futures of blocks of rows. Block i holds the rows from ``starts[i]`` to ``starts[i + 1]``."""

    client: Any
    blocks: Sequence[Any]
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

    def shards(self, hands: Sequence[Array], labels: Array, scaling: Scaling) -> ClusterShards:
        workers = homes(self.client.nthreads(), len(hands))
        bundles = []
        for index, worker in enumerate(workers):
            own = hands[index :: len(workers)]
            wanted, places = np.unique(np.concatenate(own), return_inverse=True)
            cuts = np.cumsum([len(hand) for hand in own])[:-1]
            task = partial(
                _build, _compact(places), cuts, _compact(labels[wanted]), labels.dtype, scaling
            )
            future = self.client.submit(task, *self._pieces(wanted), pure=False, **near(worker))
            bundles.append(Bundle(worker, future))
        return ClusterShards(self.client, tuple(bundles), len(hands), len(set(workers)))

    def _pieces(self, rows: Array) -> list[Any]:
        """Futures that stack up to these ascending rows, each cut where its block is."""
        parts = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        used = [index for index, part in enumerate(parts) if len(part)]
        places = [_compact(parts[index] - self.starts[index]) for index in used]
        return list(self.client.map(_take, [self.blocks[i] for i in used], places, pure=False))


def load(X: Any, y: Any) -> tuple[ClusterSource, Any]:
    """Compute X on the active client's workers, where it stays, and bring the labels here."""
    try:
        client = get_client()
    except ValueError:
        raise ValueError(
            "X is a Dask collection, but no Dask client is active. Start one first, with "
            "distributed.Client(ADDRESS) or distributed.Client() for this machine, or pass "
            "X.compute() to fit in memory."
        ) from None
    if not client.nthreads():
        # No error, since an adaptive cluster starts its workers once it has tasks.
        warnings.warn("The cluster has no workers; the fit waits for one to join.", stacklevel=5)
    blocks = row_blocks(X)
    futures = client.compute([*blocks, *map(delayed(_survey), blocks)])
    if is_dask_collection(y):
        y = client.gather(client.compute(y))
    surveys = client.gather(futures[len(blocks) :])
    filled = [index for index, survey in enumerate(surveys) if survey]
    if not filled:
        raise ValueError("X has no rows.")
    lengths, lows, highs, kinds = zip(*(surveys[index] for index in filled), strict=True)
    if any(kinds) != all(kinds):
        raise ValueError("X mixes sparse and dense chunks. Make them all one or the other.")
    starts, low, high = np.cumsum([0, *lengths]), np.min(lows, axis=0), np.max(highs, axis=0)
    return ClusterSource(client, [futures[i] for i in filled], starts, low, high, kinds[0]), y


def _compact(indices: Array) -> Array:
    return indices.astype(np.min_scalar_type(indices.max()))


def _survey(rows: Rows) -> tuple[int, Array, Array, bool] | None:
    source = LocalSource(rows, SERIAL)
    return (rows.shape[0], *source.extremes(), source.is_sparse) if rows.shape[0] else None


def _take(rows: Rows, places: Array) -> Rows:
    return rows[places]


def _stack(pieces: Sequence[Rows]) -> Rows:
    return sparse.vstack(pieces, "csr") if sparse.issparse(pieces[0]) else np.concatenate(pieces)


def _examine(function: Callable[[Rows, Threads], Result], places: Array, *pieces: Rows) -> Result:
    with threads(1) as pool:
        return LocalSource(_stack(pieces), pool).examine(function, places)


def _build(
    places: Array, cuts: Array, labels: Array, label_type: Any, scaling: Scaling, *pieces: Rows
) -> list[Shard]:
    """One machine's own code makes the shards, so that they are the same as there."""
    hands = np.split(places.astype(np.intp), cuts)
    source = LocalSource(_stack(pieces), SERIAL)
    return list(source.shards(hands, labels.astype(label_type), scaling).shards)
