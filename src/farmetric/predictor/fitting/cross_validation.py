"""Learn every part on each fold, and stack them by their out-of-fold predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.data.tables.encoded import Encoded
from farmetric.metric.likelihood.fit import Embedding
from farmetric.numerics.parallel import in_parallel
from farmetric.numerics.threads import Threads, blocks
from farmetric.predictor.fitting.long_trees import from_every_row
from farmetric.predictor.fitting.neighbours.fit import (
    Task,
    metric_tasks,
    neighbourhood,
    tune,
    weighted_mean,
)
from farmetric.predictor.fitting.neighbours.kernel import first_kernel
from farmetric.predictor.fitting.neighbours.metrics import as_metric
from farmetric.predictor.fitting.options import Options
from farmetric.predictor.fitting.rows.folds import held_out_rows
from farmetric.predictor.fitting.rows.training_set import Study
from farmetric.predictor.fitting.stack import fit_stack
from farmetric.predictor.fitting.trend import fit_trend
from farmetric.predictor.parts.base import Evidence, Examples, Fold, Learner, Part
from farmetric.predictor.parts.effects.basis import Basis, fit_basis
from farmetric.predictor.parts.effects.fit import FittedEffects, fit_effects, unexplained
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.parts.trees.part import MOST_LONG_OUTPUTS, Trees
from farmetric.predictor.parts.trend import Trend
from farmetric.predictor.provenance import TrainingLog
from farmetric.predictor.query import Neighbourhood
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class FoldModel:
    """What one fold learned, which can answer that fold's held-out rows."""

    fold: Fold
    embedding: Embedding
    stored: Neighbourhood
    effects: FittedEffects
    neighbours: Neighbours
    learned: tuple[Learner, ...]
    trend: tuple[Trend, ...] = ()

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.neighbours, self.neighbours.effects, *self.learned, *self.trend

    def evidence(self, rows: Encoded, own: Array, pool: Threads, size: int) -> list[Evidence]:
        """By part, for so many rows at a time. No row finds its ``own`` stored one."""
        count, found = self.neighbours.n_neighbors, []
        for cut in blocks(len(rows), size):
            query = self.stored.query(rows.take(cut), count, pool, own[cut])
            found.append([query.ask(part) for part in self.parts])
        return [Evidence.joined(each) for each in zip(*found, strict=True)]


@dataclass(frozen=True, eq=False)
class Validation:
    """All that the folds learned, and what their held-out rows settled."""

    examples: Examples
    encoding: Encoding
    basis: Basis
    models: list[FoldModel]
    stack: Stack
    # Of each fold's held-out rows.
    predictions: list[Array]
    # Of all of those together.
    evidence: list[Evidence]
    truth: Target
    log: TrainingLog
    # By their kind, the finished parts that have learned from every row of a long table.
    finished: dict[type, Part]
    # For any fold, the tasks that learn the metric's candidates; and the candidates' tuned shares.
    metric_tasks: Callable[[Fold], list[Task]]
    shares: Array

    @property
    def held_out(self) -> Array:
        return np.concatenate([each.fold.held_out for each in self.models])


def validate(study: Study, encoding: Encoding, options: Options) -> Validation:
    """Cross-validate every part on the columns of this encoding."""
    levels, folds = study.plain.keep(encoding.sources).with_levels(), study.folds
    rows, clock = Encoded.of(study.sample, encoding, levels), study.clock(levels)
    target = study.sample_target
    examples = Examples(rows, target, levels, study.seed, study.effort, study.families, clock)
    basis = fit_basis(rows.values, levels, target.n_outputs, clock)

    def run(tasks: Sequence[Sequence[Callable[[Threads], Any]]], share: float) -> list[list[Any]]:
        """A list of tasks for each fold, which together are this share of the progress."""
        flat, count = [task for each in tasks for task in each], len(tasks[0])
        step = partial(options.advance, "learning", share / max(len(flat), 1))
        results = in_parallel(flat, options.n_jobs, step) if flat else []
        return [results[i * count : (i + 1) * count] for i in range(len(tasks))]

    # The effects come first, since the metric's noise starts from what they leave unexplained.
    tasks = [[partial(_effects, examples, basis, f, link) for link in target.links] for f in folds]
    fits = run(tasks, 0.2)
    best = min(zip(*fits, strict=True), key=lambda each: sum(error for _, error, _ in each))
    effects, noise = [each[0] for each in best], float(np.mean([each[2] for each in best]))
    flat = [
        x.effects if clock is None else x.effects.until(clock, rows.values[f.train, clock].max())
        for x, f in zip(effects, folds, strict=True)
    ]

    learners, finished, grown = options.learners, dict[type, Part](), list[Trees]()
    if study.whole is not None and Trees in learners:
        learners.remove(Trees)
        if Trees.suits(examples, folds, MOST_LONG_OUTPUTS):
            grown, finished[Trees] = from_every_row(study, examples, options.advance)
    learners = [kind for kind in learners if kind.suits(examples, folds)]
    learn = partial(metric_tasks, examples, encoding, len(folds), noise, options)
    jobs = [[partial(_learn, x, examples, f) for x in learners] for f in folds]
    results = run([x + learn(f) for x, f in zip(jobs, folds, strict=True)], 0.8)

    options.advance("tuning", 0)
    start, pool = first_kernel(options.n_neighbors, study.target), options.pool
    parts = [Neighbours.without_rows(start, each).extended(rows, target) for each in flat]
    candidates = [[metric for metric, _ in each[len(learners) :]] for each in results]
    shares, parts = tune(examples, folds, candidates, parts, len(encoding.embeddings), pool)
    means = [weighted_mean(each, shares) for each in candidates]
    metrics = [as_metric(each, rows) for each in means]
    log = replace(results[0][len(learners)][1], encoding=encoding.style)
    models = []
    for i, fold in enumerate(folds):
        stored = neighbourhood(examples, metrics[i], fold, pool)
        learned, trend = (
            (*results[i][: len(learners)], *grown[i : i + 1]),
            () if clock is None else (fit_trend(examples, flat[i], clock, fold.train),),
        )
        models.append(FoldModel(fold, means[i], stored, effects[i], parts[i], learned, trend))
    stack, evidence, truth = stack_folds(examples, models, len(rows) * len(folds), pool)
    cuts = np.cumsum([len(fold.held_out) for fold in folds])[:-1]
    predictions = np.split(stack.predict(evidence, truth, None), cuts)
    return Validation(
        examples,
        encoding,
        basis,
        models,
        stack,
        predictions,
        evidence,
        truth,
        log,
        finished,
        learn,
        shares,
    )


def stack_folds(
    examples: Examples,
    models: Sequence[FoldModel],
    most: int,
    pool: Threads,
    take: Callable[[Array], Encoded] | None = None,
) -> tuple[Stack, list[Evidence], Target]:
    """The stack for up to so many held-out rows, the parts' evidence of them, and their targets.

    ``take`` gives the rows at some positions, if those are not to be the examples' own.
    """
    rows, truth = held_out_rows(examples.target, [each.fold for each in models], most)
    size = models[0].stored.block_rows(
        examples.rows, models[0].neighbours.n_neighbors, examples.effort
    )
    found = [
        model.evidence((take or examples.rows.take)(some), some, pool, size)
        for model, some in zip(models, rows, strict=False)
    ]
    evidence = [Evidence.joined(each) for each in zip(*found, strict=True)]
    return fit_stack(models[0].parts, evidence, truth, len(examples.rows)), evidence, truth


def _effects(
    examples: Examples, basis: Basis, fold: Fold, link: str, pool: Threads
) -> tuple[FittedEffects, float, float]:
    """With what they leave unexplained of the held-out rows, and what the ordinary columns do."""
    fitted = fit_effects(basis, examples.target, fold.train, link, examples.effort)
    truth = replace(examples.target.take(fold.held_out), weights=fold.weights)
    effects, design = fitted.effects, basis.design[fold.held_out]
    whole, ordinary = (unexplained(each, design, truth) for each in (effects, effects.ordinary()))
    return fitted, whole, ordinary


def _learn(kind: type[Learner], examples: Examples, fold: Fold, pool: Threads) -> Learner:
    return kind.fit(examples, fold)
