"""A Dask table and what goes with its rows, as partitions in which they are in step."""

import pickle
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
from farmetric._core.memory import check_room
from farmetric.cluster.chunks import ClusterPartitions
from farmetric.cluster.waiting import awaited
from farmetric.data.lazy import has_rows, is_dask, partitions_in_step, stacked
from farmetric.data.tables.partitions import (
    CHANGED,
    Batch,
    LocalPartitions,
    Partitions,
    by_row,
    take,
)
from farmetric.numerics.threads import Threads

# So many partitions are read first, if there are ten times as many, to refuse a long table early.
_PROBES = 3

# Where a value's rows are: for each of its partitions, the number of the bundle that holds it.
Places = dict[str, list[int]]
# For each value, the rows to take from each of some bundles.
Cuts = dict[str, list[tuple[int, slice]]]


@contextmanager
def partitioned(
    X: Any, given: dict[str, Any], max_rows: int | None, pool: Threads
) -> Iterator[Partitions[Batch]]:
    """They are computed once, and kept on the active client's workers, or in temporary files."""
    if X.ndim != 2:
        raise InputError(
            f"Expected a 2D table, got {X.ndim}D input. For one column, pass frame[[name]]."
        )
    values = {"X": X} | {name: each for name, each in given.items() if _is_by_row(name, each)}
    parts = dict(zip(values, partitions_in_step(*values.values()), strict=True))
    local = {name: by_row(each) for name, each in values.items() if not is_dask(each)}
    bundles, places = _bundled({name: each for name, each in parts.items() if each})
    client = _active_client()
    if not (has_started := client is None or bool(client.nthreads())):
        warnings.warn("The cluster has no workers; the fit waits for one to join.", stacklevel=2)
    # The partitions of one collection share its graph.
    graph = {key: x for each in parts.values() if each for key, x in each[0].dask.items()}

    def submit(tasks: list[tuple[Any, ...]]) -> list[Any]:
        """Futures, or without a client results. `delayed` would go through the graph for each."""
        token = uuid4().hex
        own = {(f"farm_rows-{token}", number): task for number, task in enumerate(tasks)}
        if client is None:
            return list((get_scheduler() or threaded.get)(graph | own, list(own)))
        return list(client.get(cull(graph | own, list(own))[0], list(own), sync=False))

    def results(found: list[Any]) -> list[Any]:
        return found if client is None else [awaited(client, x, has_started) for x in found]

    if max_rows is None and len(own := parts["X"]) >= 10 * _PROBES:
        some = [own[len(own) * i // (_PROBES + 1)] for i in range(1, _PROBES + 1)]
        # The least of them, since the exact length is checked later.
        n_rows, n_bytes = min(results(submit([(_extent, each.key) for each in some])))
        check_room(n_rows * len(own), n_bytes / max(n_rows, 1))
    with ExitStack() as stack:
        if client is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            held: list[Any] = [folder / str(number) for number in range(len(bundles))]
            lengths = submit([(partial(_save, x), y) for x, y in zip(held, bundles, strict=True)])
        else:
            held = submit(bundles)
            stack.callback(lambda: [each.release() for each in held])
            lengths = results(client.map(_lengths, held, pure=False))
        plan = [
            (read, [held[number] for number in needed])
            for read, needed in _in_step(places, lengths, local)
        ]
        if client is not None:
            yield ClusterPartitions(client, plan)
        else:
            yield LocalPartitions(
                lambda: (x for read, paths in plan for x in read(*map(_load, paths))), pool
            )


def _is_by_row(name: str, value: Any) -> bool:
    """Names of columns are not, and one weight for all the rows says nothing."""
    if name == "carry":
        return has_rows(value)
    return value is not None and not np.isscalar(value)


def _active_client() -> Any:
    try:
        return get_client()
    except ValueError:
        return None


def _bundled(parts: dict[str, list[Any]]) -> tuple[list[tuple[Any, ...]], Places]:
    """Partitions that match X's share a task with it, so that a lost one is made again in step."""
    bundles: list[dict[str, Any]] = [{} for _ in parts["X"]]
    places = {}
    for name, own in parts.items():
        start = 0 if len(own) == len(parts["X"]) else len(bundles)
        bundles += [{} for _ in own if start]
        places[name] = list(range(start, start + len(own)))
        for number, part in enumerate(own, start):
            bundles[number][name] = part.key
    return [(partial(_bundle, list(each)), *each.values()) for each in bundles], places


def _bundle(names: list[str], *parts: Any) -> dict[str, Any]:
    return dict(zip(names, parts, strict=True))


def _in_step(
    places: Places, lengths: Sequence[dict[str, int]], local: dict[str, Any]
) -> Iterator[tuple[Any, list[int]]]:
    """For each partition of X that has rows, a function of some bundles, and their numbers."""
    starts = {name: np.cumsum([0, *(lengths[i][name] for i in x)]) for name, x in places.items()}
    totals = {name: x[-1] for name, x in starts.items()} | {n: len(x) for n, x in local.items()}
    for name, total in totals.items():
        if total != totals["X"]:
            raise InputError(f"X has {totals['X']} rows but {name} has {total}; give one a row.")
    for start, stop in pairwise(starts["X"].tolist()):
        if start < stop:
            cuts = {name: _cuts(places[name], starts[name], start, stop) for name in places}
            needed = sorted({number for each in cuts.values() for number, _ in each})
            own = {name: take(each, slice(start, stop)) for name, each in local.items()}
            yield partial(_batches, cuts, needed, own, range(start, stop)), needed


def _cuts(numbers: list[int], starts: Array, start: int, stop: int) -> list[tuple[int, slice]]:
    some = range(starts.searchsorted(start, "right") - 1, starts.searchsorted(stop))
    return [(numbers[i], slice(max(start - starts[i], 0), stop - starts[i])) for i in some]


def _batches(
    cuts: Cuts, numbers: list[int], local: dict[str, Any], rows: range, *bundles: dict[str, Any]
) -> Iterator[Batch]:
    held, found = dict(zip(numbers, bundles, strict=True)), {}
    for name, own in cuts.items():
        pieces = [take(held[number][name], cut) for number, cut in own]
        found[name] = stacked(pieces) if len(pieces) > 1 else pieces[0]
        if found[name].shape[0] != len(rows):
            raise InputError(CHANGED)
    X, given = found.pop("X"), {name: by_row(each) for name, each in found.items() if name != "X"}
    return Batch(X, np.arange(rows.start, rows.stop), given | local).chunks()


def _extent(part: Any) -> tuple[int, int]:
    return part.shape[0], sizeof(part)


def _lengths(bundle: dict[str, Any]) -> dict[str, int]:
    return {name: part.shape[0] for name, part in bundle.items()}


def _save(path: Path, bundle: dict[str, Any]) -> dict[str, int]:
    with path.open("wb") as file:
        pickle.dump(bundle, file, pickle.HIGHEST_PROTOCOL)
    return _lengths(bundle)


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)
