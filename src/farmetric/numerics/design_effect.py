"""Account for the design effect: correlated rows carry less information than independent ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array


@dataclass(frozen=True, eq=False)
class Clusters:
    """This partitions the rows into clusters, within which they may be correlated.

    ``codes`` holds each row's cluster. The clusters are numbered from 0, without gaps.
    """

    codes: Array

    @classmethod
    def of(cls, codes: Array) -> "Clusters":
        """Build the clusters from one arbitrary label per row."""
        _, consecutive_codes = np.unique(codes, return_inverse=True)
        return cls(consecutive_codes)

    @cached_property
    def sizes(self) -> Array:
        """Return the number of rows in each cluster."""
        return np.bincount(self.codes)

    @property
    def mean_cluster_mates(self) -> float:
        """Return how many other rows share a row's cluster, on average over the rows."""
        return float(self.sizes @ (self.sizes - 1) / len(self.codes))

    @cached_property
    def indicator_matrix(self) -> Any:
        """Return the sparse indicator matrix of shape (n_clusters, n_rows)."""
        n_rows = len(self.codes)
        return sparse.csc_array((np.ones(n_rows), self.codes, np.arange(n_rows + 1))).tocsr()

    def covariance(self, values: Array) -> float:
        """Estimate the covariance of two rows of one cluster, summed over the columns of values.

        A negative estimate is clipped to zero.
        """
        if not self.mean_cluster_mates:
            return 0.0
        centred = values - values.mean(axis=0)
        cross_products = np.sum((self.indicator_matrix @ centred) ** 2) - np.sum(centred**2)
        n_pairs = self.mean_cluster_mates * len(centred)
        return max(float(cross_products) / n_pairs, 0)

    def effective_sample_size(self, values: Array) -> float:
        """Return the effective sample size for the mean of these values, by Kish's formula."""
        total_variance = values.var(axis=0).sum() or 1
        intraclass_correlation = min(self.covariance(values) / total_variance, 1)
        design_effect = 1 + self.mean_cluster_mates * intraclass_correlation
        return float(len(values) / design_effect)

    def draw_donor_rows(self, rng: np.random.Generator) -> Array:
        """Draw a donor row for each row, such that a cluster's donors all come from one cluster.

        Indexing a column with the result shuffles it but keeps its correlation within clusters.
        The rows of a smaller donor cluster are reused in turn.
        """
        if not self.mean_cluster_mates:
            return rng.permutation(len(self.codes))
        rows_by_cluster = np.lexsort([rng.random(len(self.codes)), self.codes])
        starts = np.cumsum(self.sizes) - self.sizes
        ranks_in_cluster = np.argsort(rows_by_cluster) - starts[self.codes]
        donor_clusters = rng.permutation(len(starts))[self.codes]
        donor_ranks = ranks_in_cluster % self.sizes[donor_clusters]
        return np.asarray(rows_by_cluster[starts[donor_clusters] + donor_ranks])
