"""An open model, and all that is worked out once for it."""

import re
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.effort import HasEffort
from farmetric._core.errors import InputError
from farmetric._core.wording import format_class, format_count
from farmetric.apps.explorer.layout import MapLayout
from farmetric.data.tables.cells import format_cell
from farmetric.data.tables.inference import MIN_SENTENCE_WORDS
from farmetric.embeddings.model import Adapter
from farmetric.numerics.threads import threads
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes
from farmetric.questions.out_of_fold import HeldOutPredictions, predict_held_out
from farmetric.questions.predictions import Predictions
from farmetric.questions.segments.conditions import (
    Conditions,
    conditions_of,
    ranked_names,
    readable_columns,
)
from farmetric.questions.segments.groups import has_numbers
from farmetric.questions.similar.filters import as_phrase
from farmetric.storage.saved import SavedModel
from farmetric.table_metric.model import TableMetric
from farmetric.workflows.summaries.model import ModelSummary, summarise_saved

if TYPE_CHECKING:
    from farmetric.estimators.questions.segments import Segments

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class UploadedRows:
    """New rows, indexed by their ids. Only a classifier or regressor has ``predictions``."""

    name: str
    cells: pd.DataFrame
    # Those columns that a person can read.
    shown: pd.DataFrame
    points: Array
    predictions: Predictions | None
    is_unfamiliar: Array
    notes: list[str]


class Workspace(HasEffort):
    """The ``stamp`` tells a page whether this is still the model that it shows."""

    def __init__(
        self, saved: SavedModel, stamp: str, report: Path | None, notes: list[str]
    ) -> None:
        record = saved.record
        if not isinstance(record, Model | TableMetric | Adapter) or record.row_store is None:
            raise InputError(
                f"{Path(saved.path).name} holds a {saved.name} with no rows, so there is nothing "
                "to explore. Open the full model, or the table."
            )
        if record.ids is None:
            record = record.with_row_numbers(np.arange(1, len(record.row_store.points) + 1))
        assert record.row_store is not None
        self.record: Model | TableMetric | Adapter = record
        self.saved, self.row_store, self.ids = saved, record.row_store, record.row_store.row_ids
        self.stamp, self.report, self.notes = stamp, report, notes
        self.target: str | None = saved.facts.get("target")
        self.batch: UploadedRows | None = None
        self.drawn: dict[str, Array] = {}
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """A second request for the same thing waits for the first."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = work()
        result: Result = self._results[key]
        return result

    @property
    def model(self) -> Model:
        if not isinstance(self.record, Model):
            raise InputError("This model measures distances, and predicts nothing.")
        return self.record

    @property
    def positive(self) -> int | None:
        return self.record.target.positive_class() if isinstance(self.record, Model) else None

    def class_name(self, place: int) -> str:
        assert isinstance(self.model.target, Classes)
        return format_class(self.target, format_cell(self.model.target.labels[place]))

    @property
    def cells(self) -> pd.DataFrame:
        def work() -> pd.DataFrame:
            frame, name = readable_columns(self.record), self.ids.name
            # The ids can be carried too.
            return (
                frame
                if name in ranked_names(self.record)
                else frame.drop(columns=[name], errors="ignore")
            )

        return self.once("cells", work)

    @property
    def conditions(self) -> list[Conditions]:
        return self.once("conditions", lambda: conditions_of(self.record))

    @property
    def held_out(self) -> HeldOutPredictions:
        def work() -> HeldOutPredictions:
            with threads(None) as pool:
                return predict_held_out(self.model, pool)

        return self.once("held out", work)

    def estimator(self) -> Any:
        from farmetric.storage.model_file import estimator_from_saved

        return self.once("estimator", lambda: estimator_from_saved(self.saved))

    def segments(self, count: int | None) -> "Segments":
        from farmetric.estimators.questions.segments import segments_of

        return self.once(("segments", count), lambda: segments_of(self.record, count))

    def layout(self, quick: bool) -> MapLayout:
        first = self.once("quick layout", lambda: MapLayout.quick(self.row_store.points))
        return first if quick else self.once("layout", first.arranged)

    @property
    def is_arranged(self) -> bool:
        return "layout" in self._results

    @property
    def summary(self) -> ModelSummary:
        """Return the model's summary."""
        return self.once("summary", lambda: summarise_saved(self.saved))

    def overview(self) -> dict[str, Any]:
        """Return what every screen needs to know of the model."""
        record = self.record
        summary = self.summary
        kinds = self.saved.kinds
        is_model = isinstance(record, Model)
        labels = (summary.classes or []) if is_model else []
        facts = format_count(len(self.ids), "row")
        if summary.target:
            if summary.adaptation is not None:
                purpose = "Embeddings by"
            else:
                purpose = "A metric for" if summary.is_metric else "Predicts"
            facts = f"{purpose} {summary.target} · {facts}"
        return {
            "stamp": self.stamp,
            "title": summary.source or Path(self.saved.path).name,
            "facts": facts,
            "target": self.target or ("target" if has_numbers(record) else "label"),
            "example": self._example(),
            "size": len(self.ids),
            "predicts": is_model,
            "hasColumns": not isinstance(record, Adapter),
            "hasLabels": self.row_store.labels is not None,
            "classes": [format_cell(label) for label in labels],
            "positive": self.positive,
            "columns": [name for name in self.cells.columns[:1000] if kinds.get(name) != "text"],
            "kept": ranked_names(record)[:1000],
            "arranged": self.is_arranged,
            "isNew": self.report is not None,
            "notes": self.notes,
        }

    def _example(self) -> str:
        """A filter on the most important column."""
        cells = self.cells.iloc[:100, :1].dropna()
        name, cell = ("id", self.ids[0]) if cells.empty else (cells.columns[0], cells.iat[0, 0])
        sign, value = ">=" if isinstance(cell, float | np.number) else "=", format_cell(cell)
        if len(words := re.findall(r"\w+", value)) >= MIN_SENTENCE_WORDS and isinstance(cell, str):
            sign, value = "contains", max(words, key=len)
        return f"{as_phrase(name)} {sign} {as_phrase(value)}"
