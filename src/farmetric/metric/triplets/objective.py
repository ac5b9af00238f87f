"""This module defines the objective of FARM, the paper's Equation 4.

    mean over triplets of ℓ(dist²(xᵢ, xₖ) − dist²(xᵢ, xⱼ))  +  λ₁ Ω(M)  +  λ₂ ‖w‖₁

The paper sums the loss. Taking the mean lets ``metric_alpha`` and ``weight_alpha``, which stand
for λ₁ and λ₂, keep their meaning when the number of triplets changes.

The three terms are `Problem.loss_under_projection`, `metric_cost` and `weight_cost`. Each step in
`solver/steps.py` minimises the loss plus the penalty on its own variable (Equation 5 or 6), which
it needs with a gradient or a proximal operator. It takes the other penalty from here, and
`Solution.history` records the sum.
"""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.penalties import FactoredPenalty
from farmetric.metric.triplets.solver.state import Settings


def metric_cost(factor: Array, settings: Settings) -> float:
    """Return λ₁ Ω(M), the second term of Equation 4, for M = LLᵀ."""
    penalty = settings.penalty
    if isinstance(penalty, FactoredPenalty):
        value, _ = penalty.value_and_gradient(factor)
    else:
        value = penalty.value(factor @ factor.T)
    return settings.metric_alpha * value


def weight_cost(weights: Array, settings: Settings) -> float:
    """Return λ₂ ‖w‖₁, the third term of Equation 4. The norm is a plain sum, since w ≥ 0."""
    return settings.weight_alpha * float(weights.sum(dtype=np.float64))
