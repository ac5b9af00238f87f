"""The formulas that turn numbers into inputs, and every constant that shapes them.

A sample is an array with one *row* for each column of the table, so that sorting and summing
run along memory. Missing values are NaN. Quantiles are order statistics rounded towards the middle:
they are values that occur, and even ten rows keep one outlier out of them.
"""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Floats

SAMPLE_ROWS = 20_000  # moments and quantiles to about 1% of a spread
TAIL = 0.05  # the bulk of a column lies between this quantile and its mirror image
FENCE = 1.0  # winsorise this many bulks beyond the bulk: 4.9 deviations for a normal column
STEP_FENCE = 4.0  # and no nearer than this many steps, for columns that are mostly one value
RARE_Z = 4.0  # the most that a typical step, or a rare flag or category, is scaled up to
SOFT_LIMIT = 4.0  # z-scores are left alone up to here
OUTER_KNOT = 0.01  # the first ramp starts at this quantile, and the last ends at its mirror image
MISSING_DISTANCE = 2.0  # how many spreads a missing value lies from a typical value
CYCLE_VARIANCE = 0.5  # of each calendar cycle, against 1 for the time itself
MIN_VARIANCE = 0.25  # a column that is nearly all missing is scaled up by 2 at most

DAY = 86_400.0
CYCLES = {"yearly": 365.2425 * DAY, "weekly": 7 * DAY, "daily": DAY}
MIN_TURNS = 2  # with fewer, a cycle cannot be told from the trend
MIN_PHASES = 4  # distinct positions within the cycle, out of PHASE_BINS
PHASE_BINS = 24
MAX_TICK = 0.26  # the finest step between dates, as a share of the cycle: quarters still count


@dataclass(frozen=True, eq=False)
class Summary:
    """For each column: the winsorised mean and deviation, and five ascending knots."""

    centre: Floats
    spread: Floats
    knots: Floats


def summarise(sample: Floats, low: Floats, high: Floats) -> Summary:
    """Summarise columns that vary, given a sample and the extremes over all the rows."""
    ordered = np.sort(sample, axis=1)
    unseen = np.isnan(ordered[:, 0])
    ordered[unseen, 0] = low[unseen]
    count = np.full(len(ordered), ordered.shape[1])
    incomplete = np.isnan(ordered[:, -1])
    count[incomplete] -= np.isnan(ordered[incomplete]).sum(axis=1)
    each = np.arange(len(ordered))

    def quantiles(share: float) -> tuple[Floats, Floats]:
        rank = np.minimum(np.ceil(share * (count - 1)).astype(np.intp), (count - 1) // 2)
        return ordered[each, rank], ordered[each, count - 1 - rank]

    median = quantiles(0.5)[0]
    centred = ordered - median[:, None]
    first, third = quantiles(0.25)
    # Where one value fills a quarter of the rows or more, quantiles alone understate the scale.
    tied = (first == median) | (third == median)
    widest = np.maximum(high - median, median - low)
    step = np.zeros(len(ordered))
    step[tied] = _typical_step(centred[tied], count[tied], widest[tied])
    bottom, top = quantiles(TAIL)
    reach = np.maximum(FENCE * (top - bottom), STEP_FENCE * step)
    low, high = np.maximum(low, bottom - reach), np.minimum(high, top + reach)

    np.clip(centred, (low - median)[:, None], (high - median)[:, None], out=centred)
    centred /= reach[:, None]  # so that squares neither overflow nor vanish
    mean, variance = moments(centred)
    spread = np.maximum(reach * np.sqrt(variance), step / RARE_Z)

    start, end = quantiles(OUTER_KNOT)
    start, end = np.where(start < first, start, low), np.where(end > third, end, high)
    knots = np.stack([np.maximum(start, low), first, median, third, np.minimum(end, high)], axis=1)
    return Summary(median + reach * mean, spread, knots)


def _typical_step(centred: Floats, count: np.ndarray, fallback: Floats) -> Floats:
    """Return the median distance from the median, among the values that differ from it."""
    distances = np.abs(centred)
    distances.sort(axis=1)
    ties = (distances == 0).sum(axis=1)
    step = distances[np.arange(len(distances)), (ties + count - 1) // 2]
    return np.where(ties < count, step, fallback)


def summarise_rare(values: Floats, starts: np.ndarray, n_rows: int) -> tuple[Floats, Floats]:
    """Return the centre and spread of `summarise` from the non-zero values alone.

    Column i holds ``values[starts[i]:starts[i + 1]]``: at least one, in under `TAIL` of the rows.
    """
    count = np.diff(starts)
    column = np.repeat(np.arange(len(count)), count)
    sizes = np.abs(values)
    step = sizes[np.lexsort((sizes, column))][starts[:-1] + (count - 1) // 2]
    steps = np.clip(values / step[column], -STEP_FENCE, STEP_FENCE)
    mean = np.bincount(column, steps, len(count)) / n_rows
    variance = np.bincount(column, steps**2, len(count)) / n_rows - mean**2
    return step * mean, step * np.maximum(np.sqrt(variance), 1 / RARE_Z)


def moments(sample: Floats) -> tuple[Floats, Floats]:
    """Return the mean and variance along the last axis, NaN aside, of values of order 1."""
    count, total = sample.shape[-1], sample.sum(axis=-1)
    if np.isnan(total).any():
        missing = np.isnan(sample)
        sample, count = np.where(missing, 0.0, sample), np.maximum(count - missing.sum(axis=-1), 1)
        total = sample.sum(axis=-1)
    mean = total / count
    squares = np.einsum("...i,...i->...", sample, sample) / count
    return mean, np.maximum(squares - mean**2, 0.0)


def soften(scores: Floats) -> Floats:
    """Compress z-scores past `SOFT_LIMIT` in place, keeping their order: 1e9 becomes about 7."""
    far = np.abs(scores) > SOFT_LIMIT
    if far.any():
        outliers = scores[far]
        excess = np.minimum(np.abs(outliers), np.finfo(np.float64).max) - SOFT_LIMIT
        scores[far] = np.copysign(SOFT_LIMIT + np.log1p(np.log1p(excess)), outliers)
    return scores


def unsoften(scores: Floats) -> Floats:
    """Undo `soften`, for z-scores of up to about a thousand."""
    excess = (np.abs(scores) - SOFT_LIMIT).clip(0, 2)
    restored = np.copysign(SOFT_LIMIT + np.expm1(np.expm1(excess)), scores)
    return np.where(excess > 0, restored, scores)


def shape(form: str, values: Floats, start: Floats, width: Floats) -> Floats:
    """Apply a form ("score", "ramp", "wave" or "gap") to ``(values - start) / width``.

    Model files call the flag of a missing value "gap".
    """
    if form == "gap":
        return np.isnan(values).astype(np.float64)
    position = values - start
    with np.errstate(over="ignore"):
        position /= width
    if form == "ramp":
        return np.clip(position, 0.0, 1.0, out=position)
    return np.sin(2 * np.pi * position) if form == "wave" else soften(position)


def unit_gain(variance: Floats) -> Floats:
    """Return the factor that gives ramps or flags of this total variance a variance of 1."""
    return 1 / np.maximum(np.sqrt(variance), 1 / RARE_Z)


def column_gain(value_variance: Floats, missing_share: Floats) -> Floats:
    """Return the factor that gives a column's values and missing flag a variance of 1."""
    variance = (1 - missing_share) * (value_variance + MISSING_DISTANCE**2 * missing_share)
    return 1 / np.sqrt(np.maximum(variance, MIN_VARIANCE))


def supported_cycles(seconds: Floats) -> list[str]:
    """Name the calendar cycles that the span and the resolution of these dates can show."""
    times = np.unique(seconds[~np.isnan(seconds)])
    if len(times) < MIN_TURNS * MIN_PHASES:
        return []
    trim = int(np.ceil(OUTER_KNOT * len(times)))
    span, tick = times[-1 - trim] - times[trim], np.diff(times).min()
    # Sparse dates are far apart however fine their clock, unless they all open a month.
    days = times.astype("datetime64[s]") + np.timedelta64(12, "h")
    monthly = any(len(np.unique(_day_of_month(days + shift))) == 1 for shift in (0, int(DAY)))
    return [
        name
        for name, period in CYCLES.items()
        if span >= MIN_TURNS * period
        and not (monthly and tick > MAX_TICK * period)
        and len(np.unique(np.floor(times % period / period * PHASE_BINS))) >= MIN_PHASES
    ]


def _day_of_month(times: np.ndarray) -> np.ndarray:
    return np.asarray(times.astype("datetime64[D]") - times.astype("datetime64[M]"))
