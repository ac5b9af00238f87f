"""Predict a model's stored rows without leakage from their own targets."""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.model import Model
from farmetric.predictor.query import DUPLICATE_DISTANCE
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.predictions import Predictions


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """These are the predictions for some stored rows.

    Attributes
    ----------
    predictions : Predictions
    is_out_of_fold : ndarray of bool
        Whether a fold held the row out. Any other row is only left out of its own neighbours, so
        its prediction is optimistic.
    """

    predictions: Predictions
    is_out_of_fold: Array


def predict_held_out(
    model: Model, pool: ThreadPool, rows: Array | None = None
) -> HeldOutPredictions:
    """Return the held-out predictions of the stored rows at these positions, or of all."""
    if rows is None:
        rows = np.arange(model.n_rows)
    target = model.target
    is_out_of_fold, fold_values = _fold_predictions(model, rows, pool)
    values = np.empty((len(rows), target.prediction_width))
    ranges = np.empty((len(rows), 2 if target.has_ranges else 0))

    # A fold keeps no ranges, so the finished model's are centred on the fold's estimates.
    to_predict = np.flatnonzero(~is_out_of_fold | target.has_ranges)
    if len(to_predict):
        values[to_predict], ranges[to_predict] = _leave_one_out(model, rows[to_predict], pool)
    if target.has_ranges:
        ranges[is_out_of_fold] += fold_values - values[is_out_of_fold]
    values[is_out_of_fold] = fold_values
    return HeldOutPredictions(Predictions(target, values, ranges), is_out_of_fold)


def _leave_one_out(model: Model, rows: Array, pool: ThreadPool) -> tuple[Array, Array]:
    """Return the stack's predictions and ranges, with each row left out of its own neighbours."""
    stack = model.ensemble.stack
    values = []
    ranges = []
    for query in model.queries(model.rows.table(rows), pool, rows, ranges=False, quiet=True):
        part_outputs = model.ensemble.part_outputs(query)
        values.append(stack.predict(part_outputs, model.target, query))
        ranges.append(stack.ranges(part_outputs, model.target, COVERAGE))
    return np.concatenate(values), np.concatenate(ranges)


def _fold_predictions(model: Model, rows: Array, pool: ThreadPool) -> tuple[Array, Array]:
    """Return a mask of the rows that a fold held out, and the predictions for those alone."""
    target = model.target
    out_of_fold = model.out_of_fold
    # The folds know nothing of a class that was added later.
    if out_of_fold is None or out_of_fold.predictions.shape[1] != target.prediction_width:
        return np.zeros(len(rows), bool), np.empty((0, target.prediction_width))

    # This is each stored row's position among the folds' predictions, or -1.
    positions = np.full(model.n_rows, -1)
    positions[out_of_fold.rows] = np.arange(len(out_of_fold.rows))
    weightless = rows[target.weights[rows] == 0]
    if len(weightless):
        # A duplicate's weight was merged into its original, which was held out in its place.
        distances, nearest = model.neighbourhood.index.nearest(model.points[weightless], 1, pool)
        is_duplicate = distances[:, 0] < DUPLICATE_DISTANCE
        positions[weightless] = np.where(is_duplicate, positions[nearest[:, 0]], -1)
    is_held_out = positions[rows] >= 0
    predictions = target.from_out_of_fold(out_of_fold.predictions)
    return is_held_out, predictions[positions[rows[is_held_out]]]
