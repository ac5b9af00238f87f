"""Score a saved model on a labelled file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from farmetric._core.errors import InputError, Option, UsageError
from farmetric._core.notes import warn
from farmetric.data.files.limits import check_size
from farmetric.data.row_numbers import DEFAULT_ID_NAME
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import native_kind
from farmetric.data.tables.notation import apply_notations, find_notations
from farmetric.embeddings.model import Adapter
from farmetric.numerics.threads import threads
from farmetric.predictor.capabilities import Predicts, StoresTable
from farmetric.questions.output_formats import append_columns, iter_row_dicts
from farmetric.questions.training_rows import seen_share
from farmetric.scoring.decisions import wrong_rows
from farmetric.scoring.evaluation import evaluate
from farmetric.scoring.scored import Evaluation
from farmetric.scoring.search import SearchEvaluation, evaluate_search
from farmetric.storage.facts import Facts
from farmetric.storage.saved import SavedModel
from farmetric.table_metric.model import TableMetric
from farmetric.workflows.job import Job, Listener, refuse_beside
from farmetric.workflows.models import load_estimator, with_numbered_rows
from farmetric.workflows.reading.comparisons import judged_ids, read_judgements
from farmetric.workflows.reading.embeddings import read_queries
from farmetric.workflows.reading.files import NewRowsFile, source_name
from farmetric.workflows.reading.labels import labelled_rows
from farmetric.workflows.reading.new_rows import NewRows
from farmetric.workflows.summaries.metric import NewRowsScore, score_rows
from farmetric.workflows.summaries.scores import ScoreSummary

if TYPE_CHECKING:
    from farmetric.estimators.metric import FARMMetric


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    """This holds an evaluation, its file's ``target`` and ``id`` columns, and notes on the file."""

    evaluation: Evaluation
    target: str | None
    id: str | None
    notes: list[str]

    def summary(self) -> ScoreSummary:
        """Return the scores."""
        return ScoreSummary.from_evaluation(self.evaluation)

    def mistakes(self) -> pd.DataFrame:
        """Return the misclassified rows, or those outside their range, with their cells."""
        wrong = wrong_rows(self.evaluation.predictions)
        cells = self.evaluation.rows.iloc[wrong.index].drop(columns=self.id, errors="ignore")
        return append_columns(wrong, cells)

    def to_dict(self) -> dict[str, Any]:
        """Return the scores with any confusion matrix, subgroups and cut-offs, for JSON."""
        result = self.summary().to_dict()
        confusion = self.evaluation.confusion
        if confusion is not None:
            result["confusion"] = {
                "labels": confusion.index.tolist(),
                "predictions": confusion.columns.tolist(),
                "counts": confusion.to_numpy(),
            }
        subgroups = self.evaluation.subgroups
        if subgroups is not None:
            result["by"] = subgroups.index.name
            result["subgroups"] = list(iter_row_dicts(subgroups.reset_index(names="subgroup")))
        if self.evaluation.cutoffs is not None:
            result["cutoffs"] = list(iter_row_dicts(self.evaluation.cutoffs.reset_index()))
        return result


@dataclass(frozen=True, kw_only=True)
class EvaluationJob(Job):
    """This job scores a predictor, for the ``positive`` class if one is given."""

    saved: SavedModel
    file: NewRowsFile
    positive: str | None = None

    def run(self, listener: Listener) -> EvaluationResult:
        """Predict the labelled rows, and score the predictions."""
        saved = with_numbered_rows(self.saved)
        record = saved.require(Predicts)
        model = self.with_effort(load_estimator(saved))
        rows = NewRows(saved, self.file, listener, labelled=True)
        X, y = _read_labelled(rows)
        weights = rows.pop_weights(X, "weights the scores")
        by = None if rows.by is None else _subgroups(X, y, weights, rows)
        evaluation = evaluate(model, X, y, positive=self.positive, sample_weight=weights, by=by)
        if isinstance(record, StoresTable):
            share = seen_share(record, as_table(X), evaluation.predictions["label"])
            if share:
                warn(
                    f"About {share:.0%} of these look like the training rows, each of which is "
                    "its own nearest neighbour (leakage), so the scores are optimistic. Use other "
                    "rows, or the hold-out score that `farmetric fit` gives.",
                    UserWarning,
                )
        return EvaluationResult(evaluation, rows.target, rows.id, rows.notes)


@dataclass(frozen=True, eq=False)
class MetricEvaluationResult:
    """This holds a metric's ``score`` on a file, if any, and the names for its report."""

    model: "FARMMetric"
    score: NewRowsScore | None
    target: str | None
    source: str | None
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class MetricEvaluationJob(Job):
    """This job scores a `FARMMetric` by the nearest stored rows, if it is given a table."""

    saved: SavedModel
    file: NewRowsFile

    def run(self, listener: Listener) -> MetricEvaluationResult:
        """Score the table. Without one, the result names the training file."""
        model = self.with_effort(load_estimator(self.saved))
        record = self.saved.require(TableMetric)
        if self.file.table is not None and record.target is not None:
            rows = NewRows(self.saved, self.file, listener, labelled=True)
            score = score_rows(record, *_read_labelled(rows))
            source = source_name(str(self.file.table))
            return MetricEvaluationResult(model, score, rows.target, source, rows.notes)
        if self.file.table is not None:
            listener.note(
                "A metric from comparisons has no labels to score the table by, so it is not read."
            )
        facts = Facts.from_dict(self.saved.facts)
        return MetricEvaluationResult(model, None, facts.target, facts.source, [])


@dataclass(frozen=True, kw_only=True)
class SearchEvaluationJob(Job):
    """This job scores an adapter on a file of queries, whose judgements are in ``pairs``."""

    saved: SavedModel
    file: NewRowsFile
    pairs: str | None = None
    positive: str | None = None

    def __post_init__(self) -> None:
        if self.pairs is None:
            raise UsageError(
                "An adapter is scored by queries in TABLE. Give ",
                Option("pairs", "FILE"),
                " too, which says which stored rows are relevant to each.",
            )
        refuse_beside("pairs", target=self.file.target, by=self.file.by, positive=self.positive)

    def run(self, listener: Listener) -> SearchEvaluation:
        """Search the stored rows for each query, and score the results."""
        assert self.pairs is not None
        adapter = with_numbered_rows(self.saved).record
        if not isinstance(adapter, Adapter):
            raise UsageError(Option("pairs"), " is for an adapter. Leave it out.")
        if adapter.row_store is None:
            raise InputError("This adapter stores no rows to search among. Run `farmetric add`.")
        judged_queries, _ = judged_ids(self.pairs)
        file = self.file
        queries = read_queries(str(file.table), file.reading, listener, file.id, judged_queries)
        stored_ids = adapter.row_store.row_ids
        if stored_ids.name == DEFAULT_ID_NAME:
            stored_ids = stored_ids.rename(None)
        judgements = read_judgements(self.pairs, queries.index, stored_ids)
        listener.note(judgements.note)
        with threads(self.saved.n_jobs) as pool:
            return evaluate_search(adapter, queries, judgements.as_judgements(), pool)


def _read_labelled(rows: NewRows) -> tuple[pd.DataFrame, pd.Series]:
    """Read all the labelled rows into X and y, within the limit on a whole table's size."""
    frames = []
    for frame in rows.chunks():
        frames.append(frame)
        check_size(frame.shape[1], sum(map(len, frames)))
    notes: list[str] = []
    X, y = labelled_rows(pd.concat(frames), str(rows.target), notes)
    rows.listener.note(*notes)
    rows.notes += notes
    return X, y


def _subgroups(
    X: pd.DataFrame, y: pd.Series, weights: pd.Series | None, rows: NewRows
) -> pd.Series:
    """Return the column that defines the subgroups."""
    if rows.by == rows.target:
        return y
    if weights is not None and rows.by == weights.name:
        return weights
    column = X[rows.by]
    if native_kind(column.dtype):
        return column
    # A column that the model does not know was read as text, and may be numbers or dates.
    table = as_table(column.to_frame().reset_index(drop=True))
    notations = find_notations(table, [0], {}).notations
    return apply_notations(table, dict(enumerate(notations))).column(0)
