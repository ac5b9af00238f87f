"""Cluster a model's stored rows into segments, and assign rows to them."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from farmetric._core.errors import Option, UsageError
from farmetric.estimators.questions.segments import segments_of
from farmetric.workflows.answers.frames import with_ids
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import numbered_from_1, open_model, searchable
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.new_rows import NewRows


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The ``summary`` has a line a segment, numbered from 1, and the lazy ``assignments`` a row."""

    summary: pd.DataFrame
    assignments: Iterator[pd.DataFrame]
    target: str | None


@dataclass(frozen=True, kw_only=True)
class SegmentsJob(Job):
    """This job finds the segments, and assigns the file's rows, or without a table the stored."""

    model: str
    file: NewRowsFile
    n_segments: int | None = None

    def __post_init__(self) -> None:
        if self.file.table is None and (self.file.id or self.file.carry):
            raise UsageError(
                Option("id"), " and ", Option("carry"), " name columns of TABLE, and there is none."
            )

    def run(self, listener: Listener) -> Segmentation:
        """Find the segments."""
        saved = open_model(self.model)
        record = numbered_from_1(searchable(saved))
        segments = segments_of(record, self.n_segments)
        summary = segments.summary.rename(lambda position: position + 1).reset_index()
        rules = summary[["segment", "rule"]]

        def assignments() -> Iterator[pd.DataFrame]:
            if self.file.table is None:
                stored = pd.DataFrame(index=record.row_store.row_ids)
                yield with_ids(stored, [], rules.iloc[segments.labels])
                return
            rows = NewRows(saved, self.file, listener)
            for chunk in rows.chunks():
                labels = segments.assign(chunk[rows.needed])
                yield with_ids(chunk, rows.carried, rules.iloc[labels])

        return Segmentation(summary, assignments(), saved.facts.get("target"))
