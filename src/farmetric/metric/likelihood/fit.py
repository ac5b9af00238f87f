"""This module fits diag(w) M diag(w), with M = diag(s²) + UUᵀ, to blocks of near rows.

A step looks at one block, so its cost hardly depends on the length of the table. Blocks of near
rows beat random ones, by 8% on the California housing data, because a prediction also uses only
near rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from farmetric._core.arrays import Array, Rows, dense
from farmetric.metric.likelihood.objective import block_likelihood
from farmetric.numerics.adam import adam

# The kernel exp(−dᵠ) is positive definite for a power q up to 2. A sigmoid keeps q in [0.5, 2].
_MIN_POWER = 0.5
_POWER_RANGE = 1.5


@dataclass(frozen=True, eq=False)
class Embedding:
    """An embedding maps x to [x ∘ diagonal, x @ factor], and so needs no d x d matrix."""

    # This has shape (inputs,).
    diagonal: Array
    # This has shape (inputs, rank).
    factor: Array

    def scaled(self, gain: float) -> "Embedding":
        """Multiply every distance by ``gain``."""
        return Embedding(self.diagonal * gain, self.factor * gain)

    def padded(self, inputs: Array, width: int) -> "Embedding":
        """Pad the embedding with zeros to ``width`` inputs, with its own at indices ``inputs``."""
        diagonal = np.zeros(width, self.diagonal.dtype)
        diagonal[inputs] = self.diagonal
        factor = np.zeros((width, self.factor.shape[1]), self.factor.dtype)
        factor[inputs] = self.factor
        return Embedding(diagonal, factor)

    @property
    def metric_diagonal(self) -> Array:
        """Return the diagonal of the Mahalanobis matrix, with one value for each input."""
        return np.asarray(self.diagonal**2 + np.vecdot(self.factor, self.factor))


@dataclass(frozen=True)
class LikelihoodOptions:
    """These options tune the blocks, the descent and the priors."""

    # A block of 256 rows costs four times as much, and is no better.
    block_rows: int = 128
    # So many blocks are searched for together, under one metric.
    blocks_per_search: int = 5
    learning_rate: float = 0.15
    # The strengths of the Gaussian priors on log s, U and log w, which are divided by the number
    # of rows. Without them, short tables overfit by 10 to 20%.
    scale_prior: float = 5.0
    factor_prior: float = 10.0
    weight_prior: float = 0.75
    # This is added to the learned noise variance.
    min_noise: float = 1e-4


def fit_by_likelihood(
    rows: Rows,
    groups: Array,
    targets: Array,
    sampling_weights: Array,
    block_share: float,
    initial_noise: float,
    rank: int,
    steps: int,
    rng: np.random.Generator,
    options: LikelihoodOptions | None = None,
) -> tuple[Embedding, Array]:
    """Fit the metric by ``steps`` steps of Adam. Return it, and the loss of each step.

    Inputs with equal ``groups`` share a weight, and ``rank`` is that of U. ``targets`` has shape
    (rows, outputs) and is centred. Each row becomes the centre of a block with a probability
    proportional to its sampling weight. `block_likelihood` explains ``block_share``.
    """
    options = options or LikelihoodOptions()
    n_rows, n_inputs = rows.shape
    _, groups = np.unique(groups, return_inverse=True)
    layout = _Layout(groups, int(groups.max()) + 1, n_inputs, min(rank, n_inputs))
    centres = rng.choice(n_rows, steps, p=sampling_weights / sampling_weights.sum())
    objective = _BlockObjective(rows, targets, centres, block_share, layout, options)

    start = _Parameters(
        log_weights=np.full(layout.n_groups, objective.initial_log_weight),
        log_scales=np.zeros(n_inputs),
        factor=rng.normal(0, 0.03, (n_inputs, layout.rank)),
        power_logit=0.5,
        log_noise=np.log(options.min_noise + initial_noise),
    )
    relative_rates = _Parameters(
        log_weights=np.ones_like(start.log_weights),
        log_scales=np.ones_like(start.log_scales),
        factor=np.full_like(start.factor, 0.5),
        power_logit=1.5,
        log_noise=1.5,
    )
    rates = relative_rates.flatten() * options.learning_rate
    solution = adam(objective.gradient, start.flatten(), rates, steps)
    return layout.unflatten(solution).embedding(groups), np.array(objective.losses)


@dataclass(frozen=True, eq=False)
class _Parameters:
    """This holds one value for each parameter: the parameter itself, its gradient or its rate."""

    # log w, for each group.
    log_weights: Array
    # log s, for each input.
    log_scales: Array
    # U, of shape (inputs, rank).
    factor: Array
    # The power q of the kernel, before the sigmoid.
    power_logit: float
    log_noise: float

    def flatten(self) -> Array:
        """Concatenate the values into the one float32 vector that Adam works on."""
        scalars = [self.power_logit, self.log_noise]
        parts = (self.log_weights, self.log_scales, self.factor.ravel(), scalars)
        return np.concatenate(parts, dtype=np.float32)

    def embedding(self, groups: Array) -> Embedding:
        """Return the embedding with the diagonal w ∘ s and the factor diag(w) U."""
        weights = np.exp(self.log_weights)[groups]
        return Embedding(weights * np.exp(self.log_scales), weights[:, None] * self.factor)


@dataclass(frozen=True, eq=False)
class _Layout:
    """A layout gives the sizes of the parameters."""

    # The group of each input, counted from 0.
    groups: Array
    n_groups: int
    n_inputs: int
    rank: int

    def unflatten(self, vector: Array) -> _Parameters:
        """Invert `_Parameters.flatten`, without copying."""
        factor_start = self.n_groups + self.n_inputs
        return _Parameters(
            log_weights=vector[: self.n_groups],
            log_scales=vector[self.n_groups : factor_start],
            factor=vector[factor_start:-2].reshape(self.n_inputs, self.rank),
            power_logit=vector[-2],
            log_noise=vector[-1],
        )


class _BlockObjective:
    """This gives the gradient of the loss and the priors, on a new block at each step."""

    def __init__(
        self,
        rows: Rows,
        targets: Array,
        centres: Array,
        block_share: float,
        layout: _Layout,
        options: LikelihoodOptions,
    ) -> None:
        self._rows = rows
        self._squared_rows = rows * rows
        self._targets = targets
        self._centres = centres
        self._block_share = block_share
        self._layout = layout
        self._options = options
        self._pending_blocks: list[Array] = []
        self._past_variance = 0.0
        self.losses: list[float] = []

        # The weights start equal, and give the weighted rows a total variance of 1.
        variance = float(self._squared_rows.mean(axis=0).sum() - np.sum(rows.mean(axis=0) ** 2))
        self.initial_log_weight = -np.log(max(variance, 1e-6)) / 2

        n_rows, n_outputs = targets.shape
        priors = np.array([options.scale_prior, options.factor_prior, options.weight_prior])
        decays = 2 * priors / (n_rows * n_outputs**0.5)
        self._scale_decay, self._factor_decay, self._weight_decay = decays

    def gradient(self, vector: Array, step: int) -> Array:
        """Return the flat gradient at these flat parameters, and record the block's loss."""
        parameters = self._layout.unflatten(vector)
        likelihood = self._likelihood_gradient(parameters, step)
        # The prior holds the weights to each other, and only loosely to where they began.
        log_weights = parameters.log_weights
        deviations = log_weights - 0.9 * log_weights.mean() - 0.1 * self.initial_log_weight
        return _Parameters(
            log_weights=likelihood.log_weights + self._weight_decay * deviations,
            log_scales=likelihood.log_scales + self._scale_decay * parameters.log_scales,
            factor=likelihood.factor + self._factor_decay * parameters.factor,
            power_logit=likelihood.power_logit,
            log_noise=likelihood.log_noise,
        ).flatten()

    def _likelihood_gradient(self, parameters: _Parameters, step: int) -> _Parameters:
        """Evaluate the next block, and carry its gradient back to the parameters."""
        groups = self._layout.groups
        embedding = parameters.embedding(groups)
        block = self._next_block(embedding, step)
        # Of a sparse table, only the inputs that occur in the block are made dense.
        inputs = self._rows[block]
        present = np.unique(inputs.indices) if sparse.issparse(inputs) else slice(None)
        inputs = dense(inputs[:, present])
        points = np.hstack(
            [inputs * embedding.diagonal[present], inputs @ embedding.factor[present]]
        )

        sigmoid = float(expit(parameters.power_logit))
        noise = float(np.exp(parameters.log_noise))
        loss = block_likelihood(
            points,
            self._targets[block],
            power=_MIN_POWER + _POWER_RANGE * sigmoid,
            noise=self._options.min_noise + noise,
            past_variance=self._past_variance,
            # The first block has no past to average with.
            block_share=self._block_share if step else 1,
        )
        self._past_variance = loss.variance
        self.losses.append(loss.value)

        n_present = inputs.shape[1]
        scale_gradient = np.zeros_like(parameters.log_scales)
        scale_gradient[present] = np.einsum(
            "ij,ij->j", loss.point_gradient[:, :n_present], points[:, :n_present]
        )
        # This is the gradient by diag(w) U at first, and by U once it is multiplied by w.
        factor_gradient = np.zeros_like(embedding.factor)
        factor_gradient[present] = inputs.T @ loss.point_gradient[:, n_present:]
        # A weight scales both the diagonal and the rows of the factor, for all its inputs.
        weight_gradient = np.bincount(
            groups, scale_gradient + np.vecdot(factor_gradient, embedding.factor)
        )
        factor_gradient *= np.exp(parameters.log_weights)[groups, None]
        return _Parameters(
            log_weights=weight_gradient,
            log_scales=scale_gradient,
            factor=factor_gradient,
            power_logit=loss.power_gradient * _POWER_RANGE * sigmoid * (1 - sigmoid),
            log_noise=loss.noise_gradient * noise,
        )

    def _next_block(self, embedding: Embedding, step: int) -> Array:
        """Return the row indices of a block, and search for several more when none is left."""
        if not self._pending_blocks:
            centres = self._centres[step : step + self._options.blocks_per_search]
            self._pending_blocks = self._nearest_rows(centres, embedding.metric_diagonal)
        return self._pending_blocks.pop()

    def _nearest_rows(self, centres: Array, diagonal: Array) -> list[Array]:
        """Return the indices of the rows nearest to each centre, under a diagonal metric."""
        rows = self._rows
        block_rows = self._options.block_rows
        if rows.shape[0] <= block_rows:
            return [np.arange(rows.shape[0])] * len(centres)
        # The centre's own squared norm is left out, since it does not affect the ranking.
        scaled_centres = -2 * dense(rows[centres]) * diagonal
        distances = (rows @ scaled_centres.T).T + self._squared_rows @ diagonal
        return list(np.argpartition(distances, block_rows, axis=1)[:, :block_rows])
