"""Apply functions to the chunks of a long table that lives on a cluster's workers."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from farmetric._core.arrays import Array
from farmetric.cluster.scheduling import wait_for_result
from farmetric.data.tables.partitions import Chunk, Partitions, Result
from farmetric.numerics.threads import threads
from farmetric.numerics.trees.long_boosting import BinnedChunk, BoostingJob


@dataclass(frozen=True, eq=False)
class ClusterPartitions(Partitions[Chunk]):
    """These partitions are processed on the workers, by one task each.

    Each of the ``parts`` is a pair ``(read, futures)``. On a worker, ``read`` is called with the
    results of the futures, and yields the partition's chunks.
    """

    client: Any
    parts: Sequence[tuple[Callable[..., Iterable[Chunk]], Sequence[Any]]]

    def map_chunks(self, function: Callable[[Chunk], Result]) -> Iterator[Result]:
        """Yield ``function(chunk)`` for every chunk in order, fetching a partition at a time."""
        futures = deque(self._submit(function))
        try:
            while futures:
                yield from wait_for_result(self.client, futures[0])
                futures.popleft()
        finally:
            for future in futures:
                future.release()

    @contextmanager
    def persist(self, function: Callable[[Chunk], Result]) -> Iterator[Partitions[Result]]:
        """Yield the results as new partitions, which stay on the workers until the block ends."""
        futures = self._submit(function)
        try:
            yield ClusterPartitions(self.client, [(iter, [future]) for future in futures])
        finally:
            for future in futures:
                future.release()

    def boost(self, function: Callable[[Chunk], BinnedChunk], job: BoostingJob) -> dict[str, Array]:
        """Train trees on ``function(chunk)`` of every chunk, and return a `Forest`'s arrays."""
        from farmetric.cluster.boosting import boost_on_workers

        return boost_on_workers(self.client, partial(self._submit, function), job)

    def _submit(self, function: Callable[[Chunk], Any]) -> list[Any]:
        """Return a future for each partition, of the list of its chunks' results."""
        # As a task of its own, the function and all that it holds travel to each worker only once.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            function_future = self.client.submit(
                partial(_identity, function), key=_unique_key("function")
            )
        return [
            self.client.submit(
                partial(_map_chunks, read), function_future, *futures, key=_unique_key("chunks")
            )
            for read, futures in self.parts
        ]


def _unique_key(name: str) -> str:
    return f"farm_{name}-{uuid4().hex}"


def _identity(value: Any) -> Any:
    return value


def _map_chunks(
    read: Callable[..., Iterable[Any]], function: Callable[[Any], Any], *inputs: Any
) -> list[Any]:
    """Apply the function to each chunk of one partition. This runs on a worker."""
    with threads(1):
        return [function(chunk) for chunk in read(*inputs)]
