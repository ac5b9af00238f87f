"""Teach trees the range around a full model's estimate.

A range's *reaches* are the distances from the estimate down to its lower end and up to its upper
end. One small forest learns the logarithm of each.
"""

from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables.rounding import rounded_outward
from farmetric.distillation.fitting.student import TransferSet, grow_forest
from farmetric.distillation.model import Ranges
from farmetric.numerics.trees.boosting import TreeShape
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Numbers
from farmetric.predictor.targets.numbers.stack import NumberStack


@dataclass(frozen=True, eq=False)
class RangeFitter:
    """It fits a compact model's `Ranges`.

    A reach is smooth, and its errors matter less than the estimate's, so the defaults are small.

    Attributes
    ----------
    transfer : TransferSet
        It gives the teacher and the features.
    target : Numbers
        The full model's target.
    max_rows : int
        The trees learn from at most this many parents, and as many mixtures.
    tree_depth, n_leaves : int
        The size of a tree.
    tolerance : float
        The least gain for which boosting goes on.
    n_quantiles : int
        The number of quantiles that are kept of the full model's residuals.
    """

    transfer: TransferSet
    target: Numbers
    max_rows: int = 20_000
    tree_depth: int = 4
    n_leaves: int = 16
    tolerance: float = 1e-3
    n_quantiles: int = 201

    def fit(self, mixtures: Array, held_out_estimates: Array) -> Ranges:
        """Fit the ranges on the parents and on realistic ``mixtures``.

        ``held_out_estimates`` has the student's estimates for the first parents, from before it
        learned from those. They show how much wider its ranges must be than the teacher's.
        """
        teacher = self.transfer.teacher
        parents = teacher.numbers[: self.max_rows]
        mixtures = mixtures[: self.max_rows]
        # Each row of answers has an estimate, and then the two ends of its range.
        parent_answers = teacher.predict(parents, teacher.rows[: self.max_rows], with_ranges=True)
        answers = np.vstack([parent_answers, teacher.predict(mixtures, with_ranges=True)])
        reaches = np.abs(answers[:, 1:] - answers[:, :1])
        bins = self.transfer.bins(np.vstack([parents, mixtures]))
        # The parents together weigh as much as the mixtures.
        weights = np.repeat([len(mixtures) / len(parents), 1], [len(parents), len(mixtures)])
        below = self._grow(bins, reaches[:, 0], weights)
        above = self._grow(bins, reaches[:, 1], weights)
        ranges = self._with_residuals(below, above)

        held_out = slice(len(held_out_estimates))
        log_reaches = [forest.predict(bins[held_out], teacher.pool) for forest in (below, above)]
        factor = _widening_factor(
            ranges, parent_answers[held_out], held_out_estimates, np.exp(np.hstack(log_reaches))
        )
        shift = np.log(factor)
        return replace(ranges, below=below.shifted(shift), above=above.shifted(shift))

    def _grow(self, bins: Array, reaches: Array, weights: Array) -> Forest:
        """Grow a forest whose sum is the logarithm of the reach to one side."""
        scale = reaches.mean() or 1e-9 * self.target.unit
        sample = (bins, reaches / scale + 1e-6, weights)
        rounds = self.transfer.teacher.effort.student_rounds // 4
        shape = TreeShape(depth=self.tree_depth, n_leaves=self.n_leaves)
        unconstrained = [0] * bins.shape[1]
        forest = grow_forest("log", rounds, sample, self.tolerance, shape, unconstrained)
        return forest.shifted(np.log(scale))

    def _with_residuals(self, below: Forest, above: Forest) -> Ranges:
        """Add the quantiles of the full model's residuals, and its limits rounded outward."""
        stack = self.transfer.teacher.model.ensemble.stack
        assert isinstance(stack, NumberStack)
        ranks = np.linspace(0, 1, self.n_quantiles)
        residuals = np.interp(ranks, stack.quantile_levels, stack.residuals)
        bounds = np.r_[self.target.low, self.target.high, stack.limits]
        limits = np.nan_to_num([self._rounded_limit(min(bounds)), self._rounded_limit(max(bounds))])
        return Ranges(below, above, residuals, ranks, limits, len(stack.residuals))

    def _rounded_limit(self, limit: float) -> float:
        """Round a limit of the ranges away from the targets."""
        low, high = rounded_outward(min(limit, self.target.low), max(limit, self.target.high))
        return low if limit <= self.target.low else high


def _widening_factor(
    ranges: Ranges, teacher_answers: Array, estimates: Array, reaches: Array
) -> float:
    """Return the factor, of at least 1, by which the student's reaches make up for its errors.

    A row's real target would be no test, since the teacher has learned from it. So the student's
    ``estimates`` and ``reaches`` must cover the quantiles of the teacher's predictive distribution.
    """
    tails = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
    end_residuals = np.interp(tails, ranges.ranks, ranges.residuals)
    # Each quantile of the residuals is a multiple of the reach on its side: 0 below, or 1 above.
    sides = (ranges.residuals > 0).astype(int)
    units = end_residuals[sides]
    multiples = np.divide(ranges.residuals, units, out=np.zeros(len(sides)), where=units != 0)

    teacher_estimates = teacher_answers[:, :1]
    signed_reaches = teacher_answers[:, 1:] - teacher_estimates
    quantiles = teacher_estimates + signed_reaches[:, sides] * np.abs(multiples)
    errors = quantiles.clip(*ranges.limits) - estimates
    needed_factors = np.maximum(-errors / reaches[:, :1], errors / reaches[:, 1:])
    return max(float(np.quantile(needed_factors, COVERAGE)), 1.0)
