"""An `Evaluation` is what `evaluate` and `assess` return."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.predictor.targets.scores import Truth
from farmetric.questions.predictions import Predictions
from farmetric.scoring.decisions import cutoff_table, row_weights


@dataclass(frozen=True, eq=False)
class Evaluation:
    """An evaluation holds the scores and the scored rows of `evaluate` or `assess`.

    Attributes
    ----------
    scores : DataFrame
        One row per method: "FARM", the baseline ("majority class" or "mean" of the training rows),
        and from `assess` also "linear model" and, for classes, "plain k-NN".

        For classification: ``accuracy``, ``balanced_accuracy``, ``log_loss`` (without rows whose
        label was not seen in training) and ``calibration_error``, the mean difference between
        predicted and observed rates over deciles. With a ``positive`` class also ``auc``,
        ``average_precision``, ``precision``, ``recall`` and ``lift``, its rate in the top decile
        over its overall rate.

        For regression: ``rmse``, ``mae``, ``r2`` and the ``coverage`` of the 90% prediction
        intervals.
    confusion : DataFrame or None
        Counts, with a row for each true label and a column for each class. None for regression.
    predictions : DataFrame
        Indexed by the position in ``rows``: ``id``, ``label`` (the true target) and ``prediction``.
        Then ``probability``, ``correct`` and with a ``positive`` class ``positive_probability``; or
        ``lower`` and ``upper``. A row without an id has its position, from 0. If the rows' weights
        differ, ``weight`` has them, with a mean of 1.
    model : FARMClassifier or FARMRegressor
        The model that was scored.
    rows : frame, array or sparse matrix
        The rows that it was scored on.
    positive : label or None
        The class that AUC, precision, recall and lift refer to.
    headline : str
        The score that suits the task: "auc" with a ``positive`` class, "rmse" for regression, and
        otherwise "accuracy", or "balanced_accuracy" where a class is rare or has a weight.
    beats : dict of bool
        For each other method, whether FARM's lead on the headline is statistically significant.
    subgroups : DataFrame or None
        With ``by``, a row for each of its values, or for each quintile of a number or a date:
        ``n_rows``, and for classes ``accuracy``. With a ``positive`` class also its ``rate``, its
        ``mean_probability``, the share ``flagged`` as it, ``auc``, ``precision`` and ``recall``.
        For regression the ``mean`` target, the ``bias`` (predicted minus actual), ``mae``, ``rmse``
        and ``coverage``. Each has its 95% confidence interval beside it, as ``auc_low`` and
        ``auc_high``.
    cases : DataFrame or None
        From `assess`, if some kinds of new row are clearly harder than others: a row for each, the
        scored ``rows`` first. Its ``kind`` is "new_values" or "known_values" of a ``column``,
        "later" or "within_period" by one, "far" from all training rows, or "usual". Then come
        ``n_rows`` and the scores, which are the copy's own if the row is ``cross_validated``.
    cutoffs : DataFrame or None
        With a ``positive`` class, for each ``threshold`` from 0.01 to 0.99: the predicted positives
        (``flagged``), true positives (``caught``), false positives (``false_alarms``), false
        negatives (``missed``), ``precision`` and ``recall``.
    """

    scores: pd.DataFrame
    confusion: pd.DataFrame | None
    predictions: pd.DataFrame = field(repr=False)
    model: Any = field(repr=False)
    rows: Any = field(repr=False)
    positive: Any = None
    headline: str = "accuracy"
    beats: dict[str, bool] = field(default_factory=dict)
    subgroups: pd.DataFrame | None = None
    cases: pd.DataFrame | None = None

    @property
    def cutoffs(self) -> pd.DataFrame | None:
        """Return the effect of each threshold, or None without a positive class."""
        if self.positive is None:
            return None
        return cutoff_table(self.predictions, self.positive)


def rows_frame(ids: pd.Index, predictions: Predictions, truth: Truth) -> pd.DataFrame:
    """Return the table of `Evaluation.predictions`, without its column of weights."""
    target = predictions.target
    columns = target.scorer().row_columns(target, predictions.values, predictions.ranges, truth)
    return pd.DataFrame({"id": ids} | columns)


def scored_rows_frame(
    ids: pd.Index, values: Array, predictions: Predictions, positive: int | None = None
) -> pd.DataFrame:
    """Return that table for stored rows, given their `Target.values`."""
    return rows_frame(ids, predictions, Truth(values, np.ones(len(values)), positive))


def scored_row_weights(evaluation: Evaluation) -> Array:
    """Return the weight of each scored row."""
    return row_weights(evaluation.predictions)


def confusion_errors(confusion: pd.DataFrame) -> list[tuple[Any, Any, int]]:
    """List the true label, the prediction and the count of each kind of error, commonest first."""
    counts = confusion.to_numpy()
    errors = [
        (confusion.index[row], confusion.columns[column], int(counts[row, column]))
        for row, column in zip(*counts.nonzero(), strict=True)
        if row != column
    ]
    return sorted(errors, key=lambda error: -error[2])
