"""What `FARMMetric` has learned: the paper's metric for a raw table, its rows and its score."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_numbers import DEFAULT_ID_NAME
from farmetric.data.row_store import RowStore, store_ids
from farmetric.data.tables import StoredRows, Table
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.targets import Classes, Numbers, Target
from farmetric.table_metric.unseen import embed

# The paper's.
N_NEIGHBORS = 3
MEASURES = {
    "error": "3-NN error",
    "rmse": "3-NN RMSE",
    "order": "share in the wrong order",
}


@dataclass(frozen=True)
class Score:
    """One of the `MEASURES` on ``count`` held-out rows or comparisons. Lower is better."""

    measure: str
    count: int
    learned: float
    standard_error: float
    euclidean: float
    guessing: float
    beats_chance: bool


@dataclass(frozen=True, eq=False)
class HeldOutMap:
    """Some stored rows, each placed by a metric that had not learned from it."""

    rows: Indices
    points: Floats


@dataclass(frozen=True, eq=False)
class TableMetric:
    """``metric`` is that of the chosen variant. ``weights`` is w, for each column of the table."""

    columns: Columns
    metric: Metric
    weights: Floats
    # The training rows: in the learned space, as they were given, and their names if they had any.
    points: Floats
    rows: StoredRows
    ids: StoredRows | None
    # None where it learned from comparisons.
    target: Classes | Numbers | None
    # None where there was too little to hold out.
    score: Score | None
    held_out: HeldOutMap | None
    # The share of the resamples that kept each column, if there were any.
    frequencies: Floats | None
    carried: StoredRows | None = None
    # For each kept column, how far an unseen value lies from the centre. Formats 1 to 3 lack it.
    unseen_radii: Floats | None = None
    arguments: FitArguments = field(default_factory=FitArguments)

    def check(self) -> None:
        n_rows, width = len(self.points), self.columns.encoding.n_columns
        if self.target is not None:
            self.target.check(n_rows)
        self.arguments.check(n_rows)
        self.columns.check_stored(self.metric, self.row_store)
        by_column = (each for each in (self.weights, self.frequencies) if each is not None)
        require(all(is_finite(each, width) for each in by_column), "the weights")
        radii = self.unseen_radii
        require(radii is None or is_finite(radii, len(self.columns.encoding.names)), "the metric")
        require(self.score is None or self.score.measure in MEASURES, "the score")
        if (held_out := self.held_out) is not None:
            count, flat = len(held_out.rows), min(2, held_out.points.shape[-1])
            fits = count and flat and are_indices(held_out.rows, n_rows, count)
            require(fits and is_finite(held_out.points, count, flat), "the map")

    @property
    def row_ids(self) -> pd.Index:
        return self.row_store.row_ids

    @cached_property
    def row_store(self) -> RowStore:
        labels = None if self.target is None else self.target.shown(np.arange(len(self.points)))
        return RowStore(self.points, self.ids, labels, self.rows, self.carried)

    def numbered(self, numbers: Any) -> "TableMetric":
        return replace(self, ids=store_ids(pd.Index(numbers, name=DEFAULT_ID_NAME)))

    def query_ids(self, X: Any, table: Table) -> pd.Index:
        return self.columns.query_ids(self.ids, X, table)

    def embed(self, table: Table, pool: ThreadPool = SERIAL, quiet: bool = False) -> Array:
        return embed(table, self.columns.encoding, self.metric, self.unseen_radii, pool, quiet)


def vote(target: Target, neighbours: Array) -> Array:
    """The nearest three rows' mean or commonest class. The nearest row breaks a tie."""
    values = target.values[neighbours[:, :N_NEIGHBORS]]
    if isinstance(target, Numbers):
        return np.asarray(values.mean(axis=1))
    return np.where(values[:, -1] == values[:, values.shape[1] // 2], values[:, -1], values[:, 0])
