"""Learn the parts again from a model's stored rows, under its own columns and metric."""

from dataclasses import replace

import numpy as np

from farmetric.effort import current_effort
from farmetric.model.fitted import Model
from farmetric.model.surprise import are_far_worse, new_levels
from farmetric.model.targets import Numbers
from farmetric.search.threads import Threads
from farmetric.tables import Encoding
from farmetric.tables.categories import OneHot
from farmetric.tables.encoders import CategoryEncoder
from farmetric.training.options import Options
from farmetric.training.sampling import Sampler, standing_for_all
from farmetric.training.study import Study, make_folds
from farmetric.training.table import refitted
from farmetric.training.validation import validate

# Enough for the stack and the ranges, in one fold of most tables.
_HELD_OUT_ROWS = 1000


def relearn(model: Model, n_old: int, pool: Threads, trees: bool) -> tuple[Model, bool]:
    """The model, and whether it still misses the rows after the first ``n_old`` by far more."""
    assert model.levels is not None
    assert model.dependence is not None
    encoding, levels = _with_levels(model, model.levels)
    effort, rng = replace(current_effort(), held_out_rows=_HELD_OUT_ROWS), np.random.default_rng(0)
    target, active = model.target, np.flatnonzero(model.target.weights)
    rows = np.intersect1d(
        Sampler.of(target, 0).sample(target.weights, effort.training_rows), active
    )
    twins = model.ensemble.twins
    folds = make_folds(
        standing_for_all(target, rows), rows, None, model.dependence, None, rng, effort
    )
    counts = np.ones(len(model.points), np.intp) if twins is None else twins.counts
    schema, table = model.columns.schema, model.rows.table()
    study = Study(table, schema, levels, target, rows, folds, 0, effort, model.dependence, counts)
    options = Options(lambda *_: None, pool, n_jobs=pool.count, trees=trees)
    validation = validate(study, encoding, options, model)
    ensemble, out_of_fold = refitted(study, validation, model.metric, options)[:2]
    losses = validation.truth.losses(np.concatenate(validation.predictions))
    is_added = rows[validation.held_out] >= n_old
    if not isinstance(target, Numbers):
        # A new class may just be harder to tell than the others.
        is_added &= np.isin(validation.truth.values, target.values[:n_old])
    is_surprised = are_far_worse(losses[rows[validation.held_out] < n_old], losses[is_added])
    columns = replace(model.columns, encoding=encoding)
    levels = validation.examples.levels
    return replace(
        model, columns=columns, levels=levels, ensemble=ensemble, out_of_fold=out_of_fold
    ), is_surprised


def _with_levels(model: Model, levels: Encoding) -> tuple[Encoding, Encoding]:
    """Both encodings, with the new categories as levels to which the metric stays neutral."""
    encoding, more = model.columns.encoding, new_levels(model)
    known: dict[int, OneHot] = {
        each.one_hot.source: each.one_hot.with_neutral(more.get(each.one_hot.source, []))
        for each in encoding.encoders
        if isinstance(each, CategoryEncoder)
    }

    def extended(old: Encoding) -> Encoding:
        encoders = (
            replace(x, one_hot=known[x.one_hot.source]) if isinstance(x, CategoryEncoder) else x
            for x in old.encoders
        )
        return replace(old, encoders=tuple(encoders))

    return extended(encoding), extended(levels)
