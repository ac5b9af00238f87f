"""Keep the triplet solver's shards on the workers, and run its methods there.

A task's overhead is about as much as a narrow shard's gradient, so one task serves a *bundle* of
shards. It returns a result for each shard, so no sum depends on the bundles, nor therefore on the
size of the cluster.

An update stores only the attributes that it changed. The solver keeps several generations of the
shards, and Dask would otherwise count, spill and move the rows that they share once for each.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, TypeVar

from dask.sizeof import sizeof
from distributed import get_worker

from farmetric.cluster.scheduling import prefer_worker
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.triplet_set import Triplets
from farmetric.numerics.threads import ceil_divide, threads

Result = TypeVar("Result")
# These are the attributes, by name, in which a shard differs from the one that was first built.
Changes = dict[str, Any]


@dataclass(frozen=True)
class Bundle:
    """A bundle refers to several shards that live on one worker."""

    # This is the address of the preferred worker, or None if the cluster had none.
    worker: str | None
    # This is the future of the list of shards as they were first built.
    originals: Any
    # This is the future of the list of their `Changes`, or None before the first update.
    changes: Any = None


@dataclass(frozen=True)
class ClusterShards:
    """This implements `Shards` on a cluster.

    Shard i is in bundle ``i % len(bundles)``, so that even the first few shards are spread out.
    """

    client: Any
    bundles: tuple[Bundle, ...]
    n_shards: int
    n_workers: int

    def __len__(self) -> int:
        return self.n_shards

    def map(self, count: int, method: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Return ``method(shard, pool, *arguments)`` for the first ``count`` shards, in order."""
        count = min(count, self.n_shards)
        n_bundles = len(self.bundles)
        by_bundle = self.client.gather(self._submit(_map_bundle, count, method, arguments))
        return [by_bundle[shard % n_bundles][shard // n_bundles] for shard in range(count)]

    def update(self, count: int, method: Callable[..., Shard], *arguments: Any) -> "ClusterShards":
        """Return new shards, with the first ``count`` replaced by the results of the method.

        This costs no round trip: the next `map` waits for it, and raises its errors.
        """
        futures = self._submit(_update_bundle, min(count, self.n_shards), method, arguments)
        bundles = list(self.bundles)
        for index, changes in enumerate(futures):
            bundles[index] = replace(bundles[index], changes=changes)
        return replace(self, bundles=tuple(bundles))

    def _submit(
        self, task: Callable[..., Any], count: int, method: Callable[..., Any], arguments: Any
    ) -> list[Any]:
        """Return the task's future for each bundle that holds any of the first ``count`` shards."""
        has_worker_to_itself = count <= self.n_workers
        # Inside a partial, the arguments are safe from Dask's search for keys and tasks.
        call = partial(task, method, arguments, has_worker_to_itself)
        # The scheduler learns how long tasks take by their names.
        task_name = f"farm_{getattr(method, '__name__', 'shards')}"

        bundles_by_worker = defaultdict(list)
        for index, bundle in enumerate(self.bundles[:count]):
            bundles_by_worker[bundle.worker].append(index)

        futures: dict[int, Any] = {}
        for worker, indices in bundles_by_worker.items():
            originals = [self.bundles[index].originals for index in indices]
            changes = [self.bundles[index].changes for index in indices]
            counts = [len(range(index, count, len(self.bundles))) for index in indices]
            submitted = self.client.map(
                call, originals, changes, counts, key=task_name, pure=False, **prefer_worker(worker)
            )
            futures.update(zip(indices, submitted, strict=True))
        return [futures[index] for index in sorted(futures)]


def assign_bundles(
    n_threads: Mapping[str, int], n_shards: int, max_bundle_shards: int
) -> list[str | None]:
    """Decide how many bundles there are, and return the worker for each.

    ``n_threads`` gives each worker's number of threads. Every thread gets the same number of
    bundles, as far as the shards go, and the workers are taken round-robin.
    """
    thread_slots = [(i, worker) for worker, count in n_threads.items() for i in range(count)]
    workers: list[str | None] = [worker for _, worker in sorted(thread_slots)] or [None]
    bundles_per_thread = ceil_divide(n_shards, max_bundle_shards * len(workers))
    return (workers * bundles_per_thread)[:n_shards]


def _map_bundle(
    method: Callable[..., Result],
    arguments: tuple[Any, ...],
    has_worker_to_itself: bool,
    originals: list[Shard],
    changes: list[Changes] | None,
    count: int,
) -> list[Result]:
    """Apply the method to the first ``count`` shards of a bundle. This runs on a worker."""
    n_threads = get_worker().state.nthreads if has_worker_to_itself else 1
    results = []
    with threads(n_threads) as pool:
        for index, original in enumerate(originals[:count]):
            shard_changes = changes[index] if changes else {}
            shard = _apply_changes(original, shard_changes)
            results.append(method(shard, pool, *arguments))
            # This keeps what the shard has cached meanwhile, which alters no result.
            shard_changes.update(_find_changes(original, shard))
    return results


def _update_bundle(
    method: Callable[..., Shard],
    arguments: tuple[Any, ...],
    has_worker_to_itself: bool,
    originals: list[Shard],
    changes: list[Changes] | None,
    count: int,
) -> list[Changes]:
    """Update the first ``count`` shards of a bundle, and return the changes of all its shards."""
    updated = _map_bundle(method, arguments, has_worker_to_itself, originals, changes, count)
    new_changes = map(_find_changes, originals, updated)
    other_changes = changes[count:] if changes else [{} for _ in originals[count:]]
    return [*new_changes, *other_changes]


def _apply_changes(original: Shard, changes: Changes) -> Shard:
    """Return a shallow copy of the shard with these attributes, which may include cached ones."""
    shard = object.__new__(type(original))
    vars(shard).update(_field_values(original) | changes)
    return shard


def _find_changes(original: Shard, shard: Shard) -> Changes:
    """Return the shard's attributes that are not the very objects in the original's fields."""
    original_values = _field_values(original)
    return {
        name: value
        for name, value in vars(shard).items()
        if name not in original_values or value is not original_values[name]
    }


def _field_values(shard: Shard) -> dict[str, Any]:
    return {field.name: getattr(shard, field.name) for field in fields(shard)}


def _size_in_bytes(holder: Shard | Triplets) -> int:
    """Report the size to Dask, which would otherwise take it for zero and move shards freely."""
    return sum(map(sizeof, vars(holder).values()))


sizeof.register((Shard, Triplets), _size_in_bytes)
