"""The steps of a fit to a raw table, from its study to the fitted record.

The saved metric is the mean of those that were validated, and is never learned again. The other
parts are refitted on all the rows, at the folds' penalties or for the folds' number of rounds.
"""

from dataclasses import astuple, replace
from functools import partial

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.notes import warn
from farmetric.data.tables import store_rows
from farmetric.data.tables.encoded import Encoded
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import Threads
from farmetric.predictor.columns.directions import find_directions
from farmetric.predictor.columns.drift import find_constants
from farmetric.predictor.columns.record import Columns, encoded_blocks
from farmetric.predictor.duplicates import SAME_PLACE
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.fitting.caveats import warn_if_miscalibrated
from farmetric.predictor.fitting.cross_validation import Validation, validate
from farmetric.predictor.fitting.duplicates import fit_twins
from farmetric.predictor.fitting.importance import column_path, importances
from farmetric.predictor.fitting.neighbours.metrics import as_metric, summed, triplet_metric
from farmetric.predictor.fitting.options import Options
from farmetric.predictor.fitting.ranges import with_ranges
from farmetric.predictor.fitting.rows.training_set import Study, metric_rows
from farmetric.predictor.fitting.selection.correlated import stand_ins
from farmetric.predictor.fitting.selection.select import Screen, Screening
from farmetric.predictor.fitting.shifts.calibration import with_shifts
from farmetric.predictor.fitting.shifts.columns import ShiftColumns, find_shift_columns
from farmetric.predictor.fitting.trend import fit_trend
from farmetric.predictor.model import Model
from farmetric.predictor.parts.base import Part
from farmetric.predictor.parts.effects.fit import fit_effects
from farmetric.predictor.parts.neighbours.kriging import Kernel
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.parts.trend import Trend
from farmetric.predictor.provenance import OutOfFold
from farmetric.predictor.query import Neighbourhood
from farmetric.predictor.targets import Numbers
from farmetric.search.index import Index

# Among 100 shuffled columns, one try missed two of churn's and cost 30% of its log loss.
_TRIES = 3
# Rows of each fold on which its scale is compared with the finished model's.
_PROBES = 500


def train(study: Study, options: Options) -> Model:
    """Fit a classifier or a regressor to a training set. The caller adds the rows' ids."""
    if options.selects_columns:
        validation = _validate_selected(study, options)
    else:
        options.advance("learning", 1)
        encoding = study.encoding(options.encoding, len(study.plain.sources))
        validation = validate(study, encoding, options)
    columns = describe(study, validation, options)
    options.advance("storing the rows", 1)
    metric = mean_metric(validation)
    ensemble, out_of_fold, points = refitted(study, validation, metric, options)
    stored = slice(0, study.table.n_rows) if study.stored is None else study.stored
    n_rows = None if study.stored is None else study.table.n_rows
    model = Model(
        columns=columns,
        levels=validation.examples.levels,
        metric=metric,
        points=points,
        rows=store_rows(study.table.take(stored), validation.encoding.sources),
        ids=None,
        target=study.stored_target,
        eligible=np.random.default_rng(0).permutation(np.flatnonzero(study.stored_target.weights)),
        ensemble=ensemble,
        log=replace(validation.log, n_rows=n_rows if study.whole is None else study.whole.n_rows),
        out_of_fold=out_of_fold,
        dependence=study.dependence.take(np.arange(study.table.n_rows)[stored]),
    ).profiled()
    return replace(model, usual_distances=_usual_distances(model, study, validation, options.pool))


def _validate_selected(study: Study, options: Options) -> Validation:
    """Test the columns, and cross-validate the parts on those that pass."""
    options.advance("choosing columns", 0)
    verdict = Screen.of(study).verdict(study.seed, tries=_TRIES)
    count = int(verdict.passed.sum())
    if not isinstance(options.weight_alpha, str):
        count = _worth_their_penalty(study, options)
    elif not count:
        warn(
            "No column says more about the target than shuffled columns do, so only the strongest "
            "is kept. The columns may say nothing about it, or the rows may be too few to tell."
        )
    count = min(max(count, 1), options.max_features or len(verdict.passed))
    options.advance("learning", 1)
    return validate_best(study, verdict, count, options)


def mean_metric(validation: Validation) -> Metric:
    embeddings = [each.embedding for each in validation.models]
    return as_metric(summed(embeddings).scaled(len(embeddings) ** -0.5), validation.examples.rows)


def validate_best(study: Study, verdict: Screening, count: int, options: Options) -> Validation:
    """With the best ``count`` columns. If more passed, a fit to all of those ranks them."""
    best = verdict.ranked()[: max(count, verdict.passed.sum())]
    kept = np.sort(study.plain.sources[best])
    encoding = study.encoding(options.encoding, len(kept))
    if len(kept) > count:
        short = study if study.whole is None else replace(study, whole=None)
        quiet = replace(options, advance=lambda *_: options.advance("narrowing the columns", 0))
        shares, _ = importances(study, validate(short, encoding.keep(kept), quiet), options.pool)
        kept = np.sort(kept[np.argsort(-shares, kind="stable")[:count]])
    return validate(study, encoding.keep(kept), options)


def describe(study: Study, validation: Validation, options: Options) -> Columns:
    options.advance("weighing columns", 1)
    encoding, (shares, errors) = validation.encoding, importances(study, validation, options.pool)
    masks, scores = column_path(validation, shares, options.pool)

    def spread_out(values: Array) -> Array:
        full = np.zeros((*values.shape[:-1], encoding.n_columns))
        full[..., encoding.sources] = values
        return full

    path = {
        "score": scores,
        "n_features": masks.sum(axis=1).astype(float),
        "importances": spread_out(masks * shares / (masks @ shares)[:, None]),
        "chosen": masks.all(axis=1),
        "weight_alpha": np.full(len(scores), validation.log.weight_alpha or 0.0),
    }
    kept, kinds = encoding.sources, [study.schema.kinds[i] for i in encoding.sources]
    directions = find_directions(
        study.sample.select(kept),
        kept,
        kinds,
        shares,
        study.sample_target,
        dict(study.schema.special),
    )
    twins = stand_ins(study.sample, study.plain, kept[np.argsort(-shares, kind="stable")])
    shares, errors = spread_out(shares), spread_out(errors)
    constants = find_constants(study.table, study.schema)
    return Columns(study.schema, encoding, shares, errors, twins, directions, path, constants)


def _worth_their_penalty(study: Study, options: Options) -> int:
    """How many columns the triplets keep at the caller's ``weight_alpha``."""
    if not options.weight_alpha:
        return len(study.plain.sources)
    target, groups = study.sample_target, study.plain.groups
    rows = metric_rows(target, np.arange(len(study.rows)), study.effort.metric_rows, study.seed)
    inputs = study.plain.transform(study.sample.take(rows), quiet=True)
    recipe = options.recipe(True)
    metric, _ = triplet_metric(inputs, groups, target.take(rows), recipe, study.seed, options.pool)
    return len(np.unique(groups[metric.stretches > 0]))


def refitted(
    study: Study, validation: Validation, metric: Metric, options: Options
) -> tuple[Ensemble, OutOfFold | None, Array]:
    """The parts for the stored rows, the folds' predictions of those, and their points."""
    examples, encoding, target = validation.examples, validation.encoding, study.stored_target
    table = study.table if study.stored is None else study.table.take(study.stored)
    columns = find_shift_columns(study, validation, options.pool)
    ensemble = _stacked(study, validation, columns, options.pool)
    ensemble = with_shifts(study, validation, ensemble, metric, columns.subjects, options)
    points = []
    for cut in encoded_blocks(table, encoding, metric):
        if study.sample is table:
            rows = examples.rows.take(cut)
        else:
            rows = Encoded.of(table.take(cut), encoding, examples.levels)
        points.append(metric.transform(rows.inputs, dtype=np.float32, pool=options.pool))
        ensemble = ensemble.extended(rows, target)

    # With a splitter a row can be held out twice, and keeps its first prediction.
    held_out, first = np.unique(study.rows[validation.held_out], return_index=True)
    predictions = target.in_own_order(np.concatenate(validation.predictions)[first])
    twins = fit_twins(study, validation, options.pool)
    if study.stored is not None:
        counts = study.counts[study.stored].clip(0, table.n_rows)
        ensemble, twins = (
            ensemble.only(np.arange(table.n_rows)),
            twins and replace(twins, counts=counts),
        )
    is_stored, places = _among_stored(study, held_out)
    out_of_fold = OutOfFold(places, predictions[is_stored]) if len(places) else None
    return replace(ensemble, twins=twins), out_of_fold, np.vstack(points)


def _among_stored(study: Study, rows: Array) -> tuple[Array, Array]:
    """A mask of those rows of the table that are stored, and their places there."""
    if study.stored is None:
        return np.ones(len(rows), bool), rows
    mask = np.isin(rows, study.stored)
    return mask, study.stored.searchsorted(rows[mask])


def _stacked(
    study: Study, validation: Validation, columns: ShiftColumns, pool: Threads
) -> Ensemble:
    """From all the examples, and with no stored rows yet. A learner of no weight is left out."""
    examples, models, stack = validation.examples, validation.models, validation.stack
    earlier, rows = [each.effects for each in models], np.arange(len(examples.rows))
    fit = partial(fit_effects, validation.basis, examples.target, rows, earlier[0].effects.link)
    effects = fit(examples.effort, earlier).effects
    neighbours = Neighbours.without_rows(Kernel(*astuple(models[0].neighbours.kernel)), effects)
    parts: list[Part] = [effects]
    weights = list(stack.weights[:2])
    learned = [each.learned for each in models]
    for kind, own in zip(zip(*learned, strict=True), stack.weights[2:], strict=False):
        if own.any():
            finished = validation.finished.get(type(kind[0]))
            parts.append(finished or kind[0].refit(examples, kind, pool))
            weights.append(own)
    evidence = validation.evidence
    if examples.clock is not None:
        parts.append(fit_trend(examples, effects, examples.clock, rows))
        weights.append(stack.weights[-1])
    elif columns.time is not None:
        # Shuffled folds give it no weight. The shift of later rows will.
        parts.append(fit_trend(examples, effects, columns.time, rows))
        weights.append(np.zeros(1))
        stack = replace(stack, weights=(*stack.weights, weights[-1]))
        evidence = [*evidence, Trend.within_training(evidence[0])]
    if isinstance(study.target, Numbers):
        with_trend = replace(validation, stack=stack, evidence=evidence)
        stack, spread = with_ranges(study, with_trend, columns.subjects)
        parts.append(spread)
        weights.append(stack.weights[-1])
    else:
        warn_if_miscalibrated(study, validation)
    stack = replace(stack, weights=tuple(weights)).weighted(study.target)
    return Ensemble(neighbours, tuple(parts), stack)


def _usual_distances(model: Model, study: Study, validation: Validation, pool: Threads) -> Array:
    """Those of the held-out rows to their nearest few, in the finished model's scale.

    It has another metric than each fold, and may store other rows. How much nearer or farther that
    puts neighbours is measured on each fold's own training rows.
    """
    ours, theirs, distances, count = 0.0, 0.0, [], _PROBES // len(validation.models) or 1
    # So few searches would not repay an index.
    final = Neighbourhood(model.metric, Index(model.points, model.eligible), model.target)
    if study.has_counts:
        # A new case has the values of stored rows as often as an old one does.
        cases = _among_stored(study, study.rows[validation.held_out[:_PROBES]])[1]
        if len(cases):
            return np.sort(final.mean_distances(model.points[cases], model.n_neighbors, pool))
    for each in validation.models:
        is_stored, own = _among_stored(study, study.rows[each.fold.train])
        probes = sample_rows(len(own), count)
        rows, own, stored = each.fold.train[is_stored][probes], own[probes], each.stored
        both = np.append(rows, each.fold.held_out)
        found = stored.mean_distances(stored.index.points[both], model.n_neighbors, pool, both)
        if len(rows):
            theirs += found[: len(rows)].mean()
            ours += final.mean_distances(model.points[own], model.n_neighbors, pool, own).mean()
        distances.append(found[len(rows) :])
    return np.sort(np.concatenate(distances) * (ours / theirs if theirs > SAME_PLACE else 1))
