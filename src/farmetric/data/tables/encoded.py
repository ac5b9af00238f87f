"""A table encoded once, in one block a column, so that a column is cheap to replace."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables import Encoding, Table
from farmetric.data.tables.reader import Cells

# From the positions of rows and of kept columns, which broadcast, to a mask of those cells.
Choice = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False)
class Encoded:
    """``inputs`` are what the metric sees. In ``values`` a category is the number of its level.

    For each input and each value, the two other arrays give its column's place among the kept ones.
    """

    inputs: Rows
    values: Rows
    input_columns: Array
    value_columns: Array

    @classmethod
    def of(cls, table: Table, encoding: Encoding, levels: Encoding | None) -> "Encoded":
        return cls.of_cells(encoding.cells(table), encoding, levels)

    @classmethod
    def of_cells(
        cls, cells: Cells, encoding: Encoding, levels: Encoding | None, known: Array | None = None
    ) -> "Encoded":
        """``levels`` is the encoding of the values, which a model of format 1 does without.

        Text and vectors are copied from the ``known`` values, if there are any.
        """
        columns = encoding.sources.searchsorted(encoding.groups)
        if levels is None:
            inputs = encoding.encode(cells)
            return cls(inputs, inputs[:, :0], columns, columns[:0])
        values = levels.encode(cells, None if known is None else levels, known)
        inputs = encoding.encode(cells, levels, values)
        return cls(inputs, values, columns, encoding.sources.searchsorted(levels.groups))

    def __len__(self) -> int:
        return int(self.inputs.shape[0])

    @property
    def n_columns(self) -> int:
        return int(self.input_columns[-1]) + 1

    def take(self, rows: Array | slice) -> "Encoded":
        return Encoded(self.inputs[rows], self.values[rows], self.input_columns, self.value_columns)

    def mixed(self, others: "Encoded", chosen: Choice) -> "Encoded":
        """With the chosen cells taken from as many other rows."""
        if sparse.issparse(self.inputs):
            inputs = _where(chosen, self.input_columns, others.inputs, self.inputs)
            values = _where(chosen, self.value_columns, others.values, self.values)
            return replace(self, inputs=inputs, values=values)
        mask = chosen(np.arange(len(self))[:, None], np.arange(self.n_columns)[None])
        inputs = np.where(mask[:, self.input_columns], others.inputs, self.inputs)
        values = np.where(mask[:, self.value_columns], others.values, self.values)
        return replace(self, inputs=inputs, values=values)

    def differences(self, others: "Encoded") -> Rows:
        """A sparse mask of the cells that differ from those of as many other rows."""
        # Two rare categories can share their inputs, but never their value.
        ours, theirs, columns = self.values, others.values, self.value_columns
        if not len(columns):
            ours, theirs, columns = self.inputs, others.inputs, self.input_columns
        rows, places = (ours != theirs).nonzero()
        cells = np.ones(len(rows), bool), (rows, columns[places])
        return sparse.csr_array(cells, (len(self), self.n_columns))


def _where(chosen: Choice, columns: Array, first: Rows, second: Rows) -> Rows:
    parts = []
    for cells, wanted in (sparse.coo_array(first), True), (sparse.coo_array(second), False):
        kept = chosen(cells.row, columns[cells.col]) == wanted
        places = cells.row[kept], cells.col[kept]
        parts.append(sparse.csr_array((cells.data[kept], places), cells.shape))
    return parts[0] + parts[1]
