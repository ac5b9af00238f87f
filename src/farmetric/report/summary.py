"""What the report says of the columns and of the scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from farmetric.analysis import Evaluation
from farmetric.analysis.evaluation import FARM, MAJORITY, PLAIN
from farmetric.analysis.seen import seen_share
from farmetric.estimators.classifier import FARMClassifier
from farmetric.storage import get_facts
from farmetric.tables.schema import USED_KINDS


@dataclass(frozen=True)
class Columns:
    """Lines of ``columns_``. The kept ones come by importance, the others in the table's order."""

    count: int
    kept: list[Any]
    dropped: list[Any]
    left_out: list[Any]
    # Usable columns with more to say than their kind.
    remarks: list[Any]
    leaks: list[str]


@dataclass(frozen=True)
class Scores:
    n_rows: int
    n_correct: int
    # Each has an accuracy and a balanced accuracy.
    model: pd.Series
    plain: pd.Series | None
    majority: pd.Series
    commonest: Any
    # The 95% interval of the accuracy.
    low: float
    high: float
    # The score on which the model clearly beats guessing, if there is one.
    beats_guessing_on: str | None
    plain_is_as_good: bool | None
    compared_on: str | None
    # The share of the scored rows that look like training rows; 0 if they were held out.
    seen: float
    # Where these scores lack plain k-NN: those that `farmetric fit` stored with the model, if any.
    at_fit: dict[str, Any] | None


def summarise_columns(model: FARMClassifier) -> Columns:
    lines = list(model.columns_.reset_index().itertuples(index=False))
    usable = [line for line in lines if line.kind in USED_KINDS]
    return Columns(
        count=len(lines),
        kept=sorted((line for line in lines if line.kept), key=lambda line: -line.importance),
        dropped=[line for line in usable if not line.kept],
        left_out=[line for line in lines if line.kind not in USED_KINDS],
        remarks=[line for line in usable if line.note != line.kind],
        leaks=[lines[position].column for position in model._schema.leaks],
    )


def summarise_scores(evaluation: Evaluation) -> Scores:
    scores, predictions, model = evaluation.scores, evaluation.predictions, evaluation.model
    n_correct, majority = int(predictions["correct"].sum()), scores.loc[MAJORITY]
    low, high = binomtest(n_correct, len(predictions)).proportion_ci(method="wilson")
    floors = {"accuracy": low, "balanced_accuracy": _balanced_floor(predictions)}
    return Scores(
        n_rows=len(predictions),
        n_correct=n_correct,
        model=scores.loc[FARM],
        plain=scores.loc[PLAIN] if PLAIN in scores.index else None,
        majority=majority,
        commonest=model.classes_[np.bincount(model._codes).argmax()],
        low=low,
        high=high,
        beats_guessing_on=next((name for name in floors if floors[name] > majority[name]), None),
        plain_is_as_good=evaluation.plain_is_as_good,
        compared_on=evaluation.compared_on,
        seen=0 if PLAIN in scores.index else seen_share(evaluation),
        at_fit=None if PLAIN in scores.index else get_facts(model).get("held_out"),
    )


def _balanced_floor(predictions: pd.DataFrame) -> float:
    """The low end of a 95% interval of the balanced accuracy."""
    by_class = predictions.groupby("label", sort=False, observed=True)["correct"]
    # A hit and a miss added to each class keep a small, perfect one from seeming certain.
    sizes = by_class.size() + 2
    rates = (by_class.sum() + 1) / sizes
    error = np.sqrt((rates * (1 - rates) / sizes).sum()) / len(sizes)
    return float(by_class.mean().mean() - 1.96 * error)
