"""Define the `Encoder` interface, and the encoders of numbers, booleans, dates and categories.

A numeric encoder takes all the columns of its kind at once, since a table can have 50,000.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.tables.categories import OneHot
from farmetric.data.tables.cells import declared_order
from farmetric.data.tables.matrix import Matrix, read_matrix
from farmetric.data.tables.numeric_inputs import (
    NumericInputs,
    OneRowEncoder,
    encode_dense,
    encode_sparse,
    fit_dense,
    fit_sparse,
)
from farmetric.data.tables.reader import Cells, ColumnReader
from farmetric.data.tables.table import Table


class Encoder(ABC):
    """An encoder turns some columns into inputs."""

    @property
    @abstractmethod
    def columns(self) -> Indices:
        """Return the positions of its columns in the training table, in ascending order."""

    @property
    @abstractmethod
    def groups(self) -> Indices:
        """Return, for each of its inputs, the position of that input's column."""

    @property
    def is_embedding(self) -> bool:
        """Tell whether its inputs are many coordinates of one vector, which each say little."""
        return False

    @property
    def rising(self) -> Array:
        """Return a mask of the inputs that increase with their column's value."""
        return np.zeros(len(self.groups), bool)

    @property
    @abstractmethod
    def column_readers(self) -> list[ColumnReader]:
        """Return how each of its columns is read."""

    @abstractmethod
    def keep(self, wanted: Array) -> Self:
        """Return the encoder of only the columns in this mask, which selects at least one."""

    @abstractmethod
    def encode(self, cells: Cells, indices: Indices) -> Array:
        """Return its inputs, in the order of `groups`. Its columns are at `indices` in `cells`."""

    @abstractmethod
    def check(self) -> None:
        """Raise a ValueError unless its arrays are consistent."""


@dataclass(frozen=True, eq=False)
class NumberEncoder(Encoder):
    """Encode numbers as a robust z-score, as ramps between their quartiles, or as both.

    A column with missing values also gets an indicator of those.

    Attributes
    ----------
    sources : ndarray of int
        The positions of its columns in the training table.
    parts : tuple of NumericInputs
        Its inputs, grouped by their form.
    extremes : ndarray of shape (2, n_columns) or None
        Each column's training minimum and maximum, beyond which ramps are extrapolated. The plain
        style has no ramps, and needs none.
    """

    kind: ClassVar[str] = "number"

    sources: Indices
    parts: tuple[NumericInputs, ...]
    extremes: Floats | None = field(default=None, kw_only=True)

    @classmethod
    def fit(cls, table: Table, sources: Indices, style: str) -> Self:
        """Fit inputs to the columns at these positions, in a style of `fit_encoding`."""
        return cls(sources, parts=())._fit_parts(table, style)

    @property
    def columns(self) -> Indices:
        return self.sources

    @property
    def groups(self) -> Indices:
        return np.asarray(self.sources[np.concatenate([part.columns for part in self.parts])])

    @property
    def rising(self) -> Array:
        is_rising = [part.form in ("score", "ramp") for part in self.parts]
        return np.repeat(is_rising, [len(part.columns) for part in self.parts])

    @property
    def column_readers(self) -> list[ColumnReader]:
        return [ColumnReader(self.kind)] * len(self.sources)

    def keep(self, wanted: Array) -> Self:
        if wanted.all():
            return self
        new_indices = np.cumsum(wanted) - 1
        parts = []
        for part in self.parts:
            subset = part.subset(wanted[part.columns])
            if len(subset.columns):
                parts.append(replace(subset, columns=new_indices[subset.columns]))
        extremes = None if self.extremes is None else self.extremes[:, wanted]
        return replace(self, sources=self.sources[wanted], parts=tuple(parts), extremes=extremes)

    def encode(self, cells: Cells, indices: Indices) -> Array:
        if cells.matrix.n_rows == 1:
            inputs = self._one_row_encoder.encode(cells.first_row[indices])
            if inputs is not None:
                return inputs
        return encode_dense(cells.matrix.select(indices), self.parts, self.extremes)

    def check(self) -> None:
        n_columns = len(self.sources)
        has_valid_extremes = self.extremes is None or self.extremes.shape == (2, n_columns)
        is_valid = has_valid_extremes and all(part.is_valid(n_columns) for part in self.parts)
        require(is_valid, "the encoded numbers")

    @cached_property
    def _one_row_encoder(self) -> OneRowEncoder:
        return OneRowEncoder.from_parts(self.parts, self.extremes)

    def _training_matrix(self, table: Table) -> Matrix:
        """Read its columns of the training table as numbers."""
        matrix, _ = read_matrix(table, self.sources, [self.kind] * len(self.sources))
        return matrix

    def _fit_parts(self, table: Table, style: str) -> Self:
        """Return a copy of the encoder with `parts` that are fitted to the table."""
        matrix = self._training_matrix(table)
        extremes = matrix.extremes()
        parts = fit_dense(matrix, extremes, style, are_dates=self.kind == "date")
        training_range = None if style == "plain" else np.array([extremes.low, extremes.high])
        return replace(self, parts=parts, extremes=training_range)


class BooleanEncoder(NumberEncoder):
    """Encode true and false, or yes and no, as the numbers 1 and 0."""

    kind = "boolean"


class DateEncoder(NumberEncoder):
    """Encode dates as seconds, with a sine and a cosine for each calendar cycle that they show."""

    kind = "date"


@dataclass(frozen=True, eq=False)
class RankEncoder(NumberEncoder):
    """Encode ordered categories as numbers, by their rank.

    Attributes
    ----------
    orders : tuple of tuple of str
        The levels of each column, from the lowest to the highest.
    """

    kind = "category"

    orders: tuple[tuple[str, ...], ...]

    @classmethod
    def fit(cls, table: Table, sources: Indices, style: str) -> Self:
        orders = tuple(declared_order(table.column(source)) for source in sources.tolist())
        return cls(sources, parts=(), orders=orders)._fit_parts(table, style)

    @property
    def column_readers(self) -> list[ColumnReader]:
        return [ColumnReader(self.kind, order=order) for order in self.orders]

    def keep(self, wanted: Array) -> Self:
        orders = tuple(self.orders[index] for index in np.flatnonzero(wanted))
        return replace(super().keep(wanted), orders=orders)

    def _training_matrix(self, table: Table) -> Matrix:
        matrix, _ = read_matrix(table, self.sources, [self.kind] * len(self.sources), self.orders)
        return matrix


class SparseEncoder(NumberEncoder):
    """Encode each column of a sparse table as one z-score, shifted so that zeros stay zero."""

    def encode(self, cells: Cells, indices: Indices) -> Any:
        return encode_sparse(cells.matrix.select(indices), self.parts[0])

    def _fit_parts(self, table: Table, style: str) -> Self:
        scores = fit_sparse(self._training_matrix(table))
        return replace(self, parts=(scores,))


@dataclass(frozen=True, eq=False)
class CategoryEncoder(Encoder):
    """Encode one column of unordered categories as centred one-hot inputs.

    Attributes
    ----------
    one_hot : OneHot
        The column's position, its levels and their inputs.
    """

    one_hot: OneHot

    @property
    def columns(self) -> Indices:
        return np.array([self.one_hot.source])

    @property
    def groups(self) -> Indices:
        return np.full(self.one_hot.width, self.one_hot.source)

    @property
    def column_readers(self) -> list[ColumnReader]:
        return [ColumnReader("category", self.one_hot)]

    def keep(self, wanted: Array) -> Self:
        return self

    def encode(self, cells: Cells, indices: Indices) -> Array:
        levels = cells.matrix.values[:, indices[0]]
        # A missing value is a level if training had any, and is otherwise unseen.
        missing_level = self.one_hot.level_indices.get("", -1)
        levels = np.where(np.isnan(levels), missing_level, levels)
        return self._encode_levels(levels.astype(np.intp))

    def check(self) -> None:
        one_hot = self.one_hot
        n_slots = len(one_hot.shares)
        require(
            are_indices(one_hot.slots + 1, n_slots + 1, len(one_hot.levels))
            and is_finite(one_hot.shares, n_slots)
            and np.isfinite(one_hot.gain)
            and (one_hot.codes is None or one_hot.codes.shape == one_hot.slots.shape),
            "the encoded categories",
        )

    def _encode_levels(self, levels: Indices) -> Array:
        return self.one_hot.encode(levels)


class LevelEncoder(CategoryEncoder):
    """Encode a category as the index of its level, or -1 if unseen, so that none is pooled."""

    @property
    def groups(self) -> Indices:
        return self.columns

    def _encode_levels(self, levels: Indices) -> Array:
        return levels[:, None]
