"""Score predictions of classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.notes import warn
from farmetric._core.wording import quote_list
from farmetric.predictor.fitting.rows.folds import score_weights
from farmetric.predictor.targets import Classes
from farmetric.predictor.targets.classes.labels import match_labels
from farmetric.predictor.targets.classes.measures import class_scores, has_clearly_higher_auc
from farmetric.predictor.targets.scores import (
    LINEAR,
    MAJORITY,
    PLAIN,
    BaselineInputs,
    Scorer,
    Truth,
    is_clear_lead,
)


@dataclass(frozen=True)
class ClassScorer(Scorer):
    """It scores probabilities of shape (n_rows, n_classes), with the classes in sorted order.

    Attributes
    ----------
    max_calibration_error : float
        A calibration error that exceeds this by more than chance gets a warning.
    """

    trivial_method = MAJORITY

    max_calibration_error: float = 0.03

    def read_truth(self, target: Classes, y: Any, weights: Array) -> Truth:
        """Match ``y`` to the model's classes, and warn of labels that it never saw."""
        labels, codes = match_labels(target.labels, y, len(weights))
        n_classes = len(target.labels)
        if len(labels) > n_classes:
            n_unseen = np.sum(codes >= n_classes)
            warn(
                f"Labels not seen in training count as errors, in {n_unseen:,} of "
                f"{len(codes):,} rows: {quote_list(labels[n_classes:])}."
            )
        return Truth(codes, weights, labels=labels)

    def measures(self, predictions: Array, truth: Truth) -> dict[str, float]:
        return class_scores(predictions, truth.values, truth.positive, truth.weights)

    def trivial_guess(self, target: Classes) -> Array:
        """Return each class's share of the training weight. None is 0, so the loss is finite."""
        totals = np.bincount(target.values, target.weights) + 1e-9
        return np.asarray(totals / totals.sum())

    def baselines(self, target: Classes, inputs: BaselineInputs) -> dict[str, Array]:
        # These are slow to import, and `evaluate` does not need them.
        from farmetric.predictor.targets.baselines import LogisticBaseline, NeighbourBaseline

        return {
            LINEAR: LogisticBaseline(target).predict(inputs),
            PLAIN: NeighbourBaseline(target).predict(inputs),
        }

    def headline(self, target: Classes, scores: dict[str, float], training_values: Array) -> str:
        """Choose the AUC if defined, or the accuracy, balanced if a class is rare or weighted."""
        if np.isfinite(scores.get("auc", np.nan)):
            return "auc"
        classes_count_unequally = np.ptp(score_weights(training_values, target.class_weights)) > 0
        return "balanced_accuracy" if classes_count_unequally else "accuracy"

    def clearly_beats(
        self, target: Classes, ours: Array, theirs: Array, truth: Truth, headline: str
    ) -> bool:
        """Use DeLong's test for the AUC, and McNemar's for an accuracy."""
        if headline == "auc":
            positive = truth.positive
            return has_clearly_higher_auc(
                ours[:, positive], theirs[:, positive], truth.values == positive, truth.weights
            )
        we_are_right = ours.argmax(axis=1) == truth.values
        they_are_right = theirs.argmax(axis=1) == truth.values
        advantages = we_are_right.astype(float) - they_are_right
        if headline == "balanced_accuracy":
            advantages /= np.bincount(truth.values, truth.weights)[truth.values]
        return is_clear_lead(advantages, truth.weights)

    def row_columns(
        self, target: Classes, predictions: Array, ranges: Array, truth: Truth
    ) -> dict[str, Any]:
        labels = target.labels if truth.labels is None else truth.labels
        predicted = predictions.argmax(axis=1)
        columns = {
            "label": labels[truth.values],
            "prediction": target.labels[predicted],
            "probability": predictions.max(axis=1),
            "correct": predicted == truth.values,
        }
        if truth.positive is not None:
            columns["positive_probability"] = predictions[:, truth.positive]
        return columns

    def confusion(self, target: Classes, predictions: Array, truth: Truth) -> pd.DataFrame:
        """Count the rows by true label and predicted class, whatever their weights."""
        labels = truth.labels
        assert labels is not None
        n_classes = len(target.labels)
        cells = truth.values * n_classes + predictions.argmax(axis=1)
        counts = np.bincount(cells, minlength=len(labels) * n_classes)
        return pd.DataFrame(
            counts.reshape(-1, n_classes),
            index=labels.rename("label"),
            columns=pd.Index(target.labels, name="prediction"),
        )

    def class_label(self, target: Classes, position: int) -> Any:
        return target.labels.tolist()[position]

    def miscalibration(self, target: Classes, scores: pd.Series, margin: float) -> str | None:
        if np.ptp(target.class_weights):
            # Class weights move the probabilities away from the true rates on purpose.
            return None
        error = scores["calibration_error"]
        if error > self.max_calibration_error + 1.5 * margin:
            return f"The probabilities are miscalibrated by {100 * error:.0f} points on these rows."
        return None
