"""Why a row got its prediction: each column's contribution, and the neighbours behind it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from farmetric.answers.gap import column_shares, pair_up
from farmetric.answers.lookup import neighbour_frame
from farmetric.answers.ranges import ranges
from farmetric.answers.seen import warn_of_own_rows
from farmetric.answers.shapley import shapley_values
from farmetric.arrays import Array
from farmetric.effort import Effort, current_effort
from farmetric.model.directions import MISSING, as_code
from farmetric.model.fitted import Model
from farmetric.model.labels import positive_class
from farmetric.model.query import Query
from farmetric.model.stack import COVERAGE
from farmetric.model.targets import Classes, Numbers
from farmetric.notes import with_notes
from farmetric.search.threads import threads
from farmetric.tables import Table, as_table, store_rows
from farmetric.tables.cells import shown
from farmetric.tables.special import which_code


@dataclass(frozen=True, eq=False)
class Explanation:
    """The result of `explain`. Every frame is indexed by the row's position in X.

    Attributes
    ----------
    contributions : DataFrame
        Rows by kept columns: Shapley values, in probability or in the target's unit. They are
        computed when first asked for, at about a tenth of a second a row.
    baseline : Series
        The model's mean output for typical training rows. With a row's contributions it adds up to
        that row's probability of ``summary["label"]``, or to its estimate.
    summary : DataFrame
        A line a row: ``id`` and ``prediction``. For a number then ``lower`` and ``upper``, its 90%
        range. For classes ``probability``, ``runner_up``, ``gap``, ``decided_by``, and the
        ``label`` that the contributions refer to. ``decided_by`` is "distance" where the gap is
        positive beyond rounding. Otherwise the row is no nearer to its predicted class, which won
        by its "class_weight" or by the "effects" of its columns, alone or in the trees. In a model
        of release 0.1 it can also win by "class_size" (the runner-up has fewer rows than the winner
        has voters) or on a "tie".
    shares : DataFrame
        Rows by kept columns, and no columns for a number. A row's shares add up to its gap. A
        positive share draws it towards the prediction, and a negative one towards the runner-up.
    values : DataFrame
        The rows' own cells in the kept columns.
    neighbors : DataFrame
        A line a neighbour: ``query`` (the row's id), ``rank`` (from 1), ``id``, ``label`` (its
        target), ``distance``, and ``vote``, its weight. A row's weights add up to 1, and that of a
        neighbour which nearer ones stand in front of can be negative.
    """

    summary: pd.DataFrame
    shares: pd.DataFrame
    values: pd.DataFrame
    neighbors: pd.DataFrame
    _compute: Callable[[], tuple[Array, Array]] = field(repr=False)
    # By column, the codes among its numbers.
    _special: dict[str, tuple[float, ...]] = field(default_factory=dict, repr=False)

    @property
    def contributions(self) -> pd.DataFrame:
        return pd.DataFrame(self._shapley[0], columns=self.values.columns)

    @property
    def baseline(self) -> pd.Series:
        return pd.Series(self._shapley[1], name="baseline")

    def _cell(self, row: int, column: int) -> str:
        """As a person is shown it."""
        cell, codes = (
            self.values.iat[row, column],
            self._special.get(self.values.columns[column], ()),
        )
        place = (
            which_code(pd.to_numeric(pd.Series([cell]), errors="coerce").to_numpy(float), codes)[0]
            if codes
            else -1
        )
        return shown(cell, MISSING) if place < 0 else as_code(codes[place])

    @cached_property
    def _shapley(self) -> tuple[Array, Array]:
        return self._compute()


@with_notes
def explain_rows(
    model: Model, X: Any, label: Any, n_jobs: int | None, own: Array | None = None
) -> Explanation:
    """Each row is explained without its ``own`` training row, if that is given."""
    table, target = model.completed(as_table(X), quiet=False), model.target
    encoding, schema = model.columns.encoding, model.columns.schema
    chosen = None if label is None else positive_class(target, label)
    ids, names = model.query_ids(X, table), list(encoding.names)
    with threads(n_jobs) as pool:
        found = [_explain(model, query, chosen) for query in model.queries(table, pool, own)]
        summaries, *arrays = zip(*found, strict=True)
        shares, outputs, points, distances, indices, votes = map(np.concatenate, arrays)
        if own is None:
            warn_of_own_rows(model, ids, points, pool)
    summary = pd.concat(summaries, ignore_index=True)
    summary.insert(0, "id", ids)
    # A copy, so that the contributions are of these rows even if X changes before they are read.
    stored = store_rows(table, encoding.locate(table))
    kept = Table(stored.table().values, encoding.names, True)
    return Explanation(
        summary=summary,
        shares=pd.DataFrame(shares, columns=names if isinstance(target, Classes) else []),
        values=stored.frame(np.arange(len(ids))).infer_objects().set_axis(names, axis=1),
        neighbors=neighbour_frame(model.catalogue, ids, distances, indices).assign(
            vote=votes.ravel()
        ),
        _compute=partial(_contributions, model, kept, outputs, n_jobs, own, current_effort()),
        _special={schema.names[position]: codes for position, codes in schema.special},
    )


def _contributions(
    model: Model,
    table: Table,
    outputs: Array,
    n_jobs: int | None,
    own: Array | None,
    effort: Effort,
) -> tuple[Array, Array]:
    with threads(n_jobs) as pool:
        return shapley_values(model, table, outputs, pool, effort, own)


def _explain(model: Model, query: Query, chosen: int | None) -> tuple[Any, ...]:
    """`_summarise`, and then the rows' points and their neighbours' distances, rows and weights."""
    neighbours = query.distances, query.neighbours, model.ensemble.voter.weights(query)
    return *_summarise(model, query, chosen), query.points, *neighbours


def _summarise(model: Model, query: Query, chosen: int | None) -> tuple[pd.DataFrame, Array, Array]:
    """Some rows' summary, their shares of the gap, and the output that each is explained for."""
    target, n = model.target, len(query.rows)
    if isinstance(target, Numbers):
        numbers = np.hstack([model.ensemble.predict(query), ranges(model, query, COVERAGE)])
        summary = pd.DataFrame(numbers, columns=["prediction", "lower", "upper"])
        return summary, np.empty((n, 0)), np.zeros(n, int)
    probabilities = model.ensemble.predict(query)
    pairs = pair_up(model, query, probabilities)
    shares = column_shares(model, query.rows, pairs)
    chosen = 1 if chosen is None and len(target.labels) == 2 else chosen
    outputs = pairs.winner if chosen is None else np.full(n, chosen)
    columns = {
        "prediction": target.labels[pairs.winner],
        "probability": probabilities.max(axis=1),
        "runner_up": target.labels[pairs.runner_up],
        "gap": shares.sum(axis=1),
        "decided_by": pairs.decided_by(shares.sum(axis=1)),
        "label": target.labels[outputs],
    }
    return pd.DataFrame(columns), shares, outputs
