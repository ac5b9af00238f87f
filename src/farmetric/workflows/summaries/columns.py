"""Summarise what a model made of each column of its table."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Self

from farmetric._core.arrays import Floats
from farmetric.data.tables.column_note import ColumnNote, left_out_note
from farmetric.predictor.capabilities import HasColumns, Predicts
from farmetric.predictor.columns.directions import Direction
from farmetric.predictor.columns.record import Selection
from farmetric.predictor.targets.classes.labels import find_class
from farmetric.storage.facts import Facts
from farmetric.table_metric.model import Stability, TableMetric
from farmetric.workflows.models import is_metric_alone

_ROLE_REASONS = {
    "weight": "it holds the sample weights",
    "group": "it groups the rows",
    "time": "it orders the rows",
}


class ColumnStatus(Enum):
    """A column's status says whether the model uses it, and whether it could have."""

    KEPT = auto()
    # It was a candidate, and the selection dropped it.
    NOT_SELECTED = auto()
    # It was no candidate: an id, a constant, a copy of the target, or a column with another role.
    LEFT_OUT = auto()


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """A column summary says how one column was read, and how much it matters.

    A figure that the model does not have is NaN.

    Attributes
    ----------
    name, kind : str
        As in the model's `Schema`. A column that the fit never saw has the kind "dropped" or "id".
    status : ColumnStatus
    note : ColumnNote
    importance, uncertainty : float
        The column's share of the importance, and its standard error.
    weight : float
        For a metric, the column's entry of w.
    frequency : float
        The share of the resamples that selected the column.
    is_stable : bool
    cluster : str or None
        Whether stability selection picked the column's cluster, and which column leads that.
    substitute : str or None
        A kept column that carries much the same information.
    direction : Direction or None
        How the target varies with the column among the training rows.
    """

    name: str
    kind: str
    status: ColumnStatus
    note: ColumnNote
    importance: float = 0.0
    uncertainty: float = math.nan
    weight: float = math.nan
    frequency: float = math.nan
    is_stable: bool = False
    cluster: str | None = None
    substitute: str | None = None
    direction: Direction | None = None

    @property
    def is_kept(self) -> bool:
        """Tell whether the model uses the column."""
        return self.status is ColumnStatus.KEPT

    @property
    def is_left_out(self) -> bool:
        """Tell whether the column was no candidate for selection."""
        return self.status is ColumnStatus.LEFT_OUT

    @property
    def note_text(self) -> str:
        """Return the note as the user reads it."""
        return str(self.note)

    def to_dict(self, keys: tuple[str, ...], target: str | None) -> dict[str, Any]:
        """Return these fields, under their names in JSON and in an estimator's ``columns_``."""
        values = {
            "column": self.name,
            "kind": self.kind,
            "kept": self.is_kept,
            "weight": self.weight,
            "importance": self.importance,
            "frequency": self.frequency,
            "stable": self.is_stable,
            "cluster": self.cluster,
            "note": self.note_text,
            "uncertainty": self.uncertainty,
            "stand_in": self.substitute,
            "direction": None if self.direction is None else self.direction.sentence(target),
        }
        return {key: values[key] for key in keys}


@dataclass(frozen=True, eq=False)
class ColumnFigures:
    """These are the figures that a kind of model has for its columns, beyond the importances.

    Attributes
    ----------
    keys : tuple of str
        The fields that a column has in JSON, in the order of the estimator's ``columns_``.
    weights, frequencies : ndarray of shape (n_columns,) or None
        As in `ColumnSummary`, if the model has them.
    stability : Stability or None
    """

    keys: tuple[str, ...]
    weights: Floats | None = None
    frequencies: Floats | None = None
    stability: Stability | None = None

    @classmethod
    def of(cls, record: HasColumns | None) -> Self:
        """Return a record's figures. A plain `FARM` has the record None."""
        first = ("column", "kind", "kept")
        last: tuple[str, ...]
        match record:
            case None:
                return cls((*first, "importance", "note"))
            case Selection():
                last = ("stand_in", "note", "uncertainty", "direction")
                return cls((*first, "importance", "frequency", *last), None, record.frequencies)
            case TableMetric():
                frequency = () if record.frequencies is None else ("frequency",)
                stable = () if record.stability is None else ("stable", "cluster")
                last = ("note", "stand_in", "direction")
                keys = (*first, "weight", "importance", *frequency, *stable, *last)
                return cls(keys, record.weights, record.frequencies, record.stability)
            case _:
                return cls((*first, "importance", "note", "uncertainty", "stand_in", "direction"))


def summarise_columns(record: HasColumns, directions: list[Direction]) -> list[ColumnSummary]:
    """Summarise a record's columns, in the table's order."""
    columns = record.columns
    schema = columns.schema
    kept = set(columns.encoding.sources.tolist())
    undisclosed = record.undisclosed_columns if isinstance(record, Predicts) else ()
    direction_of = {direction.column: direction for direction in directions}
    figures = ColumnFigures.of(record)

    summaries = []
    for position, name in enumerate(schema.names):
        if position in kept:
            status = ColumnStatus.KEPT
        elif schema.is_left_out(position) or name in undisclosed:
            status = ColumnStatus.LEFT_OUT
        else:
            status = ColumnStatus.NOT_SELECTED
        substitute = columns.proxies[position]
        summary = ColumnSummary(
            name=name,
            kind=schema.kinds[position],
            status=status,
            note=schema.notes[position],
            importance=float(columns.importances[position]),
            uncertainty=_entry_or_nan(columns.errors, position),
            weight=_entry_or_nan(figures.weights, position),
            frequency=_entry_or_nan(figures.frequencies, position),
            substitute=None if substitute < 0 else schema.names[substitute],
            direction=direction_of.get(position),
        )
        if figures.stability is not None:
            summary = replace(
                summary,
                is_stable=summary.frequency >= figures.stability.min_frequency,
                cluster=schema.names[figures.stability.leaders[position]],
            )
        summaries.append(summary)
    return summaries


def _entry_or_nan(values: Floats | None, position: int) -> float:
    return math.nan if values is None else float(values[position])


def unseen_columns(facts: Facts, seen: list[ColumnSummary]) -> list[ColumnSummary]:
    """Summarise the columns of the training file that were never given to the estimator."""
    accounted_for = {facts.target, *(column.name for column in seen)}
    dropped = set(facts.dropped)
    summaries = []
    for name in facts.columns:
        if name in accounted_for:
            continue
        if name == facts.id:
            reason = "it is the id column"
        elif facts.roles.get(name) in _ROLE_REASONS:
            reason = _ROLE_REASONS[facts.roles[name]]
        elif name in dropped:
            reason = "--drop names it"
        else:
            reason = "a cluster takes only numbers"
        kind = "id" if name == facts.id else "dropped"
        summaries.append(ColumnSummary(name, kind, ColumnStatus.LEFT_OUT, left_out_note(reason)))
    return summaries


def importance_meaning(record: HasColumns | None) -> str:
    """Return the words that complete "Importance is ...". A plain `FARM` has the record None."""
    if record is None or is_metric_alone(record):
        return "each column's share of the spread in the learned space"
    if record.columns.errors is None:
        return (
            "each column's share of the spread in the learned space, as release 0.1 stored it. "
            "That can differ widely from its effect on predictions, which a new fit measures"
        )
    loss = record.importance_loss if isinstance(record, Predicts) else "held-out loss"
    return f"each column's share of the increase in {loss} when it is permuted"


def directions_for(record: HasColumns, positive: Any) -> list[Direction]:
    """Return the directions, the most important first. Of two classes, they show ``positive``."""
    directions = list(record.columns.directions)
    if positive is None or not isinstance(record, Predicts):
        return directions
    labels = record.target.class_labels
    if len(labels) != 2:
        return directions
    label = str(labels[find_class(labels, positive)])

    def for_positive_class(direction: Direction) -> Direction:
        if direction.label == label:
            return direction
        return replace(direction, means=1 - direction.means, label=label)

    return list(map(for_positive_class, directions))


def tied_leaders(ranked: list[ColumnSummary]) -> list[str]:
    """Name the columns within a standard error of the first, if there are several."""
    leader = ranked[0]

    def is_tied(column: ColumnSummary) -> bool:
        if not (leader.uncertainty and column.uncertainty):
            return False
        lead = leader.importance - column.importance
        return lead < math.hypot(leader.uncertainty, column.uncertainty)

    tied = [column.name for column in ranked if is_tied(column)]
    return tied if len(tied) > 1 else []
