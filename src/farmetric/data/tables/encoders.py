"""An encoder for each kind of column. A new kind is one class here, and a line in `fit_encoding`.

An encoder of numbers takes all the columns of its kind at once, since a table can have 50,000.
"""

import math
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
from farmetric.data.tables.numbers import (
    Inputs,
    Straight,
    encode_dense,
    encode_sparse,
    fit_dense,
    fit_sparse,
)
from farmetric.data.tables.reader import Cells, Column
from farmetric.data.tables.table import Table


class Encoder(ABC):
    """Turns some columns into inputs. ``sources`` are their positions in the training table."""

    @property
    @abstractmethod
    def columns(self) -> Indices:
        """The positions of its columns in the training table, ascending."""

    @property
    @abstractmethod
    def groups(self) -> Indices:
        """For each of its inputs, the position of that input's column."""

    @property
    def is_embedding(self) -> bool:
        """Whether its inputs are many coordinates of one vector, which each say little."""
        return False

    @property
    def rising(self) -> Array:
        """A mask of the inputs that rise with their column's value."""
        return np.zeros(len(self.groups), bool)

    @property
    @abstractmethod
    def readings(self) -> list[Column]:
        """How each of its columns is read."""

    @abstractmethod
    def keep(self, wanted: Array) -> Self:
        """With only the columns in this mask, which holds at least one."""

    @abstractmethod
    def encode(self, cells: Cells, own: Indices) -> Array:
        """Its inputs, in the order of `groups`, from the columns ``own`` of the cells."""

    @abstractmethod
    def check(self) -> None:
        """Raise a ValueError unless its arrays fit together."""


@dataclass(frozen=True, eq=False)
class NumberEncoder(Encoder):
    """A robust z-score, ramps between the quartiles or both, and a flag for missing values."""

    kind: ClassVar[str] = "number"

    sources: Indices
    parts: tuple[Inputs, ...]
    # Each column's least and greatest training value, if some have ramps.
    extremes: Floats | None = field(default=None, kw_only=True)

    @classmethod
    def fit(cls, table: Table, sources: Indices, style: str) -> Self:
        return cls(sources, ())._fitted(table, style)

    @property
    def columns(self) -> Indices:
        return self.sources

    @property
    def groups(self) -> Indices:
        return np.asarray(self.sources[np.concatenate([part.columns for part in self.parts])])

    @property
    def rising(self) -> Array:
        sizes = [len(part.columns) for part in self.parts]
        return np.repeat([part.form in ("score", "ramp") for part in self.parts], sizes)

    def keep(self, wanted: Array) -> Self:
        if wanted.all():
            return self
        renumber = np.cumsum(wanted) - 1
        parts = (part.subset(wanted[part.columns]) for part in self.parts)
        kept = (replace(p, columns=renumber[p.columns]) for p in parts if len(p.columns))
        extremes = None if self.extremes is None else self.extremes[:, wanted]
        return replace(self, sources=self.sources[wanted], parts=tuple(kept), extremes=extremes)

    @property
    def readings(self) -> list[Column]:
        return [Column(self.kind)] * len(self.sources)

    def encode(self, cells: Cells, own: Indices) -> Array:
        if cells.matrix.n_rows == 1 and (row := self._straight.encode(cells.row[own])) is not None:
            return row
        return encode_dense(cells.matrix.select(own), self.parts, self.extremes)

    def check(self) -> None:
        count = len(self.sources)
        fits = self.extremes is None or self.extremes.shape == (2, count)
        require(fits and all(part.is_sound(count) for part in self.parts), "the encoded numbers")

    @cached_property
    def _straight(self) -> Straight:
        return Straight.of(self.parts, self.extremes)

    def read(self, table: Table, positions: Indices) -> tuple[Matrix, dict[int, list[str]]]:
        return read_matrix(table, positions, [self.kind] * len(positions))

    def _fitted(self, table: Table, style: str) -> Self:
        matrix = self.read(table, self.sources)[0]
        found = matrix.extremes()
        parts = fit_dense(matrix, found, style, cycles=self.kind == "date")
        extremes = None if style == "plain" else np.array([found.low, found.high])
        return replace(self, parts=parts, extremes=extremes)


class BooleanEncoder(NumberEncoder):
    """True and false, or yes and no, as 1 and 0."""

    kind = "boolean"


class DateEncoder(NumberEncoder):
    """Seconds, and a sine and a cosine for each calendar cycle that the dates can show."""

    kind = "date"


@dataclass(frozen=True, eq=False)
class RankEncoder(NumberEncoder):
    """Ordered categories, by their rank in ``orders``."""

    kind = "category"

    orders: tuple[tuple[str, ...], ...]

    @classmethod
    def fit(cls, table: Table, sources: Indices, style: str) -> Self:
        orders = tuple(declared_order(table.column(source)) for source in sources.tolist())
        return cls(sources, (), orders)._fitted(table, style)

    def keep(self, wanted: Array) -> Self:
        orders = tuple(self.orders[i] for i in np.flatnonzero(wanted))
        return replace(super().keep(wanted), orders=orders)

    @property
    def readings(self) -> list[Column]:
        return [Column(self.kind, order=order) for order in self.orders]

    def read(self, table: Table, positions: Indices) -> tuple[Matrix, dict[int, list[str]]]:
        return read_matrix(table, positions, [self.kind] * len(positions), self.orders)


class SparseEncoder(NumberEncoder):
    """One z-score for each column of a sparse table, moved so that zeros stay zero."""

    def encode(self, cells: Cells, own: Indices) -> Any:
        return encode_sparse(cells.matrix.select(own), self.parts[0])

    def _fitted(self, table: Table, style: str) -> Self:
        return replace(self, parts=(fit_sparse(self.read(table, self.sources)[0]),))


@dataclass(frozen=True, eq=False)
class CategoryEncoder(Encoder):
    """One column of unordered categories, as centred one-hot inputs."""

    one_hot: OneHot

    @property
    def columns(self) -> Indices:
        return np.array([self.one_hot.source])

    @property
    def groups(self) -> Indices:
        return np.full(self.one_hot.width, self.one_hot.source)

    def keep(self, wanted: Array) -> Self:
        return self

    @property
    def readings(self) -> list[Column]:
        return [Column("category", self.one_hot)]

    def encode(self, cells: Cells, own: Indices) -> Array:
        levels, missing = cells.matrix.values[:, own[0]], self.one_hot.places.get("", -1)
        if len(levels) == 1:
            return self._inputs(np.array([missing if math.isnan(levels[0]) else int(levels[0])]))
        return self._inputs(np.where(np.isnan(levels), missing, levels).astype(np.intp))

    def check(self) -> None:
        one_hot, size = self.one_hot, len(self.one_hot.shares)
        require(
            are_indices(one_hot.slots + 1, size + 1, len(one_hot.levels))
            and is_finite(one_hot.shares, size)
            and np.isfinite(one_hot.gain)
            and (one_hot.codes is None or one_hot.codes.shape == one_hot.slots.shape),
            "the encoded categories",
        )

    def _inputs(self, levels: Indices) -> Array:
        return self.one_hot.encode(levels)


class LevelEncoder(CategoryEncoder):
    """A category as the number of its level, or -1 if unseen, so that no rare level is pooled."""

    @property
    def groups(self) -> Indices:
        return self.columns

    def _inputs(self, levels: Indices) -> Array:
        return levels[:, None]
