"""Give no weight to numeric targets that are not real amounts: sentinels and outliers.

A sentinel is a code for a missing value, such as -200 or 9999. An outlier is one of a very few
values that lie far beyond all the others, as a typing error does.
"""

from collections.abc import Iterator

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import format_count, quote
from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.sentinels import find_sentinels, is_nines
from farmetric.predictor.targets import Numbers


def without_sentinels(values: Array, weights: Array, name: object = None) -> Numbers:
    """Build a numeric target in which the rows with a sentinel have no weight, and warn of them.

    Nothing is a sentinel if fewer than two distinct amounts would be left. ``name`` is the target's
    name in the warning.
    """
    sentinels = set(find_sentinels(values))
    # A run of nines beyond a wide gap is a sentinel even if only one row has it.
    for is_far in _beyond_wide_gaps(values):
        far_values = np.unique(values[is_far])
        if all(abs(value) > 10 and is_nines(value) for value in far_values):
            sentinels.update(far_values.tolist())
    is_sentinel = np.isin(values, list(sentinels))
    amounts = values[~is_sentinel & (weights > 0)]
    if len(np.unique(amounts)) < 2:
        return Numbers.of(values, weights)
    target = Numbers.of(values, np.where(is_sentinel, 0, weights), tuple(sorted(sentinels)))
    if weights[is_sentinel].any():
        finding = _describe_sentinels(values[is_sentinel & (weights > 0)], name)
        warn(
            f"{finding}, where the others run from {target.low:,.6g} to {target.high:,.6g}. That "
            "is treated as a sentinel for a missing value, and such rows are left out of the fit "
            "and its scores."
        )
    return target


def scoring_weights(target: Numbers, truth: Array, weights: Array) -> Array:
    """Return the weights of rows to be scored, with 0 where the true value is a sentinel.

    That is one of the fit's sentinels, or a new one outside the range of the training targets.
    """
    new_sentinels = [
        code for code in find_sentinels(truth) if not target.low <= code <= target.high
    ]
    is_sentinel = np.isin(truth, [*target.sentinels, *new_sentinels]) & (weights > 0)
    if not is_sentinel.any():
        return weights
    finding = _describe_sentinels(truth[is_sentinel])
    finding += ", which is treated as a sentinel for a missing value."
    if not weights[~is_sentinel].any():
        raise InputError(f"{finding} No row is left to score.")
    warn(f"{finding} Such rows are left out of the scores.")
    return np.where(is_sentinel, 0, weights)


def without_outliers(target: Numbers, *, max_outliers: int = 4, max_share: float = 0.01) -> Numbers:
    """Give no weight to a very few values beyond a wide gap, which would dominate a squared error.

    One such value is always an outlier. But more than ``max_outliers``, or than ``max_share`` of
    the rows, are a subpopulation, and are kept.
    """
    active = np.flatnonzero(target.weights)
    limit = np.clip(max_share * len(active), 1, max_outliers)
    for is_far in _beyond_wide_gaps(target.values[active]):
        outliers = active[is_far]
        if len(outliers) > limit:
            continue
        weights = target.weights.copy()
        weights[outliers] = 0
        cleaned = Numbers.of(target.values, weights, target.sentinels)
        warn(
            f"The target is an extreme outlier in {format_count(len(outliers), 'row')}, such as "
            f"{target.values[outliers[0]]:,.6g} where the others run from {cleaned.low:,.6g} to "
            f"{cleaned.high:,.6g}. Such rows are excluded from training."
        )
        return cleaned
    return target


def _beyond_wide_gaps(
    values: Array, *, gap_ratio: float = 10.0, min_rows: int = 20
) -> Iterator[Array]:
    """Yield a mask of the values beyond each wide gap in the distances from the median.

    Across a wide gap, the distance grows by more than ``gap_ratio``. Even a Pareto tail of index
    1.5 does that in only one table of thirty. The innermost gap comes first. There are none unless
    ``min_rows`` values differ from the median.
    """
    distances = np.abs(values - np.median(values))
    # Where most rows share one value, such as 0, the others set the scale.
    ordered = np.sort(distances[distances > 0])
    if len(ordered) < min_rows:
        return
    outer_half = ordered[len(ordered) // 2 :]
    precedes_gap = outer_half[1:] > gap_ratio * outer_half[:-1]
    for distance_before_gap in outer_half[:-1][precedes_gap]:
        yield distances > distance_before_gap


def _describe_sentinels(sentinel_cells: Array, name: object = None) -> str:
    """Return a clause such as "The target is -200 in 12 rows"."""
    codes = " or ".join(canonical_text(code) for code in np.unique(sentinel_cells).tolist())
    subject = "The target" if name is None else f"The target {quote(name)}"
    return f"{subject} is {codes} in {format_count(len(sentinel_cells), 'row')}"
