"""Explain the predictions of new rows, by their columns' contributions and their neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from farmetric._core.errors import InputError, Option, UsageError
from farmetric._core.wording import quote_list
from farmetric.data.files import read_table
from farmetric.predictor.capabilities import Predicts, StoresRows
from farmetric.questions.explain import explanation as explanation_limits
from farmetric.questions.explain.explanation import SLOW_SAMPLING_WARNING, Explanation, explain_rows
from farmetric.questions.output_formats import (
    explanation_frame,
    explanation_items,
    reasons_as_written,
)
from farmetric.storage.saved import SavedModel
from farmetric.workflows.answers.cluster import Answerer, write_folder
from farmetric.workflows.answers.frames import with_ids
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import open_with
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.new_rows import NewRows

if TYPE_CHECKING:
    from farmetric.distillation.student import Student


@dataclass(frozen=True, kw_only=True)
class ExplainJob(Job):
    """This job explains the rows of a file.

    Attributes
    ----------
    positive : str or None
        The class whose probability is explained.
    reasons : int or None
        If set, a table lists this many of a row's strongest reasons instead of its contributions.
    wording : str or None
        A file of two columns: a column's name, and the wording to show for it in the reasons.
    fast : bool
        Take the contributions from distilled trees, instead of sampling the model.
    """

    model: str
    file: NewRowsFile
    positive: str | None = None
    reasons: int | None = None
    wording: str | None = None
    fast: bool = False

    def run(self, listener: Listener) -> "Explanations":
        """Return the explanations, which are computed as they are read."""
        saved, _ = open_with(self.model, Predicts)
        rows = NewRows(saved, self.file, listener)
        if self.wording is not None and self.reasons is None:
            raise UsageError(
                Option("wording"), " is for the table of reasons. Add ", Option("reasons", "N"), "."
            )
        wording = _read_wording(self.wording, list(saved.kinds), listener) if self.wording else None
        return Explanations(_Explainer(self, saved, saved.n_jobs, wording, listener), rows)

    def run_on_cluster(self, scheduler: str, output: str, listener: Listener) -> int:
        """Let workers write the table into the folder ``output``, and count the rows."""
        explanations = self.run(listener)
        explainer = explanations.explainer
        if explainer.is_slow:
            raise UsageError(
                Option("scheduler"), " is for many rows, which need ", Option("fast"), ". Add that."
            )
        rows = explanations.rows
        return write_folder(explainer.saved, rows, explainer.for_workers, scheduler, output)


@dataclass(frozen=True, eq=False)
class Explanations:
    """The explanations of a file can be read once, in one of three layouts."""

    explainer: "_Explainer"
    rows: NewRows

    def frames(self) -> Iterator[pd.DataFrame]:
        """Yield the table of the reasons if the job asks for those, or else of contributions."""
        return self.explainer.frames(self.rows)

    def items(self) -> Iterator[dict[str, Any]]:
        """Yield a dictionary for each row, for JSON."""
        for batch, explanation in self.explainer.batches(self.rows):
            yield from explanation_items(explanation, batch[self.rows.carried])

    def whole(self) -> list[Explanation]:
        """Return the `Explanation` of each chunk. This suits a few rows."""
        chunks = self.explainer.chunks(self.rows)
        return [self.explainer.explain(chunk[self.rows.needed]) for chunk in chunks]


@dataclass
class _Explainer:
    """This explains any rows as the job specifies. It holds no file, so workers can share it."""

    job: ExplainJob
    saved: SavedModel
    n_jobs: int | None
    wording: dict[str, str] | None
    listener: Listener

    @property
    def is_slow(self) -> bool:
        """Tell whether the Shapley values are sampled from the full model."""
        return isinstance(self.saved.record, StoresRows) and not self.job.fast

    @cached_property
    def student(self) -> "Student | None":
        """Return the distilled trees, if the job is to be fast."""
        if not self.job.fast:
            return None
        from farmetric.estimators.questions.fast import student_of

        self.listener.on_status("Fitting surrogate trees")
        return student_of(self.saved.record, self.n_jobs, self.job.effort)

    def for_workers(self) -> Answerer:
        """Distil the trees here, once, and return a function that explains on one thread."""
        copy = _Explainer(self.job, self.saved, 1, self.wording, Listener())
        copy.student = self.student
        return copy.frames

    def explain(self, X: pd.DataFrame) -> Explanation:
        """Explain these rows, and issue any warnings about their cells."""
        job = self.job
        answer = explain_rows(
            self.saved.record, X, job.positive, self.n_jobs, job.effort, student=self.student
        )
        return answer.warn_and_unwrap()

    def chunks(self, rows: NewRows) -> Iterator[pd.DataFrame]:
        """Stream chunks that are small enough for their columns' and neighbours' cells."""
        n_neighbors = self.saved.require(Predicts).n_neighbors
        return rows.chosen(3 * len(rows.needed) + 6 * n_neighbors)

    def batches(self, rows: NewRows) -> Iterator[tuple[pd.DataFrame, Explanation]]:
        """Yield batches of rows with their explanation. Slow ones are small, to show progress."""
        n_explained = 0
        for chunk in self.chunks(rows):
            size = explanation_limits.MANY_ROWS if self.is_slow else len(chunk)
            if not n_explained and len(chunk) > size:
                self.listener.note(SLOW_SAMPLING_WARNING.format(Option("fast")))
            for start in range(0, len(chunk), size):
                if n_explained and self.is_slow:
                    self.listener.on_status(f"Explained {n_explained:,} rows")
                batch = chunk.iloc[start : start + size]
                n_explained += len(batch)
                yield batch, self.explain(batch[rows.needed])

    def frames(self, rows: NewRows) -> Iterator[pd.DataFrame]:
        """Yield each batch's table of reasons, or of contributions."""
        for batch, explanation in self.batches(rows):
            if self.job.reasons:
                reasons = explanation.reasons(self.job.reasons, self.wording)
                yield with_ids(batch, rows.carried, reasons_as_written(reasons))
            else:
                yield explanation_frame(explanation, batch[rows.carried])


def _read_wording(path: str, columns: list[str], listener: Listener) -> dict[str, str]:
    """Read the user's words for the model's columns."""
    frame = read_table(path, header=False, text=[1, -1]).dropna()
    if frame.shape[1] != 2:
        raise InputError(
            f"{path} should have two columns: a column's name, and the wording to show for it."
        )
    wording = dict(zip(frame.iloc[:, 0], frame.iloc[:, 1], strict=True))
    if not wording.keys() & set(columns):
        raise InputError(
            f"{path} names none of the model's columns, such as {quote_list(columns, 3)}."
        )
    # The first line can be a header.
    unknown = [name for name in frame.iloc[1:, 0] if name not in columns]
    if unknown:
        listener.note(f"The model has no column {quote_list(unknown)}, which {path} names.")
    return wording
