"""The likelihood of a block of rows under a Gaussian process on the learned distance.

With K = exp(−dᵠ) + level + noise·I over the block's n rows, and Y their centred targets, the loss
is log(YᵀK⁻¹Y) + log det K / n. The process's variance has been solved for, so it is no parameter.
"""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.cholesky import inverse_factor

# The variance of the block's own mean, which in a block of near rows is not that of the table.
_LEVEL = 0.1
# Keeps the logarithm of a zero distance finite.
_NEAREST = 1e-6
# Past this dᵠ the kernel is zero to float32, and subnormal numbers would slow the products.
_FARTHEST = 15


@dataclass(frozen=True, eq=False)
class BlockLoss:
    """The loss, its gradients, and the variance that it found."""

    value: float
    by_points: Array
    by_power: float
    by_noise: float
    variance: float


def block_likelihood(
    points: Array, targets: Array, power: float, noise: float, past: float = 0.0, share: float = 1.0
) -> BlockLoss:
    """The loss of embedded rows, in their precision.

    The block's own variance counts for ``share``, and that of ``past`` blocks for the rest. A block
    of one class has no variance, and left to itself it would pull the metric to zero.
    """
    n, real = len(points), points.dtype.type
    points = points - points.mean(axis=0)
    # Twins are kept further apart than the product's rounding, or K would not be positive.
    norms, ones = np.vecdot(points, points) * (1 + 32 * np.finfo(real).eps), np.ones(n, real)
    left = np.column_stack([points, ones, norms])
    squares = left @ np.vstack([-2 * points.T, norms, ones])
    squares = np.abs(squares, out=squares) + real(_NEAREST)
    logs = np.log(squares)
    powers = np.minimum(np.exp(logs * real(power / 2)), real(_FARTHEST))
    likeness = np.exp(-powers)
    covariance = likeness + real(_LEVEL)
    np.fill_diagonal(covariance, 1 + _LEVEL + noise)

    factor = inverse_factor(covariance, float(noise))
    whitened = factor @ targets
    variance = (1 - share) * past + share * float(np.vdot(whitened, whitened)) / n + 1e-12
    value = np.log(variance) / share - 2 * np.log(factor.diagonal()).mean()

    # The derivative by K is (K⁻¹ − K⁻¹YYᵀK⁻¹ / variance) / n, here in one product.
    solved = factor.T @ whitened
    slopes = np.hstack([factor.T, solved / real(-variance)]) @ np.vstack([factor, solved.T])
    by_noise = float(np.trace(slopes)) / n
    slopes *= likeness
    slopes *= powers
    np.fill_diagonal(slopes, 0)
    by_power = -float(np.vdot(slopes, logs)) / (2 * n)
    slopes /= squares
    sums = slopes @ left
    by_points = (sums[:, :-2] - sums[:, -2:-1] * points) * real(2 * power / n)
    return BlockLoss(float(value), by_points, by_power, by_noise, variance)
