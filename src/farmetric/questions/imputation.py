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
from farmetric.questions.similar.lookup import embed_on_given_columns, given_columns

_N_DONORS = 25


@dataclass(frozen=True, eq=False)
class Donors:
    """These are the stored rows from which one row's absent columns are imputed.

    Attributes
    ----------
    cells : DataFrame
        Their kept columns.
    weights : ndarray of shape (n_donors,)
        How much each counts, relative to the others.
    """

    cells: pd.DataFrame
    weights: Array

    @classmethod
    def of(
        cls,
        model: Model,
        row: Table,
        pool: ThreadPool,
        n_nearest: int = _N_DONORS,
        max_tied: int = 200,
    ) -> Self:
        """Find the ``n_nearest`` rows on the given columns.

        A given category makes many rows tie for the last places. A sample of them shares those
        places, since the first of them would be biased in a sorted table.
        """
        candidates = np.flatnonzero(model.target.weights > 0)
        distances = with_notes(_distances_on_known_cells)(model, row, pool).data[candidates]
        n_nearest = min(n_nearest, len(candidates))
        radius = np.sort(distances)[n_nearest - 1]
        nearer = candidates[distances < radius]
        tied = candidates[distances == radius]
        n_places = n_nearest - len(nearer)
        tied = tied[sample_rows(len(tied), max(max_tied, n_places))]

        donors = np.concatenate([nearer, tied])
        shares = np.repeat([1, n_places / len(tied)], [len(nearer), len(tied)])
        return cls(model.rows.frame(donors), shares * model.target.weights[donors])

    @property
    def effective_size(self) -> float:
        """Return Kish's effective sample size, which is their number if they weigh alike."""
        return float(self.weights.sum() ** 2 / (self.weights**2).sum())

    def complete(self, row: Table) -> Table:
        """Return a copy of the row for each donor, with that donor's cells where it had none."""
        copies = cells_of(row.take([0] * len(self.cells)))
        given = {name: copies[name].array for name in copies if name in self.cells}
        cells = self.cells.assign(**given)
        return replace(row, values=cells, names=tuple(cells.columns))

    def typical_cell(self, name: str) -> Any:
        """Return the median of numbers or dates, else the mode, or None if most are missing."""
        is_present = self.cells[name].notna().to_numpy()
        if np.average(is_present, weights=self.weights) < 0.5:
            return None
        cells = self.cells[name][is_present].reset_index(drop=True)
        weights = pd.Series(self.weights[is_present])
        if native_kind(cells.dtype) in ("number", "date"):
            cumulative = weights[cells.sort_values().index].cumsum()
            position = (cumulative >= weights.sum() / 2).idxmax()
        else:
            # Vectors cannot be grouped, but their texts can.
            position = weights.groupby(cells.map(format_cell)).transform("sum").idxmax()
        # A list has a Python scalar, where indexing would give NumPy's.
        return cells.tolist()[position]


def _distances_on_known_cells(model: Model, row: Table, pool: ThreadPool) -> Array:
    """Return each stored row's distance from the row, by the cells that the model can place.

    An unseen category says nothing about the other columns, and is left out.
    """
    row = model.with_default_time(row)
    encoding = model.columns.encoding
    is_known = np.isin(encoding.names, row.names)
    unknown = model.unknown_cells(encoding.cells(with_blank_columns(model, row)))
    if unknown is not None:
        is_known &= ~unknown[0]
    if not is_known.any():
        return np.zeros(model.n_rows)
    query, points = embed_on_given_columns(model, row, is_known, pool)
    return np.asarray(np.linalg.norm(points - query, axis=1))


def cells_of(table: Table) -> pd.DataFrame:
    """Return a dense table's cells as a frame with its names, indexed by position."""
    return pd.DataFrame(table.values).set_axis(table.names, axis=1).reset_index(drop=True)


def with_blank_columns(model: Model, table: Table) -> Table:
    """Return a table that has all the kept columns, with missing values in those that it lacked."""
    if given_columns(model, table).all():
        return table
    names = model.columns.encoding.names
    return replace(table, values=cells_of(table).reindex(columns=names), names=names)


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
    # Reading one copy gives the warnings of the row's cells. Those of all would count each copy.
    list(model.read_blocks(completed.take([0])))
    imputed = predict(model, completed, pool, novelty=True).data
    assert imputed.novelty is not None
    assert imputed.far_columns is not None
    values = np.average(imputed.values, axis=0, weights=donors.weights, keepdims=True)
    ranges = values[:, :0]
    if model.target.has_ranges:
        model.ensemble.stack.warn_if_unsupported(coverage)
        lower, upper = _mixture_range(model, row, coverage, pool)
        # A range always holds its estimate.
        ranges = np.hstack([np.minimum(lower, values), np.maximum(upper, values)])
    median = [np.argsort(imputed.novelty)[len(imputed.novelty) // 2]]
    return Predictions(
        model.target, values, ranges, imputed.novelty[median], imputed.far_columns[median]
    )


def _mixture_range(
    model: Model,
    row: Table,
    coverage: float,
    pool: ThreadPool,
    donors_outside: float = 2.5,
    n_bands: int = 20,
) -> Array:
    """Return the ends of a central range of the mixture of the donors' predictive distributions.

    A higher coverage takes more donors, so that ``donors_outside`` are expected outside the range.
    Each distribution is represented by the ends of nested ranges. An end stands for a band of
    probability, and the bands are narrower in the tails.
    """
    n_donors = max(_N_DONORS, round(donors_outside / (1 - coverage)))
    donors = Donors.of(model, row, pool, n_donors)
    band_edges = 1 - np.linspace(1, 0, n_bands + 1) ** 2
    coverages = (band_edges[:-1] + band_edges[1:]) / 2
    queries = model.queries(donors.complete(row), pool, quiet=True)
    ends = np.vstack([np.hstack([*nested_ranges(model, query, coverages)]) for query in queries])
    probabilities = np.outer(donors.weights, np.repeat(np.diff(band_edges), 2))

    # The true row is one more draw, which can lie beyond all the donors on either side.
    beyond_donors = 0.5 / (donors.effective_size + 1)
    tail = max((1 - coverage) / 2 - beyond_donors, 0)
    return np.quantile(ends, [tail, 1 - tail], weights=probabilities, method="inverted_cdf")
