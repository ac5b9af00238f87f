"""Fit the stack to out-of-fold predictions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from scipy import optimize

from farmetric._core.arrays import Array
from farmetric.predictor.parts.base import Part, PartOutputs
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Target

if TYPE_CHECKING:
    from farmetric.predictor.fitting.cross_validation import Validation
    from farmetric.predictor.fitting.rows.training_set import TrainingSet
    from farmetric.predictor.fitting.shifts.fitter import HeldOutRows

# The precision of the prior that shrinks each weight towards the part's own suggestion.
PRIOR_PRECISION = 3.0


class StackFitter(ABC):
    """Each kind of target has a stack fitter, which `Target.stack_fitter` returns.

    It is apart from the `Stack` itself so that a process which only predicts loads no optimiser.
    """

    @abstractmethod
    def fit(self, terms: Array, priors: Mapping[str, Array], truth: Any, n_rows: float) -> Stack:
        """Fit weights, none of them negative, so that no part counts against what it says.

        Parameters
        ----------
        terms : ndarray of shape (n_held_out, n_outputs, n_terms)
            The terms of all the parts side by side.
        priors : dict of ndarray
            By part, the relative weight that each of its terms is shrunk towards.
        truth : Target
            Of the held-out rows.
        n_rows : float
            The number of independent rows in the whole fit.
        """

    def calibrate(
        self, training_set: "TrainingSet", validation: "Validation", subjects: Sequence[int]
    ) -> tuple[Stack, dict[str, Part]]:
        """Return the finished model's stack, and any further parts that it needs.

        ``subjects`` are the positions of the values that may identify a row's subject.
        """
        return validation.stack, {}

    def calibrate_shift(self, stack: Any, held_out: "HeldOutRows", whole: Any) -> Stack:
        """Finish a stack that was fitted to the rows of a shift. ``whole`` is the fit's target."""
        return cast(Stack, stack)

    def headline_scores(self, truth: Any, predictions: Array) -> dict[str, float]:
        """Return the measures that can be the headline of a shift's score."""
        return {}


def fit_stack(
    parts: Mapping[str, Part], evidence: PartOutputs, truth: Target, n_rows: float
) -> Stack:
    """Fit the target's kind of stack to what the parts say of some held-out rows."""
    priors = {key: part.prior(truth) for key, part in parts.items()}
    terms = np.concatenate([evidence[key].terms for key in parts], axis=2)
    return truth.stack_fitter().fit(terms, priors, truth, n_rows)


def joint_prior(priors: Mapping[str, Array]) -> Array:
    """Return the prior weights of all the terms side by side, scaled to add up to 1."""
    prior = np.concatenate(list(priors.values()))
    return np.asarray(prior / prior.sum())


def by_part(weights: Array, priors: Mapping[str, Array]) -> dict[str, Array]:
    """Split the weights of all the terms into those of each part."""
    ends = np.cumsum([len(prior) for prior in priors.values()])
    return dict(zip(priors, np.split(weights, ends[:-1]), strict=True))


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
    ridge = PRIOR_PRECISION * (prior @ products @ prior / len(errors) + 1e-12)
    form = products + ridge * pulls.T @ pulls
    values, vectors = np.linalg.eigh(form / form.trace())
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    # Scaled to add up to 1, this solution is that of the constrained problem.
    weights = optimize.nnls(np.vstack([root, is_estimate]), np.append(np.zeros(count), 1))[0]
    weights = np.minimum(weights / (weights @ is_estimate), 1)
    return weights, float(weights @ products @ weights) / len(errors)
