"""More stored rows for a fitted model, with nothing learned again."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from farmetric.arrays import Array
from farmetric.errors import InputError
from farmetric.model.catalogue import more_carried, more_ids
from farmetric.model.fitted import Blend, Model
from farmetric.model.labels import match_labels
from farmetric.model.targets import Classes, Numbers
from farmetric.model.vote import Vote
from farmetric.notes import warn, with_notes
from farmetric.search.threads import Threads
from farmetric.tables import Table
from farmetric.tables.cells import spell
from farmetric.wording import counted, quoted

# A new target this many times the stored targets' range beyond them is a slip, such as 9999999.
_WILD = 3.0


@with_notes
def with_rows(
    model: Model, table: Table, y: Any, ids: pd.Index, carry: Any, pool: Threads
) -> Model:
    """For a regressor, ``y`` holds finite numbers."""
    old, points = model.target, model.embed(table, pool)
    target = (
        _more_numbers(old, y) if isinstance(old, Numbers) else _more_classes(old, y, table.n_rows)
    )
    predictor = model.predictor
    if isinstance(predictor, Vote):
        assert isinstance(target, Classes)
        predictor = replace(predictor, class_weights=target.class_weights)
    else:
        predictor = _more_voters(predictor, table, target)
    return replace(
        model,
        points=np.vstack([model.points, points]),
        rows=model.rows.extended(model.kept_columns(table)[1]),
        ids=more_ids(model.ids, len(model.points), ids),
        target=target,
        predictor=predictor,
        carried=more_carried(model.carried, table, carry),
    ).profiled()


def _more_voters(blend: Blend, table: Table, target: Classes | Numbers) -> Blend:
    n_old, is_adjusted = len(blend.stored_effects), blend.stored_effects.shape[1] > 0
    effects = blend.effects.expected(table) if is_adjusted else np.empty((table.n_rows, 0))
    # Among equally near rows the first voters win, so the new ones are dealt in among the old.
    rng, new = np.random.default_rng(0), n_old + np.flatnonzero(target.weights[n_old:])
    places = rng.integers(len(blend.voters) + 1, size=len(new))
    return replace(
        blend,
        stored_effects=np.vstack([blend.stored_effects, effects]),
        voters=np.insert(blend.voters, places, new),
    )


def _more_classes(target: Classes, y: Any, n_rows: int) -> Classes:
    """New labels take the type of the old ones, so that all can be sorted."""
    known, codes = match_labels(target.labels, y, n_rows)
    old, new = target.labels, known[len(target.labels) :].tolist()
    if not new:
        return target.extended(old, codes)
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
    return target.extended(labels, codes)


def _more_numbers(target: Numbers, values: Array) -> Numbers:
    reach = _WILD * (target.high - target.low)
    is_wild = (values < target.low - reach) | (values > target.high + reach)
    if is_wild.any():
        warn(
            f"The target is far out in {counted(int(is_wild.sum()), 'new row')}, such as "
            f"{values[is_wild][0]:,.6g} where the stored ones run from {target.low:,.6g} to "
            f"{target.high:,.6g}. Such rows are stored, but sway no prediction."
        )
    return target.extended(values, is_wild)
