"""Fit the blend to rows that neither the effects nor the metric learned from."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from farmetric.arrays import Array
from farmetric.model.blend import Estimates, Parts, Probabilities
from farmetric.model.targets import Numbers, Target
from farmetric.objective.links import Softmax

# Where few rows are held out, the blend stays near these. Each comes with its prior's precision.
_SHARES, _SHARES_PRECISION = np.array([0.2, 0.2]), 10.0
_GAINS, _GAINS_PRECISION = np.array([0.3, 0.7, 0.0]), np.array([4.0, 4.0, 0.4])
_BIAS_PRECISION = 10.0
_EXPONENTS, _EXPONENTS_PRECISION = np.array([0.3, 0.3, 0.0]), 10.0
_SOFTNESSES = (0.003, 0.02, 0.1)


def linear_blend(parts: Parts, outputs: Array, weights: Array) -> tuple[float, float, float]:
    """The adjustment and the effects' share with the least squared error, and that error."""
    terms = np.stack(
        [parts.difference, parts.effects - parts.neighbours, outputs - parts.neighbours]
    )
    products = (terms * weights[:, None]).reshape(3, -1) @ terms.reshape(3, -1).T

    def error(shares: Array) -> float:
        return (
            max(float(np.append(shares, -1) @ products @ np.append(shares, -1)), 0) / outputs.size
        )

    shares = _SHARES
    for _ in range(2):
        ridge = _SHARES_PRECISION * error(shares) + 1e-9 * (1 + products.trace())
        root = np.linalg.cholesky(products[:2, :2] + ridge * np.eye(2))
        aim = np.linalg.solve(root, products[:2, 2] + ridge * _SHARES)
        shares = optimize.lsq_linear(root.T, aim, ([-1, 0], [1.5, 1]), "bvls").x
    return float(shares[0]), float(shares[1]), error(shares)


def calibrate(parts: Parts, truth: Target) -> Probabilities | Estimates:
    """For held-out rows with these parts."""
    adjustment, share, _ = linear_blend(parts, truth.outputs, truth.weights)
    if isinstance(truth, Numbers):
        return _estimates(parts, truth, adjustment, share)
    adjustment = float(np.clip(adjustment + share, 0, 1))
    fits = [_probabilities(parts, truth, adjustment, softness) for softness in _SOFTNESSES]
    return min(fits, key=lambda fit: fit[0])[1]


def _probabilities(
    parts: Parts, truth: Target, adjustment: float, softness: float
) -> tuple[float, Probabilities]:
    start = Probabilities(adjustment, softness, _GAINS, np.zeros(max(2, truth.n_outputs)))
    evidence, n_classes = start.evidence(parts), len(start.biases)
    answers = (truth.strata[:, None] == np.arange(n_classes)).astype(float)
    centre = np.append(_GAINS, start.biases)
    precision = np.append(_GAINS_PRECISION, np.full(n_classes, _BIAS_PRECISION))
    evidence = evidence.reshape(-1, 3)

    def objective(point: Array) -> tuple[float, Array]:
        scores = (evidence @ point[:3]).reshape(answers.shape) + point[3:]
        losses, chances = Softmax().deviance(scores, answers)
        misses, pull = (chances - answers) * truth.weights[:, None], precision * (point - centre)
        slopes = np.append(misses.ravel() @ evidence, misses.sum(axis=0)) + pull
        return float(losses @ truth.weights + pull @ (point - centre) / 2), slopes

    # No evidence may count against the class that it speaks for.
    bounds = [(0, None)] * 3 + [(None, None)] * n_classes
    found = optimize.minimize(objective, centre, jac=True, bounds=bounds, options={"ftol": 1e-7})
    return found.fun, replace(start, gains=found.x[:3], biases=found.x[3:])


def _estimates(parts: Parts, truth: Target, adjustment: float, share: float) -> Estimates:
    """The spread is fitted to the sizes of the errors, as the scale of a Laplace distribution."""
    start = Estimates(adjustment, share, _EXPONENTS, np.zeros(1), np.zeros(1))
    errors, doubts = (truth.outputs - start.outputs(parts))[:, 0], start.doubts(parts)
    centred, weights = doubts - np.average(doubts, 0, truth.weights), truth.weights

    def objective(exponents: Array) -> tuple[float, Array]:
        sizes = weights * (np.abs(errors) + 1e-9) * np.exp(-centred @ exponents)
        pull = _EXPONENTS_PRECISION * (exponents - _EXPONENTS)
        value = weights.sum() * np.log(sizes.sum()) + pull @ (exponents - _EXPONENTS) / 2
        return float(value), pull - weights.sum() * (sizes @ centred) / sizes.sum()

    exponents = optimize.minimize(objective, _EXPONENTS, jac=True, bounds=[(0, 2)] * 3).x
    misses = errors * np.exp(-doubts @ exponents)
    order = np.argsort(misses)
    # The k-th of n stands at k / (n + 1), as in conformal prediction.
    ranks = np.cumsum(weights[order]) / (weights.sum() + weights.mean())
    return Estimates(adjustment, share, exponents, misses[order], ranks)
