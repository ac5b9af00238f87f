"""A category as numbers that a tree can split on: its mean target, and its number of rows."""

from dataclasses import dataclass

import numpy as np

from farmetric.arrays import Array
from farmetric.model.targets import Target
from farmetric.tables.cells import Floats

# A level's mean counts so many rows of the overall mean too. Twenty were no better.
_PRIOR_ROWS = 5.0
_INNER_FOLDS = 5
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
    levels, size = values[:, position].astype(np.intp) % (n_levels + 1), n_levels + 1
    families, weights = np.unique(families, return_inverse=True)[1], target.weights
    inner = rng.integers(_INNER_FOLDS, size=families.max() + 1)[families]
    terms = [*(target.outputs.T * weights), weights]
    sums = np.stack([np.bincount(inner * size + levels, x, _INNER_FOLDS * size) for x in terms], 1)
    sums = sums.reshape(_INNER_FOLDS, size, -1)
    whole, counts = sums.sum(axis=0), np.bincount(levels, minlength=size)
    prior = _PRIOR_ROWS * whole.sum(axis=0) / weights.sum()

    def means(totals: Array) -> Array:
        return np.asarray((totals + prior)[..., :-1] / (totals + prior)[..., -1:])

    statistics = TargetStatistics(position, np.column_stack([means(whole), counts]))
    if n_levels <= _FEW_LEVELS:
        return statistics, statistics.table[levels]
    return statistics, np.column_stack([means(whole - sums)[inner, levels], counts[levels] - 1])
