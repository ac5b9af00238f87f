"""Show what acting on predictions would do: which rows a threshold flags, and which are wrong.

Each function takes the table of `Evaluation.predictions`.
"""

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array


def cutoff_table(predictions: pd.DataFrame, positive: object) -> pd.DataFrame:
    """Return `Evaluation.cutoffs`, with a line for each threshold from 0.01 to 0.99.

    The counts are of rows. Precision and recall use the rows' weights.
    """
    thresholds = np.arange(1, 100) / 100
    probabilities = predictions["positive_probability"].to_numpy()
    n_thresholds_reached = thresholds.searchsorted(probabilities, "right")
    is_positive = (predictions["label"] == positive).to_numpy(bool)
    weights = row_weights(predictions)

    def sum_over_flagged(values: Array) -> Array:
        """Sum the values of the rows at or above each threshold."""
        sums = np.bincount(n_thresholds_reached, values, len(thresholds) + 1)
        return np.cumsum(sums[::-1])[::-1][1:]

    true_positives = sum_over_flagged(is_positive).astype(int)
    false_positives = sum_over_flagged(~is_positive).astype(int)
    # As series, these give NaN without a warning where nothing is flagged.
    true_positive_weight = pd.Series(sum_over_flagged(is_positive * weights))
    false_positive_weight = pd.Series(sum_over_flagged(~is_positive * weights))
    columns = {
        "flagged": true_positives + false_positives,
        "caught": true_positives,
        "false_alarms": false_positives,
        "missed": is_positive.sum() - true_positives,
        "precision": true_positive_weight / (true_positive_weight + false_positive_weight),
        "recall": true_positive_weight / np.sum(is_positive * weights),
    }
    return pd.DataFrame(columns).set_axis(pd.Index(thresholds, name="threshold"))


def row_weights(predictions: pd.DataFrame) -> Array:
    """Return each row's weight. The table has a column of them only if they differ."""
    return np.asarray(predictions.get("weight", np.ones(len(predictions))))


def weighted_rows(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that count in the scores. One whose target is a sentinel value does not."""
    if "weight" not in predictions:
        return predictions
    return predictions[predictions["weight"] > 0]


def wrong_rows(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that the model got wrong, the worst first.

    Misclassified rows are sorted by the model's confidence. Numbers outside their ranges are
    sorted by the size of their ``error``, which is added as a column.
    """
    predictions = weighted_rows(predictions)
    if "correct" in predictions:
        wrong = predictions[~predictions["correct"]].drop(columns="correct")
        return wrong.sort_values("probability", ascending=False, kind="stable")
    is_inside = predictions["label"].between(predictions["lower"], predictions["upper"])
    wrong = predictions[~is_inside]
    wrong = wrong.assign(error=wrong["prediction"] - wrong["label"])
    return wrong.sort_values("error", key=abs, ascending=False, kind="stable")
