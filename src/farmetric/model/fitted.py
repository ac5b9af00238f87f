"""The records that a fit returns. Estimators, analysis, plots and the model file all take these."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from farmetric.arrays import Array
from farmetric.effort import current_effort
from farmetric.model.catalogue import ROW, Catalogue, ids_as_index, row_ids, store_ids
from farmetric.model.directions import Direction
from farmetric.model.drift import Comparison, DriftWarning, Profile
from farmetric.model.encoded import Encoded
from farmetric.model.ensemble import Ensemble
from farmetric.model.index import Index
from farmetric.model.metric import Metric
from farmetric.model.query import Neighbourhood, Query
from farmetric.model.targets import Classes, Numbers
from farmetric.notes import warn
from farmetric.search.threads import SERIAL, Threads, blocks
from farmetric.tables import Encoding, Schema, StoredRows, Table
from farmetric.tables.categories import ONE_HOT_LEVELS
from farmetric.tables.cells import Floats
from farmetric.tables.embedded import Texts
from farmetric.tables.matrix import Indices, sample_rows
from farmetric.tables.reader import Cells
from farmetric.wording import quote

# The training rows that stand in for held-out ones in a model of format 1.
_PROBES = 1000
# From fewer empty cells of a column, a model has not learned what one means.
_ENOUGH_MISSING = 10


@dataclass(frozen=True, eq=False)
class Columns:
    """What was made of a table's columns. The encoding has only the kept ones.

    ``errors`` are the standard errors of the importances. A model of format 1 has none, and its
    importances are each column's spread in the learned space.
    """

    schema: Schema
    encoding: Encoding
    importances: Floats
    errors: Floats | None
    # For each column, a kept one that says much the same, or -1.
    stand_ins: Indices
    directions: tuple[Direction, ...]
    path: dict[str, Array]
    # By name, the one value of columns that were left out for having no other.
    constants: dict[str, str] | None = None

    def query_ids(self, stored: StoredRows | None, X: Any, table: Table) -> pd.Index:
        """Name new rows as the ``stored`` ids name the training rows."""
        name, schema = None if stored is None else stored.names[0], self.schema
        # An unnamed index is called "row", as an ordinary column may be too.
        is_id = name in table.names and name not in (schema.names[i] for i in schema.used)
        return row_ids(X, table, table.names.index(name) if is_id else None)

    def read(
        self,
        table: Table,
        cuts: list[slice],
        owner: str,
        quiet: bool,
        profile: Profile | None,
        clock: str | None,
    ) -> Iterator[tuple[slice, Cells]]:
        """Unless ``quiet``, with a warning at the end for each column that has changed."""
        comparison = None if quiet or profile is None else Comparison(profile, self, clock)
        for cut in cuts:
            cells = self.encoding.cells(table.take(cut), owner, quiet)
            yield cut, cells
            if comparison is not None:
                comparison.observe(cells)
        if comparison is not None:
            comparison.observe_constants(table)
            for sentence in comparison.findings():
                warn(sentence, DriftWarning)


@dataclass(frozen=True, eq=False)
class Selection:
    """A selector's choice, and the share of its resamples that each column passed."""

    columns: Columns
    frequencies: Floats
    # Of the model that ranked the kept columns. Formats 1 and 2 lack it.
    metric: Metric | None = None


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Some stored rows, and what a model that had not learned from each predicted for it.

    That is an estimate, or the probabilities before any class weights, with the classes of the fit
    in their order of appearance.
    """

    rows: Indices
    predictions: Floats


@dataclass(frozen=True, eq=False)
class Dependence:
    """How the rows of a fit depend on each other, which says who may validate whom.

    Rows of one of the ``families`` stay on one side of a fold. With ``times``, which are ranks, the
    held-out rows come after the others. ``clock`` is the position of a column that tells the time.
    """

    families: Indices | None = None
    times: Indices | None = None
    clock: int | None = None

    def take(self, rows: Array) -> "Dependence":
        families, times = (None if x is None else x[rows] for x in (self.families, self.times))
        return Dependence(families, times, self.clock)

    def extended(self, count: int) -> "Dependence":
        """With so many more rows, each later than the last and a family of its own."""
        families, times = (
            None if x is None else np.append(x, x.max() + 1 + np.arange(count))
            for x in (self.families, self.times)
        )
        return Dependence(families, times, self.clock)


@dataclass(frozen=True, eq=False)
class TrainingLog:
    """How the metric was learned. Without triplets, ``history`` is the loss of each block."""

    history: Floats
    weight_alpha: float | None = None
    n_targets: int | None = None
    # "piecewise" if it saw ramps.
    encoding: str = "plain"


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier or a regressor."""

    columns: Columns
    # The encoding of the values that parts read, which a model of format 1 lacks.
    levels: Encoding | None
    metric: Metric
    # The training rows: in the learned space, as they were given, and their names if they had any.
    points: Floats
    rows: StoredRows
    ids: StoredRows | None
    target: Classes | Numbers
    # The rows that may be a prediction's neighbours, in the order that breaks ties.
    eligible: Indices
    ensemble: Ensemble
    log: TrainingLog
    # Sorted, the `Query.mean_distance` of held-out rows, which a model of format 1 lacks.
    usual_distances: Floats | None = None
    # Models of formats 1 and 2 lack these.
    out_of_fold: OutOfFold | None = None
    dependence: Dependence | None = None
    # Columns that are stored only to be shown.
    carried: StoredRows | None = None
    profile: Profile | None = None

    @property
    def row_ids(self) -> pd.Index:
        return ids_as_index(self.ids, len(self.points))

    @property
    def n_rows(self) -> int:
        return len(self.points)

    @property
    def cost(self) -> int:
        """About how many cells a prediction visits."""
        return self.points.size

    @property
    def sizes(self) -> Array:
        """The rows of each class."""
        return self.target.summary()[1]

    @property
    def n_neighbors(self) -> int:
        return self.ensemble.voter.n_neighbors

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return Neighbourhood(self.metric, Index(self.points, self.eligible), self.target)

    @cached_property
    def catalogue(self) -> Catalogue:
        labels = self.target.shown(np.arange(len(self.points)))
        return Catalogue(self.points, self.ids, labels, self.rows, self.carried)

    def numbered(self, numbers: Any) -> "Model":
        """With its training rows called by these numbers, in place of their positions."""
        return replace(self, ids=store_ids(pd.Index(numbers, name=ROW)))

    def query_ids(self, X: Any, table: Table) -> pd.Index:
        return self.columns.query_ids(self.ids, X, table)

    def embed(self, table: Table, pool: Threads = SERIAL, quiet: bool = False) -> Array:
        """The rows in the learned space, with a warning for each column that has changed."""
        points = np.empty((table.n_rows, self.metric.factor.shape[1]), np.float32)
        for cut, cells in self.read_blocks(table, quiet):
            inputs = self.columns.encoding.encode(cells)
            points[cut] = self.metric.transform(inputs, dtype=np.float32, pool=pool)
        return points

    def encode(self, table: Table) -> Encoded:
        return self.encode_cells(self.columns.encoding.cells(self.completed(table), self._owner))

    def encode_cells(self, cells: Cells) -> Encoded:
        return Encoded.of_cells(cells, self.columns.encoding, self.levels)

    def read_blocks(self, table: Table, quiet: bool = False) -> Iterator[tuple[slice, Cells]]:
        """As many rows at a time as fit in memory, with the warnings of `embed`."""
        table = self.completed(table, quiet)
        cuts = encoded_blocks(table, self.columns.encoding, self.metric)
        return self.columns.read(table, cuts, self._owner, quiet, self.profile, self.clock)

    def encode_blocks(self, table: Table, quiet: bool = False) -> Iterator[tuple[slice, Encoded]]:
        return ((cut, self.encode_cells(cells)) for cut, cells in self.read_blocks(table, quiet))

    def query(self, rows: Encoded, pool: Threads, exclude: Array | None = None) -> Query:
        return self.neighbourhood.query(rows, self.n_neighbors, pool, exclude)

    def queries(
        self, table: Table, pool: Threads, exclude: Array | None = None, ranges: bool = True
    ) -> Iterator[Query]:
        """For all the rows of a table, as many at a time as can be predicted.

        Only ``ranges`` need to know which cells are unknown.
        """
        for cut, cells in self.read_blocks(table):
            rows = self.encode_cells(cells)
            size = self.neighbourhood.block_rows(rows, self.n_neighbors, current_effort())
            unknown = self.unknown(cells) if ranges and isinstance(self.target, Numbers) else None
            for block in blocks(len(rows), size):
                own = None if exclude is None else exclude[cut][block]
                query = self.query(rows.take(block), pool, own)
                yield query if unknown is None else replace(query, unknown=unknown[block])

    @property
    def clock(self) -> str | None:
        """The name of the kept column that tells the time."""
        position = None if self.dependence is None else self.dependence.clock
        if position is None or position not in self.columns.encoding.sources:
            return None
        return self.columns.schema.names[position]

    def completed(self, table: Table, quiet: bool = True) -> Table:
        """Rows that do not say when they are get the latest stored time."""
        if (name := self.clock) is None or name in table.names or not table.named:
            return table
        assert self.dependence is not None
        assert self.dependence.times is not None
        latest = self.rows.table([int(self.dependence.times.argmax())])
        return with_time(table, name, latest.column(self.rows.names.index(name)), quiet)

    def novelty(self, table: Table, distances: Array) -> Array:
        """The share of held-out rows whose `mean_distances` were smaller than these rows'."""
        # Among categories many distances are equal, and rounding must not break those ties.
        novelty = self._usual.searchsorted(distances * (1 - 1e-4) - 1e-4) / len(self._usual)
        encoding = self.columns.encoding
        for each in (encoder for encoder in encoding.encoders if isinstance(encoder, Texts)):
            position = int(encoding.sources.searchsorted(each.source))
            novelty[each.is_foreign(self.kept_columns(table).column(position))] = 1
        return novelty

    def mean_distances(self, points: Array, pool: Threads, exclude: Array | None = None) -> Array:
        return self.neighbourhood.mean_distances(points, self.n_neighbors, pool, exclude)

    def kept_columns(self, table: Table) -> Table:
        """Those columns of new rows, with their text read as values."""
        table = self.completed(table)
        positions = (encoding := self.columns.encoding).locate(table)
        return encoding.read(table, positions).select(positions)

    def profiled(self) -> "Model":
        """With the profile of the rows that it now stores."""
        kinds = [self.columns.schema.kinds[i] for i in self.columns.encoding.sources]
        return replace(self, profile=Profile.of(self.rows.table(), kinds))

    @property
    def _owner(self) -> str:
        return "FARMClassifier" if isinstance(self.target, Classes) else "FARMRegressor"

    @cached_property
    def _usual(self) -> Array:
        if self.usual_distances is not None:
            return self.usual_distances
        own = np.arange(len(self.points))[sample_rows(len(self.points), _PROBES)]
        return np.sort(self.mean_distances(self.points[own], SERIAL, own))

    def unknown(self, cells: Cells) -> Array | None:
        """`Query.unknown`, or None if there is no such cell. The older formats look for none."""
        if self.out_of_fold is None or self.profile is None:
            return None
        numbers = cells.matrix.block(slice(None))
        unknown = np.isnan(numbers) & (self.profile.missing < _ENOUGH_MISSING)
        unknown |= (numbers < 0) & self._has_few_levels
        return unknown if unknown.any() else None

    @cached_property
    def _has_few_levels(self) -> Array:
        """Where levels are many, the held-out rows had new ones too."""
        one_hots = (each.one_hot for each in self.columns.encoding.reader.columns)
        return np.array([x is not None and len(x.levels) <= ONE_HOT_LEVELS for x in one_hots])


def with_time(table: Table, name: str, latest: pd.Series, quiet: bool) -> Table:
    if not quiet:
        warn(f"There is no column {quote(name)}, so the rows get its latest training value.")
    frame = pd.DataFrame(table.values).set_axis(table.names, axis=1)
    values = frame.assign(**{name: latest.repeat(table.n_rows).set_axis(frame.index)})
    return replace(table, values=values, names=(*table.names, name))


def embed(
    table: Table, encoding: Encoding, metric: Metric, pool: Threads, owner: str, quiet: bool
) -> Array:
    """Encode and project rows, a block at a time."""
    points = np.empty((table.n_rows, metric.factor.shape[1]), np.float32)
    for block in encoded_blocks(table, encoding, metric):
        inputs = encoding.transform(table.take(block), owner, quiet)
        points[block] = metric.transform(inputs, dtype=np.float32, pool=pool)
    return points


def encoded_blocks(table: Table, encoding: Encoding, metric: Metric) -> list[slice]:
    width = metric.factor.shape[1] if encoding.sparse else metric.n_inputs
    return blocks(table.n_rows, 2 * current_effort().block_cells // width)
