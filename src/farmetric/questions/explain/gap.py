"""How much nearer a row is to one class than to another, in a form that splits by column.

Pair the i-th nearest row of the predicted class, at squared distance aᵢ, with the i-th nearest
of the runner-up, at bᵢ. A voter counts f(d²) and f never rises, so the lead in the vote is

    Σ f(aᵢ) − f(bᵢ)  =  Σ ωᵢ (bᵢ − aᵢ),    with ωᵢ = (f(aᵢ) − f(bᵢ)) / (bᵢ − aᵢ) ≥ 0.

The gap is that sum with ω scaled to add up to 1. It has the sign of the lead, and unlike the
lead it is linear in the squared distances, each of which is a sum over the columns.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import exprel

from farmetric._core.arrays import Array, Rows
from farmetric._core.effort import current_effort
from farmetric.data.tables.encoded import Encoded
from farmetric.numerics.threads import blocks
from farmetric.predictor.model import Model
from farmetric.predictor.query import Query
from farmetric.questions.explain.influence import neighbours_decide
from farmetric.search.exact import Request, search, two_spans

# The search measures in float32, so squared distances this close may be equal.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Contest:
    """For each query: the two classes, their nearest training rows by rank, and ω.

    ``leads`` tells whether the winner is nearer and won by that, and ``otherwise`` why it won if
    not.
    """

    winner: Array
    runner_up: Array
    near: Array
    far: Array
    weights: Array
    leads: Array
    otherwise: Array

    def decided_by(self, gaps: Array) -> Array:
        """What settled each vote. A lead that the exact gap does not bear out was rounding."""
        return np.where(self.leads & (gaps > 0), "distance", self.otherwise)


def pair_up(model: Model, query: Query, probabilities: Array) -> Contest:
    """Find the runner-up, and weigh the pairs of rows that set it against the winner."""
    vote, codes, queries, pool = model.ensemble.voter, model.target.values, query.points, query.pool
    eligible = np.sort(model.eligible)
    index = model.catalogue.index if len(eligible) == len(codes) else model.neighbourhood.index
    theirs = codes[index.nearest(queries, min(vote.n_neighbors, len(eligible)), pool)[1]]
    # Sorted by class, the rows of a class are one span of the search.
    order = eligible[np.argsort(codes[eligible], kind="stable")]
    points, ends = model.points[order], np.searchsorted(codes[order], range(codes.max() + 2))
    spans = np.column_stack([ends[:-1], ends[1:]])

    winner = probabilities.argmax(axis=1)
    others = two_spans(0, *spans[winner].T, len(order))
    requests = [Request(vote.n_neighbors, spans[winner, None]), Request(1, others)]
    (a, near), (_, rival) = search(queries, points, requests, pool)
    totals = vote.standings(query, probabilities)
    totals[np.arange(len(winner)), winner] = 0
    runner_up = np.where(totals.any(axis=1), totals.argmax(axis=1), codes[order[rival[:, 0]]])
    [(b, far)] = search(queries, points, [Request(vote.n_neighbors, spans[runner_up, None])], pool)

    ranks = np.arange(vote.n_neighbors)
    # The other parts can name a winner that no neighbour has.
    a_votes = ranks < np.maximum((theirs == winner[:, None]).sum(axis=1, keepdims=True), 1)
    b_votes = ranks < (theirs == runner_up[:, None]).sum(axis=1, keepdims=True)
    complete = (near >= 0) & (far >= 0)
    a, b = (np.where(complete, x, x[:, :1]).astype(np.float64) for x in (a, b))
    weights, leads = _weigh(a, b, a_votes & complete, b_votes & complete, vote.temperature)
    if model.ensemble.others:
        leads &= neighbours_decide(model, query, probabilities, winner, runner_up)

    outnumbered = (a_votes & ~complete).any(axis=1)
    otherwise = vote.overruled_by(model.target, probabilities, runner_up, outnumbered)
    return Contest(winner, runner_up, order[near], order[far], weights, leads, otherwise)


def _weigh(
    a: Array, b: Array, a_votes: Array, b_votes: Array, temperature: float
) -> tuple[Array, Array]:
    """ω, and whether it gives a positive gap."""
    low, apart = np.minimum(a, b), np.abs(b - a)
    height = np.exp((low[:, :1] - low) / temperature) * (a_votes | b_votes)

    def positive(weights: Array) -> Array:
        return np.asarray((weights * (b - a - _ROUNDING * (a + b))).sum(axis=1) > 0)

    # f drops to 0 after the last voter. The step would give a pair that narrowly straddles it
    # nearly all the weight, so it is heeded only where it settles the vote.
    smooth = height * exprel(-apart / temperature) / temperature
    straddles = (a_votes != b_votes) & (apart > _ROUNDING * (a + b))
    stepped = np.divide(height, apart, out=smooth.copy(), where=straddles)
    weights = np.where((positive(stepped) & ~positive(smooth))[:, None], stepped, smooth)
    return weights / weights.sum(axis=1, keepdims=True), positive(weights)


def column_shares(model: Model, queries: Encoded, pairs: Contest) -> Array:
    """Queries by kept columns: each column's part of the gap."""
    metric, encoding = model.metric, model.columns.encoding
    column = np.searchsorted(encoding.sources, encoding.groups[metric.inputs])
    shares = np.zeros((len(queries), len(encoding.sources)))

    def dense(inputs: Rows) -> Array:
        inputs = inputs[:, metric.inputs]
        return np.asarray(inputs.toarray() if sparse.issparse(inputs) else inputs, np.float64)

    size = current_effort().block_cells // (4 * metric.n_inputs * pairs.near.shape[1])
    for block in blocks(len(queries), size):
        query, rank = np.nonzero(pairs.weights[block])
        rows = np.stack([pairs.near[block][query, rank], pairs.far[block][query, rank]])
        distinct, places = np.unique(rows, return_inverse=True)
        own = dense(queries.inputs[block])[query]
        stored = dense(encoding.transform(model.rows.table(distinct), quiet=True))
        near, far = (metric.contributions(own - stored[at]) for at in places.reshape(2, -1))
        parts = (far - near) * pairs.weights[block][query, rank, None]
        by_input = np.add.reduceat(parts, np.flatnonzero(rank == 0))
        np.add.at(shares[block].T, column, by_input.T)
    return shares
