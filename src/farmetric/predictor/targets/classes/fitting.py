"""Fit the stack for classes, by a penalised logistic regression on the parts' terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize
from sklearn.metrics import roc_auc_score

from farmetric._core.arrays import Array
from farmetric.numerics.links import Softmax
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.stack import (
    PRIOR_PRECISION,
    StackFitter,
    joint_prior,
    split_weights_by_part,
)
from farmetric.predictor.parts.base import Part
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Classes, Target, with_column_per_class
from farmetric.predictor.targets.classes.caveats import warn_if_miscalibrated
from farmetric.predictor.targets.classes.stack import ClassStack


@dataclass(frozen=True)
class ClassStackFitter(StackFitter):
    """This fits a `ClassStack`, and warns if its probabilities may be miscalibrated.

    Attributes
    ----------
    bias_precision : float
        The precision of the prior that shrinks each class's bias towards 0.
    shrinkage_rows : int
        The held-out rows also chose the columns, so a model of few rows looks surer than it is. Its
        log odds are shrunk towards the classes' rates by n / (n + this).
    """

    bias_precision: float = 10.0
    shrinkage_rows: int = 32

    def fit(
        self, terms: Array, priors: Mapping[str, Array], truth: Classes, n_rows: float
    ) -> Stack:
        """Fit the logistic regression, and shrink it towards the classes' base rates."""
        weights, biases = self._fit_logistic(terms, truth, joint_prior(priors))
        shrinkage_factor = n_rows / (n_rows + self.shrinkage_rows)
        log_counts = np.log(truth.weights @ with_column_per_class(truth.outputs) + 0.5)
        base_rate_biases = log_counts - log_counts.mean()
        weights = shrinkage_factor * weights
        biases = shrinkage_factor * biases + (1 - shrinkage_factor) * base_rate_biases
        return ClassStack(split_weights_by_part(weights, priors), biases, np.ones(len(biases)))

    def calibrate(
        self, training_set: TrainingSet, validation: Validation, subjects: Sequence[int]
    ) -> tuple[Stack, dict[str, Part]]:
        """Return the stack as it is, since the logistic regression has calibrated it."""
        warn_if_miscalibrated(training_set, validation)
        return validation.stack, {}

    def headline_scores(self, truth: Classes, predictions: Array) -> dict[str, float]:
        """Return the accuracy, the balanced accuracy and, for two classes, the AUC."""
        weights = truth.weights
        is_right = predictions.argmax(axis=1) == truth.values
        class_totals = np.bincount(truth.values, weights)
        correct_totals = np.bincount(truth.values, weights * is_right)
        is_present = class_totals > 0
        recalls = correct_totals[is_present] / class_totals[is_present]
        scores = {
            "accuracy": float(np.average(is_right, weights=weights)),
            "balanced_accuracy": float(recalls.mean()),
        }
        if predictions.shape[1] == len(recalls) == 2:
            auc = roc_auc_score(truth.values, predictions[:, 1], sample_weight=weights)
            scores["auc"] = float(auc)
        return scores

    def _fit_logistic(self, terms: Array, truth: Target, prior: Array) -> tuple[Array, Array]:
        """Return the weights and the classes' biases that minimise the penalised log loss."""
        one_hot = with_column_per_class(truth.outputs)
        n_terms = len(prior)
        n_classes = one_hot.shape[1]
        terms = terms.reshape(-1, n_terms)
        # The parameters are the weights, followed by the biases.
        prior_mean = np.append(prior, np.zeros(n_classes))
        precisions = np.repeat([PRIOR_PRECISION, self.bias_precision], [n_terms, n_classes])

        def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
            scores = (terms @ parameters[:n_terms]).reshape(one_hot.shape) + parameters[n_terms:]
            losses, probabilities = Softmax().deviance(scores, one_hot)
            residuals = (probabilities - one_hot) * truth.weights[:, None]
            loss_gradient = np.append(residuals.ravel() @ terms, residuals.sum(axis=0))
            penalty_gradient = precisions * (parameters - prior_mean)
            penalty = penalty_gradient @ (parameters - prior_mean) / 2
            return float(losses @ truth.weights + penalty), loss_gradient + penalty_gradient

        bounds = [(0, None)] * n_terms + [(None, None)] * n_classes
        result = optimize.minimize(
            loss_and_gradient, prior_mean, jac=True, bounds=bounds, options={"ftol": 1e-7}
        )
        return result.x[:n_terms], result.x[n_terms:]
