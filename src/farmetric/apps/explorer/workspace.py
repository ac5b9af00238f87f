"""A `Workspace` holds the open model, and caches what the screens compute from it."""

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
from farmetric._core.errors import InputError, message_of
from farmetric._core.wording import format_class, format_count
from farmetric.apps.explorer.bodies import ReadOptions
from farmetric.apps.explorer.layout import MapLayout
from farmetric.data.tables.cells import format_cell
from farmetric.data.tables.verdicts import MIN_SENTENCE_WORDS
from farmetric.numerics.threads import threads
from farmetric.predictor.capabilities import HasColumns, Predicts, StoresRows, require_capability
from farmetric.predictor.model import Model
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.questions.out_of_fold import HeldOutPredictions, predict_held_out
from farmetric.questions.predictions import Predictions
from farmetric.questions.segments.conditions import Conditions, conditions_of, readable_columns
from farmetric.questions.similar.filters import as_phrase
from farmetric.storage.saved import SavedModel
from farmetric.workflows.summaries.model import ModelSummary, summarise_saved

if TYPE_CHECKING:
    from farmetric.estimators.questions.segments import Segments

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class UploadedRows:
    """These are the new rows of an uploaded file, with the model's answers.

    Attributes
    ----------
    file : str
        The key of the upload.
    path : Path
    reading : ReadOptions
    cells : DataFrame
        The columns that the model reads, indexed by the rows' ids.
    readable_cells : DataFrame
        The columns to show to a person, which are no vectors.
    points : ndarray of shape (n_rows, n_dimensions)
        The rows in the learned space.
    predictions : Predictions or None
        It is None for a model that predicts nothing.
    is_unfamiliar : ndarray of shape (n_rows,)
        A mask of the rows that are unlike the stored rows.
    notes : list of str
    """

    file: str
    path: Path
    reading: ReadOptions
    cells: pd.DataFrame
    readable_cells: pd.DataFrame
    points: Array
    predictions: Predictions | None
    is_unfamiliar: Array
    notes: list[str]


class Workspace(HasEffort):
    """A workspace is an open model that stores rows: a predictor, a metric or an adapter.

    Attributes
    ----------
    saved : SavedModel
        The contents of the model's file.
    record : StoresRows
        Its record. Rows without ids are numbered from 1.
    row_store : RowStore
    ids : Index
        The ids of the stored rows.
    predicts : bool
        Whether it is a classifier or a regressor, and so has a `model`.
    target_name : str or None
    key : str
        A random key that the page sends back, to show that this is the model which it displays.
    fit_notes : list of str or None
        The notes of the fit, if the model was fitted in this session.
    is_saved : bool
        Whether the user has a file of it.
    uploaded_rows : dict of UploadedRows
        By key, each reading of a file of new rows.
    lassos : dict of ndarray
        By key, a mask of the stored rows that the user has circled on the map.
    """

    def __init__(self, saved: SavedModel, key: str, fit_notes: list[str] | None) -> None:
        record = saved.record
        if not isinstance(record, StoresRows) or record.row_store is None:
            raise InputError(
                f"{Path(saved.path).name} holds a {saved.name} with no rows, so there is nothing "
                "to explore. Open the full model, or the table."
            )
        if record.id_column is None:
            record = record.with_row_numbers(np.arange(1, len(record.row_store.points) + 1))
        assert record.row_store is not None
        self.saved = saved
        self.record: StoresRows = record
        self.row_store = record.row_store
        self.ids = record.row_store.row_ids
        self.predicts = isinstance(record, Predicts)
        self.target_name: str | None = saved.facts.get("target")
        self.key = key
        self.fit_notes = fit_notes
        self.is_saved = fit_notes is None
        self.uploaded_rows: dict[str, UploadedRows] = {}
        self.lassos: dict[str, Array] = {}
        self._cache: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Compute a result only once. A concurrent request for the same key waits for it."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._cache:
                self._cache[key] = compute()
        result: Result = self._cache[key]
        return result

    # The model and its target.

    @property
    def model(self) -> Model:
        """Return the record of a classifier or a regressor, or raise an InputError."""
        if not self.predicts:
            raise InputError("This model measures distances, and predicts nothing.")
        return require_capability(self.record, Model, "this screen", self.saved.name)

    @property
    def summary(self) -> ModelSummary:
        """Return the model's summary."""
        return self.cached("summary", lambda: summarise_saved(self.saved))

    @property
    def title(self) -> str:
        """Return the name of the model's table, or else of its file."""
        return self.summary.source or Path(self.saved.path).name

    @property
    def score_warnings(self) -> list[str]:
        """Return the reasons why its scores may be too good. The model's file holds them all."""
        held_out = self.summary.held_out
        of_test = [] if held_out is None else held_out.warnings or []
        return list(dict.fromkeys([*self.summary.warnings, *of_test]))

    @property
    def table_notes(self) -> list[str]:
        """Return the notes of a fit in the explorer, except those on its scores and on time."""
        warnings = self.score_warnings
        return [
            note
            for note in dict.fromkeys(self.fit_notes or ())
            if note not in warnings and "time" not in message_of(note).options
        ]

    @property
    def unused_columns(self) -> list[str]:
        """Return the columns that a fit here has carried only for the screens."""
        if self.fit_notes is None:
            return []
        needed = {*self.record.ranked_names(), self.ids.name}
        return [name for name in self.summary.carried if name not in needed]

    @property
    def has_columns(self) -> bool:
        """Tell whether the model has ranked a table's columns, which an adapter has not."""
        return isinstance(self.record, HasColumns)

    @property
    def target_heading(self) -> str:
        """Return the heading of a column of targets."""
        return self.target_name or "target"

    @property
    def positive_class(self) -> int | None:
        """Return the position of the positive class, if the model predicts one."""
        return self.model.target.positive_class() if self.predicts else None

    @property
    def class_labels(self) -> Array:
        """Return a classifier's sorted labels."""
        return self.model.target.class_labels

    def class_name(self, position: int) -> str:
        """Name a classifier's class with its column, as in "churn = Yes"."""
        return format_class(self.target_name, format_cell(self.class_labels[position]))

    def threshold(self, cutoff: int) -> float | None:
        """Return a cut-off in percent as a probability, or None without a positive class."""
        return None if self.positive_class is None else cutoff / 100

    def output_frame(self, predictions: Predictions, cutoff: int) -> pd.DataFrame:
        """Return the columns of `predict`. Every predicted class on the page comes from here."""
        return predictions.frame(self.positive_class, self.threshold(cutoff))

    def new_rows(self, key: str | None) -> UploadedRows:
        """Return the new rows with this key, or raise an InputError."""
        if key is None or key not in self.uploaded_rows:
            raise InputError("Choose a file of new rows first.")
        return self.uploaded_rows[key]

    def estimator(self) -> Any:
        """Return the model as an estimator, which loads scikit-learn."""
        from farmetric.storage.model_file import estimator_from_saved

        return self.cached("estimator", lambda: estimator_from_saved(self.saved))

    # The stored rows.

    @property
    def cells(self) -> pd.DataFrame:
        """Return the readable columns: the kept ones by importance, and then the carried ones."""

        def compute() -> pd.DataFrame:
            cells = readable_columns(self.record)
            if self.ids.name in self.record.ranked_names():
                return cells
            # The ids may be carried too, and are shown apart.
            return cells.drop(columns=[self.ids.name], errors="ignore")

        return self.cached("cells", compute)

    @property
    def conditions(self) -> list[Conditions]:
        """Return the conditions on the columns, from which a group's rule is built."""
        return self.cached("conditions", lambda: conditions_of(self.record))

    @property
    def held_out(self) -> HeldOutPredictions:
        """Return the held-out prediction of every stored row."""

        def compute() -> HeldOutPredictions:
            with threads(None) as pool:
                return predict_held_out(self.model, pool)

        return self.cached("held out", compute)

    def segments(self, count: int | None) -> "Segments":
        """Cluster the stored rows into ``count`` segments, or into as many as suit them."""
        from farmetric.estimators.questions.segments import segments_of

        return self.cached(("segments", count), lambda: segments_of(self.record, count))

    def layout(self, quick: bool) -> MapLayout:
        """Return the map's layout: by PCA if ``quick``, and else by t-SNE."""
        pca = self.cached("pca layout", lambda: MapLayout.from_pca(self.row_store.points))
        return pca if quick else self.cached("tsne layout", pca.with_tsne)

    # What every screen shows.

    def overview(self) -> dict[str, Any]:
        """Return what every screen needs to know of the model."""
        changing = {"isSaved": self.is_saved, "arranged": "tsne layout" in self._cache}
        return self.cached("overview", self._describe) | changing

    def _describe(self, max_columns: int = 1000) -> dict[str, Any]:
        summary = self.summary
        kinds = self.saved.kinds
        class_labels = summary.classes if self.predicts else None
        unnamed_target = "target" if self.record.has_numeric_labels else "label"
        return {
            "key": self.key,
            "title": self.title,
            "stem": Path(self.title).stem,
            "facts": self._subtitle(),
            "target": self.target_name or unnamed_target,
            "example": self._example_filter(),
            "size": len(self.ids),
            "predicts": self.predicts,
            "hasComparables": self._has_comparables(),
            "hasColumns": self.has_columns,
            "hasLabels": self.row_store.labels is not None,
            "classes": [format_cell(label) for label in class_labels or []],
            "positive": self.positive_class,
            "columns": [
                name for name in self.cells.columns[:max_columns] if kinds.get(name) != "text"
            ],
            "kept": self.record.ranked_names()[:max_columns],
            "unusedColumns": self.unused_columns,
            "warnings": self.score_warnings,
            "notes": self.table_notes,
        }

    def _has_comparables(self) -> bool:
        """Tell whether it is a regressor whose neighbours can be adjusted."""
        if not (self.predicts and self.model.has_numeric_labels):
            return False
        return isinstance(self.model.ensemble.neighbours, Neighbours)

    def _subtitle(self) -> str:
        """Return such as "Predicts churn · 500 rows"."""
        summary = self.summary
        row_count = format_count(len(self.ids), "row")
        if not summary.target:
            return row_count
        if summary.adaptation is not None:
            purpose = "Embeddings by"
        elif summary.is_metric:
            purpose = "A metric for"
        else:
            purpose = "Predicts"
        return f"{purpose} {summary.target} · {row_count}"

    def _example_filter(self) -> str:
        """Return a filter on the most important column, or on the id, that some row meets."""
        first_cells = self.cells.iloc[:100, :1].dropna()
        if first_cells.empty:
            name = "id"
            cell = self.ids[0]
        else:
            name = first_cells.columns[0]
            cell = first_cells.iat[0, 0]
        value = format_cell(cell)
        words = re.findall(r"\w+", value)
        if isinstance(cell, str) and len(words) >= MIN_SENTENCE_WORDS:
            operator = "contains"
            value = max(words, key=len)
        elif isinstance(cell, float | np.number):
            operator = ">="
        else:
            operator = "="
        return f"{as_phrase(name)} {operator} {as_phrase(value)}"
