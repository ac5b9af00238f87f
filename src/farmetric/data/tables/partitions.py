"""Process a long table a chunk at a time, whether it is in memory, in files or on a cluster.

`Partitions` is the interface, and `LocalPartitions` implements it for one machine. A chunk of a
training table is a `Batch`.
"""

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
from farmetric._core.errors import Message, Option
from farmetric._core.memory import require_memory
from farmetric.data.lazy import concatenate_blocks
from farmetric.data.tables.table import Table
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.numerics.trees.long_boosting import BinnedChunk, BoostingJob, boost_in_chunks

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

# Beside one byte per feature, LightGBM holds each row's score, gradient, Hessian and leaf.
_LIGHTGBM_BYTES_PER_ROW_AND_OUTPUT = 30
ROWS_CHANGED_MESSAGE = (
    "The table's rows changed during the fit. If Dask makes them at random, or its files are being "
    "written to, save them first with to_parquet and fit on those files."
)


@dataclass(frozen=True, eq=False)
class Batch:
    """A batch holds some rows of a training table, with the fit's other arguments for them.

    Attributes
    ----------
    X : Table, DataFrame or array
        The rows.
    positions : ndarray of int
        Their positions in the whole table.
    given : dict
        By name, the arguments that have one entry per row: ``y``, and any of ``sample_weight``,
        ``groups``, ``time`` and ``carry``.
    """

    X: Any
    positions: Array
    given: dict[str, Any]

    @classmethod
    def concatenate(cls, batches: Sequence["Batch"]) -> "Batch":
        """Concatenate batches that have the same columns and arguments."""
        given = {
            name: concatenate_blocks([batch.given[name] for batch in batches])
            for name in batches[0].given
        }
        positions = np.concatenate([batch.positions for batch in batches])
        return cls(concatenate_blocks([batch.X for batch in batches]), positions, given)

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def weights(self) -> Array:
        """Return the sample weights, which are 1 if none were given."""
        weights = self.given.get("sample_weight")
        return np.ones(len(self)) if weights is None else np.asarray(weights, np.float64)

    def take(self, rows: Array | slice) -> "Batch":
        """Return the batch of some of these rows."""
        given = {name: take(values, rows) for name, values in self.given.items()}
        return Batch(take(self.X, rows), self.positions[rows], given)

    def chunks(self, cells_per_chunk: int = 4_000_000) -> Iterator["Batch"]:
        """Split the batch into consecutive chunks of about `cells_per_chunk` cells."""
        width = len(self.X.names) if isinstance(self.X, Table) else self.X.shape[1]
        # The width is capped because very wide tables are sparse, with few filled cells.
        rows_per_chunk = cells_per_chunk // np.clip(width, 16, 1000)
        return map(self.take, blocks(len(self), rows_per_chunk))


def take(values: Any, rows: Array | slice) -> Any:
    """Select rows by position from a table, a frame, a series or an array."""
    if isinstance(values, Table):
        return values.take(rows)
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.iloc[rows]
    return values[rows]


def as_pandas_rows(values: Any) -> Any:
    """Convert any container with one entry per row to a pandas series or frame."""
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if isinstance(values, pd.DataFrame | pd.Series):
        return values
    if isinstance(values, dict) or np.ndim(values) > 1:
        return pd.DataFrame(values)
    return pd.Series(values)


class Partitions(ABC, Generic[Chunk]):
    """Partitions are the chunks of a long table, none of them empty, wherever they are held.

    A function is sent to the chunks, so on a cluster it must be picklable.
    """

    @abstractmethod
    def map_chunks(self, function: Callable[[Chunk], Result]) -> Iterator[Result]:
        """Yield the function's result for each chunk in order, holding only a few at a time."""

    @abstractmethod
    def persist(
        self, function: Callable[[Chunk], Result]
    ) -> AbstractContextManager["Partitions[Result]"]:
        """Map the chunks to new partitions, which stay where they are made until the block ends."""

    @abstractmethod
    def boost(self, function: Callable[[Chunk], BinnedChunk], job: BoostingJob) -> dict[str, Array]:
        """Fit boosted trees to all the chunks, as `function` bins them, and return their arrays."""


@dataclass(frozen=True, eq=False)
class LocalPartitions(Partitions[Chunk]):
    """Process chunks on this machine, and keep persisted ones in a temporary file.

    Attributes
    ----------
    read : callable
        Each call returns a new iterator over the chunks.
    pool : Threads
        The threads, each of which takes one chunk at a time.
    """

    read: Callable[[], Iterator[Chunk]]
    pool: ThreadPool

    def map_chunks(self, function: Callable[[Chunk], Result]) -> Iterator[Result]:
        chunks = self.read()
        while next_chunks := list(islice(chunks, self.pool.count)):
            yield from self.pool.map(function, next_chunks)

    @contextmanager
    def persist(self, function: Callable[[Chunk], Result]) -> Iterator[Partitions[Result]]:
        with tempfile.TemporaryFile() as file:
            offsets = []
            for result in self.map_chunks(function):
                offsets.append(file.tell())
                pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)

            def read() -> Iterator[Any]:
                for offset in offsets:
                    file.seek(offset)
                    yield pickle.load(file)

            yield LocalPartitions(read, self.pool)

    def boost(self, function: Callable[[Chunk], BinnedChunk], job: BoostingJob) -> dict[str, Array]:
        features_per_row = job.sample.size / job.sample.shape[0]
        bytes_per_row = features_per_row + _LIGHTGBM_BYTES_PER_ROW_AND_OUTPUT * job.n_outputs
        advice = Message(
            "Keep fewer columns with ",
            Option("max_features"),
            ", or fit on a cluster with ",
            Option("scheduler"),
        )
        require_memory(job.n_rows * bytes_per_row, f"Growing trees on {job.n_rows:,} rows", advice)
        return boost_in_chunks(lambda: self.map_chunks(function), job, self.pool.count)
