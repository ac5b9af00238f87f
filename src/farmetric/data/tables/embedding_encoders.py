"""Encode embeddings: a column of vectors, a column of text, or coordinates spread over columns.

A vector's coordinates mean nothing one by one, so they share one scale. Later steps also test and
weight them together.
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
from farmetric.data.tables.matrix import read_matrix, sample_rows
from farmetric.data.tables.ngrams import NgramEmbedder
from farmetric.data.tables.norm_bounds import SHORTEST_EMBEDDING, NormBounds
from farmetric.data.tables.numeric_inputs import make_inputs
from farmetric.data.tables.reader import Cells, ColumnReader
from farmetric.data.tables.sentences import SentenceEmbedder, SentenceModel
from farmetric.data.tables.table import Table
from farmetric.data.tables.vectors import read_vectors


@dataclass(frozen=True, eq=False)
class VectorEncoder(Encoder):
    """Encode one column of vectors as its principal components, with a total variance of 1.

    The components are those of the centred vector with one more coordinate, which indicates that
    the vector is missing.

    Attributes
    ----------
    source : int
        The position of the column in the training table.
    centre : ndarray of shape (n_dimensions,)
        The mean of the training vectors.
    axes : ndarray of shape (n_dimensions + 1, n_inputs)
        The scaled principal axes. The last row is the projection of a missing vector.
    offset : ndarray of shape (n_inputs,)
        What is added to the projection to centre it.
    lengths : Lengths or None
        The usual norms, to which other vectors are rescaled first.
    """

    kind: ClassVar[str] = "vector"
    # The most rows to which the components are fitted.
    sample_size: ClassVar[int] = 20_000

    source: int
    centre: Array
    axes: Array
    offset: Array
    lengths: NormBounds | None = field(default=None, kw_only=True)

    @classmethod
    def fit(cls, table: Table, source: int) -> "VectorEncoder":
        """Fit the components to a sample of the column at this position."""
        vectors, is_missing = read_vectors(cls._sample(table.column(source)))
        lengths = NormBounds.of(vectors)
        if lengths is not None:
            vectors, unusual_norms = lengths.rescale(vectors)
            lengths.warn_of_rescaling(unusual_norms, f"Column {quote(table.names[source])}")
        centre, axes, offset = _fit_components(vectors, is_missing)
        return VectorEncoder(source, centre, axes, offset, lengths=lengths)

    @property
    def columns(self) -> Indices:
        return np.array([self.source])

    @property
    def groups(self) -> Indices:
        return np.full(len(self.offset), self.source)

    @property
    def is_embedding(self) -> bool:
        return len(self.offset) >= SHORTEST_EMBEDDING

    @property
    def column_readers(self) -> list[ColumnReader]:
        return [ColumnReader(self.kind)]

    def keep(self, wanted: Array) -> Self:
        return self

    def encode(self, cells: Cells, indices: Indices) -> Array:
        column = cells.table.column(int(cells.positions[indices[0]]))
        vectors, is_missing = self.read(column, cells.quiet)
        # In float64, a row's inputs do not depend on the size of its batch.
        inputs = np.subtract(vectors, self.centre, dtype=np.float64) @ self.axes[:-1]
        inputs[is_missing] = self.axes[-1]
        return np.asarray(inputs + self.offset)

    def read(self, column: pd.Series, quiet: bool) -> tuple[Array, Array]:
        """Return a vector for each cell, and a mask of the missing ones."""
        vectors, is_missing = read_vectors(column, len(self.centre))
        if self.lengths is not None:
            vectors, unusual_norms = self.lengths.rescale(vectors)
            if not quiet:
                self.lengths.warn_of_rescaling(unusual_norms, f"Column {quote(column.name)}")
        return vectors, is_missing

    def check(self) -> None:
        n_dimensions = len(self.centre)
        n_inputs = len(self.offset)
        require(
            is_finite(self.centre, n_dimensions)
            and is_finite(self.offset, n_inputs)
            and is_finite(self.axes, n_dimensions + 1, n_inputs),
            "the encoded vectors",
        )

    @classmethod
    def _sample(cls, column: pd.Series) -> pd.Series:
        return column.iloc[sample_rows(len(column), cls.sample_size)]


@dataclass(frozen=True, eq=False)
class TextEncoder(VectorEncoder):
    """Encode one column of free text, by embedding it and then encoding the vectors.

    Attributes
    ----------
    reader : Words or Sentences
        What embeds a text: fitted n-grams, or a pretrained sentence model.
    """

    kind = "text"

    reader: NgramEmbedder | SentenceEmbedder

    @classmethod
    def fit(cls, table: Table, source: int, model: SentenceModel | None = None) -> "TextEncoder":
        """Fit to a sample of the column at this position, with n-grams unless given a `model`."""
        column = table.column(source)
        sample = cls._sample(column)
        reader: NgramEmbedder | SentenceEmbedder
        if model is None:
            _, texts = read_labels(sample)
            reader = NgramEmbedder.fit(texts)
        else:
            reader = SentenceEmbedder.fit(model)
        reader.warn_of_truncation(column)
        vectors, is_missing = _embed_texts(reader, sample)
        centre, axes, offset = _fit_components(vectors, is_missing)
        return TextEncoder(source, centre, axes, offset, reader)

    def read(self, column: pd.Series, quiet: bool) -> tuple[Array, Array]:
        if not quiet:
            self.reader.warn_of_truncation(column)
        return _embed_texts(self.reader, column)

    def check(self) -> None:
        super().check()
        require(self.reader.is_valid(len(self.centre)), "the encoded texts")

    def is_out_of_vocabulary(self, column: pd.Series) -> Array:
        """Return a mask of the texts that are mostly out of the vocabulary.

        Unknown n-grams are skipped, so the vector of such a text does not show how unusual it is.
        """
        if not isinstance(self.reader, NgramEmbedder):
            return np.zeros(len(column), bool)
        codes, texts = read_labels(column)
        is_foreign = self.reader.unknown_shares(texts) > self.reader.most_unknown
        # The last entry is for the code -1 of a missing value.
        return np.asarray(np.append(is_foreign, False)[codes])


class CoordinateEncoder(NumberEncoder):
    """Encode columns of numbers that are one embedding, each centred but all scaled alike."""

    @property
    def is_embedding(self) -> bool:
        return len(self.sources) >= SHORTEST_EMBEDDING

    def _fit_parts(self, table: Table, style: str) -> Self:
        matrix = self._training_matrix(table)
        sample = matrix.block(sample_rows(matrix.n_rows, VectorEncoder.sample_size))
        # A complete row of another norm is a placeholder, such as -999 throughout.
        sample = sample[_has_usual_norm(sample) | np.isnan(sample).any(axis=1)]
        centre = np.nanmean(sample, axis=0)
        spread = np.sqrt(np.nanvar(sample, axis=0).sum())
        scores = make_inputs("score", np.arange(len(self.sources)), centre, spread or 1.0)
        return replace(self, parts=(scores,))


def find_embeddings(
    table: Table, positions: Indices, screen_rows: int = 200, min_usual_share: float = 0.95
) -> list[Indices]:
    """Find the sets of these numeric columns that are the coordinates of one embedding.

    Their names differ only in their digits, and their rows have one norm, as measurements never
    do. Only `min_usual_share` of a sample of `screen_rows` must have it, since a few rows may be
    blank, or filled with a code such as -999.
    """
    by_stem = defaultdict(list)
    for position in positions.tolist():
        stem = re.sub(r"\d+", "", table.names[position])
        by_stem[stem].append(position)
    embeddings = []
    for same_stem in by_stem.values():
        if len(same_stem) < SHORTEST_EMBEDDING:
            continue
        columns = np.array(same_stem)
        sample = table.take(sample_rows(table.n_rows, screen_rows))
        matrix, _ = read_matrix(sample, columns, ["number"] * len(columns))
        rows = matrix.block(slice(None))
        # The one-hot columns of a category have one norm too, but they are mostly zero.
        is_dense = np.mean(rows != 0) > 0.5
        if is_dense and _has_usual_norm(rows).mean() >= min_usual_share:
            embeddings.append(columns)
    return embeddings


def _has_usual_norm(rows: Array, tolerance: float = 0.005) -> Array:
    """Return a mask of the rows whose norm is within a relative `tolerance` of the median.

    Half precision, or three decimals in a file, moves a norm by less than the default.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        norms = np.nan_to_num(np.linalg.norm(rows, axis=1))
        median = np.median(norms)
        return np.asarray(np.abs(norms - median) < tolerance * median)


def _embed_texts(
    reader: NgramEmbedder | SentenceEmbedder, column: pd.Series
) -> tuple[Array, Array]:
    """Return a vector for each cell, and a mask of the missing ones, whose vectors are zero."""
    codes, texts = read_labels(column)
    vectors = np.vstack([reader.read(texts), np.zeros(reader.width, np.float32)])
    return vectors[codes], codes < 0


def _fit_components(
    vectors: Array, is_missing: Array, max_components: int = 384
) -> tuple[Array, Array, Array]:
    """Fit a PCA, and return the `centre`, `axes` and `offset` of `VectorEncoder`.

    `max_components` bounds the number of inputs, and so the cost of a fit.
    """
    n_present = max(1, np.sum(~is_missing))
    centre = vectors[~is_missing].sum(axis=0, dtype=np.float64) / n_present
    centred = np.where(is_missing[:, None], 0, vectors - centre)
    # The indicator is scaled so that a missing vector lies as far from the centre as a usual one.
    rms_norm = np.sqrt(np.vdot(centred, centred) / n_present) or 1.0
    centred = np.column_stack([centred, rms_norm * is_missing])

    mean = centred.mean(axis=0)
    covariance = centred.T @ centred / len(centred) - np.outer(mean, mean)
    variances, axes = np.linalg.eigh(covariance)  # in ascending order
    rank = np.sum(variances > 1e-6 * variances[-1])
    n_components = int(np.clip(rank, 1, max_components))
    total_deviation = np.sqrt(max(variances[-n_components:].sum(), 0)) or 1
    axes = axes[:, ::-1][:, :n_components] / total_deviation
    offset = -mean @ axes
    axes[-1] *= rms_norm
    return centre, axes.astype(np.float32), offset
