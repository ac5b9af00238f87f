"""Recognise frequency weights, with which each row represents a count of identical cases.

In such a table, as GROUP BY writes it, the cases of one combination of values are split over rows
by their target. A fold that held out one of those rows would learn only the other targets, and so
predict the opposite. The cases are assigned to the folds instead, as if they were not aggregated.
"""

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric.predictor.fitting.rows.duplicates import subdivide
from farmetric.predictor.fitting.rows.groups import GivenRowInfo
from farmetric.predictor.targets import Target
from farmetric.search.duplicates import group_equal_rows


def observation_counts(
    values: Rows, target: Target, given: GivenRowInfo, max_cases: int
) -> Array | None:
    """Return the number of cases in each row, or None if the weights are not counts.

    The weights must be positive. The counts are scaled down to about ``max_cases`` in all, but
    every row keeps at least one.
    """
    if not (given.has_counts or _is_aggregated(values, target, given)):
        return None
    ratios = target.weights / target.weights.min()
    counts = ratios / _weight_of_one_case(ratios, max_cases)
    counts *= min(1, max_cases / counts.sum())
    return np.asarray(counts.round().clip(1), np.intp)


def _is_aggregated(
    values: Rows,
    target: Target,
    given: GivenRowInfo,
    *,
    min_equal_share: float = 0.25,
    min_z: float = 2.3,
) -> bool:
    """Tell whether many rows have identical values, and differ in their target beyond chance.

    Single cases with equal values, as in a weighted survey, agree at least as often as any two do.
    At least ``min_equal_share`` of the rows must equal another, and the number of such pairs that
    agree must be ``min_z`` standard deviations below chance.
    """
    equal_rows = given.subdivide(group_equal_rows(values))
    equals_another = np.bincount(equal_rows)[equal_rows] > 1
    if np.mean(equals_another) < min_equal_share:
        return False
    _, target_counts = np.unique(target.values, return_counts=True)
    target_shares = target_counts / len(equal_rows)
    chance_agreement = target_shares @ target_shares
    n_pairs = _count_pairs(equal_rows)
    n_agreeing = _count_pairs(subdivide(equal_rows, target.values))
    standard_deviation = np.sqrt(n_pairs * chance_agreement * (1 - chance_agreement))
    return bool(n_agreeing < n_pairs * chance_agreement - min_z * standard_deviation)


def _count_pairs(grouping: Array) -> float:
    """Return the number of pairs of rows that share a group."""
    sizes = np.bincount(grouping)
    return float(sizes @ (sizes - 1) / 2)


def _weight_of_one_case(
    ratios: Array, max_cases: int, *, max_distinct: int = 100, tolerance: float = 1e-6
) -> float:
    """Return the weight of one case, as a share of the smallest weight.

    Only the weights' ratios are known here, so it is the greatest common divisor of the smallest
    ``max_distinct`` ratios. If they have none, as sums of survey weights do not, the result is 1.
    """
    distinct_ratios = np.unique(ratios)[:max_distinct]
    multiples = np.arange(1, max_cases + 1)[:, None] * distinct_ratios
    are_integers = (np.abs(multiples - multiples.round()) < tolerance).all(axis=1)
    cases_in_lightest_row = int(are_integers.argmax()) + 1
    return 1 / cases_in_lightest_row
