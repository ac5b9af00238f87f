"""Target values that are no amounts, and so get no weight: sentinel values and mistyped ones."""

from collections.abc import Iterator

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import format_count, quote
from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.sentinels import find_sentinels, is_nines
from farmetric.predictor.targets import Numbers

# An outlier is so many times as far out as all the others. Even Pareto's tail of index 1.5 does
# that in only one table of thirty.
_BREAK = 10.0
# Far values that are more than so many, or than this share of the rows, are a kind of row.
_MOST_OUTLIERS = 4
_MOST_SHARE = 0.01
_FEWEST_ROWS = 20


def without_sentinels(values: Array, weights: Array, name: object = None) -> Numbers:
    """Return the target in which rows with a sentinel value, such as -200, have no weight."""
    sentinels = set(find_sentinels(values))
    # Nines beyond a wide break are a sentinel even in one row.
    for is_far in _beyond_breaks(values):
        far = np.unique(values[is_far])
        if all(abs(value) > 10 and is_nines(value) for value in far):
            sentinels.update(far.tolist())
    is_sentinel = np.isin(values, list(sentinels))
    amounts = values[~is_sentinel & (weights > 0)]
    if len(np.unique(amounts)) < 2:
        return Numbers.of(values, weights)
    target = Numbers.of(values, np.where(is_sentinel, 0, weights), tuple(sorted(sentinels)))
    if weights[is_sentinel].any():
        warn(
            f"{_describe(values[is_sentinel & (weights > 0)], name)}, where the others run from "
            f"{target.low:,.6g} to {target.high:,.6g}. That is taken as a code for a missing "
            "value, and such rows are left out of the fit and its scores."
        )
    return target


def scoring_weights(target: Numbers, truth: Array, weights: Array) -> Array:
    """Return the weights of rows to be scored, with 0 where the true value is a sentinel."""
    new_sentinels = [
        code for code in find_sentinels(truth) if not target.low <= code <= target.high
    ]
    is_sentinel = np.isin(truth, [*target.sentinels, *new_sentinels]) & (weights > 0)
    if not is_sentinel.any():
        return weights
    finding = f"{_describe(truth[is_sentinel])}, which is taken as a code for a missing value."
    if not weights[~is_sentinel].any():
        raise InputError(f"{finding} No row is left to score.")
    warn(f"{finding} Such rows are left out of the scores.")
    return np.where(is_sentinel, 0, weights)


def without_outliers(target: Numbers) -> Numbers:
    """Give no weight to a very few values beyond a wide break. One would rule a squared error."""
    active = np.flatnonzero(target.weights)
    most = np.clip(_MOST_SHARE * len(active), 1, _MOST_OUTLIERS)
    for is_far in _beyond_breaks(target.values[active]):
        outliers = active[is_far]
        if len(outliers) > most:
            continue
        weights = target.weights.copy()
        weights[outliers] = 0
        usual = Numbers.of(target.values, weights, target.sentinels)
        warn(
            f"The target is far out in {format_count(len(outliers), 'row')}, such as "
            f"{target.values[outliers[0]]:,.6g} where the others run from {usual.low:,.6g} to "
            f"{usual.high:,.6g}. Such rows are not learned from."
        )
        return usual
    return target


def _beyond_breaks(values: Array) -> Iterator[Array]:
    """Yield a mask of the values beyond each wide break in the distances from the median."""
    distances = np.abs(values - np.median(values))
    # Where most rows share one value, such as 0, the others set the scale.
    ordered = np.sort(distances[distances > 0])
    if len(ordered) < _FEWEST_ROWS:
        return
    outer = ordered[len(ordered) // 2 :]
    for last in outer[:-1][outer[1:] > _BREAK * outer[:-1]]:
        yield distances > last


def _describe(sentinel_cells: Array, name: object = None) -> str:
    codes = " or ".join(canonical_text(code) for code in np.unique(sentinel_cells).tolist())
    subject = "The target" if name is None else f"The target {quote(name)}"
    return f"{subject} is {codes} in {format_count(len(sentinel_cells), 'row')}"
