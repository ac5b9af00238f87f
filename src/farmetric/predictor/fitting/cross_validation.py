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
from farmetric.predictor.fitting.options import FitOptions
from farmetric.predictor.fitting.rows.folds import take_held_out_rows
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.stack import fit_stack
from farmetric.predictor.parts.base import (
    EFFECTS,
    NEIGHBOURS,
    Part,
    PartOutputs,
    compute_outputs,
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
from farmetric.predictor.parts.neighbours.kernel_search import initial_kernel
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
    """This holds the parts that were learned on one fold, which can predict its held-out rows.

    Attributes
    ----------
    fold : Fold
    neighbourhood : Neighbourhood
        The examples under the fold's metric, among which a row's neighbours are sought.
    parts : dict of Part
        By their keys, in the order of the stack.
    """

    fold: Fold
    neighbourhood: Neighbourhood
    parts: dict[str, Part]

    @property
    def neighbours(self) -> Neighbours:
        """Return the part that predicts from the nearest neighbours."""
        return cast(Neighbours, self.parts[NEIGHBOURS])

    def predict_parts(self, rows: EncodedRows, exclude: Array, pool: ThreadPool) -> PartOutputs:
        """Return each part's output for the rows.

        ``exclude`` holds, for each row, an example that may not be its neighbour: the row itself.
        """
        n_neighbors = self.neighbours.n_neighbors
        outputs = []
        for block in blocks(len(rows), self.neighbourhood.block_rows(rows, n_neighbors)):
            query = self.neighbourhood.query(rows.take(block), n_neighbors, pool, exclude[block])
            outputs.append(compute_outputs(self.parts, query))
        return join_outputs(outputs)


@dataclass(frozen=True, eq=False)
class Validation:
    """A validation holds the parts of every fold, and the stack that was fitted to their outputs.

    Attributes
    ----------
    examples : Examples
    encoding : Encoding
        The encoding of the kept columns as the metric's inputs.
    fits : dict of PartFit
        What was learned of each part, by its key, in the order of the stack.
    models : list of FoldModel
        One for each fold.
    stack : Stack
    predictions : list of ndarray
        The stack's predictions of each fold's held-out rows.
    part_outputs : dict of PartOutput
        Each part's output for all the held-out rows, in the order of `held_out`.
    truth : Target
        The weighted targets of those rows.
    """

    examples: Examples
    encoding: Encoding
    fits: dict[str, PartFit]
    models: list[FoldModel]
    stack: Stack
    predictions: list[Array]
    part_outputs: PartOutputs
    truth: Target

    @property
    def held_out(self) -> Array:
        """Return the positions of all the held-out rows among the examples, fold after fold."""
        return np.concatenate([model.fold.held_out for model in self.models])

    @property
    def effects(self) -> EffectsFit:
        """Return what the folds learned of the column effects."""
        return cast(EffectsFit, self.fits[EFFECTS])

    @property
    def neighbours(self) -> NeighboursFit:
        """Return what the folds learned of the metric and the kernel."""
        return cast(NeighboursFit, self.fits[NEIGHBOURS])


def cross_validate(
    training_set: TrainingSet, encoding: Encoding, options: FitOptions
) -> Validation:
    """Cross-validate every part on the columns of this encoding."""
    examples = _encode_examples(training_set, encoding)
    folds = training_set.folds
    learners = _choose_learners(training_set, examples, encoding, options)
    fits = run_learners(learners, examples, folds, options)

    neighbourhoods = cast(NeighboursFit, fits[NEIGHBOURS]).neighbourhoods
    models = []
    for number, fold in enumerate(folds):
        parts = {key: fit.fold_parts[number] for key, fit in fits.items()}
        models.append(FoldModel(fold, neighbourhoods[number], parts))

    fold_ends = np.cumsum([len(fold.held_out) for fold in folds])
    stack, part_outputs, truth = stack_folds(examples, models, int(fold_ends[-1]), options.pool)
    predictions = np.split(stack.predict(part_outputs, truth, None), fold_ends[:-1])
    return Validation(examples, encoding, fits, models, stack, predictions, part_outputs, truth)


def _encode_examples(training_set: TrainingSet, encoding: Encoding) -> Examples:
    """Encode the training set's examples in the columns of this encoding."""
    value_encoding = training_set.plain_encoding.keep(encoding.sources).with_levels()
    return Examples(
        EncodedRows.of(training_set.example_table, encoding, value_encoding),
        training_set.example_target,
        value_encoding,
        training_set.seed,
        training_set.effort,
        training_set.groups,
        training_set.time_position(value_encoding),
    )


def _choose_learners(
    training_set: TrainingSet, examples: Examples, encoding: Encoding, options: FitOptions
) -> list[Learner]:
    """Return the learners that suit this table, in the order of the stack."""
    target = examples.target
    kernel = initial_kernel(options.n_neighbors, training_set.target)
    basis = fit_basis(
        examples.rows.values, examples.value_encoding, target.n_outputs, examples.time_position
    )
    learners = [NeighboursLearner(encoding, options.metric_learners, kernel), EffectsLearner(basis)]
    if options.trees and training_set.long_sample is None:
        learners.append(TreesLearner())
    elif options.trees:
        learners.append(LongTreesLearner(training_set=training_set, advance=options.advance))
    learners += [*options.extra_learners, TrendLearner()]
    return [learner for learner in learners if learner.suits(examples, training_set.folds)]


def run_learners(
    learners: Sequence[Learner], examples: Examples, folds: Sequence[Fold], options: FitOptions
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
    tasks: Mapping[str, Mapping[Hashable, Task]], options: FitOptions, share_of_stage: float
) -> dict[str, dict[Hashable, Any]]:
    """Run the tasks of several learners in parallel, and return the results under the same keys."""
    all_tasks = [task for learner_tasks in tasks.values() for task in learner_tasks.values()]
    if not all_tasks:
        return {key: {} for key in tasks}
    report_progress = partial(options.advance, "learning", share_of_stage / len(all_tasks))
    results = iter(in_parallel(all_tasks, options.n_jobs, report_progress))
    return {
        key: {task_key: next(results) for task_key in learner_tasks}
        for key, learner_tasks in tasks.items()
    }


def stack_folds(
    examples: Examples,
    models: Sequence[FoldModel],
    max_rows: int,
    pool: ThreadPool,
    take_rows: Callable[[Array], EncodedRows] | None = None,
) -> tuple[Stack, PartOutputs, Target]:
    """Fit a stack to the first ``max_rows`` held-out rows.

    Return the stack, the parts' outputs for those rows, and their weighted targets. If given,
    ``take_rows`` maps positions to the rows that are predicted in place of the examples there.
    """
    take_rows = take_rows or examples.rows.take
    folds = [model.fold for model in models]
    rows_by_fold, truth = take_held_out_rows(examples.target, folds, max_rows)
    outputs_by_fold = [
        model.predict_parts(take_rows(rows), rows, pool)
        for model, rows in zip(models, rows_by_fold, strict=False)
    ]
    part_outputs = join_outputs(outputs_by_fold)
    stack = fit_stack(models[0].parts, part_outputs, truth, len(examples.rows))
    return stack, part_outputs, truth
