"""A `TableMetric` is the record of `FARMMetric`: the paper's metric, for a raw table."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_numbers import DEFAULT_ID_NAME
from farmetric.data.row_store import store_ids
from farmetric.data.tables import StoredRows, Table
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.predictor.capabilities import Refusal, StoresTable
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.targets import Classes, Numbers, Target
from farmetric.table_metric.unseen import embed

# The paper scores a metric by the vote of this many neighbours.
N_NEIGHBORS = 3
# The title of each `Score.measure`.
MEASURES = {
    "error": "3-NN error",
    "rmse": "3-NN RMSE",
    "order": "share in the wrong order",
}


@dataclass(frozen=True)
class Score:
    """A score compares the learned metric with two baselines on held-out data. Lower is better.

    Attributes
    ----------
    measure : str
        A key of `MEASURES`.
    count : int
        The number of held-out rows or comparisons.
    learned, standard_error : float
        The measure under the learned metric, and its standard error.
    euclidean : float
        The measure under the Euclidean distance.
    guessing : float
        The measure of a guess that ignores the columns.
    beats_chance : bool
        Whether the learned metric is significantly better than chance.
    """

    measure: str
    count: int
    learned: float
    standard_error: float
    euclidean: float
    guessing: float
    beats_chance: bool


@dataclass(frozen=True, eq=False)
class HeldOutMap:
    """This map shows some stored rows, each placed by a metric that had not learned from it.

    Attributes
    ----------
    rows : ndarray of int
        Their positions among the labelled rows.
    points : ndarray of shape (len(rows), 1 or 2)
    """

    rows: Indices
    points: Floats


@dataclass(frozen=True, eq=False)
class Stability:
    """These are the terms of a stability selection, whose frequencies the `TableMetric` holds.

    Attributes
    ----------
    leaders : ndarray of shape (n_columns,)
        For each column, the one that leads its cluster of correlated columns, which may be itself.
    min_frequency : float
        A cluster is stable if at least this share of the ``n_halves`` fits chose it.
    n_halves : int
    max_false_picks : float
        The bound on the expected number of stable clusters that say nothing about the target.
    """

    leaders: Indices
    min_frequency: float
    n_halves: int
    max_false_picks: float

    def is_stable(self, frequencies: Array) -> Array:
        """Return a mask of the columns in the stable clusters."""
        return frequencies >= self.min_frequency


@dataclass(frozen=True, eq=False)
class TableMetric(StoresTable):
    """A table metric holds a learned distance, its training rows and its held-out score.

    Attributes
    ----------
    columns : Columns
    metric : Metric
        The metric of the chosen variant.
    weights : ndarray of shape (n_columns,)
        The paper's w, for each column of the table.
    points : ndarray of shape (n_rows, n_dimensions)
        The stored rows in the learned space.
    rows : StoredRows
        Their kept columns, as they were given.
    ids : StoredRows or None
        Their ids, or None if they go by position.
    target : Classes, Numbers or None
        The targets of the `labelled_rows`. It is None if the metric learned from comparisons.
    score : Score or None
        It is None if there was too little to hold out.
    held_out : HeldOutMap or None
    frequencies : ndarray of shape (n_columns,) or None
        The share of the resamples that chose each column's cluster, if there were any.
    stability : Stability or None
        Formats 1 to 3 lack it, and their frequencies are of single columns that a fit kept.
    carried : StoredRows or None
        The columns that are stored only to be shown.
    unseen_radii : ndarray or None
        For each kept column, how far an unseen value lies from the centre. Formats 1 to 3 lack it.
    arguments : FitArguments
    unlabelled : ndarray of int or None
        The positions of any rows that were added without a target, only to be searched.
    """

    refusal = Refusal(
        for_file=(
            "a metric alone, which supports `transform`, `similar`, `add`, `export`, `inspect` "
            "and `report`. To predict, make the model with `farmetric fit`."
        )
    )

    columns: Columns
    metric: Metric
    weights: Floats
    points: Floats
    rows: StoredRows
    ids: StoredRows | None
    target: Classes | Numbers | None
    score: Score | None
    held_out: HeldOutMap | None
    frequencies: Floats | None
    carried: StoredRows | None = None
    unseen_radii: Floats | None = None
    arguments: FitArguments = field(default_factory=FitArguments)
    stability: Stability | None = None
    unlabelled: Indices | None = None

    @cached_property
    def labelled_rows(self) -> Indices:
        """Return the positions of the stored rows that were not added without a target."""
        rows = np.arange(self.n_rows)
        return rows if self.unlabelled is None else np.delete(rows, self.unlabelled)

    @property
    def n_learned(self) -> int:
        return len(self.labelled_rows)

    def stored_labels(self) -> Array | None:
        if self.target is None:
            return None
        known = self.target.values_as_given(np.arange(len(self.labelled_rows)))
        if self.unlabelled is None:
            return known
        labels = np.full(self.n_rows, None if self.target.has_classes else np.nan)
        labels[self.labelled_rows] = known
        return labels

    @property
    def fit_arguments(self) -> FitArguments:
        return self.arguments

    def has_learned_from(self, rows: Array) -> bool:
        return bool(np.isin(rows, self.labelled_rows).any())

    def why_no_refit(self) -> str | None:
        if self.target is None:
            return "it does not store the comparisons that it learned from"
        return None

    def with_row_numbers(self, numbers: Any) -> Self:
        return replace(self, ids=store_ids(pd.Index(numbers, name=DEFAULT_ID_NAME)))

    def embed(self, table: Table, pool: ThreadPool = SERIAL, quiet: bool = False) -> Array:
        return embed(table, self.columns.encoding, self.metric, self.unseen_radii, pool, quiet)

    def check(self) -> None:
        """Raise a ValueError that names the first field which does not fit the others."""
        encoding = self.columns.encoding
        unlabelled = self.unlabelled
        are_rows = unlabelled is None or are_indices(unlabelled, self.n_rows, len(unlabelled))
        require(are_rows, "the unlabelled rows")
        if self.target is not None:
            self.target.check(len(self.labelled_rows))
        self.arguments.check(self.n_rows)
        self.columns.check_stored(self.metric, self.row_store)
        for by_column in (self.weights, self.frequencies):
            require(by_column is None or is_finite(by_column, encoding.n_columns), "the weights")
        if self.stability is not None:
            n_columns = encoding.n_columns
            has_leaders = are_indices(self.stability.leaders, n_columns, n_columns)
            require(has_leaders and self.frequencies is not None, "the stability selection")
        radii = self.unseen_radii
        require(radii is None or is_finite(radii, len(encoding.names)), "the metric")
        require(self.score is None or self.score.measure in MEASURES, "the score")
        if self.held_out is not None:
            n_held_out = len(self.held_out.rows)
            n_dimensions = min(2, self.held_out.points.shape[-1])
            require(
                n_held_out
                and n_dimensions
                and are_indices(self.held_out.rows, len(self.labelled_rows), n_held_out)
                and is_finite(self.held_out.points, n_held_out, n_dimensions),
                "the map",
            )


def nearest_vote(target: Target, neighbours: Array) -> Array:
    """Predict each row from the first `N_NEIGHBORS` of its ``neighbours``, nearest first."""
    return target.unweighted_vote(neighbours[:, :N_NEIGHBORS])
