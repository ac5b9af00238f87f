"""Learn every part on each fold, and stack the parts by their out-of-fold predictions."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.data.tables.encoded import EncodedRows
from farmetric.numerics.parallel import in_parallel
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.fitting.options import Options
from farmetric.predictor.fitting.rows.folds import held_out_rows
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.stack import fit_stack
from farmetric.predictor.parts.base import (
    EFFECTS,
    NEIGHBOURS,
    Part,
    PartOutputs,
    ask_all,
    join_outputs,
)
from farmetric.predictor.parts.effects.basis import fit_basis
from farmetric.predictor.parts.effects.learner import EffectsFit, EffectsLearner
from farmetric.predictor.parts.learner import (
    Examples,
    Fold,
    Learner,
    LearningContext,
    PartFit,
    Task,
    in_waves,
)
from farmetric.predictor.parts.neighbours.kernel_search import first_kernel
from farmetric.predictor.parts.neighbours.learner import NeighboursFit, NeighboursLearner
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.parts.trees.learner import TreesLearner
from farmetric.predictor.parts.trees.long_table import LongTreesLearner
from farmetric.predictor.parts.trend.learner import TrendLearner
from farmetric.predictor.query import Neighbourhood
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class FoldModel:
    """One fold's ``parts`` and ``stored`` rows can answer that fold's held-out rows."""

    fold: Fold
    stored: Neighbourhood
    parts: dict[str, Part]

    @property
    def neighbours(self) -> Neighbours:
        return cast(Neighbours, self.parts[NEIGHBOURS])

    def evidence(self, rows: EncodedRows, exclude: Array, pool: ThreadPool) -> PartOutputs:
        """Return what each part says of the rows. None finds its entry of ``exclude``."""
        n_neighbors = self.neighbours.n_neighbors
        outputs = []
        for block in blocks(len(rows), self.stored.block_rows(rows, n_neighbors)):
            query = self.stored.query(rows.take(block), n_neighbors, pool, exclude[block])
            outputs.append(ask_all(self.parts, query))
        return join_outputs(outputs)


@dataclass(frozen=True, eq=False)
class Validation:
    """This is all that the folds learned, and what their held-out rows settled.

    Attributes
    ----------
    examples : Examples
    encoding : Encoding
        That of the metric's inputs.
    fits : dict of PartFit
        By the parts' keys, in the order of the stack.
    models : list of FoldModel
    stack : Stack
    predictions : list of ndarray
        The stack's predictions of each fold's held-out rows.
    evidence : dict of Evidence
        What each part says of all the held-out rows together.
    truth : Target
        The weighted targets of those rows.
    """

    examples: Examples
    encoding: Encoding
    fits: dict[str, PartFit]
    models: list[FoldModel]
    stack: Stack
    predictions: list[Array]
    evidence: PartOutputs
    truth: Target

    @property
    def held_out(self) -> Array:
        """The positions of all the held-out rows among the examples, fold after fold."""
        return np.concatenate([model.fold.held_out for model in self.models])

    @property
    def effects(self) -> EffectsFit:
        return cast(EffectsFit, self.fits[EFFECTS])

    @property
    def neighbours(self) -> NeighboursFit:
        return cast(NeighboursFit, self.fits[NEIGHBOURS])


def validate(training_set: TrainingSet, encoding: Encoding, options: Options) -> Validation:
    """Cross-validate every part on the columns of this encoding."""
    levels = training_set.plain.keep(encoding.sources).with_levels()
    rows = EncodedRows.of(training_set.sample, encoding, levels)
    examples = Examples(
        rows,
        training_set.sample_target,
        levels,
        training_set.seed,
        training_set.effort,
        training_set.groups,
        training_set.time_position(levels),
    )
    folds = training_set.folds
    fits = run_learners(
        _learners(training_set, examples, encoding, options), examples, folds, options
    )
    neighbourhoods = cast(NeighboursFit, fits[NEIGHBOURS]).neighbourhoods
    models = []
    for number, fold in enumerate(folds):
        parts = {key: fit.fold_parts[number] for key, fit in fits.items()}
        models.append(FoldModel(fold, neighbourhoods[number], parts))
    stack, evidence, truth = stack_folds(examples, models, len(rows) * len(folds), options.pool)
    fold_ends = np.cumsum([len(fold.held_out) for fold in folds])
    predictions = np.split(stack.predict(evidence, truth, None), fold_ends[:-1])
    return Validation(examples, encoding, fits, models, stack, predictions, evidence, truth)


def _learners(
    training_set: TrainingSet, examples: Examples, encoding: Encoding, options: Options
) -> list[Learner]:
    """Return the learners that suit this table, in the order of the stack."""
    target = examples.target
    kernel = first_kernel(options.n_neighbors, training_set.target)
    basis = fit_basis(
        examples.rows.values, examples.value_encoding, target.n_outputs, examples.time_position
    )
    learners = [NeighboursLearner(encoding, options.metric_learners, kernel), EffectsLearner(basis)]
    if options.trees and training_set.whole is None:
        learners.append(TreesLearner(training_set.effort.folds))
    elif options.trees:
        learners.append(
            LongTreesLearner(
                training_set.effort.folds, training_set=training_set, advance=options.advance
            )
        )
    learners += [*options.extra_learners, TrendLearner()]
    return [learner for learner in learners if learner.suits(examples, training_set.folds)]


def run_learners(
    learners: Sequence[Learner], examples: Examples, folds: Sequence[Fold], options: Options
) -> dict[str, PartFit]:
    """Run each learner after those that it needs. The tasks of one wave share the threads."""
    by_key = {learner.key: learner for learner in learners}
    waves = list(in_waves({learner.key: learner.needs for learner in learners}))
    fits: dict[str, PartFit] = {}
    for wave in waves:
        context = LearningContext(examples, folds, dict(fits))
        tasks = {key: by_key[key].tasks(context) for key in wave}
        results = _run_tasks(tasks, options, share_of_stage=1 / len(waves))
        for key in wave:
            fits[key] = by_key[key].combine(context, results[key], options.pool)
    return {key: fits[key] for key in by_key}


def _run_tasks(
    tasks: Mapping[str, Mapping[Hashable, Task]], options: Options, share_of_stage: float
) -> dict[str, dict[Hashable, Any]]:
    """Run the tasks of several learners in parallel, and return the results under the same keys."""
    flat = [task for of_learner in tasks.values() for task in of_learner.values()]
    step = partial(options.advance, "learning", share_of_stage / max(len(flat), 1))
    results = iter(in_parallel(flat, options.n_jobs, step) if flat else [])
    return {key: {name: next(results) for name in of_learner} for key, of_learner in tasks.items()}


def stack_folds(
    examples: Examples,
    models: Sequence[FoldModel],
    max_rows: int,
    pool: ThreadPool,
    take: Callable[[Array], EncodedRows] | None = None,
) -> tuple[Stack, PartOutputs, Target]:
    """Fit a stack to up to so many held-out rows. Return it, the parts' outputs and the targets.

    ``take`` gives the rows at some positions, if those are not to be the examples' own.
    """
    take = take or examples.rows.take
    held_out, truth = held_out_rows(examples.target, [model.fold for model in models], max_rows)
    by_fold = [
        model.evidence(take(rows), rows, pool)
        for model, rows in zip(models, held_out, strict=False)
    ]
    evidence = join_outputs(by_fold)
    return fit_stack(models[0].parts, evidence, truth, len(examples.rows)), evidence, truth
