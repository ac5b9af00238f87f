"""What an explanation holds beside its contributions: the answers, the gap and the neighbours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.tables import Table
from farmetric.distillation.model import Compact
from farmetric.numerics.threads import Threads
from farmetric.predictor.model import Model
from farmetric.predictor.query import Query
from farmetric.predictor.ranges import ranges
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes, Numbers
from farmetric.questions.explain.gap import column_shares, pair_up
from farmetric.questions.explain.influence import neighbour_weights
from farmetric.questions.predictions import Predictions, predict
from farmetric.questions.similar.lookup import neighbour_frame
from farmetric.questions.training_rows import warn_of_own_rows


@dataclass(frozen=True, eq=False)
class Context:
    predictions: Predictions
    summary: pd.DataFrame
    shares: pd.DataFrame
    neighbours: pd.DataFrame


def of_trees(model: Compact, table: Table, pool: Threads) -> Context:
    found = predict(model, table, pool, COVERAGE).warned()
    summary = found.frame()
    if isinstance(target := model.target, Classes):
        runner_up = target.labels[np.argsort(-found.values, axis=1, kind="stable")[:, 1]]
        best = found.values.max(axis=1)
        summary = summary[["prediction"]].assign(probability=best, runner_up=runner_up)
    nobody = pd.DataFrame(
        [], pd.RangeIndex(0), ["query", "rank", "id", "label", "distance", "vote"]
    )
    return Context(found, summary, pd.DataFrame(index=summary.index), nobody)


def of_neighbours(
    model: Model, table: Table, ids: pd.Index, own: Array | None, pool: Threads
) -> Context:
    found = [
        (
            *_summarise(model, x),
            x.points,
            x.distances,
            x.neighbours,
            neighbour_weights(model, x),
        )
        for x in model.queries(table, pool, own)
    ]
    summaries, *arrays = zip(*found, strict=True)
    shares, answers, points, distances, indices, votes = map(np.concatenate, arrays)
    if own is None:
        warn_of_own_rows(model, ids, points, pool)
    return Context(
        Predictions(model.target, answers, answers[:, :0]),
        pd.concat(summaries, ignore_index=True),
        pd.DataFrame(shares, columns=model.columns.encoding.names[: shares.shape[1]]),
        neighbour_frame(model.catalogue, ids, distances, indices).assign(vote=votes.ravel()),
    )


def _summarise(model: Model, query: Query) -> tuple[pd.DataFrame, Array, Array]:
    """Some rows' summary, their shares of the gap, and their predictions."""
    target, answers = model.target, model.ensemble.predict(query)
    if isinstance(target, Numbers):
        summary = Predictions(target, answers, ranges(model, query, COVERAGE)).frame()
        return summary, answers[:, :0], answers
    pairs = pair_up(model, query, answers)
    shares = column_shares(model, query.rows, pairs)
    columns = {
        "prediction": target.labels[pairs.winner],
        "probability": answers.max(axis=1),
        "runner_up": target.labels[pairs.runner_up],
        "gap": shares.sum(axis=1),
        "decided_by": pairs.decided_by(shares.sum(axis=1)),
    }
    return pd.DataFrame(columns), shares, answers
