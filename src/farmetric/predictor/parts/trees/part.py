"""Predict with boosted trees, and build the features that they split on."""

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
    """This part predicts with a gradient-boosted forest.

    Attributes
    ----------
    numeric_positions : ndarray of int
        The positions of the values that the forest takes as they are. They are its first features.
    categories : tuple of TargetStatistics
        The target encoding of each category, which gives the remaining features.
    forest : Forest
        It maps the features to scores.
    link : str
        The key in `LINKS` of the link that maps scores to expected outputs.
    """

    name = "trees"

    numeric_positions: Indices
    categories: tuple[TargetStatistics, ...]
    forest: Forest
    link: str

    def predict(self, query: Query) -> PartOutput:
        features = tree_features(query.rows.values, self.numeric_positions, self.categories)
        expected = LINKS[self.link].mean(self.forest.predict(features, query.pool))
        return PartOutput.of(expected, query.stored.target)

    def prior(self, target: Target) -> Array:
        return np.array([1.5])

    def check(self, target: Target, value_encoding: Encoding) -> None:
        level_counts = value_encoding.level_counts
        n_values = len(level_counts)
        n_statistics = self.forest.n_outputs + 1
        require(
            self.link == target.link_of(self.forest.n_outputs)
            and self.forest.n_features
            == len(self.numeric_positions) + n_statistics * len(self.categories)
            and are_indices(self.numeric_positions, n_values, len(self.numeric_positions)),
            "the trees",
        )
        for category in self.categories:
            require(0 <= category.position < n_values, "the trees")
            n_levels = level_counts[category.position]
            has_valid_table = is_finite(category.table, n_levels + 1, n_statistics)
            require(n_levels > 0 and has_valid_table, "the trees")


def tree_columns(value_encoding: Encoding) -> tuple[Array, list[int]]:
    """Return the positions of the values to use as they are, and of those to target-encode."""
    # A category with two levels needs no encoding, since one split separates them.
    needs_encoding = value_encoding.level_counts > 2
    numeric = np.flatnonzero(value_encoding.is_tabular_input & ~needs_encoding)
    categorical = np.flatnonzero(needs_encoding).tolist()
    return numeric, categorical


def tree_features(values: Rows, numeric: Indices, categories: Sequence[TargetStatistics]) -> Rows:
    """Return the forest's features for new rows with these values."""
    statistics = [category.transform(values) for category in categories]
    return join_features(values[:, numeric], statistics)


def join_features(numbers: Rows, statistics: list[Array]) -> Rows:
    """Put the numbers and the categories' target statistics side by side."""
    if not statistics:
        # A sparse table has no categories, and so stays sparse.
        return numbers
    return np.concatenate([numbers, *statistics], axis=1, dtype=np.float32)
