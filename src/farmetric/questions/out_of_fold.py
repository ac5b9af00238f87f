"""What a model predicts for its stored rows without knowing their own targets."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.duplicates import SAME_PLACE
from farmetric.predictor.model import Model
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes, Numbers
from farmetric.questions.predictions import Predictions


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A row that no fold held out is only left out of its own neighbours, which flatters it."""

    predictions: Predictions
    is_out_of_fold: Array

    def doubts(self, truth: Array) -> Array:
        """The probability of any other class, or the miss over half the width of the range."""
        target, values = cast(Classes | Numbers, self.predictions.target), self.predictions.values
        if isinstance(target, Classes):
            odds = values / _class_weights(target)
            return np.asarray(1 - odds[np.arange(len(odds)), truth] / odds.sum(axis=1))
        reaches = np.ptp(self.predictions.ranges, axis=1) / 2
        return np.asarray(np.abs(truth - values[:, 0]) / np.maximum(reaches, 1e-9 * target.unit))


def held_out(model: Model, pool: ThreadPool, rows: Array | None = None) -> HeldOut:
    """Of the stored rows at these positions, or of all."""
    rows, target = np.arange(model.n_rows) if rows is None else rows, model.target
    places, known = _out_of_fold(model, rows, pool)
    is_classes, is_known = isinstance(target, Classes), places >= 0
    values, ranges = (
        np.empty((len(rows), known.shape[1])),
        np.empty((len(rows), 2 - 2 * is_classes)),
    )
    # A fold keeps no ranges, so a number's is taken from the finished model and moved.
    if len(asked := np.flatnonzero(~is_known | (not is_classes))):
        ensemble, own = model.ensemble, rows[asked]
        found = [
            (
                ensemble.stack.predict(ensemble.part_outputs(query), target, query),
                ensemble.stack.ranges(ensemble.part_outputs(query), target, COVERAGE),
            )
            for query in model.queries(model.rows.table(own), pool, own, ranges=False, quiet=True)
        ]
        values[asked], ranges[asked] = map(np.concatenate, zip(*found, strict=True))
    if not is_classes:
        ranges[is_known] += known[places[is_known]] - values[is_known]
    values[is_known] = known[places[is_known]]
    return HeldOut(Predictions(target, values, ranges), is_known)


def _out_of_fold(model: Model, rows: Array, pool: ThreadPool) -> tuple[Array, Array]:
    """Each row's place among the folds' predictions, or -1; and those as the model gives them."""
    target, stored, places = model.target, model.out_of_fold, np.full(model.n_rows, -1)
    width = len(target.labels) if isinstance(target, Classes) else 1
    # The folds know nothing of a class that was added later.
    if stored is None or stored.predictions.shape[1] != width:
        return places[rows], np.empty((0, width))
    places[stored.rows], known = np.arange(len(stored.rows)), stored.predictions
    if len(copies := rows[target.weights[rows] == 0]):
        # A copy handed its say to another row, which was held out in its stead.
        distances, nearest = model.neighbourhood.index.nearest(model.points[copies], 1, pool)
        places[copies] = np.where(distances[:, 0] < SAME_PLACE, places[nearest[:, 0]], -1)
    if isinstance(target, Classes):
        odds = known[:, target.places] * _class_weights(target)
        known = odds / odds.sum(axis=1, keepdims=True)
    return places[rows], known


def _class_weights(target: Classes) -> Array:
    return np.asarray(np.maximum(target.class_weights, 1e-12))
