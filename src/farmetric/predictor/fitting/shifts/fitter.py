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
from farmetric.predictor.fitting.shifts.folds import ShiftFolds
from farmetric.predictor.fitting.stack import fit_stack
from farmetric.predictor.parts.base import TREND, Part, PartOutputs, compute_outputs, join_outputs
from farmetric.predictor.parts.learner import Examples, Fold, PartFit, fit_in_order
from farmetric.predictor.parts.trend.part import Trend
from farmetric.predictor.query import Neighbourhood
from farmetric.predictor.shifts import Condition, Shift
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Target
from farmetric.search.index import Index


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """This holds the out-of-fold results for the held-out rows of one shift.

    Attributes
    ----------
    condition : Condition
    part_outputs : dict of PartOutput
        Each part's output for the rows.
    truth : Target
        Their weighted targets.
    clusters : Clusters
        The groups of these rows whose errors are correlated.
    """

    condition: Condition
    part_outputs: PartOutputs
    truth: Target
    clusters: Clusters


@dataclass(frozen=True, eq=False)
class ShiftFitter:
    """This refits an ensemble's parts to some of the examples, and stacks them on others.

    Attributes
    ----------
    training_set : TrainingSet
    validation : Validation
    ensemble : Ensemble
    fits : dict of PartFit
        They refit the parts of the same keys. A part without an entry stays as it is.
    metric : Metric
        The finished model's.
    points : ndarray of shape (n_examples, n_dimensions)
        The examples under that metric.
    max_held_out : int
        About this many held-out rows are predicted. More add nothing to a stack of a few weights.
    """

    training_set: TrainingSet
    validation: Validation
    ensemble: Ensemble
    fits: Mapping[str, PartFit]
    metric: Metric
    points: Array
    max_held_out: int = 1200

    def refit_parts(self, train: Array, pool: ThreadPool) -> dict[str, Part]:
        """Return the parts as they would be with only these training rows."""
        refitted = fit_in_order(
            self.fits, lambda fit, earlier: fit.on_some_rows(train, self.ensemble, earlier, pool)
        )
        return self.ensemble.parts | refitted

    def predict_held_out(
        self,
        shift_folds: ShiftFolds,
        parts_by_split: Sequence[Mapping[str, Part]],
        metrics: Sequence[Metric],
        pool: ThreadPool,
    ) -> HeldOutRows:
        """Predict a sample of each split's held-out rows with that split's parts and metric."""
        folds = self.training_set.folds_from_splits(shift_folds.splits, self.max_held_out)
        outputs = []
        for fold, parts, metric in zip(folds, parts_by_split, metrics, strict=True):
            outputs += self._predict_fold(fold, parts, metric, pool)
        rows = np.concatenate([fold.held_out for fold in folds])
        weights = np.concatenate([fold.weights for fold in folds])
        truth = replace(self.validation.examples.target.take(rows), weights=weights)
        clusters = Clusters.of(shift_folds.groups[rows])
        return HeldOutRows(shift_folds.condition, join_outputs(outputs), truth, clusters)

    def fit_shift(self, held_out: HeldOutRows) -> Shift:
        """Fit a stack to the held-out rows, then calibrate and score it."""
        examples = self.validation.examples
        part_outputs = held_out.part_outputs
        truth = held_out.truth
        n_held_out = len(truth.values)
        effective_size = held_out.clusters.effective_sample_size(truth.coarse().outputs)
        n_independent = effective_size / n_held_out * len(examples.rows)
        stack = fit_stack(self.ensemble.parts, part_outputs, truth, n_independent)

        stack_fitter = truth.stack_fitter()
        stack = stack_fitter.calibrate_shift(stack, held_out, examples.target)
        scores = stack_fitter.headline_scores(truth, stack.predict(part_outputs, truth, None))
        relative_loss = self.relative_loss(stack, held_out)
        stack = stack.weighted(self.training_set.target)
        return Shift(held_out.condition, stack, relative_loss, scores, n_held_out)

    def relative_loss(self, stack: Stack, held_out: HeldOutRows) -> float:
        """Return a stack's loss on these rows, divided by the loss on the usual held-out rows."""
        truth = held_out.truth
        predictions = stack.weighted(truth).predict(held_out.part_outputs, truth, None)
        usual_loss = self.validation.truth.mean_loss(np.concatenate(self.validation.predictions))
        return truth.mean_loss(predictions) / (usual_loss + 1e-12)

    def _predict_fold(
        self, fold: Fold, parts: Mapping[str, Part], metric: Metric, pool: ThreadPool
    ) -> list[PartOutputs]:
        """Return the parts' outputs for each block of the fold's held-out rows."""
        examples = self.validation.examples
        ceilings = cast(Trend, parts[TREND]).ceilings if TREND in parts else None
        points = self.points
        if metric is not self.metric:
            points = metric.transform(examples.rows.inputs, dtype=np.float32, pool=pool)
        index = Index(points, fold.eligible)
        neighbourhood = Neighbourhood(metric, index, examples.target, ceilings)
        n_neighbors = self.ensemble.neighbours.n_neighbors
        block_size = neighbourhood.block_rows(examples.rows, n_neighbors)
        outputs = []
        for block in blocks(len(fold.held_out), block_size):
            rows = _hide_unseen_levels(examples, fold.held_out[block], fold.train)
            outputs.append(compute_outputs(parts, neighbourhood.query(rows, n_neighbors, pool)))
        return outputs


def _hide_unseen_levels(examples: Examples, held_out: Array, train: Array) -> EncodedRows:
    """Return the held-out rows, with the levels that no training row has encoded as unseen.

    The metric has learned from all the rows where each level lies, which would leak its target.
    """
    rows = examples.rows.take(held_out)
    for position in np.flatnonzero(examples.value_encoding.level_counts):
        is_unseen = ~np.isin(rows.values[:, position], examples.rows.values[train, position])
        is_column_input = rows.input_columns == rows.value_columns[position]
        rows.values[is_unseen, position] = -1
        rows.inputs[np.ix_(is_unseen, is_column_input)] = 0
    return rows
