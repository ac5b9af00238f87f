"""Hash rows by their values, so that equal rows match whatever types their cells came in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from farmetric._core.arrays import Array
from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.tables.cells import read_labels, read_numbers, spell
from farmetric.data.tables.matrix import cached_blocks
from farmetric.data.tables.table import Table, is_plain_number
from farmetric.data.tables.vectors import holds_vectors, read_vectors


def hash_rows(table: Table, kinds: Sequence[str]) -> Array:
    """Return a 64-bit hash of each row, reading each column as its kind.

    The number 3 and the text "3" hash alike, and so do a sparse table and its dense copy.
    """
    multipliers = _multipliers(len(kinds))
    dtypes = table.values.dtypes if table.is_frame else [table.values.dtype] * len(kinds)
    # Plain numbers are hashed together, since a table can have 50,000 columns of them.
    is_plain = np.array(
        [
            is_plain_number(dtype) and (kind == "number" or (dtype.kind == "f" and kind != "date"))
            for dtype, kind in zip(dtypes, kinds, strict=True)
        ]
    )
    hashes = np.zeros(table.n_rows, np.uint64)
    if is_plain.any():
        values = (table if is_plain.all() else table.select(is_plain)).values
        numbers = values.to_numpy(np.float64) if table.is_frame else values
        hashes += _hash_matrix(numbers, multipliers[is_plain])
    for position in np.flatnonzero(~is_plain).tolist():
        hashes += hash_column(table.column(position), kinds[position]) * multipliers[position]
    return hashes


def hash_column(column: pd.Series, kind: str = "category") -> Array:
    """Return a hash of each cell."""
    if kind in NUMERIC_KINDS:
        return _hash_numbers(read_numbers(column, kind)[0])
    if is_plain_number(column.dtype) and column.dtype.kind == "f":
        return _hash_numbers(column.to_numpy())
    if kind == "vector" or (kind != "id" and holds_vectors(column)):
        vectors, is_missing = read_vectors(column)
        hashes = _hash_matrix(vectors, _multipliers(vectors.shape[1]))
        return np.where(is_missing, np.uint64(0), hashes)
    if column.dtype.kind == "O" and pd.api.types.infer_dtype(column) in ("mixed", "unknown-array"):
        # A column that is left out may hold lists or dicts, which cannot be factorized.
        column = column.astype(object).map(str, na_action="ignore")
    codes, labels = read_labels(column)
    return np.append(_hash_labels(labels), _hash_numbers(np.array([np.nan])))[codes]


def combine_hashes(hashes: Sequence[Array]) -> Array:
    """Return one hash a row from several, whose order matters."""
    return np.asarray(np.column_stack(hashes) @ _multipliers(len(hashes)))


def _hash_matrix(matrix: Any, multipliers: Array) -> Array:
    """Return a hash of each row of a dense or sparse matrix of numbers."""
    n_rows, n_columns = matrix.shape
    if not isinstance(matrix, np.ndarray):
        # Zero hashes to zero, so the cells that are not stored add nothing.
        cells = matrix.tocoo()
        hashes = np.zeros(n_rows, np.uint64)
        np.add.at(hashes, cells.row, _hash_numbers(cells.data) * multipliers[cells.col])
        return hashes
    blocks = cached_blocks(n_rows, n_columns)
    return np.concatenate([_hash_numbers(matrix[rows]) @ multipliers for rows in blocks])


def _hash_labels(labels: list[str]) -> Array:
    encoded = np.array([label.encode(errors="replace") for label in labels], dtype=object)
    hashes = hash_array(encoded, categorize=False)
    parsed = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
    numbers = np.full(len(labels), np.nan)
    for position in np.flatnonzero(parsed.notna()).tolist():
        # "007" is a code, and not the number 7.
        if spell(number := float(labels[position])) == spell(labels[position]):
            numbers[position] = number
    return np.where(np.isnan(numbers), hashes, _hash_numbers(numbers))


def _hash_numbers(numbers: Array) -> Array:
    # NaN has many bit patterns, and adding zero turns -0.0 into 0.0.
    floats = np.asarray(numbers, np.float64)
    canonical = np.where(np.isnan(floats), np.nan, floats + 0.0)
    return np.asarray(hash_array(canonical.ravel()).reshape(canonical.shape))


def _multipliers(count: int) -> Array:
    """Return an odd number for each position, so that swapping two cells changes a sum."""
    return np.asarray(hash_array(np.arange(1, count + 1)) | np.uint64(1))
