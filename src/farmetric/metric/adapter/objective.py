"""The adapter minimises a supervised contrastive loss on the cosines within a block of rows.

Each row has to pick out its similar rows among all the others of its block: the loss is the
cross-entropy of a softmax over the scaled cosines.
"""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.adapter.supervision import Block


def contrastive_loss(
    points: Array, block: Block, *, inverse_temperature: float = 8.0
) -> tuple[float, Array]:
    """Return the loss of a block, and its gradient with respect to the points, in their dtype.

    ``points`` holds the adapted embedding of each of the block's rows. The cosines are multiplied
    by ``inverse_temperature``. On sentence embeddings, values from 7 to 10 are within 0.005 of the
    best MAP@R, and 15 loses 0.02.
    """
    real = points.dtype.type
    norms = _safe_norms(points)
    directions = points / norms
    logits = directions @ (directions.T * real(inverse_temperature))

    loss, logit_gradient = _softmax_loss(logits, block.similarity)

    direction_gradient = (logit_gradient + logit_gradient.T) @ directions
    # A point's length does not affect its cosines, so remove the radial part of the gradient.
    direction_gradient -= directions * np.vecdot(directions, direction_gradient)[:, None]
    return float(loss), direction_gradient * (real(inverse_temperature) / norms)


def unit_rows(rows: Array) -> Array:
    """Scale each row to a length of 1. A row of zeros stays as it is."""
    return np.asarray(rows / _safe_norms(rows))


def _softmax_loss(logits: Array, similarity: Array) -> tuple[np.floating, Array]:
    """Return the weighted mean cross-entropy of the rows, and its gradient by the logits.

    The target distribution of a row is proportional to its similarity to each other row.
    """
    real = logits.dtype.type
    total_similarity = similarity.sum(axis=1, keepdims=True)
    # A row whose only similar row is weakly similar counts for less.
    row_weights = np.minimum(total_similarity, 1)
    row_weights /= max(row_weights.sum(), 1)
    weighted_targets = similarity * (row_weights / np.maximum(total_similarity, real(1e-12)))

    exponentials = np.exp(logits)
    np.fill_diagonal(exponentials, 0)
    normalisers = exponentials.sum(axis=1, keepdims=True)
    loss = np.vdot(row_weights, np.log(normalisers)) - np.vdot(weighted_targets, logits)

    # The gradient is the softmax minus the targets, both weighted. It reuses the array.
    gradient = exponentials
    gradient *= row_weights / normalisers
    gradient -= weighted_targets
    return loss, gradient


def _safe_norms(rows: Array) -> Array:
    """Return the length of each row as a column, with 1 in place of 0."""
    norms = np.sqrt(np.vecdot(rows, rows))[:, None]
    return np.where(norms > 0, norms, 1)
