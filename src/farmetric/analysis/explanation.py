"""Why a row got its class: the neighbours that voted, and each column's share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric.analysis.gap import column_shares, pair_up
from farmetric.analysis.rows import check_classifier, neighbour_frame, query_ids
from farmetric.estimators.classifier import FARMClassifier
from farmetric.model.vote import Neighbours
from farmetric.search.exact import nearest
from farmetric.search.threads import blocks, threads
from farmetric.tables import as_table, store_rows

# Votes counted at a time, as rows times classes and neighbours.
_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Explanation:
    """The result of `explain`. Every frame is indexed by the row's position in X.

    Attributes
    ----------
    summary : DataFrame
        A line a row: ``id``, ``prediction``, ``probability``, ``runner_up``, ``gap`` and
        ``decided_by``. The last is "distance" where the gap is positive beyond rounding. Otherwise
        the row is no nearer to its predicted class, which won by its "class_weight", by
        "class_size" (the runner-up has fewer rows than the winner has voters) or on a "tie".
    shares : DataFrame
        Rows by kept columns. A row's shares add up to its gap. A positive share speaks for the
        prediction, and a negative one for the runner-up.
    values : DataFrame
        The rows' own cells in the kept columns.
    neighbors : DataFrame
        A line a voter: ``query`` (the row's id), ``rank`` (from 1), ``id``, ``label``,
        ``distance``, and ``vote``, its share of the vote before calibration.
    """

    summary: pd.DataFrame
    shares: pd.DataFrame
    values: pd.DataFrame
    neighbors: pd.DataFrame


def explain(model: FARMClassifier, X: Any) -> Explanation:
    """Say which neighbours and which columns are behind each prediction.

    The runner-up is the class with the second most votes or, if the vote is unanimous, the class
    of the nearest other row. The gap is the mean squared distance to the runner-up's nearest
    rows, minus that to the predicted class's nearest rows. Both means weigh the first, second, ...
    nearest row alike, by how much that rank sways the vote. The gap splits exactly by column.

    Parameters
    ----------
    model : FARMClassifier
        Fitted.
    X : frame, array or sparse matrix

    Returns
    -------
    Explanation

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> why = explain(FARMClassifier(random_state=0).fit(X, y), X.iloc[[60]])
    >>> bool(np.isclose(why.shares.iloc[0].sum(), why.summary["gap"].iloc[0]))
    True
    """
    check_classifier(model, "explain")
    table, vote = as_table(X), model._vote
    queries, ids = model._embed(table), query_ids(model, X, table)
    summaries, parts = [], []
    with threads(model.n_jobs) as pool:
        distances, indices = nearest(queries, model._points, vote.n_neighbors, pool)
        codes = model._codes[indices]
        for block in blocks(len(ids), _BLOCK_CELLS // (len(model.classes_) + 8 * vote.n_neighbors)):
            voters = Neighbours(distances[block], codes[block])
            pairs = pair_up(model, queries[block], voters, pool)
            parts.append(column_shares(model, table.take(block), pairs))
            gaps = parts[-1].sum(axis=1)
            summary = {
                "id": ids[block],
                "prediction": model.classes_[pairs.winner],
                "probability": vote.probabilities(voters).max(axis=1),
                "runner_up": model.classes_[pairs.runner_up],
                "gap": gaps,
                "decided_by": pairs.decided_by(gaps),
            }
            summaries.append(pd.DataFrame(summary))

    names = list(model._encoding.names)
    values = store_rows(table, model._encoding.locate(table)).frame(np.arange(len(ids)))
    neighbors = neighbour_frame(model, ids, distances, indices)
    return Explanation(
        summary=pd.concat(summaries, ignore_index=True),
        shares=pd.DataFrame(np.concatenate(parts), columns=names),
        values=values.infer_objects().set_axis(names, axis=1),
        neighbors=neighbors.assign(vote=vote.shares(Neighbours(distances, codes)).ravel()),
    )
