"""Frequency weights: a table in which each row stands for a count of equal cases.

In such a table, as GROUP BY writes it, the cases of one combination of values are split over rows
by their target. A fold that held out one of those rows would learn only the other targets, and so
predict the opposite. The cases are dealt to the folds instead, as if they had not been grouped.
"""

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric.predictor.fitting.rows.duplicates import first_with_same_target
from farmetric.predictor.fitting.rows.groups import GivenRowInfo
from farmetric.predictor.targets import Target
from farmetric.search.duplicates import first_occurrences, group_equal_rows

# The share of the rows that must have the values of another row.
_SHARING = 0.25
# Such rows must share their target less often than chance would have it, by so many deviations.
_DEVIATIONS = 2.3


def case_counts(values: Rows, target: Target, given: GivenRowInfo, most: int) -> Array | None:
    """Return the number of cases in each row, or None if the weights are no counts.

    The counts are scaled down to about ``most`` in all.
    """
    if not (given.has_counts or _is_aggregated(values, target, given)):
        return None
    ratios = target.weights / target.weights.min()
    counts = ratios / _unit(ratios, most)
    counts *= min(1, most / counts.sum())
    return np.asarray(counts.round().clip(1), np.intp)


def _is_aggregated(values: Rows, target: Target, given: GivenRowInfo) -> bool:
    """Tell whether many rows have identical values, and differ in their target beyond chance.

    Single cases with equal values, as in a weighted survey, agree at least as often as any two do.
    """
    twins = group_equal_rows(values)
    for known in given.groups, given.times:
        if known is not None:
            twins = first_occurrences(twins * (known.max() + 1) + known)
    if np.mean(np.bincount(twins)[twins] > 1) < _SHARING:
        return False
    shares = np.unique(target.values, return_counts=True)[1] / len(twins)
    chance = shares @ shares
    n_pairs = _count_pairs(twins)
    n_agreeing = _count_pairs(first_with_same_target(twins, target.values))
    deviation = np.sqrt(n_pairs * chance * (1 - chance))
    return bool(n_agreeing < n_pairs * chance - _DEVIATIONS * deviation)


def _count_pairs(groups: Array) -> float:
    sizes = np.bincount(groups)
    return float(sizes @ (sizes - 1) / 2)


def _unit(ratios: Array, most: int) -> float:
    """Return the weight of one case, as a share of the least weight.

    Only the weights' ratios are known here, so it is the largest that makes all of them whole.
    Weights that are no multiples of anything, such as sums of survey weights, count in the least.
    """
    distinct = np.unique(ratios)[:100]
    cases = np.arange(1, most + 1)[:, None] * distinct
    are_whole = (np.abs(cases - cases.round()) < 1e-6).all(axis=1)
    return 1 / (int(are_whole.argmax()) + 1)
