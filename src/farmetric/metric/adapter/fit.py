"""Learn the map I + W for embeddings, with W held near zero.

An embedding's dimensions each hold a little, so none is dropped and the rank is not cut. A step
looks at one block of rows, so the cost does not depend on their number.
"""

from collections.abc import Callable

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric.metric.adapter.objective import block_contrast
from farmetric.metric.adapter.supervision import Likeness
from farmetric.numerics.adam import adam

# Over the root of the width, so that a step moves a row equally far at any width.
_RATE = 0.2


def learn_correction(
    read: Callable[[Array], Array],
    width: int,
    likeness: Likeness,
    prior: float,
    rng: np.random.Generator,
    effort: Effort,
) -> tuple[Array, Array]:
    """W, and the loss of each step. ``read`` gives the centred float32 rows at some positions.

    The penalty is ``prior`` × ‖W‖² over the number of examples.
    """
    pull, losses = np.float32(2 * prior / likeness.n_examples), []

    def gradient(correction: Array, step: int) -> Array:
        block = likeness.draw(effort.adapter_block_rows, rng)
        rows = read(block.rows)
        loss, by_points = block_contrast(rows + rows @ correction, block)
        losses.append(loss)
        return np.asarray(rows.T @ by_points + pull * correction)

    start, rate = np.zeros((width, width), np.float32), np.array(_RATE / width**0.5, np.float32)
    return adam(gradient, start, rate, effort.adapter_steps), np.array(losses)
