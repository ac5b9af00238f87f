"""A `Model` is the record of a fitted classifier or regressor, which every later layer takes.

A prediction takes four steps. A table is parsed into `Cells`, and those are encoded. The metric
places the encoded rows and finds their neighbours, which makes a `Query`. The ensemble answers it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_numbers import DEFAULT_ID_NAME
from farmetric.data.row_store import store_ids
from farmetric.data.tables import Encoding, StoredRows, Table
from farmetric.data.tables.categories import ONE_HOT_LEVELS
from farmetric.data.tables.embedding_encoders import TextEncoder
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.reader import Cells
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import SERIAL, UNCOMPILED, ThreadPool, blocks
from farmetric.predictor.capabilities import Predicts, StoresTable
from farmetric.predictor.columns.profile import Profile
from farmetric.predictor.columns.record import Columns, encoded_blocks, with_time_column
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.provenance import Dependence, OutOfFold, TrainingLog
from farmetric.predictor.query import Neighbourhood, Query
from farmetric.predictor.ranges import prediction_ranges
from farmetric.predictor.shifts import MAX_ROWS_PER_SUBJECT, MUCH_HARDER_LOSS_RATIO, UnseenValue
from farmetric.predictor.targets import Target
from farmetric.search.index import ApproximateIndex


@dataclass(frozen=True, eq=False)
class Model(Predicts, StoresTable):
    """A model holds all that a classifier or a regressor has learned, and its training rows.

    Attributes
    ----------
    columns : Columns
        The schema and the importances, and the encoding of the metric's inputs.
    value_encoding : Encoding
        The encoding of the values that the parts read.
    metric : Metric
    points : ndarray of shape (n_rows, n_dimensions)
        The stored rows in the learned space.
    rows : StoredRows
        Their kept columns, as they were given.
    ids : StoredRows or None
        Their ids, or None if they go by position.
    target : Target
    eligible : ndarray of int
        The rows that may be a prediction's neighbours, in the order that breaks ties.
    ensemble : Ensemble
    log : TrainingLog
    held_out_distances : ndarray
        The `Query.mean_distance` of held-out rows, sorted. Novelty is a rank among these.
    dependence : Dependence
        The groups and the times of the stored rows.
    out_of_fold : OutOfFold or None
        The predictions of cross-validation.
    carried : StoredRows or None
        The columns that are stored only to be shown.
    profile : Profile or None
        The distribution of each kept column among the stored rows.
    min_missing_cells : int
        From fewer empty cells of a column, a model has not learned what one means.
    """

    min_missing_cells: ClassVar[int] = 10
    caveat_on_addition = (
        "The added rows serve as neighbours, but the metric, the column effects, the trees and "
        "the calibration have not learned from them."
    )

    columns: Columns
    value_encoding: Encoding
    metric: Metric
    points: Floats
    rows: StoredRows
    ids: StoredRows | None
    target: Target
    eligible: Indices
    ensemble: Ensemble
    log: TrainingLog
    held_out_distances: Floats
    dependence: Dependence
    out_of_fold: OutOfFold | None = None
    carried: StoredRows | None = None
    profile: Profile | None = None

    # Facts about the model.

    @property
    def n_learned(self) -> int:
        """Return the number of rows that it has learned from, which can be more than it stores."""
        return max(self.log.n_rows or 0, self.n_rows)

    @property
    def cost(self) -> int:
        return self.points.size

    @cached_property
    def sizes(self) -> Array:  # type: ignore[override]
        """Return the number of stored rows in each class."""
        _, sizes = self.target.summary()
        return sizes

    @property
    def n_neighbors(self) -> int:
        return self.ensemble.neighbours.n_neighbors

    @property
    def importance_loss(self) -> str:
        return "held-out loss" if self.dependence.times is None else "the latest rows' loss"

    @property
    def fit_arguments(self) -> FitArguments:
        return self.log.arguments

    @cached_property
    def time_column(self) -> str | None:  # type: ignore[override]
        """Return the name of the kept column that holds the time, if there is one."""
        position = self.dependence.time_source
        if position is None or position not in self.columns.encoding.sources:
            return None
        return self.columns.schema.names[position]

    def part_shares(self) -> dict[str, float]:
        return self.ensemble.shares()

    def column_of(self, position: int) -> str:
        """Return the name of the column that has the encoded value at this position."""
        return self.columns.schema.names[int(self.value_encoding.groups[position])]

    def integer_id_columns(self) -> list[str]:
        """Return the kept columns of whole numbers that proved to be ids, whatever their names.

        Each of their values has few rows, and a row with an unseen one is much harder to predict.
        """
        names = []
        for shift in self.ensemble.shifts:
            if (
                isinstance(shift.condition, UnseenValue)
                and shift.relative_loss >= MUCH_HARDER_LOSS_RATIO
            ):
                name = self.column_of(shift.condition.position)
                cells = self.rows.table().column(self.rows.names.index(name)).dropna()
                are_whole = cells.dtype.kind in "iuf" and (cells % 1 == 0).all()
                if are_whole and len(cells) <= MAX_ROWS_PER_SUBJECT * cells.nunique():
                    names.append(name)
        return names

    # Changed copies.

    def with_row_numbers(self, numbers: Any) -> Self:
        return replace(self, ids=store_ids(pd.Index(numbers, name=DEFAULT_ID_NAME)))

    def with_profile(self) -> Self:
        """Return the model with the profile of the rows that it now stores."""
        return replace(self, profile=Profile.of(self.rows.table(), self.kept_kinds()))

    # Reading and encoding new rows.

    def with_default_time(self, table: Table, quiet: bool = True) -> Table:
        name = self.time_column
        if name is None or name in table.names or not table.named:
            return table
        assert self.dependence.times is not None
        latest_row = self.rows.table([int(self.dependence.times.argmax())])
        return with_time_column(table, name, latest_row.column(self.rows.names.index(name)), quiet)

    def read_blocks(self, table: Table, quiet: bool = False) -> Iterator[tuple[slice, Cells]]:
        table = self.with_default_time(table, quiet)
        row_blocks = encoded_blocks(table, self.columns.encoding, self.metric)
        return self.columns.read(
            table, row_blocks, self.target.estimator_name, quiet, self.profile, self.time_column
        )

    def encode(self, table: Table) -> EncodedRows:
        """Encode a whole table at once, without a check for drift."""
        cells = self.columns.encoding.cells(
            self.with_default_time(table), self.target.estimator_name
        )
        return self.encode_cells(cells)

    def encode_cells(self, cells: Cells) -> EncodedRows:
        """Encode parsed cells, both as the metric's inputs and as the parts' values."""
        return EncodedRows.of_cells(cells, self.columns.encoding, self.value_encoding)

    def encode_blocks(
        self, table: Table, quiet: bool = False
    ) -> Iterator[tuple[slice, EncodedRows]]:
        """Encode each of the blocks of `read_blocks`."""
        cell_blocks = self.read_blocks(table, quiet)
        return ((block, self.encode_cells(cells)) for block, cells in cell_blocks)

    def unknown_cells(self, cells: Cells) -> Array | None:
        """Return a mask of the cells that are missing or new where training had few such cells.

        This is `Query.unknown`. It is None if there is no such cell, or no record of the fit.
        """
        if self.out_of_fold is None or self.profile is None:
            return None
        numbers = cells.matrix.block(slice(None))
        is_unknown = np.isnan(numbers) & (self.profile.n_missing < self.min_missing_cells)
        # An unseen category has a negative code.
        is_unknown |= (numbers < 0) & self._has_few_levels
        return is_unknown if is_unknown.any() else None

    @cached_property
    def _has_few_levels(self) -> Array:
        """Mark the categories of few levels. Among many, the held-out rows had new ones too."""
        one_hots = [column.one_hot for column in self.columns.encoding.reader.columns]
        return np.array(
            [one_hot is not None and len(one_hot.levels) <= ONE_HOT_LEVELS for one_hot in one_hots]
        )

    # Placing and predicting new rows.

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        """Return the search index of the eligible rows, with the metric that places a query."""
        index = ApproximateIndex(self.points, self.eligible)
        trend = self.ensemble.trend
        ceilings = None if trend is None else trend.ceilings
        return Neighbourhood(self.metric, index, self.target, ceilings)

    def embed(self, table: Table, pool: ThreadPool = SERIAL, quiet: bool = False) -> Array:
        points = np.empty((table.n_rows, self.metric.factor.shape[1]), np.float32)
        for block, cells in self.read_blocks(table, quiet):
            inputs = self.neighbourhood.clip_time(self.columns.encoding.encode(cells))
            points[block] = self.metric.transform(inputs, dtype=np.float32, pool=pool)
        return points

    def query(self, rows: EncodedRows, pool: ThreadPool, exclude: Array | None = None) -> Query:
        """Find the rows' neighbours. ``exclude`` has for each a stored row that may not be one."""
        return self.neighbourhood.query(rows, self.n_neighbors, pool, exclude)

    def queries(
        self,
        table: Table,
        pool: ThreadPool,
        exclude: Array | None = None,
        ranges: bool = True,
        quiet: bool = False,
    ) -> Iterator[Query]:
        """Yield a `query` for each batch of a table's rows that can be predicted at once.

        Without ``ranges``, the queries do not mark the unknown cells, which only ranges
        need.
        """
        for block, cells in self.read_blocks(table, quiet):
            rows = self.encode_cells(cells)
            batch_size = self.neighbourhood.block_rows(rows, self.n_neighbors)
            unknown = self.unknown_cells(cells) if ranges and self.target.has_ranges else None
            for batch in blocks(len(rows), batch_size):
                excluded = None if exclude is None else exclude[block][batch]
                query = self.query(rows.take(batch), pool, excluded)
                yield query if unknown is None else replace(query, unknown=unknown[batch])

    def predict_table(
        self, table: Table, pool: ThreadPool, coverage: float | None, with_novelty: bool
    ) -> tuple[Array, Array, Array | None]:
        if coverage is not None:
            coverage = float(coverage)
            self.ensemble.stack.warn_if_unsupported(coverage)
        values = []
        ranges = []
        distances = []
        for query in self.queries(table, pool, ranges=coverage is not None):
            values.append(self.ensemble.predict(query))
            if coverage is None:
                ranges.append(query.points[:, :0])
            else:
                ranges.append(prediction_ranges(self, query, coverage))
            if with_novelty:
                distances.append(query.mean_distance())
        novelty = self.novelty(table, np.concatenate(distances)) if with_novelty else None
        return np.concatenate(values), np.concatenate(ranges), novelty

    # Novelty.

    def mean_distances(
        self, points: Array, pool: ThreadPool, exclude: Array | None = None
    ) -> Array:
        """Return each point's mean distance to its nearest few stored rows."""
        return self.neighbourhood.mean_distances(points, self.n_neighbors, pool, exclude)

    def novelty(self, table: Table, distances: Array) -> Array:
        """Return the share of held-out rows whose `mean_distances` were smaller than each row's.

        A row with a text that is out of the vocabulary has a novelty of 1.
        """
        # Among categories many distances are equal, and rounding must not break those ties.
        n_smaller = self.held_out_distances.searchsorted(distances * (1 - 1e-4) - 1e-4)
        novelty = n_smaller / len(self.held_out_distances)
        encoding = self.columns.encoding
        for encoder in encoding.encoders:
            if isinstance(encoder, TextEncoder):
                position = int(encoding.sources.searchsorted(encoder.source))
                texts = self._kept_columns(table).column(position)
                novelty[encoder.is_out_of_vocabulary(texts)] = 1
        return novelty

    def usual_distance(self, novelty: float) -> float:
        """Return the greatest of the `mean_distances` that has no more novelty than this."""
        return float(self.held_out_distances[int(novelty * len(self.held_out_distances))])

    def _kept_columns(self, table: Table) -> Table:
        """Return the kept columns of new rows, with their text read as values."""
        table = self.with_default_time(table)
        encoding = self.columns.encoding
        positions = encoding.locate(table)
        return encoding.read(table, positions).select(positions)

    # Validating a model that was read from a file.

    def check(self) -> None:
        """Raise a ValueError that names the first field which does not fit the others."""
        self.target.check(self.n_rows)
        self.ensemble.check()
        self._check_encodings()
        self._check_neighbours()
        self.log.arguments.check(self.n_rows)
        if self.profile is not None:
            self.profile.check(self.columns.encoding.names, self.n_rows)
        self.dependence.check(self.n_rows)
        distances = self.held_out_distances
        are_finite = is_finite(distances, len(distances) or 1)
        require(are_finite and (np.diff(distances) >= 0).all(), "the distances")
        self._check_parts()
        self._check_stacks()

    def _check_encodings(self) -> None:
        inputs = self.columns.encoding
        values = self.value_encoding
        values.check()
        require(
            values.names == inputs.names
            and values.n_columns == inputs.n_columns
            and np.array_equal(values.sources, inputs.sources),
            "the columns",
        )
        self.columns.check_stored(self.metric, self.row_store, values)

    def _check_neighbours(self) -> None:
        require(self.n_neighbors <= self.n_rows, "the settings of the vote")
        weighted_rows = np.flatnonzero(self.target.weights)
        require(
            are_indices(self.eligible, self.n_rows, len(weighted_rows))
            and np.array_equal(np.sort(self.eligible), weighted_rows),
            "the neighbours",
        )

    def _check_parts(self) -> None:
        for part in self.ensemble.parts.values():
            part.check(self.target, self.value_encoding)
        if self.ensemble.duplicate_vote is not None:
            self.ensemble.duplicate_vote.check(self.target)
        ceilings = self.neighbourhood.ceilings
        if ceilings is not None:
            has_one_per_input = ceilings.shape == self.columns.encoding.groups.shape
            require(has_one_per_input and not np.isnan(ceilings).any(), "the trend")

    def _check_stacks(self) -> None:
        ensemble = self.ensemble
        query = self._blank_query()
        ensemble.stack.check(ensemble.part_outputs(query), self.target)
        for shift in ensemble.shifts:
            shift.condition.check(len(self.value_encoding.groups))
            shift.stack.check(ensemble.part_outputs(query), self.target)
        if self.out_of_fold is not None:
            n_held_out = len(self.out_of_fold.rows)
            width = query.part_output(ensemble.neighbours).terms.shape[1]
            require(
                are_indices(self.out_of_fold.rows, self.n_rows, n_held_out)
                and is_finite(self.out_of_fold.predictions, n_held_out, width),
                "the held-out rows",
            )

    def _blank_query(self) -> Query:
        """Return a row of zeros with one neighbour, which the parts can answer without a search."""
        encoding = self.columns.encoding
        row = EncodedRows(
            np.zeros((1, len(encoding.groups)), np.float32),
            np.zeros((1, len(self.value_encoding.groups)), np.float32),
            encoding.sources.searchsorted(encoding.groups),
            encoding.sources.searchsorted(self.value_encoding.groups),
        )
        distances = np.zeros((1, 1))
        neighbours = self.eligible[None, :1]
        return Query(self.neighbourhood, row, self.points[:1], distances, neighbours, UNCOMPILED)
