"""Learn each fold's metric, and tune the mix of its candidates and the kernel on held-out rows.

A *candidate* is the map that one `MetricLearner` finds for some of the inputs. A fold's metric is a
weighted mean of its candidates, and the finished model's is the mean of the folds' metrics. So the
saved metric is made of those that were validated, and is never learned again.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.distance import Metric
from farmetric.metric.learners import MetricData, MetricLearner, MetricLearners
from farmetric.metric.likelihood.fit import Embedding
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.fitting.rows.folds import take_held_out_rows
from farmetric.predictor.fitting.rows.training_set import sample_metric_rows
from farmetric.predictor.parts.base import EFFECTS, NEIGHBOURS, Part
from farmetric.predictor.parts.effects.learner import EffectsFit
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.learner import (
    Examples,
    Fold,
    Learner,
    LearningContext,
    PartFit,
    Task,
)
from farmetric.predictor.parts.neighbours import kernel_search
from farmetric.predictor.parts.neighbours.kriging import Kernel
from farmetric.predictor.parts.neighbours.mean_metric import (
    as_metric,
    principal_projection,
    sum_embeddings,
    weighted_mean,
)
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.parts.trend.learner import time_ceilings
from farmetric.predictor.query import Neighbourhood
from farmetric.search.exact import nearest
from farmetric.search.index import Index


@dataclass(frozen=True, eq=False)
class NeighboursLearner(Learner):
    """It learns the metric and the kriging kernel of the neighbours.

    Attributes
    ----------
    encoding : Encoding
        That of the metric's inputs.
    metric_learners : MetricLearners
    initial_kernel : Kernel
        It sets the number of neighbours.
    scale_probes, scale_neighbours : int
        A candidate is scaled so that so many held-out rows lie about 1 from so many nearest rows.
    lead : float
        How many times the others' share a candidate gets if it is clearly the best.
    least_gain : float
        The share of the held-out error that unequal shares must save. A smaller gain is mostly
        luck.
    max_trials : int
        The most kernels to try. Few rows could afford more, but would only fit their noise.
    """

    key = NEIGHBOURS
    # The likelihood's noise starts from what the effects leave unexplained.
    needs = (EFFECTS,)

    encoding: Encoding
    metric_learners: MetricLearners
    initial_kernel: Kernel
    scale_probes: int = 100
    scale_neighbours: int = 32
    lead: float = 25.0
    least_gain: float = 0.01
    max_trials: int = 20

    def tasks(self, context: LearningContext) -> Mapping[Hashable, Task]:
        return {
            (fold_number, number): task
            for fold_number, fold in enumerate(context.folds)
            for number, task in enumerate(self.candidate_tasks(context, fold))
        }

    def candidate_tasks(self, context: LearningContext, fold: Fold) -> list[Task]:
        """Return a task for each candidate: first those of the columns, then each embedding's."""
        learn = partial(self._candidate, context, fold)
        columns = np.flatnonzero(self.encoding.is_tabular_input)
        tasks: list[Task] = [
            partial(learn, learner, columns)
            for learner in self.metric_learners.for_columns
            if len(columns) and learner.suits(context.examples.target)
        ]
        for coordinates in self.encoding.embeddings:
            tasks.append(partial(learn, self.metric_learners.for_embeddings, coordinates))
        return tasks

    def combine(
        self, context: LearningContext, results: Mapping[Hashable, Any], pool: ThreadPool
    ) -> "NeighboursFit":
        examples = context.examples
        n_folds = len(context.folds)
        numbers = range(len(results) // n_folds)
        candidates = [[results[fold, number] for number in numbers] for fold in range(n_folds)]
        untuned = [
            _with_examples(self.initial_kernel, effects, examples)
            for effects in context.fits[EFFECTS].fold_parts
        ]
        shares, kernel = self._tune(context, candidates, untuned, pool)
        embeddings = [weighted_mean(of_fold, shares) for of_fold in candidates]
        neighbourhoods = [
            _neighbourhood(examples, embedding, fold, pool)
            for embedding, fold in zip(embeddings, context.folds, strict=True)
        ]
        fold_parts = [replace(part, kernel=kernel) for part in untuned]
        return NeighboursFit(self, context, fold_parts, embeddings, neighbourhoods, shares)

    def _candidate(
        self,
        context: LearningContext,
        fold: Fold,
        learner: MetricLearner,
        chosen: Array,
        pool: ThreadPool,
    ) -> Embedding:
        """Learn a map of the ``chosen`` inputs, which ignores the others."""
        examples = context.examples
        groups = self.encoding.groups
        seed = examples.seed + int(fold.held_out[0])
        max_rows = examples.effort.metric_rows
        useful_rows = learner.useful_rows(examples.target, len(context.folds))
        if useful_rows is not None:
            max_rows = min(max_rows, useful_rows)
        rows = sample_metric_rows(examples.target, fold.train, max_rows, seed)
        inputs = examples.rows.inputs[rows]
        data = MetricData(
            inputs if len(chosen) == len(groups) else inputs[:, chosen],
            groups[chosen],
            examples.target.take(rows),
            cast(EffectsFit, context.fits[EFFECTS]).unexplained,
            seed,
        )
        embedding = learner.learn(data, pool).padded(chosen, len(groups))
        projection = principal_projection(embedding, inputs).astype(np.float32)
        squared_distance = self._typical_squared_distance(examples, fold, projection, pool)
        return embedding.scaled(squared_distance**-0.5 if squared_distance else 1.0)

    def _typical_squared_distance(
        self, examples: Examples, fold: Fold, projection: Array, pool: ThreadPool
    ) -> Any:
        """Return the mean squared distance from a held-out row to its neighbours."""
        inputs = examples.rows.inputs
        train = fold.train[sample_rows(len(fold.train), examples.effort.metric_rows)]
        points = inputs[train] @ projection
        probes = inputs[fold.held_out[: self.scale_probes]] @ projection
        distances, _ = nearest(probes, points, min(self.scale_neighbours, len(points)), pool)
        # Among few categories every neighbour is a tie, and the spread of all rows sets the scale.
        return np.mean(distances**2) + 1e-3 * points.var(axis=0).sum()

    def _tune(
        self,
        context: LearningContext,
        candidates: Sequence[Sequence[Embedding]],
        fold_parts: Sequence[Neighbours],
        pool: ThreadPool,
    ) -> tuple[Array, Kernel]:
        """Return the candidates' shares and the kernel with the least held-out error."""
        examples = context.examples
        effort = examples.effort
        held_out, truth = take_held_out_rows(examples.target, context.folds, effort.tuning_rows)
        n_trials = min(self.max_trials, effort.tuning_predictions // len(truth.values))

        def queries_under(shares: Array) -> kernel_search.FoldQueries:
            queries = []
            # The first folds may hold out enough rows.
            for number, rows in enumerate(held_out):
                part = fold_parts[number]
                embedding = weighted_mean(candidates[number], shares)
                stored = _neighbourhood(examples, embedding, context.folds[number], pool)
                query = stored.query(examples.rows.take(rows), part.n_neighbors, pool, rows)
                queries.append((part, query))
            return queries

        shares = np.ones(len(candidates[0]))
        start = kernel_search.INITIAL_POINT
        point, error = kernel_search.search(queries_under(shares), truth, start, n_trials)
        if len(shares) > 1:
            alternatives = self._unequal_shares(len(shares))
            trials = [queries_under(alternative) for alternative in alternatives]
            errors = [kernel_search.squared_error(queries, truth, point) for queries in trials]
            if min(errors) < (1 - self.least_gain) * error:
                best = int(np.argmin(errors))
                shares = alternatives[best]
                point, _ = kernel_search.search(trials[best], truth, point, n_trials // 2)
        return shares, kernel_search.kernel_at(point, self.initial_kernel.n_neighbors)

    def _unequal_shares(self, n_candidates: int) -> list[Array]:
        """Return the shares to try in place of equal ones, each of which changes one candidate's.

        An embedding fits its training rows too well for them to show its weight, so it has more.
        """
        indicators = np.eye(n_candidates)
        n_of_columns = n_candidates - len(self.encoding.embeddings)
        alternatives = [self.lead**indicator for indicator in indicators[:n_of_columns]]
        for indicator in indicators[n_of_columns:]:
            alternatives += [self.lead ** (power * indicator) for power in (-1, -0.5, 0.5, 1)]
        return alternatives


@dataclass(frozen=True, eq=False)
class NeighboursFit(PartFit):
    """Each fold has a part, a learned map, and the examples as points under that map.

    ``shares`` are the tuned weights of the candidates.
    """

    needs = (EFFECTS,)

    learner: NeighboursLearner
    context: LearningContext
    fold_parts: Sequence[Neighbours]
    embeddings: list[Embedding]
    neighbourhoods: list[Neighbourhood]
    shares: Array

    def mean_metric(self) -> Metric:
        """Return the finished model's metric, whose squared distance is the mean of the folds'."""
        mean = sum_embeddings(self.embeddings).scaled(len(self.embeddings) ** -0.5)
        return as_metric(mean, self.context.examples.rows)

    def metric_on_some_rows(self, train: Array, pool: ThreadPool) -> Metric:
        """Learn the metric again from only these examples."""
        examples = self.context.examples
        # Probes among those rows give it the scale that the folds gave theirs.
        probes = np.random.default_rng(examples.seed).permutation(train)
        fold = Fold(train, probes, np.ones(len(train)), train)
        candidates = [task(pool) for task in self.learner.candidate_tasks(self.context, fold)]
        return as_metric(weighted_mean(candidates, self.shares), examples.rows)

    def on_all_rows(self, earlier: Mapping[str, Part], pool: ThreadPool) -> Neighbours:
        """Return the part without rows. The fit adds those that the model stores."""
        exact_kernel = Kernel(*astuple(self.fold_parts[0].kernel))
        return Neighbours.without_rows(exact_kernel, cast(Effects, earlier[EFFECTS]))

    def on_some_rows(
        self, train: Array, finished: Ensemble, earlier: Mapping[str, Part], pool: ThreadPool
    ) -> Neighbours:
        return _with_examples(self.fold_parts[0].kernel, earlier[EFFECTS], self.context.examples)


def _with_examples(kernel: Kernel, effects: Part, examples: Examples) -> Neighbours:
    """Return the part that stores every example. A fold's index says which of them may be found."""
    empty = Neighbours.without_rows(kernel, cast(Effects, effects))
    return empty.extended(examples.rows, examples.target)


def _neighbourhood(
    examples: Examples, embedding: Embedding, fold: Fold, pool: ThreadPool
) -> Neighbourhood:
    """Place the examples under a fold's map."""
    metric = as_metric(embedding, examples.rows)
    points = metric.transform(examples.rows.inputs, dtype=np.float32, pool=pool)
    time = examples.time_position
    ceilings = None if time is None else time_ceilings(examples, time, fold.train)
    return Neighbourhood(metric, Index(points, fold.eligible), examples.target, ceilings)
