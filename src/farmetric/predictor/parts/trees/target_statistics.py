"""Encode a category as numbers that a tree can split on: its level's mean target and row count.

A training row's own target must not leak into its features. So the training rows are cross-fitted:
they are split into inner folds, and each takes its means from the other folds. Leave-one-out means
would not do, since a row's target shows in how its mean differs from the rest of its level.
"""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array, Floats
from farmetric.predictor.targets import Target

INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class TargetStatistics:
    """This is the target encoding of one category, for rows that it was not fitted on.

    Attributes
    ----------
    position : int
        The category's position among a row's values.
    table : ndarray of shape (n_levels + 1, n_outputs + 1)
        Each level's mean outputs, and then its number of training rows. The last row is for unseen
        levels, whose index is -1.
    """

    position: int
    table: Floats

    def transform(self, values: Array) -> Array:
        """Look up the statistics of each row's level."""
        levels = values[:, self.position].astype(np.intp)
        return np.asarray(self.table[levels])


def cross_fit(
    values: Array,
    position: int,
    n_levels: int,
    target: Target,
    groups: Array,
    rng: np.random.Generator,
) -> tuple[TargetStatistics, Array]:
    """Return the encoding of the category at ``position``, and these rows' cross-fitted features.

    The rows of one of the ``groups`` share an inner fold, since they leak each other's target.
    """
    # The modulus turns an unseen level's -1 into the last index.
    levels = values[:, position].astype(np.intp) % (n_levels + 1)
    _, group_codes = np.unique(groups, return_inverse=True)
    inner_folds = rng.integers(INNER_FOLDS, size=group_codes.max() + 1)[group_codes]
    totals = level_totals(levels, n_levels, target, inner_folds)
    statistics, fold_tables = statistics_from_totals(position, totals)
    return statistics, fold_tables[inner_folds, levels]


def level_totals(levels: Array, n_levels: int, target: Target, inner_folds: Array) -> Array:
    """Sum the weighted outputs, the weights and the rows of each inner fold and level.

    The shape is (INNER_FOLDS, n_levels + 1, n_outputs + 2). The totals of chunks of rows add up.
    """
    n_slots = n_levels + 1
    slots = inner_folds * n_slots + levels
    # With None for weights, `bincount` counts the rows.
    summands = [*(target.outputs.T * target.weights), target.weights, None]
    totals = [np.bincount(slots, summand, INNER_FOLDS * n_slots) for summand in summands]
    return np.stack(totals, axis=1).reshape(INNER_FOLDS, n_slots, -1)


def statistics_from_totals(
    position: int, totals: Array, prior_rows: float = 5.0, few_levels: int = 16
) -> tuple[TargetStatistics, Array]:
    """Return the encoding for new rows, and a table like its own for each inner fold's rows.

    Parameters
    ----------
    position : int
        The category's position among a row's values.
    totals : ndarray
        The `level_totals` of the training rows.
    prior_rows : float
        A level's mean is shrunk towards the overall mean by n / (n + prior_rows). A prior of 20
        rows is no better.
    few_levels : int
        Up to this many levels are not cross-fitted, since their means only put them in an order.
        Cross-fitting would blur which level a row has, and costs 0.004 of the error on TabArena.
    """
    fold_sums = totals[..., :-1]
    row_counts = totals[..., -1:].sum(axis=0)
    level_sums = fold_sums.sum(axis=0)
    prior = prior_rows * level_sums.sum(axis=0) / level_sums[:, -1].sum()

    def shrunk_means(sums: Array) -> Array:
        with_prior = sums + prior
        return np.asarray(with_prior[..., :-1] / with_prior[..., -1:])

    statistics = TargetStatistics(position, np.hstack([shrunk_means(level_sums), row_counts]))
    n_levels = len(row_counts) - 1
    if n_levels <= few_levels:
        return statistics, np.stack([statistics.table] * INNER_FOLDS)
    out_of_fold_means = shrunk_means(level_sums - fold_sums)
    # A training row's count leaves out the row itself, as a new row's does.
    other_rows = np.stack([row_counts - 1] * INNER_FOLDS)
    return statistics, np.dstack([out_of_fold_means, other_rows])
