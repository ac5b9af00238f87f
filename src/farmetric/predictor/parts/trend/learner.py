"""Fit the trend of the time column, and the drift of the target's level around that trend."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy import linalg

from farmetric._core.arrays import Array
from farmetric.data.tables.encoders import NumberEncoder
from farmetric.numerics.links import LINKS
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.fitting.rows.time_order import assign_periods
from farmetric.predictor.parts.base import EFFECTS, TREND, Part, PartOutputs
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.learner import Examples, Fold, Learner, LearningContext, PartFit
from farmetric.predictor.parts.trend.part import TimeAxis, Trend
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Target


@dataclass(frozen=True)
class TrendLearner(Learner):
    """It fits the trend where the folds run forward in a time that one of the columns holds."""

    key = TREND
    needs = (EFFECTS,)

    def suits(self, examples: Examples, folds: Sequence[Fold]) -> bool:
        return examples.time_position is not None

    def combine(
        self, context: LearningContext, results: Mapping[Hashable, Any], pool: ThreadPool
    ) -> "TrendFit":
        examples = context.examples
        assert examples.time_position is not None
        fold_parts = [
            fit_trend(examples, cast(Effects, effects), examples.time_position, fold.train)
            for effects, fold in zip(context.fits[EFFECTS].fold_parts, context.folds, strict=True)
        ]
        return TrendFit(examples, examples.time_position, fold_parts)


@dataclass(frozen=True, eq=False)
class TrendFit(PartFit):
    """The trend follows the value at ``position``. Shuffled folds have no parts for it."""

    needs = (EFFECTS,)

    examples: Examples
    position: int
    fold_parts: Sequence[Trend] = ()

    def on_all_rows(self, earlier: Mapping[str, Part], pool: ThreadPool) -> Trend:
        rows = np.arange(len(self.examples.rows))
        return fit_trend(self.examples, cast(Effects, earlier[EFFECTS]), self.position, rows)

    def on_some_rows(
        self, train: Array, finished: Ensemble, earlier: Mapping[str, Part], pool: ThreadPool
    ) -> Trend:
        return fit_trend(self.examples, cast(Effects, earlier[EFFECTS]), self.position, train)


def fit_trend(examples: Examples, effects: Effects, position: int, rows: Array) -> Trend:
    """Fit a straight line to the effect of the time, which is the value at ``position``.

    ``rows`` are the examples that the effects were fitted on. The result has no drift yet.
    """
    times = examples.rows.values[rows, position].astype(np.float64)
    start = float(times.min())
    # A fold's training rows can all have one time.
    end = float(times.max()) if np.ptp(times) else start + 1
    centred = times - times.mean()
    slope = centred @ _time_effect(effects, position, times) / (centred @ centred or 1)
    axis = TimeAxis(position, start, end, _gain(examples, position))
    return Trend(effects, axis, slope * (end - start), time_ceilings(examples, position, rows))


def time_ceilings(examples: Examples, position: int, rows: Array) -> Array:
    """Return `Trend.ceilings` for these training rows."""
    encoded = examples.rows
    is_time = encoded.input_columns == encoded.value_columns[position]
    ceilings = np.full(len(is_time), np.inf, np.float32)
    ceilings[is_time] = encoded.inputs[np.ix_(rows, is_time)].max(axis=0)
    return ceilings


def with_uncertainty(
    trend: Trend,
    examples: Examples,
    weight: float,
    growth: float,
    *,
    drift_inflation: float = 1.5,
    bend: float = 0.2,
) -> Trend:
    """Return the trend with the fields that widen a forecast's range.

    Parameters
    ----------
    trend : Trend
    examples : Examples
    weight : float
        The trend's weight in the stack for later rows.
    growth : float
        The `error_growth` of held-out later rows.
    drift_inflation : float
        All later rows share one path of the level, so ranges that hold on average fail together.
        With the default, 90% ranges hold 85% of the rows in nine of ten simulated random walks.
    bend : float
        See `Trend.bend`. Even a trend that held in every fold may bend. With the default, a 90%
        range one training period ahead allows for two thirds less growth, or more.
    """
    # At a horizon of one training period, a drift adds twice its variance.
    drift = max(_drift(trend, examples), growth / 2)
    if examples.target.has_ranges:
        drift *= drift_inflation
    return replace(trend, drift=drift, unused_share=max(1 - weight, 0.0), bend=bend)


def error_growth(stack: Stack, outputs: PartOutputs, truth: Target) -> float:
    """Return how much the squared error of held-out later rows rises for each unit of horizon.

    Unlike the drift of the overall level, this shows parts of the table that drift apart.
    It only widens ranges, so it is 0 for a target without them.
    """
    if not truth.has_ranges:
        return 0.0
    weights = truth.weights
    errors = (truth.outputs - stack.scores(outputs))[:, 0]
    horizons = Trend.horizons_in(outputs[TREND])
    centred = horizons - np.average(horizons, weights=weights)
    rise = (weights * centred) @ errors**2 / ((weights * centred) @ centred + 1e-12)
    return max(float(rise), 0.0)


def _time_effect(effects: Effects, position: int, times: Array) -> Array:
    """Return the scores that the time's own term gives, of shape (n_times, n_outputs)."""
    terms = effects.terms
    values = np.zeros((len(times), len(terms.forms)))
    values[:, position] = times
    span = terms.span(position)
    return np.asarray(terms.expand(values)[:, span] @ effects.coefficients[span])


def _gain(examples: Examples, position: int) -> float:
    """Return `TimeAxis.gain`.

    Log odds that rose in a straight line would soon make a class certain, so for classes the
    horizon stays compressed.
    """
    if examples.target.has_classes:
        return np.inf
    source = examples.value_encoding.groups[position]
    for encoder in examples.value_encoding.encoders:
        if isinstance(encoder, NumberEncoder) and source in encoder.sources:
            gains = np.concatenate([part.gain for part in encoder.parts])
            return float(gains[encoder.groups == source][0])
    return np.inf


def _drift(trend: Trend, examples: Examples, n_periods: int = 40) -> float:
    """Estimate how much variance the target's level gains in one training period.

    The rows are cut into ``n_periods`` periods. The level of each is its mean residual, with the
    straight line in place of the time's own curve. For classes it is on the scale of log odds.
    """
    effects = trend.effects
    axis = trend.axis
    link = LINKS[effects.link]
    values = examples.rows.values
    times = values[:, axis.position].astype(np.float64)
    elapsed = (times - axis.start) / (axis.end - axis.start)
    curve = _time_effect(effects, axis.position, times)
    line = curve.mean(axis=0) + np.outer(elapsed - elapsed.mean(), trend.slope)
    expected = link.mean(effects.scores(effects.terms.expand(values)) - curve + line)
    residuals = examples.target.outputs - expected
    if link.has_fixed_dispersion:
        residuals = residuals / link.curvature(expected).mean()

    codes = np.unique(assign_periods(times, n_periods), return_inverse=True)[1]
    sizes = np.bincount(codes)
    levels = np.column_stack([np.bincount(codes, output) / sizes for output in residuals.T])
    return local_level_drift(np.bincount(codes, elapsed) / sizes, levels)


def local_level_drift(
    times: Array, levels: Array, min_ratio: float = 0.1, max_ratio: float = 1e4
) -> float:
    """Return the posterior mean of the variance that a random walk gains in one unit of time.

    ``levels`` has the shape (n_times, n_series). Each series is taken to be a straight line, plus
    the walk, plus independent noise (the local level model). The line is projected out, as in REML.
    The ratio of the drift to the noise variance has a log-uniform prior between the given bounds.
    """
    n_times, n_series = levels.shape
    # The mean of a variance is finite only with more than two degrees of freedom.
    degrees_of_freedom = (n_times - 2) * n_series
    if n_times < 3 or degrees_of_freedom <= 2:
        return 0.0

    # Along these axes the line vanishes, and both the walk and the noise are uncorrelated.
    contrasts = linalg.null_space(np.array([np.ones(n_times), times]))
    walk_covariance = np.minimum.outer(times, times)
    walk_variances, axes = np.linalg.eigh(contrasts.T @ walk_covariance @ contrasts)
    squares = np.sum((axes.T @ contrasts.T @ levels) ** 2, axis=1)

    # The noise variance is integrated out for each ratio on a grid.
    ratios = np.geomspace(min_ratio, max_ratio, 21)
    variances = 1 + np.outer(ratios, walk_variances)
    sums_of_squares = np.sum(squares / variances, axis=1) + 1e-300
    log_determinants = n_series * np.log(variances).sum(axis=1)
    deviances = log_determinants + degrees_of_freedom * np.log(sums_of_squares)
    posterior = np.exp((deviances.min() - deviances) / 2)
    drifts = ratios * sums_of_squares / (degrees_of_freedom - 2)
    return float(np.average(drifts, weights=posterior))
