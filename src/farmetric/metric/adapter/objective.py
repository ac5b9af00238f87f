"""The softmax loss of a block of embedded rows, for search by cosine.

Each row has to pick out the rows that are like it among all the others of its block: the loss is
the cross-entropy of a softmax over sharpness × cosine. Where the caller said that one pair is more
alike than another, a logistic loss on the difference of their cosines is added.
"""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.adapter.supervision import Block
from farmetric.numerics.links import expit

# On sentence embeddings, 7 to 10 are within .005 of the best MAP@R, and 15 loses .02.
_SHARPNESS = 8.0


def unit_rows(rows: Array) -> Array:
    """Each row over its length. A row of zeros stays as it is."""
    return np.asarray(rows / _lengths(rows))


def block_contrast(points: Array, block: Block) -> tuple[float, Array]:
    """The loss, and its gradient for the points, in their precision."""
    lengths = _lengths(points)
    directions, real = points / lengths, points.dtype.type
    logits = directions @ (directions.T * real(_SHARPNESS))
    totals = block.likeness.sum(axis=1, keepdims=True)
    # A row whose only partner is a weak one counts for less.
    weights = np.minimum(totals, 1)
    weights /= max(weights.sum(), 1)
    answers = block.likeness * (weights / np.maximum(totals, real(1e-12)))
    slopes = np.exp(logits)
    np.fill_diagonal(slopes, 0)
    sums = slopes.sum(axis=1, keepdims=True)
    value = np.vdot(weights, np.log(sums)) - np.vdot(answers, logits)
    slopes *= weights / sums
    slopes -= answers
    if len(block.comparisons):
        first, second, third, fourth = block.comparisons.T
        shortfalls = logits[third, fourth] - logits[first, second]
        value += np.logaddexp(0, shortfalls).mean()
        pulls = expit(shortfalls) / len(shortfalls)
        np.add.at(slopes, (third, fourth), pulls)
        np.subtract.at(slopes, (first, second), pulls)
    by_directions = (slopes + slopes.T) @ directions
    by_directions -= directions * np.vecdot(directions, by_directions)[:, None]
    return float(value), by_directions * (real(_SHARPNESS) / lengths)


def _lengths(rows: Array) -> Array:
    lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
    return np.where(lengths > 0, lengths, 1)
