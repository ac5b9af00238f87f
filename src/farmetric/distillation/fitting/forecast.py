"""Split a full model's forecast into what trees can learn, and a formula for the horizon.

The trees learn from the model `frozen_in_time`. The fitted forecast is what the real model adds to
that teacher. Its ``direction`` is 1 or -1 if the trees' output must be monotone in the time, and
otherwise 0. A trend against that direction is dropped.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables.rounding import rounded_down, rounded_outward
from farmetric.distillation.fitting.period import Period
from farmetric.distillation.fitting.teacher import Teacher
from farmetric.distillation.forecast import ClassForecast, Horizon, NumberForecast
from farmetric.predictor.model import Model
from farmetric.predictor.parts.base import TREND
from farmetric.predictor.parts.trend.part import HORIZON_OFFSET, Trend
from farmetric.predictor.shifts import AfterTraining
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Classes, Numbers
from farmetric.predictor.targets.numbers.stack import NumberStack

# A horizon is tabulated at these numbers of training periods. Past the last it grows no more.
_HORIZON_KNOTS = np.array([0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 30, 100, 10_000])


def frozen_in_time(model: Model) -> Model:
    """Return the model as it answers at the horizon 0, whatever a later row's date is.

    Such a row still has its season, and the stack and ranges of a forecast.
    """
    trend = model.ensemble.trend
    if trend is None:
        return model
    # Horizons are measured in training periods, so a vast period makes them all vanish.
    axis = trend.axis
    endless = replace(axis, start=axis.end - 1e12 * (axis.end - axis.start))
    return _with_trend(model, axis=endless)


def fit_class_forecast(
    model: Model, target: Classes, teacher: Teacher, period: Period, direction: int
) -> ClassForecast:
    """Return what a classifier adds to its frozen ``teacher`` for later rows."""
    trend = _trend_of(model)
    slopes = trend.slope
    if target.n_outputs == 1:
        # The slope is that of the second class against the first.
        slopes = np.r_[0, slopes]
    slopes = slopes[target.appearance_ranks]
    is_contrary = direction * (slopes[-1] - slopes[0]) < 0
    return ClassForecast(
        horizon=_tabulate_horizon(trend, teacher, period),
        slopes=slopes * (0.0 if is_contrary else _trend_weight(model)),
        offsets=np.log(target.class_weights + 1e-12),
        # The drift moves a probability towards a half, which may be against the direction.
        drift=0.0 if direction else trend.drift,
    )


def fit_number_forecast(
    model: Model, target: Numbers, teacher: Teacher, period: Period, direction: int
) -> NumberForecast:
    """Return what a regressor adds to its frozen ``teacher`` for later rows."""
    trend = _trend_of(model)
    horizon = _tabulate_horizon(trend, teacher, period)
    is_exponential = trend.effects.link == "log"
    slope = float(trend.slope[0])
    is_contrary = direction * slope < 0
    return NumberForecast(
        horizon=horizon,
        slope=slope if is_exponential else slope * target.unit,
        origin=rounded_down(target.origin, target.unit / 10) if is_exponential else None,
        weight=0.0 if is_contrary else _trend_weight(model),
        drift=trend.drift * target.unit**2,
        omitted_growth=1.0 if is_contrary else trend.unused_share,
        growth_error=trend.bend,
        horizon_scale=HORIZON_OFFSET,
        powers=_widening_powers(model, teacher, period, horizon),
        limits=_forecast_limits(model, target),
    )


def _trend_of(model: Model) -> Trend:
    trend = model.ensemble.trend
    assert trend is not None
    return trend


def _with_trend(model: Model, **changes: Any) -> Model:
    """Return the model with these fields of its trend replaced."""
    trend = replace(_trend_of(model), **changes)
    return replace(model, ensemble=model.ensemble.with_parts({TREND: trend}))


def _later_stack(model: Model) -> Stack:
    """Return the stack that predicts rows dated after training."""
    for shift in model.ensemble.shifts:
        if isinstance(shift.condition, AfterTraining):
            return shift.stack
    return model.ensemble.stack


def _trend_weight(model: Model) -> float:
    """Return the share of the trend that the model adds for later rows."""
    return float(_later_stack(model).weights[TREND][0])


def _tabulate_horizon(trend: Trend, teacher: Teacher, period: Period) -> Horizon:
    """Express the horizon in the raw time, by asking the trend about one row at several times."""
    times = period.end + period.length * _HORIZON_KNOTS
    numbers = teacher.numbers[np.zeros(len(times), int)]
    numbers[:, period.column] = times
    heights = trend.axis.horizons(teacher.encode(numbers).values)
    heights = np.maximum.accumulate(heights - heights[0])
    is_compressed = np.isinf(trend.axis.gain)
    if is_compressed:
        return Horizon(period.column, times, heights)
    # Otherwise it is a straight line, which needs only two knots.
    slope = np.interp(1, _HORIZON_KNOTS, heights)
    return Horizon(period.column, times[[0, -1]], slope * _HORIZON_KNOTS[[0, -1]])


def _widening_powers(
    model: Model, teacher: Teacher, period: Period, horizon: Horizon, *, n_rows: int = 200
) -> Array:
    """Measure how each side of a range widens with the horizon, apart from trend and drift.

    This compares the ranges of ``n_rows`` parents, one period ahead, with those at the horizon 0.
    """
    numbers = teacher.numbers[:n_rows].copy()
    numbers[:, period.column] = period.end + period.length

    def log_reaches(predictor: Teacher) -> Array:
        answers = predictor.predict(numbers, with_ranges=True)
        return np.asarray(np.log(np.abs(answers[:, 1:] - answers[:, :1]) + 1e-300))

    without_trend = replace(teacher, model=_with_trend(model, slope=np.zeros(1), drift=0.0))
    log_ratios = log_reaches(without_trend) - log_reaches(teacher)
    base = horizon.of(numbers[:1, period.column]) / HORIZON_OFFSET + 1
    return np.asarray(np.median(log_ratios, axis=0).clip(0) / np.log(base))


def _forecast_limits(model: Model, target: Numbers) -> Array:
    """Return finite bounds for later estimates and ranges."""
    stack = _later_stack(model)
    assert isinstance(stack, NumberStack)
    if stack.is_forecast:
        return np.nan_to_num(stack.limits)
    return np.array(rounded_outward(target.low, target.high))
