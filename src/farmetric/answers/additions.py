"""More stored rows for a fitted model, with nothing learned again."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from farmetric.arrays import Array
from farmetric.errors import InputError
from farmetric.model.catalogue import more_carried, more_ids
from farmetric.model.fitted import Model
from farmetric.model.labels import match_labels
from farmetric.model.surprise import ENOUGH
from farmetric.model.targets import Classes, Numbers
from farmetric.notes import warn, with_notes
from farmetric.search.threads import Threads
from farmetric.tables import Table
from farmetric.tables.cells import spell
from farmetric.wording import counted, quoted

# A new target this many times the stored targets' range beyond them is a slip, such as 9999999.
_OUTLIER_RANGES = 3.0


@with_notes
def with_rows(
    model: Model,
    table: Table,
    y: Any,
    weights: Array | None,
    ids: pd.Index,
    carry: Any,
    pool: Threads,
) -> Model:
    """For a regressor, ``y`` holds finite numbers. The ``weights`` are as the fit's were given."""
    old = model.target
    if weights is not None:
        weights = weights / (model.log.mean_weight or weights[weights > 0].mean())
    target = (
        _more_numbers(old, y, weights)
        if isinstance(old, Numbers)
        else _more_classes(old, y, table.n_rows, weights)
    )
    ensemble, points = model.ensemble, [model.points]
    for _, rows in model.encode_blocks(table):
        ensemble = ensemble.extended(rows, target)
        points.append(model.metric.transform(rows.inputs, dtype=np.float32, pool=pool))
    return replace(
        model,
        points=np.vstack(points),
        rows=model.rows.extended(model.kept_columns(table)),
        ids=more_ids(model.ids, len(model.points), ids),
        target=target,
        eligible=_more_eligible(model.eligible, target.weights, len(model.points)),
        ensemble=ensemble,
        dependence=model.dependence and model.dependence.extended(table.n_rows),
        carried=more_carried(model.carried, table, carry),
    ).profiled()


def _more_eligible(eligible: Array, weights: Array, n_old: int) -> Array:
    """Among equally near rows the first win, so in a shuffled order the new ones are dealt in."""
    new = n_old + np.flatnonzero(weights[n_old:])
    if (np.diff(eligible) > 0).all():
        return np.append(eligible, new)
    places = np.random.default_rng(0).integers(len(eligible) + 1, size=len(new))
    return np.insert(eligible, places, new)


def _more_classes(target: Classes, y: Any, n_rows: int, weights: Array | None) -> Classes:
    """New labels take the type of the old ones, so that all can be sorted."""
    known, codes = match_labels(target.labels, y, n_rows)
    old, new = target.labels, known[len(target.labels) :].tolist()
    if not new:
        return target.extended(old, codes, weights)
    labels: Array | None
    if isinstance(old[0], str):
        texts = [label if isinstance(label, str) else spell(label) for label in new]
        labels = np.array([*old, *texts], object if old.dtype == object else str)
    elif old.dtype.kind in "iuf":
        numbers = pd.to_numeric(pd.Series(new), errors="coerce").to_numpy()
        labels = np.r_[old, numbers] if np.isfinite(numbers).all() else None
        labels = None if old.dtype.kind != "f" and np.any(numbers % 1) else labels
    else:
        labels = known.to_numpy() if all(type(x) is type(known[0]) for x in new) else None
    if labels is None or len(set(labels.tolist())) < len(labels):
        raise InputError(
            f"The labels {quoted(new)} are not of the type of the model's classes, such as "
            f"{quoted(old[:2])}. Correct them, or fit again on all the rows."
        )
    return target.extended(labels, codes, weights)


def _more_numbers(target: Numbers, values: Array, weights: Array | None) -> Numbers:
    reach = _OUTLIER_RANGES * (target.high - target.low)
    is_outlier = (values < target.low - reach) | (values > target.high + reach)
    # So many far values are a kind of row, and no slips.
    is_outlier &= is_outlier.sum() < ENOUGH
    if is_outlier.any():
        warn(
            f"The target is far out in {counted(int(is_outlier.sum()), 'new row')}, such as "
            f"{values[is_outlier][0]:,.6g} where the stored ones run from {target.low:,.6g} to "
            f"{target.high:,.6g}. Such rows are stored, but sway no prediction."
        )
    return target.extended(values, is_outlier, weights)
