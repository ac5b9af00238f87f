"""Show an uploaded file of new rows on the map and in a list, and write their predictions."""

from pathlib import Path

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, message_of
from farmetric._core.notes import with_notes
from farmetric._core.wording import format_count
from farmetric.apps.explorer.bodies import LayoutChoice, NewRowsChoice, ReadOptions, Settings
from farmetric.apps.explorer.paging import Json, PagedTable, TableColumn
from farmetric.apps.explorer.screens.map import as_coordinates
from farmetric.apps.explorer.session import Session, new_key
from farmetric.apps.explorer.table_columns import cell_columns, id_column, prediction_columns
from farmetric.apps.explorer.workspace import UploadedRows, Workspace
from farmetric.data.files import read_chunks
from farmetric.data.tables import as_table
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.threads import ThreadPool, threads
from farmetric.predictor.capabilities import StoresTable
from farmetric.predictor.query import NOVELTY_NEIGHBOURS
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.explain.explanation import explain_rows
from farmetric.questions.output_formats import append_columns, reasons_as_written
from farmetric.questions.predictions import UNFAMILIAR_NOVELTY, predict
from farmetric.questions.similar.as_stored import as_stored
from farmetric.questions.similar.lookup import Lookup
from farmetric.workflows.job import Listener
from farmetric.workflows.reading import files
from farmetric.workflows.reading.new_rows import NewRows


def read(workspace: Workspace, body: NewRowsChoice, session: Session) -> Json:
    """Read and predict an upload, and return the key of its rows. Any earlier rows stay."""
    path = session.file(body.file)
    reading = body.reading
    record = workspace.record
    contents = with_notes(_read_file)(workspace, path, reading)
    cells, other_cells, file_notes = contents.data

    with threads(None) as pool:
        embedded = with_notes(record.embed)(as_table(cells), pool)
        if workspace.predicts:
            predictions = predict(workspace.model, cells, pool, COVERAGE, novelty=True).data
            is_unfamiliar = predictions.is_unfamiliar
        else:
            predictions = None
            is_unfamiliar = _are_far_from_stored_rows(workspace, embedded.data, pool)

    if isinstance(record, StoresTable):
        table = record.with_default_time(as_table(cells))
        cells = as_stored(record, table).set_axis(cells.index)
        readable_cells = cells[[name for name in workspace.cells if name in cells]]
    else:
        # An adapter reads only an embedding, which says nothing to a person.
        readable_cells = other_cells

    warnings = [message_of(warning) for warning in contents.notes + embedded.notes]
    key = new_key()
    workspace.uploaded_rows[key] = UploadedRows(
        file=body.file,
        path=path,
        reading=reading,
        cells=cells,
        readable_cells=readable_cells,
        points=embedded.data,
        predictions=predictions,
        is_unfamiliar=is_unfamiliar,
        notes=list(dict.fromkeys(file_notes + warnings)),
    )
    return {"key": key}


def listed(workspace: Workspace, body: Settings, *, n_inputs: int = 4) -> Json:
    """Return a table of all the new rows, with those likeliest of any positive class first."""
    uploaded = workspace.new_rows(body.new_rows)
    n_rows = len(uploaded.cells)
    predictions = uploaded.predictions
    positive = workspace.positive_class
    rows = np.arange(n_rows)
    if predictions is not None and positive is not None:
        rows = np.argsort(-predictions.values[:, positive], kind="stable")

    columns = [id_column(uploaded.cells.index[rows])]
    if predictions is not None:
        columns += prediction_columns(workspace, predictions, rows, body.cutoff)
    is_unfamiliar = uploaded.is_unfamiliar[rows]
    columns.append(TableColumn("unfamiliar", is_unfamiliar.astype(int), _unfamiliar_or_blank))
    columns += cell_columns(uploaded.readable_cells.iloc[rows, :n_inputs])

    n_unfamiliar = int(uploaded.is_unfamiliar.sum())
    familiarity = (
        f"Unlike the training rows: {n_unfamiliar:,}, or {n_unfamiliar / n_rows:.1%}. "
        f"About {1 - UNFAMILIAR_NOVELTY:.0%} is usual."
    )
    return {
        "title": f"{format_count(n_rows, 'row')} from {uploaded.path.name}",
        "familiarity": familiarity,
        "file": uploaded.file,
        "name": uploaded.path.name,
        "reading": uploaded.reading.model_dump(exclude_none=True),
        "notes": uploaded.notes,
        "table": PagedTable(columns, rows),
    }


def places(workspace: Workspace, body: LayoutChoice) -> Json:
    """Return the new rows' coordinates on the map, and which of them are unfamiliar."""
    uploaded = workspace.new_rows(body.new_rows)
    row_places = workspace.layout(body.quick).place(uploaded.points)
    return as_coordinates(row_places) | {"unfamiliar": uploaded.is_unfamiliar}


def results_file(workspace: Workspace, body: Settings, *, n_neighbours: int = 5) -> pd.DataFrame:
    """Return the file as it was written, with each row's prediction and reasons.

    Without a predictor, a row is repeated for each of its neighbours.
    """
    uploaded = workspace.new_rows(body.new_rows)
    reading = uploaded.reading.model_dump()
    # With the training names, the header and the first row are found as they were for predicting.
    kinds = dict.fromkeys(workspace.saved.facts.get("columns") or workspace.saved.kinds, "category")
    chunks = read_chunks(uploaded.path, keeps_text=True, kinds=kinds, **reading)
    written = pd.concat(chunks, ignore_index=True)
    written.attrs = {}
    if uploaded.predictions is None:
        with threads(None) as pool:
            answers = Lookup.of(workspace.record).of_new(uploaded.cells, n_neighbours, pool).data
        written = written.iloc[answers.index]
        answers = answers.drop(columns="query").add_prefix("nearest_")
        answers = answers.assign(unfamiliar=uploaded.is_unfamiliar[answers.index])
        answers = answers.reset_index(drop=True)
    else:
        answers = workspace.output_frame(uploaded.predictions, body.cutoff).assign(
            unfamiliar=uploaded.is_unfamiliar, unfamiliar_column=uploaded.predictions.far_columns
        )
        answers = append_columns(answers, _reason_columns(workspace, uploaded.cells))
    # The answers keep their names, as in every other output.
    joined = append_columns(answers, written)
    return joined[[*joined.columns[answers.shape[1] :], *answers.columns]]


def _reason_columns(workspace: Workspace, cells: pd.DataFrame) -> pd.DataFrame:
    """Return the rows' main reasons, as `explain --fast` gives them for any number of rows."""
    from farmetric.distillation.fitting.student import can_distil
    from farmetric.estimators.questions.fast import student_of

    model = workspace.model
    # A single column's contribution is the whole answer, and needs no trees.
    uses_trees = cells.shape[1] > 1 and can_distil(model)
    student = student_of(model, None, workspace.effort) if uses_trees else None
    label = model.target.positive_label()
    explanation = explain_rows(model, cells, label, None, workspace.effort, student=student).data
    return reasons_as_written(explanation.reasons()).filter(regex=r"^(reason|value|points)_")


def _read_file(
    workspace: Workspace, path: Path, reading: ReadOptions, *, max_rows: int = 100_000
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Read a file as `predict` does, and return the needed columns, the others and the notes."""
    file = files.NewRowsFile(table=str(path), reading=files.ReadOptions(**reading.model_dump()))
    # A person can recognise an adapter's rows only by their carried columns.
    rows = NewRows(workspace.saved, file, Listener(), with_stored=not workspace.has_columns)
    chunks = []
    n_rows = 0
    for chunk in rows.chunks():
        chunks.append(chunk)
        n_rows += len(chunk)
        if n_rows > max_rows:
            raise InputError(
                f"The explorer takes up to {max_rows:,} new rows. "
                "For more, run `farmetric predict`."
            )
    frame = pd.concat(chunks)
    return frame[rows.needed], frame.drop(columns=rows.needed), rows.notes


def _are_far_from_stored_rows(
    workspace: Workspace, points: Array, pool: ThreadPool, *, n_sampled: int = 2000
) -> Array:
    """Return a mask of the unfamiliar points, for a model that has no held-out distances.

    A point's mean distance to its neighbours is compared with that of ``n_sampled`` stored rows.
    """
    index = workspace.row_store.index
    n_stored = len(index.points)
    sample = np.arange(n_stored)[sample_rows(n_stored, n_sampled)]
    n_neighbours = min(NOVELTY_NEIGHBOURS, max(len(sample) - 1, 1))
    usual_distances, _ = index.nearest(index.points[sample], n_neighbours, pool, exclude=sample)
    limit = np.quantile(usual_distances.mean(axis=1), UNFAMILIAR_NOVELTY, method="higher") + 1e-4
    distances, _ = index.nearest(points, n_neighbours, pool)
    return np.asarray(distances.mean(axis=1) > limit)


def _unfamiliar_or_blank(flag: int) -> str:
    return "unfamiliar" if flag else ""
