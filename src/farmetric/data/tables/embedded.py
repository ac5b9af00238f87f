"""The encoders of vectors: a column of them, a column of text, or an embedding spread over columns.

A vector's coordinates mean nothing apart, so they share one scale, one test and one weight.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Indices
from farmetric._core.wording import quote
from farmetric.data.tables.cells import read_labels
from farmetric.data.tables.encoders import Encoder, NumberEncoder
from farmetric.data.tables.lengths import SHORTEST_EMBEDDING, Lengths
from farmetric.data.tables.matrix import read_matrix, sample_rows
from farmetric.data.tables.numbers import Inputs
from farmetric.data.tables.reader import Cells, Column
from farmetric.data.tables.sentences import SentenceModel, Sentences
from farmetric.data.tables.table import Table
from farmetric.data.tables.vectors import read_vectors
from farmetric.data.tables.words import Words

# Longer vectors are cut to so many principal components, which bounds the cost of a fit.
_MOST_INPUTS = 384
_SAMPLE_ROWS, _SCREENED_ROWS = 20_000, 200
# Half precision, or three decimals in a file, moves a vector's length by less than this share.
_SAME_LENGTH = 0.005
# A few rows may be blank, or filled with a code such as -999.
_NEARLY_ALL = 0.95


@dataclass(frozen=True, eq=False)
class Vectors(Encoder):
    """One column of vectors, as its principal components with a total variance of 1.

    A missing vector counts as ``centre``, and moves by the last row of ``axes``.
    """

    kind: ClassVar[str] = "vector"

    source: int
    centre: Array
    axes: Array
    offset: Array
    lengths: Lengths | None = field(default=None, kw_only=True)

    @classmethod
    def fit(cls, table: Table, source: int) -> "Vectors":
        rows, missing = read_vectors(_sample(table, source))
        if (lengths := Lengths.of(rows)) is not None:
            rows, odd = lengths.applied(rows)
            lengths.tell(odd, f"Column {quote(table.names[source])}")
        return Vectors(source, *_components(rows, missing), lengths=lengths)

    @property
    def columns(self) -> Indices:
        return np.array([self.source])

    @property
    def groups(self) -> Indices:
        return np.full(len(self.offset), self.source)

    @property
    def is_embedding(self) -> bool:
        return len(self.offset) >= SHORTEST_EMBEDDING

    def keep(self, wanted: Array) -> Self:
        return self

    @property
    def readings(self) -> list[Column]:
        return [Column(self.kind)]

    def encode(self, cells: Cells, own: Indices) -> Array:
        rows, missing = self.read(cells.table.column(int(cells.positions[own[0]])), cells.quiet)
        # In float64, so that a row's inputs do not depend on the size of its batch.
        inputs = np.subtract(rows, self.centre, dtype=np.float64) @ self.axes[:-1]
        inputs[missing] = self.axes[-1]
        return np.asarray(inputs + self.offset)

    def read(self, column: pd.Series, quiet: bool) -> tuple[Array, Array]:
        rows, missing = read_vectors(column, len(self.centre))
        if self.lengths is not None:
            rows, odd = self.lengths.applied(rows)
            if not quiet:
                self.lengths.tell(odd, f"Column {quote(column.name)}")
        return rows, missing

    def check(self) -> None:
        width, count = len(self.centre), len(self.offset)
        fits = is_finite(self.centre, width) and is_finite(self.offset, count)
        require(fits and is_finite(self.axes, width + 1, count), "the encoded vectors")


@dataclass(frozen=True, eq=False)
class Texts(Vectors):
    """One column of free text, which its ``reader`` turns into vectors."""

    kind = "text"

    reader: Words | Sentences

    @classmethod
    def fit(cls, table: Table, source: int, model: SentenceModel | None = None) -> "Texts":
        column = _sample(table, source)
        reader = Words.fit(read_labels(column)[1]) if model is None else Sentences.fit(model)
        reader.tell_of_long(table.column(source))
        return Texts(source, *_components(*_read_texts(reader, column)), reader)

    def read(self, column: pd.Series, quiet: bool) -> tuple[Array, Array]:
        if not quiet:
            self.reader.tell_of_long(column)
        return _read_texts(self.reader, column)

    def check(self) -> None:
        super().check()
        require(self.reader.is_sound(len(self.centre)), "the encoded texts")

    def is_foreign(self, column: pd.Series) -> Array:
        """Which texts are mostly of unknown words, which are passed over and so look bland."""
        if not isinstance(self.reader, Words):
            return np.zeros(len(column), bool)
        codes, texts = read_labels(column)
        return np.asarray(
            np.append(self.reader.unknown_shares(texts) > self.reader.most_unknown, False)[codes]
        )


class Coordinates(NumberEncoder):
    """Columns of numbers that are one embedding, centred and all scaled alike."""

    @property
    def is_embedding(self) -> bool:
        return len(self.sources) >= SHORTEST_EMBEDDING

    def _fitted(self, table: Table, style: str) -> Self:
        matrix, width = self.read(table, self.sources)[0], len(self.sources)
        sample = matrix.block(sample_rows(matrix.n_rows, _SAMPLE_ROWS))
        sample = sample[_has_usual_length(sample) | np.isnan(sample).any(axis=1)]
        centre, spread = np.nanmean(sample, axis=0), np.sqrt(np.nanvar(sample, axis=0).sum())
        same = (np.full(width, value) for value in (spread or 1.0, 0.0, 1.0))
        return replace(self, parts=(Inputs("score", np.arange(width), centre, *same),))


def find_embeddings(table: Table, numbers: Indices) -> list[Indices]:
    """Sets of these columns that share a name but for its number, and whose rows have one length.

    That is how embeddings are stored, and measurements never come out so.
    """
    families = defaultdict(list)
    for position in numbers.tolist():
        families[re.sub(r"\d+", "", table.names[position])].append(position)
    found = []
    for family in (np.array(x) for x in families.values() if len(x) >= SHORTEST_EMBEDDING):
        screened = table.take(sample_rows(table.n_rows, _SCREENED_ROWS))
        rows = read_matrix(screened, family, ["number"] * len(family))[0].block(slice(None))
        # Flags of one category have one length too, but they are mostly zero.
        if np.mean(rows != 0) > 0.5 and _has_usual_length(rows).mean() >= _NEARLY_ALL:
            found.append(family)
    return found


def _has_usual_length(rows: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        lengths = np.nan_to_num(np.linalg.norm(rows, axis=1))
        return np.asarray(np.abs(lengths - np.median(lengths)) < _SAME_LENGTH * np.median(lengths))


def _sample(table: Table, source: int) -> pd.Series:
    column = table.column(source)
    return column.iloc[sample_rows(len(column), _SAMPLE_ROWS)]


def _read_texts(reader: Words | Sentences, column: pd.Series) -> tuple[Array, Array]:
    codes, texts = read_labels(column)
    return np.vstack([reader.read(texts), np.zeros(reader.width, np.float32)])[codes], codes < 0


def _components(rows: Array, missing: Array) -> tuple[Array, Array, Array]:
    """The centre, axes and offset of `Vectors`."""
    centre = rows[~missing].sum(axis=0, dtype=np.float64) / max(1, np.sum(~missing))
    rows = np.where(missing[:, None], 0, rows - centre)
    # A missing vector lies as far from the centre as a usual one does.
    reach = np.sqrt(np.vdot(rows, rows) / max(1, np.sum(~missing))) or 1.0
    rows = np.column_stack([rows, reach * missing])
    mean = rows.mean(axis=0)
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows) - np.outer(mean, mean))
    count = int(np.clip(np.sum(variances > 1e-6 * variances[-1]), 1, _MOST_INPUTS))
    axes = axes[:, ::-1][:, :count] / (np.sqrt(max(variances[-count:].sum(), 0)) or 1)
    offset = -mean @ axes
    axes[-1] *= reach
    return centre, axes.astype(np.float32), offset
