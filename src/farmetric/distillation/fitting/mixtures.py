"""Mixtures of a model's stored rows, and its answers to them, from which trees can learn it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric._core.memory import rows_per_block
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.matrix import Matrix
from farmetric.data.tables.reader import Cells
from farmetric.distillation.fitting.period import Period
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.model import Model
from farmetric.predictor.ranges import ranges
from farmetric.predictor.stack import COVERAGE
from farmetric.search.index import Index

_NEIGHBOURS = 10
# The share of the mixtures with one cell empty or unseen, as new rows can have.
_BLANKED = 0.02
# The share of the mixtures that are dated after training, by up to one training period.
_LATER = 0.25
# This share of a mixture's numbers lie between the two rows', if their column has so many values.
# That cut the test error by 2% on concrete and 9% on ames.
_BETWEEN, _MANY_VALUES = 1 / 3, 12


@dataclass(frozen=True, eq=False)
class Teacher:
    """A model, and the ``numbers`` of its stored rows at ``rows``.

    The cell of a text or a vector is the place among those rows of the one that holds it. In
    the ``masked`` columns every row looks like a new subject: a category is unseen, and any other
    cell is missing.
    """

    model: Model
    rows: Array
    cells: Cells
    numbers: Array
    encoded: EncodedRows | None
    pool: ThreadPool
    effort: Effort
    masked: tuple[int, ...]

    @classmethod
    def of(
        cls,
        model: Model,
        rows: Array,
        pool: ThreadPool,
        effort: Effort,
        masked: tuple[int, ...] = (),
    ) -> "Teacher":
        encoding = model.columns.encoding
        table = model.rows.table(rows)
        embedded = _embedded(model)
        if texts := [encoding.names[place] for place in masked if embedded[place]]:
            table = replace(table, values=table.values.assign(**dict.fromkeys(texts)))
        cells = encoding.cells(table)
        numbers = cells.matrix.block(slice(None)).copy()
        for place in masked:
            numbers[:, place] = np.nan if encoding.reader.columns[place].one_hot is None else -1
        numbers[:, embedded] = np.arange(len(rows))[:, None]
        encoded = model.encode_cells(cells) if embedded.any() else None
        return cls(model, rows, cells, numbers, encoded, pool, effort, masked)

    def neighbours(self, places: Array) -> Array:
        """For each of these rows, the nearest among them, with itself."""
        points = self.model.points[self.rows[places]]
        return np.asarray(places[Index.of(points).nearest(points, _NEIGHBOURS + 1, self.pool)[1]])

    def mixed(self, first: Array, second: Array, rng: np.random.Generator) -> Array:
        """Each cell from one row or the other, in a share that is uniform as Shapley's are."""
        is_second = rng.random((len(first), self.numbers.shape[1])) < rng.random((len(first), 1))
        ours, theirs, shape = self.numbers[first], self.numbers[second], is_second.shape
        between = self._plausible(ours + rng.random(shape) * (theirs - ours))
        is_between = self._are_amounts & np.isfinite(between) & (rng.random(shape) < _BETWEEN)
        return np.where(is_between, between, np.where(is_second, theirs, ours))

    def pushed(self, numbers: Array, rows: Array, others: Array, rng: np.random.Generator) -> Array:
        """Moved away from the ``others``, by up to as much as the ``rows`` differ from those."""
        moved = numbers + rng.random((len(rows), 1)) * (self.numbers[rows] - self.numbers[others])
        return np.where(self._are_amounts & np.isfinite(moved), self._plausible(moved), numbers)

    def _plausible(self, numbers: Array) -> Array:
        """Within the stored rows' range, and whole in a column of whole numbers."""
        are_whole, stored = ~(self.numbers % 1 > 0).any(axis=0), self.numbers
        numbers = np.where(are_whole, numbers.round(), numbers)
        return np.asarray(numbers.clip(np.fmin.reduce(stored), np.fmax.reduce(stored)))

    @cached_property
    def _are_amounts(self) -> Array:
        encoding, coded = self.model.columns.encoding, dict(self.model.columns.schema.special)
        columns = zip(encoding.reader.columns, encoding.sources, self.numbers.T, strict=True)
        return np.array(
            [
                column.kind == "number"
                and source not in coded
                and len(np.unique(own)) > _MANY_VALUES
                for column, source, own in columns
            ]
        )

    def unsettled(self, numbers: Array, rng: np.random.Generator) -> None:
        """Give some mixtures what only new rows have: an unknown cell, or a later time."""
        # A category that one stored row has stands for those that no stored row has.
        for column, reading in enumerate(self.model.columns.encoding.reader.columns):
            if reading.one_hot is not None:
                levels, counts = np.unique(self.numbers[:, column], return_counts=True)
                is_lone = np.isin(numbers[:, column], levels[counts == 1])
                numbers[is_lone & (rng.random(len(numbers)) < 0.5), column] = -1
        model, rows = self.model, np.flatnonzero(rng.random(len(numbers)) < _BLANKED)
        if len(plain := np.flatnonzero(~_embedded(model))):
            columns, kinds = rng.choice(plain, len(rows)), model.columns.encoding.reader.columns
            has_levels = np.array([each.one_hot is not None for each in kinds])
            is_unseen = has_levels[columns] & (rng.random(len(rows)) < 0.5)
            numbers[rows, columns] = np.where(is_unseen, -1, np.nan)
        numbers[:, list(self.masked)] = self.numbers[0, list(self.masked)]
        if (period := self.period) is not None:
            rows = np.flatnonzero(rng.random(len(numbers)) < _LATER)
            numbers[rows, period.column] = period.end + period.length * rng.random(len(rows)) ** 2

    @cached_property
    def period(self) -> Period | None:
        """The training period, if the model follows a trend in a column that is not masked."""
        period = Period.of_trend(self.model)
        return None if period is None or period.column in self.masked else period

    def answers(self, numbers: Array, own: Array | None = None, with_ranges: bool = False) -> Array:
        """Rows by the predictions, and then any ends of the usual range.

        ``own`` has for each row a stored one that it may not find.
        """
        model, found = self.model, []
        width = max(model.metric.n_inputs, model.n_neighbors * min(model.target.n_outputs, 32))
        for cut in blocks(len(numbers), rows_per_block(4 * width)):
            rows = self.encode(numbers[cut])
            query = model.query(rows, self.pool, None if own is None else own[cut])
            found.append(model.ensemble.predict(query))
            if with_ranges:
                query = replace(query, unknown=self._unknown(numbers[cut]))
                found[-1] = np.hstack([found[-1], ranges(model, query, COVERAGE)])
        return np.vstack(found)

    def encode(self, numbers: Array) -> EncodedRows:
        encoding = self.model.columns.encoding
        known = self._known(numbers)
        return EncodedRows.of_cells(
            self._cells(numbers), encoding, self.model.value_encoding, known
        )

    def _unknown(self, numbers: Array) -> Array | None:
        """Return `Query.unknown`. A masked text is missing, though its cell here is a place."""
        is_masked = np.isin(np.arange(numbers.shape[1]), self.masked)
        is_blank = is_masked & _embedded(self.model)
        return self.model.unknown(self._cells(np.where(is_blank, np.nan, numbers)))

    def _cells(self, numbers: Array) -> Cells:
        matrix = Matrix(numbers, np.arange(numbers.shape[1]), self.cells.matrix.names, True)
        return replace(self.cells, matrix=matrix)

    def _known(self, numbers: Array) -> Array | None:
        """The values of the rows' texts and vectors, which are slow to read again."""
        if self.encoded is None:
            return None
        stored, values = self.encoded, np.empty((len(numbers), self.encoded.values.shape[1]), "f")
        for column in np.flatnonzero(_embedded(self.model)):
            own = np.flatnonzero(stored.value_columns == column)
            values[:, own] = stored.values[np.ix_(numbers[:, column].astype(np.intp), own)]
        return values


def _embedded(model: Model) -> Array:
    return np.array([x.kind in ("text", "vector") for x in model.columns.encoding.reader.columns])
