"""Summarise a fitted model of any kind as plain data."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from farmetric._core.arrays import Array
from farmetric.data.tables.column_note import kind_note
from farmetric.distillation.model import Compact, Fidelity
from farmetric.embeddings.model import Adapter
from farmetric.predictor.capabilities import HasColumns, Predicts, StoresRows, StoresTable
from farmetric.predictor.targets import Target
from farmetric.storage.facts import Facts
from farmetric.storage.saved import SavedModel
from farmetric.table_metric.model import Score, TableMetric
from farmetric.workflows.summaries.columns import (
    ColumnFigures,
    ColumnStatus,
    ColumnSummary,
    directions_for,
    importance_meaning,
    summarise_columns,
    unseen_columns,
)
from farmetric.workflows.summaries.scores import ScoreSummary
from farmetric.workflows.summaries.stability import StableList

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from farmetric.estimators.linear import LinearMetric

# The settings that a fit chooses, in attributes with a final underscore, and a metric's parameters.
_FITTED_SETTINGS = ("weight_alpha", "metric_alpha", "encoding", "n_targets", "n_neighbors")
_METRIC_SETTINGS = ("variant", "metric_penalty", "tune", "n_resamples")


@dataclass(frozen=True)
class AdaptationSummary:
    """An adapter maps ``n_features`` numbers to ``n_components``.

    A ``strength`` of 0 leaves the embeddings as they are. ``held_out`` has the search scores of the
    "raw" and the "adapted" embeddings, which are NaN if no rows could be held out. ``measure``
    names them.
    """

    n_features: int
    n_components: int
    strength: float
    held_out: dict[str, float]
    measure: str


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelSummary:
    """A model summary says what a model learned, from what, and what its file holds.

    Attributes
    ----------
    estimator : str
        The name of the estimator's class.
    source, target, id : str or None
        The training file, and its columns of the target and the ids.
    task : {"classification", "regression"} or None
        None for a model that holds no target.
    n_rows, n_fitted_rows, n_stored_rows : int or None
        The rows that the model has learned from, those of its training file, and those it stores.
    classes, class_sizes : list or None
        The labels, and the number of stored rows of each; of training rows for a compact model.
    positive : label or None
    holds_training_rows : bool
    carried : list of str
        The columns that are stored beside the rows.
    columns : list of ColumnSummary
        The estimator's columns in the table's order, and then the file's others but the target.
    drivers : list of ColumnSummary
        The columns that have a direction, the most important first.
    column_keys : tuple of str
        The fields that a column of this kind of model has in JSON.
    importance_meaning : str
    max_features : int, "auto" or None
    n_sufficient : int or None
        About how many of the most important columns would do.
    stable_list : StableList or None
        A metric's stability selection.
    parts : dict
        Each part's share in a prediction.
    held_out : ScoreSummary or None
        A predictor's scores in its test fit.
    warnings : list of str
        Reasons why any score of the model may be too good.
    is_metric : bool
        Whether it is a `FARMMetric`, which has a ``metric_score`` unless no rows could be held out.
    fidelity, monotone, promises
        For a compact model: how well it follows the full one, its constraints, and those in words.
    adaptation : AdaptationSummary or None
    settings : dict
    relations : list of dict
        A metric's strongest relations. Only `summarise_estimator` gives these and the settings.
    """

    estimator: str
    source: str | None
    target: str | None
    id: str | None
    task: str | None = None
    n_rows: int | None
    n_fitted_rows: int | None
    n_stored_rows: int | None = None
    classes: list[Any] | None = None
    class_sizes: list[int] | None = None
    positive: Any = None
    holds_training_rows: bool = False
    carried: list[str] = field(default_factory=list)
    columns: list[ColumnSummary] = field(default_factory=list)
    drivers: list[ColumnSummary] = field(default_factory=list)
    column_keys: tuple[str, ...] = ()
    importance_meaning: str = ""
    max_features: int | str | None = None
    n_sufficient: int | None = None
    stable_list: StableList | None = None
    parts: dict[str, float] = field(default_factory=dict)
    held_out: ScoreSummary | None = None
    warnings: list[str] = field(default_factory=list)
    is_metric: bool = False
    metric_score: Score | None = None
    fidelity: Fidelity | None = None
    monotone: dict[str, int] = field(default_factory=dict)
    promises: list[str] = field(default_factory=list)
    adaptation: AdaptationSummary | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    relations: list[dict[str, Any]] = field(default_factory=list)

    @property
    def has_frequencies(self) -> bool:
        """Tell whether the columns were selected on resamples."""
        return "frequency" in self.column_keys

    @property
    def n_candidates(self) -> int:
        """Return the number of columns that the estimator was given, apart from ids."""
        return sum(column.kind not in ("id", "dropped") for column in self.columns)

    def kept_columns(self) -> list[ColumnSummary]:
        """Return the kept columns, the most important first."""
        kept = [column for column in self.columns if column.is_kept]
        return sorted(kept, key=lambda column: -column.importance)

    def ranked_columns(self) -> list[ColumnSummary]:
        """Return all the columns: any stable ones, the kept ones, and then the others."""

        def rank(column: ColumnSummary) -> tuple[float, bool, float, float]:
            frequency = 0.0 if math.isnan(column.frequency) else column.frequency
            stable_frequency = frequency if column.is_stable else 0.0
            return -stable_frequency, not column.is_kept, -column.importance, -frequency

        return sorted(self.columns, key=rank)

    def column_dicts(self) -> list[dict[str, Any]]:
        """Return the ranked columns, for JSON or a table."""
        return [column.to_dict(self.column_keys, self.target) for column in self.ranked_columns()]

    def to_dict(self) -> dict[str, Any]:
        """Return the description that the commands give as JSON."""
        origin = {"source": self.source, "target": self.target, "id": self.id}
        if self.adaptation is not None:
            return {
                "estimator": self.estimator,
                **origin,
                "n_rows": self.n_rows,
                "holds_training_rows": self.holds_training_rows,
                "carried": self.carried,
                **asdict(self.adaptation),
            }
        result = {
            "estimator": self.estimator,
            "task": self.task,
            **origin,
            "n_rows": self.n_rows,
            "n_fitted_rows": self.n_fitted_rows,
            "n_stored_rows": self.n_stored_rows,
            "classes": self.classes,
            "class_sizes": self.class_sizes,
            "positive": self.positive,
            "holds_training_rows": self.holds_training_rows,
            "carried": self.carried,
            "importance_is": self.importance_meaning,
            "max_features": self.max_features,
            "n_sufficient_features": self.n_sufficient,
            "kept": [column.name for column in self.columns if column.is_kept],
            "columns": self.column_dicts(),
            "parts": self.parts,
            "settings": self.settings,
            "held_out": None if self.held_out is None else self.held_out.to_dict(),
            "warnings": self.warnings,
        }
        if self.fidelity is not None:
            result["fidelity"] = asdict(self.fidelity)
            result["monotone"] = self.monotone
        if self.is_metric:
            result["relations"] = self.relations
            result["stable"] = None if self.stable_list is None else asdict(self.stable_list)
            result["held_out"] = None if self.metric_score is None else asdict(self.metric_score)
        return result


def summarise_saved(saved: SavedModel) -> ModelSummary:
    """Summarise a model file that has a record, without loading scikit-learn."""
    facts = Facts.from_dict(saved.facts)
    positive = saved.record.positive_label() if isinstance(saved.record, StoresRows) else None
    summary = _summarise_record(saved.name, saved.record, facts, positive)
    return replace(summary, max_features=saved.parameters.get("max_features"))


def summarise_estimator(model: "BaseEstimator", facts: Facts, positive: Any = None) -> ModelSummary:
    """Summarise any fitted estimator. Its directions show ``positive``, by default the fit's."""
    # These load scikit-learn, which an estimator has done already.
    from farmetric.estimators.questions.records import column_names
    from farmetric.estimators.questions.relations import strongest_relations

    record = getattr(model, "_record", None)
    positive = facts.positive if positive is None else positive
    summary = _summarise_record(type(model).__name__, record, facts, positive)
    if record is None:
        columns = _linear_columns(model, column_names(model))
        summary = replace(summary, columns=columns + unseen_columns(facts, columns))
    if summary.is_metric:
        settings = {name: getattr(model, name) for name in _METRIC_SETTINGS}
        summary = replace(summary, relations=strongest_relations(model))
    else:
        present = [name for name in _FITTED_SETTINGS if hasattr(model, f"{name}_")]
        settings = {name: getattr(model, f"{name}_") for name in present}
    return replace(summary, settings=settings, max_features=model.get_params().get("max_features"))


def _summarise_record(estimator: str, record: object, facts: Facts, positive: Any) -> ModelSummary:
    """Start from the facts, and add what the record knows. A plain `FARM` has no record."""
    summary = ModelSummary(
        estimator=estimator,
        source=facts.source,
        target=facts.target,
        id=facts.id,
        n_rows=facts.n_rows,
        n_fitted_rows=facts.n_rows,
        held_out=ScoreSummary.from_dict(facts.held_out),
    )
    if record is None or isinstance(record, HasColumns):
        summary = _with_columns(summary, record, facts, positive)
    if isinstance(record, Predicts):
        summary = _with_predictions(summary, record)
    if isinstance(record, StoresTable):
        summary = _with_stored_table(summary, record)

    # These fields belong to one kind of record each.
    match record:
        case Compact():
            return _with_compact(summary, record)
        case TableMetric():
            return _with_metric(summary, record)
        case Adapter():
            return _with_adapter(summary, record)
        case _:
            return summary


def _with_columns(
    summary: ModelSummary, record: HasColumns | None, facts: Facts, positive: Any
) -> ModelSummary:
    """Add the columns. Without a record, add only how the estimator's columns are described."""
    summary = replace(
        summary,
        column_keys=ColumnFigures.of(record).keys,
        importance_meaning=importance_meaning(record),
    )
    if record is None:
        return summary
    directions = directions_for(record, positive)
    columns = summarise_columns(record, directions)
    return replace(
        summary,
        columns=columns + unseen_columns(facts, columns),
        n_sufficient=record.columns.n_sufficient,
        drivers=[columns[direction.column] for direction in directions],
    )


def _with_target(summary: ModelSummary, target: Target, sizes: Array) -> ModelSummary:
    """Add the task, and any classes with their ``sizes``."""
    if not target.has_classes:
        return replace(summary, task=target.task)
    classes = target.class_labels.tolist()
    return replace(summary, task=target.task, classes=classes, class_sizes=sizes.tolist())


def _with_predictions(summary: ModelSummary, record: Predicts) -> ModelSummary:
    return replace(
        _with_target(summary, record.target, record.sizes),
        n_rows=record.n_learned,
        positive=record.target.positive_label(),
        parts=record.part_shares(),
        warnings=record.columns.score_warnings,
    )


def _with_stored_table(summary: ModelSummary, record: StoresTable) -> ModelSummary:
    return replace(
        summary,
        n_rows=record.n_learned,
        n_stored_rows=record.n_rows,
        holds_training_rows=True,
        carried=[] if record.carried is None else list(record.carried.names),
        warnings=record.columns.score_warnings,
    )


def _with_metric(summary: ModelSummary, record: TableMetric) -> ModelSummary:
    if record.target is not None:
        _, sizes = record.target.summary()
        summary = _with_target(summary, record.target, sizes)
    return replace(
        summary, is_metric=True, metric_score=record.score, stable_list=StableList.of(record)
    )


def _with_compact(summary: ModelSummary, record: Compact) -> ModelSummary:
    return replace(
        summary,
        fidelity=record.fidelity,
        monotone=dict(record.monotone),
        promises=list(record.monotone_sentences(summary.target)),
    )


def _with_adapter(summary: ModelSummary, record: Adapter) -> ModelSummary:
    row_store = record.row_store
    n_rows = 0 if row_store is None else len(row_store.points)
    adaptation = record.adaptation
    raw_score, adapted_score = adaptation.scores
    return replace(
        summary,
        n_rows=n_rows,
        n_stored_rows=n_rows,
        holds_training_rows=row_store is not None,
        carried=[] if row_store is None else list(row_store.columns),
        adaptation=AdaptationSummary(
            n_features=len(adaptation.matrix),
            n_components=len(adaptation.offset),
            strength=adaptation.strength,
            held_out={"raw": raw_score, "adapted": adapted_score},
            measure=adaptation.measure,
        ),
    )


def _linear_columns(model: "LinearMetric", names: list[str]) -> list[ColumnSummary]:
    """Summarise the columns of a `FARM` or `FARMCV`, which are all numbers."""
    summaries = []
    importances = model.feature_importances_.tolist()
    for name, is_kept, importance in zip(names, model.get_support(), importances, strict=True):
        status = ColumnStatus.KEPT if is_kept else ColumnStatus.NOT_SELECTED
        summaries.append(ColumnSummary(name, "number", status, kind_note("number"), importance))
    return summaries
