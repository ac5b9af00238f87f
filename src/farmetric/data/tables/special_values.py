"""Encode special values among a column's numbers, such as -9 for "not asked", as categories."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from farmetric._core.array_checks import require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables.encoders import Encoder, NumberEncoder
from farmetric.data.tables.matrix import Matrix, read_matrix
from farmetric.data.tables.numeric_inputs import encode_dense
from farmetric.data.tables.reader import Cells, ColumnReader
from farmetric.data.tables.table import Table, as_table

# For each column that has special values, this holds its position and those values.
Special = tuple[tuple[int, tuple[float, ...]], ...]


@dataclass(frozen=True, eq=False)
class SpecialValueEncoder(Encoder):
    """Encode one column of numbers that has special values, which are also called codes.

    The column is split into its real values, with NaN where it has a code, and one indicator for
    each code.

    Attributes
    ----------
    source : int
        The position of the column in the training table.
    codes : ndarray of float
        The special values.
    numbers : NumberEncoder
        The encoder of the split columns, of which the real values come first.
    """

    source: int
    codes: Floats
    numbers: NumberEncoder

    @classmethod
    def fit(cls, table: Table, source: int, codes: Floats, style: str) -> Self:
        """Fit inputs to the column at this position, in a style of `fit_encoding`."""
        matrix, _ = read_matrix(table, np.array([source]), ["number"])
        split = as_table(_split_off_codes(matrix, codes))
        return cls(source, codes, NumberEncoder.fit(split, np.arange(1 + len(codes)), style))

    @property
    def columns(self) -> Indices:
        return np.array([self.source])

    @property
    def groups(self) -> Indices:
        return np.full(len(self.numbers.groups), self.source)

    @property
    def rising(self) -> Array:
        is_of_real_values = self.numbers.groups == 0
        return np.asarray(self.numbers.rising & is_of_real_values)

    @property
    def column_readers(self) -> list[ColumnReader]:
        return [ColumnReader("number")]

    def keep(self, wanted: Array) -> Self:
        return self

    def encode(self, cells: Cells, indices: Indices) -> Array:
        split = _split_off_codes(cells.matrix.select(indices), self.codes)
        matrix = Matrix(split, self.numbers.sources, names=())
        return encode_dense(matrix, self.numbers.parts, self.numbers.extremes)

    def check(self) -> None:
        require(len(self.numbers.sources) == 1 + len(self.codes), "the special values")
        self.numbers.check()


def special_value_indices(values: Array, codes: Iterable[float]) -> Indices:
    """Return each value's index among the codes, or -1 if it is none of them."""
    indices = np.full(len(values), -1)
    for index, code in enumerate(codes):
        # A column of float32 holds a code such as -9.9 only approximately.
        rounded_code = np.float64(np.float32(code))
        indices[(values == code) | (values == rounded_code)] = index
    return indices


def given_special_values(table: Table, special_values: Mapping[Any, Any] | None) -> Special:
    """Check a user's special values, and key them by position.

    A column that is given an empty list is omitted.
    """
    codes_by_position = {}
    for column, given in (special_values or {}).items():
        position = table.names.index(str(column)) if str(column) in table.names else column
        if not isinstance(position, int | np.integer) or not 0 <= position < len(table.names):
            raise InputError(
                f"special_values names {quote(column)}, which is not a column of X. The columns "
                f"are {quote_list(table.names, 10)}."
            )
        is_collection = isinstance(given, Iterable) and not isinstance(given, str)
        codes = list(given) if is_collection else [given]
        if not all(isinstance(code, Real) and np.isfinite(float(code)) for code in codes):
            raise InputError(
                f"The special values of {quote(column)} must be numbers, not {given!r}."
            )
        if table.is_sparse:
            raise InputError("special_values needs dense input, not a sparse matrix; convert it.")
        codes_by_position[int(position)] = tuple(sorted(set(map(float, codes))))
    return tuple(
        (position, codes) for position, codes in sorted(codes_by_position.items()) if codes
    )


def _split_off_codes(matrix: Matrix, codes: Floats) -> Floats:
    """Split a matrix of one column into its real values, followed by an indicator of each code."""
    values = matrix.block(slice(None))
    if np.isinf(values).any():
        matrix.refuse_infinity(np.zeros(1, np.intp))
    indicators = special_value_indices(values[:, 0], codes)[:, None] == np.arange(len(codes))
    real_values = np.where(indicators.any(axis=1, keepdims=True), np.nan, values)
    return np.hstack([real_values, indicators])
