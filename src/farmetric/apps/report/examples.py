"""A few scored rows with their reasons: typical successes, and the most confident mistakes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.tables import Table, as_table
from farmetric.estimators.questions.records import predicting_record
from farmetric.predictor.model import Model
from farmetric.questions.explain.explanation import explain_rows
from farmetric.questions.explain.reasons import Breakdown, break_down
from farmetric.questions.training_rows import SAME_POINT_DISTANCE
from farmetric.scoring.decisions import weighted_rows
from farmetric.scoring.scored import Evaluation

_OF_EACH = 2
_COLUMNS = 5
_NEIGHBOURS = 4


@dataclass(frozen=True)
class Example:
    # A line of the evaluation's predictions, and one of the explanation's summary.
    row: Any
    answer: Any
    story: Breakdown
    # Lines of the explanation's neighbours.
    neighbours: list[Any]


def choose_examples(model: Any, evaluation: Evaluation, learned_from_them: bool) -> list[Example]:
    """Explained by ``model``. If it has ``learned_from_them``, no row is its own neighbour."""
    predictions, record, examples = (
        evaluation.predictions,
        predicting_record(model, "write_report"),
        [],
    )
    for position in _positions(weighted_rows(predictions), evaluation.positive):
        [row], table = (
            predictions.loc[[position]].itertuples(),
            as_table(evaluation.rows).take([position]),
        )
        is_stored = learned_from_them and isinstance(record, Model)
        own = _own_row(record, table, row.label) if is_stored else None
        why = explain_rows(record, table, evaluation.positive, model.n_jobs, model.effort, own).data
        [answer], neighbours = (
            why.summary.itertuples(),
            list(why.neighbors.head(_NEIGHBOURS).itertuples()),
        )
        examples.append(Example(row, answer, break_down(why, 0, _COLUMNS), neighbours))
    return examples


def _positions(predictions: pd.DataFrame, positive: Any) -> list[int]:
    if "correct" not in predictions:
        # A low and a high estimate, each with an ordinary miss.
        misses = (predictions["prediction"] - predictions["label"]).abs()
        is_high = predictions["prediction"] > predictions["prediction"].median()
        oddness = (misses - misses.groupby(is_high).transform("median")).abs()
        return list(oddness.groupby(is_high).idxmin())
    right, wrong = (predictions[predictions["correct"] == flag] for flag in (True, False))
    typical = right.groupby("label", sort=False, observed=True)["probability"].transform("median")
    found = _varied(right, (right["probability"] - typical).abs())
    if positive is not None and (cases := predictions["label"] == positive).any():
        # A rare class is seldom predicted outright, so its clearest case is shown in any event.
        found = [predictions["positive_probability"][cases].idxmax(), *found][:_OF_EACH]
    return list(dict.fromkeys([*found, *_varied(wrong, -wrong["probability"])]))


def _varied(rows: pd.DataFrame, rank: pd.Series) -> list[int]:
    """The first rows by rank, of different classes as far as there are any."""
    rows = rows.loc[rank.sort_values(kind="stable").index]
    repeated = rows["label"].duplicated().sort_values(kind="stable")
    return list(repeated.index[:_OF_EACH])


def _own_row(model: Any, table: Table, label: Any) -> Array | None:
    distances = np.linalg.norm(model.points - model.embed(table, quiet=True), axis=1)
    equal = np.flatnonzero((distances < SAME_POINT_DISTANCE) & (model.target.weights > 0))
    equal = equal[model.target.shown(equal) == label]
    return equal[:1] if len(equal) else None
