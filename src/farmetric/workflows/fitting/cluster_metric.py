"""Fit a plain `FARM` on a Dask cluster, whose workers read the table and keep its rows."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError, Option
from farmetric._core.wording import quote_list
from farmetric.data.files import parquet_pieces, read_piece
from farmetric.data.files.folders import Piece
from farmetric.workflows.fitting.base import FitResult
from farmetric.workflows.job import Listener
from farmetric.workflows.reading.files import TrainingFile
from farmetric.workflows.reading.labels import unlabelled_note
from farmetric.workflows.reading.training_table import assign_roles

if TYPE_CHECKING:
    from farmetric.estimators.farm import FARM


def fit_on_cluster(
    model: "FARM", file: TrainingFile, scheduler: str, listener: Listener
) -> FitResult:
    """Fit the model to the numeric columns of a Parquet table's labelled rows."""
    # Without Dask this raises the command that installs it.
    from farmetric.cluster import connected, from_map

    pieces = parquet_pieces(file.table)
    n_rows = pieces[-1].rows.stop
    first_chunk = next(read_piece(pieces[0]))
    facts = assign_roles(list(first_chunk.columns), file)
    target = str(facts.target)
    indexes = [name for name, kind in first_chunk.attrs["declared"].items() if kind == "id"]
    dtypes = first_chunk.dtypes.drop([target, facts.id, *facts.dropped, *indexes], errors="ignore")
    numeric = [name for name, dtype in dtypes.items() if dtype.kind in "biuf"]
    if not numeric:
        raise InputError(
            "No column holds numbers, as a cluster needs. Leave out ", Option("scheduler"), "."
        )

    with connected(scheduler, pieces[0].table):
        read = partial(_read_labelled, numeric, target)
        frame = from_map(read, pieces, meta=_labelled(first_chunk, numeric, target)[:0])
        facts.n_rows = len(frame)
        notes = unlabelled_note(n_rows - facts.n_rows, n_rows, target)
        non_numeric = list(dtypes.index.difference(numeric))
        if non_numeric:
            notes.append(
                f"A cluster takes only numbers, so these are left out: {quote_list(non_numeric)}."
            )
        listener.note(*notes)
        model.fit(frame[numeric], frame[target])
    return FitResult(model, facts, notes)


def _read_labelled(numeric: list[str], target: str, piece: Piece) -> pd.DataFrame:
    """Read the labelled rows of one piece, on a worker."""
    return pd.concat(_labelled(frame, numeric, target) for frame in read_piece(piece))


def _labelled(frame: pd.DataFrame, numeric: list[str], target: str) -> pd.DataFrame:
    """Return the labelled rows, with types that do not depend on which of them a piece holds."""
    frame.attrs = {}
    absent = [name for name in (*numeric, target) if name not in frame]
    if absent:
        raise InputError(f"A part lacks {quote_list(absent)}. Write all with the same columns.")
    frame = frame.dropna(subset=target)
    as_floats = {name: float for name in numeric if frame[name].dtype.kind != "f"}
    return frame[numeric].astype(as_floats).assign(**{target: np.asarray(frame[target])})
