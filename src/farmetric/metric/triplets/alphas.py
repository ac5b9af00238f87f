"""This module chooses the paper's λ₁ and λ₂ by rule, where the caller leaves them "auto"."""

from dataclasses import dataclass

import numpy as np

from farmetric.metric.triplets.penalties import Penalty
from farmetric.metric.triplets.problem import Problem
from farmetric.metric.triplets.shards.shard import Shard


@dataclass(frozen=True)
class Alphas:
    """These are the strengths of the two penalties in Equation 4."""

    weight_alpha: float
    metric_alpha: float
    # The weight_alpha that, with this metric_alpha, is as strong as the automatic pair.
    safe_alpha: float


def choose_alphas(
    weight_alpha: float | str,
    metric_alpha: float | str,
    *,
    penalty: Penalty,
    strength: float,
    row_scale: float,
    target_distance: float,
) -> Alphas:
    """Replace each "auto" by a value of this ``strength``.

    A strength is the weight_alpha for rows whose mean squared target distance is 1. The actual
    rows have a mean of ``target_distance``, before they are multiplied by ``row_scale``.
    """
    degree = penalty.degree or 2.0
    auto_weight_alpha = strength * row_scale * target_distance**0.5
    # With this value, rebalancing moves the starting weights by the same factor for every penalty.
    auto_metric_alpha = strength * (2 / 3) ** (2 * degree + 1) / (2 * degree)
    weight_alpha = auto_weight_alpha if isinstance(weight_alpha, str) else float(weight_alpha)
    metric_alpha = auto_metric_alpha if isinstance(metric_alpha, str) else float(metric_alpha)
    # Scale trades between w and M, so only metric_alpha × weight_alpha^(2 × degree) matters.
    ratio = auto_metric_alpha / metric_alpha if metric_alpha else 1.0
    safe_alpha = auto_weight_alpha * ratio ** (1 / (2 * degree))
    return Alphas(weight_alpha, metric_alpha, safe_alpha)


def automatic_strength(
    problem: Problem,
    dimension: float,
    *,
    reference_strength: float = 1.3e-3,
    reference_rows: int = 300,
    decay: float = 0.3,
    max_shards: int = 8,
) -> float:
    """Return a penalty strength that is weaker for more rows, and for correlated columns.

    It is ``reference_strength`` for ``reference_rows`` rows of independent columns, and falls with
    the number of rows to the power of ``decay``. Rows past ``max_shards`` shards do not count,
    since most fits never read them.

    ``dimension`` is the columns' `effective_dimension`.

    Independent columns are each a chance to fit noise. Correlated columns share the credit for
    one signal, and the same penalty would thin them out until their noise no longer averages out.
    """
    shard_sizes = problem.shards.map(len(problem.shards), Shard.n_rows)
    n_rows = np.mean(shard_sizes) * min(len(problem.plan), max_shards)
    independence = min(1.0, dimension / problem.n_groups)
    return float(reference_strength * (reference_rows / n_rows) ** decay * independence)


def effective_dimension(problem: Problem, n_probes: int = 32) -> float:
    """Estimate the participation ratio tr(C)² / ‖C‖²_F of the covariance matrix C.

    The norm comes from Hutchinson's estimator, which never forms C.
    """
    variances = problem.variances
    # The probes are fixed, since this is a property of the data and should not move with the seed.
    rng = np.random.default_rng(0)
    probes = rng.choice([-1, 1], (len(variances), n_probes)).astype(variances.dtype)
    products = problem.covariance_times(probes)
    squared_norm = float(np.sum(products**2, dtype=np.float64)) / n_probes
    return float(variances.sum()) ** 2 / max(squared_norm, 1e-30)
