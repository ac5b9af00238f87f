"""Calibrate a fitted ensemble for rows with less support than its held-out rows had.

For each shift, the effects and the trees are fitted again to each fold's training rows, with the
finished model's settings. Hiding neighbours alone would not do, since those parts memorise a
subject too. The metric has fewer parameters, and is learned again only where the shift turns out
to be hard.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from farmetric.arrays import Array
from farmetric.model.encoded import Encoded
from farmetric.model.ensemble import Ensemble
from farmetric.model.index import Index
from farmetric.model.metric import Metric
from farmetric.model.parts.base import Evidence, Examples, Fold, Learner, Part
from farmetric.model.parts.effects import Effects
from farmetric.model.parts.neighbours import Neighbours
from farmetric.model.parts.trend import Trend
from farmetric.model.query import Neighbourhood
from farmetric.model.shifts import AfterTraining, FarFromRows, Shift, UnseenValue
from farmetric.model.stack import NumberStack, Stack
from farmetric.model.targets import Numbers, Target
from farmetric.search.threads import Threads, blocks
from farmetric.training.clusters import Clusters
from farmetric.training.effects import fit_effects
from farmetric.training.metrics import as_metric
from farmetric.training.neighbours import weighted_mean
from farmetric.training.options import Options
from farmetric.training.parallel import in_parallel
from farmetric.training.ranges import calibrated
from farmetric.training.shift_columns import names_subjects, subject_positions
from farmetric.training.shift_folds import (
    ShiftFolds,
    later_folds,
    region_folds,
    subject_folds,
)
from farmetric.training.stack import fit_stack
from farmetric.training.study import Study
from farmetric.training.trend import error_growth, fit_trend, with_uncertainty
from farmetric.training.validation import Validation

# Fewer held-out rows cannot calibrate a 90% range, and more than the most add nothing.
_FEWEST_ROWS = 30
_MOST_ROWS = 1200
# From this loss over that of shuffled rows, the model rests on memorising. Its metric has then been
# fitted to the held-out subjects too: that alone made an AUC of .71 where new subjects got .6.
_HARD = 3.0
_NOTABLE_SHARE = 0.25
# A shift on which the usual stack loses less than this is no shift.
_HARDER = 1.1


def with_shifts(
    study: Study, validation: Validation, ensemble: Ensemble, metric: Metric, options: Options
) -> Ensemble:
    """Return the ensemble with a stack for each shift, and with its trend's uncertainty."""
    examples = validation.examples
    points = metric.transform(examples.rows.inputs, dtype=np.float32, pool=options.pool)
    wanted = _shift_folds(study, examples, ensemble, points, options.pool)
    ensemble, anonymised = _with_anonymous_effects(validation, ensemble, wanted)
    refitter = _Refitter(study, validation, ensemble, metric, points, anonymised)

    def run(tasks: Sequence[Callable[[Threads], Any]]) -> Iterator[Any]:
        return iter(in_parallel(tasks, options.n_jobs, lambda: None) if tasks else [])

    fitted = run([partial(refitter.parts, train) for each in wanted for train, _ in each.splits])
    shifts = []
    held_out = []
    for folds in wanted:
        parts = [next(fitted) for _ in folds.splits]
        rows = refitter.predicted(folds, parts, [metric] * len(parts), options.pool)
        is_later = isinstance(folds.condition, AfterTraining)
        if not is_later and refitter.relative_loss(ensemble.stack, rows) < _HARDER:
            continue
        shift = refitter.shift(folds, rows)
        leans_on_metric = ensemble.shares(shift.stack)[ensemble.voter.name] > _NOTABLE_SHARE
        if shift.relative_loss >= _HARD and leans_on_metric and not is_later:
            metrics = run([partial(refitter.own_metric, train) for train, _ in folds.splits])
            rows = refitter.predicted(folds, parts, list(metrics), options.pool)
            shift = refitter.shift(folds, rows)
        shifts.append(shift)
        held_out.append(rows)
    if ensemble.trend is not None:
        ensemble, shifts = _with_forecast(validation, ensemble, shifts, held_out)
    # A row in several shifts is answered by the last: the hardest of those that a column tells.
    shifts.sort(key=lambda x: (not isinstance(x.condition, FarFromRows), x.relative_loss))
    return replace(ensemble, shifts=tuple(shifts))


def _with_anonymous_effects(
    validation: Validation, ensemble: Ensemble, wanted: Sequence[ShiftFolds]
) -> tuple[Ensemble, dict[Part, int]]:
    """Add the effects without each subject's number as a part, of no weight in the usual stack.

    An unseen category has no effect, but an unseen number has that of the nearest seen one, which
    for an id is a stranger's. With the ensemble comes each new part's column.
    """
    assert isinstance(ensemble.voter, Neighbours)
    levels = validation.examples.levels
    added: dict[Part, int] = {}
    for condition in (each.condition for each in wanted):
        if isinstance(condition, UnseenValue) and not levels.level_counts[condition.position]:
            source = int(levels.groups[condition.position])
            added[ensemble.voter.effects.without(source, validation.basis.design)] = source
    stack = replace(ensemble.stack, weights=(*ensemble.stack.weights, *np.zeros((len(added), 1))))
    return replace(ensemble, others=(*ensemble.others, *added), stack=stack), added


def _shift_folds(
    study: Study, examples: Examples, ensemble: Ensemble, points: Array, pool: Threads
) -> list[ShiftFolds]:
    assert isinstance(ensemble.voter, Neighbours)
    trend = ensemble.trend
    time = None if trend is None else trend.axis.position
    positions = subject_positions(study, examples, ensemble.voter.effects, time)
    found = [subject_folds(study, examples, position) for position in positions]
    # Given the time, the usual folds already hold out later rows, which are far from the others.
    if study.dependence.times is None:
        # A new subject can share a measurement with a known one by chance, but not an id.
        sources = examples.levels.groups[positions]
        ids = [each for each, x in zip(found, sources, strict=True) if names_subjects(study, x)]
        if regions := region_folds(study, points, ids, pool):
            found.append(regions)
        if trend is not None:
            found.append(later_folds(study, examples, AfterTraining(trend.axis)))
    return [each for each in found if sum(len(rows) for _, rows in each.splits) >= _FEWEST_ROWS]


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """The held-out rows of a shift's folds, what each part says of them, and their targets."""

    rows: Array
    evidence: list[Evidence]
    truth: Target


@dataclass(frozen=True, eq=False)
class _Refitter:
    """Fits the ensemble's parts to some of the examples, and stacks them on others."""

    study: Study
    validation: Validation
    ensemble: Ensemble
    metric: Metric
    points: Array
    # The effects that leave a column out, each with that column's position.
    anonymised: dict[Part, int]

    def parts(self, train: Array, pool: Threads) -> list[Part]:
        """Return the parts as they would be with only these training rows."""
        examples = self.validation.examples
        effects = self._effects(train)
        kernel = self.validation.models[0].neighbours.kernel
        neighbours = Neighbours.without_rows(kernel, effects)
        parts: list[Part] = [neighbours.extended(examples.rows, examples.target)]
        for part in self.ensemble.others:
            if part in self.anonymised:
                parts.append(effects.without(self.anonymised[part], self.validation.basis.design))
            elif isinstance(part, Effects):
                parts.append(effects)
            elif isinstance(part, Learner):
                parts.append(self._learner(part, train, pool))
            elif isinstance(part, Trend):
                parts.append(fit_trend(examples, effects, part.axis.position, train))
            else:
                parts.append(part)
        return parts

    def own_metric(self, train: Array, pool: Threads) -> Metric:
        """Learn the metric from only these training rows."""
        # Probes among those rows give it the scale that the usual folds gave theirs.
        probes = np.random.default_rng(self.study.seed).permutation(train)
        tasks = self.validation.metric_tasks(Fold(train, probes, np.ones(len(train)), train))
        mean = weighted_mean([task(pool)[0] for task in tasks], self.validation.shares)
        return as_metric(mean, self.validation.examples.rows)

    def predicted(
        self,
        folds: ShiftFolds,
        parts: Sequence[Sequence[Part]],
        metrics: Sequence[Metric],
        pool: Threads,
    ) -> _HeldOut:
        """Ask each fold's parts about its held-out rows, under that fold's metric."""
        examples = self.validation.examples
        sampled = self.study.sampled_folds(folds.splits, _MOST_ROWS)
        found = []
        for fold, own_parts, metric in zip(sampled, parts, metrics, strict=True):
            found += self._evidence(fold, own_parts, metric, pool)
        evidence = [Evidence.joined(each) for each in zip(*found, strict=True)]
        rows = np.concatenate([fold.held_out for fold in sampled])
        weights = np.concatenate([fold.weights for fold in sampled])
        truth = replace(examples.target.take(rows), weights=weights)
        return _HeldOut(rows, evidence, truth)

    def shift(self, folds: ShiftFolds, held_out: _HeldOut) -> Shift:
        """Fit a stack, and for a number its ranges, to the held-out rows."""
        examples = self.validation.examples
        rows = held_out.rows
        evidence = held_out.evidence
        truth = held_out.truth
        groups = Clusters.of(folds.groups[rows])
        independent = groups.effective_rows(truth.coarse().outputs) / len(rows)
        stack = fit_stack(self.ensemble.parts, evidence, truth, independent * len(examples.rows))
        if isinstance(stack, NumberStack):
            stack = calibrated(stack, evidence, truth, groups, examples.target)
        scores = _scores(truth, stack.predict(evidence, truth, None))
        relative_loss = self.relative_loss(stack, held_out)
        stack = stack.weighted(self.study.target)
        return Shift(folds.condition, stack, relative_loss, scores, len(rows))

    def relative_loss(self, stack: Stack, held_out: _HeldOut) -> float:
        """Return a stack's loss on these rows, over the loss on the usual held-out rows."""
        truth = held_out.truth
        predictions = stack.weighted(truth).predict(held_out.evidence, truth, None)
        usual = _loss(self.validation.truth, np.concatenate(self.validation.predictions))
        return _loss(truth, predictions) / (usual + 1e-12)

    def _effects(self, train: Array) -> Effects:
        examples = self.validation.examples
        earlier = [model.effects for model in self.validation.models]
        # The folds lend their penalties and intercept. Their coefficients know the held-out rows.
        is_intercept = np.arange(len(earlier[0].point))[:, None] == len(earlier[0].point) - 1
        earlier = [replace(each, point=each.point * is_intercept) for each in earlier]
        link = earlier[0].effects.link
        basis = self.validation.basis
        effort = replace(examples.effort, effects_steps=examples.effort.effects_steps[:1])
        effects = fit_effects(basis, examples.target, train, link, effort, earlier).effects
        if (trend := self.ensemble.trend) is None:
            return effects
        position = trend.axis.position
        return effects.until(position, examples.rows.values[train, position].max())

    def _learner(self, finished: Learner, train: Array, pool: Threads) -> Learner:
        examples = self.validation.examples
        learned = (part for model in self.validation.models for part in model.learned)
        folds = [part for part in learned if type(part) is type(finished)]
        some = replace(
            examples,
            rows=examples.rows.take(train),
            target=examples.target.take(train),
            families=examples.families[train],
            effort=replace(examples.effort, folds=1),
        )
        return finished.refit(some, folds, pool)

    def _evidence(
        self, fold: Fold, parts: Sequence[Part], metric: Metric, pool: Threads
    ) -> list[list[Evidence]]:
        """Return what each part says of the held-out rows, for a block of those at a time."""
        examples = self.validation.examples
        ceilings = next((part.ceilings for part in parts if isinstance(part, Trend)), None)
        points = self.points
        if metric is not self.metric:
            points = metric.transform(examples.rows.inputs, dtype=np.float32, pool=pool)
        stored = Neighbourhood(metric, Index(points, fold.eligible), examples.target, ceilings)
        count = self.ensemble.voter.n_neighbors
        size = stored.block_rows(examples.rows, count, examples.effort)
        found = []
        for cut in blocks(len(fold.held_out), size):
            rows = _without_unseen_levels(examples, fold.held_out[cut], fold.train)
            query = stored.query(rows, count, pool)
            found.append([query.ask(part) for part in parts])
        return found


def _without_unseen_levels(examples: Examples, held_out: Array, train: Array) -> Encoded:
    """Encode the categories that no training row has as unseen ones.

    The metric has learned from all the rows where each category lies, which gives its target away.
    """
    rows = examples.rows.take(held_out)
    for position in np.flatnonzero(examples.levels.level_counts):
        is_unseen = ~np.isin(rows.values[:, position], examples.rows.values[train, position])
        rows.values[is_unseen, position] = -1
        rows.inputs[np.ix_(is_unseen, rows.input_columns == rows.value_columns[position])] = 0
    return rows


def _with_forecast(
    validation: Validation,
    ensemble: Ensemble,
    shifts: Sequence[Shift],
    held_out: Sequence[_HeldOut],
) -> tuple[Ensemble, list[Shift]]:
    """Settle the trend by the held-out later rows, and give all the shifts its weight."""
    trend = ensemble.trend
    assert trend is not None
    examples = validation.examples
    place = ensemble.parts.index(trend)
    weight = ensemble.stack.weights[place]
    growth = 0.0
    if examples.clock is not None:
        # The usual folds run forward, and the trend is the last of their parts.
        evidence = validation.evidence
        growth = error_growth(validation.stack, evidence, evidence[-1], validation.truth)
    for shift, rows in zip(shifts, held_out, strict=True):
        if isinstance(shift.condition, AfterTraining):
            weight = shift.stack.weights[place]
            growth = error_growth(shift.stack, rows.evidence, rows.evidence[place], rows.truth)
    settled = with_uncertainty(trend, examples, float(weight[0]), growth)
    others = tuple(settled if part is trend else part for part in ensemble.others)

    def following(shift: Shift) -> Shift:
        weights = *shift.stack.weights[:place], weight, *shift.stack.weights[place + 1 :]
        return replace(shift, stack=replace(shift.stack, weights=weights))

    return replace(ensemble, others=others), [following(shift) for shift in shifts]


def _loss(truth: Target, predictions: Array) -> float:
    return float(np.average(truth.losses(predictions), weights=truth.weights))


def _scores(truth: Target, predictions: Array) -> dict[str, float]:
    """Return the measures that can be the headline of a score."""
    weights = truth.weights
    if isinstance(truth, Numbers):
        return {"rmse": truth.unit * _loss(truth, predictions) ** 0.5}
    is_right = predictions.argmax(axis=1) == truth.values
    totals = np.bincount(truth.values, weights)
    recalls = np.bincount(truth.values, weights * is_right)[totals > 0] / totals[totals > 0]
    scores = {
        "accuracy": float(np.average(is_right, weights=weights)),
        "balanced_accuracy": float(recalls.mean()),
    }
    if predictions.shape[1] == len(recalls) == 2:
        scores["auc"] = float(roc_auc_score(truth.values, predictions[:, 1], sample_weight=weights))
    return scores
