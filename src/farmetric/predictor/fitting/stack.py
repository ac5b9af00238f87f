"""Fit the stack to out-of-fold predictions.

Each kind of target subclasses `StackFitter`. This module holds that interface and its shared tools.
"""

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

    It is separate from the `Stack`, so that a process which only predicts loads no optimiser.
    """

    @abstractmethod
    def fit(self, terms: Array, priors: Mapping[str, Array], truth: Any, n_rows: float) -> Stack:
        """Fit the stack's weights. None is negative, so no part's prediction is ever inverted.

        Parameters
        ----------
        terms : ndarray of shape (n_held_out, n_predicted, n_terms)
            The terms of all the parts side by side.
        priors : dict of ndarray
            By part, the relative weight that each of its terms is shrunk towards.
        truth : Target
            The weighted targets of the held-out rows.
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

    def calibrate_shift(self, stack: Any, held_out: "HeldOutRows", target: Any) -> Stack:
        """Calibrate a stack that was fitted to a shift's rows. ``target`` is all the examples'."""
        return cast(Stack, stack)

    def headline_scores(self, truth: Any, predictions: Array) -> dict[str, float]:
        """Return, by name, the scores of a shift that a summary may lead with."""
        return {}


def fit_stack(
    parts: Mapping[str, Part], part_outputs: PartOutputs, truth: Target, n_rows: float
) -> Stack:
    """Fit the target's kind of stack to the parts' outputs for some held-out rows."""
    priors = {key: part.prior(truth) for key, part in parts.items()}
    terms = np.concatenate([part_outputs[key].terms for key in parts], axis=2)
    return truth.stack_fitter().fit(terms, priors, truth, n_rows)


def joint_prior(priors: Mapping[str, Array]) -> Array:
    """Return the prior weights of all the terms side by side, scaled to add up to 1."""
    prior = np.concatenate(list(priors.values()))
    return np.asarray(prior / prior.sum())


def split_weights_by_part(weights: Array, priors: Mapping[str, Array]) -> dict[str, Array]:
    """Split the weights of all the terms into those of each part."""
    ends = np.cumsum([len(prior) for prior in priors.values()])
    return dict(zip(priors, np.split(weights, ends[:-1]), strict=True))


def fit_convex_weights(terms: Array, truth: Target, prior: Array) -> tuple[Array, float]:
    """Return the terms' best non-negative weights, and the mean squared error that they leave.

    The weights are shrunk towards the ``prior``. A term with a positive prior is an estimate of the
    outputs, and the weights of those add up to 1. A term with a prior of 0 is a correction, which
    is outside that sum and has a weight of at most 1.

    ``terms`` has the shape (n_rows, n_outputs, n_terms), and ``prior`` the shape (n_terms,).
    """
    n_terms = len(prior)
    is_estimate = prior > 0
    root_weights = np.sqrt(truth.weights)[:, None, None]
    errors = (terms - truth.outputs[..., None] * is_estimate) * root_weights
    errors = errors.reshape(-1, n_terms)
    gram = errors.T @ errors

    # The weights add up to 1, so their distance from the prior is a quadratic form in them too.
    deviation_from_prior = np.eye(n_terms) - np.outer(prior, is_estimate)
    ridge = PRIOR_PRECISION * (prior @ gram @ prior / len(errors) + 1e-12)
    quadratic_form = gram + ridge * deviation_from_prior.T @ deviation_from_prior
    eigenvalues, eigenvectors = np.linalg.eigh(quadratic_form / quadratic_form.trace())
    square_root = np.sqrt(eigenvalues.clip(0))[:, None] * eigenvectors.T

    # The sum enters as one more squared residual. Rescaled to add up to 1, the solution is then
    # that of the constrained problem.
    design = np.vstack([square_root, is_estimate])
    weights, _ = optimize.nnls(design, np.append(np.zeros(n_terms), 1))
    weights = np.minimum(weights / (weights @ is_estimate), 1)
    return weights, float(weights @ gram @ weights) / len(errors)
