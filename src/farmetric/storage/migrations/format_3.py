"""Upgrade the files of format 3, from release 0.3.

Their model has a log of the metric's training, and no record of the fit's arguments. If it was
first saved in an earlier format, it lacks more. Their trend reads its slope off the column effects,
and has no drift.
"""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from farmetric._core.array_checks import require
from farmetric._core.arrays import Floats, Indices
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.tables import Encoding, StoredRows
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.columns.profile import Profile
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.duplicates import DuplicateVote
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.model import Model
from farmetric.predictor.parts.base import (
    EFFECTS,
    NEIGHBOURS,
    TREND,
    NeighbourPart,
    Part,
    PartOutput,
)
from farmetric.predictor.parts.effects.part import CURVE, Effects
from farmetric.predictor.parts.trees.part import Trees
from farmetric.predictor.parts.trend.part import TimeAxis, Trend
from farmetric.predictor.provenance import Dependence, OutOfFold, TrainingLog
from farmetric.predictor.query import Query
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Classes, Numbers, Target
from farmetric.predictor.targets.classes.stack import ClassStack
from farmetric.predictor.targets.numbers.spread import SPREAD, Spread
from farmetric.predictor.targets.numbers.stack import NumberStack
from farmetric.storage.migrations.fit_arguments import recover_arguments
from farmetric.table_metric.model import TableMetric

# The key that each class of part has in today's ensemble.
_PART_KEYS: dict[type, str] = {Effects: EFFECTS, Trees: "trees", Spread: SPREAD}


@dataclass(frozen=True, eq=False)
class OldTrend(Part):
    """This `Trend` stores no slope, and reads it off the ``effects``.

    ``clock`` is the position of the time column's term among theirs. That term is one straight
    piece, from the first time to the last.
    """

    effects: Effects
    clock: int

    def upgraded(self) -> Trend:
        """Return today's trend, with the slope of the time column's term."""
        terms = self.effects.terms
        time_term = self.clock
        is_term = 0 <= time_term < len(terms.forms)
        require(is_term and terms.forms[time_term] == CURVE, "the trend")
        first = terms.starts[time_term]
        start, end = terms.knots[first : first + 2].tolist()
        slope = self.effects.coefficients[first + 1] - self.effects.coefficients[first]
        return Trend(self.effects, TimeAxis(time_term, start, end, np.inf), slope)

    def predict(self, query: Query) -> PartOutput:
        return self.upgraded().predict(query)

    def check(self, target: Target, levels: Encoding) -> None:
        self.upgraded().check(target, levels)


@dataclass(frozen=True, eq=False)
class OldClassStack:
    """The weights of this `ClassStack` are in the order of the parts."""

    weights: tuple[Floats, ...]
    biases: Floats
    class_weights: Floats

    def upgraded(self, weights: dict[str, Floats], target: Classes | Numbers) -> Stack:
        """Return today's stack, given the weights by the keys of the parts."""
        return ClassStack(weights, self.biases, self.class_weights)


@dataclass(frozen=True, eq=False)
class OldNumberStack:
    """The weights of this `NumberStack` are in the order of the parts."""

    weights: tuple[Floats, ...]
    exponents: Floats
    residuals: Floats
    ranks: Floats
    limits: Floats | None = None
    is_forecast: bool = False

    def upgraded(self, weights: dict[str, Floats], target: Classes | Numbers) -> Stack:
        """Return today's stack, given the weights by the keys of the parts."""
        require(target.has_ranges, "the weights of the stack")
        numbers = cast(Numbers, target)
        exponents = self.exponents
        limits = self.limits
        if limits is None:
            # Ranges of format 2 have one spread for both ends, and stay within the stored targets.
            exponents = np.column_stack([exponents, exponents])
            limits = np.array([numbers.low, numbers.high])
        return NumberStack(weights, exponents, self.residuals, self.ranks, limits, self.is_forecast)


@dataclass(frozen=True, eq=False)
class OldEnsemble:
    """The parts of this `Ensemble` have no keys.

    Attributes
    ----------
    voter : NeighbourPart
        The neighbours, which come first among the weights of the stack.
    others : tuple of Part
    stack : OldClassStack or OldNumberStack
    twins : DuplicateVote or None
        The vote of a row's duplicates.
    """

    voter: NeighbourPart
    others: tuple[Part, ...]
    stack: OldClassStack | OldNumberStack
    twins: DuplicateVote | None = None

    def upgraded(self, target: Classes | Numbers) -> Ensemble:
        """Return today's ensemble, with each part under the key of its class."""
        parts: dict[str, Part] = {NEIGHBOURS: self.voter}
        for part in self.others:
            if isinstance(part, OldTrend):
                parts[TREND] = part.upgraded()
            else:
                parts[_PART_KEYS[type(part)]] = part
        require(len(parts) == len(self.stack.weights), "the weights of the stack")
        weights = dict(zip(parts, self.stack.weights, strict=True))
        return Ensemble(parts, self.stack.upgraded(weights, target), self.twins)


@dataclass(frozen=True, eq=False)
class OldLog:
    """This `TrainingLog` also says how the first fold's metric was learned, which is now dropped.

    Attributes
    ----------
    history, weight_alpha, n_targets
        The objective after each update, the penalty, and the target neighbours of a row.
    encoding, n_rows
        As in `TrainingLog`.
    mean_weight : float or None
        The mean of the given sample weights. The stored weights are in this unit.
    """

    history: Floats
    weight_alpha: float | None = None
    n_targets: int | None = None
    encoding: str = "plain"
    n_rows: int | None = None
    mean_weight: float | None = None


@dataclass(frozen=True, eq=False)
class OldStackedModel:
    """This is a `Model` in which the fields that earlier formats lacked are optional.

    Its ``levels`` are today's ``value_encoding``.
    """

    columns: Columns
    levels: Encoding | None
    metric: Metric
    points: Floats
    rows: StoredRows
    ids: StoredRows | None
    target: Classes | Numbers
    eligible: Indices
    ensemble: OldEnsemble
    log: OldLog
    usual_distances: Floats | None = None
    out_of_fold: OutOfFold | None = None
    dependence: Dependence | None = None
    carried: StoredRows | None = None
    profile: Profile | None = None


def upgrade(fitted: dict[str, Any]) -> dict[str, Any]:
    """Return today's fitted section, given that of format 3."""
    record = fitted.get("record")
    if record is None:
        return fitted
    if hasattr(record, "columns"):
        path = {key: array for key, array in record.columns.path.items() if key != "weight_alpha"}
        record = replace(record, columns=replace(record.columns, path=path))
    if isinstance(record, OldStackedModel):
        record = _upgrade_model(record)
    elif isinstance(record, TableMetric):
        record = replace(record, arguments=FitArguments(is_recovered=True))
    return {"record": record}


def _upgrade_model(old: OldStackedModel) -> Model:
    model = Model(
        columns=old.columns,
        value_encoding=old.levels or old.columns.encoding.with_levels(),
        metric=old.metric,
        points=old.points,
        rows=old.rows,
        ids=old.ids,
        target=old.target,
        eligible=old.eligible,
        ensemble=old.ensemble.upgraded(old.target),
        log=TrainingLog(old.log.encoding, old.log.n_rows),
        held_out_distances=np.zeros(1) if old.usual_distances is None else old.usual_distances,
        dependence=old.dependence or Dependence(),
        out_of_fold=old.out_of_fold,
        carried=old.carried,
        profile=old.profile,
    )
    # The rest is computed from the stored rows, which must be sound for that.
    model.check()
    if old.usual_distances is None:
        model = replace(model, held_out_distances=_leave_one_out_distances(model))
    arguments = recover_arguments(model, old.log.mean_weight or 1.0)
    return replace(model, log=replace(model.log, arguments=arguments))


def _leave_one_out_distances(model: Model, n_probes: int = 1000) -> Floats:
    """Return `Model.held_out_distances` with training rows in the place of held-out ones."""
    probes = np.arange(model.n_rows)[sample_rows(model.n_rows, n_probes)]
    return np.sort(model.mean_distances(model.points[probes], SERIAL, probes))
