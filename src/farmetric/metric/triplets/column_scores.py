"""Pruning judges columns by these tests and scores, which do not depend on the triplet loss."""

import numpy as np
from scipy import sparse, special, stats

from farmetric._core.arrays import Array, Rows
from farmetric.metric.triplets.mining import row_weights, sample_anchors
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.search.exact import NeighbourRequest, spans_excluding
from farmetric.search.lanes import approximate_neighbours


def significant_groups(
    rows: Array,
    labels: Array,
    groups: Array,
    *,
    false_discovery_rate: float = 0.05,
    correlation_level: float = 0.002,
) -> Array:
    """Return a mask of the groups whose mean differs by class, or that correlate with another.

    The class means are tested by one-way ANOVA, under the Benjamini-Hochberg procedure: the more
    columns differ by class, the less each has to. ``correlation_level`` bounds the chance that an
    independent group seems to correlate with another.
    """
    centred = rows - rows.mean(axis=0)
    sums_of_squares = np.einsum("ij,ij->j", centred, centred) + 1e-30
    p_values = _anova_p_values(centred, sums_of_squares, labels)
    differs_by_class = stats.false_discovery_control(p_values) <= false_discovery_rate
    is_significant = np.isin(groups, groups[differs_by_class])
    if not is_significant.all():
        undecided = ~is_significant
        p_values = _correlation_p_values(centred, sums_of_squares, groups, undecided)
        # The Bonferroni correction counts every input of the group against every input.
        n_tests = len(groups) * np.bincount(groups)[groups[undecided]]
        is_significant[undecided] = p_values < correlation_level / n_tests
    return np.bincount(groups, is_significant) > 0


def vote_scores(
    rows: Rows,
    labels: Array,
    projections: list[Array],
    pool: ThreadPool,
    *,
    n_neighbours: int = 12,
    max_queries: int = 1000,
    max_rows: int = 4000,
) -> list[Array]:
    """Score a leave-one-out neighbour vote under each projection, for the same sample of queries.

    A query's score is 1 − (1 − p)², where p is the share of the vote for its own class. Each score
    is multiplied by the query's weight, and those weights have a mean of 1.
    """
    # Ties go to the first rows, so the rows are shuffled. A fixed seed gives each table one result.
    sample, _ = sample_anchors(row_weights(labels), max_rows)
    sample = np.random.default_rng(0).permutation(sample)
    rows = rows[sample]
    labels = labels[sample]
    queries, weights = sample_anchors(row_weights(labels), max_queries)
    n_neighbours = min(n_neighbours, len(labels) - 1)
    request = NeighbourRequest(n_neighbours, spans_excluding(queries, len(labels)))
    # The votes fall linearly with a neighbour's rank, and sum to 1.
    votes = np.arange(n_neighbours, 0, -1) / (n_neighbours * (n_neighbours + 1) / 2)

    def score(projection: Array) -> Array:
        points = rows @ projection
        [neighbours] = approximate_neighbours(points[queries], points, [request], SERIAL)
        wrong_share = (labels[neighbours] != labels[queries, None]) @ votes
        return np.asarray((1 - wrong_share**2) * weights / weights.mean())

    return pool.map(score, projections)


def _anova_p_values(centred: Array, sums_of_squares: Array, labels: Array) -> Array:
    """Test for each input whether its mean is the same in all the classes."""
    n_rows = len(labels)
    class_sizes = np.bincount(labels)
    within_dof = n_rows - np.count_nonzero(class_sizes)
    between_dof = n_rows - within_dof - 1
    indicators = sparse.csc_array((np.ones(n_rows, centred.dtype), labels, np.arange(n_rows + 1)))
    class_sums = indicators @ centred
    between_classes = (class_sums**2).T @ (1 / np.maximum(class_sizes, 1))
    r_squared = np.minimum(between_classes / sums_of_squares, 1)
    # Under the null hypothesis, R² follows a beta distribution.
    p_values = special.betaincc(between_dof / 2, within_dof / 2, r_squared)
    return np.asarray(np.nan_to_num(p_values, nan=1))


def _correlation_p_values(
    centred: Array, sums_of_squares: Array, groups: Array, input_mask: Array
) -> Array:
    """Test the strongest correlation of each masked input with an input of another group."""
    explained = (centred[:, input_mask].T @ centred) ** 2 / sums_of_squares
    is_same_group = groups[input_mask, None] == groups
    explained[is_same_group] = 0
    r_squared = np.minimum(explained.max(axis=1) / sums_of_squares[input_mask], 1)
    return np.asarray(special.betaincc(0.5, len(centred) / 2 - 1, r_squared))
