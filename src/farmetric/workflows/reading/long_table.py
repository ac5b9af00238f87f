"""Stream a labelled Parquet table a piece at a time, on this machine or on a cluster's workers."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError, Option
from farmetric._core.memory import require_memory_for_rows
from farmetric._core.wording import quote, quote_list
from farmetric.data.files import column_as_numbers, match_columns, parquet_pieces, read_piece
from farmetric.data.files.folders import Piece
from farmetric.data.files.parquet import PARQUET_SUFFIXES
from farmetric.data.tables.partitions import Batch, LocalPartitions, Partitions
from farmetric.estimators.checks import draw_seed
from farmetric.numerics.threads import threads
from farmetric.predictor.fitting.rows.long_table import draw_long_sample
from farmetric.predictor.targets import MAX_CLASSES
from farmetric.storage.facts import Facts
from farmetric.workflows.job import Listener
from farmetric.workflows.label_path import label_file_path
from farmetric.workflows.reading.files import TrainingFile
from farmetric.workflows.reading.labels import unlabelled_note
from farmetric.workflows.reading.target import AS_NUMBER, read_target
from farmetric.workflows.reading.training_table import (
    TrainingTable,
    assign_roles,
    column_settings,
    given_task,
    settings_for,
    split_off_roles,
    text_columns,
)

# By role, the argument of an estimator's `fit`.
_FIT_ARGUMENTS = {"weight": "sample_weight", "group": "groups", "time": "time"}


@dataclass(frozen=True)
class LongTable:
    """A long table is sampled while it streams by, since it may be larger than memory.

    The model stores at most ``max_rows`` rows, and its parts other than the trees learn from
    ``sample_size``. With a ``scheduler``, that cluster's workers read the ``pieces``.
    """

    file: TrainingFile
    pieces: list[Piece]
    max_rows: int | None
    sample_size: int
    scheduler: str | None

    @classmethod
    def find(
        cls, file: TrainingFile, max_rows: int | None, sample_size: int, scheduler: str | None
    ) -> Self | None:
        """Return the long table, or None if the file should be read whole.

        Raise an error if the rows that the model would store do not fit in memory.
        """
        path = file.table
        is_parquet_file = os.path.isfile(path) and path.lower().endswith(PARQUET_SUFFIXES)
        is_parquet = is_parquet_file or os.path.isdir(path)
        if scheduler is None and not (is_parquet and file.reading.format in (None, "parquet")):
            return None
        if not is_parquet:
            raise InputError(
                f"{path} is no Parquet file or folder, which ", Option("scheduler"), " needs."
            )
        pieces = parquet_pieces(path)
        n_rows = pieces[-1].rows.stop
        row_bytes = sum(piece.n_bytes for piece in pieces) / n_rows
        require_memory_for_rows(min(n_rows, max_rows or n_rows), row_bytes)
        is_long = max_rows is not None and n_rows > sample_size
        is_read_whole = file.reading.transpose or label_file_path(file.target) is not None
        if (is_long and not is_read_whole) or scheduler is not None:
            return cls(file, pieces, max_rows, sample_size, scheduler)
        return None

    @contextmanager
    def read(self, seed: int, listener: Listener) -> Iterator[TrainingTable]:
        """Yield a sample of the table. All its rows can be streamed again inside the block."""
        first_chunk = next(_read_piece(self.pieces[0], self.file))
        facts = assign_roles(list(first_chunk.columns), self.file)
        notes = list(first_chunk.attrs["notes"])
        kinds, special = column_settings(facts, self.file)
        task = given_task(self.file.task, facts.target, first_chunk.attrs)
        n_rows = self.pieces[-1].rows.stop

        with self._partitioner() as partitions_of:
            listener.on_status(f"Reading {n_rows:,} rows")
            reader = _PieceReader(self.file, facts)
            if task != "regression":
                examples = first_chunk.drop(columns=[*facts.dropped, *filter(None, [facts.id])])
                classes = _find_classes(partitions_of(reader.frames), reader, task, examples, notes)
                reader = replace(reader, classes=classes)
            is_regression = reader.classes is None
            long_sample = draw_long_sample(
                partitions_of(reader.batches),
                not is_regression,
                draw_seed(seed),
                self.sample_size,
                self.max_rows,
            )
            notes += unlabelled_note(n_rows - long_sample.n_rows, n_rows, str(facts.target))
            listener.note(*notes)

            sample, weights = long_sample.sample(self.sample_size)
            X = sample.X
            roles = {role: sample.given.get(name) for role, name in _FIT_ARGUMENTS.items()}
            roles["weight"] = None if np.allclose(weights, 1, rtol=0.01) else pd.Series(weights)
            roles |= {role: X[name] for name, role in facts.roles.items() if name in X}
            facts.n_rows = long_sample.n_rows
            facts.conventions = first_chunk.attrs["conventions"]
            facts.text = text_columns(X)
            yield TrainingTable(
                whole=X,
                X=X,
                y=sample.given["y"],
                is_regression=is_regression,
                roles=roles,
                column_kinds=settings_for(X, kinds),
                special_values=settings_for(X, special),
                facts=facts,
                notes=notes,
                long_sample=long_sample,
            )

    @contextmanager
    def _partitioner(
        self,
    ) -> Iterator[Callable[[Callable[[Piece], Iterator[Any]]], Partitions[Any]]]:
        """Yield a function that takes a reader of one piece, and applies it lazily to them all."""
        pieces = self.pieces
        if self.scheduler is None:
            with threads(None) as pool:
                yield lambda read: LocalPartitions(
                    lambda: (chunk for piece in pieces for chunk in read(piece)), pool
                )
            return
        # Without Dask this raises the command that installs it.
        from farmetric.cluster import ClusterPartitions, connected

        with connected(self.scheduler, pieces[0].table) as client:
            yield lambda read: ClusterPartitions(
                client, [(partial(read, piece), ()) for piece in pieces]
            )


@dataclass(frozen=True, eq=False)
class _PieceReader:
    """This reads one piece. ``classes`` maps the target's texts, and is None for a number."""

    file: TrainingFile
    facts: Facts
    classes: dict[str, Any] | None = None

    def frames(self, piece: Piece) -> Iterator[pd.DataFrame]:
        """Yield the piece's chunks, with their columns in the order of the first piece."""
        for frame in _read_piece(piece, self.file):
            differing = set(frame.columns).symmetric_difference(self.facts.columns)
            if differing:
                raise InputError(
                    f"{os.fspath(piece)} differs from the first part in its columns: "
                    f"{quote_list(sorted(differing))}. Write all the parts with the same ones."
                )
            yield frame[self.facts.columns]

    def batches(self, piece: Piece) -> Iterator[Batch]:
        """Yield the piece's labelled rows, with the other arguments of a fit."""
        target = self.facts.target
        for frame in self.frames(piece):
            attrs = frame.attrs
            frame.attrs = {}
            y = frame[target].dropna()
            if self.classes is not None:
                y = y.map(self.classes)
            elif len(y):
                y, _ = read_target(y, "regression", self.as_numbers, [])
                y = y.dropna()
            if not len(y):
                continue
            frame = frame.loc[y.index].set_axis(y.index + 1)
            X, roles = split_off_roles(frame.drop(columns=target), self.facts, self.file)
            arguments = {"y": y} | {_FIT_ARGUMENTS[role]: cells for role, cells in roles.items()}
            if "time" in roles and roles["time"].name in X:
                del arguments["time"]
            carried = match_columns(frame.columns, self.file.carry)
            if carried:
                arguments["carry"] = frame[carried]
            X.attrs = {key: attrs[key] for key in ("units", "declared")}
            yield Batch(X, y.index.to_numpy(), arguments)

    def as_numbers(self, cells: pd.Series) -> pd.Series:
        """Parse a target that was read as text."""
        attrs: dict[str, Any] = {"conventions": {}, "delimiter": None}
        return column_as_numbers(cells, attrs, self.file.reading.decimal)


def _read_piece(piece: Piece, file: TrainingFile) -> Iterator[pd.DataFrame]:
    """Yield a piece's chunks, with the target, the ids and the groups as text."""
    as_text = [name for name in (file.target, file.id, file.group) if name is not None]
    return read_piece(piece, text=as_text, column_kinds=dict(file.kind), **asdict(file.reading))


def _find_classes(
    frames: Partitions[pd.DataFrame],
    reader: _PieceReader,
    task: str | None,
    examples: pd.DataFrame,
    notes: list[str],
    *,
    max_rows: int = 200_000,
) -> dict[str, Any] | None:
    """Return the class of each text of the target, or None if the target is a number.

    That is decided on a column of about ``max_rows`` labels in the table's proportions,
    and on the rows of the ``examples``.
    """
    target = str(reader.facts.target)
    counts = Counter[str]()
    for chunk_counts in frames.map_chunks(partial(_count_labels, target)):
        counts.update(chunk_counts)
        if len(counts) > MAX_CLASSES:
            break
    # This raises if there is no label at all.
    unlabelled_note(0, counts.total(), target)

    sizes = np.array(list(counts.values()))
    scaled_sizes = sizes * min(1, max_rows / sizes.sum())
    # A label that repeats must not look like one that only one row has.
    repeats = np.maximum(np.minimum(sizes, 2), scaled_sizes).astype(int)
    texts = pd.Series(list(counts), name=target).repeat(repeats).reset_index(drop=True)
    y, is_regression = read_target(texts, task, reader.as_numbers, notes, examples=examples)
    if is_regression:
        return None
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"The target {quote(target)} has over {MAX_CLASSES:,} classes, which is the limit. "
            "Merge rare ones, or use ",
            AS_NUMBER,
            ".",
        )
    return dict(zip(texts, y, strict=True))


def _count_labels(target: str, frame: pd.DataFrame) -> dict[str, int]:
    """Count a chunk's rows by label, for at most one label more than a model may have."""
    return dict(frame[target].value_counts(sort=False)[: MAX_CLASSES + 1].items())
