"""Build the Euclidean distance as a `Metric`, and mix a learned metric with it."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from farmetric._core.arrays import Array, Rows
from farmetric.metric.distance import Metric, narrowest_factor
from farmetric.metric.triplets.shards.scaling import Scaling


def euclidean_metric(
    sample: Rows,
    scaling: Scaling,
    inputs: Array,
    standardize: bool,
    *,
    max_factor_cells: int = 1 << 22,
    min_rank: int = 64,
) -> Metric:
    """Return the Euclidean distance on these ``inputs``, between z-scores or in their own units.

    The fit clips outliers, and a linear map cannot. So a z-score here takes the plain standard
    deviation in the ``sample`` of rows, unless the fit's robust scale is the larger.

    If the identity would have more than ``max_factor_cells``, the distance is confined to the
    sample's leading principal directions.
    """
    positions = scaling.inputs.searchsorted(inputs)
    scaled = replace(scaling, limit=np.inf, dtype=np.float64).apply(sample)[:, positions]
    variances = (scaled * scaled).mean(axis=0) - scaled.mean(axis=0) ** 2
    spreads = np.sqrt(np.maximum(variances, 1e-12))
    weights = 1 / np.maximum(spreads, 1) if standardize else np.ones(len(inputs))
    rank = max(min_rank, max_factor_cells // len(inputs))
    if rank >= len(inputs):
        factor = np.eye(len(inputs))
    else:
        rank = min(rank, *scaled.shape)
        weighted = scaled @ sparse.diags_array(weights)
        factor = randomized_svd(weighted, rank, n_iter=2, random_state=0)[2].T
    metric = Metric(
        n_inputs=sample.shape[1],
        inputs=inputs,
        centre=scaling.centre[positions],
        scale=scaling.scale[positions],
        weights=weights,
        factor=factor,
        spreads=spreads,
    )
    return metric if standardize else metric.in_original_units()


def mix_metrics(learned: Metric, euclidean: Metric, share: float, sample: Rows) -> Metric:
    """Return the mixture of two squared distances, with the total variance of the learned one.

    The Euclidean metric must have all the inputs of the learned one. The weights are mixed in the
    same way, so that the variant "weights" is shrunk too.
    """
    is_learned = np.isin(euclidean.inputs, learned.inputs)
    learned_weights = np.zeros(len(is_learned))
    learned_weights[is_learned] = learned.weights
    learned_projection = np.zeros((len(is_learned), learned.factor.shape[1]))
    learned_projection[is_learned] = learned.weights[:, None] * learned.factor

    variance_ratio = total_variance(learned.transform(sample)) / total_variance(
        euclidean.transform(sample)
    )
    euclidean_projection = euclidean.weights[:, None] * euclidean.factor * variance_ratio**0.5
    projection = np.hstack(
        [(1 - share) ** 0.5 * learned_projection, share**0.5 * euclidean_projection]
    )

    spreads = euclidean.spreads
    weight_ratio = np.linalg.norm(learned_weights * spreads) / np.linalg.norm(
        euclidean.weights * spreads
    )
    weights = np.hypot(
        (1 - share) ** 0.5 * learned_weights, share**0.5 * weight_ratio * euclidean.weights
    )
    factor = narrowest_factor(projection / weights[:, None])
    return replace(euclidean, weights=weights, factor=factor)


def total_variance(points: Array) -> float:
    """Return the sum of the variances of the points' coordinates, which is never quite 0."""
    return float(points.var(axis=0).sum(dtype=np.float64)) or 1e-300
