"""The steps of a fit to a raw table, from its study to the fitted record.

The saved metric is the mean of those that were validated, and is never learned again. The other
parts are refitted on all the rows, at the folds' penalties or for the folds' number of rounds.
"""

from dataclasses import replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.notes import warn
from farmetric.data.tables import store_rows
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.columns.directions import find_directions
from farmetric.predictor.columns.drift import find_constants
from farmetric.predictor.columns.record import Columns, encoded_blocks
from farmetric.predictor.duplicates import SAME_PLACE
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.fitting.cross_validation import Validation, validate
from farmetric.predictor.fitting.duplicates import fit_twins
from farmetric.predictor.fitting.importance import column_path, importances
from farmetric.predictor.fitting.options import Options
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.selection.correlated import stand_ins
from farmetric.predictor.fitting.selection.select import Screen, Screening
from farmetric.predictor.fitting.shifts.calibration import with_shifts
from farmetric.predictor.fitting.shifts.columns import ShiftColumns, find_shift_columns
from farmetric.predictor.model import Model
from farmetric.predictor.parts.base import NEIGHBOURS, TREND
from farmetric.predictor.parts.learner import PartFit, fit_in_order
from farmetric.predictor.parts.trend.learner import TrendFit
from farmetric.predictor.parts.trend.part import Trend
from farmetric.predictor.provenance import OutOfFold, TrainingLog
from farmetric.predictor.query import Neighbourhood
from farmetric.search.index import Index

# Among 100 shuffled columns, one try missed two of churn's and cost 30% of its log loss.
_TRIES = 3
# Rows of each fold on which its scale is compared with the finished model's.
_PROBES = 500


def fit_model(training_set: TrainingSet, options: Options) -> Model:
    """Fit a classifier or a regressor to a training set. The caller adds the rows' ids."""
    if training_set.effort.selects_columns:
        validation = _validate_selected(training_set, options)
    else:
        options.advance("learning", 1)
        encoding = training_set.encoding(options.encoding, len(training_set.plain.sources))
        validation = validate(training_set, encoding, options)
    columns = describe(training_set, validation, options)
    options.advance("storing the rows", 1)
    metric = validation.neighbours.mean_metric()
    ensemble, out_of_fold, points = refitted(training_set, validation, metric, options)
    stored = (
        slice(0, training_set.table.n_rows) if training_set.stored is None else training_set.stored
    )
    n_rows = None if training_set.stored is None else training_set.table.n_rows
    model = Model(
        columns=columns,
        value_encoding=validation.examples.value_encoding,
        metric=metric,
        points=points,
        rows=store_rows(training_set.table.take(stored), validation.encoding.sources),
        ids=None,
        target=training_set.stored_target,
        eligible=np.random.default_rng(0).permutation(
            np.flatnonzero(training_set.stored_target.weights)
        ),
        ensemble=ensemble,
        log=TrainingLog(
            validation.encoding.style,
            n_rows if training_set.whole is None else training_set.whole.n_rows,
        ),
        usual_distances=np.empty(0),
        out_of_fold=out_of_fold,
        dependence=training_set.dependence.take(np.arange(training_set.table.n_rows)[stored]),
    ).profiled()
    return replace(
        model, usual_distances=_usual_distances(model, training_set, validation, options.pool)
    )


def _validate_selected(training_set: TrainingSet, options: Options) -> Validation:
    """Test the columns, and cross-validate the parts on those that pass."""
    options.advance("choosing columns", 0)
    verdict = Screen.of(training_set).verdict(training_set.seed, tries=_TRIES)
    count = int(verdict.passed.sum())
    if not count:
        warn(
            "No column says more about the target than shuffled columns do, so only the strongest "
            "is kept. The columns may say nothing about it, or the rows may be too few to tell."
        )
    count = min(max(count, 1), options.max_features or len(verdict.passed))
    options.advance("learning", 1)
    return validate_best(training_set, verdict, count, options)


def validate_best(
    training_set: TrainingSet, verdict: Screening, count: int, options: Options
) -> Validation:
    """With the best ``count`` columns. If more passed, a fit to all of those ranks them."""
    best = verdict.ranked()[: max(count, verdict.passed.sum())]
    kept = np.sort(training_set.plain.sources[best])
    encoding = training_set.encoding(options.encoding, len(kept))
    if len(kept) > count:
        short = training_set if training_set.whole is None else replace(training_set, whole=None)
        quiet = replace(options, advance=lambda *_: options.advance("narrowing the columns", 0))
        shares, _ = importances(
            training_set, validate(short, encoding.keep(kept), quiet), options.pool
        )
        kept = np.sort(kept[np.argsort(-shares, kind="stable")[:count]])
    return validate(training_set, encoding.keep(kept), options)


def describe(training_set: TrainingSet, validation: Validation, options: Options) -> Columns:
    options.advance("weighing columns", 1)
    encoding, (shares, errors) = (
        validation.encoding,
        importances(training_set, validation, options.pool),
    )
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
    }
    kept, kinds = encoding.sources, [training_set.schema.kinds[i] for i in encoding.sources]
    directions = find_directions(
        training_set.sample.select(kept),
        kept,
        kinds,
        shares,
        training_set.sample_target,
        dict(training_set.schema.special),
    )
    twins = stand_ins(
        training_set.sample, training_set.plain, kept[np.argsort(-shares, kind="stable")]
    )
    shares, errors = spread_out(shares), spread_out(errors)
    constants = find_constants(training_set.table, training_set.schema)
    return Columns(
        training_set.schema, encoding, shares, errors, twins, directions, path, constants
    )


def refitted(
    training_set: TrainingSet, validation: Validation, metric: Metric, options: Options
) -> tuple[Ensemble, OutOfFold | None, Array]:
    """The parts for the stored rows, the folds' predictions of those, and their points."""
    examples, encoding, target = (
        validation.examples,
        validation.encoding,
        training_set.stored_target,
    )
    table = (
        training_set.table
        if training_set.stored is None
        else training_set.table.take(training_set.stored)
    )
    columns = find_shift_columns(training_set, validation, options.pool)
    ensemble, fits = _refit_parts(training_set, validation, columns, options.pool)
    ensemble = with_shifts(
        training_set, validation, ensemble, fits, metric, columns.subjects, options
    )
    points = []
    for cut in encoded_blocks(table, encoding, metric):
        if training_set.sample is table:
            rows = examples.rows.take(cut)
        else:
            rows = EncodedRows.of(table.take(cut), encoding, examples.value_encoding)
        points.append(metric.transform(rows.inputs, dtype=np.float32, pool=options.pool))
        ensemble = ensemble.extended(rows, target)

    # With a splitter a row can be held out twice, and keeps its first prediction.
    held_out, first = np.unique(training_set.rows[validation.held_out], return_index=True)
    predictions = target.in_own_order(np.concatenate(validation.predictions)[first])
    twins = fit_twins(training_set, validation, options.pool)
    if training_set.stored is not None:
        counts = training_set.counts[training_set.stored].clip(0, table.n_rows)
        ensemble, twins = (
            ensemble.only(np.arange(table.n_rows)),
            twins and replace(twins, counts=counts),
        )
    is_stored, places = _among_stored(training_set, held_out)
    out_of_fold = OutOfFold(places, predictions[is_stored]) if len(places) else None
    return replace(ensemble, duplicate_vote=twins), out_of_fold, np.vstack(points)


def _among_stored(training_set: TrainingSet, rows: Array) -> tuple[Array, Array]:
    """A mask of those rows of the table that are stored, and their places there."""
    if training_set.stored is None:
        return np.ones(len(rows), bool), rows
    mask = np.isin(rows, training_set.stored)
    return mask, training_set.stored.searchsorted(rows[mask])


def _refit_parts(
    training_set: TrainingSet, validation: Validation, columns: ShiftColumns, pool: ThreadPool
) -> tuple[Ensemble, dict[str, PartFit]]:
    """Fit the parts to all the examples, and calibrate their stack. No rows are stored yet.

    With the ensemble come the fits that its parts were made from.
    """
    examples = validation.examples
    stack = validation.stack
    evidence = validation.evidence
    fits = {
        key: fit
        for key, fit in validation.fits.items()
        if not fit.is_optional or stack.weights[key].any()
    }
    if TREND not in fits and columns.time is not None:
        # Shuffled folds give a trend no weight. The shift of later rows will.
        fits[TREND] = TrendFit(examples, columns.time)
        stack = stack.with_weights({TREND: np.zeros(1)})
        evidence = evidence | {TREND: Trend.within_training(evidence[NEIGHBOURS])}
    parts = fit_in_order(fits, lambda fit, earlier: fit.on_all_rows(earlier, pool))

    validation = replace(validation, stack=stack, evidence=evidence)
    stack, further_parts = training_set.target.stack_fitter().calibrate(
        training_set, validation, columns.subjects
    )
    parts |= further_parts
    stack = replace(stack, weights={key: stack.weights[key] for key in parts})
    return Ensemble(parts, stack.weighted(training_set.target)), fits


def _usual_distances(
    model: Model, training_set: TrainingSet, validation: Validation, pool: ThreadPool
) -> Array:
    """Those of the held-out rows to their nearest few, in the finished model's scale.

    It has another metric than each fold, and may store other rows. How much nearer or farther that
    puts neighbours is measured on each fold's own training rows.
    """
    ours, theirs, distances, count = 0.0, 0.0, [], _PROBES // len(validation.models) or 1
    # So few searches would not repay an index.
    final = Neighbourhood(model.metric, Index(model.points, model.eligible), model.target)
    if training_set.has_counts:
        # A new case has the values of stored rows as often as an old one does.
        cases = _among_stored(training_set, training_set.rows[validation.held_out[:_PROBES]])[1]
        if len(cases):
            return np.sort(final.mean_distances(model.points[cases], model.n_neighbors, pool))
    for each in validation.models:
        is_stored, own = _among_stored(training_set, training_set.rows[each.fold.train])
        probes = sample_rows(len(own), count)
        rows, own, stored = each.fold.train[is_stored][probes], own[probes], each.stored
        both = np.append(rows, each.fold.held_out)
        found = stored.mean_distances(stored.index.points[both], model.n_neighbors, pool, both)
        if len(rows):
            theirs += found[: len(rows)].mean()
            ours += final.mean_distances(model.points[own], model.n_neighbors, pool, own).mean()
        distances.append(found[len(rows) :])
    return np.sort(np.concatenate(distances) * (ours / theirs if theirs > SAME_PLACE else 1))
