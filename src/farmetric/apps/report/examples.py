"""Choose and explain a few scored rows: typical successes, and the most confident mistakes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.tables import Table, as_table
from farmetric.estimators.questions.records import predicting_record
from farmetric.predictor.capabilities import StoresTable
from farmetric.questions.explain.explanation import explain_rows
from farmetric.questions.explain.reasons import Breakdown, break_down
from farmetric.questions.training_rows import SAME_POINT_DISTANCE
from farmetric.scoring.decisions import weighted_rows
from farmetric.scoring.scored import Evaluation


@dataclass(frozen=True)
class Example:
    """An example is one scored row with its explanation.

    Attributes
    ----------
    row : namedtuple
        Its row of `Evaluation.predictions`.
    answer : namedtuple
        Its row of `Explanation.summary`. After `assess`, that comes from another fit than ``row``.
    breakdown : Breakdown
    neighbours : list of namedtuple
        Its first rows of `Explanation.neighbors`.
    """

    row: Any
    answer: Any
    breakdown: Breakdown
    neighbours: list[Any]


def choose_examples(
    model: Any,
    evaluation: Evaluation,
    are_training_rows: bool,
    threshold: float | None = None,
    *,
    max_reasons: int = 5,
    max_neighbours: int = 4,
) -> list[Example]:
    """Explain a few of the scored rows with the estimator ``model``.

    If they ``are_training_rows`` of that model, none is its own neighbour. With a ``threshold``,
    the positive class is predicted from that probability up.
    """
    record = predicting_record(model, "write_report")
    candidates = weighted_rows(evaluation.predictions)
    if record.target.has_classes:
        positions = _classification_examples(candidates, evaluation.positive)
    else:
        positions = _regression_examples(candidates)

    examples = []
    for position in positions:
        [row] = evaluation.predictions.loc[[position]].itertuples()
        table = as_table(evaluation.rows).take([position])
        excluded = None
        if are_training_rows and isinstance(record, StoresTable):
            excluded = _find_stored_row(record, table, row.label)
        explanation = explain_rows(
            record, table, evaluation.positive, model.n_jobs, model.effort, excluded
        ).data
        [answer] = explanation.summary.itertuples()
        if threshold is not None:
            positive = record.target.positive_class(evaluation.positive)
            [prediction] = explanation._predictions.columns(positive, threshold)["prediction"]
            answer = answer._replace(prediction=prediction)
        neighbours = list(explanation.neighbors.head(max_neighbours).itertuples())
        examples.append(Example(row, answer, break_down(explanation, 0, max_reasons), neighbours))
    return examples


def _regression_examples(predictions: pd.DataFrame) -> list[int]:
    """Return the positions of a low and a high estimate, each with its half's median error."""
    errors = (predictions["prediction"] - predictions["label"]).abs()
    is_high = predictions["prediction"] > predictions["prediction"].median()
    deviations = (errors - errors.groupby(is_high).transform("median")).abs()
    return list(deviations.groupby(is_high).idxmin())


def _classification_examples(predictions: pd.DataFrame, positive: Any, count: int = 2) -> list[int]:
    """Return the positions of ``count`` typical successes, and of as many confident mistakes."""
    right = predictions[predictions["correct"]]
    wrong = predictions[~predictions["correct"]]
    by_class = right.groupby("label", sort=False, observed=True)
    deviations = (right["probability"] - by_class["probability"].transform("median")).abs()
    successes = _first_of_distinct_classes(right, deviations, count)
    if positive is not None:
        is_positive = predictions["label"] == positive
        if is_positive.any():
            # A rare class is seldom predicted outright, so its clearest case is always shown.
            clearest = predictions["positive_probability"][is_positive].idxmax()
            successes = [clearest, *successes][:count]
    mistakes = _first_of_distinct_classes(wrong, -wrong["probability"], count)
    return list(dict.fromkeys([*successes, *mistakes]))


def _first_of_distinct_classes(rows: pd.DataFrame, sort_keys: pd.Series, count: int) -> list[int]:
    """Return the positions of the rows with the lowest keys, repeating a class only if need be."""
    rows = rows.loc[sort_keys.sort_values(kind="stable").index]
    repeats_last = rows["label"].duplicated().sort_values(kind="stable")
    return list(repeats_last.index[:count])


def _find_stored_row(record: StoresTable, table: Table, label: Any) -> Array | None:
    """Return in an array the position of a stored copy of the table's one row, or None."""
    target = record.target
    assert target is not None
    distances = np.linalg.norm(record.points - record.embed(table, quiet=True), axis=1)
    matches = np.flatnonzero((distances < SAME_POINT_DISTANCE) & (target.weights > 0))
    matches = matches[target.values_as_given(matches) == label]
    return matches[:1] if len(matches) else None
