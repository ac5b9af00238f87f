"""Compute what an explanation holds beside its contributions: predictions and neighbours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.tables import Table
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.capabilities import Predicts
from farmetric.predictor.model import Model
from farmetric.predictor.ranges import prediction_ranges
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.explain.influence import neighbour_weights
from farmetric.questions.predictions import Predictions, predict
from farmetric.questions.similar.lookup import neighbour_frame
from farmetric.questions.training_rows import warn_of_training_rows


@dataclass(frozen=True, eq=False)
class Context:
    """A context holds some rows' predictions, and the frame `Explanation.neighbors`."""

    predictions: Predictions
    neighbours: pd.DataFrame


def context_without_neighbours(model: Predicts, table: Table, pool: ThreadPool) -> Context:
    """Predict the rows with a model that stores none, whose frame of neighbours is empty."""
    predictions = predict(model, table, pool, COVERAGE).warn_and_unwrap()
    columns = ["query", "rank", "id", "label", "distance", "vote"]
    return Context(predictions, pd.DataFrame([], pd.RangeIndex(0), columns))


def context_with_neighbours(
    model: Model, table: Table, ids: pd.Index, exclude: Array | None, pool: ThreadPool
) -> Context:
    """Predict the rows, and list their neighbours, which omit each row's entry in ``exclude``."""
    batches = [
        (
            model.ensemble.predict(query),
            prediction_ranges(model, query, COVERAGE),
            query.points,
            query.distances,
            query.neighbours,
            neighbour_weights(model, query),
        )
        for query in model.queries(table, pool, exclude)
    ]
    values, ends, points, distances, rows, votes = map(np.concatenate, zip(*batches, strict=True))
    if exclude is None:
        warn_of_training_rows(model, ids, points, pool)
    neighbours = neighbour_frame(model.row_store, ids, distances, rows)
    return Context(Predictions(model.target, values, ends), neighbours.assign(vote=votes.ravel()))
