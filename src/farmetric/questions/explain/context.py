"""What an explanation holds beside its contributions: the answers and the neighbours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.tables import Table
from farmetric.distillation.model import Compact
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.model import Model
from farmetric.predictor.ranges import ranges
from farmetric.predictor.stack import COVERAGE
from farmetric.questions.explain.influence import neighbour_weights
from farmetric.questions.predictions import Predictions, predict
from farmetric.questions.similar.lookup import neighbour_frame
from farmetric.questions.training_rows import warn_of_own_rows


@dataclass(frozen=True, eq=False)
class Context:
    predictions: Predictions
    summary: pd.DataFrame
    neighbours: pd.DataFrame


def of_trees(model: Compact, table: Table, pool: ThreadPool) -> Context:
    predictions = predict(model, table, pool, COVERAGE).warn_and_unwrap()
    nobody = pd.DataFrame(
        [], pd.RangeIndex(0), ["query", "rank", "id", "label", "distance", "vote"]
    )
    return Context(predictions, _summary(predictions), nobody)


def of_neighbours(
    model: Model, table: Table, ids: pd.Index, own: Array | None, pool: ThreadPool
) -> Context:
    found = [
        (
            model.ensemble.predict(query),
            ranges(model, query, COVERAGE),
            query.points,
            query.distances,
            query.neighbours,
            neighbour_weights(model, query),
        )
        for query in model.queries(table, pool, own)
    ]
    answers, ends, points, distances, indices, votes = map(np.concatenate, zip(*found, strict=True))
    if own is None:
        warn_of_own_rows(model, ids, points, pool)
    predictions = Predictions(model.target, answers, ends)
    neighbours = neighbour_frame(model.row_store, ids, distances, indices)
    return Context(predictions, _summary(predictions), neighbours.assign(vote=votes.ravel()))


def _summary(predictions: Predictions) -> pd.DataFrame:
    target = predictions.target
    return pd.DataFrame(target.summary_columns(predictions.values, predictions.ranges))
