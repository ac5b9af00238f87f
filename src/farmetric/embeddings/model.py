"""What `FARMAdapter` has learned, and the rows that it was given to search among."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.row_numbers import DEFAULT_ID_NAME
from farmetric.data.row_store import RowStore, row_ids, store_ids
from farmetric.data.tables import StoredRows, Table
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.norm_bounds import NormBounds
from farmetric.data.tables.vectors import holds_truncated_vectors, holds_vectors, read_vectors
from farmetric.metric.adapter.objective import unit_rows
from farmetric.numerics.threads import SERIAL, ThreadPool, blocks

_BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The map from x to ``x @ matrix + offset``, scaled to unit length.

    ``scores`` are those of the held-out search with the raw and with the adapted rows, or NaN if
    there was too little to hold out. A ``strength`` of 0 leaves the rows' directions as they are.
    """

    matrix: Array
    offset: Array
    strength: float
    scores: tuple[float, float]
    # The offset suits rows of these lengths alone. Without one, and in format 2, there are none.
    lengths: NormBounds | None = None

    def __post_init__(self) -> None:
        count = len(self.offset)
        fits = is_finite(self.matrix, len(self.matrix), count) and is_finite(self.offset, count)
        require(count and fits, "the maps")

    def transform(self, rows: Array, pool: ThreadPool = SERIAL) -> Array:
        out, matrix = np.empty((len(rows), len(self.offset)), np.float32), self.matrix.astype(float)

        def fill(block: slice) -> Array:
            # In float64, so that a row's answer does not depend on the size of its batch.
            own, odd = finite(rows[block], block.start), np.empty(0)
            if self.lengths is not None:
                own, odd = self.lengths.rescale(own)
            out[block] = unit_rows(own @ matrix + self.offset)
            return odd

        odd = np.concatenate(pool.map(fill, blocks(len(rows), _BLOCK_ROWS)))
        if self.lengths is not None:
            self.lengths.warn_of_rescaling(odd, "The table")
        return out


@dataclass(frozen=True, eq=False)
class Adapter:
    """``names`` are those of the embedding's columns, or of its one column of vectors, if any."""

    adaptation: Adaptation
    names: tuple[str, ...]
    row_store: RowStore | None = None
    # As in `FitArguments`.
    next_number: int | None = None

    def check(self) -> None:
        require(len(self.names) in (0, 1, len(self.adaptation.matrix)), "the names")
        if self.row_store is not None:
            self.row_store.check(len(self.adaptation.offset))

    def vectors(self, table: Table) -> Array:
        """A table's embeddings, by name if it and the training table have names."""
        width = len(self.adaptation.matrix)
        if self.names and set(self.names) <= set(table.names):
            places = {name: place for place, name in enumerate(table.names)}
            table = (
                table
                if table.names == self.names
                else table.select([places[n] for n in self.names])
            )
        elif table.named and len(self.names) > 1 and not _vector_columns(table):
            absent = [name for name in self.names if name not in table.names]
            raise InputError(f"The table lacks columns that the model needs: {quote_list(absent)}.")
        elif self.row_store is not None and len(table.names) > width:
            table = table.select(~np.isin(table.names, list(self.row_store.columns)))
        rows, _ = find_vectors(table)
        if rows.shape[1] != width:
            raise InputError(
                f"X has {rows.shape[1]} features, but FARMAdapter is expecting {width} features as "
                "input. Give embeddings from the model that it was fitted on."
            )
        return rows

    def numbered(self, numbers: Any) -> "Adapter":
        """With its stored rows called by these numbers, in place of their positions."""
        assert self.row_store is not None
        ids = store_ids(pd.Index(numbers, name=DEFAULT_ID_NAME))
        return replace(self, row_store=replace(self.row_store, ids=ids))

    def query_ids(self, X: Any, table: Table) -> pd.Index:
        """Name new rows as the stored rows were named."""
        name = None if self.ids is None else self.ids.names[0]
        return row_ids(X, table, table.names.index(name) if name in table.names else None)

    @property
    def ids(self) -> StoredRows | None:
        return None if self.row_store is None else self.row_store.ids


def find_vectors(table: Table) -> tuple[Array, tuple[str, ...]]:
    """A table's one column of vectors, or else all its columns, and their names if any."""
    names = table.names if table.named else ()
    if table.is_sparse:
        raise TypeError("Sparse input is not supported, since embeddings are dense. Use FARM.")
    if not table.is_frame:
        return table.values, names
    if found := _vector_columns(table):
        if len(found) > 1:
            several = quote_list(table.names[i] for i in found)
            raise InputError(f"There are several columns of vectors, {several}. Give only one.")
        rows, missing = read_vectors(table.column(found[0]))
        if missing.any():
            raise InputError(
                f"Column {quote(table.names[found[0]])} has no vector in {missing.sum():,} of its "
                "rows. Leave those out."
            )
        return rows, names[found[0] : found[0] + 1]
    for position in _objects(table):
        if read_numbers(table.column(position), "number")[1]:
            raise InputError(
                f"Column {quote(table.names[position])} holds neither numbers nor vectors. Give "
                "only the embeddings, or use FARMClassifier, which takes raw tables."
            )
    return table.values.to_numpy(np.float64, na_value=np.nan), names


def _objects(table: Table) -> list[int]:
    dtypes = table.values.dtypes if table.is_frame else ()
    return [position for position, dtype in enumerate(dtypes) if dtype.kind not in "biuf"]


def _vector_columns(table: Table) -> list[int]:
    return [
        position
        for position in _objects(table)
        if holds_vectors(table.column(position)) or holds_truncated_vectors(table.column(position))
    ]


def finite(rows: Array, first: int) -> Array:
    """The rows as float64, or an error that names a bad one, counting from ``first``."""
    rows = np.asarray(rows, np.float64)
    if not (fine := np.isfinite(rows).all(axis=1)).all():
        raise InputError(
            f"Input X contains NaN or infinity, first in row {first + fine.argmin()}. Leave out "
            "the rows that have no embedding."
        )
    return rows
