"""Hold rows that are already encoded, so that cells can be swapped without encoding them again."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables import Encoding, Table
from farmetric.data.tables.reader import Cells

# A choice maps the indices of rows and of columns, which broadcast, to a mask of those cells.
CellSelector = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Encoded rows hold the same cells in two encodings, each with one block per column.

    Attributes
    ----------
    inputs : ndarray or csr_array of shape (n_rows, n_inputs)
        What the metric sees, with categories as one-hot inputs.
    values : ndarray or csr_array of shape (n_rows, n_values)
        The rows under `Encoding.with_levels`, where a category is the index of its level.
    input_columns, value_columns : ndarray of int
        For each input and each value, the index of its column among the needed ones.
    """

    inputs: Rows
    values: Rows
    input_columns: Array
    value_columns: Array

    @classmethod
    def of(cls, table: Table, encoding: Encoding, value_encoding: Encoding) -> "EncodedRows":
        """Read and encode a table, without warnings. See `of_cells`."""
        return cls.of_cells(encoding.cells(table), encoding, value_encoding)

    @classmethod
    def of_cells(
        cls,
        cells: Cells,
        encoding: Encoding,
        value_encoding: Encoding,
        earlier_values: Array | None = None,
    ) -> "EncodedRows":
        """Encode cells as inputs with `encoding`, and as values with `value_encoding`.

        Text and vectors are copied from `earlier_values` if those are given.
        """
        input_columns = encoding.sources.searchsorted(encoding.groups)
        if earlier_values is None:
            values = value_encoding.encode(cells)
        else:
            values = value_encoding.encode(cells, value_encoding, earlier_values)
        inputs = encoding.encode(cells, value_encoding, values)
        value_columns = encoding.sources.searchsorted(value_encoding.groups)
        return cls(inputs, values, input_columns, value_columns)

    def __len__(self) -> int:
        return int(self.inputs.shape[0])

    @property
    def n_columns(self) -> int:
        """Return the number of the table's columns that are encoded."""
        return int(self.input_columns[-1]) + 1

    def take(self, rows: Array | slice) -> "EncodedRows":
        """Return the rows given by positions, a mask or a slice."""
        return EncodedRows(
            self.inputs[rows], self.values[rows], self.input_columns, self.value_columns
        )

    def mixed(self, others: "EncodedRows", chosen: CellSelector) -> "EncodedRows":
        """Return these rows with the chosen cells taken from `others`, which has as many rows."""
        if sparse.issparse(self.inputs):
            inputs = _sparse_where(chosen, self.input_columns, others.inputs, self.inputs)
            values = _sparse_where(chosen, self.value_columns, others.values, self.values)
            return replace(self, inputs=inputs, values=values)
        mask = chosen(np.arange(len(self))[:, None], np.arange(self.n_columns)[None])
        inputs = np.where(mask[:, self.input_columns], others.inputs, self.inputs)
        values = np.where(mask[:, self.value_columns], others.values, self.values)
        return replace(self, inputs=inputs, values=values)

    def differences(self, others: "EncodedRows") -> Rows:
        """Return a sparse mask, of shape (n_rows, n_columns), of the cells that differ."""
        # Values are compared, since two rare categories can share their inputs but not a level.
        rows, entries = (self.values != others.values).nonzero()
        columns = self.value_columns[entries]
        flags = np.ones(len(rows), bool)
        return sparse.csr_array((flags, (rows, columns)), (len(self), self.n_columns))


def _sparse_where(chosen: CellSelector, columns: Array, if_chosen: Rows, otherwise: Rows) -> Rows:
    """Do what `np.where` does for sparse rows, by looking only at their non-zero entries."""

    def entries_where(rows: Rows, is_chosen: bool) -> Rows:
        entries = sparse.coo_array(rows)
        mask = chosen(entries.row, columns[entries.col]) == is_chosen
        coordinates = (entries.row[mask], entries.col[mask])
        return sparse.csr_array((entries.data[mask], coordinates), entries.shape)

    return entries_where(if_chosen, True) + entries_where(otherwise, False)
