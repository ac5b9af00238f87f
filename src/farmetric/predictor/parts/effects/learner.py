"""Cross-validate the column effects, and choose their link function."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.parts.base import EFFECTS, Part
from farmetric.predictor.parts.effects.basis import Basis
from farmetric.predictor.parts.effects.fit import FittedEffects, fit_effects, unexplained_variance
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.learner import (
    Examples,
    Fold,
    Learner,
    LearningContext,
    PartFit,
    Task,
)


@dataclass(frozen=True)
class _FoldResult:
    """One fold's effects leave these shares of its held-out variance unexplained."""

    fitted: FittedEffects
    unexplained: float
    # The same without the effects of text and vectors.
    unexplained_by_columns: float


@dataclass(frozen=True, eq=False)
class EffectsLearner(Learner):
    """It fits the effects under each link that the target allows, and keeps the best link."""

    key = EFFECTS

    basis: Basis

    def tasks(self, context: LearningContext) -> Mapping[Hashable, Task]:
        return {
            (link, number): partial(self._fit_fold, context.examples, fold, link)
            for number, fold in enumerate(context.folds)
            for link in context.examples.target.links
        }

    def combine(
        self, context: LearningContext, results: Mapping[Hashable, Any], pool: ThreadPool
    ) -> "EffectsFit":
        examples = context.examples
        fold_numbers = range(len(context.folds))
        by_link = [
            [results[link, number] for number in fold_numbers] for link in examples.target.links
        ]
        best = min(by_link, key=lambda folds: sum(fold.unexplained for fold in folds))
        fold_parts = [
            _flat_after_training(
                result.fitted.effects, examples, examples.time_position, fold.train
            )
            for result, fold in zip(best, context.folds, strict=True)
        ]
        return EffectsFit(
            examples,
            self.basis,
            fold_parts,
            fold_fits=[result.fitted for result in best],
            unexplained=float(np.mean([result.unexplained_by_columns for result in best])),
        )

    def _fit_fold(self, examples: Examples, fold: Fold, link: str, pool: ThreadPool) -> _FoldResult:
        fitted = fit_effects(self.basis, examples.target, fold.train, link, examples.effort)
        truth = replace(examples.target.take(fold.held_out), weights=fold.weights)
        design = self.basis.design[fold.held_out]
        return _FoldResult(
            fitted,
            unexplained_variance(fitted.effects, design, truth),
            unexplained_variance(fitted.effects.tabular_only(), design, truth),
        )


@dataclass(frozen=True, eq=False)
class EffectsFit(PartFit):
    """The effects of the folds also settle the link and the penalties of every later fit.

    Attributes
    ----------
    examples : Examples
    basis : Basis
    fold_parts : list of Effects
    fold_fits : list of FittedEffects
        Each fold's coordinates and penalties, from which a later fit starts.
    unexplained : float
        The share of the held-out variance that the numbers, dates and categories leave unexplained.
    """

    examples: Examples
    basis: Basis
    fold_parts: Sequence[Effects]
    fold_fits: list[FittedEffects]
    unexplained: float

    def on_all_rows(self, earlier: Mapping[str, Part], pool: ThreadPool) -> Effects:
        examples = self.examples
        return self._fit(np.arange(len(examples.rows)), examples.effort, self.fold_fits)

    def on_some_rows(
        self, train: Array, finished: Ensemble, earlier: Mapping[str, Part], pool: ThreadPool
    ) -> Effects:
        # The folds' coefficients have seen the other rows, so only their intercepts are reused.
        n_coordinates = len(self.fold_fits[0].point)
        is_intercept = np.arange(n_coordinates)[:, None] == n_coordinates - 1
        starts = [replace(fit, point=fit.point * is_intercept) for fit in self.fold_fits]
        effort = self.examples.effort
        effects = self._fit(train, replace(effort, effects_steps=effort.effects_steps[:1]), starts)
        time = None if finished.trend is None else finished.trend.axis.position
        return _flat_after_training(effects, self.examples, time, train)

    def _fit(self, rows: Array, effort: Effort, starts: list[FittedEffects]) -> Effects:
        link = starts[0].effects.link
        return fit_effects(self.basis, self.examples.target, rows, link, effort, starts).effects


@dataclass(frozen=True, eq=False)
class EffectsWithoutColumn(PartFit):
    """These are the effects with that of the column at ``source`` held at its mean."""

    needs = (EFFECTS,)

    basis: Basis
    source: int
    fold_parts: Sequence[Part] = ()

    def on_all_rows(self, earlier: Mapping[str, Part], pool: ThreadPool) -> Effects:
        return cast(Effects, earlier[EFFECTS]).without_column(self.source, self.basis.design)

    def on_some_rows(
        self, train: Array, finished: Ensemble, earlier: Mapping[str, Part], pool: ThreadPool
    ) -> Effects:
        return self.on_all_rows(earlier, pool)


def _flat_after_training(
    effects: Effects, examples: Examples, time: int | None, train: Array
) -> Effects:
    """Hold the curve of the value at position ``time`` constant after the last training row."""
    if time is None:
        return effects
    return effects.flat_after(time, examples.rows.values[train, time].max())
