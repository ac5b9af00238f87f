"""These tests and scores judge columns without the triplet loss."""

import numpy as np
from scipy import sparse, special, stats

from farmetric._core.arrays import Array, Rows, dense
from farmetric.metric.triplets.mining import row_weights, sample_anchors
from farmetric.numerics.interactions import InteractionTest
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.search.exact import NeighbourRequest, spans_excluding
from farmetric.search.lanes import approximate_neighbours


def significant_groups(
    rows: Array,
    labels: Array,
    groups: Array,
    *,
    correlation_level: float = 0.002,
    max_false_discovery_rate: float = 0.05,
    rows_at_max_rate: int = 500,
) -> Array:
    """Return a mask of the groups whose mean differs by class, or that correlate with another.

    ``correlation_level`` bounds the chance that an independent group seems to correlate. The test
    of the means gains power with the rows, so beyond ``rows_at_max_rate`` its false discovery rate
    falls in inverse proportion to them. At a fixed rate, noise would pass however long the table.
    """
    centred = rows - rows.mean(axis=0)
    sums_of_squares = np.einsum("ij,ij->j", centred, centred) + 1e-30
    rate = max_false_discovery_rate * min(1, rows_at_max_rate / len(rows))
    differs = _differs_by_class(centred, labels, false_discovery_rate=rate)
    is_significant = np.isin(groups, groups[differs])
    if not is_significant.all():
        undecided = ~is_significant
        p_values = _correlation_p_values(centred, sums_of_squares, groups, undecided)
        # The Bonferroni correction counts every input of the group against every input.
        n_tests = len(groups) * np.bincount(groups)[groups[undecided]]
        is_significant[undecided] = p_values < correlation_level / n_tests
    return np.bincount(groups, is_significant) > 0


def promising_groups(
    rows: Rows,
    labels: Array,
    groups: Array,
    *,
    false_discovery_rate: float = 0.002,
    max_rows: int = 10_000,
    max_cells: int = 5_000_000,
) -> Array:
    """Return a mask of the groups whose mean differs by class, or that interact with another.

    The ``false_discovery_rate`` is strict, since the fit seldom drops a group that it started from.
    Every group is promising if half of them differ at the usual rate, since the others then drown
    nothing, and in a table that is too wide for the test of interactions. The rows are sampled down
    to ``max_rows`` and ``max_cells``.
    """
    test = InteractionTest()
    n_inputs = len(groups)
    if n_inputs**2 > test.max_pairs:
        return np.ones(groups[-1] + 1, bool)
    sample, _ = sample_anchors(row_weights(labels), min(max_rows, max_cells // n_inputs))
    centred = dense(rows[sample])
    centred -= centred.mean(axis=0)
    labels = labels[sample]
    if np.mean(np.bincount(groups, _differs_by_class(centred, labels)) > 0) >= 0.5:
        return np.ones(groups[-1] + 1, bool)
    differs = _differs_by_class(centred, labels, false_discovery_rate=false_discovery_rate)
    is_promising = np.bincount(groups, differs) > 0
    tested = np.flatnonzero(~is_promising)
    partners = test.find_partners(centred, groups, _class_residuals(labels, test), tested)
    is_promising[tested[partners >= 0]] = True
    is_promising[partners[partners >= 0]] = True
    return is_promising


def _class_residuals(labels: Array, test: InteractionTest) -> Array:
    """Return the centred indicators of the classes. Many classes share a few indicators."""
    n_indicators = min(labels.max(), test.max_directions) + 1
    indicators = np.eye(n_indicators, dtype=np.float32)[labels % n_indicators]
    return np.asarray(indicators - indicators.mean(axis=0))


def vote_scores(
    rows: Rows,
    labels: Array,
    projections: list[Array],
    pool: ThreadPool,
    max_rows: int | None,
    *,
    n_neighbours: int = 12,
    rows_per_query: int = 4,
) -> list[Array]:
    """Score a leave-one-out neighbour vote under each projection, for the same queries.

    At most ``max_rows`` rows vote, on a ``rows_per_query``-th of that many queries. With None, all
    the rows vote and all are queries.

    A query's score is 1 − (1 − p)², where p is the share of the vote for its own class. Each score
    is multiplied by the query's weight, and those weights have a mean of 1.
    """
    # Ties go to the first rows, so the rows are shuffled. A fixed seed gives each table one result.
    sample, _ = sample_anchors(row_weights(labels), max_rows)
    sample = np.random.default_rng(0).permutation(sample)
    rows = rows[sample]
    labels = labels[sample]
    max_queries = None if max_rows is None else max_rows // rows_per_query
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


def class_r_squared(rows: Rows, labels: Array) -> Array:
    """Return the share of each input's variance that the classes' means explain."""
    n_rows = len(labels)
    class_sizes = np.bincount(labels)
    indicators = sparse.csc_array((np.ones(n_rows, rows.dtype), labels, np.arange(n_rows + 1)))
    class_sums = dense(indicators @ rows).astype(np.float64)
    squared_mean = class_sums.sum(axis=0) ** 2 / n_rows
    between_classes = (class_sums**2).T @ (1 / np.maximum(class_sizes, 1)) - squared_mean
    total = (rows * rows).sum(axis=0, dtype=np.float64) - squared_mean
    # An input that is constant, but for rounding, has 0.
    return np.asarray(np.clip(between_classes / (total + 1e-5 * squared_mean + 1e-30), 0, 1))


def _differs_by_class(
    centred: Array, labels: Array, *, false_discovery_rate: float = 0.05
) -> Array:
    """Return a mask of the inputs whose mean differs by class, by one-way ANOVA.

    Under the Benjamini-Hochberg procedure, the more inputs differ, the less each has to.
    """
    n_classes = np.count_nonzero(np.bincount(labels))
    # Under the null hypothesis, R² follows a beta distribution.
    p_values = special.betaincc(
        (n_classes - 1) / 2, (len(labels) - n_classes) / 2, class_r_squared(centred, labels)
    )
    adjusted = stats.false_discovery_control(np.nan_to_num(p_values, nan=1))
    return np.asarray(adjusted <= false_discovery_rate)


def _correlation_p_values(
    centred: Array, sums_of_squares: Array, groups: Array, input_mask: Array
) -> Array:
    """Test the strongest correlation of each masked input with an input of another group."""
    explained = (centred[:, input_mask].T @ centred) ** 2 / sums_of_squares
    is_same_group = groups[input_mask, None] == groups
    explained[is_same_group] = 0
    r_squared = np.minimum(explained.max(axis=1) / sums_of_squares[input_mask], 1)
    return np.asarray(special.betaincc(0.5, len(centred) / 2 - 1, r_squared))
