"""A category as numbers that a tree can split on: its mean target, and its number of rows."""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array, Floats
from farmetric.predictor.targets import Target

# A level's mean counts so many rows of the overall mean too. Twenty were no better.
_PRIOR_ROWS = 5.0
INNER_FOLDS = 5
# Means only put so few levels in an order. Cross-fitting them would blur which level a row has,
# and cost .004 of the error on TabArena.
_FEW_LEVELS = 16


@dataclass(frozen=True, eq=False)
class TargetStatistics:
    """``table`` has a line for each level and a last one for unseen levels, whose number is -1."""

    # The category's position among the values.
    position: int
    table: Floats

    def transform(self, values: Array) -> Array:
        return np.asarray(self.table[values[:, self.position].astype(np.intp)])


def cross_fit(
    values: Array,
    position: int,
    n_levels: int,
    target: Target,
    families: Array,
    rng: np.random.Generator,
) -> tuple[TargetStatistics, Array]:
    """The statistics for new rows, and those of these rows.

    Among many levels no row sees its own target: it takes its means from the other inner folds.
    Leaving out only the row itself would give that target away, as its difference from the others.
    The rows of a family share an inner fold.
    """
    levels = values[:, position].astype(np.intp) % (n_levels + 1)
    families = np.unique(families, return_inverse=True)[1]
    inner = rng.integers(INNER_FOLDS, size=families.max() + 1)[families]
    statistics, by_fold = from_tally(position, tally(levels, n_levels, target, inner))
    return statistics, by_fold[inner, levels]


def tally(levels: Array, n_levels: int, target: Target, inner: Array) -> Array:
    """By inner fold and level, the sums of the weighted outputs, the weights and the rows."""
    size, weights = n_levels + 1, target.weights
    terms = [*(target.outputs.T * weights), weights, None]
    sums = np.stack([np.bincount(inner * size + levels, x, INNER_FOLDS * size) for x in terms], 1)
    return sums.reshape(INNER_FOLDS, size, -1)


def from_tally(position: int, tallies: Array) -> tuple[TargetStatistics, Array]:
    """The statistics for new rows, and by inner fold and level those for the tallied ones."""
    sums, counts = tallies[..., :-1], tallies[..., -1:].sum(axis=0)
    whole = sums.sum(axis=0)
    prior = _PRIOR_ROWS * whole.sum(axis=0) / whole[:, -1].sum()

    def means(totals: Array) -> Array:
        return np.asarray((totals + prior)[..., :-1] / (totals + prior)[..., -1:])

    statistics = TargetStatistics(position, np.hstack([means(whole), counts]))
    if len(counts) - 1 <= _FEW_LEVELS:
        return statistics, np.stack([statistics.table] * INNER_FOLDS)
    return statistics, np.dstack([means(whole - sums), np.stack([counts - 1] * INNER_FOLDS)])
