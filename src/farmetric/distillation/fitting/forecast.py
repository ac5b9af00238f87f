"""Split a full model's forecast into what trees can learn, and a formula for the horizon."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables.rounding import rounded_down, rounded_outward
from farmetric.distillation.fitting.mixtures import Teacher
from farmetric.distillation.fitting.period import Period
from farmetric.distillation.forecast import ClassForecast, Horizon, NumberForecast
from farmetric.predictor.model import Model
from farmetric.predictor.parts.base import TREND
from farmetric.predictor.parts.trend.part import PRESENT, Trend
from farmetric.predictor.shifts import AfterTraining
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Classes, Numbers
from farmetric.predictor.targets.numbers.stack import NumberStack

# In training periods, where a compressed horizon is tabulated. Past the last it grows no more.
_KNOTS = np.array([0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 30, 100, 10_000])
_PROBED_ROWS = 200


def frozen_in_time(model: Model) -> Model:
    """Return the model as it answers at the horizon 0, whatever a later row's date is.

    Such a row still has its season, and the stack and ranges of a forecast.
    """
    if (trend := model.ensemble.trend) is None:
        return model
    axis = trend.axis
    endless = replace(axis, start=axis.end - 1e12 * (axis.end - axis.start))
    return _with_trend(model, axis=endless)


def fit_forecast(
    model: Model, teacher: Teacher, period: Period, direction: int
) -> NumberForecast | ClassForecast:
    """Return what the ``model`` adds to its frozen ``teacher`` for later rows.

    ``direction`` is 1 or -1 if the trees' output must be monotone in the time, and otherwise 0.
    """
    trend = model.ensemble.trend
    assert trend is not None
    stack = _later_stack(model)
    weight = float(stack.weights[TREND][0])
    horizon = _horizon(trend, teacher, period)
    target = cast(Classes | Numbers, model.target)
    if isinstance(target, Classes):
        slopes = (np.r_[0, trend.slope] if target.n_outputs == 1 else trend.slope)[target.places]
        is_contrary = direction * (slopes[-1] - slopes[0]) < 0
        return ClassForecast(
            horizon=horizon,
            slopes=slopes * (0.0 if is_contrary else weight),
            offsets=np.log(target.class_weights + 1e-12),
            # The drift moves a probability towards a half, which may be against the direction.
            drift=0.0 if direction else trend.drift,
        )

    assert isinstance(stack, NumberStack)
    is_log = trend.effects.link == "log"
    slope = float(trend.slope[0])
    is_contrary = direction * slope < 0
    return NumberForecast(
        horizon=horizon,
        slope=slope if is_log else slope * target.unit,
        origin=rounded_down(target.origin, target.unit / 10) if is_log else None,
        weight=0.0 if is_contrary else weight,
        drift=trend.drift * target.unit**2,
        unused=1.0 if is_contrary else trend.unused,
        bend=trend.bend,
        present=PRESENT,
        powers=_powers(model, teacher, period, horizon),
        limits=_limits(stack, target),
    )


def _with_trend(model: Model, **changes: Any) -> Model:
    ensemble = model.ensemble
    if ensemble.trend is None:
        return model
    return replace(model, ensemble=ensemble.with_parts({TREND: replace(ensemble.trend, **changes)}))


def _later_stack(model: Model) -> Stack:
    shifts = model.ensemble.shifts
    later = (shift.stack for shift in shifts if isinstance(shift.condition, AfterTraining))
    return next(later, model.ensemble.stack)


def _horizon(trend: Trend, teacher: Teacher, period: Period) -> Horizon:
    times = period.end + period.length * _KNOTS
    numbers = teacher.numbers[np.zeros(len(times), int)]
    numbers[:, period.column] = times
    heights = trend.axis.horizons(teacher.encode(numbers).values)
    heights = np.maximum.accumulate(heights - heights[0])
    if np.isinf(trend.axis.gain):
        return Horizon(period.column, times, heights)
    # It is a straight line.
    rate = np.interp(1, _KNOTS, heights)
    return Horizon(period.column, times[[0, -1]], rate * _KNOTS[[0, -1]])


def _powers(model: Model, teacher: Teacher, period: Period, horizon: Horizon) -> Array:
    """Measure how each side of a range widens with the horizon, apart from trend and drift."""
    numbers = teacher.numbers[:_PROBED_ROWS].copy()
    numbers[:, period.column] = period.end + period.length
    level = replace(teacher, model=_with_trend(model, slope=np.zeros(1), drift=0.0))
    answers = [each.answers(numbers, with_ranges=True) for each in (teacher, level)]
    now, later = (np.abs(each[:, 1:] - each[:, :1]) + 1e-300 for each in answers)
    base = horizon.of(numbers[:1, period.column]) / PRESENT + 1
    return np.asarray(np.median(np.log(later) - np.log(now), axis=0).clip(0) / np.log(base))


def _limits(stack: NumberStack, target: Numbers) -> Array:
    if stack.is_forecast:
        return np.nan_to_num(stack.limits)
    return np.array(rounded_outward(target.low, target.high))
