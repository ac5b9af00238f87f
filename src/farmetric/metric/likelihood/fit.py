"""Learn diag(w) M diag(w) from the likelihood of blocks of near rows, with M = diag(s²) + UUᵀ.

A step looks at one block, so its cost hardly depends on the length of the table. Blocks of near
rows beat random ones, by 8% on california, because a prediction also uses only near rows.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import expit

from farmetric._core.arrays import Array, Rows, dense
from farmetric.metric.likelihood.objective import block_likelihood
from farmetric.numerics.adam import adam

# A block of 256 rows costs four times as much, and was no better.
_BLOCK_ROWS = 128
_RATE = 0.15
# Blocks that are found together, under one metric.
_BLOCKS_A_SEARCH = 5
# Priors on log s, U and log w, against the rows. Without them short tables overfit by 10 to 20%.
_PRIORS = 5.0, 10.0, 0.75
_LEAST_NOISE = 1e-4


@dataclass(frozen=True, eq=False)
class Embedding:
    """The map x → [x ∘ diagonal, x @ factor], which forms no square matrix on a wide table."""

    diagonal: Array
    factor: Array

    def scaled(self, gain: float) -> "Embedding":
        return Embedding(self.diagonal * gain, self.factor * gain)

    def among(self, inputs: Array, width: int) -> "Embedding":
        """As the map of these among so many inputs, which ignores the others."""
        diagonal = np.zeros(width, self.diagonal.dtype)
        factor = np.zeros((width, self.factor.shape[1]), self.factor.dtype)
        diagonal[inputs], factor[inputs] = self.diagonal, self.factor
        return Embedding(diagonal, factor)

    @property
    def stretches(self) -> Array:
        """The diagonal of the metric."""
        return np.asarray(self.diagonal**2 + np.vecdot(self.factor, self.factor))


def learn_from_blocks(
    rows: Rows,
    groups: Array,
    targets: Array,
    centres: Array,
    share: float,
    noise: float,
    rank: int,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Embedding, Array]:
    """The metric, and the loss of each step. Inputs with equal ``groups`` share a weight.

    Each row is the centre of a block with its probability in ``centres``. ``share`` is that of a
    block's own variance in `block_likelihood`, and ``noise`` is where the noise starts.
    """
    (n, width), groups = rows.shape, np.unique(groups, return_inverse=True)[1]
    n_groups, rank, squares = int(groups.max()) + 1, min(rank, width), rows * rows
    variance = float(squares.mean(axis=0).sum() - np.sum(rows.mean(axis=0) ** 2))
    start_weight = -np.log(max(variance, 1e-6)) / 2
    ends = np.cumsum([0, n_groups, width, width * rank, 1, 1]).tolist()
    cuts = [slice(*pair) for pair in pairwise(ends)]
    priors = 2 * np.array(_PRIORS) / (n * targets.shape[1] ** 0.5)
    seeds = rng.choice(n, steps, p=centres / centres.sum())
    waiting: list[Array] = []
    losses: list[float] = []
    past = 0.0

    def embedding(point: Array) -> Embedding:
        log_weights, log_scales, factor, *_ = (point[cut] for cut in cuts)
        weights = np.exp(log_weights)[groups]
        return Embedding(
            weights * np.exp(log_scales), weights[:, None] * factor.reshape(width, rank)
        )

    def gradient(point: Array, step: int) -> Array:
        nonlocal past
        log_weights, log_scales, factor, [shape], [log_noise] = (point[cut] for cut in cuts)
        now = embedding(point)
        if not waiting:
            chosen = seeds[step : step + _BLOCKS_A_SEARCH]
            waiting.extend(_blocks(rows, squares, now.stretches, chosen))
        block = waiting.pop()
        # Of a sparse table, only the inputs that occur in the block are made dense.
        inputs = rows[block]
        present = np.unique(inputs.indices) if sparse.issparse(inputs) else slice(None)
        inputs = dense(inputs[:, present])
        points = np.hstack([inputs * now.diagonal[present], inputs @ now.factor[present]])
        bend, learned = float(expit(shape)), float(np.exp(log_noise))
        loss = block_likelihood(
            points,
            targets[block],
            0.5 + 1.5 * bend,
            _LEAST_NOISE + learned,
            past,
            share if step else 1,
        )
        past = loss.variance
        losses.append(loss.value)

        by_scales, by_factor, cut = (
            np.zeros_like(log_scales),
            np.zeros_like(now.factor),
            inputs.shape[1],
        )
        by_scales[present] = np.einsum("ij,ij->j", loss.by_points[:, :cut], points[:, :cut])
        by_factor[present] = inputs.T @ loss.by_points[:, cut:]
        by_weights = np.bincount(groups, by_scales + np.vecdot(by_factor, now.factor))
        by_factor *= np.exp(log_weights)[groups, None]
        # The weights are held to each other, and only loosely to where they began.
        drift = log_weights - 0.9 * log_weights.mean() - 0.1 * start_weight
        slopes = [
            by_weights + priors[2] * drift,
            by_scales + priors[0] * log_scales,
            by_factor.ravel() + priors[1] * factor,
            [loss.by_power * 1.5 * bend * (1 - bend), loss.by_noise * learned],
        ]
        return np.concatenate(slopes, dtype=np.float32)

    start = [
        np.full(n_groups, start_weight),
        np.zeros(width),
        rng.normal(0, 0.03, width * rank),
        [0.5, np.log(_LEAST_NOISE + noise)],
    ]
    rates = (
        np.repeat(np.array([1, 0.5, 1.5], np.float32), [n_groups + width, width * rank, 2]) * _RATE
    )
    found = adam(gradient, np.concatenate(start, dtype=np.float32), rates, steps)
    return embedding(found), np.array(losses)


def _blocks(rows: Rows, squares: Rows, stretches: Array, centres: Array) -> list[Array]:
    """The rows nearest to each centre, under the diagonal of the metric."""
    if rows.shape[0] <= _BLOCK_ROWS:
        return [np.arange(rows.shape[0])] * len(centres)
    distances = (rows @ (-2 * dense(rows[centres]) * stretches).T).T + squares @ stretches
    return list(np.argpartition(distances, _BLOCK_ROWS, axis=1)[:, :_BLOCK_ROWS])
