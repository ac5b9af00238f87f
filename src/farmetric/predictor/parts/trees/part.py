"""Boosted trees on the kept columns, which find the thresholds that a smooth distance blurs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Indices, Rows
from farmetric.data.tables import Encoding
from farmetric.numerics.links import LINKS
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.parts.base import Part, PartOutput
from farmetric.predictor.parts.trees.target_statistics import TargetStatistics
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class Trees(Part):
    """The forest's features are the values at ``numbers``, and then those of the ``categories``."""

    name = "trees"

    numbers: Indices
    categories: tuple[TargetStatistics, ...]
    forest: Forest
    link: str

    def predict(self, query: Query) -> PartOutput:
        features = tree_features(query.rows.values, self.numbers, self.categories)
        expected = LINKS[self.link].mean(self.forest.predict(features, query.pool))
        return PartOutput.of(expected, query.stored.target)

    def prior(self, target: Target) -> Array:
        return np.array([1.5])

    def check(self, target: Target, levels: Encoding) -> None:
        counts, outputs = (
            levels.level_counts,
            self.forest.n_outputs,
        )
        require(
            self.link == target.link_of(outputs)
            and self.forest.n_features == len(self.numbers) + (outputs + 1) * len(self.categories)
            and are_indices(self.numbers, len(counts), len(self.numbers))
            and all(
                0 <= each.position < len(counts)
                and counts[each.position] > 0
                and is_finite(each.table, counts[each.position] + 1, outputs + 1)
                for each in self.categories
            ),
            "the trees",
        )


def tree_columns(levels: Encoding) -> tuple[Array, list[int]]:
    """The values that are features as they are, and those that get statistics."""
    # One split tells two levels apart.
    counts = levels.level_counts
    return np.flatnonzero(levels.is_tabular_input & (counts <= 2)), np.flatnonzero(
        counts > 2
    ).tolist()


def tree_features(values: Rows, numbers: Indices, categories: Sequence[TargetStatistics]) -> Rows:
    return join_features(values[:, numbers], [each.transform(values) for each in categories])


def join_features(numbers: Rows, statistics: list[Array]) -> Rows:
    """A sparse table has no categories, and stays sparse."""
    return np.concatenate([numbers, *statistics], 1, dtype=np.float32) if statistics else numbers
