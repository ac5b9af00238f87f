"""Apply an edit to the rows that a record stores, and leave what it has learned as it is."""

from dataclasses import replace
from functools import singledispatch
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.notes import warn
from farmetric.data.row_store import RowStore, store_ids
from farmetric.embeddings.model import Adapter
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.capabilities import StoresRows
from farmetric.predictor.model import Model
from farmetric.questions.editing.labelled_rows import LabelledRows, ids_to_store, known_labels
from farmetric.questions.editing.plan import Edit, caveats_without_refit, why_no_refit
from farmetric.table_metric.model import TableMetric

Record = TypeVar("Record", bound=StoresRows)


def store_only(
    record: Record, edit: Edit, pool: ThreadPool, was_refit_wanted: bool = False
) -> Record:
    """Apply an edit to the stored rows alone. If a refit was wanted, warn of what remains."""
    edited: Record = _apply(record, edit, pool)
    caveats = caveats_without_refit(record, edit)
    if was_refit_wanted and caveats:
        warn(
            f"The model cannot be refitted, since {why_no_refit(record, edit)}. {caveats} To fix "
            "that, fit it again."
        )
    return edited


@singledispatch
def _apply(record: StoresRows, edit: Edit, pool: ThreadPool) -> Any:
    """Return the edited record. Each kind of record registers its own function below."""
    raise NotImplementedError(f"The rows of a {type(record).__name__} cannot be edited.")


@_apply.register
def _apply_to_adapter(adapter: Adapter, edit: Edit, pool: ThreadPool) -> Adapter:
    rows = edit.rows
    row_store = None
    raw_rows = None
    if len(rows):
        raw_rows = rows.raw_rows
        [points] = rows.cells.arrays
        ids = store_ids(ids_to_store(adapter, rows))
        row_store = RowStore(points, ids, rows.labels, None, rows.carried)
    next_number = rows.arguments.next_number
    return replace(adapter, row_store=row_store, next_number=next_number, raw_rows=raw_rows)


@_apply.register
def _apply_to_metric(metric: TableMetric, edit: Edit, pool: ThreadPool) -> TableMetric:
    points = np.delete(metric.points, edit.removed, axis=0)
    added = edit.added_rows
    if len(added):
        points = np.vstack([points, metric.embed(added.cells.table(), pool, quiet=True)])
    target = metric.target
    held_out = metric.held_out
    if target is not None:
        if added.labels is not None and added.has_label.any():
            target = target.with_added(known_labels(added), None)
        removed = np.flatnonzero(np.isin(metric.labelled_rows, edit.removed))
        remaining, new_positions = _renumber(len(target.values), removed)
        target = target.after_removal(remaining)
        held_out = _held_out_after_removal(held_out, "points", new_positions)
    metric = replace(metric, target=target, held_out=held_out)
    return with_stored_rows(metric, edit.rows, ids_to_store(metric, edit.rows), points)


def with_stored_rows(
    metric: TableMetric, rows: LabelledRows, ids: pd.Index, points: Array
) -> TableMetric:
    """Return the metric with these rows. Its target must already hold the labelled ones'."""
    is_complete = metric.target is None or rows.has_label.all()
    return replace(
        metric,
        points=points,
        rows=rows.cells,
        ids=store_ids(ids),
        carried=rows.carried,
        arguments=rows.arguments,
        unlabelled=None if is_complete else np.flatnonzero(~rows.has_label),
    )


@_apply.register
def _apply_to_model(model: Model, edit: Edit, pool: ThreadPool) -> Model:
    edited = _with_added(model, edit, pool) if edit.n_added else model
    if len(edit.removed):
        edited = _without_removed(edited, edit.removed)
    return replace(
        edited,
        rows=edit.rows.cells,
        ids=store_ids(ids_to_store(model, edit.rows)),
        carried=edit.rows.carried,
        log=replace(model.log, arguments=edit.rows.arguments),
    ).with_profile()


def _with_added(model: Model, edit: Edit, pool: ThreadPool) -> Model:
    """Extend the arrays that a prediction reads with the added rows."""
    added = edit.added_rows
    assert added.labels is not None
    target = model.target.with_added(added.labels, _added_weights(model, edit))
    ensemble = model.ensemble
    points = [model.points]
    for _, rows in model.encode_blocks(added.cells.table(), quiet=True):
        ensemble = ensemble.extended(rows, target)
        points.append(model.metric.transform(rows.inputs, dtype=np.float32, pool=pool))
    return replace(
        model,
        points=np.vstack(points),
        target=target,
        eligible=_append_eligible(model.eligible, target.weights, model.n_rows),
        ensemble=ensemble,
        dependence=model.dependence.extended(len(added)),
    )


def _without_removed(model: Model, removed: Array) -> Model:
    """Delete the removed rows from the arrays that a prediction reads."""
    remaining, new_positions = _renumber(model.n_rows, removed)
    eligible = new_positions[model.eligible]
    return replace(
        model,
        points=model.points[remaining],
        target=model.target.after_removal(remaining),
        eligible=eligible[eligible >= 0],
        ensemble=model.ensemble.keeping_rows(remaining),
        out_of_fold=_held_out_after_removal(model.out_of_fold, "predictions", new_positions),
        dependence=model.dependence.take(remaining),
    )


def _added_weights(model: Model, edit: Edit) -> Array | None:
    """Return the added rows' weights on the scale to which the fit brought the stored rows'."""
    given = edit.rows.arguments.weights
    if given is None:
        return None
    of_old_rows = given[: -edit.n_added]
    unit = of_old_rows.mean() if of_old_rows.any() else given.mean()
    return np.asarray(given[-edit.n_added :] / unit * model.target.weights.mean())


def _append_eligible(eligible: Array, weights: Array, n_old: int) -> Array:
    """Add the new rows that have weight to the eligible neighbours.

    Ties in distance go to the first row. So if the order is shuffled, they are spread through it.
    """
    new = n_old + np.flatnonzero(weights[n_old:])
    if (np.diff(eligible) > 0).all():
        return np.append(eligible, new)
    positions = np.random.default_rng(0).integers(len(eligible) + 1, size=len(new))
    return np.insert(eligible, positions, new)


def _renumber(n_rows: int, removed: Array) -> tuple[Array, Array]:
    """Return the positions of the rows that stay, and each old row's new position, or -1."""
    remaining = np.delete(np.arange(n_rows), removed)
    new_positions = np.full(n_rows, -1)
    new_positions[remaining] = np.arange(len(remaining))
    return remaining, new_positions


def _held_out_after_removal(held_out: Any, field: str, new_positions: Array) -> Any:
    """Return an `OutOfFold` or a `HeldOutMap` without the removed rows, or None if none is left.

    ``field`` names its array that has a line for each of its rows.
    """
    if held_out is None:
        return None
    rows = new_positions[held_out.rows]
    stays = rows >= 0
    if not stays.any():
        return None
    return replace(held_out, rows=rows[stays], **{field: getattr(held_out, field)[stays]})
