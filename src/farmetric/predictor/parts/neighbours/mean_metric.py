"""Average several learned embeddings into one metric of bounded rank.

Squared distances add up when embeddings are put side by side, so their mean is an embedding too,
but a wide one. A PCA of the embedded rows then cuts it down to the directions that matter.
"""

from collections.abc import Sequence

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.distance import Metric
from farmetric.metric.likelihood.fit import Embedding


def sum_embeddings(embeddings: Sequence[Embedding]) -> Embedding:
    """Return the embedding whose squared distance is the sum of theirs."""
    diagonal = np.sqrt(sum(embedding.diagonal**2 for embedding in embeddings))
    factor = np.hstack([embedding.factor for embedding in embeddings])
    return Embedding(diagonal, factor)


def weighted_mean(candidates: Sequence[Embedding], shares: Array) -> Embedding:
    """Return the embedding whose squared distance is the weighted mean of the candidates'."""
    gains = np.sqrt(shares / shares.sum())
    scaled = [candidate.scaled(gain) for candidate, gain in zip(candidates, gains, strict=True)]
    return sum_embeddings(scaled)


def as_metric(embedding: Embedding, rows: EncodedRows, max_rows: int = 2000) -> Metric:
    """Convert an embedding to a `Metric`, by its principal directions on a sample of the rows.

    The metric has the form diag(w) LLᵀ diag(w), with one weight w for all the inputs of a column.
    """
    inputs = rows.inputs[sample_rows(len(rows), max_rows)]
    columns = rows.input_columns
    n_inputs = len(columns)
    projection = principal_projection(embedding, inputs)
    centre = np.asarray(inputs.mean(axis=0, dtype=np.float64))
    mean_squares = (inputs * inputs).mean(axis=0, dtype=np.float64)
    variances = np.maximum(mean_squares - centre**2, 1e-12)
    column_norms = np.sqrt(np.bincount(columns, np.vecdot(projection, projection)))
    weights = column_norms[columns] + 1e-30
    return Metric(
        n_inputs=n_inputs,
        inputs=np.arange(n_inputs),
        centre=centre,
        scale=np.ones(n_inputs),
        weights=weights,
        factor=projection / weights[:, None],
        spreads=np.sqrt(variances),
    )


def principal_projection(
    embedding: Embedding,
    inputs: Rows,
    max_rank: int = 64,
    max_rows: int = 2000,
    oversampling: int = 16,
) -> Array:
    """Return the matrix that maps inputs to the principal components of their embedding.

    Its shape is (n_inputs, rank). It keeps every distance among the rows, unless that would take
    more than ``max_rank`` directions: a search and a kriging solve take time in proportion to the
    rank. The PCA is randomised, with ``oversampling`` spare directions, on up to ``max_rows`` rows.
    """
    diagonal = embedding.diagonal[:, None].astype(float)
    factor = embedding.factor.astype(float)
    n_inputs = len(diagonal)
    stride = 1 + inputs.shape[0] // max_rows
    inputs = inputs[::stride].astype(np.float64)

    def project_onto(loadings: Array) -> Array:
        """Return the map from inputs to an orthonormal basis of the embedded ``loadings``."""
        axes, _ = np.linalg.qr(np.vstack([diagonal * loadings, factor.T @ loadings]))
        return np.asarray(diagonal * axes[:n_inputs] + factor @ axes[n_inputs:])

    def centred_points(projection: Array) -> Array:
        points = inputs @ projection
        return np.asarray(points - points.mean(axis=0))

    n_directions = min(n_inputs, max_rank + oversampling)
    projection = project_onto(np.random.default_rng(0).normal(size=(n_inputs, n_directions)))
    if n_directions < n_inputs:
        # Two steps of subspace iteration turn the random directions towards the principal ones.
        for _ in range(2):
            projection = project_onto(inputs.T @ centred_points(projection))

    points = centred_points(projection)
    variances, axes = np.linalg.eigh(points.T @ points)
    rank = np.clip(np.sum(variances > 1e-10 * variances[-1]), 1, max_rank)
    projection = projection @ axes[:, ::-1][:, :rank]
    # An eigenvector's sign is arbitrary, so each direction's largest entry is made positive.
    signs = np.where(projection.max(axis=0) < -projection.min(axis=0), -1, 1)
    return np.asarray(projection * signs)
