"""The loss of a block of rows is their negative log likelihood under a Gaussian process.

Over the block's n rows, with d the learned distance and q a learned power, the covariance is

    K = exp(−dᵠ) + mean_variance + noise · I

With Y the centred targets, the loss is log(YᵀK⁻¹Y / n) + log det K / n. The variance of the process
is profiled out, so it is not a parameter.
"""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.cholesky import inverse_cholesky_factor

# This keeps the logarithm of a zero distance finite.
_MIN_SQUARED_DISTANCE = 1e-6
# Past this dᵠ the kernel is zero to float32, and subnormal numbers would slow the products.
_MAX_EXPONENT = 15


@dataclass(frozen=True, eq=False)
class BlockLoss:
    """This holds the loss of a block, and its gradients."""

    value: float
    point_gradient: Array
    power_gradient: float
    noise_gradient: float
    # The estimated variance of the process, which the next block takes as its ``past_variance``.
    variance: float


def block_likelihood(
    points: Array,
    targets: Array,
    power: float,
    noise: float,
    past_variance: float = 0.0,
    block_share: float = 1.0,
    *,
    mean_variance: float = 0.1,
) -> BlockLoss:
    """Return the loss of a block of embedded rows and its gradients, in the dtype of the points.

    ``points`` has shape (n, dimensions), and ``targets`` has shape (n, outputs).

    The variance of the process is a moving average, in which this block counts for ``block_share``
    and ``past_variance`` for the rest. A block of one class has no variance, and by itself it would
    pull the metric to zero.

    ``mean_variance`` is the prior variance of the block's mean, since the mean of near rows differs
    from that of the table.
    """
    n = len(points)
    real = points.dtype.type
    points = points - points.mean(axis=0)

    # One product gives all of ‖a‖² + ‖b‖² − 2a·b. The norms are inflated to keep duplicates farther
    # apart than its rounding error, or K would not be positive definite.
    squared_norms = np.vecdot(points, points) * (1 + 32 * np.finfo(real).eps)
    ones = np.ones(n, real)
    augmented = np.column_stack([points, ones, squared_norms])
    squared_distances = augmented @ np.vstack([-2 * points.T, squared_norms, ones])
    np.abs(squared_distances, out=squared_distances)
    squared_distances += real(_MIN_SQUARED_DISTANCE)

    log_squared_distances = np.log(squared_distances)
    exponents = np.minimum(np.exp(log_squared_distances * real(power / 2)), real(_MAX_EXPONENT))
    correlations = np.exp(-exponents)
    covariance = correlations + real(mean_variance)
    np.fill_diagonal(covariance, 1 + mean_variance + noise)

    # The inverse of the Cholesky factor is a matrix R with K⁻¹ = RᵀR.
    whitener = inverse_cholesky_factor(covariance, float(noise))
    whitened = whitener @ targets
    sum_of_squares = float(np.vdot(whitened, whitened))
    variance = (1 - block_share) * past_variance + block_share * sum_of_squares / n + 1e-12
    value = np.log(variance) / block_share - 2 * np.log(whitener.diagonal()).mean()

    # The gradient by K is (K⁻¹ − K⁻¹YYᵀK⁻¹ / variance) / n. One product gives n times that.
    solved = whitener.T @ whitened
    slopes = np.hstack([whitener.T, solved / real(-variance)]) @ np.vstack([whitener, solved.T])
    noise_gradient = float(np.trace(slopes)) / n

    # Apply the chain rule in place. This gives −n times the gradient by each log dᵠ.
    slopes *= correlations
    slopes *= exponents
    np.fill_diagonal(slopes, 0)
    power_gradient = -float(np.vdot(slopes, log_squared_distances)) / (2 * n)

    # The gradient by point a is proportional to Σ slope × (b − a) / d² over the other points b.
    slopes /= squared_distances
    sums = slopes @ augmented
    weighted_points = sums[:, :-2]
    total_slopes = sums[:, -2:-1]
    point_gradient = (weighted_points - total_slopes * points) * real(2 * power / n)
    return BlockLoss(float(value), point_gradient, power_gradient, noise_gradient, variance)
