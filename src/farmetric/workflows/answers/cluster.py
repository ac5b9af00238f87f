"""Let a cluster's workers answer the pieces of a Parquet table into a folder of Parquet files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from farmetric._core.atomic import locked_partial_path
from farmetric._core.errors import InputError, Option, UsageError
from farmetric._core.notes import warn, with_notes
from farmetric._core.permissions import copy_permissions, derived_from, mode_for_new_file
from farmetric._core.wording import format_count
from farmetric.data.files import parquet_pieces, write_table
from farmetric.data.files.folders import Piece
from farmetric.predictor.columns.drift import DriftWarning
from farmetric.storage.saved import SavedModel
from farmetric.workflows.job import Listener
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.new_rows import NewRows
from farmetric.workflows.reading.tally import Counts

_PART_NAME = re.compile(r"farmetric-\d+\.parquet")
_FILE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json")

# An answerer takes the rows of one piece, and answers them on one thread.
Answerer = Callable[[NewRows], Iterable[pd.DataFrame]]


def check_folder(output: str, table: str | None) -> Path:
    """Return the folder to write. An existing one may hold only the result of an earlier run."""
    if output == "-" or Path(output).suffix in _FILE_SUFFIXES:
        raise UsageError(
            "With ",
            Option("scheduler"),
            " the result is a folder of Parquet files. Name it with ",
            Option("output", text="-o"),
            ".",
        )
    folder = Path(os.path.realpath(output))
    if table is not None and folder.is_relative_to(os.path.realpath(table)):
        raise UsageError(f"{output} is, or lies in, the input. Write to another folder.")
    if not folder.parent.is_dir():
        raise InputError(f"Cannot write {output}: there is no folder {folder.parent}.")
    is_earlier_result = folder.is_dir() and all(map(_PART_NAME.fullmatch, os.listdir(folder)))
    if folder.exists() and not is_earlier_result:
        raise InputError(
            f"{output} exists, and is not the result of an earlier run. Give a new name."
        )
    return folder


def write_folder(
    saved: SavedModel, rows: NewRows, prepare: Callable[[], Answerer], scheduler: str, output: str
) -> int:
    """Answer the rows on the cluster into the folder ``output``, and return their number.

    ``prepare`` is called once the cluster is known to work, since it may take a while.
    """
    # Without Dask this raises the command that installs it.
    from farmetric.cluster import ClusterPartitions, connected

    table = str(rows.file.table)
    pieces = parquet_pieces(table)
    with (
        _atomic_folder(output, table) as folder,
        connected(scheduler, pieces[0].table, folder) as client,
    ):
        write = partial(_write_piece, saved, rows.file, prepare(), folder)
        # Each partition has one chunk, which is a piece with its number. A worker reads the rows.
        partitions = [(partial(iter, [numbered]), ()) for numbered in enumerate(pieces)]
        rows.listener.on_status(f"Processing {format_count(pieces[-1].rows.stop, 'row')}")
        for counts, warnings in ClusterPartitions[Any](client, partitions).map_chunks(write):
            rows.tally.absorb(counts)
            for warning in warnings:
                warn(warning)
    rows.tally.report(rows.listener)
    return rows.tally.n_rows


def _write_piece(
    saved: SavedModel,
    file: NewRowsFile,
    answer: Answerer,
    folder: Path,
    numbered: tuple[int, Piece],
) -> tuple[Counts, list[Warning]]:
    """Write the answers to one piece, on a worker, and return its counts and warnings."""
    number, piece = numbered
    rows = NewRows(saved, replace(file, table=piece), Listener())
    with derived_from([os.fspath(piece)]):
        written = with_notes(write_table)(answer(rows), folder / f"farmetric-{number:06}.parquet")
    # One piece can be all of one day or region, so only the whole is compared with training.
    warnings = [note for note in written.notes if not isinstance(note, DriftWarning)]
    return rows.tally.counts(), warnings


@contextmanager
def _atomic_folder(output: str, table: str) -> Iterator[Path]:
    """Yield a hidden folder that takes the output's name if the block succeeds."""
    folder = check_folder(output, table)
    with locked_partial_path(folder) as scratch:
        new = scratch / "new"
        old = scratch / "old"
        scratch.mkdir()
        mode = mode_for_new_file(scratch, holds_rows=True)
        scratch.chmod(mode)
        new.mkdir(mode)
        if folder.exists():
            copy_permissions(folder, scratch)
            copy_permissions(folder, new)
        try:
            yield new
            # A worker that died may have begun to write a file.
            for partial_file in new.glob(".*"):
                partial_file.unlink()
            if check_folder(output, table).exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)
