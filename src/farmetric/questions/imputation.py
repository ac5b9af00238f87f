"""Answer for a row that lacks some columns, by imputing them from the nearest stored rows.

An absent column is not a missing value. To the model, a missing value can mean something, such as
a house without a garage, whereas an absent column could hold anything. So the stored rows that are
nearest on the given columns serve as donors, as in hot-deck imputation.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.notes import with_notes
from farmetric.data.tables import Table
from farmetric.data.tables.cells import format_cell, native_kind
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.model import Model
from farmetric.predictor.ranges import nested_ranges
from farmetric.questions.predictions import Predictions, predict
from farmetric.questions.similar.lookup import embed_on_given_columns


@dataclass(frozen=True, eq=False)
class Donors:
    """These are the stored rows from which one row's absent columns are imputed.

    Attributes
    ----------
    cells : DataFrame
        Their kept columns.
    weights : ndarray of shape (n_donors,)
        Their sample weights.
    """

    cells: pd.DataFrame
    weights: Array

    @classmethod
    def of(
        cls, model: Model, row: Table, pool: ThreadPool, n_nearest: int = 25, max_donors: int = 200
    ) -> Self:
        """Find the rows that are nearest on the given columns, and all that tie with them.

        A given category makes many rows tie. They are sampled, as the first of them would be
        biased in a sorted table.
        """
        is_given = np.isin(model.columns.encoding.names, row.names)
        query, points = embed_on_given_columns(model, row, is_given, pool)
        candidates = np.flatnonzero(model.target.weights > 0)
        distances = np.linalg.norm(points[candidates] - query, axis=1)
        radius = np.sort(distances)[:n_nearest].max()
        nearest = candidates[distances <= radius]
        donors = nearest[sample_rows(len(nearest), max_donors)]
        return cls(model.rows.frame(donors), model.target.weights[donors])

    def complete(self, row: Table) -> Table:
        """Return a copy of the row for each donor, with that donor's cells where it had none."""
        copies = row.take([0] * len(self.cells))
        cells = self.cells.copy()
        for position, name in enumerate(row.names):
            if name in cells:
                cells[name] = copies.column(position).array
        return replace(row, values=cells, names=tuple(cells.columns))

    def typical_cell(self, name: str) -> Any:
        """Return the median of numbers or dates, the mode of anything else, or None if empty."""
        cells = self.cells[name].dropna()
        if cells.empty:
            return None
        if native_kind(cells.dtype) in ("number", "date"):
            # Iteration gives a Python scalar, where indexing would give NumPy's.
            return next(iter(cells.sort_values().iloc[len(cells) // 2 :]))
        # Vectors cannot be counted, but their texts can.
        texts = cells.map(format_cell)
        return cells[texts == texts.mode()[0]].iloc[0]


@with_notes
def predict_with_imputation(
    model: Model, row: Table, pool: ThreadPool, coverage: float
) -> Predictions:
    """Predict one row that lacks columns by multiple imputation, with its range and its novelty.

    The row is predicted once with each donor's cells, and the predictions are averaged. The novelty
    is the median one.
    """
    row = model.with_default_time(row, quiet=False)
    donors = Donors.of(model, row, pool)
    completed = donors.complete(row)
    # The search has warned of the given cells, and these notes would count each copy.
    imputed = predict(model, completed, pool, novelty=True).data
    assert imputed.novelty is not None
    assert imputed.far_columns is not None
    values = np.average(imputed.values, axis=0, weights=donors.weights, keepdims=True)
    ranges = values[:, :0]
    if model.target.has_ranges:
        model.ensemble.stack.warn_if_unsupported(coverage)
        lower, upper = _mixture_range(model, completed, donors.weights, coverage, pool)
        # A range always holds its estimate.
        ranges = np.hstack([np.minimum(lower, values), np.maximum(upper, values)])
    median = [np.argsort(imputed.novelty)[len(imputed.novelty) // 2]]
    return Predictions(
        model.target, values, ranges, imputed.novelty[median], imputed.far_columns[median]
    )


def _mixture_range(
    model: Model, rows: Table, weights: Array, coverage: float, pool: ThreadPool, n_bands: int = 20
) -> Array:
    """Return the two ends of a central range of the mixture of the rows' predictive distributions.

    A row's distribution is represented by the ends of nested ranges. Each end stands for a band of
    probability, and the bands are narrower in the tails.
    """
    band_edges = 1 - np.linspace(1, 0, n_bands + 1) ** 2
    coverages = (band_edges[:-1] + band_edges[1:]) / 2
    queries = model.queries(rows, pool, quiet=True)
    ends = np.vstack([np.hstack([*nested_ranges(model, query, coverages)]) for query in queries])
    probabilities = np.outer(weights, np.repeat(np.diff(band_edges), 2))

    # The true row is one more draw, which can lie beyond all the donors on either side.
    beyond_donors = 0.5 / (len(weights) + 1)
    tail = max((1 - coverage) / 2 - beyond_donors, 0)
    return np.quantile(ends, [tail, 1 - tail], weights=probabilities, method="inverted_cdf")
