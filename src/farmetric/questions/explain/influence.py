"""Measure the neighbours' share in a prediction, of which they are only one part."""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.predictor.model import Model
from farmetric.predictor.query import Query


def neighbour_weights(model: Model, query: Query) -> Array:
    """Return each neighbour's share in the whole prediction, of shape (n_rows, n_neighbors).

    That is its weight among the neighbours, times their part's share of the stack. A duplicate of
    the row also has the share that the duplicates take from the stack.
    """
    ensemble = model.ensemble
    part = ensemble.neighbours
    within_part = part.weights(query)
    weights = ensemble.blended(query, lambda stack: within_part * ensemble.shares(stack)[part.name])
    if ensemble.duplicate_vote is None:
        return weights
    duplicates = ensemble.duplicate_vote.duplicate_counts(query)
    prior = ensemble.duplicate_vote.prior
    total = prior + duplicates.sum(axis=1, keepdims=True)
    return np.asarray((prior * weights + duplicates) / total)
