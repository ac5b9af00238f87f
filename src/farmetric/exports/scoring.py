"""State a compact model's arithmetic once, from parsed cells to the columns of `predict`.

`record_scores` runs on symbolic values, so it records a SQL query or an ONNX graph and computes
nothing. An `Engine` supplies the steps in which the two differ.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.distillation.features import Feature
from farmetric.distillation.forecast import ClassForecast, NumberForecast
from farmetric.distillation.model import Compact, Ranges
from farmetric.distillation.student import Student
from farmetric.exports import values
from farmetric.exports.grammar.dates import DateFields, seconds_since_1970
from farmetric.exports.grammar.words import UNREADABLE, SpellingRules, spelling_rules_for
from farmetric.exports.inputs import ExportInput
from farmetric.exports.values import ParsedColumn, Value, balanced_reduce, clip, exp, log, where
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes, Numbers


@dataclass(frozen=True)
class Splits:
    """A forest splits on bins, and these are its thresholds in the features' own values.

    Attributes
    ----------
    forest : Forest
    is_split : ndarray of shape (n_nodes,)
        The mask of the inner nodes.
    edges : ndarray of shape (n_nodes,)
        The greatest value of a node's feature that goes to its left child. A leaf has 0.
    """

    forest: Forest
    is_split: Array
    edges: Array

    @classmethod
    def of(cls, forest: Forest, features: tuple[Feature, ...]) -> "Splits":
        """Look up each node's bin among the edges of its feature."""
        is_split = forest.children[::2] != np.arange(len(forest.values))
        # The features' edges are laid end to end, followed by the 0 for leaves.
        all_edges = np.concatenate([*(feature.edges for feature in features), [0]])
        starts = np.cumsum([0, *(len(feature.edges) for feature in features)])
        positions = starts[forest.features] + forest.thresholds.astype(int)
        return cls(forest, is_split, all_edges[np.where(is_split, positions, -1)])


class Engine(ABC):
    """An engine supplies what SQL and ONNX cannot share: parsing cells, and evaluating trees."""

    @abstractmethod
    def number(self, source: ExportInput) -> ParsedColumn:
        """Read a column of numbers."""

    @abstractmethod
    def word(self, source: ExportInput, words: SpellingRules) -> Value:
        """Look up a column of categories or booleans."""

    @abstractmethod
    def date_fields(self, source: ExportInput) -> DateFields:
        """Cut a column of dates into its fields."""

    @abstractmethod
    def forest_sum(self, splits: Splits, amounts: Mapping[int, Value]) -> Value:
        """Add up a forest's leaves. ``amounts`` has the values of the used features by index."""


@dataclass(frozen=True)
class Scores:
    """The scores are the symbolic outputs of a model.

    Attributes
    ----------
    columns : dict
        The numeric columns of `predict`, by name.
    readable : dict
        For each input that the model reads, by name, a mask of the rows that could be parsed.
    """

    columns: dict[str, Value]
    readable: dict[str, Value]

    @property
    def is_readable(self) -> Value:
        """Return the mask of the rows in which every cell could be parsed."""
        return balanced_reduce("And", list(self.readable.values()))


def score_names(model: Compact) -> list[str]:
    """Return the names of `Scores.columns`."""
    return _head_for(model).names()


def record_scores(model: Compact, inputs: list[ExportInput], engine: Engine) -> Scores:
    """Add the whole model to the engine's program. ``inputs`` describes the kept columns."""
    head = _head_for(model)
    features = model.student.features
    all_splits = [Splits.of(forest, features) for forest in head.forests()]
    used = np.concatenate([splits.forest.features[splits.is_split] for splits in all_splits])

    parsed: dict[int, ParsedColumn] = {}
    feature_values = {}
    # ONNX needs one feature even where no tree splits.
    for index in np.unique(used).tolist() or [0]:
        feature = features[index]
        if feature.column not in parsed:
            parsed[feature.column] = read_column(inputs[feature.column], engine, feature)
        feature_values[index] = _feature_value(feature, parsed[feature.column].value)

    horizons = None
    forecast = model.student.forecast
    if forecast is not None:
        time_column = forecast.horizon.column
        if time_column not in parsed:
            parsed[time_column] = read_column(inputs[time_column], engine)
        horizons = forecast.horizon.of(parsed[time_column].value, values)

    sums = [engine.forest_sum(splits, feature_values) for splits in all_splits]
    return Scores(
        columns=dict(zip(head.names(), head.columns(sums, horizons), strict=True)),
        readable={inputs[column].name: cells.is_readable for column, cells in parsed.items()},
    )


def read_column(
    source: ExportInput, engine: Engine, feature: Feature | None = None
) -> ParsedColumn:
    """Parse a column into the numbers of `Cells`, or a category into its ``feature``'s ranks."""
    if source.kind == "number":
        return engine.number(source)
    if source.kind == "date":
        return seconds_since_1970(engine.date_fields(source), source)
    words = spelling_rules_for(source)
    if feature is not None and feature.form == "level":
        # An unordered category has only this feature, so one lookup can give its value.
        words = words.map_numbers(lambda level: _level_rank(feature, level))
    value = engine.word(source, words)
    return ParsedColumn(value, ~value.equals(UNREADABLE))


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
    state_masks += [_is_special_value(cell, code) for code in feature.codes.tolist()]
    if feature.form == "value":
        return where(balanced_reduce("Or", state_masks), feature.fill, cell)
    states = [where(mask, state, 0) for state, mask in enumerate(state_masks, start=1)]
    return balanced_reduce("Add", states)


def _is_special_value(cell: Value, code: float) -> Value:
    """Compare a cell with a special value, in each form in which a database may hold that.

    A float32 holds -9.9 only approximately, and SQLite prints that approximation with 15 digits.
    """
    as_float32 = float(np.float32(code))
    distinct_forms = dict.fromkeys([code, as_float32, float(f"{as_float32:.15g}")])
    return balanced_reduce("Or", [cell.equals(form) for form in distinct_forms])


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
        f"SQL and ONNX can predict classes or a number, but this target is {model.target.task}."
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
