"""Cluster a model's stored rows into segments, and assign rows to them."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from farmetric._core.errors import Option, UsageError
from farmetric.estimators.questions.segments import segments_of
from farmetric.predictor.capabilities import StoresRows
from farmetric.workflows.answers.frames import with_ids
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import numbered_from_1, open_model
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.new_rows import NewRows


@dataclass(frozen=True, eq=False)
class Segmentation:
    """This has a ``summary`` of the segments, numbered from 1, and the lazy ``assignments``."""

    summary: pd.DataFrame
    assignments: Iterator[pd.DataFrame]
    target: str | None


@dataclass(frozen=True, kw_only=True)
class SegmentsJob(Job):
    """This job finds the segments. It assigns the table's rows to them, or else the stored rows."""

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
        record = numbered_from_1(saved.require(StoresRows))
        segments = segments_of(record, self.n_segments)
        summary = segments.summary.rename(lambda position: position + 1).reset_index()
        rules = summary[["segment", "rule"]]

        def assignments() -> Iterator[pd.DataFrame]:
            if self.file.table is None:
                assert record.row_store is not None
                stored = pd.DataFrame(index=record.row_store.row_ids)
                yield with_ids(stored, [], rules.iloc[segments.labels])
                return
            rows = NewRows(saved, self.file, listener)
            for chunk in rows.chunks():
                labels = segments.assign(chunk[rows.needed])
                yield with_ids(chunk, rows.carried, rules.iloc[labels])

        return Segmentation(summary, assignments(), saved.facts.get("target"))
