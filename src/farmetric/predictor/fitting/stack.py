"""Fit the stack to out-of-fold predictions."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from farmetric._core.arrays import Array
from farmetric.numerics.links import Softmax
from farmetric.predictor.parts.base import Evidence, Part
from farmetric.predictor.stack import ClassStack, NumberStack, Stack
from farmetric.predictor.targets import Numbers, Target, each_class

# The precision of the prior that holds each weight near the part's own suggestion. Ten times as
# much cost .008 of the error on TabArena's short tables, and a third gained nothing.
_PRECISION = 3.0
# The same for a class's bias.
_FIRM_PRECISION = 10.0
# The held-out rows also chose the columns, so a few of them make a model look surer than it is. Its
# log odds are drawn towards the classes' rates, as if by so many rows. On five real tables that
# took 16% off the log loss of 25 rows and 10% off that of 50, and cost nothing at 250.
_DOUBTED_ROWS = 32


def fit_stack(
    parts: Sequence[Part], evidence: Sequence[Evidence], truth: Target, n_rows: float
) -> Stack:
    """No weight is negative, so that no part counts against what it says.

    ``n_rows`` counts those of the whole fit. A number's stack has no ranges yet.
    """
    priors = [part.prior(truth) for part in parts]
    prior, cuts = np.concatenate(priors), np.cumsum([len(each) for each in priors])[:-1]
    terms = np.concatenate([each.terms for each in evidence], axis=2)
    if isinstance(truth, Numbers):
        weights, _ = least_squares(terms, truth, prior / prior.sum())
        limits = None if prior.all() else forecast_limits(truth)
        blank = np.empty(0)
        return NumberStack(
            tuple(np.split(weights, cuts)), blank, blank, blank, limits, limits is not None
        )
    weights, biases = _logistic(terms, truth, prior / prior.sum())
    trust = n_rows / (n_rows + _DOUBTED_ROWS)
    rates = np.log(truth.weights @ each_class(truth.outputs) + 0.5)
    weights, biases = trust * weights, trust * biases + (1 - trust) * (rates - rates.mean())
    return ClassStack(tuple(np.split(weights, cuts)), biases, np.ones(len(biases)))


def least_squares(terms: Array, truth: Target, prior: Array) -> tuple[Array, float]:
    """Weights that add up to 1 for estimates of the outputs, and their mean squared error.

    A term without a prior is a correction. It is outside that sum, and counts at most in full.
    """
    is_estimate = prior > 0
    count, roots = len(prior), np.sqrt(truth.weights)[:, None, None]
    errors = ((terms - truth.outputs[..., None] * is_estimate) * roots).reshape(-1, count)
    products = errors.T @ errors
    # The weights add up to 1, so the pull towards the prior is a quadratic form in them too.
    pulls = np.eye(count) - np.outer(prior, is_estimate)
    ridge = _PRECISION * (prior @ products @ prior / len(errors) + 1e-12)
    form = products + ridge * pulls.T @ pulls
    values, vectors = np.linalg.eigh(form / form.trace())
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    # Scaled to add up to 1, this solution is that of the constrained problem.
    weights = optimize.nnls(np.vstack([root, is_estimate]), np.append(np.zeros(count), 1))[0]
    weights = np.minimum(weights / (weights @ is_estimate), 1)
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


def forecast_limits(target: Numbers) -> Array:
    """Later rows can pass all the earlier ones, but are taken to keep their sign."""
    return np.array([0 if target.low >= 0 else -np.inf, 0 if target.high <= 0 else np.inf], float)
