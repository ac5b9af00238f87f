"""The chunks of a long table on a cluster's workers."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from farmetric._core.arrays import Array
from farmetric.cluster.waiting import awaited
from farmetric.data.tables.partitions import Chunk, Partitions, Result
from farmetric.numerics.threads import threads
from farmetric.numerics.trees.long_boosting import Binned, Boosting


@dataclass(frozen=True, eq=False)
class ClusterPartitions(Partitions[Chunk]):
    """A partition is a function that yields its chunks, and the futures that this takes."""

    client: Any
    parts: Sequence[tuple[Callable[..., Iterable[Chunk]], Sequence[Any]]]

    def each(self, function: Callable[[Chunk], Result]) -> Iterator[Result]:
        futures = deque(self._submit(function))
        try:
            while futures:
                yield from awaited(self.client, futures[0])
                futures.popleft()
        finally:
            for future in futures:
                future.release()

    @contextmanager
    def kept(self, function: Callable[[Chunk], Result]) -> Iterator[Partitions[Result]]:
        futures = self._submit(function)
        try:
            yield ClusterPartitions(self.client, [(iter, [each]) for each in futures])
        finally:
            for future in futures:
                future.release()

    def boost(self, function: Callable[[Chunk], Binned], job: Boosting) -> dict[str, Array]:
        from farmetric.cluster.boosting import boost_on_workers

        return boost_on_workers(self.client, partial(self._submit, function), job)

    def _submit(self, function: Callable[[Chunk], Any]) -> list[Any]:
        # As a task of its own, the function and all that it holds travel to each worker only once.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = self.client.submit(partial(_same, function), key=_key("function"))
        return [
            self.client.submit(partial(_apply, read), shared, *futures, key=_key("chunks"))
            for read, futures in self.parts
        ]


def _key(name: str) -> str:
    return f"farm_{name}-{uuid4().hex}"


def _same(value: Any) -> Any:
    return value


def _apply(
    read: Callable[..., Iterable[Any]], function: Callable[[Any], Any], *held: Any
) -> list[Any]:
    with threads(1):
        return list(map(function, read(*held)))
