"""The record of a fitted classifier or regressor, which every later layer takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.row_numbers import DEFAULT_ID_NAME
from farmetric.data.row_store import RowStore, store_ids
from farmetric.data.tables import Encoding, StoredRows, Table
from farmetric.data.tables.categories import ONE_HOT_LEVELS
from farmetric.data.tables.embedding_encoders import TextEncoder
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.reader import Cells
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import SERIAL, UNCOMPILED, ThreadPool, blocks
from farmetric.predictor.columns.drift import Profile
from farmetric.predictor.columns.record import Columns, encoded_blocks, with_time
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.provenance import Dependence, OutOfFold, TrainingLog
from farmetric.predictor.query import Neighbourhood, Query
from farmetric.predictor.shifts import MUCH_HARDER, ROWS_OF_A_SUBJECT, UnseenValue
from farmetric.predictor.targets import Classes, Numbers, Target
from farmetric.search.index import ApproximateIndex

# From fewer empty cells of a column, a model has not learned what one means.
_ENOUGH_MISSING = 10


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier or a regressor."""

    columns: Columns
    # The encoding of the values that parts read.
    value_encoding: Encoding
    metric: Metric
    # The training rows: in the learned space, as they were given, and their names if they had any.
    points: Floats
    rows: StoredRows
    ids: StoredRows | None
    target: Target
    # The rows that may be a prediction's neighbours, in the order that breaks ties.
    eligible: Indices
    ensemble: Ensemble
    log: TrainingLog
    # Sorted, the `Query.mean_distance` of held-out rows.
    usual_distances: Floats
    dependence: Dependence
    out_of_fold: OutOfFold | None = None
    # Columns that are stored only to be shown.
    carried: StoredRows | None = None
    profile: Profile | None = None

    def check(self) -> None:
        """Raise a ValueError that names the first part which does not fit the others."""
        encoding, levels, target = self.columns.encoding, self.value_encoding, self.target
        target.check(n_rows := len(self.points))
        self.ensemble.check()
        levels.check()
        same = (levels.names, levels.n_columns) == (encoding.names, encoding.n_columns)
        require(same and np.array_equal(levels.sources, encoding.sources), "the columns")
        self.columns.check_stored(self.metric, self.row_store, levels)
        require(self.n_neighbors <= n_rows, "the settings of the vote")
        eligible = np.flatnonzero(target.weights)
        fits = are_indices(self.eligible, n_rows, len(eligible))
        require(fits and np.array_equal(np.sort(self.eligible), eligible), "the neighbours")
        self.log.arguments.check(n_rows)
        if self.profile is not None:
            self.profile.check(encoding.names, n_rows)
        self.dependence.check(n_rows)
        usual = self.usual_distances
        fits = is_finite(usual, len(usual) or 1)
        require(fits and (np.diff(usual) >= 0).all(), "the distances")
        self._check_parts()

    def _check_parts(self) -> None:
        encoding, levels, ensemble = self.columns.encoding, self.value_encoding, self.ensemble
        for part in ensemble.parts.values():
            part.check(self.target, levels)
        if ensemble.duplicate_vote is not None:
            ensemble.duplicate_vote.check(self.target)
        if (ceilings := self.neighbourhood.ceilings) is not None:
            fits = ceilings.shape == encoding.groups.shape and not np.isnan(ceilings).any()
            require(fits, "the trend")
        # A blank row with one neighbour shows what the parts give the stack, and needs no search.
        groups = encoding.groups, levels.groups
        inputs, values = (np.zeros((1, len(each)), np.float32) for each in groups)
        row = EncodedRows(inputs, values, *(encoding.sources.searchsorted(each) for each in groups))
        nearest = np.zeros((1, 1)), self.eligible[None, :1]
        query = Query(self.neighbourhood, row, self.points[:1], *nearest, UNCOMPILED)
        ensemble.stack.check(ensemble.part_outputs(query), self.target)
        for shift in ensemble.shifts:
            shift.condition.check(values.shape[1])
            shift.stack.check(ensemble.part_outputs(query), self.target)
        if (held_out := self.out_of_fold) is not None:
            count, width = len(held_out.rows), query.ask(ensemble.neighbours).terms.shape[1]
            fits = are_indices(held_out.rows, self.n_rows, count)
            require(fits and is_finite(held_out.predictions, count, width), "the held-out rows")

    @property
    def row_ids(self) -> pd.Index:
        return self.row_store.row_ids

    @property
    def n_rows(self) -> int:
        return len(self.points)

    @property
    def n_learned(self) -> int:
        """The rows that it has learned from, which can be more than it stores."""
        return max(self.log.n_rows or 0, self.n_rows)

    @property
    def cost(self) -> int:
        """About how many cells a prediction visits."""
        return self.points.size

    @property
    def sizes(self) -> Array:
        """The rows of each class."""
        return cast(Classes | Numbers, self.target).summary()[1]

    @property
    def n_neighbors(self) -> int:
        return self.ensemble.neighbours.n_neighbors

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        index = ApproximateIndex(self.points, self.eligible)
        trend = self.ensemble.trend
        ceilings = None if trend is None else trend.ceilings
        return Neighbourhood(self.metric, index, self.target, ceilings)

    @cached_property
    def row_store(self) -> RowStore:
        labels = self.target.shown(np.arange(len(self.points)))
        return RowStore(self.points, self.ids, labels, self.rows, self.carried)

    def numbered(self, numbers: Any) -> "Model":
        """With its training rows called by these numbers, in place of their positions."""
        return replace(self, ids=store_ids(pd.Index(numbers, name=DEFAULT_ID_NAME)))

    def query_ids(self, X: Any, table: Table) -> pd.Index:
        return self.columns.query_ids(self.ids, X, table)

    def embed(self, table: Table, pool: ThreadPool = SERIAL, quiet: bool = False) -> Array:
        """The rows in the learned space, with a warning if columns have changed."""
        points = np.empty((table.n_rows, self.metric.factor.shape[1]), np.float32)
        for cut, cells in self.read_blocks(table, quiet):
            inputs = self.neighbourhood.capped(self.columns.encoding.encode(cells))
            points[cut] = self.metric.transform(inputs, dtype=np.float32, pool=pool)
        return points

    def encode(self, table: Table) -> EncodedRows:
        return self.encode_cells(
            self.columns.encoding.cells(self.completed(table), self.target.estimator_name)
        )

    def encode_cells(self, cells: Cells) -> EncodedRows:
        return EncodedRows.of_cells(cells, self.columns.encoding, self.value_encoding)

    def read_blocks(self, table: Table, quiet: bool = False) -> Iterator[tuple[slice, Cells]]:
        """As many rows at a time as fit in memory, with the warnings of `embed`."""
        table = self.completed(table, quiet)
        cuts = encoded_blocks(table, self.columns.encoding, self.metric)
        return self.columns.read(
            table, cuts, self.target.estimator_name, quiet, self.profile, self.time_column
        )

    def encode_blocks(
        self, table: Table, quiet: bool = False
    ) -> Iterator[tuple[slice, EncodedRows]]:
        return ((cut, self.encode_cells(cells)) for cut, cells in self.read_blocks(table, quiet))

    def query(self, rows: EncodedRows, pool: ThreadPool, exclude: Array | None = None) -> Query:
        return self.neighbourhood.query(rows, self.n_neighbors, pool, exclude)

    def queries(
        self,
        table: Table,
        pool: ThreadPool,
        exclude: Array | None = None,
        ranges: bool = True,
        quiet: bool = False,
    ) -> Iterator[Query]:
        """For all the rows of a table, as many at a time as can be predicted.

        Only ``ranges`` need to know which cells are unknown.
        """
        for cut, cells in self.read_blocks(table, quiet):
            rows = self.encode_cells(cells)
            size = self.neighbourhood.block_rows(rows, self.n_neighbors)
            unknown = self.unknown(cells) if ranges and self.target.has_ranges else None
            for block in blocks(len(rows), size):
                own = None if exclude is None else exclude[cut][block]
                query = self.query(rows.take(block), pool, own)
                yield query if unknown is None else replace(query, unknown=unknown[block])

    @property
    def time_column(self) -> str | None:
        """The name of the kept column that tells the time."""
        position = self.dependence.time_source
        if position is None or position not in self.columns.encoding.sources:
            return None
        return self.columns.schema.names[position]

    def completed(self, table: Table, quiet: bool = True) -> Table:
        """Rows that do not say when they are get the latest stored time."""
        if (name := self.time_column) is None or name in table.names or not table.named:
            return table
        assert self.dependence.times is not None
        latest = self.rows.table([int(self.dependence.times.argmax())])
        return with_time(table, name, latest.column(self.rows.names.index(name)), quiet)

    def novelty(self, table: Table, distances: Array) -> Array:
        """The share of held-out rows whose `mean_distances` were smaller than these rows'."""
        # Among categories many distances are equal, and rounding must not break those ties.
        novelty = self.usual_distances.searchsorted(distances * (1 - 1e-4) - 1e-4) / len(
            self.usual_distances
        )
        encoding = self.columns.encoding
        for each in (encoder for encoder in encoding.encoders if isinstance(encoder, TextEncoder)):
            position = int(encoding.sources.searchsorted(each.source))
            novelty[each.is_out_of_vocabulary(self.kept_columns(table).column(position))] = 1
        return novelty

    def usual_distance(self, novelty: float) -> float:
        """The greatest of the `mean_distances` that has no more novelty than this."""
        return float(self.usual_distances[int(novelty * len(self.usual_distances))])

    def mean_distances(
        self, points: Array, pool: ThreadPool, exclude: Array | None = None
    ) -> Array:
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

    def unknown(self, cells: Cells) -> Array | None:
        """Return `Query.unknown`, or None if there is no such cell or no record of the fit."""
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

    def numbered_subjects(self) -> list[str]:
        """Return the kept columns of whole numbers that proved to be ids, whatever their names.

        Each of their values has few rows, and a row with an unseen one is much harder to predict.
        """
        names = []
        for shift in self.ensemble.shifts:
            if isinstance(shift.condition, UnseenValue) and shift.relative_loss >= MUCH_HARDER:
                name = self.column_of(shift.condition.position)
                cells = self.rows.table().column(self.rows.names.index(name)).dropna()
                are_whole = cells.dtype.kind in "iuf" and (cells % 1 == 0).all()
                if are_whole and len(cells) <= ROWS_OF_A_SUBJECT * cells.nunique():
                    names.append(name)
        return names

    def column_of(self, position: int) -> str:
        """Return the name of the column that has the encoded value at this position."""
        return self.columns.schema.names[int(self.value_encoding.groups[position])]
