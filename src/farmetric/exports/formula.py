"""A `Formula` is the arithmetic that an export computes, from raw cells to output columns.

It runs on symbolic values, so it records a SQL query or an ONNX graph and computes nothing. An
`Engine` supplies the steps in which the two differ.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric.distillation.features import Feature
from farmetric.exports.grammar.dates import DateFields, seconds_since_1970
from farmetric.exports.grammar.words import UNREADABLE, SpellingRules, spelling_rules_for
from farmetric.exports.inputs import ExportInput
from farmetric.exports.values import ParsedColumn, Value, balanced_reduce
from farmetric.numerics.trees.forest import Forest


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
    """An engine supplies what SQL and ONNX cannot share: parsing, trees and matrix products."""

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
    def vector(self, source: ExportInput) -> tuple[list[Value], Value]:
        """Read a column of vectors. Return its coordinates, and a mask of the whole vectors."""

    @abstractmethod
    def product(self, row: Sequence[Value], matrix: Array) -> list[Value]:
        """Evaluate ``row @ matrix``."""

    @abstractmethod
    def forest_sum(self, splits: Splits, amounts: Mapping[int, Value]) -> Value:
        """Add up a forest's leaves. ``amounts`` has the values of the used features by index."""


@dataclass(frozen=True)
class Scores:
    """The scores are the symbolic outputs of a model.

    Attributes
    ----------
    columns : dict
        The numeric columns of `predict` or `transform`, by name.
    readable : dict
        For each input that the model reads, by name, a mask of the rows that could be parsed.
    """

    columns: dict[str, Value]
    readable: dict[str, Value]

    @property
    def is_readable(self) -> Value:
        """Return the mask of the rows in which every cell could be parsed."""
        return balanced_reduce("And", list(self.readable.values()))


class Formula(ABC):
    """A formula says which columns an export reads, and what it makes of them."""

    inputs: list[ExportInput]

    @property
    @abstractmethod
    def output_names(self) -> list[str]:
        """Return the names of `Scores.columns`."""

    @property
    def class_labels(self) -> Array | None:
        """Return the classes whose probabilities the outputs are, or None if they are not such."""
        return None

    @abstractmethod
    def record(self, engine: Engine) -> Scores:
        """Add the arithmetic to the engine's program."""


def read_column(
    source: ExportInput, engine: Engine, map_level: Callable[[float], float] | None = None
) -> ParsedColumn:
    """Parse a column into the numbers of `Cells`. ``map_level`` converts those of a category."""
    if source.kind == "number":
        return engine.number(source)
    if source.kind == "date":
        return seconds_since_1970(engine.date_fields(source), source)
    words = spelling_rules_for(source)
    if map_level is not None:
        words = words.map_numbers(map_level)
    value = engine.word(source, words)
    return ParsedColumn(value, ~value.equals(UNREADABLE))


def is_special_value(cell: Value, code: float) -> Value:
    """Compare a cell with a special value, in each form in which a database may hold that.

    A float32 holds -9.9 only approximately, and SQLite prints that approximation with 15 digits.
    """
    as_float32 = float(np.float32(code))
    distinct_forms = dict.fromkeys([code, as_float32, float(f"{as_float32:.15g}")])
    return balanced_reduce("Or", [cell.equals(form) for form in distinct_forms])
