"""Codes among a column's numbers, such as -9 for "not asked", which are categories of their own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from farmetric._core.array_checks import require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quoted
from farmetric.data.tables.encoders import Encoder, NumberEncoder
from farmetric.data.tables.matrix import Matrix, read_matrix
from farmetric.data.tables.numbers import encode_dense
from farmetric.data.tables.reader import Cells, Column
from farmetric.data.tables.table import Table, as_table

# By the position of its column, the codes.
Special = tuple[tuple[int, tuple[float, ...]], ...]


@dataclass(frozen=True, eq=False)
class Coded(Encoder):
    """One column of numbers. ``numbers`` encodes its real values, and then a flag for each code."""

    source: int
    codes: Floats
    numbers: NumberEncoder

    @classmethod
    def fit(cls, table: Table, source: int, codes: Floats, style: str) -> Self:
        apart = as_table(_apart(read_matrix(table, np.array([source]), ["number"])[0], codes))
        return cls(source, codes, NumberEncoder.fit(apart, np.arange(1 + len(codes)), style))

    @property
    def columns(self) -> Indices:
        return np.array([self.source])

    @property
    def groups(self) -> Indices:
        return np.full(len(self.numbers.groups), self.source)

    @property
    def rising(self) -> Array:
        return np.asarray(self.numbers.rising & (self.numbers.groups == 0))

    def keep(self, wanted: Array) -> Self:
        return self

    @property
    def readings(self) -> list[Column]:
        return [Column("number")]

    def encode(self, cells: Cells, own: Indices) -> Array:
        apart, numbers = _apart(cells.matrix.select(own), self.codes), self.numbers
        return encode_dense(Matrix(apart, numbers.sources, ()), numbers.parts, numbers.extremes)

    def check(self) -> None:
        require(len(self.numbers.sources) == 1 + len(self.codes), "the special values")
        self.numbers.check()


def _apart(matrix: Matrix, codes: Floats) -> Floats:
    """The real values of its one column, and then a flag for each code."""
    values = matrix.block(slice(None))
    if np.isinf(values).any():
        matrix.refuse_infinity(np.zeros(1, np.intp))
    flags = which_code(values[:, 0], codes)[:, None] == np.arange(len(codes))
    return np.hstack([np.where(flags.any(axis=1, keepdims=True), np.nan, values), flags])


def which_code(values: Array, codes: Iterable[float]) -> Indices:
    """Each value's place among the codes, or -1. A column of float32 holds -9.9 only nearly."""
    places = np.full(len(values), -1)
    for place, code in enumerate(codes):
        places[(values == code) | (values == np.float64(np.float32(code)))] = place
    return places


def given_special(table: Table, special_values: Mapping[Any, Any] | None) -> Special:
    """Check a user's codes, and key them by position."""
    found = {}
    for column, given in (special_values or {}).items():
        position = table.names.index(str(column)) if str(column) in table.names else column
        if not isinstance(position, int | np.integer) or not 0 <= position < len(table.names):
            raise InputError(
                f"special_values names {quote(column)}, which is no column of X. "
                f"The columns are {quoted(table.names, 10)}."
            )
        codes = (
            list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
        if not all(isinstance(code, Real) and np.isfinite(float(code)) for code in codes):
            raise InputError(
                f"The special values of {quote(column)} must be numbers, not {given!r}."
            )
        if table.is_sparse:
            raise InputError("special_values would fill a sparse matrix; make it dense.")
        found[int(position)] = tuple(sorted(set(map(float, codes))))
    return tuple((position, codes) for position, codes in sorted(found.items()) if codes)
