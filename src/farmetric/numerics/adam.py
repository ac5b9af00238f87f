"""Minimise a loss with Adam, from its gradient on a different mini-batch at each step."""

from collections.abc import Callable

import numpy as np

from farmetric._core.arrays import Array


def adam(
    gradient: Callable[[Array, int], Array],
    start: Array,
    rates: Array,
    steps: int,
    *,
    beta1: float = 0.8,
    beta2: float = 0.98,
    epsilon: float = 1e-9,
) -> Array:
    """Take ``steps`` steps from ``start`` against ``gradient(point, step)``, and return the point.

    ``rates`` holds each coordinate's learning rate. The rates are constant for the first half of
    the steps, and then decay linearly towards zero.

    ``beta1`` and ``beta2`` are the decay rates of the gradient's first and second moments. They
    are lower than is usual, since a whole run is only about a hundred steps.
    """
    point = start
    first_moment = np.zeros_like(start)
    second_moment = np.zeros_like(start)
    for step in range(steps):
        batch_gradient = gradient(point, step)
        first_moment += (1 - beta1) * (batch_gradient - first_moment)
        second_moment += (1 - beta2) * (batch_gradient * batch_gradient - second_moment)
        bias_correction = (1 - beta2 ** (step + 1)) ** 0.5 / (1 - beta1 ** (step + 1))
        decay = min(1, 2 * (1 - step / steps))
        step_sizes = decay * bias_correction * rates
        point = point - step_sizes * first_moment / (np.sqrt(second_moment) + epsilon)
    return point
