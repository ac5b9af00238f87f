"""What the report says of the columns and of the scores."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from farmetric.data.tables import as_table
from farmetric.estimators.questions.records import fitted_columns, fitted_record
from farmetric.predictor.columns.directions import Direction
from farmetric.predictor.model import Model
from farmetric.questions.training_rows import seen_share
from farmetric.scoring.decisions import weighted_rows
from farmetric.scoring.measures import LINEAR, MAJORITY, MEAN
from farmetric.scoring.scored import Evaluation
from farmetric.storage.facts import get_facts
from farmetric.workflows.summaries.drivers import importance_meaning, shown_directions, tied_leaders
from farmetric.workflows.summaries.verdicts import Scores, scores_of

_MOST_DRIVERS, _NOTABLE = 6, 0.02
_MOST_MISSES = 8


@dataclass(frozen=True)
class ColumnLines:
    """Lines of ``columns_``. The kept ones come by importance, the others in the table's order."""

    count: int
    kept: list[Any]
    dropped: list[Any]
    left_out: list[Any]
    # Usable columns with more to say than their kind.
    remarks: list[Any]
    warnings: list[str]
    meaning: str
    # The first columns, if none of them clearly leads.
    tied: list[str]
    drivers: list[tuple[Any, Direction]]


@dataclass(frozen=True)
class Findings:
    scores: Scores
    # The name of the trivial guess, and whether the model clearly beats it.
    guess: str
    beats_guessing: bool
    # The share of the scored rows that look like training rows; 0 if they were held out.
    seen: float
    # Where these scores lack the simpler models: those that `farmetric fit` stored, if any.
    at_fit: Scores | None
    # For a number, the lines of the predictions that are furthest off.
    misses: list[Any]


def summarise_columns(model: Any, positive: Any) -> ColumnLines:
    lines = list(model.columns_.reset_index().itertuples(index=False))
    usable = [line for line in lines if not line.note.startswith("left out")]
    drivers = [(lines[each.column], each) for each in shown_directions(model, positive)]
    kept = sorted((line for line in lines if line.kept), key=lambda line: -line.importance)
    return ColumnLines(
        count=sum(line.kind != "id" for line in lines),
        kept=kept,
        tied=tied_leaders(
            [(line.column, line.importance, getattr(line, "uncertainty", None)) for line in kept]
        ),
        dropped=[line for line in usable if not line.kept],
        left_out=[line for line in lines if line.note.startswith("left out")],
        remarks=[
            line
            for line in usable
            if not re.fullmatch(
                rf"{line.kind}|[\d,]+ categories|free text|vectors of [\d,]+ numbers", line.note
            )
        ],
        warnings=fitted_columns(model).score_warnings,
        meaning=importance_meaning(model),
        drivers=[pair for pair in drivers[:_MOST_DRIVERS] if pair[0].importance >= _NOTABLE]
        or drivers[:2],
    )


def summarise_scores(evaluation: Evaluation) -> Findings:
    predictions, model, misses = evaluation.predictions, evaluation.model, []
    guess, is_held_out = (
        MEAN if evaluation.confusion is None else MAJORITY,
        LINEAR in evaluation.beats,
    )
    record, stored = fitted_record(model, "write_report"), get_facts(model).get("held_out")
    if evaluation.confusion is None:
        scored = weighted_rows(predictions)
        order = np.argsort(-np.abs(scored["prediction"] - scored["label"]), kind="stable")
        misses = list(scored.iloc[order[:_MOST_MISSES]].itertuples())
    return Findings(
        scores=scores_of(evaluation),
        guess=guess,
        beats_guessing=evaluation.beats[guess],
        seen=0
        if is_held_out or not isinstance(record, Model)
        else seen_share(record, as_table(evaluation.rows), predictions["label"]),
        at_fit=None if is_held_out else stored,
        misses=misses,
    )
