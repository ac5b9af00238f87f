"""A long table that is seen a chunk at a time, from memory, from files or on a cluster."""

import pickle
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.memory import require_memory
from farmetric.data.lazy import stacked
from farmetric.data.tables.table import Table
from farmetric.numerics.threads import Threads, blocks
from farmetric.numerics.trees.long_boosting import Binned, Boosting, boost_in_chunks

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

_CHUNK_CELLS = 4_000_000
# Beside a byte a feature, LightGBM holds a row's score, its slopes and its place in the leaves.
_ROW_BYTES = 30
CHANGED = (
    "The table's rows changed during the fit. If Dask makes them at random, or its files are being "
    "written to, save them first with to_parquet and fit on those files."
)


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows, their ``positions`` in the whole table, and what else a fit was given of them.

    That is ``y``, and any of ``sample_weight``, ``groups``, ``time`` and ``carry``.
    """

    X: Any
    positions: Array
    given: dict[str, Any]

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def weights(self) -> Array:
        weights = self.given.get("sample_weight")
        return np.ones(len(self)) if weights is None else np.asarray(weights, np.float64)

    def take(self, rows: Array | slice) -> "Batch":
        given = {name: take(each, rows) for name, each in self.given.items()}
        return Batch(take(self.X, rows), self.positions[rows], given)

    def chunks(self) -> Iterator["Batch"]:
        width = len(self.X.names) if isinstance(self.X, Table) else self.X.shape[1]
        # Few cells of a sparse matrix are filled.
        return map(self.take, blocks(len(self), _CHUNK_CELLS // np.clip(width, 16, 1000)))

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        given = {name: stacked([x.given[name] for x in batches]) for name in batches[0].given}
        positions = np.concatenate([each.positions for each in batches])
        return cls(stacked([each.X for each in batches]), positions, given)


def take(values: Any, rows: Array | slice) -> Any:
    if isinstance(values, Table):
        return values.take(rows)
    return values.iloc[rows] if isinstance(values, pd.DataFrame | pd.Series) else values[rows]


def by_row(values: Any) -> Any:
    """Any container of one entry a row, as one that `take` and `stacked` can handle."""
    values = values.to_pandas() if hasattr(values, "to_pandas") else values
    if isinstance(values, pd.DataFrame | pd.Series):
        return values
    return (
        pd.DataFrame(values)
        if isinstance(values, dict) or np.ndim(values) > 1
        else pd.Series(values)
    )


class Partitions(ABC, Generic[Chunk]):
    """Chunks of rows, none of them empty. A function of one must be able to travel to it."""

    @abstractmethod
    def each(self, function: Callable[[Chunk], Result]) -> Iterator[Result]:
        """The results in order, of which only a few are held here at a time."""

    @abstractmethod
    def kept(
        self, function: Callable[[Chunk], Result]
    ) -> AbstractContextManager["Partitions[Result]"]:
        """The results as chunks of their own, which stay where they were made."""

    @abstractmethod
    def boost(self, function: Callable[[Chunk], Binned], job: Boosting) -> dict[str, Array]:
        """The arrays of a forest that has learned from the examples of every chunk."""


@dataclass(frozen=True, eq=False)
class LocalPartitions(Partitions[Chunk]):
    """``read`` goes through the chunks anew each time that it is called."""

    read: Callable[[], Iterator[Chunk]]
    pool: Threads

    def each(self, function: Callable[[Chunk], Result]) -> Iterator[Result]:
        chunks = self.read()
        while some := list(islice(chunks, self.pool.count)):
            yield from self.pool.map(function, some)

    @contextmanager
    def kept(self, function: Callable[[Chunk], Result]) -> Iterator[Partitions[Result]]:
        with tempfile.TemporaryFile() as file:
            starts = []
            for result in self.each(function):
                starts.append(file.tell())
                pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)

            def read() -> Iterator[Any]:
                for start in starts:
                    file.seek(start)
                    yield pickle.load(file)

            yield LocalPartitions(read, self.pool)

    def boost(self, function: Callable[[Chunk], Binned], job: Boosting) -> dict[str, Array]:
        needed = job.n_rows * (job.sample.size / job.sample.shape[0] + _ROW_BYTES * job.n_outputs)
        advice = "Keep fewer columns with --max-features, or fit on a cluster with --scheduler"
        require_memory(needed, f"Growing trees on {job.n_rows:,} rows", advice)
        return boost_in_chunks(lambda: self.each(function), job, self.pool.count)
