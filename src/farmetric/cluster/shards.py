"""Shards on the workers.

A task costs about as much as a narrow shard's gradient, so one task serves a bundle of shards. It
returns a result for each, so no sum depends on the bundles, and so none on the cluster's size.

An update stores only what it changed. The solver keeps several generations of the shards, and
Dask would otherwise count, spill and move the rows that they share once for each.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, TypeVar

from dask.sizeof import sizeof
from distributed import get_worker

from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.triplet_set import Triplets
from farmetric.numerics.threads import threads

Result = TypeVar("Result")
# The attributes in which a shard differs from the one that was built.
Changes = dict[str, Any]

# Bounds what a worker must hold at once, and what is made again in one piece after a loss.
MAX_BUNDLE_SHARDS = 20


@dataclass(frozen=True)
class Bundle:
    """Futures of a list of shards as they were built, and of the list of their changes."""

    home: str | None
    built: Any
    changes: Any = None


@dataclass(frozen=True)
class ClusterShards:
    """Shard i is in bundle ``i % len(bundles)``, so that the first few are spread out too."""

    client: Any
    bundles: tuple[Bundle, ...]
    length: int
    n_workers: int

    def __len__(self) -> int:
        return self.length

    def map(self, count: int, method: Callable[..., Result], *arguments: Any) -> list[Result]:
        count, step = min(count, self.length), len(self.bundles)
        parts = self.client.gather(self._submit(_evaluate, count, method, arguments))
        return [parts[index % step][index // step] for index in range(count)]

    def update(self, count: int, method: Callable[..., Shard], *arguments: Any) -> "ClusterShards":
        """Costs no round trip: the next `map` waits for it, and raises its errors."""
        futures = self._submit(_advance, min(count, self.length), method, arguments)
        changed = (replace(b, changes=new) for b, new in zip(self.bundles, futures, strict=False))
        return replace(self, bundles=(*changed, *self.bundles[len(futures) :]))

    def _submit(
        self, task: Callable[..., Any], count: int, method: Callable[..., Any], arguments: Any
    ) -> list[Any]:
        # Inside a partial, the arguments are safe from Dask's search for keys and tasks.
        call = partial(task, method, arguments, count <= self.n_workers)
        by_home = defaultdict(list)
        futures: dict[int, Any] = {}
        for index, bundle in enumerate(self.bundles[:count]):
            by_home[bundle.home].append(index)
        for home, indices in by_home.items():
            submitted = self.client.map(
                call,
                [self.bundles[index].built for index in indices],
                [self.bundles[index].changes for index in indices],
                [len(range(index, count, len(self.bundles))) for index in indices],
                # The scheduler learns how long tasks take by their names.
                key=f"farm_{getattr(method, '__name__', 'shards')}",
                pure=False,
                **near(home),
            )
            futures.update(zip(indices, submitted, strict=True))
        return [futures[index] for index in sorted(futures)]


def near(home: str | None) -> dict[str, Any]:
    """Options that run a task on this worker for as long as it lives.

    Left to itself, the scheduler builds every bundle where most of the input is. It also takes many
    tasks on few inputs for the roots of a graph, and deals those out wherever the rows may be.
    """
    return {"workers": [home], "allow_other_workers": True} if home else {}


def homes(n_threads: Mapping[str, int], n_shards: int) -> list[str | None]:
    """The worker for each bundle: the same number of bundles a thread, the workers in turn."""
    order = sorted((i, worker) for worker, count in n_threads.items() for i in range(count))
    slots: list[str | None] = [worker for _, worker in order] or [None]
    return (slots * -(-n_shards // (MAX_BUNDLE_SHARDS * len(slots))))[:n_shards]


def _evaluate(
    method: Callable[..., Result],
    arguments: tuple[Any, ...],
    alone: bool,
    built: list[Shard],
    changes: list[Changes] | None,
    count: int,
) -> list[Result]:
    """``method`` of the first shards. A task that is ``alone`` on its worker takes its threads."""
    results = []
    with threads(get_worker().state.nthreads if alone else 1) as pool:
        for index, first in enumerate(built[:count]):
            changed = changes[index] if changes else {}
            shard = object.__new__(type(first))
            vars(shard).update(_fields(first) | changed)
            results.append(method(shard, pool, *arguments))
            # Keeps what the shard has cached, which alters no result.
            changed.update(_changes(first, shard))
    return results


def _advance(
    method: Callable[..., Shard],
    arguments: tuple[Any, ...],
    alone: bool,
    built: list[Shard],
    changes: list[Changes] | None,
    count: int,
) -> list[Changes]:
    shards = _evaluate(method, arguments, alone, built, changes, count)
    rest = changes[count:] if changes else [{} for _ in built[count:]]
    return [*map(_changes, built, shards), *rest]


def _fields(shard: Shard) -> dict[str, Any]:
    return {field.name: getattr(shard, field.name) for field in fields(shard)}


def _changes(first: Shard, shard: Shard) -> Changes:
    same = _fields(first)
    return {k: value for k, value in vars(shard).items() if k not in same or value is not same[k]}


def _size(holder: Shard | Triplets) -> int:
    """Without this the scheduler takes shards to weigh nothing, and moves them about freely."""
    return sum(map(sizeof, vars(holder).values()))


sizeof.register((Shard, Triplets), _size)
