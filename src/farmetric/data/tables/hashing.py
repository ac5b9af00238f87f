"""Hash rows by their values, so that equal rows match whatever types their cells came in.

A row's hash is the sum, modulo 2**64, of each cell's hash times a multiplier for its column.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from farmetric._core.arrays import Array
from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.tables.cells import canonical_text, read_labels, read_numbers
from farmetric.data.tables.matrix import cache_sized_blocks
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
        plain = table if is_plain.all() else table.select(is_plain)
        numbers = plain.values.to_numpy(np.float64) if plain.is_frame else plain.values
        hashes += _hash_matrix(numbers, multipliers[is_plain])
    for position in np.flatnonzero(~is_plain).tolist():
        hashes += hash_column(table.column(position), kinds[position]) * multipliers[position]
    return hashes


def hash_column(column: pd.Series, kind: str = "category") -> Array:
    """Return a 64-bit hash of each cell, reading the column as this kind."""
    if kind in NUMERIC_KINDS:
        numbers, _ = read_numbers(column, kind)
        return _hash_numbers(numbers)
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
    # The last entry is for the code -1 of a missing value.
    missing_hash = _hash_numbers(np.array([np.nan]))
    return np.append(_hash_labels(labels), missing_hash)[codes]


def combine_hashes(hashes: Sequence[Array]) -> Array:
    """Combine several hashes of each row into one. Their order matters."""
    return np.asarray(np.column_stack(hashes) @ _multipliers(len(hashes)))


def _hash_matrix(matrix: Any, multipliers: Array) -> Array:
    """Return a hash of each row of a dense or sparse matrix of numbers."""
    n_rows, n_columns = matrix.shape
    if isinstance(matrix, np.ndarray):
        row_blocks = cache_sized_blocks(n_rows, n_columns)
        return np.concatenate([_hash_numbers(matrix[rows]) @ multipliers for rows in row_blocks])
    # Zero hashes to zero, so the cells that are not stored add nothing.
    entries = matrix.tocoo()
    hashes = np.zeros(n_rows, np.uint64)
    np.add.at(hashes, entries.row, _hash_numbers(entries.data) * multipliers[entries.col])
    return hashes


def _hash_labels(labels: list[str]) -> Array:
    """Hash each label as text, or as a number if it is that number's canonical text."""
    encoded = np.array([label.encode(errors="replace") for label in labels], dtype=object)
    text_hashes = hash_array(encoded, categorize=False)
    is_numeric = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").notna()
    numbers = np.full(len(labels), np.nan)
    for index in np.flatnonzero(is_numeric).tolist():
        number = float(labels[index])
        # "007" is a code, and not the number 7.
        if canonical_text(number) == canonical_text(labels[index]):
            numbers[index] = number
    return np.where(np.isnan(numbers), text_hashes, _hash_numbers(numbers))


def _hash_numbers(numbers: Array) -> Array:
    """Hash each entry of an array as a float64, so that equal numbers and all NaNs hash alike."""
    floats = np.asarray(numbers, np.float64)
    # NaN has many bit patterns, and adding zero turns -0.0 into 0.0.
    canonical = np.where(np.isnan(floats), np.nan, floats + 0.0)
    return np.asarray(hash_array(canonical.ravel()).reshape(canonical.shape))


def _multipliers(count: int) -> Array:
    """Return an odd number for each position, so that swapping two cells changes a sum."""
    return np.asarray(hash_array(np.arange(1, count + 1)) | np.uint64(1))
