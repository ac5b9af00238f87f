"""Choose the penalty on the weights by cross-validation, along the path from dense to sparse.

A *strength* is a multiple of the automatic penalty. Each fold is fitted at rising strengths, and
each strength is scored by a k-NN vote on the held-out rows. The one that `choose_step` picks is
then fitted to all the rows. `PenaltySearch.run` is the entry point.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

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
from farmetric.numerics.significance import exceeds_zero
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.folds import MAX_TUNING_ROWS, Split, score_weights
from farmetric.predictor.parts.neighbours.vote import NeighbourClasses, Vote
from farmetric.predictor.parts.neighbours.vote_tuning import (
    NEIGHBOUR_COUNTS,
    calibrate_vote,
    choose_vote,
)
from farmetric.search.exact import nearest

# The strengths that a search tries, in ascending order.
STRENGTHS = (0.3, *2.0 ** np.arange(8))

WORSE_THAN_FOLDS_WARNING = (
    "The fit to all the rows scores clearly worse than the fits that were validated, at every "
    "penalty up to the chosen one. Score it on other rows before you use it."
)

# It scores a fold, given its held-out rows and a function from any rows to their probabilities.
FoldScorer = Callable[[Array, Callable[[Rows], Array]], float]

_Item = TypeVar("_Item")


def solve_at_strengths(
    prepared: PreparedFit, strengths: Sequence[float], max_features: int | None
) -> Iterator[tuple[PreparedFit, Solution]]:
    """Yield the fit's settings and its solution at each strength, until one column is left.

    A column that a path drops never returns, and a weak penalty can drop other ones than the
    automatic penalty does. So the path starts afresh at a strength of 1, with the untuned fit.
    """
    alphas = [prepared.scaled_weight_alpha(strength) for strength in strengths]
    n_weak = sum(strength < 1 for strength in strengths)
    weak_fits = (next(prepared.path([alpha])) for alpha in alphas[:n_weak])
    for alpha, solution in zip(
        alphas, chain(weak_fits, prepared.path(alphas[n_weak:])), strict=False
    ):
        settings = replace(prepared.settings, weight_alpha=alpha)
        pruned = eliminate_groups(solution, settings, max_features or prepared.n_inputs)
        yield replace(prepared, settings=settings), pruned
        if len(solution.state.weights) == 1 and alpha >= prepared.settings.weight_alpha:
            return


def at_step(paths: Sequence[Sequence[_Item]], step: int) -> list[_Item]:
    """Return each fold's item at a step of its path. A path that ended earlier gives its last."""
    return [path[min(step, len(path) - 1)] for path in paths]


@dataclass(frozen=True, eq=False)
class PathFitter:
    """It fits metrics to labelled rows, along a path of strengths.

    Attributes
    ----------
    rows : array or sparse matrix of shape (n_rows, n_inputs)
    codes : ndarray of shape (n_rows,)
        Each row's class.
    triplet_options : TripletOptions
    max_features : int or None
    seed : int
    input_columns : ndarray of shape (n_inputs,) or None
        The column that each input encodes. The inputs of one column share a weight.
    """

    rows: Rows
    codes: Array
    triplet_options: TripletOptions
    max_features: int | None
    seed: int
    input_columns: Array | None = None

    def take(self, rows: Array) -> "PathFitter":
        """Return the fitter of the rows at these positions."""
        return replace(self, rows=self.rows[rows], codes=self.codes[rows])

    def path(
        self, strengths: Sequence[float], pool: ThreadPool
    ) -> Iterator[tuple[PreparedFit, Solution]]:
        """Yield the fit at each strength, until one column is left."""
        labels = Labels(np.unique(self.codes, return_inverse=True)[1])
        source = LocalSource(self.rows, pool)
        prepared = prepare_fit(
            source,
            labels,
            self.triplet_options,
            self.seed,
            groups=self.input_columns,
            # Pruning errs more in a fold than on all the rows, which would favour a step without.
            min_pruning_strength=0.0,
        )
        return solve_at_strengths(prepared, strengths, self.max_features)

    def fit_last(
        self, strengths: Sequence[float], pool: ThreadPool
    ) -> tuple[PreparedFit, Solution]:
        """Return the fit at the last of the strengths.

        A cold start can end far from the model that was validated, so the path is retraced. An
        input so long that tuning had to sample it cannot afford that, and is more stable anyway.
        """
        if len(self.codes) > MAX_TUNING_ROWS:
            strengths = strengths[-1:]
        strengths = [strength for strength in strengths if strength >= 1] or strengths[-1:]
        fits = list(self.path(strengths, pool))
        prepared, solution = fits[-1]
        # A path that ends early, at one column, stands for the stronger penalties too.
        alpha = prepared.scaled_weight_alpha(strengths[-1] / strengths[len(fits) - 1])
        settings = replace(prepared.settings, weight_alpha=alpha)
        return replace(prepared, settings=settings), solution

    def neighbours(
        self, metric: Metric, queries: Rows, count: int, pool: ThreadPool
    ) -> NeighbourClasses:
        """Find the ``count`` nearest of these rows to each query, under a metric."""
        points = metric.transform(self.rows, dtype=np.float32, pool=pool)
        query_points = metric.transform(queries, dtype=np.float32, pool=pool)
        distances, indices = nearest(query_points, points, count, pool)
        return NeighbourClasses(distances, self.codes[indices])


class _Trial(NamedTuple):
    """A trial is one fold's metric at one strength, with its held-out rows' neighbours."""

    metric: Metric
    neighbours: NeighbourClasses


@dataclass(frozen=True, eq=False)
class PathStep:
    """A step holds each fold's metric at one strength, and their scores.

    There is a score for each held-out row, comparison or fold. Higher is better.
    """

    metrics: list[Metric]
    scores: Array


def choose_step(
    steps: Sequence[PathStep],
    *,
    lead_standard_errors: float = 1.0,
    tie_standard_errors: float = 0.5,
) -> int:
    """Return the index of the step to use, given one for each of the first `STRENGTHS`.

    The best of several noisy scores is often luck. So a step competes only if it leads the untuned
    one by ``lead_standard_errors``, and the sparsest that ties with the best of those wins.
    """
    untuned = min(sum(strength < 1 for strength in STRENGTHS), len(steps) - 1)
    contenders = [
        index
        for index, step in enumerate(steps)
        if index == untuned
        or exceeds_zero(step.scores - steps[untuned].scores, lead_standard_errors)
    ]
    best_scores = max((steps[index].scores for index in contenders), key=np.mean)
    near_best = [
        index
        for index in contenders
        if not exceeds_zero(best_scores - steps[index].scores, tie_standard_errors)
    ]
    # Among equally sparse steps more penalty buys nothing, so the better score wins.
    n_inputs = [sum(len(metric.inputs) for metric in step.metrics) for step in steps]
    return min(near_best, key=lambda index: (n_inputs[index], -steps[index].scores.mean()))


@dataclass(frozen=True, eq=False)
class SearchResult:
    """A search ends in a fit to all the rows, at the chosen penalty.

    Attributes
    ----------
    prepared : PreparedFit
    solution : Solution
    path : dict of ndarray
        As ``path_`` in `FARMCV`.
    matches_folds : bool
        Whether the fit scores as well as the fits that were validated.
    held_out : ndarray of shape (n_held_out,)
        The held-out rows of all the folds.
    neighbour_codes : ndarray of shape (n_held_out, n_neighbours)
        The classes of those rows' neighbours, under their folds' metrics at the chosen penalty.
    """

    prepared: PreparedFit
    solution: Solution
    path: dict[str, Array]
    matches_folds: bool
    held_out: Array
    neighbour_codes: Array


@dataclass(frozen=True, eq=False)
class PenaltySearch:
    """It cross-validates the `STRENGTHS` on given folds.

    Attributes
    ----------
    fitter : PathFitter
        It holds the rows that the folds index, which may be a sample.
    folds : sequence of Split
    scorer : callable or None
        By default each held-out row is scored by one minus half its Brier score.
    pool : ThreadPool
    tolerated_standard_errors : float
        The final fit is rejected if it trails the folds' fits by more than so many standard
        errors, on rows that it has learned from and they have not.
    """

    fitter: PathFitter
    folds: Sequence[Split]
    scorer: FoldScorer | None
    pool: ThreadPool
    tolerated_standard_errors: float = 2.0

    def run(
        self, all_rows: PathFitter, n_jobs: int | None, on_fold_done: Callable[[], None]
    ) -> SearchResult:
        """Choose a strength, and fit ``all_rows`` at it.

        If that fit is rejected, the next weaker strength is tried, down to the weakest.
        """
        tasks = [partial(_run_fold, self.fitter, fold, self._n_neighbours) for fold in self.folds]
        paths = in_parallel(tasks, n_jobs, on_fold_done)
        n_steps = max(map(len, paths))
        steps = [self._score_step(at_step(paths, index)) for index in range(n_steps)]
        for chosen in range(choose_step(steps), -1, -1):
            prepared, solution = all_rows.fit_last(STRENGTHS[: chosen + 1], self.pool)
            matches_folds = self._matches_folds(prepared.to_metric(solution), steps[chosen])
            if matches_folds:
                break
        path = _summarise_path(steps, chosen, prepared.settings.weight_alpha)
        neighbour_codes = np.vstack([trial.neighbours.codes for trial in at_step(paths, chosen)])
        return SearchResult(
            prepared, solution, path, matches_folds, self._held_out, neighbour_codes
        )

    @property
    def _n_neighbours(self) -> int:
        return min(max(NEIGHBOUR_COUNTS), *(len(train) for train, _ in self.folds))

    @property
    def _held_out(self) -> Array:
        return np.concatenate([held_out for _, held_out in self.folds])

    def _score_step(self, trials: list[_Trial]) -> PathStep:
        """Score one strength, given its trial on each fold."""
        metrics = [trial.metric for trial in trials]
        vote, row_scores = self._tune_vote([trial.neighbours for trial in trials])
        if self.scorer is None:
            return PathStep(metrics, row_scores)

        def predict(metric: Metric, train: Array, queries: Rows) -> Array:
            return vote.probabilities(self._neighbours(metric, train, queries))

        fold_scores = [
            self.scorer(held_out, partial(predict, metric, train))
            for metric, (train, held_out) in zip(metrics, self.folds, strict=True)
        ]
        if not np.isfinite(fold_scores).all():
            raise InputError(
                "scoring gave a value that is not finite. A fold may lack a class: use fewer "
                "folds, or another score."
            )
        return PathStep(metrics, np.array(fold_scores))

    def _matches_folds(self, final_metric: Metric, step: PathStep) -> bool:
        """Tell whether the final metric does as well on the folds as their own metrics did."""
        fold_scores = self._row_scores(step.metrics)
        final_scores = self._row_scores([final_metric] * len(self.folds))
        return not exceeds_zero(fold_scores - final_scores - 1e-3, self.tolerated_standard_errors)

    def _row_scores(self, metrics: Sequence[Metric]) -> Array:
        """Return the score of each held-out row, given a metric for each fold."""
        by_fold = [
            self._neighbours(metric, train, self.fitter.rows[held_out])
            for metric, (train, held_out) in zip(metrics, self.folds, strict=True)
        ]
        _, scores = self._tune_vote(by_fold)
        return scores

    def _neighbours(self, metric: Metric, train: Array, queries: Rows) -> NeighbourClasses:
        return self.fitter.take(train).neighbours(metric, queries, self._n_neighbours, self.pool)

    def _tune_vote(self, by_fold: list[NeighbourClasses]) -> tuple[Vote, Array]:
        """Return the best vote over the held-out rows of all the folds, and each row's score."""
        codes = self.fitter.codes
        neighbours = NeighbourClasses(
            np.vstack([fold.distances for fold in by_fold]),
            np.vstack([fold.codes for fold in by_fold]),
        )
        truth = codes[self._held_out]
        class_weights = np.ones(codes.max() + 1)
        row_weights = score_weights(codes, class_weights)[truth]
        row_weights = row_weights / row_weights.mean()
        vote, scores = choose_vote(neighbours, truth, row_weights, class_weights)
        if self.scorer is not None:
            vote = calibrate_vote(vote, neighbours, truth)
        return vote, scores


def _summarise_path(
    steps: Sequence[PathStep], chosen: int, chosen_alpha: float
) -> dict[str, Array]:
    """Return the ``path_`` of a `FARMCV`, whose entries are means over the folds."""
    strengths = np.array(STRENGTHS[: len(steps)])
    n_inputs = [[len(metric.inputs) for metric in step.metrics] for step in steps]
    importances = [[metric.importances() for metric in step.metrics] for step in steps]
    return {
        "weight_alpha": chosen_alpha * strengths / strengths[chosen],
        "score": np.array([step.scores.mean() for step in steps]),
        "n_features": np.mean(n_inputs, axis=1),
        "importances": np.mean(importances, axis=1),
        "chosen": np.arange(len(steps)) == chosen,
    }


def _run_fold(
    fitter: PathFitter,
    fold: Split,
    n_neighbours: int,
    pool: ThreadPool,
    *,
    min_lift: float = 0.2,
    max_relative_drop: float = 0.3,
) -> list[_Trial]:
    """Return a fold's trial at each strength, and stop early once the quality has collapsed.

    The *lift* is how much more often than by chance the five nearest neighbours have a held-out
    row's class. Once it has exceeded ``min_lift``, the path ends where it falls from its peak by
    the share ``max_relative_drop``, or by three times the largest standard error of a proportion.
    """
    train = fitter.take(fold[0])
    held_out = fitter.take(fold[1])
    chance = float(np.mean(np.bincount(train.codes)[train.codes])) / len(train.codes)
    three_standard_errors = 1.5 / len(held_out.codes) ** 0.5
    trials = []
    best_lift = 0.0
    for metric in _metrics_along_path(train, pool):
        neighbours = train.neighbours(metric, held_out.rows, n_neighbours, pool)
        trials.append(_Trial(metric, neighbours))
        lift = float(np.mean(held_out.codes == neighbours.codes[:, :5].T)) - chance
        best_lift = max(best_lift, lift)
        tolerated_drop = min(max_relative_drop * best_lift, three_standard_errors)
        if best_lift > min_lift and best_lift - lift > tolerated_drop:
            break
    return trials


def _metrics_along_path(train: PathFitter, pool: ThreadPool) -> Iterator[Metric]:
    try:
        for prepared, solution in train.path(STRENGTHS, pool):
            yield prepared.to_metric(solution)
    except NothingToLearnError:
        # A fold of a tiny table can have nothing to learn from. It then uses the first input alone.
        one = np.ones(1)
        yield Metric(
            n_inputs=train.rows.shape[1],
            inputs=np.zeros(1, np.intp),
            centre=one,
            scale=one,
            weights=one,
            factor=one[:, None],
            spreads=one,
        )
