"""Align a Dask table with its labels, weights and other per-row arguments, partition by partition.

Each argument may be local, or a Dask collection with partitions of its own. The Dask partitions are
computed once, in *bundles*. A bundle maps the names of arguments to one partition of each.
Once their lengths are known, every partition of X gets a reader, which slices the same rows out of
every other argument.
"""

import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from dask import threaded
from dask.base import get_scheduler
from dask.optimization import cull
from dask.sizeof import sizeof
from distributed import get_client

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.memory import require_memory_for_rows
from farmetric.cluster.partitions import ClusterPartitions
from farmetric.cluster.scheduling import wait_for_result
from farmetric.data.lazy import aligned_partitions, concatenate_blocks, has_rows, is_dask
from farmetric.data.tables.partitions import (
    ROWS_CHANGED_MESSAGE,
    Batch,
    LocalPartitions,
    Partitions,
    as_pandas_rows,
    take,
)
from farmetric.numerics.threads import ThreadPool

# A task in a Dask graph is a function followed by its arguments, which may be keys of the graph.
_Task = tuple[Any, ...]
_Bundle = dict[str, Any]
# This gives, for each Dask argument, the index of the bundle that holds each of its partitions.
_Locations = dict[str, list[int]]
# A piece is the index of a bundle, and a slice of the rows of a partition in it.
_Piece = tuple[int, slice]
# A reader takes some bundles, and yields the chunks of one partition of X with all its arguments.
_Reader = Callable[..., Iterator[Batch]]


@contextmanager
def partition_dask_table(
    X: Any, given: dict[str, Any], max_rows: int | None, pool: ThreadPool
) -> Iterator[Partitions[Batch]]:
    """Yield the Dask table X as partitions, aligned with the other arguments ``given`` to a fit.

    They are computed once. Until the block ends they are kept on the active client's workers or,
    without a client, in temporary files. Unless ``max_rows`` limits the rows that the model stores,
    a table that is too long for this machine's memory is refused early.
    """
    if X.ndim != 2:
        raise InputError(
            f"Expected a 2D table, got {X.ndim}D input. For one column, pass frame[[name]]."
        )
    arguments = {"X": X} | {
        name: value for name, value in given.items() if _is_per_row(name, value)
    }
    all_partitions = zip(arguments, aligned_partitions(*arguments.values()), strict=True)
    dask_partitions = {name: partitions for name, partitions in all_partitions if partitions}
    local_values = {
        name: as_pandas_rows(value) for name, value in arguments.items() if not is_dask(value)
    }
    bundle_tasks, locations = _plan_bundles(dask_partitions)

    client = _active_client()
    has_started = client is None or bool(client.nthreads())
    if not has_started:
        warnings.warn("The cluster has no workers; the fit waits for one to join.", stacklevel=2)
    runner = _TaskRunner(_merge_graphs(dask_partitions), client, has_started)
    if max_rows is None:
        _check_estimated_size(dask_partitions["X"], runner)

    plan_readers = partial(_plan_readers, locations, local_values)
    if client is None:
        storage = _stored_in_files(runner, bundle_tasks, plan_readers, pool)
    else:
        storage = _stored_on_workers(runner, bundle_tasks, plan_readers)
    with storage as partitions:
        yield partitions


@dataclass(frozen=True, eq=False)
class _TaskRunner:
    """A runner computes tasks that depend on a Dask graph, with a client or without one.

    It works on the graph directly, since `delayed` would traverse the whole of it for each task.
    """

    graph: dict[Any, Any]
    client: Any
    # This is false if the cluster had no worker yet when the fit began.
    has_started: bool

    def compute(self, tasks: list[_Task]) -> list[Any]:
        """Return the results of the tasks."""
        if self.client is not None:
            return self.gather(self.submit(tasks))
        graph, keys = self._graph_with(tasks)
        scheduler = get_scheduler() or threaded.get
        return list(scheduler(graph, keys))

    def submit(self, tasks: list[_Task]) -> list[Any]:
        """Start the tasks on the cluster, and return their futures."""
        graph, keys = self._graph_with(tasks)
        needed_graph, _ = cull(graph, keys)
        return list(self.client.get(needed_graph, keys, sync=False))

    def gather(self, futures: list[Any]) -> list[Any]:
        """Wait for the futures, and return their results."""
        return [wait_for_result(self.client, future, self.has_started) for future in futures]

    def _graph_with(self, tasks: list[_Task]) -> tuple[dict[Any, Any], list[Any]]:
        """Return the graph with the tasks added, and their keys."""
        name = f"farm_rows-{uuid4().hex}"
        new_tasks = {(name, index): task for index, task in enumerate(tasks)}
        return self.graph | new_tasks, list(new_tasks)


@contextmanager
def _stored_on_workers(
    runner: _TaskRunner, bundle_tasks: list[_Task], plan_readers: Callable[..., Any]
) -> Iterator[Partitions[Batch]]:
    """Compute the bundles on the workers, and yield partitions that read them there."""
    futures = runner.submit(bundle_tasks)
    try:
        lengths = runner.gather(runner.client.map(_count_rows, futures, pure=False))
        yield ClusterPartitions(runner.client, plan_readers(futures, lengths))
    finally:
        for future in futures:
            future.release()


@contextmanager
def _stored_in_files(
    runner: _TaskRunner,
    bundle_tasks: list[_Task],
    plan_readers: Callable[..., Any],
    pool: ThreadPool,
) -> Iterator[Partitions[Batch]]:
    """Compute the bundles into temporary files, and yield partitions that read them back."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(index)) for index in range(len(bundle_tasks))]
        save_tasks = [
            (partial(_save_bundle, path), task)
            for path, task in zip(paths, bundle_tasks, strict=True)
        ]
        lengths = runner.compute(save_tasks)
        readers = plan_readers(paths, lengths)

        def read_chunks() -> Iterator[Batch]:
            for read, needed_paths in readers:
                yield from read(*map(_load_bundle, needed_paths))

        yield LocalPartitions(read_chunks, pool)


def _is_per_row(name: str, value: Any) -> bool:
    """Tell whether an argument has an entry per row, unlike column names or a single weight."""
    if name == "carry":
        return has_rows(value)
    return value is not None and not np.isscalar(value)


def _active_client() -> Any:
    """Return the active Dask client, or None."""
    try:
        return get_client()
    except ValueError:
        return None


def _merge_graphs(dask_partitions: dict[str, list[Any]]) -> dict[Any, Any]:
    """Return one graph that computes every partition of every argument."""
    graph: dict[Any, Any] = {}
    for partitions in dask_partitions.values():
        # The partitions of one collection share its graph.
        graph.update(partitions[0].dask.items())
    return graph


def _check_estimated_size(partitions: list[Any], runner: _TaskRunner, *, n_probes: int = 3) -> None:
    """Refuse a table that is too long to store, judging by a few evenly spaced partitions.

    This is skipped unless those are at most a tenth of the partitions.
    """
    n_partitions = len(partitions)
    if n_partitions < 10 * n_probes:
        return
    probes = [partitions[n_partitions * i // (n_probes + 1)] for i in range(1, n_probes + 1)]
    sizes = runner.compute([(_rows_and_bytes, probe.key) for probe in probes])
    # The shortest gives the benefit of the doubt, since the exact length is checked later.
    n_rows, n_bytes = min(sizes)
    require_memory_for_rows(n_rows * n_partitions, n_bytes / max(n_rows, 1))


def _plan_bundles(dask_partitions: dict[str, list[Any]]) -> tuple[list[_Task], _Locations]:
    """Return a task for each bundle, and the bundles in which each argument's partitions lie.

    An argument with as many partitions as X shares X's bundles, so that lost rows are recomputed
    together and stay aligned. Any other argument gets bundles of its own.
    """
    n_table_partitions = len(dask_partitions["X"])
    bundle_keys: list[dict[str, Any]] = [{} for _ in range(n_table_partitions)]
    locations = {}
    for name, partitions in dask_partitions.items():
        if len(partitions) == n_table_partitions:
            first_bundle = 0
        else:
            first_bundle = len(bundle_keys)
            bundle_keys.extend({} for _ in partitions)
        locations[name] = list(range(first_bundle, first_bundle + len(partitions)))
        for index, partition in enumerate(partitions, first_bundle):
            bundle_keys[index][name] = partition.key
    tasks = [(partial(_make_bundle, list(keys)), *keys.values()) for keys in bundle_keys]
    return tasks, locations


def _plan_readers(
    locations: _Locations,
    local_values: dict[str, Any],
    handles: Sequence[Any],
    lengths: Sequence[dict[str, int]],
) -> list[tuple[_Reader, list[Any]]]:
    """Return a reader for each non-empty partition of X, with the handles of the bundles it needs.

    For each bundle, ``handles`` has its future or its file, and ``lengths`` its row counts.
    """
    # These are the rows at which each argument's partitions start, followed by its length.
    boundaries = {}
    for name, bundle_indices in locations.items():
        boundaries[name] = np.cumsum([0, *(lengths[index][name] for index in bundle_indices)])
    _check_equal_lengths(boundaries, local_values)

    readers: list[tuple[_Reader, list[Any]]] = []
    for start, stop in pairwise(boundaries["X"].tolist()):
        if start == stop:
            continue
        pieces = {
            name: _find_pieces(locations[name], boundaries[name], start, stop) for name in locations
        }
        needed = sorted({index for name in pieces for index, _ in pieces[name]})
        local_rows = {name: take(value, slice(start, stop)) for name, value in local_values.items()}
        read = partial(_read_partition, pieces, needed, local_rows, range(start, stop))
        readers.append((read, [handles[index] for index in needed]))
    return readers


def _check_equal_lengths(boundaries: dict[str, Array], local_values: dict[str, Any]) -> None:
    """Raise an `InputError` unless every argument has as many rows as X."""
    totals = {name: starts[-1] for name, starts in boundaries.items()}
    totals |= {name: len(value) for name, value in local_values.items()}
    for name, total in totals.items():
        if total != totals["X"]:
            raise InputError(f"X has {totals['X']} rows but {name} has {total}; give one a row.")


def _find_pieces(
    bundle_indices: list[int], boundaries: Array, start: int, stop: int
) -> list[_Piece]:
    """Return the pieces of one argument's partitions that hold the rows from start to stop."""
    first_partition = boundaries.searchsorted(start, "right") - 1
    end_partition = boundaries.searchsorted(stop)
    pieces = []
    for partition in range(first_partition, end_partition):
        offset = boundaries[partition]
        rows = slice(max(start - offset, 0), stop - offset)
        pieces.append((bundle_indices[partition], rows))
    return pieces


def _read_partition(
    pieces: dict[str, list[_Piece]],
    bundle_indices: list[int],
    local_rows: dict[str, Any],
    rows: range,
    *bundles: _Bundle,
) -> Iterator[Batch]:
    """Assemble these rows of every argument from their pieces, and return them as chunks."""
    bundle_at = dict(zip(bundle_indices, bundles, strict=True))
    values = {}
    for name, argument_pieces in pieces.items():
        blocks = [take(bundle_at[index][name], piece_rows) for index, piece_rows in argument_pieces]
        values[name] = concatenate_blocks(blocks) if len(blocks) > 1 else blocks[0]
        if values[name].shape[0] != len(rows):
            raise InputError(ROWS_CHANGED_MESSAGE)
    X = values.pop("X")
    given = {name: as_pandas_rows(value) for name, value in values.items()}
    return Batch(X, np.arange(rows.start, rows.stop), given | local_rows).chunks()


def _make_bundle(names: list[str], *partitions: Any) -> _Bundle:
    return dict(zip(names, partitions, strict=True))


def _rows_and_bytes(partition: Any) -> tuple[int, int]:
    return partition.shape[0], sizeof(partition)


def _count_rows(bundle: _Bundle) -> dict[str, int]:
    return {name: partition.shape[0] for name, partition in bundle.items()}


def _save_bundle(path: Path, bundle: _Bundle) -> dict[str, int]:
    """Write a bundle to a file, and return the length of each of its partitions."""
    with path.open("wb") as file:
        pickle.dump(bundle, file, pickle.HIGHEST_PROTOCOL)
    return _count_rows(bundle)


def _load_bundle(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)
