"""Give a fitted ensemble a stack for each distribution shift that makes its errors larger."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from farmetric.metric.distance import Metric
from farmetric.numerics.parallel import in_parallel
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.options import FitOptions
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.shifts.columns import holds_ids
from farmetric.predictor.fitting.shifts.fitter import HeldOutRows, ShiftFitter
from farmetric.predictor.fitting.shifts.folds import ShiftFolds, ShiftSplitter
from farmetric.predictor.parts.base import EFFECTS, TREND, Part
from farmetric.predictor.parts.effects.learner import EffectsWithoutColumn
from farmetric.predictor.parts.learner import PartFit
from farmetric.predictor.parts.trend.learner import error_growth, with_uncertainty
from farmetric.predictor.parts.trend.part import Trend
from farmetric.predictor.shifts import (
    HARDER_LOSS_RATIO,
    AfterTraining,
    HasDuplicate,
    Shift,
    UnseenValue,
)


@dataclass(frozen=True, eq=False)
class ShiftCalibrator:
    """This finds the shifts that matter to a model, and calibrates the model for them.

    Attributes
    ----------
    training_set : TrainingSet
    validation : Validation
    options : Options
    min_rows : int
        A shift with fewer held-out rows is skipped, since they cannot calibrate a 90% range.
    min_later_rows : int
        The same limit for later rows. It is lower, since without that shift a short series's trend
        is not followed.
    memorising_loss, notable_share : float
        From this loss relative to the usual held-out rows', the model rests on memorising, and its
        metric has memorised the held-out subjects too. If the neighbours have over this share of
        the stack, that flatters the shift, so the metric is learned again for each split.
    """

    training_set: TrainingSet
    validation: Validation
    options: FitOptions
    min_rows: int = 30
    min_later_rows: int = 6
    memorising_loss: float = 3.0
    notable_share: float = 0.25

    def calibrate(
        self, ensemble: Ensemble, fits: Mapping[str, PartFit], metric: Metric, subjects: list[int]
    ) -> Ensemble:
        """Return the ensemble with a stack for each shift, and with its trend's uncertainty.

        ``fits`` are those that its parts were made from. ``subjects`` are the positions of the
        values that may identify a row's subject.
        """
        examples = self.validation.examples
        pool = self.options.pool
        points = metric.transform(examples.rows.inputs, dtype=np.float32, pool=pool)
        splitter = ShiftSplitter(self.training_set, examples, points, pool)
        shift_folds = self._make_folds(splitter, ensemble.trend, subjects)

        original = ensemble
        fits_without_ids = self._effects_without_ids(shift_folds)
        for key, fit in fits_without_ids.items():
            ensemble = ensemble.with_parts({key: fit.on_all_rows(original.parts, pool)})
            ensemble = replace(ensemble, stack=ensemble.stack.with_weights({key: np.zeros(1)}))

        all_fits = {**fits, **fits_without_ids}
        fitter = ShiftFitter(self.training_set, self.validation, ensemble, all_fits, metric, points)
        shifts, held_out = self._fit_shifts(fitter, shift_folds)
        if ensemble.trend is not None:
            ensemble, shifts = self._calibrate_trend(ensemble, shifts, held_out)
        if not shifts:
            # Only a shift can give weight to the effects without ids, so they are dropped again.
            return replace(original, parts={key: ensemble.parts[key] for key in original.parts})
        return replace(ensemble, shifts=tuple(sorted(shifts, key=_precedence)))

    def _make_folds(
        self, splitter: ShiftSplitter, trend: Trend | None, subjects: list[int]
    ) -> list[ShiftFolds]:
        """Return the folds of each shift that has enough rows to be calibrated."""
        subject_folds = [splitter.by_subject(position) for position in subjects]
        shift_folds: list[ShiftFolds | None] = [*subject_folds]
        # Given the time, the usual folds already hold out later rows, far from the others.
        if self.training_set.dependence.times is None:
            # A new subject can share a measurement with a known one by chance, but not an id.
            sources = self.validation.examples.value_encoding.groups[subjects]
            id_folds = [
                folds
                for folds, source in zip(subject_folds, sources, strict=True)
                if holds_ids(self.training_set, source)
            ]
            shift_folds.append(splitter.by_region(id_folds))
            # For classes, such folds were no better than the duplicates' vote alone.
            if self.training_set.target.has_ranges:
                shift_folds.append(splitter.by_duplicate(self.min_rows))
            if trend is not None:
                shift_folds.append(splitter.by_time(AfterTraining(trend.axis)))
        return [folds for folds in shift_folds if folds and self._has_enough_rows(folds)]

    def _has_enough_rows(self, folds: ShiftFolds) -> bool:
        n_held_out = sum(len(held_out) for _, held_out in folds.splits)
        if isinstance(folds.condition, AfterTraining):
            return n_held_out >= self.min_later_rows
        return n_held_out >= self.min_rows

    def _effects_without_ids(self, shift_folds: Sequence[ShiftFolds]) -> dict[str, PartFit]:
        """Return, as further parts, the effects without each numeric column of subjects.

        An unseen category has no effect, but an unseen number has that of the nearest seen one,
        which for an id is another subject's.
        """
        value_encoding = self.validation.examples.value_encoding
        fits: dict[str, PartFit] = {}
        for folds in shift_folds:
            if not isinstance(folds.condition, UnseenValue):
                continue
            position = folds.condition.position
            if not value_encoding.level_counts[position]:
                source = int(value_encoding.groups[position])
                key = f"{EFFECTS}_without_{source}"
                fits[key] = EffectsWithoutColumn(self.validation.effects.basis, source)
        return fits

    def _fit_shifts(
        self, fitter: ShiftFitter, shift_folds: Sequence[ShiftFolds]
    ) -> tuple[list[Shift], list[HeldOutRows]]:
        """Return the shifts that need a stack of their own, and the held-out rows of each.

        Later rows always do, for their trend. So do duplicates, whose usual ranges can be too
        narrow even if their loss is no higher. Others do if the usual stack is notably worse there.
        """
        pool = self.options.pool
        shifts = []
        held_out_by_shift = []
        parts_by_shift = self._refit_parts(fitter, shift_folds)
        for folds, parts in zip(shift_folds, parts_by_shift, strict=True):
            is_later = isinstance(folds.condition, AfterTraining)
            is_always_kept = is_later or isinstance(folds.condition, HasDuplicate)
            held_out = fitter.predict_held_out(folds, parts, [fitter.metric] * len(parts), pool)
            if (
                not is_always_kept
                and fitter.relative_loss(fitter.ensemble.stack, held_out) < HARDER_LOSS_RATIO
            ):
                continue
            shift = fitter.fit_shift(held_out)
            if not is_later and self._is_flattered_by_metric(fitter.ensemble, shift):
                learn_metric = self.validation.neighbours.metric_on_some_rows
                metrics = self._run([partial(learn_metric, train) for train, _ in folds.splits])
                held_out = fitter.predict_held_out(folds, parts, metrics, pool)
                shift = fitter.fit_shift(held_out)
            shifts.append(shift)
            held_out_by_shift.append(held_out)
        return shifts, held_out_by_shift

    def _refit_parts(
        self, fitter: ShiftFitter, shift_folds: Sequence[ShiftFolds]
    ) -> list[list[dict[str, Part]]]:
        """Refit the parts for all the splits in parallel, and return them by shift and by split."""
        tasks = [
            partial(fitter.refit_parts, train) for folds in shift_folds for train, _ in folds.splits
        ]
        results = iter(self._run(tasks))
        return [[next(results) for _ in folds.splits] for folds in shift_folds]

    def _is_flattered_by_metric(self, ensemble: Ensemble, shift: Shift) -> bool:
        """Tell whether the shift's loss is too low because the metric saw its held-out rows."""
        neighbour_share = ensemble.shares(shift.stack)[ensemble.neighbours.name]
        return shift.relative_loss >= self.memorising_loss and neighbour_share > self.notable_share

    def _calibrate_trend(
        self, ensemble: Ensemble, shifts: Sequence[Shift], held_out: Sequence[HeldOutRows]
    ) -> tuple[Ensemble, list[Shift]]:
        """Set the trend's uncertainty from the later rows, and give every shift their weight."""
        trend = ensemble.trend
        assert trend is not None
        validation = self.validation
        weight = ensemble.stack.weights[TREND]
        growth = 0.0
        if validation.examples.time_position is not None:
            # The usual folds run forward, so they hold out later rows.
            growth = error_growth(validation.stack, validation.part_outputs, validation.truth)
        for shift, rows in zip(shifts, held_out, strict=True):
            if isinstance(shift.condition, AfterTraining):
                weight = shift.stack.weights[TREND]
                growth = error_growth(shift.stack, rows.part_outputs, rows.truth)
        trend = with_uncertainty(trend, validation.examples, float(weight[0]), growth)
        reweighted = [
            replace(shift, stack=shift.stack.with_weights({TREND: weight})) for shift in shifts
        ]
        return ensemble.with_parts({TREND: trend}), reweighted

    def _run(self, tasks: Sequence[Callable[[ThreadPool], Any]]) -> list[Any]:
        """Run the tasks in parallel, without reporting progress."""
        return in_parallel(tasks, self.options.n_jobs, lambda: None) if tasks else []


def _precedence(shift: Shift) -> tuple[bool, float]:
    """Return a sort key that puts the hardest shift of a subject or a time last.

    A row that belongs to several shifts is answered by the last of them.
    """
    return isinstance(shift.condition, UnseenValue | AfterTraining), shift.relative_loss
