"""A few scored rows with their reasons: typical successes, and the most confident mistakes."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from farmetric.analysis import Evaluation, explain
from farmetric.analysis.reasons import Reason, reasons
from farmetric.tables import as_table
from farmetric.wording import signed

_OF_EACH = 2
_COLUMNS = 5
_NEIGHBOURS = 4


@dataclass(frozen=True)
class Example:
    # A line of the evaluation's predictions.
    row: Any
    runner_up: Any
    decided_by: str
    reasons: list[Reason]
    figures: list[str]
    # Lines of the explanation's neighbours.
    neighbours: list[Any]
    n_voters: int


def choose_examples(evaluation: Evaluation) -> list[Example]:
    predictions = evaluation.predictions
    right, wrong = (predictions[predictions["correct"] == flag] for flag in (True, False))
    oddness = (right["probability"] - right["probability"].median()).abs()
    positions = [*_varied(right, oddness), *_varied(wrong, -wrong["probability"])]
    why = explain(evaluation.model, as_table(evaluation.rows).take(positions))
    examples = []
    for place, row in enumerate(predictions.loc[positions].itertuples()):
        found, voters = reasons(why, place, _COLUMNS), why.neighbors.loc[[place]]
        example = Example(
            row=row,
            runner_up=why.summary["runner_up"].iloc[place],
            decided_by=why.summary["decided_by"].iloc[place],
            reasons=found,
            figures=signed([reason.share for reason in found]),
            neighbours=list(voters.head(_NEIGHBOURS).itertuples()),
            n_voters=len(voters),
        )
        examples.append(example)
    return examples


def _varied(rows: pd.DataFrame, rank: pd.Series) -> list[int]:
    """The first rows by rank, of different classes as far as there are any."""
    rows = rows.loc[rank.sort_values(kind="stable").index]
    repeated = rows["label"].duplicated().sort_values(kind="stable")
    return list(repeated.index[:_OF_EACH])
