"""Learn the effects and the metrics on each fold, and settle the rest on its held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from farmetric.arrays import Array, Rows
from farmetric.model.blend import Parts
from farmetric.model.effects import Effects
from farmetric.model.fitted import Course
from farmetric.model.kriging import Kernel
from farmetric.model.neighbours import MOST_ADJUSTED, Neighbourhood
from farmetric.model.targets import Target
from farmetric.search.exact import nearest
from farmetric.search.threads import Threads
from farmetric.solvers.blocks import Embedding
from farmetric.tables import Encoding
from farmetric.training.basis import Basis, fit_basis
from farmetric.training.effects import FittedEffects, fit_effects, unexplained
from farmetric.training.metrics import (
    adapted_metric,
    block_metric,
    principal,
    summed,
    triplet_metric,
)
from farmetric.training.parallel import in_parallel
from farmetric.training.study import Split, Study
from farmetric.training.triplets import Recipe

# Held-out rows whose distances to so many neighbours set a metric's scale.
_PROBES, _PROBED_NEIGHBOURS = 100, 32

# From inputs, their columns, the target, what the effects leave of it, a seed and threads.
Learner = Callable[[Rows, Array, Target, float, int, Threads], tuple[Embedding, Course]]


@dataclass(frozen=True, eq=False)
class Encoded:
    """The kept columns of a study's sample, as the metric and as the effects see them."""

    encoding: Encoding
    inputs: Rows
    basis: Basis
    target: Target

    @classmethod
    def of(cls, study: Study, encoding: Encoding, kept: Array) -> "Encoded":
        encoding, target = encoding.keep(kept), study.taught
        basis = fit_basis(study.sample, study.plain.keep(kept), target.n_outputs)
        return cls(encoding, encoding.transform(study.sample, quiet=True), basis, target)

    def project(self, projection: Array, rows: Array | slice = slice(None)) -> Array:
        return np.asarray(self.inputs[rows] @ projection.astype(np.float32))


@dataclass(frozen=True, eq=False)
class Trial:
    """One fold's model, which can answer that fold's held-out rows."""

    data: Encoded
    split: Split
    effects: Effects
    projection: Array

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        data, effects = self.data, self.effects
        stored = np.empty((len(data.target.values), 0))
        if data.target.n_outputs <= MOST_ADJUSTED:
            stored = effects.mean(effects.scores(data.basis.design))
        return Neighbourhood(data.project(self.projection), data.target, stored, self.split.voters)

    def scores(self, rows: Array) -> Array:
        return self.effects.scores(self.data.basis.design[rows])

    def ask(self, rows: Array, count: int, pool: Threads) -> Callable[[Kernel], Parts]:
        """Find these rows' neighbours once, to be weighed under any kernel."""
        around = self.neighbourhood
        queries, effects = around.points[rows], self.effects.mean(self.scores(rows))
        indices = around.find(queries, count, pool, rows)[1]
        return lambda kernel: around.parts(queries, effects, indices, kernel, pool)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Some held-out rows of every fold, with their neighbours found."""

    truth: Target
    answers: list[Callable[[Kernel], Parts]]

    @classmethod
    def of(
        cls, trials: Sequence[Trial], count: int, pool: Threads, most: int | None = None
    ) -> "HeldOut":
        each = slice(None if most is None else max(1, most // len(trials)))
        rows = [trial.split.held_out[each] for trial in trials]
        weights = np.concatenate([trial.split.weights[each] for trial in trials])
        truth = replace(trials[0].data.target.take(np.concatenate(rows)), weights=weights)
        return cls(truth, [t.ask(some, count, pool) for t, some in zip(trials, rows, strict=True)])

    def parts(self, kernel: Kernel) -> Parts:
        return Parts.joined([answer(kernel) for answer in self.answers])


@dataclass(frozen=True, eq=False)
class Learned:
    """What each fold learned. Its ``metrics`` all put neighbours about 1 apart.

    They are the candidates for the ordinary columns, and then one for each embedding.
    """

    data: Encoded
    splits: list[Split]
    effects: list[FittedEffects]
    metrics: list[list[Embedding]]
    course: Course

    def mean_metrics(self, shares: Array) -> list[Embedding]:
        """For each fold, its candidates' squared distances added up in these shares."""
        gains = np.sqrt(shares / shares.sum())
        return [summed(list(map(Embedding.scaled, each, gains))) for each in self.metrics]

    def trials(self, shares: Array, pool: Threads) -> list[Trial]:
        projections = pool.map(
            partial(principal, inputs=self.data.inputs), self.mean_metrics(shares)
        )
        folds = zip(self.splits, self.effects, projections, strict=True)
        return [Trial(self.data, split, fit.effects, matrix) for split, fit, matrix in folds]


def learn_folds(
    study: Study,
    data: Encoded,
    recipe: Recipe | None,
    n_jobs: int | None,
    done: Callable[[float], None],
) -> Learned:
    """With a ``recipe``, triplets give a second metric. ``done`` is told each task's share."""
    target, groups, n_folds = data.target, data.encoding.groups, len(study.splits)
    # Each kind of metric, with the inputs that it sees.
    kinds: list[tuple[Learner, Array]] = []
    if len(ordinary := np.flatnonzero(data.encoding.ordinary)):
        learners: list[Learner] = (
            [_blocks] if recipe is None else [partial(_triplets, recipe), _blocks]
        )
        kinds += [(learner, ordinary) for learner in learners]
    kinds += [(_adapted, inputs) for inputs in data.encoding.embeddings]

    def run(tasks: Sequence[Callable[..., Any]]) -> list[list[Any]]:
        """The results for each link or kind of metric, fold by fold."""
        results = in_parallel(
            tasks, n_jobs, lambda: done(1 / n_folds / (len(kinds) + len(target.links)))
        )
        return [results[at : at + n_folds] for at in range(0, len(results), n_folds)]

    by_link = run(
        [
            partial(_effects, data.basis, target, s, link)
            for link in target.links
            for s in study.splits
        ]
    )
    best = min(by_link, key=lambda fits: sum(left for _, left, _ in fits))
    fit = partial(_metric, data.inputs, groups, target, float(np.mean([left for *_, left in best])))
    jobs = enumerate(product(kinds, study.splits), study.seed)
    by_kind = run(
        [partial(fit, study.metric_rows(s.train), s, *kind, seed) for seed, (kind, s) in jobs]
    )
    metrics = [[metric for metric, _ in fold] for fold in zip(*by_kind, strict=True)]
    return Learned(data, study.splits, [fitted for fitted, *_ in best], metrics, by_kind[0][0][1])


def _effects(
    basis: Basis, target: Target, split: Split, link: str, pool: Threads
) -> tuple[FittedEffects, float, float]:
    """With what they leave unexplained of the held-out rows, and what the ordinary columns do."""
    fitted = fit_effects(basis, target, split.train, link)
    truth = replace(target.take(split.held_out), weights=split.weights)
    effects, design = fitted.effects, basis.design[split.held_out]
    return (
        fitted,
        unexplained(effects, design, truth),
        unexplained(effects.ordinary(), design, truth),
    )


def _triplets(
    recipe: Recipe,
    inputs: Rows,
    groups: Array,
    target: Target,
    left: float,
    seed: int,
    pool: Threads,
) -> tuple[Embedding, Course]:
    return triplet_metric(inputs, groups, target, recipe, seed, pool)


def _blocks(
    inputs: Rows, groups: Array, target: Target, left: float, seed: int, pool: Threads
) -> tuple[Embedding, Course]:
    return block_metric(inputs, groups, target, left, seed)


def _adapted(
    inputs: Rows, groups: Array, target: Target, left: float, seed: int, pool: Threads
) -> tuple[Embedding, Course]:
    return adapted_metric(inputs, target, seed)


def _metric(
    inputs: Rows,
    groups: Array,
    target: Target,
    left: float,
    rows: Array,
    split: Split,
    learn: Learner,
    chosen: Array,
    seed: int,
    pool: Threads,
) -> tuple[Embedding, Course]:
    """The metric of the ``chosen`` inputs, which is zero for the others."""
    seen = inputs[rows]
    part = seen if len(chosen) == len(groups) else seen[:, chosen]
    own, course = learn(part, groups[chosen], target.take(rows), left, seed, pool)
    embedding = own.among(chosen, len(groups))
    projection = principal(embedding, seen).astype(np.float32)
    points, probes = seen @ projection, inputs[split.held_out[:_PROBES]] @ projection
    distances, _ = nearest(probes, points, min(_PROBED_NEIGHBOURS, len(points)), pool)
    # Among few categories every neighbour is a tie, and the spread of all rows sets the scale.
    size = np.mean(distances**2) + 1e-3 * points.var(axis=0).sum()
    return embedding.scaled(size**-0.5 if size else 1.0), course
