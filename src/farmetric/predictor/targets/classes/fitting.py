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
from farmetric.predictor.fitting.stack import PRIOR_PRECISION, StackFitter, by_part, joint_prior
from farmetric.predictor.parts.base import Part
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Classes, Target, each_class
from farmetric.predictor.targets.classes.caveats import warn_if_miscalibrated
from farmetric.predictor.targets.classes.stack import ClassStack


@dataclass(frozen=True)
class ClassStackFitter(StackFitter):
    """It fits a `ClassStack`.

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
        weights, biases = self._logistic(terms, truth, joint_prior(priors))
        trust = n_rows / (n_rows + self.shrinkage_rows)
        log_rates = np.log(truth.weights @ each_class(truth.outputs) + 0.5)
        weights = trust * weights
        biases = trust * biases + (1 - trust) * (log_rates - log_rates.mean())
        return ClassStack(by_part(weights, priors), biases, np.ones(len(biases)))

    def calibrate(
        self, training_set: TrainingSet, validation: Validation, subjects: Sequence[int]
    ) -> tuple[Stack, dict[str, Part]]:
        warn_if_miscalibrated(training_set, validation)
        return validation.stack, {}

    def headline_scores(self, truth: Classes, predictions: Array) -> dict[str, float]:
        weights = truth.weights
        is_right = predictions.argmax(axis=1) == truth.values
        totals = np.bincount(truth.values, weights)
        recalls = np.bincount(truth.values, weights * is_right)[totals > 0] / totals[totals > 0]
        scores = {
            "accuracy": float(np.average(is_right, weights=weights)),
            "balanced_accuracy": float(recalls.mean()),
        }
        if predictions.shape[1] == len(recalls) == 2:
            auc = roc_auc_score(truth.values, predictions[:, 1], sample_weight=weights)
            scores["auc"] = float(auc)
        return scores

    def _logistic(self, terms: Array, truth: Target, prior: Array) -> tuple[Array, Array]:
        """The weights and the classes' biases with the least log loss."""
        answers, count = each_class(truth.outputs), len(prior)
        terms, n_classes = terms.reshape(-1, count), answers.shape[1]
        centre = np.append(prior, np.zeros(n_classes))
        precision = np.repeat([PRIOR_PRECISION, self.bias_precision], [count, n_classes])

        def objective(point: Array) -> tuple[float, Array]:
            scores = (terms @ point[:count]).reshape(answers.shape) + point[count:]
            losses, probabilities = Softmax().deviance(scores, answers)
            residuals = (probabilities - answers) * truth.weights[:, None]
            pull = precision * (point - centre)
            slopes = np.append(residuals.ravel() @ terms, residuals.sum(axis=0)) + pull
            return float(losses @ truth.weights + pull @ (point - centre) / 2), slopes

        bounds = [(0, None)] * count + [(None, None)] * n_classes
        found = optimize.minimize(
            objective, centre, jac=True, bounds=bounds, options={"ftol": 1e-7}
        )
        return found.x[:count], found.x[count:]
