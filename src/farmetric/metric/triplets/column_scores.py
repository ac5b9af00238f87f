"""Evidence on the columns that does not come from the triplet loss."""

import numpy as np
from scipy import sparse, special, stats

from farmetric._core.arrays import Array, Rows
from farmetric.metric.triplets.mining import pick_anchors, row_weights
from farmetric.numerics.threads import SERIAL, Threads
from farmetric.search.exact import Request, all_but
from farmetric.search.lanes import near

_N_NEIGHBOURS = 12
_MOST_ANCHORS = 1000
_MOST_ROWS = 4000
# Benjamini and Hochberg's rule: the more columns differ by class, the less each has to.
_FALSE_DISCOVERIES = 0.05
# The chance that an independent column seems to correlate with another.
_FALSE_ALARMS = 0.002


def related(rows: Array, labels: Array, groups: Array) -> Array:
    """A mask of the groups whose mean differs by class, or that correlate with another."""
    rows = rows - rows.mean(axis=0)
    n, sizes = len(labels), np.bincount(labels)
    spare = n - np.count_nonzero(sizes)
    sums = sparse.csc_array((np.ones(n, rows.dtype), labels, np.arange(n + 1))) @ rows
    totals = np.einsum("ij,ij->j", rows, rows) + 1e-30
    explained = np.minimum((sums**2).T @ (1 / np.maximum(sizes, 1)) / totals, 1)
    # Under chance, a share of explained variance follows a beta distribution.
    p_values = special.betaincc((n - spare - 1) / 2, spare / 2, explained)
    differs = stats.false_discovery_control(np.nan_to_num(p_values, nan=1)) <= _FALSE_DISCOVERIES
    found = np.isin(groups, groups[differs])
    if not found.all():
        squares = (rows[:, ~found].T @ rows) ** 2 / totals
        squares[groups[~found, None] == groups] = 0
        shares = np.minimum(squares.max(axis=1) / totals[~found], 1)
        tests = len(groups) * np.bincount(groups)[groups[~found]]
        found[~found] = special.betaincc(0.5, n / 2 - 1, shares) < _FALSE_ALARMS / tests
    return np.bincount(groups, found) > 0


def agreements(rows: Rows, labels: Array, matrices: list[Array], pool: Threads) -> list[Array]:
    """Under each projection, some rows' 1 − (1 − p)²; p is their class's share of the others' vote.

    Each score is multiplied by its row's weight, and those weights have a mean of 1.
    """
    # Shuffled, since ties go to the first rows. A fixed seed gives each table one result.
    rng, weights = np.random.default_rng(0), row_weights(labels)
    chosen = rng.permutation(pick_anchors(weights, _MOST_ROWS)[0])
    rows, labels = rows[chosen], labels[chosen]
    anchors, weights = pick_anchors(row_weights(labels), _MOST_ANCHORS)
    count = min(_N_NEIGHBOURS, len(labels) - 1)
    request = Request(count, all_but(anchors, len(labels)))
    votes = np.arange(count, 0, -1) / (count * (count + 1) / 2)

    def judge(matrix: Array) -> Array:
        points = rows @ matrix
        [neighbours] = near(points[anchors], points, [request], SERIAL)
        against = (labels[neighbours] != labels[anchors, None]) @ votes
        return np.asarray((1 - against**2) * weights / weights.mean())

    return pool.map(judge, matrices)
