"""What a fit is asked for, and where it has got to."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.objective import Problem
from farmetric.metric.triplets.penalties import Penalty
from farmetric.numerics.fista import Stopping


@dataclass(frozen=True)
class Settings:
    weight_alpha: float
    metric_alpha: float
    penalty: Penalty
    factored: bool
    # The most columns of the factor L; None for as many as there are inputs. The paper's solver
    # only starts from so many.
    rank: int | None
    remine: bool
    max_iter: int
    tol: float
    seed: int
    # From this weight_alpha up, a vote of neighbours may drop further columns.
    pruning_alpha: float = np.inf
    # The first step in w looks at this many shards; it and the first round at so many anchors.
    screening_shards: int = 1
    screening_anchors: int | None = None
    # Told after each round how many weights survive.
    report: Callable[[int], None] = field(default=lambda _: None)

    def effort(self, steps: int) -> Stopping:
        """The budget of an inner solve that gets ``steps`` at a tolerance of 0.01."""
        growth = min(max((0.01 / max(self.tol, 1e-300)) ** 0.35, 1), 100)
        return Stopping(round(steps * growth), self.tol / 5)


@dataclass(frozen=True)
class State:
    """The metric diag(w) LLᵀ diag(w), with one positive weight for each group of the problem."""

    problem: Problem
    weights: Array
    factor: Array

    @property
    def projection(self) -> Array:
        return np.asarray(self.weights[self.problem.groups, None] * self.factor)

    @property
    def importances(self) -> Array:
        """The spread that each group gives the learned space."""
        rows = np.einsum("ij,ij->i", self.factor, self.factor) * self.problem.variances
        return np.asarray(self.weights * np.sqrt(self.problem.by_group(rows)) * self.problem.unit)

    def keep(self, kept: Array) -> "State":
        """With only the groups in this mask."""
        factor = self.factor[kept[self.problem.groups]]
        if factor.shape[1] > len(factor):
            factor = np.ascontiguousarray(np.linalg.qr(factor.T)[1].T)
        return replace(
            self, problem=self.problem.keep(kept), weights=self.weights[kept], factor=factor
        )

    def strongest(self, count: int) -> "State":
        """With only the ``count`` most important groups."""
        kept = np.zeros(len(self.weights), bool)
        kept[np.argsort(-self.importances, kind="stable")[:count]] = True
        return self.keep(kept)
