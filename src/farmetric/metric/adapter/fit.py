"""This module learns the correction W in the map x → x(I + W).

A step looks at one block of rows, so the cost does not depend on the number of rows.
"""

from collections.abc import Callable

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric.metric.adapter.objective import contrastive_loss
from farmetric.metric.adapter.supervision import AdapterSupervision
from farmetric.numerics.adam import adam


def learn_correction(
    read_rows: Callable[[Array], Array],
    width: int,
    supervision: AdapterSupervision,
    prior: float,
    rng: np.random.Generator,
    effort: Effort,
    *,
    learning_rate: float = 0.2,
) -> tuple[Array, Array]:
    """Fit W by Adam. Return it, with shape (width, width), and the loss of each step.

    ``read_rows`` returns the centred float32 rows with the given indices. The penalty is
    ``prior`` × ‖W‖² divided by the number of examples. ``learning_rate`` is divided by the square
    root of the width, so that a step moves a row equally far at any width.
    """
    weight_decay = np.float32(2 * prior / supervision.n_examples)
    losses = []

    def gradient(correction: Array, step: int) -> Array:
        block = supervision.training_block(effort.adapter_block_rows, rng)
        rows = read_rows(block.rows)
        loss, point_gradient = contrastive_loss(rows + rows @ correction, block)
        losses.append(loss)
        return np.asarray(rows.T @ point_gradient + weight_decay * correction)

    start = np.zeros((width, width), np.float32)
    rate = np.array(learning_rate / width**0.5, np.float32)
    correction = adam(gradient, start, rate, effort.adapter_steps)
    return correction, np.array(losses)
