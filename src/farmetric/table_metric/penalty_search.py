"""`FARMCV`'s search: the penalty along the path from dense to sparse, each scored by a vote."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import InputError
from farmetric.metric.distance import Metric
from farmetric.metric.triplets.fit import (
    NothingToLearnError,
    PreparedFit,
    TripletOptions,
    prepare_fit,
)
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.metric.triplets.solver.alternation import Solution
from farmetric.metric.triplets.solver.pruning import eliminate_groups
from farmetric.metric.triplets.supervision import Labels
from farmetric.numerics.parallel import in_parallel
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.folds import MOST_ROWS, Split, score_weights
from farmetric.predictor.parts.neighbours.vote import Nearest, Vote
from farmetric.search.exact import nearest
from farmetric.table_metric.votes import NEIGHBOUR_COUNTS, calibrated, choose_vote

# Multiples of the automatic penalty.
STRENGTHS = (0.3, *2.0 ** np.arange(8))
# A sparser model is the equal of the best if it trails by less than so many standard errors.
_EQUAL = 0.5
# A final fit has strayed if it trails the validated ones by so many, on rows that it learned from.
_STRAYED = 2.0
HAS_STRAYED = (
    "The fit to all the rows scores clearly worse than the fits that were validated, at every "
    "penalty up to the chosen one. Score it on other rows before you use it."
)

# A fold's score, from its held-out rows and a function that gives any rows' probabilities.
Scorer = Callable[[Array, Callable[[Rows], Array]], float]


def along_path(
    training: PreparedFit, strengths: Sequence[float], max_features: int | None
) -> Iterator[tuple[PreparedFit, Solution]]:
    """Solutions at multiples of the automatic penalty, until one column is left."""
    alphas = [training.scaled_weight_alpha(strength) for strength in strengths]
    for alpha, solution in zip(alphas, training.path(alphas), strict=False):
        settings = replace(training.settings, weight_alpha=alpha)
        cut = eliminate_groups(solution, settings, max_features or training.n_inputs)
        yield replace(training, settings=settings), cut
        if len(solution.state.weights) == 1:
            return


@dataclass(frozen=True, eq=False)
class Candidate:
    """Rows, their classes and a way to fit them."""

    rows: Rows
    codes: Array
    recipe: TripletOptions
    max_features: int | None
    seed: int
    # Inputs with equal groups share a weight.
    groups: Array | None = None

    def take(self, rows: Array) -> "Candidate":
        return replace(self, rows=self.rows[rows], codes=self.codes[rows])

    def path(
        self, strengths: Sequence[float], pool: ThreadPool
    ) -> Iterator[tuple[PreparedFit, Solution]]:
        labels = Labels(np.unique(self.codes, return_inverse=True)[1])
        source = LocalSource(self.rows, pool)
        training = prepare_fit(source, labels, self.recipe, self.seed, groups=self.groups)
        return along_path(training, strengths, self.max_features)

    def refit(self, strengths: Sequence[float], pool: ThreadPool) -> tuple[PreparedFit, Solution]:
        """At the last of the strengths.

        A cold start can end far from the model that was validated, so the path is retraced. An
        input that had to be sampled cannot afford that, and is steadier anyway.
        """
        strengths = strengths if len(self.codes) <= MOST_ROWS else strengths[-1:]
        found = list(self.path(strengths, pool))
        training, solution = found[-1]
        # A path that ends early, at one column, stands for the stronger penalties too.
        alpha = training.scaled_weight_alpha(strengths[-1] / strengths[len(found) - 1])
        return replace(training, settings=replace(training.settings, weight_alpha=alpha)), solution

    def neighbours(self, metric: Metric, queries: Rows, count: int, pool: ThreadPool) -> Nearest:
        """Among these rows, under a metric."""
        ours, theirs = (
            metric.transform(x, dtype=np.float32, pool=pool) for x in (self.rows, queries)
        )
        distances, indices = nearest(theirs, ours, count, pool)
        return Nearest(distances, self.codes[indices])


@dataclass(frozen=True, eq=False)
class Step:
    """One penalty: each fold's metric, and a score for each held-out row or fold."""

    metrics: list[Metric]
    scores: Array


@dataclass(frozen=True, eq=False)
class Tuned:
    """The fit to all the rows at the best penalty, and the public record of the path."""

    training: PreparedFit
    solution: Solution
    path: dict[str, Array]
    # Whether it scores as well as the fits that were validated.
    holds: bool
    # The folds' held-out rows, and their neighbours' classes under that penalty.
    held_out: Array
    neighbours: Array


@dataclass(frozen=True, eq=False)
class PenaltySearch:
    """Validation of a candidate on given folds."""

    candidate: Candidate
    folds: Sequence[Split]
    scorer: Scorer | None
    pool: ThreadPool

    def run(self, whole: Candidate, n_jobs: int | None, done: Callable[[], None]) -> Tuned:
        tasks = [partial(_run_fold, self.candidate, fold, self._count) for fold in self.folds]
        paths = in_parallel(tasks, n_jobs, done)
        # A path that ended early stays at its last model.
        steps = [
            self._step([path[min(i, len(path) - 1)] for path in paths])
            for i in range(max(map(len, paths)))
        ]
        wanted = sparsest_of_the_best(steps)
        for best in range(wanted, -1, -1):
            training, solution = whole.refit(STRENGTHS[: best + 1], self.pool)
            if holds := self._holds(training.to_metric(solution), steps[best]):
                break
        strengths = np.array(STRENGTHS[: len(steps)])
        path = {
            "weight_alpha": training.settings.weight_alpha * strengths / strengths[best],
            "score": np.array([step.scores.mean() for step in steps]),
            "n_features": np.mean(
                [[len(m.inputs) for m in step.metrics] for step in steps], axis=1
            ),
            "importances": np.mean([[m.importances() for m in s.metrics] for s in steps], axis=1),
            "chosen": np.arange(len(steps)) == best,
        }
        held_out = np.concatenate([rows for _, rows in self.folds])
        neighbours = np.vstack([each[min(best, len(each) - 1)][1].codes for each in paths])
        return Tuned(training, solution, path, holds, held_out, neighbours)

    @property
    def _count(self) -> int:
        return min(max(NEIGHBOUR_COUNTS), *(len(train) for train, _ in self.folds))

    def _holds(self, metric: Metric, step: Step) -> bool:
        """Whether a final metric does as well on the folds as their own metrics did."""
        theirs, ours = (
            self._vote(
                [self._neighbours(m, fold) for m, fold in zip(metrics, self.folds, strict=True)]
            )[1]
            for metrics in (step.metrics, [metric] * len(self.folds))
        )
        behind = theirs - ours
        return bool(behind.mean() <= _STRAYED * behind.std() / len(behind) ** 0.5 + 1e-3)

    def _neighbours(self, metric: Metric, fold: Split) -> Nearest:
        train, queries = self.candidate.take(fold[0]), self.candidate.rows[fold[1]]
        return train.neighbours(metric, queries, self._count, self.pool)

    def _vote(self, found: list[Nearest]) -> tuple[Vote, Array]:
        codes = self.candidate.codes
        neighbours = Nearest(
            *map(np.vstack, zip(*((n.distances, n.codes) for n in found), strict=True))
        )
        truth, even = (
            codes[np.concatenate([rows for _, rows in self.folds])],
            np.ones(codes.max() + 1),
        )
        weights = score_weights(codes, even)[truth]
        vote, scores = choose_vote(neighbours, truth, weights / weights.mean(), even)
        return (vote if self.scorer is None else calibrated(vote, neighbours, truth)), scores

    def _step(self, trials: list[tuple[Metric, Nearest]]) -> Step:
        metrics = [metric for metric, _ in trials]
        vote, scores = self._vote([neighbours for _, neighbours in trials])
        if self.scorer is None:
            return Step(metrics, scores)

        def predict(metric: Metric, train: Array, rows: Rows) -> Array:
            found = self.candidate.take(train).neighbours(metric, rows, self._count, self.pool)
            return vote.probabilities(found)

        folds = zip(metrics, self.folds, strict=True)
        scores = np.array(
            [self.scorer(rows, partial(predict, m, train)) for m, (train, rows) in folds]
        )
        if not np.isfinite(scores).all():
            raise InputError(
                "scoring gave a value that is not finite. A fold may lack a class: use fewer "
                "folds, or another score."
            )
        return Step(metrics, scores)


def _run_fold(
    candidate: Candidate, fold: Split, count: int, pool: ThreadPool
) -> list[tuple[Metric, Nearest]]:
    """A metric and the held-out rows' neighbours for each strength, until one is far behind."""
    train, held_out, trials = candidate.take(fold[0]), candidate.take(fold[1]), []
    chance, best = float(np.mean(np.bincount(train.codes)[train.codes])) / len(train.codes), 0.0
    for metric in _metrics(train, pool):
        neighbours = train.neighbours(metric, held_out.rows, count, pool)
        trials.append((metric, neighbours))
        lead = float(np.mean(held_out.codes == neighbours.codes[:, :5].T)) - chance
        best = max(best, lead)
        if best > 0.2 and best - lead > min(0.3 * best, 1.5 / len(held_out.codes) ** 0.5):
            break
    return trials


def _metrics(train: Candidate, pool: ThreadPool) -> Iterator[Metric]:
    try:
        for training, solution in train.path(STRENGTHS, pool):
            yield training.to_metric(solution)
    except NothingToLearnError:
        # A fold of a tiny table can lack what the whole has. Its vote then knows only one input.
        one = np.ones(1)
        yield Metric(train.rows.shape[1], np.zeros(1, np.intp), one, one, one, one[:, None], one)


def sparsest_of_the_best(steps: Sequence[Step]) -> int:
    leader = max(steps, key=lambda step: step.scores.mean()).scores
    equals = [
        index
        for index, step in enumerate(steps)
        if np.mean(leader - step.scores)
        <= _EQUAL * np.std(leader - step.scores) / len(leader) ** 0.5
    ]
    # Among equally sparse ones, more penalty buys nothing.
    sizes = [sum(len(metric.inputs) for metric in step.metrics) for step in steps]
    return min(equals, key=lambda index: (sizes[index], -steps[index].scores.mean()))
