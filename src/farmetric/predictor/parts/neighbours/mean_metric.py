"""Average several learned maps into one metric of bounded rank."""

from collections.abc import Sequence

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.distance import Metric
from farmetric.metric.likelihood.fit import Embedding

# The most directions of a mean metric. A search and a kriging solve take time in proportion.
_RANK = 64
_SPREAD_ROWS = 2000


def summed(embeddings: Sequence[Embedding]) -> Embedding:
    """The metric whose squared distance is the sum of theirs."""
    diagonal = np.sqrt(sum(each.diagonal**2 for each in embeddings))
    return Embedding(diagonal, np.hstack([each.factor for each in embeddings]))


def weighted_mean(candidates: Sequence[Embedding], shares: Array) -> Embedding:
    """Return the embedding whose squared distance is the weighted mean of the candidates'."""
    gains = np.sqrt(shares / shares.sum())
    return summed(list(map(Embedding.scaled, candidates, gains)))


def as_metric(embedding: Embedding, rows: EncodedRows) -> Metric:
    """As diag(w) LLᵀ diag(w), with one weight for all the inputs of a column."""
    inputs, groups = rows.inputs[sample_rows(len(rows), _SPREAD_ROWS)], rows.input_columns
    projection, width = principal(embedding, inputs), len(groups)
    centre = np.asarray(inputs.mean(axis=0, dtype=np.float64))
    variances = np.maximum((inputs * inputs).mean(axis=0, dtype=np.float64) - centre**2, 1e-12)
    weights = np.sqrt(np.bincount(groups, np.vecdot(projection, projection)))[groups] + 1e-30
    factor, ones = projection / weights[:, None], np.ones(width)
    return Metric(width, np.arange(width), centre, ones, weights, factor, np.sqrt(variances))


def principal(embedding: Embedding, inputs: Rows) -> Array:
    """A projection of the inputs onto the directions in which their embedding spreads most.

    It keeps every distance among the rows unless that would take more than `_RANK` directions.
    """
    diagonal, factor = embedding.diagonal[:, None].astype(float), embedding.factor.astype(float)
    width = len(diagonal)
    inputs = inputs[:: 1 + inputs.shape[0] // _SPREAD_ROWS].astype(np.float64)

    def projection(loadings: Array) -> Array:
        """Onto the embedded directions that these mixtures of the inputs span."""
        axes = np.linalg.qr(np.vstack([diagonal * loadings, factor.T @ loadings]))[0]
        return np.asarray(diagonal * axes[:width] + factor @ axes[width:])

    def centred(matrix: Array) -> Array:
        points = inputs @ matrix
        return np.asarray(points - points.mean(axis=0))

    # Subspace iteration, with some spare directions.
    matrix = projection(np.random.default_rng(0).normal(size=(width, min(width, _RANK + 16))))
    for _ in range(2 * (matrix.shape[1] < width)):
        matrix = projection(inputs.T @ centred(matrix))
    points = centred(matrix)
    variances, axes = np.linalg.eigh(points.T @ points)
    count = np.clip(np.sum(variances > 1e-10 * variances[-1]), 1, _RANK)
    matrix = matrix @ axes[:, ::-1][:, :count]
    return np.asarray(matrix * np.where(matrix.max(axis=0) < -matrix.min(axis=0), -1, 1))
