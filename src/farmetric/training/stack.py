"""Fit the stack to out-of-fold predictions."""

# The precision of the prior that holds each weight near the part's own suggestion. Ten times as
# much cost .008 of the error on TabArena's short tables, and a third gained nothing.
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize

from farmetric.arrays import Array
from farmetric.model.parts.base import Evidence, Part
from farmetric.model.stack import ClassStack, NumberStack, Stack
from farmetric.model.targets import Numbers, Target, each_class
from farmetric.objective.links import Softmax

_PRECISION = 3.0
# The same for a class's bias, and for the powers in a range's spread, which start from this one.
_FIRM_PRECISION, _EXPONENT = 10.0, 0.3


def fit_stack(parts: Sequence[Part], evidence: Sequence[Evidence], truth: Target) -> Stack:
    """No weight is negative, so that no part counts against what it says."""
    priors = [part.prior(truth) for part in parts]
    prior, cuts = np.concatenate(priors), np.cumsum([len(each) for each in priors])[:-1]
    terms = np.concatenate([each.terms for each in evidence], axis=2)
    if isinstance(truth, Numbers):
        weights, _ = least_squares(terms, truth, prior / prior.sum())
        return _with_ranges(tuple(np.split(weights, cuts)), evidence, truth)
    weights, biases = _logistic(terms, truth, prior / prior.sum())
    return ClassStack(tuple(np.split(weights, cuts)), biases, np.ones(len(biases)))


def least_squares(terms: Array, truth: Target, prior: Array) -> tuple[Array, float]:
    """Weights that add up to 1 for estimates of the outputs, and their mean squared error."""
    count, roots = len(prior), np.sqrt(truth.weights)[:, None, None]
    errors = ((terms - truth.outputs[..., None]) * roots).reshape(-1, count)
    products = errors.T @ errors
    # The weights add up to 1, so the pull towards the prior is a quadratic form in them too.
    pulls = np.eye(count) - prior[:, None]
    ridge = _PRECISION * (prior @ products @ prior / len(errors) + 1e-12)
    form = products + ridge * pulls.T @ pulls
    values, vectors = np.linalg.eigh(form / form.trace())
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    # Scaled to add up to 1, this solution is that of the constrained problem.
    weights = optimize.nnls(np.vstack([root, np.ones(count)]), np.append(np.zeros(count), 1))[0]
    weights /= weights.sum()
    return weights, float(weights @ products @ weights) / len(errors)


def _logistic(terms: Array, truth: Target, prior: Array) -> tuple[Array, Array]:
    """The weights and the classes' biases with the least log loss."""
    answers, count = each_class(truth.outputs), len(prior)
    terms, n_classes = terms.reshape(-1, count), answers.shape[1]
    centre = np.append(prior, np.zeros(n_classes))
    precision = np.repeat([_PRECISION, _FIRM_PRECISION], [count, n_classes])

    def objective(point: Array) -> tuple[float, Array]:
        scores = (terms @ point[:count]).reshape(answers.shape) + point[count:]
        losses, probabilities = Softmax().deviance(scores, answers)
        residuals = (probabilities - answers) * truth.weights[:, None]
        pull = precision * (point - centre)
        slopes = np.append(residuals.ravel() @ terms, residuals.sum(axis=0)) + pull
        return float(losses @ truth.weights + pull @ (point - centre) / 2), slopes

    bounds = [(0, None)] * count + [(None, None)] * n_classes
    found = optimize.minimize(objective, centre, jac=True, bounds=bounds, options={"ftol": 1e-7})
    return found.x[:count], found.x[count:]


def _with_ranges(
    stacked: tuple[Array, ...], evidence: Sequence[Evidence], truth: Numbers
) -> NumberStack:
    """The spread is fitted to the sizes of the errors, as the scale of a Laplace distribution."""
    stack = NumberStack(stacked, np.empty(0), np.empty(0), np.empty(0))
    errors, signs = (truth.outputs - stack.scores(evidence))[:, 0], stack.log_spreads(evidence)
    centred, weights = signs - np.average(signs, 0, truth.weights), truth.weights
    # The last sign is the size of the estimate, which counts only if the errors show it.
    prior = np.append(np.full(signs.shape[1] - 1, _EXPONENT), 0)

    def objective(exponents: Array) -> tuple[float, Array]:
        sizes = weights * (np.abs(errors) + 1e-9) * np.exp(-centred @ exponents)
        pull = _FIRM_PRECISION * (exponents - prior)
        value = weights.sum() * np.log(sizes.sum()) + pull @ (exponents - prior) / 2
        return float(value), pull - weights.sum() * (sizes @ centred) / sizes.sum()

    exponents = optimize.minimize(objective, prior, jac=True, bounds=[(0, 2)] * len(prior)).x
    residuals = errors * np.exp(-signs @ exponents)
    order = np.argsort(residuals)
    # The k-th of n stands at k / (n + 1), as in conformal prediction.
    ranks = np.cumsum(weights[order]) / (weights.sum() + weights.mean())
    return replace(stack, exponents=exponents, residuals=residuals[order], ranks=ranks)
