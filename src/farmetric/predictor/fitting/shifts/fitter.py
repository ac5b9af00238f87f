"""Fit the stack of one shift, on folds that hold out rows of its kind.

The effects and the trees are fitted again to each fold's training rows, with the finished model's
settings. Hiding neighbours alone would not do, since those parts memorise a subject too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables.encoded import EncodedRows
from farmetric.metric.distance import Metric
from farmetric.numerics.design_effect import Clusters
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.shifts.folds import (
    ShiftFolds,
)
from farmetric.predictor.fitting.stack import fit_stack
from farmetric.predictor.parts.base import TREND, Part, PartOutputs, ask_all, join_outputs
from farmetric.predictor.parts.learner import Examples, Fold, PartFit, fit_in_order
from farmetric.predictor.parts.trend.part import Trend
from farmetric.predictor.query import Neighbourhood
from farmetric.predictor.shifts import Condition, Shift
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Target
from farmetric.search.index import Index

# More held-out rows add nothing to a stack of a few weights.
_MOST_ROWS = 1200


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """The held-out rows of a shift's folds, what each part says of them, and their targets."""

    condition: Condition
    evidence: PartOutputs
    truth: Target
    # The groups of these rows whose errors are correlated.
    clusters: Clusters


@dataclass(frozen=True, eq=False)
class ShiftFitter:
    """It fits the ensemble's parts to some of the examples, and stacks them on others.

    A part without an entry in ``fits`` stays as it is. ``points`` are the examples under
    ``metric``.
    """

    training_set: TrainingSet
    validation: Validation
    ensemble: Ensemble
    fits: Mapping[str, PartFit]
    metric: Metric
    points: Array

    def parts(self, train: Array, pool: ThreadPool) -> dict[str, Part]:
        """Return the parts as they would be with only these training rows."""
        refitted = fit_in_order(
            self.fits, lambda fit, earlier: fit.on_some_rows(train, self.ensemble, earlier, pool)
        )
        return self.ensemble.parts | refitted

    def predicted(
        self,
        folds: ShiftFolds,
        parts: Sequence[Mapping[str, Part]],
        metrics: Sequence[Metric],
        pool: ThreadPool,
    ) -> HeldOutRows:
        """Ask each fold's parts about its held-out rows, under that fold's metric."""
        sampled = self.training_set.sampled_folds(folds.splits, _MOST_ROWS)
        outputs = []
        for fold, fold_parts, metric in zip(sampled, parts, metrics, strict=True):
            outputs += self._evidence(fold, fold_parts, metric, pool)
        rows = np.concatenate([fold.held_out for fold in sampled])
        weights = np.concatenate([fold.weights for fold in sampled])
        truth = replace(self.validation.examples.target.take(rows), weights=weights)
        clusters = Clusters.of(folds.groups[rows])
        return HeldOutRows(folds.condition, join_outputs(outputs), truth, clusters)

    def shift(self, held_out: HeldOutRows) -> Shift:
        """Fit a stack to the held-out rows, and calibrate it."""
        examples = self.validation.examples
        evidence = held_out.evidence
        truth = held_out.truth
        n_rows = len(truth.values)
        independent = held_out.clusters.effective_sample_size(truth.coarse().outputs) / n_rows
        stack = fit_stack(self.ensemble.parts, evidence, truth, independent * len(examples.rows))
        stack_fitter = truth.stack_fitter()
        stack = stack_fitter.calibrate_shift(stack, held_out, examples.target)
        scores = stack_fitter.headline_scores(truth, stack.predict(evidence, truth, None))
        relative_loss = self.relative_loss(stack, held_out)
        stack = stack.weighted(self.training_set.target)
        return Shift(held_out.condition, stack, relative_loss, scores, n_rows)

    def relative_loss(self, stack: Stack, held_out: HeldOutRows) -> float:
        """Return a stack's loss on these rows, over the loss on the usual held-out rows."""
        truth = held_out.truth
        predictions = stack.weighted(truth).predict(held_out.evidence, truth, None)
        usual = self.validation.truth.mean_loss(np.concatenate(self.validation.predictions))
        return truth.mean_loss(predictions) / (usual + 1e-12)

    def _evidence(
        self, fold: Fold, parts: Mapping[str, Part], metric: Metric, pool: ThreadPool
    ) -> list[PartOutputs]:
        """Return what each part says of the held-out rows, for a block of those at a time."""
        examples = self.validation.examples
        ceilings = cast(Trend, parts[TREND]).ceilings if TREND in parts else None
        points = self.points
        if metric is not self.metric:
            points = metric.transform(examples.rows.inputs, dtype=np.float32, pool=pool)
        stored = Neighbourhood(metric, Index(points, fold.eligible), examples.target, ceilings)
        count = self.ensemble.neighbours.n_neighbors
        size = stored.block_rows(examples.rows, count)
        found = []
        for cut in blocks(len(fold.held_out), size):
            rows = _without_unseen_levels(examples, fold.held_out[cut], fold.train)
            query = stored.query(rows, count, pool)
            found.append(ask_all(parts, query))
        return found


def _without_unseen_levels(examples: Examples, held_out: Array, train: Array) -> EncodedRows:
    """Encode the categories that no training row has as unseen ones.

    The metric has learned from all the rows where each category lies, which gives its target away.
    """
    rows = examples.rows.take(held_out)
    for position in np.flatnonzero(examples.value_encoding.level_counts):
        is_unseen = ~np.isin(rows.values[:, position], examples.rows.values[train, position])
        rows.values[is_unseen, position] = -1
        rows.inputs[np.ix_(is_unseen, rows.input_columns == rows.value_columns[position])] = 0
    return rows
