"""State a compact model's arithmetic once, from parsed cells to the columns of `predict`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.distillation.features import Feature
from farmetric.distillation.forecast import ClassForecast, NumberForecast
from farmetric.distillation.model import Compact, Ranges
from farmetric.distillation.student import Student
from farmetric.exports import values
from farmetric.exports.formula import Engine, Formula, Scores, Splits, is_special_value, read_column
from farmetric.exports.inputs import ExportInput
from farmetric.exports.values import ParsedColumn, Value, balanced_reduce, clip, exp, log, where
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes, Numbers


@dataclass(frozen=True, eq=False)
class Prediction(Formula):
    """This formula gives a compact model's answers. ``inputs`` describes its kept columns."""

    model: Compact
    inputs: list[ExportInput]

    @property
    def output_names(self) -> list[str]:
        return _head_for(self.model).names()

    @property
    def class_labels(self) -> Array | None:
        target = self.model.target
        return target.class_labels if target.has_classes else None

    def record(self, engine: Engine) -> Scores:
        head = _head_for(self.model)
        student = self.model.student
        all_splits = [Splits.of(forest, student.features) for forest in head.forests()]
        used = np.concatenate([splits.forest.features[splits.is_split] for splits in all_splits])

        parsed: dict[int, ParsedColumn] = {}
        feature_values = {}
        # ONNX needs one feature even where no tree splits.
        for index in np.unique(used).tolist() or [0]:
            feature = student.features[index]
            if feature.column not in parsed:
                # An unordered category has only this feature, so one lookup can give its value.
                to_rank = partial(_level_rank, feature) if feature.form == "level" else None
                parsed[feature.column] = read_column(self.inputs[feature.column], engine, to_rank)
            feature_values[index] = _feature_value(feature, parsed[feature.column].value)

        horizons = None
        if student.forecast is not None:
            time_column = student.forecast.horizon.column
            if time_column not in parsed:
                parsed[time_column] = read_column(self.inputs[time_column], engine)
            horizons = student.forecast.horizon.of(parsed[time_column].value, values)

        sums = [engine.forest_sum(splits, feature_values) for splits in all_splits]
        readable = {self.inputs[column].name: cells.is_readable for column, cells in parsed.items()}
        return Scores(dict(zip(head.names(), head.columns(sums, horizons), strict=True)), readable)


def _level_rank(feature: Feature, level: float) -> float:
    """Return a category's feature for one level, by evaluating it on a row filled with that."""
    row = np.full((1, feature.column + 1), level)
    return float(feature.values(row, {})[0])


def _feature_value(feature: Feature, cell: Value) -> Value:
    """Compute `Feature.values` symbolically, from what `read_column` has parsed."""
    if feature.form == "level":
        return cell
    if feature.form == "phase":
        return where(cell.is_missing(), feature.fill, cell.floor() % feature.size)
    state_masks = [cell.is_missing()]
    state_masks += [is_special_value(cell, code) for code in feature.codes.tolist()]
    if feature.form == "value":
        return where(balanced_reduce("Or", state_masks), feature.fill, cell)
    states = [where(mask, state, 0) for state, mask in enumerate(state_masks, start=1)]
    return balanced_reduce("Add", states)


class _Head(ABC):
    """A head turns the sums of a model's forests into its outputs, as `Compact.answer` does."""

    @abstractmethod
    def forests(self) -> list[Forest]:
        """Return the forests that have to be summed."""

    @abstractmethod
    def names(self) -> list[str]:
        """Return the names of the output columns."""

    @abstractmethod
    def columns(self, sums: list[Value], horizons: Value | None) -> list[Value]:
        """Return the output columns. ``horizons`` is None if the model has no forecast."""


def _head_for(model: Compact) -> _Head:
    """Return the head for the model's kind of target, or raise an `InputError` if it has none."""
    if isinstance(model.target, Classes):
        return _ClassHead(model.student, model.target.labels)
    if isinstance(model.target, Numbers):
        assert model.ranges is not None
        return _NumberHead(model.student, model.ranges)
    raise InputError(
        "SQL and ONNX support classification and regression, but this target is "
        f"{model.target.task}."
    )


@dataclass(frozen=True, eq=False)
class _ClassHead(_Head):
    """It gives the probability of each class."""

    student: Student
    labels: Array

    def forests(self) -> list[Forest]:
        return list(self.student.forests)

    def names(self) -> list[str]:
        return [f"probability_{label}" for label in self.labels]

    def columns(self, sums: list[Value], horizons: Value | None) -> list[Value]:
        student = self.student
        if student.limits is not None:
            second = clip(sums[0], *student.limits.tolist())
            probabilities = [1 - second, second]
        else:
            # This is `normalise_log_odds`.
            damped = [exp(logit - log(exp(logit) + 1) * student.damping) for logit in sums]
            total = balanced_reduce("Add", damped)
            probabilities = [odds / total for odds in damped]
        if isinstance(student.forecast, ClassForecast):
            return student.forecast.probabilities(probabilities, horizons, values)
        return probabilities


@dataclass(frozen=True, eq=False)
class _NumberHead(_Head):
    """It gives an estimate, and the ends of its default range."""

    student: Student
    ranges: Ranges

    def forests(self) -> list[Forest]:
        return [*self.student.forests, self.ranges.below, self.ranges.above]

    def names(self) -> list[str]:
        return ["prediction", "lower", "upper"]

    def columns(self, sums: list[Value], horizons: Value | None) -> list[Value]:
        assert self.student.limits is not None
        estimate_sum, log_below, log_above = sums
        estimate = clip(estimate_sum, *self.student.limits.tolist())
        below = exp(log_below)
        above = exp(log_above)
        ends = [estimate - below, estimate + above]
        ends = [clip(end, *self.ranges.limits.tolist()) for end in ends]

        forecast = self.student.forecast
        if not isinstance(forecast, NumberForecast) or horizons is None:
            return [estimate, *ends]
        later_ends = forecast.range_ends(estimate, [below, above], horizons, COVERAGE, values)
        ends = [
            where(horizons > 0, later_end, end)
            for later_end, end in zip(later_ends, ends, strict=True)
        ]
        return [forecast.estimates(estimate, horizons, values), *ends]
