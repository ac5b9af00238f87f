"""How much nearer a row is to one class than to another, in a form that splits by column.

Pair the i-th nearest row of the predicted class, at squared distance aᵢ, with the i-th nearest
of the runner-up, at bᵢ. A voter counts f(d²) and f never rises, so the lead in the vote is

    Σ f(aᵢ) − f(bᵢ)  =  Σ ωᵢ (bᵢ − aᵢ),    with ωᵢ = (f(aᵢ) − f(bᵢ)) / (bᵢ − aᵢ) ≥ 0.

The gap is that sum with ω scaled to add up to 1. It has the sign of the lead, and unlike the
lead it is linear in the squared distances, each of which is a sum over the columns.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import exprel

from farmetric.arrays import Array
from farmetric.model.fitted import Model
from farmetric.model.targets import Classes
from farmetric.model.vote import Neighbours, Vote
from farmetric.search.exact import Request, nearest, search, two_spans
from farmetric.search.threads import Threads, blocks
from farmetric.tables import Table

_BLOCK_CELLS = 1 << 21
# The search measures in float32, so squared distances this close may be equal.
_ROUNDING = 1e-6
# For kriging, whose weights follow no one curve: f falls by e over half a typical squared distance.
_TEMPERATURE = 0.5


@dataclass(frozen=True, eq=False)
class Pairs:
    """For each query: the two classes, their nearest training rows by rank, and ω.

    ``leads`` tells whether the search found the winner nearer, and ``otherwise`` why it won if not.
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


def pair_up(model: Model, queries: Array, probabilities: Array, pool: Threads) -> Pairs:
    """Find the runner-up, and weigh the pairs of rows that set it against the winner."""
    assert isinstance(model.target, Classes)
    vote, codes, each = model.predictor, model.target.values, np.arange(len(queries))
    if not isinstance(vote, Vote):
        vote = Vote(vote.n_neighbors, _TEMPERATURE, model.target.class_weights)
    distances, indices = nearest(queries, model.points, vote.n_neighbors, pool)
    voters = Neighbours(distances, codes[indices])
    # Sorted by class, the rows of a class are one span of the search.
    order = np.argsort(codes, kind="stable")
    points, ends = model.points[order], np.searchsorted(codes[order], range(codes.max() + 2))
    spans = np.column_stack([ends[:-1], ends[1:]])

    winner = probabilities.argmax(axis=1)
    others = two_spans(0, *spans[winner].T, len(codes))
    requests = [Request(vote.n_neighbors, spans[winner, None]), Request(1, others)]
    (a, near), (_, rival) = search(queries, points, requests, pool)
    totals = probabilities.copy()
    if vote is model.predictor:
        totals = replace(vote, smoothing=0.0, sharpness=1.0).probabilities(voters)
    totals[each, winner] = 0
    runner_up = np.where(totals.any(axis=1), totals.argmax(axis=1), codes[order[rival[:, 0]]])
    [(b, far)] = search(queries, points, [Request(vote.n_neighbors, spans[runner_up, None])], pool)

    ranks = np.arange(vote.n_neighbors)
    # The column effects can name a winner that no neighbour has.
    a_votes = ranks < np.maximum((voters.codes == winner[:, None]).sum(axis=1, keepdims=True), 1)
    b_votes = ranks < (voters.codes == runner_up[:, None]).sum(axis=1, keepdims=True)
    complete = (near >= 0) & (far >= 0)
    a, b = (np.where(complete, x, x[:, :1]).astype(np.float64) for x in (a, b))
    weights, leads = _weigh(a, b, a_votes & complete, b_votes & complete, vote.temperature)

    favoured = vote.class_weights[winner] > vote.class_weights[runner_up]
    outnumbered = (a_votes & ~complete).any(axis=1)
    otherwise = np.select([favoured, outnumbered], ["class_weight", "class_size"], "tie")
    if vote is not model.predictor:
        unweighted = probabilities / np.maximum(vote.class_weights, 1e-12)
        otherwise = np.where(unweighted.argmax(axis=1) != winner, "class_weight", "effects")
    return Pairs(winner, runner_up, order[near], order[far], weights, leads, otherwise)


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


def column_shares(model: Model, table: Table, pairs: Pairs) -> Array:
    """Queries by kept columns: each column's part of the gap."""
    metric, encoding = model.metric, model.columns.encoding
    column = np.searchsorted(encoding.sources, encoding.groups[metric.inputs])
    shares = np.zeros((table.n_rows, len(encoding.sources)))

    def encode(rows: Table) -> Array:
        inputs = encoding.transform(rows, quiet=True)[:, metric.inputs]
        return np.asarray(inputs.toarray() if sparse.issparse(inputs) else inputs, np.float64)

    for block in blocks(table.n_rows, _BLOCK_CELLS // (metric.n_inputs * pairs.near.shape[1])):
        query, rank = np.nonzero(pairs.weights[block])
        rows = np.stack([pairs.near[block][query, rank], pairs.far[block][query, rank]])
        distinct, places = np.unique(rows, return_inverse=True)
        own, stored = encode(table.take(block))[query], encode(model.rows.table(distinct))
        near, far = (metric.contributions(own - stored[at]) for at in places.reshape(2, -1))
        parts = (far - near) * pairs.weights[block][query, rank, None]
        by_input = np.add.reduceat(parts, np.flatnonzero(rank == 0))
        np.add.at(shares[block].T, column, by_input.T)
    return shares
