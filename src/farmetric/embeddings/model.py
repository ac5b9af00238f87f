"""An `Adapter` is the record of `FARMAdapter`: its map, and any rows that it stores for search."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, Message, Option
from farmetric._core.wording import quote, quote_list
from farmetric.data.files.names import are_numbered
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_numbers import DEFAULT_ID_NAME
from farmetric.data.row_store import RowStore, row_ids, store_ids
from farmetric.data.tables import StoredRows, Table
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.norm_bounds import NormBounds
from farmetric.data.tables.vectors import holds_truncated_vectors, holds_vectors, read_vectors
from farmetric.metric.adapter.objective import unit_rows
from farmetric.numerics.threads import SERIAL, ThreadPool, blocks
from farmetric.predictor.capabilities import InputColumns, Refusal, StoresRows


@dataclass(frozen=True, eq=False)
class Adaptation:
    """An adaptation maps x to ``x @ matrix + offset``, scaled to unit length.

    Attributes
    ----------
    matrix : ndarray of shape (n_inputs, n_components)
    offset : ndarray of shape (n_components,)
    strength : float
        The factor of the learned correction. At 0, the rows keep their directions.
    scores : pair of float
        The score of the held-out search with the raw and with the adapted rows. Both are NaN if
        there was too little to hold out.
    norm_bounds : NormBounds or None
        The norms that the offset suits, to which other rows are rescaled. It is None without an
        offset, and in format 2.
    measure : str
        The name of those scores.
    query_checksums : ndarray or None
        The `vector_checksums` of any judged queries that it has learned from.
    block_rows : int
        The number of rows that a thread transforms at a time.
    """

    block_rows: ClassVar[int] = 1024

    matrix: Array
    offset: Array
    strength: float
    scores: tuple[float, float]
    norm_bounds: NormBounds | None = None
    measure: str = "nDCG"
    query_checksums: Array | None = None

    def __post_init__(self) -> None:
        n_components = len(self.offset)
        require(
            is_finite(self.matrix, len(self.matrix), n_components)
            and is_finite(self.offset, n_components)
            and n_components,
            "the maps",
        )

    def transform(self, rows: Array, pool: ThreadPool = SERIAL) -> Array:
        """Return the adapted rows as float32, and warn if any had to be rescaled."""
        adapted = np.empty((len(rows), len(self.offset)), np.float32)
        # The product is in float64, so that a row's answer does not depend on its batch's size.
        matrix = self.matrix.astype(float)

        def transform_block(block: slice) -> Array:
            vectors = as_finite(rows[block], block.start)
            unusual_norms = np.empty(0)
            if self.norm_bounds is not None:
                vectors, unusual_norms = self.norm_bounds.rescale(vectors)
            adapted[block] = unit_rows(vectors @ matrix + self.offset)
            return unusual_norms

        row_blocks = blocks(len(rows), self.block_rows)
        unusual_norms = np.concatenate(pool.map(transform_block, row_blocks))
        if self.norm_bounds is not None:
            self.norm_bounds.warn_of_rescaling(unusual_norms, "The table")
        return adapted


@dataclass(frozen=True, eq=False)
class Adapter(StoresRows):
    """An adapter holds a learned map of embeddings. It may also store rows to search among.

    Attributes
    ----------
    adaptation : Adaptation
    names : tuple of str
        The names of the embedding's columns, or of its one column of vectors. It is empty if the
        training table had no names.
    row_store : RowStore or None
    next_number : int or None
        If rows were removed, the lowest row number that is certainly unused.
    raw_rows : ndarray of shape (n_rows, n_inputs) or None
        The `raw_directions` of the stored rows, by which `evaluate` scores the raw embeddings.
        Formats 1 to 3 lack them.
    """

    refusal = Refusal(
        for_file=Message(
            "a FARMAdapter, which supports `similar`, `evaluate`, `transform`, `export` and "
            "`add`. To predict, run `farmetric fit` without ",
            Option("adapter"),
            ".",
        )
    )
    reads_embeddings = True
    min_rows = 0
    caveat_on_removal = "If it was fitted on the removed rows, its map still reflects them."

    adaptation: Adaptation
    names: tuple[str, ...]
    row_store: RowStore | None = None
    next_number: int | None = None
    raw_rows: Array | None = None

    @property
    def ids(self) -> StoredRows | None:
        """Return the ids of the stored rows, if there are any."""
        return None if self.row_store is None else self.row_store.ids

    @property
    def input_columns(self) -> InputColumns:
        """Describe the input. Embeddings without names count as one column of vectors."""
        names = self.names or ("x0",)
        kinds = dict.fromkeys(names, "vector" if len(names) == 1 else "number")
        return InputColumns(kinds, tuple(kinds), is_named=bool(self.names))

    @property
    def fit_arguments(self) -> FitArguments:
        return FitArguments(has_all_rows=False, next_number=self.next_number)

    @property
    def has_numeric_labels(self) -> bool:
        """Tell whether the stored labels are floats. Whole numbers are taken for classes."""
        if self.row_store is None or self.row_store.labels is None:
            return False
        return bool(pd.Series(self.row_store.labels).infer_objects().dtype.kind == "f")

    def why_no_refit(self) -> str:
        return "an adapter does not store its training examples"

    def with_row_numbers(self, numbers: Any) -> Self:
        assert self.row_store is not None
        ids = store_ids(pd.Index(numbers, name=DEFAULT_ID_NAME))
        return replace(self, row_store=replace(self.row_store, ids=ids))

    def query_ids(self, X: Any, table: Table) -> pd.Index:
        name = self.id_column
        return row_ids(X, table, table.names.index(name) if name in table.names else None)

    def embed(self, table: Table, pool: ThreadPool = SERIAL) -> Array:
        return self.adaptation.transform(self.vectors(table), pool)

    def vectors(self, table: Table) -> Array:
        """Return a table's raw embeddings, as an array of shape (n_rows, n_inputs)."""
        n_inputs = len(self.adaptation.matrix)
        rows, _ = find_vectors(self._embedding_columns(table))
        if rows.shape[1] != n_inputs:
            raise InputError(
                f"X has {rows.shape[1]} features, but FARMAdapter is expecting {n_inputs} features "
                "as input. Give embeddings from the model that it was fitted on."
            )
        return rows

    def _embedding_columns(self, table: Table) -> Table:
        """Select the training columns by name if possible, or else drop the carried columns."""
        if self.names and set(self.names) <= set(table.names):
            if table.names == self.names:
                return table
            positions = {name: position for position, name in enumerate(table.names)}
            return table.select([positions[name] for name in self.names])
        has_names = table.named and not are_numbered(list(table.names))
        if has_names and len(self.names) > 1 and not _vector_columns(table):
            absent = [name for name in self.names if name not in table.names]
            raise InputError(f"The table lacks columns that the model needs: {quote_list(absent)}.")
        if self.row_store is not None and len(table.names) > len(self.adaptation.matrix):
            return table.select(~np.isin(table.names, list(self.row_store.columns)))
        return table

    def check(self) -> None:
        """Raise a ValueError that names the first field which does not fit the others."""
        require(len(self.names) in (0, 1, len(self.adaptation.matrix)), "the names")
        if self.row_store is not None:
            self.row_store.check(len(self.adaptation.offset))
        if self.raw_rows is not None:
            n_rows = 0 if self.row_store is None else len(self.row_store.points)
            require(is_finite(self.raw_rows, n_rows, len(self.adaptation.matrix)), "the raw rows")


def find_vectors(table: Table) -> tuple[Array, tuple[str, ...]]:
    """Return a table's one column of vectors, or else all its columns, and their names if any."""
    names = table.names if table.named else ()
    if table.is_sparse:
        raise TypeError("Sparse input is not supported, since embeddings are dense. Use FARM.")
    if not table.is_frame:
        return table.values, names

    vector_columns = _vector_columns(table)
    if len(vector_columns) > 1:
        several = quote_list(table.names[position] for position in vector_columns)
        raise InputError(f"There are several columns of vectors, {several}. Give only one.")
    if vector_columns:
        [position] = vector_columns
        rows, is_missing = read_vectors(table.column(position))
        if is_missing.any():
            raise InputError(
                f"Column {quote(table.names[position])} has no vector in {is_missing.sum():,} of "
                "its rows. Leave those out."
            )
        return rows, names[position : position + 1]

    for position in _non_numeric_columns(table):
        _, unparsed = read_numbers(table.column(position), "number")
        if unparsed:
            raise InputError(
                f"Column {quote(table.names[position])} holds neither numbers nor vectors. Give "
                "only the embeddings, or use FARMClassifier, which takes raw tables."
            )
    return table.values.to_numpy(np.float64, na_value=np.nan), names


def raw_directions(rows: Array, block_rows: int = 8192) -> Array:
    """Return the rows at unit length as float16, which changes a cosine by about 0.0001."""
    directions = np.empty(rows.shape, np.float16)
    for block in blocks(len(rows), block_rows):
        directions[block] = unit_rows(np.asarray(rows[block], np.float64))
    return directions


def vector_checksums(rows: Array) -> Array:
    """Return a 64-bit hash of each row, which is the same for float32 and for float64."""
    digests = (blake2b(row.tobytes(), digest_size=8).digest() for row in rows.astype("<f4"))
    return np.frombuffer(b"".join(digests), "<i8")


def as_finite(rows: Array, first_row: int, argument: str = "X") -> Array:
    """Return the rows as float64, or raise an error that counts a bad one from ``first_row``."""
    rows = np.asarray(rows, np.float64)
    is_valid = np.isfinite(rows).all(axis=1)
    if not is_valid.all():
        raise InputError(
            f"Input {argument} contains NaN or infinity, first in row "
            f"{first_row + is_valid.argmin()}. Leave out the rows that have no embedding."
        )
    return rows


def _non_numeric_columns(table: Table) -> list[int]:
    dtypes = table.values.dtypes if table.is_frame else ()
    return [position for position, dtype in enumerate(dtypes) if dtype.kind not in "biuf"]


def _vector_columns(table: Table) -> list[int]:
    return [
        position
        for position in _non_numeric_columns(table)
        if holds_vectors(table.column(position)) or holds_truncated_vectors(table.column(position))
    ]
