"""How much less a sum over rows tells where the rows of a cluster go together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array


@dataclass(frozen=True, eq=False)
class Clusters:
    """``codes`` count from 0, and none is left out."""

    codes: Array

    @classmethod
    def of(cls, codes: Array) -> "Clusters":
        return cls(np.unique(codes, return_inverse=True)[1])

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes)

    @property
    def n_others(self) -> float:
        """How many others a row has in its cluster, on average."""
        return float(self.sizes @ (self.sizes - 1) / len(self.codes))

    @cached_property
    def members(self) -> Any:
        """Clusters by rows."""
        count = len(self.codes)
        return sparse.csc_array((np.ones(count), self.codes, np.arange(count + 1))).tocsr()

    def covariance(self, values: Array) -> float:
        """Of two rows of one cluster, summed over the columns of ``values``."""
        if not self.n_others:
            return 0.0
        values = values - values.mean(axis=0)
        products = np.sum((self.members @ values) ** 2) - np.sum(values**2)
        return max(float(products) / (self.n_others * len(values)), 0)

    def effective_rows(self, values: Array) -> float:
        """As how many independent ones the rows count, for the mean of these values (Kish)."""
        alike = min(self.covariance(values) / (values.var(axis=0).sum() or 1), 1)
        return float(len(values) / (1 + self.n_others * alike))

    def shuffled(self, rng: np.random.Generator) -> Array:
        """For each row another, such that those of one cluster come from one other cluster."""
        if not self.n_others:
            return rng.permutation(len(self.codes))
        order = np.lexsort([rng.random(len(self.codes)), self.codes])
        starts = np.cumsum(self.sizes) - self.sizes
        turns, others = (
            np.argsort(order) - starts[self.codes],
            rng.permutation(len(starts))[self.codes],
        )
        return np.asarray(order[starts[others] + turns % self.sizes[others]])
