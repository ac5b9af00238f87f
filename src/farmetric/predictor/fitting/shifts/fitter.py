"""Fit the stack of one shift, on folds that hold out rows of its kind.

The effects and the trees are fitted again to each fold's training rows, with the finished model's
settings. Hiding neighbours alone would not do, since those parts memorise a subject too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import roc_auc_score

from farmetric._core.arrays import Array
from farmetric.data.tables.encoded import Encoded
from farmetric.metric.distance import Metric
from farmetric.numerics.design_effect import Clusters
from farmetric.numerics.threads import Threads, blocks
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.neighbours.fit import weighted_mean
from farmetric.predictor.fitting.neighbours.metrics import as_metric
from farmetric.predictor.fitting.ranges import calibrated
from farmetric.predictor.fitting.rows.training_set import Study
from farmetric.predictor.fitting.shifts.folds import (
    ShiftFolds,
)
from farmetric.predictor.fitting.stack import fit_stack
from farmetric.predictor.fitting.trend import fit_trend
from farmetric.predictor.parts.base import Evidence, Examples, Fold, Learner, Part
from farmetric.predictor.parts.effects.fit import fit_effects
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.parts.trend import Trend
from farmetric.predictor.query import Neighbourhood
from farmetric.predictor.shifts import Shift, UnseenValue
from farmetric.predictor.stack import NumberStack, Stack
from farmetric.predictor.targets import Numbers, Target
from farmetric.search.index import Index

# More held-out rows add nothing to a stack of a few weights.
_MOST_ROWS = 1200
# The columns, the kernel and the spread were chosen with the held-out subjects' rows, so new
# subjects are missed by a little more. Without this factor, three real tables held only 85 to 86%.
_SUBJECT_OPTIMISM = 1.1


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """The held-out rows of a shift's folds, what each part says of them, and their targets."""

    rows: Array
    evidence: list[Evidence]
    truth: Target


@dataclass(frozen=True, eq=False)
class ShiftFitter:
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
    ) -> HeldOutRows:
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
        return HeldOutRows(rows, evidence, truth)

    def shift(self, folds: ShiftFolds, held_out: HeldOutRows) -> Shift:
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
            if isinstance(folds.condition, UnseenValue):
                stack = replace(stack, residuals=_SUBJECT_OPTIMISM * stack.residuals)
        scores = _scores(truth, stack.predict(evidence, truth, None))
        relative_loss = self.relative_loss(stack, held_out)
        stack = stack.weighted(self.study.target)
        return Shift(folds.condition, stack, relative_loss, scores, len(rows))

    def relative_loss(self, stack: Stack, held_out: HeldOutRows) -> float:
        """Return a stack's loss on these rows, over the loss on the usual held-out rows."""
        truth = held_out.truth
        predictions = stack.weighted(truth).predict(held_out.evidence, truth, None)
        usual = _loss(self.validation.truth, np.concatenate(self.validation.predictions))
        return _loss(truth, predictions) / (usual + 1e-12)

    def _effects(self, train: Array) -> Effects:
        examples = self.validation.examples
        earlier = [model.effects for model in self.validation.models]
        # Reuse the folds' penalties and intercept. Their coefficients saw the held-out rows.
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
