"""The candidates for a table's metric, and their mean."""

from collections.abc import Sequence

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric._core.effort import Effort
from farmetric.data.tables.encoded import Encoded
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.adapter.fit import learn_correction
from farmetric.metric.distance import Metric
from farmetric.metric.likelihood.fit import Embedding, learn_from_blocks
from farmetric.metric.triplets.fit import NothingToLearnError, Recipe, prepare, warn_of
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.metric.triplets.supervision import Labels
from farmetric.numerics.threads import Threads
from farmetric.predictor.provenance import TrainingLog
from farmetric.predictor.targets import Target

# The rank of U in the likelihood's M.
_BLOCK_RANK = 8
# The most directions of a mean metric. A search and a kriging solve take time in proportion.
_RANK = 64
_SPREAD_ROWS = 2000
# Four times the prior for a search, which is worth .01 of accuracy at ten rows a class.
_EMBEDDING_PRIOR = 20.0


def block_metric(
    inputs: Rows,
    groups: Array,
    target: Target,
    unexplained: float,
    seed: int,
    effort: Effort,
    rank: int = _BLOCK_RANK,
) -> tuple[Embedding, TrainingLog]:
    """From the likelihood of blocks, which suits numbers and noisy classes.

    The noise starts from the share of the variance that the effects leave ``unexplained``. Started
    too low, it is made up for by stretching a useless column. Started too high, it hides the faint
    columns of an exact function.
    """
    outputs = target.coarse().outputs
    outputs = outputs - outputs.mean(axis=0)
    outputs = (outputs / (outputs.std() or 1)).astype(np.float32)
    rng = np.random.default_rng(seed)
    embedding, losses = learn_from_blocks(
        inputs,
        groups,
        outputs,
        target.attention,
        target.block_share,
        min(unexplained, 1) ** 2 / 2,
        rank,
        effort.metric_steps,
        rng,
    )
    return embedding, TrainingLog(losses)


def triplet_metric(
    inputs: Rows,
    groups: Array,
    target: Target,
    recipe: Recipe,
    seed: int,
    pool: Threads,
) -> tuple[Embedding, TrainingLog]:
    """From the paper's triplets, which suit many clean classes. It is zero if there are none."""
    width, codes = len(groups), np.unique(target.strata, return_inverse=True)[1]
    try:
        training = prepare(LocalSource(inputs, pool), Labels(codes), recipe, seed, groups=groups)
    except NothingToLearnError:
        return Embedding(np.zeros(width), np.zeros((width, 0))), TrainingLog(np.empty(0), 0.0, 0)
    alpha, wanted = training.settings.weight_alpha, training.problem.neighbourhood
    [solution] = training.path([alpha])
    if recipe.prunes and solution.emptied:
        warn_of(solution, alpha, recipe)
    assert wanted is not None
    largest = int(np.bincount(codes).max())
    n_targets = min(wanted.n_targets, max(1, largest // wanted.members_per_target), largest - 1)
    metric = training.metric(solution)
    embedding = Embedding(np.zeros(width), metric.spread_out(metric.projection()))
    return embedding, TrainingLog(np.array(solution.history), alpha, n_targets)


def adapted_metric(
    inputs: Array, target: Target, seed: int, effort: Effort
) -> tuple[Embedding, TrainingLog]:
    """From the softmax loss of blocks, for the coordinates of one embedding."""
    width, rng = inputs.shape[1], np.random.default_rng(seed)
    correction, losses = learn_correction(
        inputs.__getitem__, width, target.likeness(), _EMBEDDING_PRIOR, rng, effort
    )
    return Embedding(np.zeros(width), np.eye(width) + correction), TrainingLog(losses)


def summed(embeddings: Sequence[Embedding]) -> Embedding:
    """The metric whose squared distance is the sum of theirs."""
    diagonal = np.sqrt(sum(each.diagonal**2 for each in embeddings))
    return Embedding(diagonal, np.hstack([each.factor for each in embeddings]))


def as_metric(embedding: Embedding, rows: Encoded) -> Metric:
    """As diag(w) LLᵀ diag(w), with one weight for all the inputs of a column."""
    inputs, groups = rows.inputs[sample_rows(len(rows), _SPREAD_ROWS)], rows.input_columns
    projection, width = principal(embedding, inputs), len(groups)
    centre = np.asarray(inputs.mean(axis=0, dtype=np.float64))
    variances = np.maximum((inputs * inputs).mean(axis=0, dtype=np.float64) - centre**2, 1e-12)
    weights = np.sqrt(np.bincount(groups, np.vecdot(projection, projection)))[groups] + 1e-30
    factor, ones = projection / weights[:, None], np.ones(width)
    return Metric(width, np.arange(width), centre, ones, weights, factor, np.sqrt(variances))


def principal(embedding: Embedding, inputs: Rows) -> Array:
    """A projection of the inputs onto the directions in which their embedding spreads most.

    It keeps every distance among the rows unless that would take more than `_RANK` directions.
    """
    diagonal, factor = embedding.diagonal[:, None].astype(float), embedding.factor.astype(float)
    width = len(diagonal)
    inputs = inputs[:: 1 + inputs.shape[0] // _SPREAD_ROWS].astype(np.float64)

    def projection(loadings: Array) -> Array:
        """Onto the embedded directions that these mixtures of the inputs span."""
        axes = np.linalg.qr(np.vstack([diagonal * loadings, factor.T @ loadings]))[0]
        return np.asarray(diagonal * axes[:width] + factor @ axes[width:])

    def centred(matrix: Array) -> Array:
        points = inputs @ matrix
        return np.asarray(points - points.mean(axis=0))

    # Subspace iteration, with some spare directions.
    matrix = projection(np.random.default_rng(0).normal(size=(width, min(width, _RANK + 16))))
    for _ in range(2 * (matrix.shape[1] < width)):
        matrix = projection(inputs.T @ centred(matrix))
    points = centred(matrix)
    variances, axes = np.linalg.eigh(points.T @ points)
    count = np.clip(np.sum(variances > 1e-10 * variances[-1]), 1, _RANK)
    matrix = matrix @ axes[:, ::-1][:, :count]
    return np.asarray(matrix * np.where(matrix.max(axis=0) < -matrix.min(axis=0), -1, 1))
