"""Arrange the summaries of a model and of its scores for the report's templates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from farmetric.data.tables import as_table
from farmetric.estimators.questions.records import predicting_record
from farmetric.predictor.model import Model
from farmetric.questions.training_rows import seen_share
from farmetric.scoring.decisions import weighted_rows
from farmetric.scoring.measures import LINEAR, MAJORITY, MEAN
from farmetric.scoring.scored import Evaluation
from farmetric.storage.facts import get_facts
from farmetric.workflows.summaries.columns import ColumnStatus, ColumnSummary, tied_leaders
from farmetric.workflows.summaries.model import ModelSummary
from farmetric.workflows.summaries.scores import ScoreSummary


@dataclass(frozen=True)
class ColumnGroups:
    """The report groups the columns. Kept ones come by importance, others in the table's order."""

    kept: list[ColumnSummary]
    dropped: list[ColumnSummary]
    left_out: list[ColumnSummary]
    # The usable columns whose notes say more than their kind.
    remarks: list[ColumnSummary]
    # The names of the first columns, if none of them clearly leads.
    tied: list[str]
    # The columns whose directions are shown.
    drivers: list[ColumnSummary]


@dataclass(frozen=True)
class Findings:
    """The findings are the scores, with what the report needs to judge them."""

    scores: ScoreSummary
    # The name of the trivial baseline, and whether the model clearly beats it.
    guess: str
    beats_guessing: bool
    # The share of the scored rows that look like training rows; 0 if they were held out.
    seen: float
    # Where these scores lack the simpler models: those that `farmetric fit` stored, if any.
    at_fit: ScoreSummary | None
    # For a number, the lines of the predictions that are furthest off.
    misses: list[Any]


def group_columns(
    summary: ModelSummary, *, max_drivers: int = 6, min_importance: float = 0.02
) -> ColumnGroups:
    """Group the columns. If no driver has ``min_importance``, the first two are shown."""
    kept = summary.kept_columns()
    usable = [column for column in summary.columns if not column.is_left_out]
    leading = summary.drivers[:max_drivers]
    notable = [column for column in leading if column.importance >= min_importance]
    return ColumnGroups(
        kept=kept,
        dropped=[column for column in usable if column.status is ColumnStatus.NOT_SELECTED],
        left_out=[column for column in summary.columns if column.is_left_out],
        remarks=[column for column in usable if column.has_remark],
        tied=tied_leaders(kept),
        drivers=notable or leading[:2],
    )


def summarise_scores(evaluation: Evaluation, *, max_misses: int = 8) -> Findings:
    """Return the findings of an evaluation."""
    predictions = evaluation.predictions
    is_regression = evaluation.confusion is None
    guess = MEAN if is_regression else MAJORITY
    misses = []
    if is_regression:
        scored = weighted_rows(predictions)
        order = np.argsort(-np.abs(scored["prediction"] - scored["label"]), kind="stable")
        misses = list(scored.iloc[order[:max_misses]].itertuples())

    seen = 0.0
    at_fit = None
    # Only `assess` fits a linear baseline, and its rows are held out.
    if LINEAR not in evaluation.beats:
        at_fit = ScoreSummary.from_dict(get_facts(evaluation.model).get("held_out"))
        record = predicting_record(evaluation.model, "write_report")
        if isinstance(record, Model):
            seen = seen_share(record, as_table(evaluation.rows), predictions["label"])
    return Findings(
        scores=ScoreSummary.from_evaluation(evaluation),
        guess=guess,
        beats_guessing=evaluation.beats[guess],
        seen=seen,
        at_fit=at_fit,
        misses=misses,
    )
