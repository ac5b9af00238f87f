"""A `Scorer` measures the predictions of one kind of target, for `evaluate` and `assess`.

A new kind of target needs three methods: `read_truth`, `measures` and `trivial_guess`. The others
have defaults, which classes and numbers refine.

A scorer sees only arrays. *Predictions* have one row for each scored row, in the form that the
target's stack gives: the probability of each class, or one estimate.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array, Rows
from farmetric.numerics.threads import ThreadPool

# These name the methods that a model is compared with, in the index of `Evaluation.scores`.
PLAIN = "plain k-NN"
LINEAR = "linear model"
MAJORITY = "majority class"
MEAN = "mean"

# A 95% confidence interval reaches this many standard errors to each side.
Z_95 = 1.96


@dataclass(frozen=True, eq=False)
class Truth:
    """The truth holds the known targets of the scored rows.

    Attributes
    ----------
    values : ndarray of shape (n_rows,)
        The targets, in the form of `Target.values`.
    weights : ndarray of shape (n_rows,)
        The weight of each row in the scores.
    positive : int or None
        The position of the positive class, if there is one.
    labels : Index or None
        The labels that ``values`` index: the model's classes, followed by any that it never saw.
        None stands for the model's classes alone, or for a target without classes.
    """

    values: Array
    weights: Array
    positive: int | None = None
    labels: pd.Index | None = None

    def take(self, rows: Array | slice) -> "Truth":
        """Return the truth of some of the rows."""
        return replace(self, values=self.values[rows], weights=self.weights[rows])


@dataclass(frozen=True, eq=False)
class BaselineInputs:
    """A baseline learns from the encoded ``training`` rows, and predicts the ``held_out`` ones."""

    training: Rows
    held_out: Rows
    rng: np.random.Generator
    pool: ThreadPool


class Scorer(ABC):
    """A scorer holds what scoring needs to know about one kind of target.

    It has no state. Like a `Stack`, it is given the fitted model's ``target``, which is always of
    the scorer's own kind.

    Attributes
    ----------
    trivial_method : str
        The name of the `trivial_guess` in the table of scores.
    """

    trivial_method: ClassVar[str] = MEAN

    @abstractmethod
    def read_truth(self, target: Any, y: Any, weights: Array) -> Truth:
        """Read the user's ``y``, or raise an `InputError`. ``weights`` has one entry a row."""

    @abstractmethod
    def measures(self, predictions: Array, truth: Truth) -> dict[str, float]:
        """Return one method's scores by name. Every row has a positive weight."""

    @abstractmethod
    def trivial_guess(self, target: Any) -> Array:
        """Return the one row of predictions that is best for a method that sees no column."""

    def without_sentinels(self, target: Any, truth: Truth) -> Truth:
        """Give a weight of 0 to the rows whose target is a code for a missing value."""
        return truth

    def range_measures(self, ranges: Array, truth: Truth) -> dict[str, float]:
        """Return the scores of the model's ranges, which no other method has."""
        return {}

    def baselines(self, target: Any, inputs: BaselineInputs) -> dict[str, Array]:
        """Fit standard methods for `assess`, and return their held-out predictions by name."""
        return {}

    def headline(self, target: Any, scores: dict[str, float], training_values: Array) -> str:
        """Name the score that suits the task best. By default it is the first.

        ``training_values`` has the value of each training row, which a compact model's ``target``
        only summarises.
        """
        return next(iter(scores))

    def clearly_beats(
        self, target: Any, ours: Array, theirs: Array, truth: Truth, headline: str
    ) -> bool:
        """Tell whether our predictions lead theirs on the ``headline`` by more than chance.

        The default is a paired test of `Target.losses`, so it suits a headline that follows those.
        """
        scored = replace(target, values=truth.values, weights=truth.weights)
        return is_clear_lead(scored.losses(theirs) - scored.losses(ours), truth.weights)

    def row_columns(
        self, target: Any, predictions: Array, ranges: Array, truth: Truth
    ) -> dict[str, Any]:
        """Return the columns of `Evaluation.predictions` that follow the id.

        Subgroups are scored from these: by "lower" and "upper" as numbers, or by "correct".
        """
        return {"label": truth.values, **target.output_columns(predictions, ranges)}

    def confusion(self, target: Any, predictions: Array, truth: Truth) -> pd.DataFrame | None:
        """Return the confusion matrix, or None if this kind has none."""
        return None

    def class_label(self, target: Any, position: int) -> Any:
        """Return the label of the class at this position, for `Evaluation.positive`."""
        return position

    def miscalibration(self, target: Any, scores: pd.Series, margin: float) -> str | None:
        """Return a sentence if the model's ``scores`` show that it misstates its uncertainty.

        ``margin`` allows for chance. It is three standard errors of a rate of 0.5 on these rows.
        """
        return None


def weighted_mean(values: Array, weights: Array) -> float:
    """Return the weighted mean, or NaN if there are no values."""
    if not len(values):
        return np.nan
    return float(np.average(values, weights=weights))


def is_clear_lead(advantages: Array, weights: Array) -> bool:
    """Tell whether the weighted sum of paired differences is above 0, by a z-test at 95%.

    For differences of -1, 0 and 1 with equal weights, this is McNemar's test.
    """
    standard_error = np.linalg.norm(advantages * weights)
    return bool(advantages @ weights > Z_95 * standard_error)
