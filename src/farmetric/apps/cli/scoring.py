"""`--scheduler` for new rows: workers answer a Parquet folder's pieces into another folder."""

import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from farmetric._core.atomic import locked_partial_path
from farmetric._core.errors import InputError
from farmetric._core.notes import warn, with_notes
from farmetric._core.permissions import copy_permissions, derived_from, mode_for_new_file
from farmetric._core.wording import format_count
from farmetric.apps.cli.messages import say, status
from farmetric.apps.cli.new_rows import NewRows
from farmetric.apps.cli.options import UsageError, refuse_beside
from farmetric.data.files import parquet_pieces, write_table
from farmetric.data.files.folders import Piece
from farmetric.predictor.columns.drift import DriftWarning
from farmetric.storage.saved import Saved

_PART = re.compile(r"farmetric-\d+\.parquet")

# From the rows of one piece to frames of answers, on one thread.
Answerer = Callable[[NewRows], Iterable[pd.DataFrame]]


def check_folder(options: Namespace) -> Path:
    """The folder to write. Only one that holds nothing but an earlier run's result is replaced."""
    refuse_beside(
        "scheduler", options, *sorted({"query", "top", "row", "json", "bom"} & {*vars(options)})
    )
    if options.output in (None, "-") or Path(options.output).suffix in (
        ".csv",
        ".tsv",
        ".xlsx",
        ".json",
    ):
        raise UsageError(
            "With --scheduler the result is a folder of Parquet files. Name it with -o."
        )
    folder = Path(os.path.realpath(options.output))
    if folder.is_relative_to(os.path.realpath(options.table)):
        raise UsageError(f"{options.output} is, or lies in, the input. Write to another folder.")
    if not folder.parent.is_dir():
        raise InputError(f"Cannot write {options.output}: there is no folder {folder.parent}.")
    if folder.exists() and not (folder.is_dir() and all(map(_PART.fullmatch, os.listdir(folder)))):
        raise InputError(
            f"{options.output} exists, and is not the result of an earlier run. Give a new name."
        )
    return folder


def write_folder(saved: Saved, options: Namespace, prepare: Callable[[], Answerer]) -> None:
    """``prepare`` is called once the cluster is known to work, since it may take a while."""
    # Without Dask this raises the command that installs it.
    from farmetric.cluster import ClusterPartitions, connected

    pieces, whole = parquet_pieces(options.table), NewRows(saved, options)
    with (
        _atomic_folder(options) as folder,
        connected(options.scheduler, pieces[0].table, folder) as client,
    ):
        write = partial(_write_piece, saved, options, prepare(), folder)
        parts = [(partial(iter, [each]), ()) for each in enumerate(pieces)]
        status(f"Answering {format_count(pieces[-1].rows.stop, 'row')}")
        for counts, notes in ClusterPartitions[Any](client, parts).map_chunks(write):
            whole.tally.absorb(counts)
            for each in notes:
                warn(str(each), type(each))
    whole.tell()
    say(f"Wrote {format_count(whole.tally.n_rows, 'row')} to {options.output}.")


def _write_piece(
    saved: Saved, options: Namespace, answer: Answerer, folder: Path, numbered: tuple[int, Piece]
) -> tuple[Any, list[Warning]]:
    number, piece = numbered
    rows = NewRows(saved, Namespace(**vars(options) | {"table": piece}))
    with derived_from([os.fspath(piece)]):
        written = with_notes(write_table)(answer(rows), folder / f"farmetric-{number:06}.parquet")
    # One piece can be all of one day or region, so only the whole is compared with training.
    return rows.tally.counts(), [x for x in written.notes if not isinstance(x, DriftWarning)]


@contextmanager
def _atomic_folder(options: Namespace) -> Iterator[Path]:
    """Give a hidden folder that takes the output's name if the block succeeds."""
    folder = check_folder(options)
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
            # What a worker that died had begun to write.
            for stray in new.glob(".*"):
                stray.unlink()
            if check_folder(options).exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)
