"""The steps from parsed cells to the columns of `predict`, which SQL and ONNX share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric.distillation.features import Feature
from farmetric.distillation.forecast import ClassForecast, NumberForecast
from farmetric.distillation.model import Compact
from farmetric.exports import values
from farmetric.exports.grammar.dates import DateFields, seconds_since_1970
from farmetric.exports.grammar.words import UNREADABLE, SpellingRules, spelling_rules_for
from farmetric.exports.inputs import ExportInput
from farmetric.exports.values import ParsedColumn, Value, balanced_reduce, clip, exp, log, where
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes


@dataclass(frozen=True)
class Splits:
    """A forest, a mask of its inner nodes, and the amount up to which each of those goes left."""

    forest: Forest
    is_split: Array
    edges: Array

    @classmethod
    def of(cls, forest: Forest, features: tuple[Feature, ...]) -> "Splits":
        is_split = forest.children[::2] != np.arange(len(forest.values))
        starts = np.cumsum([0, *(len(feature.edges) for feature in features)])
        edges = np.concatenate([*(feature.edges for feature in features), [0]])
        places = starts[forest.features] + forest.thresholds.astype(int)
        return cls(forest, is_split, edges[np.where(is_split, places, -1)])


class Engine(ABC):
    """The steps that SQL and ONNX cannot share: those on text, and the trees."""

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
        """Add up a forest's leaves, given the amounts of the used features by their numbers."""


@dataclass(frozen=True)
class Scores:
    """The numeric columns of `predict` by name, and by input the rows that were readable."""

    columns: dict[str, Value]
    readable: dict[str, Value]

    @property
    def is_readable(self) -> Value:
        return balanced_reduce("And", list(self.readable.values()))


def score_names(model: Compact) -> list[str]:
    if isinstance(model.target, Classes):
        return [f"probability_{label}" for label in model.target.labels]
    return ["prediction", "lower", "upper"]


def score(model: Compact, inputs: list[ExportInput], engine: Engine) -> Scores:
    """Add the whole model to the engine's program."""
    features = model.student.features
    forests = list(model.student.forests)
    if model.ranges is not None:
        forests += [model.ranges.below, model.ranges.above]
    splits = [Splits.of(forest, features) for forest in forests]
    used = np.concatenate([each.forest.features[each.is_split] for each in splits])

    cells: dict[int, ParsedColumn] = {}
    amounts = {}
    # ONNX needs one feature even where no tree splits.
    for number in np.unique(used).tolist() or [0]:
        feature = features[number]
        if feature.column not in cells:
            cells[feature.column] = read_column(inputs[feature.column], engine, feature)
        amounts[number] = _amounts(feature, cells[feature.column].value)

    horizons = None
    if (forecast := model.student.forecast) is not None:
        place = forecast.horizon.column
        if place not in cells:
            cells[place] = read_column(inputs[place], engine)
        horizons = forecast.horizon.of(cells[place].value, values)

    sums = [engine.forest_sum(each, amounts) for each in splits]
    if isinstance(model.target, Classes):
        columns = _probabilities(model, sums, horizons)
    else:
        columns = _estimate_and_range(model, sums, horizons)
    return Scores(
        columns=dict(zip(score_names(model), columns, strict=True)),
        readable={inputs[place].name: cell.is_readable for place, cell in cells.items()},
    )


def read_column(
    source: ExportInput, engine: Engine, feature: Feature | None = None
) -> ParsedColumn:
    """Parse a column into the numbers of `Cells`, or a category into its ``feature``'s amounts."""
    if source.kind == "number":
        return engine.number(source)
    if source.kind == "date":
        return seconds_since_1970(engine.date_fields(source), source)
    words = spelling_rules_for(source)
    if feature is not None and feature.form == "level":
        # An unordered category has this one feature, so one lookup can give its amount.
        words = words.map_numbers(lambda level: _rank(feature, level))
    value = engine.word(source, words)
    return ParsedColumn(value, ~value.equals(UNREADABLE))


def _rank(feature: Feature, level: float) -> float:
    return float(feature.amounts(np.full((1, feature.column + 1), level), {})[0])


def _amounts(feature: Feature, cell: Value) -> Value:
    """Translate `Feature.amounts`."""
    if feature.form == "level":
        return cell
    if feature.form == "phase":
        return where(cell.is_missing(), feature.fill, cell.floor() % feature.size)
    tests = [cell.is_missing(), *(_is_code(cell, code) for code in feature.codes.tolist())]
    if feature.form == "value":
        return where(balanced_reduce("Or", tests), feature.fill, cell)
    states = [where(test, state, 0) for state, test in enumerate(tests, 1)]
    return balanced_reduce("Add", states)


def _is_code(cell: Value, code: float) -> Value:
    """A float32 holds -9.9 only nearly, and SQLite prints that with 15 digits."""
    single = float(np.float32(code))
    forms = dict.fromkeys([code, single, float(f"{single:.15g}")])
    return balanced_reduce("Or", [cell.equals(form) for form in forms])


def _probabilities(model: Compact, sums: list[Value], horizons: Value | None) -> list[Value]:
    student = model.student
    if student.limits is not None:
        second = clip(sums[0], *student.limits.tolist())
        shares = [1 - second, second]
    else:
        odds = [exp(each - log(exp(each) + 1) * student.damping) for each in sums]
        total = balanced_reduce("Add", odds)
        shares = [each / total for each in odds]
    if isinstance(student.forecast, ClassForecast):
        return student.forecast.probabilities(shares, horizons, values)
    return shares


def _estimate_and_range(model: Compact, sums: list[Value], horizons: Value | None) -> list[Value]:
    assert model.student.limits is not None
    assert model.ranges is not None
    level = clip(sums[0], *model.student.limits.tolist())
    below, above = map(exp, sums[1:])
    ends = [clip(end, *model.ranges.limits.tolist()) for end in (level - below, level + above)]
    forecast = model.student.forecast
    if not isinstance(forecast, NumberForecast) or horizons is None:
        return [level, *ends]
    later_ends = forecast.ends(level, [below, above], horizons, COVERAGE, values)
    ends = [where(horizons > 0, *pair) for pair in zip(later_ends, ends, strict=True)]
    return [forecast.estimates(level, horizons, values), *ends]
