"""One candidate's fits on some rows: the task that tuning and resampling hand to joblib."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from farmetric.arrays import Array, Rows
from farmetric.model.metric import Metric
from farmetric.model.vote import Neighbours
from farmetric.objective.sources import LocalSource
from farmetric.search.exact import nearest
from farmetric.search.threads import Threads, threads
from farmetric.solvers.alternation import Solution
from farmetric.solvers.pruning import at_most
from farmetric.training.folds import Fold
from farmetric.training.triplets import NothingToLearnError, Recipe, Training, prepare

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Candidate:
    """Encoded rows and a way to fit them. Inputs with equal ``groups`` encode one column."""

    rows: Rows
    codes: Array
    groups: Array
    recipe: Recipe
    class_weights: Array
    max_features: int | None
    seed: int

    def take(self, rows: Array) -> "Candidate":
        return replace(self, rows=self.rows[rows], codes=self.codes[rows])

    def path(
        self, strengths: Sequence[float], pool: Threads
    ) -> Iterator[tuple[Training, Solution]]:
        """Solutions at multiples of the automatic penalty, until one column is left."""
        present, codes = np.unique(self.codes, return_inverse=True)
        training = prepare(
            LocalSource(self.rows, pool),
            codes,
            self.recipe,
            self.seed,
            groups=self.groups,
            class_weights=self.class_weights[present],
        )
        alphas = [training.alpha(strength) for strength in strengths]
        for alpha, solution in zip(alphas, training.path(alphas), strict=False):
            settings = replace(training.settings, weight_alpha=alpha)
            cut = at_most(solution, settings, self.max_features or len(self.groups))
            yield replace(training, settings=settings), cut
            if len(solution.state.weights) == 1:
                return


@dataclass(frozen=True, eq=False)
class Trial:
    """A metric learned on a fold, and the neighbours that it gives the held-out rows."""

    metric: Metric
    neighbours: Neighbours


def run_fold(
    candidate: Candidate, fold: Fold, strengths: Sequence[float], count: int, n_jobs: int | None
) -> list[Trial]:
    """A trial for each strength, up to the first that is far behind the best."""
    train, held_out = candidate.take(fold[0]), candidate.take(fold[1])
    trials: list[Trial] = []
    chance, best = float(np.mean(np.bincount(train.codes)[train.codes])) / len(train.codes), 0.0
    with threads(n_jobs) as pool:
        for metric in _metrics(train, strengths, pool):
            points, queries = (
                metric.transform(part.rows, dtype=np.float32, pool=pool)
                for part in (train, held_out)
            )
            distances, indices = nearest(queries, points, count, pool)
            trials.append(Trial(metric, Neighbours(distances, train.codes[indices])))
            lead = float(np.mean(held_out.codes == train.codes[indices[:, :5]].T)) - chance
            best = max(best, lead)
            if best > 0.2 and best - lead > min(0.3 * best, 1.5 / len(held_out.codes) ** 0.5):
                break
    return trials


def _metrics(train: Candidate, strengths: Sequence[float], pool: Threads) -> Iterator[Metric]:
    try:
        for training, solution in train.path(strengths, pool):
            yield training.metric(solution)
    except NothingToLearnError:
        # A fold of a tiny table can lack what the whole has. Its vote then knows only one input.
        one = np.ones(1)
        yield Metric(len(train.groups), np.zeros(1, np.intp), one, one, one, one[:, None], one)


def in_parallel(
    function: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    done: Callable[[], None],
) -> list[Result]:
    """``function(*task, threads)`` for each task, on threads or on the caller's joblib backend."""
    n_jobs = -1 if n_jobs is None else n_jobs
    each = max(1, effective_n_jobs(n_jobs) // len(tasks))
    parallel = Parallel(n_jobs, prefer="threads", return_as="generator", batch_size=1)
    results = []
    for result in parallel(delayed(function)(*task, each) for task in tasks):
        results.append(result)
        done()
    return results
