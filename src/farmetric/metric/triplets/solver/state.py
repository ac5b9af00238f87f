"""`Settings` says what the solver is asked to do, and `State` holds its current w and M."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.distance import narrowest_factor
from farmetric.metric.triplets.penalties import Penalty
from farmetric.metric.triplets.problem import Problem
from farmetric.numerics.fista import StoppingRule


@dataclass(frozen=True)
class Settings:
    """These settings fix the penalties and budgets of a fit, with every "auto" resolved."""

    # λ₂, λ₁ and Ω of Equation 4.
    weight_alpha: float
    metric_alpha: float
    penalty: Penalty
    # Whether the step in M is L-BFGS on the factor L, rather than the paper's projected gradient.
    factored: bool
    # The most columns of L, or None for as many as there are inputs. The paper's solver only
    # starts from this rank.
    rank: int | None
    # Whether triplets are mined again under the learned metric.
    remine: bool
    # A fit stops after so many rounds, or when a round gains too little by ``tol``.
    max_iter: int
    tol: float
    seed: int
    # Pruning runs only if weight_alpha is at least this.
    pruning_alpha: float = np.inf
    # Whether groups that pass a test get larger initial weights in the screening.
    tests_first: bool = False
    # The screening mines so many shards.
    screening_shards: int = 1
    # The screening and the first round mine so many anchors. None is all.
    screening_anchors: int | None = None
    # This is called with the number of surviving weights, to show progress.
    report: Callable[[int], None] = field(default=lambda _: None)

    # These are the iterations of each inner solve at the default tolerance. Mined triplets are
    # about to change, so more would be wasted.
    weight_steps: int = 2
    factor_steps: int = 5
    weight_steps_on_fixed_triplets: int = 3
    factor_steps_on_fixed_triplets: int = 10
    metric_steps: int = 30

    def stopping(self, steps: int) -> StoppingRule:
        """Return the stopping rule of an inner solve that gets ``steps`` when ``tol`` ≥ 0.01.

        A tighter tolerance gets up to 100 times as many steps.
        """
        growth = (0.01 / max(self.tol, 1e-300)) ** 0.35
        growth = min(max(growth, 1), 100)
        return StoppingRule(round(steps * growth), self.tol / 5)


@dataclass(frozen=True)
class State:
    """A state holds the metric of Equation 2, M̂ = diag(w) M diag(w), with M as LLᵀ."""

    problem: Problem
    # w, with one positive weight for each surviving group.
    weights: Array
    # L, of shape (surviving inputs, rank).
    factor: Array

    @property
    def projection(self) -> Array:
        """Return L̂ = diag(w) L of Section 4. Equation 2 is then M̂ = L̂L̂ᵀ."""
        return np.asarray(self.weights[self.problem.groups, None] * self.factor)

    @property
    def importances(self) -> Array:
        """Return the standard deviation that each group contributes to the learned space."""
        problem = self.problem
        metric_diagonal = np.einsum("ij,ij->i", self.factor, self.factor)
        variances = problem.sum_by_group(metric_diagonal * problem.variances)
        return np.asarray(self.weights * np.sqrt(variances) * problem.row_scale)

    def keep_groups(self, group_mask: Array) -> "State":
        """Return the state on only the groups in this mask, with their part of M unchanged.

        Later steps then work on the selected features alone, as Section 4 describes.
        """
        factor = narrowest_factor(self.factor[group_mask[self.problem.groups]])
        return State(self.problem.keep_groups(group_mask), self.weights[group_mask], factor)

    def keep_strongest(self, count: int) -> "State":
        """Return the state on only the ``count`` most important groups."""
        return self.keep_groups(top_mask(self.importances, count))


def top_mask(scores: Array, count: int) -> Array:
    """Return a mask of the ``count`` highest scores. Ties go to the first."""
    mask = np.zeros(len(scores), bool)
    mask[np.argsort(-scores, kind="stable")[:count]] = True
    return mask
