"""Change the rows that a model stores, and leave what it has learned as it is."""

from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import format_count, quote_list
from farmetric.data.row_store import RowStore, store_ids
from farmetric.embeddings.model import Adapter
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes, Numbers
from farmetric.questions.editing.additions import extended_classes
from farmetric.questions.editing.labelled_rows import LabelledRows, ids_to_store
from farmetric.questions.editing.plan import Edit, what_remains, why_no_refit
from farmetric.table_metric.model import TableMetric

Record = TypeVar("Record", Model, TableMetric, Adapter)

# A new target this many times the stored targets' range beyond them is an outlier, such as 9999999,
# unless there are so many of them that they are a new kind of row.
_OUTLIER_RANGES = 3.0
_MANY_OUTLIERS = 20


def store_only(
    record: Record, edit: Edit, pool: ThreadPool, was_refit_wanted: bool = False
) -> Record:
    """Apply an edit to the stored rows alone. If a refit was wanted, warn of what remains."""
    if isinstance(record, Adapter):
        edited = _edit_adapter(record, edit.rows)
    elif isinstance(record, TableMetric):
        edited = _edit_metric(record, edit)
    else:
        edited = _edit_model(record, edit, pool)
    if was_refit_wanted and (remains := what_remains(record, edit)):
        warn(
            f"The model cannot be refitted, since {why_no_refit(record, edit)}. {remains} To mend "
            "that, fit it again."
        )
    return edited


def _edit_adapter(adapter: Adapter, rows: LabelledRows) -> Adapter:
    row_store = None
    if len(rows):
        [points] = rows.cells.arrays
        ids = store_ids(ids_to_store(adapter, rows))
        row_store = RowStore(points, ids, rows.labels, None, rows.carried)
    return replace(adapter, row_store=row_store, next_number=rows.arguments.next_number)


def _edit_metric(metric: TableMetric, edit: Edit) -> TableMetric:
    kept, places = _kept_rows(len(metric.points), edit.removed)
    return replace(
        metric,
        points=metric.points[kept],
        rows=edit.rows.cells,
        ids=store_ids(ids_to_store(metric, edit.rows)),
        target=metric.target and _take_targets(metric.target, kept),
        held_out=_renumbered(metric.held_out, "points", places),
        carried=edit.rows.carried,
        arguments=edit.rows.arguments,
    )


def _edit_model(model: Model, edit: Edit, pool: ThreadPool) -> Model:
    edited = _with_added(model, edit, pool) if edit.n_added else model
    if len(edit.removed):
        edited = _without_removed(edited, edit.removed)
    return replace(
        edited,
        rows=edit.rows.cells,
        ids=store_ids(ids_to_store(model, edit.rows)),
        carried=edit.rows.carried,
        log=replace(model.log, arguments=edit.rows.arguments),
    ).profiled()


def _with_added(model: Model, edit: Edit, pool: ThreadPool) -> Model:
    """Extend the arrays that a prediction reads with the added rows."""
    added = edit.rows.take(np.arange(len(edit.rows) - edit.n_added, len(edit.rows)))
    assert added.labels is not None
    weights = _target_weights(model, edit)
    if isinstance(model.target, Numbers):
        target: Classes | Numbers = _append_numbers(model.target, added.labels, weights)
    else:
        classes, codes = extended_classes(cast(Classes, model.target), added.labels, len(added))
        target = cast(Classes, model.target).extended(classes, codes, weights)
    ensemble = model.ensemble
    points = [model.points]
    for _, block in model.encode_blocks(added.cells.table(), quiet=True):
        ensemble = ensemble.extended(block, target)
        points.append(model.metric.transform(block.inputs, dtype=np.float32, pool=pool))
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
    kept, places = _kept_rows(model.n_rows, removed)
    eligible = places[model.eligible]
    return replace(
        model,
        points=model.points[kept],
        target=_take_targets(cast(Classes | Numbers, model.target), kept),
        eligible=eligible[eligible >= 0],
        ensemble=model.ensemble.only(kept),
        out_of_fold=_renumbered(model.out_of_fold, "predictions", places),
        dependence=model.dependence.take(kept),
    )


def _target_weights(model: Model, edit: Edit) -> Array | None:
    """Return the added rows' weights on the scale to which the fit brought the stored rows'."""
    given = edit.rows.arguments.weights
    if given is None:
        return None
    remaining = given[: -edit.n_added]
    unit = remaining.mean() if remaining.any() else given.mean()
    return np.asarray(given[-edit.n_added :] / unit * model.target.weights.mean())


def _append_numbers(target: Numbers, values: Array, weights: Array | None) -> Numbers:
    reach = _OUTLIER_RANGES * (target.high - target.low)
    is_outlier = (values < target.low - reach) | (values > target.high + reach)
    is_outlier &= is_outlier.sum() < _MANY_OUTLIERS
    if is_outlier.any():
        warn(
            f"The target is far out in {format_count(int(is_outlier.sum()), 'new row')}, such as "
            f"{values[is_outlier][0]:,.6g} where the stored ones run from {target.low:,.6g} to "
            f"{target.high:,.6g}. Such rows are stored, but sway no prediction."
        )
    return target.extended(values, is_outlier, weights)


def _append_eligible(eligible: Array, weights: Array, n_old: int) -> Array:
    """Ties in distance go to the first row, so new rows are spread through a shuffled order."""
    new = n_old + np.flatnonzero(weights[n_old:])
    if (np.diff(eligible) > 0).all():
        return np.append(eligible, new)
    places = np.random.default_rng(0).integers(len(eligible) + 1, size=len(new))
    return np.insert(eligible, places, new)


def _kept_rows(n_rows: int, removed: Array) -> tuple[Array, Array]:
    """Return the positions of the rows that stay, and each old row's new position, or -1."""
    kept = np.delete(np.arange(n_rows), removed)
    places = np.full(n_rows, -1)
    places[kept] = np.arange(len(kept))
    return kept, places


def _renumbered(held_out: Any, field: str, places: Array) -> Any:
    """Return a record of held-out rows without the removed ones, or None if none is left."""
    if held_out is None or not (stays := places[held_out.rows] >= 0).any():
        return None
    values = {field: getattr(held_out, field)[stays]}
    return replace(held_out, rows=places[held_out.rows[stays]], **values)


def _take_targets(old: Classes | Numbers, kept: Array) -> Classes | Numbers:
    target = (old.settled() if isinstance(old, Classes) else old).take(kept)
    if isinstance(target, Classes) and len(lost := np.setdiff1d(old.values, target.values)):
        raise InputError(
            f"That would leave no row of the class {quote_list(target.labels[lost])}, which the "
            "model would still predict unless it is refitted."
        )
    if len(np.unique(target.values[target.weights > 0])) < 2:
        raise InputError("That would leave rows of only one target. Delete the model instead.")
    return target
