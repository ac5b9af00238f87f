"""Predict the class or the number of new rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd

from farmetric._core.errors import Message, Option, UsageError
from farmetric._core.notes import warn
from farmetric._core.wording import format_class, quote_list
from farmetric.data.tables import as_table
from farmetric.predictor.capabilities import Predicts, StoresRows
from farmetric.predictor.model import Model
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Target
from farmetric.questions.imputation import predict_with_imputation
from farmetric.questions.predictions import predict
from farmetric.search.plain import quickest_pool
from farmetric.storage.saved import SavedModel
from farmetric.workflows.answers.cluster import write_folder
from farmetric.workflows.answers.frames import with_ids
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import open_with
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.new_rows import NewRows
from farmetric.workflows.reading.typed_row import require_table_or_query, table_or_query


@dataclass(frozen=True, kw_only=True)
class PredictJob(Job):
    """This job predicts the rows of a file, or one typed row.

    Attributes
    ----------
    positive : str or None
        The positive class, if not that of the fit.
    threshold : float or None
        The probability from which the positive class is predicted.
    top : int or None
        Keep only this many rows: the likeliest to be positive, or those with the highest estimates.
    coverage : float or None
        The coverage of a number's prediction interval.
    novelty : bool
        Add the columns that mark rows unlike the training rows.
    """

    model: str
    file: NewRowsFile
    positive: str | None = None
    threshold: float | None = None
    top: int | None = None
    coverage: float | None = None
    novelty: bool = False

    def run(self, listener: Listener) -> Iterable[pd.DataFrame]:
        """Return the predictions in chunks, each row with its id and carried columns."""
        saved, rows, positive = self._open(listener)
        record = saved.require(Predicts)
        frames = self._predictions(record, positive, saved.n_jobs, rows)
        if self.top is None:
            return frames
        return [_highest(frames, record.target.ranking_column(positive), self.top)]

    def run_on_cluster(self, scheduler: str, output: str, listener: Listener) -> int:
        """Let workers write the predictions into the folder ``output``, and count the rows."""
        if self.file.table is None:
            raise UsageError(
                "Missing TABLE. With ", Option("scheduler"), " it is a Parquet file or folder."
            )
        saved, rows, positive = self._open(listener)
        answer = partial(self._predictions, saved.require(Predicts), positive, 1)
        return write_folder(saved, rows, lambda: answer, scheduler, output)

    def _open(self, listener: Listener) -> tuple[SavedModel, NewRows, int | None]:
        """Return the model, the unread rows and the positive class's position."""
        require_table_or_query(self.file)
        saved, record = open_with(self.model, Predicts)
        rows = table_or_query(saved, self.file, listener)
        rows.tally.is_novelty_shown = self.novelty
        positive = self._positive_class(record.target, rows)
        if self.novelty:
            saved.require(StoresRows, str(Option("novelty")))
        return saved, rows, positive

    def _positive_class(self, target: Target, rows: NewRows) -> int | None:
        """Return the positive class's position, having checked that the options suit the task."""
        if not target.has_classes:
            if self.threshold is not None or self.positive is not None:
                raise UsageError(
                    Option("threshold"),
                    " and ",
                    Option("positive"),
                    " are for classification, and this model is a regressor.",
                )
            return None
        if self.coverage is not None:
            raise UsageError(
                Option("coverage"), " is for regression, and this model is a classifier."
            )
        positive = target.positive_class(self.positive)
        if self.threshold or self.top:
            if positive is None:
                raise UsageError(
                    "Among several classes, ",
                    Option("threshold"),
                    " and ",
                    Option("top"),
                    " need ",
                    Option("positive", "LABEL"),
                    ".",
                )
            name = format_class(rows.facts.target, target.class_labels[positive])
            rows.listener.note(
                Message(
                    f"The positive class is {name}. For another class, set ",
                    Option("positive"),
                    ".",
                )
            )
        return positive

    def _predictions(
        self, record: Predicts, positive: int | None, n_jobs: int | None, rows: NewRows
    ) -> Iterator[pd.DataFrame]:
        """Yield each chunk's predictions, and add its unfamiliar rows to the tally."""
        coverage = self.coverage or COVERAGE
        for chunk in rows.chunks(record.target.n_outputs + 1):
            X = chunk[rows.needed]
            with quickest_pool(len(chunk), record.cost, n_jobs) as pool:
                if rows.absent:
                    assert isinstance(record, Model)
                    warn(
                        f"The query lacks {quote_list(rows.absent, 10)}, so the prediction is "
                        "averaged over their values in its nearest training rows."
                    )
                    answer = predict_with_imputation(record, as_table(X), pool, coverage)
                else:
                    answer = predict(record, X, pool, coverage, novelty=True)
            predictions = answer.warn_and_unwrap()
            frame = predictions.frame(positive, self.threshold)
            rows.tally.add_unfamiliar(chunk.index, predictions)
            if self.novelty:
                frame = frame.assign(**predictions.novelty_columns())
                # Otherwise a chunk without such a row would give the column no type.
                frame = frame.astype({"unfamiliar_column": "string"})
            yield with_ids(chunk, rows.carried, frame)


def _highest(frames: Iterable[pd.DataFrame], column: str, count: int) -> pd.DataFrame:
    """Return the top rows by a column, holding only them and one chunk. Ties keep their order."""
    best = None
    for frame in frames:
        best = pd.concat([best, frame]).sort_values(column, ascending=False, kind="stable")[:count]
    return best
