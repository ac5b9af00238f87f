"""Fit a small logistic regression, whose targets may be probabilities."""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.links import expit


def fit_logistic(
    design: Array,
    targets: Array,
    prior_scales: Array,
    offsets: Array | float = 0.0,
    weights: Array | float = 1.0,
    *,
    max_steps: int = 50,
    tolerance: float = 1e-6,
) -> Array:
    """Return the most probable coefficients, by Newton's method with step halving.

    The log-odds are ``offsets + design @ coefficients``. Each coefficient has a normal prior around
    zero, whose standard deviation is in ``prior_scales``.
    """
    design = design.astype(np.float64)
    precisions = prior_scales**-2.0

    def objective(coefficients: Array) -> float:
        scores = offsets + design @ coefficients
        losses = weights * (np.logaddexp(0, scores) - targets * scores)
        return float(losses.sum() + precisions @ coefficients**2 / 2)

    coefficients = np.zeros(design.shape[1])
    value = objective(coefficients)
    for _ in range(max_steps):
        means = expit(offsets + design @ coefficients)
        gradient = (weights * (means - targets)) @ design + precisions * coefficients
        hessian = (design.T * (weights * means * (1 - means))) @ design + np.diag(precisions)
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient <= tolerance * (1 + value):
            break
        while (new_value := objective(coefficients - step)) > value:
            step /= 2
        coefficients = coefficients - step
        value = new_value
    return coefficients
