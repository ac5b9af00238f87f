"""Turn a validation into the finished model's ensemble, and into what it keeps of the folds.

The parts are refitted on all the examples, at the folds' penalties or for their number of rounds.
"""

from dataclasses import replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.columns.record import encoded_blocks
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.duplicate_vote import fit_duplicate_vote
from farmetric.predictor.fitting.options import FitOptions
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.shifts.calibration import ShiftCalibrator
from farmetric.predictor.fitting.shifts.columns import ShiftColumnFinder, ShiftColumns
from farmetric.predictor.model import Model
from farmetric.predictor.parts.base import NEIGHBOURS, TREND
from farmetric.predictor.parts.learner import PartFit, fit_in_order
from farmetric.predictor.parts.trend.learner import TrendFit
from farmetric.predictor.parts.trend.part import Trend
from farmetric.predictor.provenance import OutOfFold
from farmetric.predictor.query import DUPLICATE_DISTANCE, Neighbourhood
from farmetric.search.index import Index


def refit_ensemble(
    training_set: TrainingSet, validation: Validation, metric: Metric, options: FitOptions
) -> tuple[Ensemble, Array]:
    """Return the finished ensemble, and the stored rows' points under the metric."""
    pool = options.pool
    shift_columns = ShiftColumnFinder(training_set, validation, pool).find()
    ensemble, fits = _refit_parts(training_set, validation, shift_columns, pool)
    calibrator = ShiftCalibrator(training_set, validation, options)
    ensemble = calibrator.calibrate(ensemble, fits, metric, shift_columns.subjects)
    ensemble, points = _add_stored_rows(ensemble, training_set, validation, metric, pool)

    duplicate_vote = fit_duplicate_vote(training_set, validation, pool)
    if training_set.stored_positions is not None:
        n_stored = len(training_set.stored_positions)
        ensemble = ensemble.keeping_rows(np.arange(n_stored))
        if duplicate_vote is not None:
            counts = training_set.duplicate_counts[training_set.stored_positions].clip(0, n_stored)
            duplicate_vote = replace(duplicate_vote, counts=counts)
    return replace(ensemble, duplicate_vote=duplicate_vote), points


def _refit_parts(
    training_set: TrainingSet, validation: Validation, shift_columns: ShiftColumns, pool: ThreadPool
) -> tuple[Ensemble, dict[str, PartFit]]:
    """Fit the parts to all the examples, and calibrate their stack. No rows are stored yet.

    Return the ensemble, and the fits that its parts were made from. An optional part is left out
    if the stack gives it no weight.
    """
    stack = validation.stack
    part_outputs = validation.part_outputs
    fits = {
        key: fit
        for key, fit in validation.fits.items()
        if not fit.is_optional or stack.weights[key].any()
    }
    if TREND not in fits and shift_columns.time is not None:
        # Shuffled folds give a trend no weight. The shift of later rows will.
        fits[TREND] = TrendFit(validation.examples, shift_columns.time)
        stack = stack.with_weights({TREND: np.zeros(1)})
        part_outputs = part_outputs | {TREND: Trend.within_training(part_outputs[NEIGHBOURS])}
    parts = fit_in_order(fits, lambda fit, earlier: fit.on_all_rows(earlier, pool))

    validation = replace(validation, stack=stack, part_outputs=part_outputs)
    stack_fitter = training_set.target.stack_fitter()
    stack, further_parts = stack_fitter.calibrate(training_set, validation, shift_columns.subjects)
    parts |= further_parts
    stack = replace(stack, weights={key: stack.weights[key] for key in parts})
    return Ensemble(parts, stack.weighted(training_set.target)), fits


def _add_stored_rows(
    ensemble: Ensemble,
    training_set: TrainingSet,
    validation: Validation,
    metric: Metric,
    pool: ThreadPool,
) -> tuple[Ensemble, Array]:
    """Extend the ensemble by the stored rows, a block at a time, and return their points too."""
    examples = validation.examples
    table = training_set.table
    if training_set.stored_positions is not None:
        table = table.take(training_set.stored_positions)
    is_already_encoded = training_set.example_table is table
    points = []
    for block in encoded_blocks(table, validation.encoding, metric):
        if is_already_encoded:
            rows = examples.rows.take(block)
        else:
            rows = EncodedRows.of(table.take(block), validation.encoding, examples.value_encoding)
        points.append(metric.transform(rows.inputs, dtype=np.float32, pool=pool))
        ensemble = ensemble.extended(rows, training_set.stored_target)
    return ensemble, np.vstack(points)


def out_of_fold_predictions(training_set: TrainingSet, validation: Validation) -> OutOfFold | None:
    """Return the folds' predictions of the stored rows, or None if none of those was held out."""
    # A row can be held out twice, as by a caller's splitter, and keeps its first prediction.
    rows, first = np.unique(training_set.rows[validation.held_out], return_index=True)
    is_stored, stored_positions = training_set.find_stored(rows)
    if not len(stored_positions):
        return None
    predictions = np.concatenate(validation.predictions)[first]
    predictions = training_set.stored_target.in_appearance_order(predictions)
    return OutOfFold(stored_positions, predictions[is_stored])


def usual_distances(
    model: Model,
    training_set: TrainingSet,
    validation: Validation,
    pool: ThreadPool,
    *,
    n_probes: int = 500,
) -> Array:
    """Return the sorted mean distances of the held-out rows to their nearest few neighbours.

    A new row's novelty is judged against these, so they must be on the finished model's scale. That
    model has another metric than each fold, and may store other rows. The ratio of the two scales
    is measured on about ``n_probes`` of the folds' training rows.
    """
    n_neighbors = model.n_neighbors
    # So few searches would not repay building a search structure.
    finished = Neighbourhood(model.metric, Index(model.points, model.eligible), model.target)
    if training_set.has_counts:
        # A new case has the values of stored rows as often as an old one does.
        _, cases = training_set.find_stored(training_set.rows[validation.held_out[:n_probes]])
        if len(cases):
            return np.sort(finished.mean_distances(model.points[cases], n_neighbors, pool))

    probes_per_fold = n_probes // len(validation.models) or 1
    finished_scale = 0.0
    fold_scale = 0.0
    held_out_distances = []
    for fold_model in validation.models:
        fold = fold_model.fold
        is_stored, stored_positions = training_set.find_stored(training_set.rows[fold.train])
        sampled = sample_rows(len(stored_positions), probes_per_fold)
        probes = fold.train[is_stored][sampled]
        stored_probes = stored_positions[sampled]

        queries = np.append(probes, fold.held_out)
        points = fold_model.neighbourhood.index.points[queries]
        distances = fold_model.neighbourhood.mean_distances(points, n_neighbors, pool, queries)
        held_out_distances.append(distances[len(probes) :])
        if len(probes):
            fold_scale += distances[: len(probes)].mean()
            points = model.points[stored_probes]
            distances = finished.mean_distances(points, n_neighbors, pool, stored_probes)
            finished_scale += distances.mean()
    ratio = finished_scale / fold_scale if fold_scale > DUPLICATE_DISTANCE else 1
    return np.sort(np.concatenate(held_out_distances) * ratio)
