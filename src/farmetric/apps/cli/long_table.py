"""A labelled Parquet table that is read a piece at a time, here or by a cluster's workers."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.effort import HasEffort
from farmetric._core.errors import InputError
from farmetric._core.memory import require_memory_for_rows
from farmetric._core.wording import quote, quote_list
from farmetric.apps.cli.facts import Facts
from farmetric.apps.cli.labels import read_label_file, unlabelled_note
from farmetric.apps.cli.messages import note, status
from farmetric.apps.cli.options import reading
from farmetric.apps.cli.target import read_target
from farmetric.apps.cli.training import (
    LabelledTable,
    among,
    assign_roles,
    column_settings,
    without_roles,
)
from farmetric.data.files import column_as_numbers, match_columns, parquet_pieces, read_piece
from farmetric.data.files.folders import Piece
from farmetric.data.files.parquet import PARQUET_SUFFIXES
from farmetric.data.tables.partitions import Batch, LocalPartitions, Partitions
from farmetric.estimators.checks import draw_seed
from farmetric.numerics.threads import threads
from farmetric.predictor.fitting.rows.long_table import draw_long_sample
from farmetric.predictor.targets import MOST_CLASSES

# The labels whose counts tell classes from numbers.
_JUDGED_ROWS = 200_000
_NAMES = {"weight": "sample_weight", "group": "groups", "time": "time"}


def pieces_to_stream(options: Namespace) -> list[Piece] | None:
    """None for a table that is read whole. One that is too long to store is refused at once."""
    path = options.table
    is_parquet = os.path.isdir(path) or (
        os.path.isfile(path) and path.lower().endswith(PARQUET_SUFFIXES)
    )
    if options.scheduler is None and not (is_parquet and options.format in (None, "parquet")):
        return None
    if options.scheduler is not None and not is_parquet:
        raise InputError(f"{path} is no Parquet file or folder, which --scheduler needs.")
    pieces = parquet_pieces(path)
    n_rows = pieces[-1].rows.stop
    require_memory_for_rows(
        min(n_rows, options.max_rows or n_rows), sum(x.n_bytes for x in pieces) / n_rows
    )
    is_long = options.max_rows is not None and n_rows > HasEffort.effort.training_rows
    is_long = is_long and read_label_file(options.target) is None
    return pieces if is_long or options.scheduler is not None else None


@dataclass(frozen=True, eq=False)
class _Reader:
    """``labels`` gives a class for each text of the target, and is None for a number."""

    options: Namespace
    facts: Facts
    labels: dict[str, Any] | None = None

    def frames(self, piece: Piece) -> Iterator[pd.DataFrame]:
        for frame in _frames(piece, self.options):
            if odd := set(frame.columns).symmetric_difference(self.facts.columns):
                raise InputError(
                    f"{os.fspath(piece)} differs from the first part in its columns: "
                    f"{quote_list(sorted(odd))}. Write all the parts with the same ones."
                )
            yield frame[self.facts.columns]

    def batches(self, piece: Piece) -> Iterator[Batch]:
        for frame in self.frames(piece):
            attrs, frame.attrs = frame.attrs, {}
            y = frame[self.facts.target].dropna()
            if self.labels is not None:
                y = y.map(self.labels)
            elif len(y):
                y = read_target(y, "regression", self.as_numbers, [])[0].dropna()
            if not len(y):
                continue
            frame = frame.loc[y.index].set_axis(y.index + 1)
            X, roles = without_roles(
                frame.drop(columns=self.facts.target), self.facts, self.options
            )
            given = {"y": y} | {_NAMES[role]: cells for role, cells in roles.items()}
            if "time" in roles and roles["time"].name in X:
                del given["time"]
            if carried := match_columns(frame.columns, self.options.carry):
                given["carry"] = frame[carried]
            X.attrs = {key: attrs[key] for key in ("units", "declared")}
            yield Batch(X, y.index.to_numpy(), given)

    def as_numbers(self, cells: pd.Series) -> pd.Series:
        return column_as_numbers(
            cells, {"conventions": {}, "delimiter": None}, self.options.decimal
        )


@contextmanager
def read_long(pieces: list[Piece], options: Namespace) -> Iterator[LabelledTable]:
    first = next(_frames(pieces[0], options))
    facts, notes = assign_roles(list(first.columns), options), list(first.attrs["notes"])
    kinds, special = column_settings(facts, options)
    is_declared = first.attrs["declared"].get(facts.target) == "category"
    task, n_rows = options.task or ("classification" if is_declared else None), pieces[-1].rows.stop
    with _spread(pieces, options) as partitions:
        status(f"Reading {n_rows:,} rows")
        reader = _Reader(options, facts)
        if task != "regression":
            reader = replace(reader, labels=_labels(partitions(reader.frames), reader, task, notes))
        is_number, seed = reader.labels is None, draw_seed(options.seed)
        drawn = draw_long_sample(
            partitions(reader.batches),
            not is_number,
            seed,
            HasEffort.effort.training_rows,
            options.max_rows,
        )
        notes += unlabelled_note(n_rows - drawn.n_rows, n_rows, str(facts.target))
        note(*notes)
        sample, weights = drawn.sample(HasEffort.effort.training_rows)
        X, roles = sample.X, {role: sample.given.get(name) for role, name in _NAMES.items()}
        roles["weight"] = None if np.allclose(weights, 1, 0.01) else pd.Series(weights)
        roles |= {role: X[name] for name, role in facts.roles.items() if name in X}
        facts.n_rows, facts.conventions = drawn.n_rows, first.attrs["conventions"]
        facts.text = [name for name, dtype in X.dtypes.items() if dtype.kind == "O"]
        settings = among(kinds, X), among(special, X)
        yield LabelledTable(
            X, X, sample.given["y"], facts, notes, is_number, roles, *settings, drawn
        )


def _frames(piece: Piece, options: Namespace) -> Iterator[pd.DataFrame]:
    text = [name for name in (options.target, options.id, options.group) if name is not None]
    return read_piece(piece, text=text, column_kinds=dict(options.kind or ()), **reading(options))


@contextmanager
def _spread(pieces: list[Piece], options: Namespace) -> Iterator[Callable[[Any], Partitions[Any]]]:
    """Gives the partitions that a function reads from the pieces."""
    if options.scheduler is None:
        with threads(None) as pool:
            yield lambda read: LocalPartitions(lambda: (x for p in pieces for x in read(p)), pool)
        return
    # Without Dask this raises the command that installs it.
    from farmetric.cluster import ClusterPartitions, connected

    with connected(options.scheduler, pieces[0].table) as client:
        yield lambda read: ClusterPartitions(client, [(partial(read, each), ()) for each in pieces])


def _labels(
    frames: Partitions[pd.DataFrame], reader: _Reader, task: str | None, notes: list[str]
) -> dict[str, Any] | None:
    """The class of each text of the target, or None if that holds a number."""
    target, counts = str(reader.facts.target), Counter[str]()
    for found in frames.map_chunks(partial(_counts, target)):
        counts.update(found)
        if len(counts) > MOST_CLASSES:
            break
    unlabelled_note(0, counts.total(), target)
    sizes = np.array(list(counts.values()))
    repeats = np.maximum(np.minimum(sizes, 2), sizes * min(1, _JUDGED_ROWS / sizes.sum())).astype(
        int
    )
    texts = pd.Series(list(counts), name=target).repeat(repeats).reset_index(drop=True)
    y, is_number = read_target(texts, task, reader.as_numbers, notes)
    if not is_number and len(counts) > MOST_CLASSES:
        raise InputError(
            f"The target {quote(target)} has over {MOST_CLASSES:,} classes, which is the limit. "
            "Merge rare ones, or use --task regression."
        )
    return None if is_number else dict(zip(texts, y, strict=True))


def _counts(target: str, frame: pd.DataFrame) -> dict[str, int]:
    return dict(frame[target].value_counts(sort=False)[: MOST_CLASSES + 1].items())
