"""Frequency weights: a table in which each row stands for a count of equal cases.

In such a table, as GROUP BY writes it, the cases of one combination of values are split over rows
by their target. A fold that held out one of those rows would learn only the other targets, and so
predict the opposite. The cases are dealt to the folds instead, as if they had not been grouped.
"""

import numpy as np

from farmetric.arrays import Array, Rows
from farmetric.model.targets import Target
from farmetric.objective.copies import first_equal, first_same
from farmetric.training.copies import first_with_same_target
from farmetric.training.dependence import Given

# The share of the rows that must have the values of another row.
_SHARING = 0.25
# So many of those rows would have the other's target too, were the table not grouped.
_EXPECTED_DUPLICATES = 2


def case_counts(values: Rows, target: Target, given: Given, most: int) -> Array | None:
    """Return the number of cases in each row, or None if the weights are no counts.

    Weights are counts if rows often share their values, and yet no two share their target too.
    Survey weights, whose rows are single cases, do not look like that. The counts are scaled down
    to about ``most`` in all.
    """
    weights = target.weights
    twins = first_equal(values)
    for known in given.groups, given.times:
        if known is not None:
            twins = first_same(twins * (known.max() + 1) + known)
    n_rows = len(twins)
    shares = np.unique(target.values, return_counts=True)[1] / n_rows
    expected_duplicates = (n_rows - len(np.unique(twins))) * (shares @ shares)
    if (
        np.mean(np.bincount(twins)[twins] > 1) < _SHARING
        or expected_duplicates < _EXPECTED_DUPLICATES
        or len(np.unique(first_with_same_target(twins, target.values))) < n_rows
    ):
        return None
    counts = weights / _unit(weights / weights.min(), most) / weights.min()
    counts *= min(1, most / counts.sum())
    return np.asarray(counts.round().clip(1), np.intp)


def _unit(ratios: Array, most: int) -> float:
    """Return the weight of one case, as a share of the least weight.

    Only the weights' ratios are known here, so it is the largest that makes all of them whole.
    Weights that are no multiples of anything, such as sums of survey weights, count in the least.
    """
    distinct = np.unique(ratios)[:100]
    cases = np.arange(1, most + 1)[:, None] * distinct
    are_whole = (np.abs(cases - cases.round()) < 1e-6).all(axis=1)
    return 1 / (int(are_whole.argmax()) + 1)
