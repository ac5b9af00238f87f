"""Define the formulas that turn numeric columns into model inputs, robustly to outliers.

A column is winsorised and standardised to a z-score, whose extremes are compressed. It may also
give *ramps*, which rise from 0 to 1 between two of its quantiles, a flag for missing values, and
for dates the sine waves of calendar cycles.

A sample is an array with one *row* for each column of the table, so that sorting and summing run
along memory. Missing values are NaN. Quantiles are order statistics rounded towards the median:
they are values that occur, and even among ten rows a single outlier is never one of them.
"""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array, Floats

# A sample of this size gives moments and quantiles to about 1% of a standard deviation.
SAMPLE_ROWS = 20_000
# The bulk of a column lies between the quantiles TAIL and 1 - TAIL.
TAIL_QUANTILE = 0.05
# The winsorising fences lie at least this many typical steps beyond the bulk. That matters for a
# column that is mostly one value, whose bulk has no width. See `_typical_step`.
_FENCE_STEPS = 4.0
# A typical step, or a rare flag or category, is scaled up to at most this z-score.
MAX_RARE_Z_SCORE = 4.0
# Z-scores are left alone up to this size, and compressed beyond it.
SOFT_LIMIT = 4.0
# The first ramp starts at this quantile, and the last one ends at 1 minus it.
_OUTER_KNOT_QUANTILE = 0.01
# A missing value lies this many standard deviations from a typical value.
MISSING_DISTANCE = 2.0
# Each calendar cycle gets this variance, against 1 for the time itself.
CYCLE_VARIANCE = 0.5

_SECONDS_PER_DAY = 86_400.0
# These are the periods of the calendar cycles, in seconds.
CYCLES = {
    "yearly": 365.2425 * _SECONDS_PER_DAY,
    "weekly": 7 * _SECONDS_PER_DAY,
    "daily": _SECONDS_PER_DAY,
}


@dataclass(frozen=True, eq=False)
class Summary:
    """A summary holds the robust statistics of several columns."""

    # These are the winsorised mean and standard deviation, each of shape (n_columns,).
    centre: Floats
    spread: Floats
    # The ramps run between five ascending knots: a low quantile, the quartiles and a high quantile.
    # The shape is (n_columns, 5).
    knots: Floats


def summarise(sample: Floats, low: Floats, high: Floats, *, fence: float = 1.0) -> Summary:
    """Summarise non-constant columns, given a sample and the extremes over all the rows.

    Values are winsorised at ``fence`` times the width of the bulk beyond the bulk. For a normal
    column, the default is 4.9 standard deviations from the mean.
    """
    ordered, n_present = _sort_sample(sample, fallback=low)
    columns = np.arange(len(ordered))

    def quantile_pair(level: float) -> tuple[Floats, Floats]:
        """Return each column's quantiles at ``level`` and at ``1 - level``."""
        rank = np.ceil(level * (n_present - 1)).astype(np.intp)
        rank = np.minimum(rank, (n_present - 1) // 2)
        return ordered[columns, rank], ordered[columns, n_present - 1 - rank]

    median, _ = quantile_pair(0.5)
    centred = ordered - median[:, None]
    lower_quartile, upper_quartile = quantile_pair(0.25)

    # Where one value fills a quarter of the rows or more, quantiles alone understate the scale.
    is_tied = (lower_quartile == median) | (upper_quartile == median)
    max_deviation = np.maximum(high - median, median - low)
    step = np.zeros(len(ordered))
    step[is_tied] = _typical_step(centred[is_tied], n_present[is_tied], max_deviation[is_tied])

    bulk_low, bulk_high = quantile_pair(TAIL_QUANTILE)
    margin = np.maximum(fence * (bulk_high - bulk_low), _FENCE_STEPS * step)
    lower_fence = np.maximum(low, bulk_low - margin)
    upper_fence = np.minimum(high, bulk_high + margin)

    np.clip(centred, (lower_fence - median)[:, None], (upper_fence - median)[:, None], out=centred)
    centred /= margin[:, None]  # so that squares neither overflow nor underflow
    mean, variance = moments(centred)
    centre = median + margin * mean
    spread = np.maximum(margin * np.sqrt(variance), step / MAX_RARE_Z_SCORE)

    # An outer knot that coincides with its quartile moves out to the fence, and none lies beyond.
    first_knot, last_knot = quantile_pair(_OUTER_KNOT_QUANTILE)
    first_knot = np.where(first_knot < lower_quartile, first_knot, lower_fence)
    last_knot = np.where(last_knot > upper_quartile, last_knot, upper_fence)
    first_knot = np.maximum(first_knot, lower_fence)
    last_knot = np.minimum(last_knot, upper_fence)
    knots = np.stack([first_knot, lower_quartile, median, upper_quartile, last_knot], axis=1)
    return Summary(centre, spread, knots)


def _sort_sample(sample: Floats, fallback: Floats) -> tuple[Floats, Array]:
    """Sort each column's values with NaN last, and count those that are present.

    A column that is all missing in the sample gets its ``fallback`` as its only value.
    """
    ordered = np.sort(sample, axis=1)
    is_all_missing = np.isnan(ordered[:, 0])
    ordered[is_all_missing, 0] = fallback[is_all_missing]
    n_present = np.full(len(ordered), ordered.shape[1])
    has_missing = np.isnan(ordered[:, -1])
    n_present[has_missing] -= np.isnan(ordered[has_missing]).sum(axis=1)
    return ordered, n_present


def _typical_step(centred: Floats, n_present: Array, fallback: Floats) -> Floats:
    """Return the median distance from the median, among the values that differ from it.

    A column in which no sampled value differs gets its ``fallback``.
    """
    distances = np.abs(centred)
    distances.sort(axis=1)
    n_ties = (distances == 0).sum(axis=1)
    step = distances[np.arange(len(distances)), (n_ties + n_present - 1) // 2]
    return np.where(n_ties < n_present, step, fallback)


def summarise_rare(values: Floats, starts: Array, n_rows: int) -> tuple[Floats, Floats]:
    """Return the centre and spread of `summarise` for sparse columns, from their non-zeros alone.

    Column i holds ``values[starts[i]:starts[i + 1]]``. It must have at least one non-zero value,
    and have them in less than the fraction `TAIL_QUANTILE` of the rows.
    """
    n_nonzero = np.diff(starts)
    n_columns = len(n_nonzero)
    columns = np.repeat(np.arange(n_columns), n_nonzero)

    magnitudes = np.abs(values)
    sorted_magnitudes = magnitudes[np.lexsort((magnitudes, columns))]
    step = sorted_magnitudes[starts[:-1] + (n_nonzero - 1) // 2]

    winsorised = np.clip(values / step[columns], -_FENCE_STEPS, _FENCE_STEPS)
    mean = np.bincount(columns, winsorised, n_columns) / n_rows
    variance = np.bincount(columns, winsorised**2, n_columns) / n_rows - mean**2
    centre = step * mean
    spread = step * np.maximum(np.sqrt(variance), 1 / MAX_RARE_Z_SCORE)
    return centre, spread


def moments(sample: Floats) -> tuple[Floats, Floats]:
    """Return the mean and variance along the last axis, ignoring NaN.

    The values must be of order 1, since the variance comes from the raw sum of squares.
    """
    count = sample.shape[-1]
    total = sample.sum(axis=-1)
    if np.isnan(total).any():
        is_missing = np.isnan(sample)
        sample = np.where(is_missing, 0.0, sample)
        count = np.maximum(count - is_missing.sum(axis=-1), 1)
        total = sample.sum(axis=-1)
    mean = total / count
    mean_square = np.einsum("...i,...i->...", sample, sample) / count
    return mean, np.maximum(mean_square - mean**2, 0.0)


def compress_outliers(scores: Floats) -> Floats:
    """Compress z-scores past `SOFT_LIMIT` in place, keeping their order: 1e9 becomes about 7."""
    is_outlier = np.abs(scores) > SOFT_LIMIT
    if is_outlier.any():
        outliers = scores[is_outlier]
        excess = np.minimum(np.abs(outliers), np.finfo(np.float64).max) - SOFT_LIMIT
        scores[is_outlier] = np.copysign(SOFT_LIMIT + np.log1p(np.log1p(excess)), outliers)
    return scores


def decompress_outliers(scores: Floats) -> Floats:
    """Undo `compress_outliers`, for original z-scores of up to about 600."""
    excess = (np.abs(scores) - SOFT_LIMIT).clip(0, 2)
    restored = np.copysign(SOFT_LIMIT + np.expm1(np.expm1(excess)), scores)
    return np.where(excess > 0, restored, scores)


def apply_basis(form: str, values: Floats, start: Floats, width: Floats) -> Floats:
    """Apply a basis function to ``(values - start) / width``.

    ``form`` is the function's name in model files: "score" for a compressed z-score, "ramp" for a
    value clipped to [0, 1], "wave" for a sine of period ``width``, or "gap" for a missing flag.
    """
    if form == "gap":
        return np.isnan(values).astype(np.float64)
    scaled = values - start
    with np.errstate(over="ignore"):
        scaled /= width
    if form == "ramp":
        return np.clip(scaled, 0.0, 1.0, out=scaled)
    if form == "wave":
        return np.sin(2 * np.pi * scaled)
    return compress_outliers(scaled)


def unit_gain(variance: Floats) -> Floats:
    """Return the factor, up to `MAX_RARE_Z_SCORE`, that gives ramps or flags a variance of 1."""
    return 1 / np.maximum(np.sqrt(variance), 1 / MAX_RARE_Z_SCORE)


def column_gain(
    value_variance: Floats, missing_share: Floats, *, min_variance: float = 0.25
) -> Floats:
    """Return the factor that gives a column's values and missing flag a total variance of 1.

    With the default ``min_variance``, a column that is nearly all missing is at most doubled.
    """
    variance = (1 - missing_share) * (value_variance + MISSING_DISTANCE**2 * missing_share)
    return 1 / np.sqrt(np.maximum(variance, min_variance))


def supported_cycles(
    seconds: Floats,
    *,
    min_periods: int = 2,
    min_phases: int = 4,
    n_phase_bins: int = 24,
    max_resolution: float = 0.26,
) -> list[str]:
    """Name the `CYCLES` that the span and the resolution of these dates can show.

    Parameters
    ----------
    seconds : ndarray
        The dates, in seconds since 1970, with NaN for a missing one.
    min_periods : int
        The dates must span this many periods. With fewer, a cycle is confounded with the trend.
    min_phases, n_phase_bins : int
        The dates must fall into at least ``min_phases`` of the cycle's ``n_phase_bins`` equal bins.
    max_resolution : float
        For monthly dates, the smallest gap must be at most this fraction of the period. The default
        lets quarterly dates show a yearly cycle.
    """
    times = np.unique(seconds[~np.isnan(seconds)])
    if len(times) < min_periods * min_phases:
        return []
    n_trimmed = int(np.ceil(_OUTER_KNOT_QUANTILE * len(times)))
    span = times[-1 - n_trimmed] - times[n_trimmed]
    smallest_gap = np.diff(times).min()
    # Sparse dates lie far apart however precisely they are recorded. So their gaps show their
    # resolution only if they are monthly.
    is_monthly = _are_monthly(times)

    cycles = []
    for name, period in CYCLES.items():
        if span < min_periods * period:
            continue
        if is_monthly and smallest_gap > max_resolution * period:
            continue
        phase_bins = np.floor(times % period / period * n_phase_bins)
        if len(np.unique(phase_bins)) >= min_phases:
            cycles.append(name)
    return cycles


def _are_monthly(seconds: Floats) -> bool:
    """Tell whether the dates, to the nearest midnight, share a day of the month or all end one."""
    dates = seconds.astype("datetime64[s]") + np.timedelta64(12, "h")
    for shift_seconds in (0, int(_SECONDS_PER_DAY)):
        shifted = dates + shift_seconds
        days_of_month = shifted.astype("datetime64[D]") - shifted.astype("datetime64[M]")
        if len(np.unique(days_of_month)) == 1:
            return True
    return False
