"""A file of new rows: on the map, in a list, and as predictions with their reasons."""

from pathlib import Path

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import with_notes
from farmetric._core.wording import format_count
from farmetric.apps.explorer.bodies import Arrangement, Nothing, ReadOptions
from farmetric.apps.explorer.grid import Field, Json, cell_fields, grid, id_field, prediction_fields
from farmetric.apps.explorer.screens.map import as_points
from farmetric.apps.explorer.session import Session
from farmetric.apps.explorer.workspace import UploadedRows, Workspace
from farmetric.data.tables import as_table
from farmetric.data.tables.matrix import sample_rows
from farmetric.embeddings.model import Adapter
from farmetric.numerics.threads import ThreadPool, threads
from farmetric.predictor.model import Model
from farmetric.predictor.query import NOVELTY_NEIGHBOURS
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.explain.explanation import MANY_ROWS, explain_rows
from farmetric.questions.output_formats import append_columns, reasons_as_written
from farmetric.questions.predictions import UNFAMILIAR_NOVELTY, predict
from farmetric.questions.similar.as_stored import as_stored
from farmetric.questions.similar.lookup import Lookup, placed
from farmetric.workflows.job import Listener
from farmetric.workflows.reading import files
from farmetric.workflows.reading.new_rows import NewRows

MOST_ROWS = 100_000
_LISTED = 200


def read(session: Session, reading: ReadOptions) -> Json:
    """The file that was last dropped. If it is bad, the rows before it stay."""
    if (path := session.new_rows) is None:
        raise InputError("Choose a file of new rows first.")
    space = session.workspace
    found = with_notes(_read_rows)(space, path, reading)
    (cells, shown, notes), record, predictions = found.data, space.record, None
    with threads(None) as pool:
        points = with_notes(placed)(record, as_table(cells), pool)
        if isinstance(record, Model):
            predictions = predict(record, cells, pool, COVERAGE, novelty=True).data
        is_unfamiliar = (
            predictions.is_unfamiliar if predictions else _are_far(space, points.data, pool)
        )
    if not isinstance(record, Adapter):
        table = (
            record.with_default_time(as_table(cells))
            if isinstance(record, Model)
            else as_table(cells)
        )
        cells = as_stored(record, table).set_axis(cells.index)
        shown = cells[[name for name in space.cells if name in cells]]
    notes = list(dict.fromkeys([*notes, *map(str, found.notes + points.notes)]))
    space.batch = UploadedRows(
        path.name, cells, shown, points.data, predictions, is_unfamiliar, notes
    )
    return {}


def listed(space: Workspace, _: Nothing) -> Json:
    if (batch := space.batch) is None:
        return {}
    rows, answers, order = np.arange(len(batch.cells)), [], "first"
    if (found := batch.predictions) is not None:
        if (positive := space.positive) is not None:
            rows, order = np.argsort(-found.values[:, positive], kind="stable"), "likeliest"
        answers = prediction_fields(space, found, rows[:_LISTED])
    rows = rows[:_LISTED]
    odd = Field("unfamiliar", batch.is_unfamiliar[rows], lambda is_odd: "yes" * bool(is_odd))
    fields = [
        id_field(batch.cells.index[rows]),
        *answers,
        odd,
        *cell_fields(batch.shown.iloc[rows, :4]),
    ]
    count, n_odd = len(batch.cells), int(batch.is_unfamiliar.sum())
    return {
        "title": f"{format_count(count, 'row')} from {batch.name}",
        "familiarity": f"Unlike the training rows: {n_odd:,}, or {n_odd / count:.1%}. "
        f"About {1 - UNFAMILIAR_NOVELTY:.0%} is usual.",
        "caption": f"The {order} {len(rows):,}; the download has all." * (len(rows) < count),
        "notes": batch.notes,
        "grid": grid(fields, rows),
    }


def places(space: Workspace, body: Arrangement) -> Json:
    batch = _batch(space)
    return as_points(space.layout(body.quick).place(batch.points)) | {
        "unfamiliar": batch.is_unfamiliar
    }


def results_file(space: Workspace, _: Nothing) -> pd.DataFrame:
    batch = _batch(space)
    if batch.predictions is None:
        with threads(None) as pool:
            found = Lookup.of(space.record).of_new(batch.cells, 5, pool).data
        return append_columns(found, pd.DataFrame({"unfamiliar": batch.is_unfamiliar[found.index]}))
    from farmetric.distillation.fitting.student import can_distil
    from farmetric.estimators.questions.fast import student_of

    model = space.model
    # One column's contribution is the whole answer, and needs no sampling.
    is_fast = len(batch.cells) > MANY_ROWS and batch.cells.shape[1] > 1 and can_distil(model)
    student = student_of(model, None, space.effort) if is_fast else None
    why = explain_rows(
        model, batch.cells, model.target.positive_label(), None, space.effort, student=student
    ).data
    reasons = reasons_as_written(why.reasons()).filter(regex=r"^(reason|value|points)_")
    answers = batch.predictions.frame().assign(
        unfamiliar=batch.is_unfamiliar, unfamiliar_column=batch.predictions.far_columns
    )
    return append_columns(batch.cells.index.to_frame(index=False), append_columns(answers, reasons))


def _read_rows(
    space: Workspace, path: Path, reading: ReadOptions
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Read a file as `predict` does, and return the needed columns, the others and the notes."""
    file = files.NewRowsFile(table=str(path), reading=files.ReadOptions(**reading.model_dump()))
    # An adapter's rows are recognised by their carried columns alone.
    rows = NewRows(space.saved, file, Listener(), with_stored=isinstance(space.record, Adapter))
    frames = []
    for frame in rows.chunks():
        frames.append(frame)
        if sum(map(len, frames)) > MOST_ROWS:
            raise InputError(
                f"The explorer takes up to {MOST_ROWS:,} new rows. "
                "For more, run `farmetric predict`."
            )
    whole = pd.concat(frames)
    return whole[rows.needed], whole.drop(columns=rows.needed), rows.notes


def _batch(space: Workspace) -> UploadedRows:
    if space.batch is None:
        raise InputError("Choose a file of new rows first.")
    return space.batch


def _are_far(space: Workspace, points: Array, pool: ThreadPool) -> Array:
    """For a model without held-out distances, beside the stored rows' to each other."""
    index = space.row_store.index
    own = np.arange(len(index.points))[sample_rows(len(index.points), 2000)]
    count = min(NOVELTY_NEIGHBOURS, max(len(own) - 1, 1))
    usual = index.nearest(index.points[own], count, pool, own)[0].mean(axis=1)
    limit = np.quantile(usual, UNFAMILIAR_NOVELTY, method="higher") + 1e-4
    return np.asarray(index.nearest(points, count, pool)[0].mean(axis=1) > limit)
