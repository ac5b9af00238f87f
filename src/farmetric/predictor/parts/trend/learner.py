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
from farmetric.predictor.fitting.rows.time_order import periods
from farmetric.predictor.parts.base import EFFECTS, TREND, Part, PartOutputs
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.learner import Examples, Fold, Learner, LearningContext, PartFit
from farmetric.predictor.parts.trend.part import TimeAxis, Trend
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Target

# The drift is estimated from the target's mean level in so many periods.
_PERIODS = 40
# The ratios of the drift to a level's own variance that are equally likely beforehand.
_DRIFT_RATIOS = np.geomspace(0.1, 1e4, 21)
# All later rows share one course of the level, so ranges that hold on average fail together. With
# this factor on the drift, 90% ranges held 85% of the rows in nine of ten simulated random walks.
_SHARED_FUTURE = 1.5
# Even a trend that held in every fold may bend. With this, a 90% range one training period ahead
# allows for two thirds less growth, or more.
_BEND = 0.2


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


def with_uncertainty(trend: Trend, examples: Examples, weight: float, growth: float) -> Trend:
    """Add what widens a forecast, given the trend's weight and `error_growth` on later rows."""
    # At a horizon of one training period, a drift adds twice its variance.
    drift = max(_drift(trend, examples), growth / 2)
    if examples.target.has_ranges:
        drift *= _SHARED_FUTURE
    return replace(trend, drift=drift, unused=max(1 - weight, 0.0), bend=_BEND)


def error_growth(stack: Stack, evidence: PartOutputs, truth: Target) -> float:
    """Return how much the squared error of held-out later rows rises for each unit of horizon.

    Unlike the drift of the overall level, this shows parts of the table that drift apart.
    It only widens ranges, so it is 0 for a target without them.
    """
    if not truth.has_ranges:
        return 0.0
    weights = truth.weights
    errors = (truth.outputs - stack.scores(evidence))[:, 0]
    horizons = Trend.horizons_in(evidence[TREND])
    centred = horizons - np.average(horizons, weights=weights)
    rise = (weights * centred) @ errors**2 / ((weights * centred) @ centred + 1e-12)
    return max(float(rise), 0.0)


def _time_effect(effects: Effects, position: int, times: Array) -> Array:
    """Return the scores that the time's own term gives, as rows by outputs."""
    terms = effects.terms
    values = np.zeros((len(times), len(terms.forms)))
    values[:, position] = times
    own = slice(terms.starts[position], terms.starts[position + 1])
    return np.asarray(terms.expand(values)[:, own] @ effects.coefficients[own])


def _gain(examples: Examples, position: int) -> float:
    """Return `TimeAxis.gain`.

    Log odds that rose in a straight line would soon make a class certain, so for classes the
    horizon stays compressed.
    """
    source = examples.value_encoding.groups[position]
    for encoder in examples.value_encoding.encoders if not examples.target.has_classes else ():
        if isinstance(encoder, NumberEncoder) and source in encoder.sources:
            gains = np.concatenate([part.gain for part in encoder.parts])
            return float(gains[encoder.groups == source][0])
    return np.inf


def _drift(trend: Trend, examples: Examples) -> float:
    """Estimate how much variance the target's level gains in one training period.

    The level of a period is its rows' mean residual, with the straight line in place of the time's
    own curve. For classes it is on the scale of log odds.
    """
    effects = trend.effects
    axis = trend.axis
    link = LINKS[effects.link]
    values = examples.rows.values
    times = values[:, axis.position].astype(np.float64)
    shares = (times - axis.start) / (axis.end - axis.start)
    curve = _time_effect(effects, axis.position, times)
    line = curve.mean(axis=0) + np.outer(shares - shares.mean(), trend.slope)
    expected = link.mean(effects.scores(effects.terms.expand(values)) - curve + line)
    residuals = examples.target.outputs - expected
    if link.has_fixed_dispersion:
        residuals = residuals / link.curvature(expected).mean()

    codes = np.unique(periods(times, _PERIODS), return_inverse=True)[1]
    sizes = np.bincount(codes)
    levels = np.column_stack([np.bincount(codes, output) / sizes for output in residuals.T])
    return local_level_drift(np.bincount(codes, shares) / sizes, levels)


def local_level_drift(times: Array, levels: Array) -> float:
    """Return the posterior mean of the variance that a random walk gains in one unit of time.

    The ``levels`` are times by series. Each series is taken to be a straight line, plus the walk,
    plus independent noise (the local level model). The line is projected out, as in REML.
    """
    # The mean of a variance is finite only with more than two degrees of freedom.
    freedom = (len(times) - 2) * levels.shape[1]
    if len(times) < 3 or freedom <= 2:
        return 0.0
    contrasts = linalg.null_space(np.array([np.ones(len(times)), times]))
    walk_variances, axes = np.linalg.eigh(contrasts.T @ np.minimum.outer(times, times) @ contrasts)
    squares = np.sum((axes.T @ contrasts.T @ levels) ** 2, axis=1)
    variances = 1 + np.outer(_DRIFT_RATIOS, walk_variances)
    totals = np.sum(squares / variances, axis=1) + 1e-300
    deviances = levels.shape[1] * np.log(variances).sum(axis=1) + freedom * np.log(totals)
    posterior = np.exp((deviances.min() - deviances) / 2)
    return float(np.average(_DRIFT_RATIOS * totals / (freedom - 2), weights=posterior))
