"""Score distances on held-out rows: by their nearest neighbours, and by the order of pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.metric.distance import Metric
from farmetric.metric.triplets.shrinkage.mixture import total_variance
from farmetric.metric.triplets.supervision import GivenTriplets, Labels
from farmetric.numerics.threads import ThreadPool
from farmetric.search.exact import sparse_squared_distances


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each query ranks the candidates by distance, and gains by the relevant ones near the top.

    Attributes
    ----------
    rows : ndarray
        The positions of the candidates, of which the queries are the first.
    relevance : ndarray of shape (n_queries, n_candidates)
        It is centred for each query, so that a random ranking scores 0.
    """

    rows: Array
    relevance: Array

    @classmethod
    def of(
        cls,
        supervision: Labels | GivenTriplets,
        queries: Array,
        n_rows: int,
        rng: np.random.Generator,
        *,
        n_sampled: int = 1000,
    ) -> "Ranking":
        """Let these queries search among each other, their partners, and ``n_sampled`` rows."""
        sampled = rng.choice(n_rows, min(n_rows, n_sampled), replace=False)
        others = np.setdiff1d(np.union1d(sampled, supervision.partners(queries, rng)), queries)
        # Ties go to the first candidates, so those are shuffled.
        rows = np.concatenate([queries, rng.permutation(others)])
        relevance = supervision.relevance(queries, rows)
        np.fill_diagonal(relevance, 0)
        relevance -= relevance.sum(axis=1, keepdims=True) / (len(rows) - 1)
        np.fill_diagonal(relevance, 0)
        return cls(rows, relevance)

    def squared_distances(self, points: Rows) -> Array:
        """Return the squared distances from the queries to the candidates, given their points."""
        queries = points[: len(self.relevance)]
        if sparse.issparse(points):
            return sparse_squared_distances(points)(queries)
        norms = np.vecdot(points, points)
        return np.asarray(norms[: len(queries), None] + norms - 2 * queries @ points.T, np.float32)

    def near_scores(self, squared_distances: Array, sharpness: float, *, offset: int = 3) -> Array:
        """Score each query with the discount (rank + ``offset``) to the power of −``sharpness``.

        That follows the error of a few nearest neighbours, which the order of all pairs does not.
        """
        discounts = (np.arange(len(self.rows), dtype=np.float32) + offset) ** -sharpness
        return np.asarray(self._ranked_relevance(squared_distances) @ discounts)

    def overall_scores(self, squared_distances: Array) -> Array:
        """Score each query by the mean rank, which is the more sensitive to a faint signal."""
        discounts = np.linspace(1, 0, len(self.rows), dtype=np.float32)
        return np.asarray(self._ranked_relevance(squared_distances) @ discounts)

    def _ranked_relevance(self, squared_distances: Array) -> Array:
        squared_distances = squared_distances.copy()
        # A query ranks itself last.
        np.fill_diagonal(squared_distances, np.inf)
        return np.take_along_axis(self.relevance, squared_distances.argsort(axis=1), axis=1)


@dataclass(frozen=True, eq=False)
class Mixtures:
    """These are a fold's candidate distances, one for each share.

    Each mixes the ``learned`` metric with the ``target``, but the last is the ``baseline``: the
    Euclidean distance on all the columns. Squared distances add, so no mixed metric is built.
    """

    shares: tuple[float, ...]
    learned: Metric
    target: Metric
    baseline: Metric
    rows: Rows
    pool: ThreadPool

    def near_scores(self, ranking: Ranking, sharpness: float) -> Array:
        """Return `Ranking.near_scores` for each share, of shape (n_shares, n_queries)."""
        distances = self._squared_distances(ranking.rows, ranking.squared_distances)
        return np.array(self.pool.map(partial(ranking.near_scores, sharpness=sharpness), distances))

    def order_errors(self, examples: GivenTriplets, *, max_examples: int = 1000) -> Array:
        """Return how often each pair that should be closer is not, of shape (n_shares, n_pairs)."""
        stride = 1 + len(examples.indices) // max_examples
        examples = examples.take(np.arange(len(examples.indices)) % stride == 0)
        pairs, comparisons = examples.pair_comparisons(self.rows.shape[0])
        positions, ends = np.unique(pairs, return_inverse=True)
        firsts, seconds = ends.reshape(pairs.shape).T

        def within_pairs(points: Array) -> Array:
            differences = points[firsts] - points[seconds]
            return np.asarray(np.vecdot(differences, differences))

        distances = self._squared_distances(positions, within_pairs)
        return np.array([misordered_shares(squares, comparisons) for squares in distances])

    def _squared_distances(
        self, positions: Array, measure: Callable[[Array], Array]
    ) -> list[Array]:
        """Apply ``measure`` to the points of these rows, and mix its results for each share."""
        rows = self.rows[positions]

        def under(metric: Metric) -> Array:
            points = metric.transform(rows, pool=self.pool)
            return measure(points / total_variance(points) ** 0.5)

        learned = under(self.learned)
        target = under(self.target)
        mixed = [(1 - share) * learned + share * target for share in self.shares[:-1]]
        return [*mixed, target if self.target is self.baseline else under(self.baseline)]


def misordered_shares(squared_distances: Array, comparisons: Array) -> Array:
    """Return the share of each line of `GivenTriplets.pair_comparisons` that is in the wrong order.

    ``squared_distances`` has an entry for each pair. A tie counts as half wrong.
    """
    should_be_closer = squared_distances[comparisons[:, :1]]
    should_be_farther = squared_distances[comparisons[:, 1:]]
    return np.asarray((1 + np.sign(should_be_closer - should_be_farther).mean(axis=1)) / 2)
