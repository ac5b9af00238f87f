"""A teacher is a full model that predicts synthetic rows, for trees to learn from."""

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
from farmetric.predictor.ranges import prediction_ranges
from farmetric.predictor.stack import COVERAGE

# Among a row's numbers, this is the level of a category that training never saw.
UNSEEN_LEVEL = -1


@dataclass(frozen=True, eq=False)
class Teacher:
    """A teacher holds a model and some of its stored rows, the *parents* of the synthetic rows.

    Attributes
    ----------
    model : Model
    rows : ndarray of shape (n_parents,)
        The parents' positions among the stored rows.
    cells : Cells
        The parents as the model reads them.
    numbers : ndarray of shape (n_parents, n_kept_columns)
        The parents in a form that can be mixed. A category is its level's index, and a missing
        cell is NaN. A text or a vector is the index of the parent that holds it.
    encoded : EncodedRows or None
        The encoded parents, if they have texts or vectors, which are slow to encode again.
    pool : ThreadPool
    effort : Effort
    masked : tuple of int
        The columns in which every row looks like a new subject: a category is unseen, and any
        other cell is missing.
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
        """Read the stored rows at these positions as the parents."""
        encoding = model.columns.encoding
        is_embedded = embedded_columns(model)
        table = model.rows.table(rows)
        blanks = {encoding.names[column]: None for column in masked if is_embedded[column]}
        if blanks:
            table = replace(table, values=table.values.assign(**blanks))
        cells = encoding.cells(table)

        numbers = cells.matrix.block(slice(None)).copy()
        for column in masked:
            is_category = encoding.reader.columns[column].one_hot is not None
            numbers[:, column] = UNSEEN_LEVEL if is_category else np.nan
        numbers[:, is_embedded] = np.arange(len(rows))[:, None]
        encoded = model.encode_cells(cells) if is_embedded.any() else None
        return cls(model, rows, cells, numbers, encoded, pool, effort, masked)

    @cached_property
    def period(self) -> Period | None:
        """Return the training period, if the model follows a trend in an unmasked column."""
        period = Period.of_trend(self.model)
        if period is None or period.column in self.masked:
            return None
        return period

    def predict(
        self, numbers: Array, exclude: Array | None = None, with_ranges: bool = False
    ) -> Array:
        """Return the model's predictions for rows that are given as numbers.

        ``exclude`` has for each row a stored row that may not be its neighbour. ``with_ranges``
        appends two columns, with the ends of the default range.
        """
        model = self.model
        neighbour_cells = model.n_neighbors * min(model.target.n_outputs, 32)
        block_rows = rows_per_block(4 * max(model.metric.n_inputs, neighbour_cells))
        results = []
        for block in blocks(len(numbers), block_rows):
            excluded = None if exclude is None else exclude[block]
            query = model.query(self.encode(numbers[block]), self.pool, excluded)
            predictions = model.ensemble.predict(query)
            if with_ranges:
                query = replace(query, unknown=self._unknown_cells(numbers[block]))
                predictions = np.hstack([predictions, prediction_ranges(model, query, COVERAGE)])
            results.append(predictions)
        return np.vstack(results)

    def encode(self, numbers: Array) -> EncodedRows:
        """Encode rows that are given as numbers."""
        model = self.model
        embeddings = self._embeddings(numbers)
        return EncodedRows.of_cells(
            self._as_cells(numbers), model.columns.encoding, model.value_encoding, embeddings
        )

    def _unknown_cells(self, numbers: Array) -> Array | None:
        """Return `Query.unknown`. A masked text is missing, though its number is a parent's."""
        is_masked = np.isin(np.arange(numbers.shape[1]), self.masked)
        is_blank = is_masked & embedded_columns(self.model)
        return self.model.unknown_cells(self._as_cells(np.where(is_blank, np.nan, numbers)))

    def _as_cells(self, numbers: Array) -> Cells:
        matrix = Matrix(numbers, np.arange(numbers.shape[1]), self.cells.matrix.names)
        return replace(self.cells, matrix=matrix)

    def _embeddings(self, numbers: Array) -> Array | None:
        """Return encoded values in which only the texts and vectors are set, from the parents."""
        parents = self.encoded
        if parents is None:
            return None
        values = np.empty((len(numbers), parents.values.shape[1]), np.float32)
        for column in np.flatnonzero(embedded_columns(self.model)):
            coordinates = np.flatnonzero(parents.value_columns == column)
            parent_rows = numbers[:, column].astype(np.intp)
            values[:, coordinates] = parents.values[np.ix_(parent_rows, coordinates)]
        return values


def embedded_columns(model: Model) -> Array:
    """Return a mask of the kept columns that hold texts or vectors."""
    columns = model.columns.encoding.reader.columns
    return np.array([column.kind in ("text", "vector") for column in columns])
