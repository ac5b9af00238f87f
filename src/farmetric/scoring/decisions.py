"""What acting on scored predictions would come to: whom each cut-off catches, and the mistakes."""

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array


def cutoff_table(predictions: pd.DataFrame, positive: object) -> pd.DataFrame:
    """For every whole percent. The counts are of rows, and the shares follow their weights."""
    risks, cuts = predictions["positive_probability"].to_numpy(), np.arange(1, 100) / 100
    hits = (predictions["label"] == positive).to_numpy(bool)
    weights, places = np.asarray(predictions.get("weight", 1.0)), cuts.searchsorted(risks, "right")

    def from_each_up(values: Array) -> Array:
        return np.cumsum(np.bincount(places, values, len(cuts) + 1)[::-1])[::-1][1:]

    caught, alarms = (from_each_up(each).astype(int) for each in (hits, ~hits))
    found, wrong = (pd.Series(from_each_up(each * weights)) for each in (hits, ~hits))
    columns = {
        "flagged": caught + alarms,
        "caught": caught,
        "false_alarms": alarms,
        "missed": hits.sum() - caught,
        "precision": found / (found + wrong),
        "recall": found / np.sum(hits * weights),
    }
    return pd.DataFrame(columns).set_axis(pd.Index(cuts, name="threshold"))


def weighted_rows(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that count in the scores. One whose target is a sentinel value does not."""
    return predictions[predictions["weight"] > 0] if "weight" in predictions else predictions


def wrong_rows(predictions: pd.DataFrame) -> pd.DataFrame:
    """Wrong classes, the surest first; or numbers outside their ranges, the largest miss first."""
    predictions = weighted_rows(predictions)
    if "correct" in predictions:
        wrong = predictions[~predictions["correct"]].drop(columns="correct")
        return wrong.sort_values("probability", ascending=False, kind="stable")
    wrong = predictions[~predictions["label"].between(predictions["lower"], predictions["upper"])]
    wrong = wrong.assign(error=wrong["prediction"] - wrong["label"])
    return wrong.sort_values("error", key=abs, ascending=False, kind="stable")
