"""Arrange the summaries of a model and of its scores for the report's templates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from farmetric.data.tables import as_table
from farmetric.estimators.questions.records import predicting_record
from farmetric.predictor.capabilities import StoresTable
from farmetric.predictor.targets.scores import LINEAR, MAJORITY, MEAN
from farmetric.questions.training_rows import seen_share
from farmetric.scoring.decisions import weighted_rows
from farmetric.scoring.scored import Evaluation
from farmetric.storage.facts import get_facts
from farmetric.workflows.summaries.columns import ColumnStatus, ColumnSummary, tied_leaders
from farmetric.workflows.summaries.model import ModelSummary
from farmetric.workflows.summaries.scores import ScoreSummary


@dataclass(frozen=True)
class ColumnGroups:
    """The report shows a model's columns in these groups.

    Attributes
    ----------
    kept : list of ColumnSummary
        The columns that the model uses, the most important first.
    dropped, left_out : list of ColumnSummary
        Those that were not selected, and those that could not be used, in the table's order.
    remarks : list of ColumnSummary
        The usable columns whose notes say more than their kind.
    tied : list of str
        The names of the first columns, if none of them clearly leads.
    drivers : list of ColumnSummary
        The columns whose directions are shown.
    """

    kept: list[ColumnSummary]
    dropped: list[ColumnSummary]
    left_out: list[ColumnSummary]
    remarks: list[ColumnSummary]
    tied: list[str]
    drivers: list[ColumnSummary]


@dataclass(frozen=True)
class Findings:
    """The findings are the scores, with what the report needs to judge them.

    Attributes
    ----------
    scores : ScoreSummary
    trivial_baseline : str
        The name of the method that always guesses the mean, or the majority class.
    beats_guessing : bool
        Whether the model clearly beats that baseline.
    training_share : float
        The share of the scored rows that look like training rows. It is 0 if they were held out.
    fit_scores : ScoreSummary or None
        If ``scores`` lacks the linear baseline, any scores that `farmetric fit` stored.
    misses : list of namedtuple
        For a number, the rows of the predictions with the largest errors.
    other_rows : str or None
        If the pictures and the mistakes are of other rows than the scores, a description of those.
    threshold : float or None
        The probability from which the positive class is predicted, if the user has chosen one.
    """

    scores: ScoreSummary
    trivial_baseline: str
    beats_guessing: bool
    training_share: float
    fit_scores: ScoreSummary | None
    misses: list[Any]
    other_rows: str | None = None
    threshold: float | None = None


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
        remarks=[column for column in usable if not column.note.restates_kind],
        tied=tied_leaders(kept),
        drivers=notable or leading[:2],
    )


def summarise_scores(evaluation: Evaluation) -> Findings:
    """Return the findings of an evaluation."""
    predictions = evaluation.predictions
    trivial_baseline = _trivial_baseline(evaluation)
    training_share = 0.0
    fit_scores = None
    # Only `assess` fits a linear baseline, and its rows are held out.
    if LINEAR not in evaluation.beats:
        fit_scores = ScoreSummary.from_dict(get_facts(evaluation.model).get("held_out"))
        record = predicting_record(evaluation.model, "write_report")
        if isinstance(record, StoresTable):
            training_share = seen_share(record, as_table(evaluation.rows), predictions["label"])
    return Findings(
        scores=ScoreSummary.from_evaluation(evaluation),
        trivial_baseline=trivial_baseline,
        beats_guessing=evaluation.beats[trivial_baseline],
        training_share=training_share,
        fit_scores=fit_scores,
        misses=_largest_misses(evaluation),
    )


def summarise_stored_scores(
    scores: ScoreSummary, out_of_fold: Evaluation, description: str, threshold: float | None
) -> Findings:
    """Return the findings of a test whose rows are gone, with out-of-fold rows in their place."""
    trivial_baseline = _trivial_baseline(out_of_fold)
    return Findings(
        scores=scores,
        trivial_baseline=trivial_baseline,
        beats_guessing=scores.beats.get(trivial_baseline, True),
        training_share=0.0,
        fit_scores=None,
        misses=_largest_misses(out_of_fold),
        other_rows=description,
        threshold=threshold,
    )


def _trivial_baseline(evaluation: Evaluation) -> str:
    return MEAN if evaluation.confusion is None else MAJORITY


def _largest_misses(evaluation: Evaluation, count: int = 8) -> list[Any]:
    """Return the rows with the largest errors of a number, or none for classes."""
    if evaluation.confusion is not None:
        return []
    scored = weighted_rows(evaluation.predictions)
    order = np.argsort(-np.abs(scored["prediction"] - scored["label"]), kind="stable")
    return list(scored.iloc[order[:count]].itertuples())
