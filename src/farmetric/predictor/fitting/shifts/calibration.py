"""Calibrate a fitted ensemble for rows with less support than its held-out rows had.

`shift_columns` chooses the columns that may hold a time or a subject, `shift_folds` holds out rows
by those or by region, and `shift_fitter` fits a stack to each kind. This module runs the three.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.distance import Metric
from farmetric.numerics.parallel import in_parallel
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.options import Options
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.shifts.columns import holds_ids
from farmetric.predictor.fitting.shifts.fitter import HeldOutRows, ShiftFitter
from farmetric.predictor.fitting.shifts.folds import (
    ShiftFolds,
    later_folds,
    region_folds,
    subject_folds,
)
from farmetric.predictor.parts.base import EFFECTS, TREND
from farmetric.predictor.parts.effects.learner import EffectsWithoutColumn
from farmetric.predictor.parts.learner import Examples, PartFit
from farmetric.predictor.parts.trend.learner import error_growth, with_uncertainty
from farmetric.predictor.parts.trend.part import Trend
from farmetric.predictor.shifts import HARDER, AfterTraining, FarFromRows, Shift, UnseenValue

# Fewer held-out rows cannot calibrate a 90% range. A short series needs its shift all the same,
# since without one its trend is not followed.
_FEWEST_ROWS = 30
_FEWEST_LATER_ROWS = 6
# From this loss over that of shuffled rows, the model rests on memorising, and its metric is fitted
# to the held-out subjects too. If the neighbours have a notable share, that flatters the shift.
_MEMORISED = 3.0
_NOTABLE_SHARE = 0.25


def with_shifts(
    training_set: TrainingSet,
    validation: Validation,
    ensemble: Ensemble,
    fits: Mapping[str, PartFit],
    metric: Metric,
    subjects: list[int],
    options: Options,
) -> Ensemble:
    """Return the ensemble with a stack for each shift, and with its trend's uncertainty.

    ``subjects`` are the positions of the values that may tell a row's subject.
    """
    examples = validation.examples
    points = metric.transform(examples.rows.inputs, dtype=np.float32, pool=options.pool)
    shift_folds = _shift_folds(
        training_set, examples, ensemble.trend, subjects, points, options.pool
    )
    usual = ensemble
    without_ids = _effects_without_ids(validation, shift_folds)
    for key, fit in without_ids.items():
        ensemble = ensemble.with_parts({key: fit.on_all_rows(usual.parts, options.pool)})
        ensemble = replace(ensemble, stack=ensemble.stack.with_weights({key: np.zeros(1)}))
    fitter = ShiftFitter(
        training_set, validation, ensemble, {**fits, **without_ids}, metric, points
    )

    def run(tasks: Sequence[Callable[[ThreadPool], Any]]) -> Iterator[Any]:
        return iter(in_parallel(tasks, options.n_jobs, lambda: None) if tasks else [])

    fitted = run([partial(fitter.parts, train) for each in shift_folds for train, _ in each.splits])
    shifts = []
    held_out = []
    for folds in shift_folds:
        parts = [next(fitted) for _ in folds.splits]
        rows = fitter.predicted(folds, parts, [metric] * len(parts), options.pool)
        is_later = isinstance(folds.condition, AfterTraining)
        if not is_later and fitter.relative_loss(ensemble.stack, rows) < HARDER:
            continue
        shift = fitter.shift(rows)
        leans_on_metric = ensemble.shares(shift.stack)[ensemble.neighbours.name] > _NOTABLE_SHARE
        if shift.relative_loss >= _MEMORISED and leans_on_metric and not is_later:
            learn_metric = validation.neighbours.metric_on_some_rows
            metrics = run([partial(learn_metric, train) for train, _ in folds.splits])
            rows = fitter.predicted(folds, parts, list(metrics), options.pool)
            shift = fitter.shift(rows)
        shifts.append(shift)
        held_out.append(rows)
    if ensemble.trend is not None:
        ensemble, shifts = _with_forecast(validation, ensemble, shifts, held_out)
    # A row in several shifts is answered by the last: the hardest shift of a subject or a time.
    shifts.sort(key=lambda x: (not isinstance(x.condition, FarFromRows), x.relative_loss))
    if not shifts:
        # Only a shift can give weight to the effects without a subject.
        return replace(usual, parts={key: ensemble.parts[key] for key in usual.parts})
    return replace(ensemble, shifts=tuple(shifts))


def _effects_without_ids(
    validation: Validation, shift_folds: Sequence[ShiftFolds]
) -> dict[str, PartFit]:
    """Return, as further parts, the effects without each column of numbers that holds ids.

    An unseen category has no effect, but an unseen number has that of the nearest seen one, which
    for an id is another subject's.
    """
    levels = validation.examples.value_encoding
    fits: dict[str, PartFit] = {}
    for condition in (folds.condition for folds in shift_folds):
        if isinstance(condition, UnseenValue) and not levels.level_counts[condition.position]:
            source = int(levels.groups[condition.position])
            key = f"{EFFECTS}_without_{source}"
            fits[key] = EffectsWithoutColumn(validation.effects.basis, source)
    return fits


def _shift_folds(
    training_set: TrainingSet,
    examples: Examples,
    trend: Trend | None,
    positions: list[int],
    points: Array,
    pool: ThreadPool,
) -> list[ShiftFolds]:
    """Return the folds of each shift that has enough rows to be calibrated."""
    found = [subject_folds(training_set, examples, position) for position in positions]
    # Given the time, the usual folds already hold out later rows, which are far from the others.
    if training_set.dependence.times is None:
        # A new subject can share a measurement with a known one by chance, but not an id.
        sources = examples.value_encoding.groups[positions]
        ids = [each for each, x in zip(found, sources, strict=True) if holds_ids(training_set, x)]
        if regions := region_folds(training_set, points, ids, pool):
            found.append(regions)
        if trend is not None:
            found.append(later_folds(training_set, examples, AfterTraining(trend.axis)))
    return [each for each in found if _has_enough_rows(each)]


def _has_enough_rows(folds: ShiftFolds) -> bool:
    fewest = _FEWEST_LATER_ROWS if isinstance(folds.condition, AfterTraining) else _FEWEST_ROWS
    return sum(len(held_out) for _, held_out in folds.splits) >= fewest


def _with_forecast(
    validation: Validation,
    ensemble: Ensemble,
    shifts: Sequence[Shift],
    held_out: Sequence[HeldOutRows],
) -> tuple[Ensemble, list[Shift]]:
    """Settle the trend by the held-out later rows, and give all the shifts its weight."""
    trend = ensemble.trend
    assert trend is not None
    examples = validation.examples
    weight = ensemble.stack.weights[TREND]
    growth = 0.0
    if examples.time_position is not None:
        # The usual folds run forward, so they hold out later rows.
        growth = error_growth(validation.stack, validation.evidence, validation.truth)
    for shift, rows in zip(shifts, held_out, strict=True):
        if isinstance(shift.condition, AfterTraining):
            weight = shift.stack.weights[TREND]
            growth = error_growth(shift.stack, rows.evidence, rows.truth)
    settled = with_uncertainty(trend, examples, float(weight[0]), growth)
    shifts = [replace(shift, stack=shift.stack.with_weights({TREND: weight})) for shift in shifts]
    return ensemble.with_parts({TREND: settled}), shifts
