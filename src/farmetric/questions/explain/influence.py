"""Measure the neighbours' share in a prediction, of which they are only one part."""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.predictor.model import Model
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Classes


def neighbour_weights(model: Model, query: Query) -> Array:
    """Return rows by their neighbours: each neighbour's share in the whole prediction.

    That is its weight among the neighbours, times their part's share of the stack. A duplicate of
    the row also has the share that the duplicates take from the stack.
    """
    ensemble = model.ensemble
    voter = ensemble.voter
    among_neighbours = voter.weights(query)
    weights = ensemble.blended(query, lambda x: among_neighbours * ensemble.shares(x)[voter.name])
    if ensemble.twins is None:
        return weights
    duplicates = ensemble.twins.found(query)
    prior = ensemble.twins.prior
    total = prior + duplicates.sum(axis=1, keepdims=True)
    return np.asarray((prior * weights + duplicates) / total)


def neighbours_decide(
    model: Model, query: Query, probabilities: Array, winner: Array, runner_up: Array
) -> Array:
    """Return a mask of the rows where the neighbours give most of the winner's lead in log odds."""
    ensemble = model.ensemble
    target = model.target
    assert isinstance(target, Classes)
    rows = np.arange(len(probabilities))

    def lead(log_odds: Array) -> Array:
        return np.asarray(log_odds[rows, winner] - log_odds[rows, runner_up])

    evidence = ensemble.evidence(query)
    stacked = np.log(ensemble.blended(query, lambda stack: stack.predict(evidence, target, query)))
    # A class that was stored after the fit has no score, since only the neighbours predict it.
    voter_scores = target.in_own_order(stacked).copy()
    known_scores = ensemble.blended(query, lambda stack: evidence[0].terms @ stack.weights[0])
    voter_scores[:, : known_scores.shape[1]] = known_scores
    lead_of_the_rest = lead(stacked) - lead(voter_scores[:, target.places])
    return np.asarray(lead(np.log(probabilities)) >= 2 * lead_of_the_rest)
