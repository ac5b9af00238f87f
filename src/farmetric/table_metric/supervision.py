"""A table's metric is learned from, and scored by, either a target or comparisons of its rows.

`Supervision` is the interface that `fit` uses. `TargetSupervision` and `ComparisonSupervision`
implement it. A *strength* is a multiple of the automatic penalty, as in `penalty_search`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from farmetric._core.arrays import Array, Rows
from farmetric._core.notes import warn
from farmetric.metric.distance import Metric
from farmetric.metric.triplets.column_scores import class_r_squared
from farmetric.metric.triplets.fit import (
    NothingToLearnError,
    PreparedFit,
    TripletOptions,
    prepare_fit,
)
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.metric.triplets.shrinkage.choice import NOTHING_LEARNED_WARNING, shrink
from farmetric.metric.triplets.shrinkage.scores import misordered_shares
from farmetric.metric.triplets.solver.alternation import Solution
from farmetric.metric.triplets.supervision import GivenTriplets, Pairs
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.fitting.rows.folds import (
    MAX_TUNING_ROWS,
    Split,
    automatic_splits,
    shuffled_splits,
    stratified_sample,
)
from farmetric.predictor.targets import Target
from farmetric.search.exact import NeighbourRequest, search, spans_excluding
from farmetric.table_metric.model import Score, nearest_vote
from farmetric.table_metric.penalty_search import (
    STRENGTHS,
    WORSE_THAN_FOLDS_WARNING,
    PathFitter,
    PathStep,
    PenaltySearch,
    at_step,
    choose_step,
    solve_at_strengths,
)
from farmetric.table_metric.permutation_test import (
    N_TESTED_NEIGHBOURS,
    is_significantly_positive,
    standard_error,
    vote_beats_chance,
)

# The path of a fit that is not tuned, which has only the automatic penalty.
UNTUNED_STRENGTHS: tuple[float, ...] = (1.0,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Supervision(ABC):
    """It holds the encoded rows, and knows how to learn and to score a metric on them.

    Attributes
    ----------
    inputs : array or sparse matrix of shape (n_rows, n_inputs)
    input_columns : ndarray of shape (n_inputs,)
        The column that each input encodes. The inputs of one column share a weight.
    row_groups : ndarray of shape (n_rows,)
        Each row's group. The rows of one group are held out together.
    triplet_options : TripletOptions
    max_features : int or None
    seed : int
    folds : list of Split
        The folds of the held-out score.
    n_folds : int
        The number of folds, where it makes its own.
    """

    inputs: Rows
    input_columns: Array
    row_groups: Array
    triplet_options: TripletOptions
    max_features: int | None
    seed: int
    folds: list[Split]
    n_folds: int = 5

    @property
    def n_rows(self) -> int:
        return len(self.row_groups)

    @abstractmethod
    def learn(self, rows: Array, strengths: tuple[float, ...], pool: ThreadPool) -> Metric:
        """Learn from these rows alone, along the strengths, and return the metric at the last."""

    @abstractmethod
    def tune(self, rows: Array, pool: ThreadPool) -> tuple[Metric, tuple[float, ...]]:
        """Choose a strength by cross-validation among these rows, and learn from them at it.

        Return the metric, and the strengths up to the chosen one.
        """

    @abstractmethod
    def halves(self, rng: np.random.Generator) -> Split:
        """Split the rows at random into two halves, without splitting a group."""

    @abstractmethod
    def learn_from_half(
        self, half: Array, strengths: tuple[float, ...], pool: ThreadPool
    ) -> Metric:
        """Learn from one of the `halves`, or from the comparisons that begin in it."""

    def marginal_r_squared(self, rows: Array) -> Array:
        """Return the share of each input's variance in these rows that any target explains."""
        return np.zeros(len(self.input_columns))

    @abstractmethod
    def evaluate_fold(self, points: Rows, fold: Split, pool: ThreadPool) -> Array:
        """Return a row of results for each held-out row or comparison, given all rows' points."""

    @abstractmethod
    def score(self, learned: Array, euclidean: Array) -> Score:
        """Summarise the stacked results of `evaluate_fold`, for the learned and plain distances."""

    def _split(
        self, rows: Array, strata: Array, n_folds: int, rng: np.random.Generator
    ) -> list[Split]:
        """Return grouped, or else stratified, folds of positions among ``rows``."""
        groups = self.row_groups[rows]
        is_grouped = 1 < len(np.unique(groups)) < len(rows)
        return shuffled_splits(strata, groups if is_grouped else None, n_folds, rng)


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetSupervision(Supervision):
    """It learns from classes. A numeric target is binned for learning, and scored as it is.

    Attributes
    ----------
    target : Target
    held_out_weights : ndarray
        The weight of each held-out row, fold after fold.
    max_bins : int
        The number of quantile bins of a numeric target, given enough rows.
    """

    target: Target
    held_out_weights: Array
    max_bins: int = 5

    @cached_property
    def codes(self) -> Array:
        """Return the class, or the bin, of each row."""
        strata = self.target.strata
        if self.target.has_classes:
            return strata
        # A bin needs a few rows to hold a triplet.
        n_bins = np.clip(len(strata) // 4, 2, self.max_bins)
        return np.unique(strata * n_bins // (strata.max() + 1), return_inverse=True)[1]

    def learn(self, rows: Array, strengths: tuple[float, ...], pool: ThreadPool) -> Metric:
        prepared, solution = self._fitter(rows).fit_last(strengths, pool)
        return prepared.to_metric(solution)

    def tune(self, rows: Array, pool: ThreadPool) -> tuple[Metric, tuple[float, ...]]:
        rng = np.random.default_rng(self.seed)
        fitter = self._fitter(rows)
        sampled = stratified_sample(fitter.codes, MAX_TUNING_ROWS, rng)
        sample_fitter = fitter.take(sampled)
        if len(np.unique(self.row_groups[rows])) < len(rows):
            folds = self._split(rows[sampled], sample_fitter.codes, self.n_folds, rng)
        else:
            folds = automatic_splits(sample_fitter.codes, rng)
            if not folds:
                raise NothingToLearnError("No class has two rows, so there is nothing to tune on.")
        penalty_search = PenaltySearch(sample_fitter, folds, None, pool)
        result = penalty_search.run(fitter, pool.count, lambda: None)
        is_final_fit = len(rows) == len(self.codes)
        if is_final_fit and not result.matches_folds:
            warn(WORSE_THAN_FOLDS_WARNING)
        chosen = result.path["chosen"].argmax()
        return result.prepared.to_metric(result.solution), STRENGTHS[: chosen + 1]

    def halves(self, rng: np.random.Generator) -> Split:
        return self._split(np.arange(self.n_rows), self.codes, 2, rng)[0]

    def learn_from_half(
        self, half: Array, strengths: tuple[float, ...], pool: ThreadPool
    ) -> Metric:
        return self.learn(half, strengths, pool)

    def marginal_r_squared(self, rows: Array) -> Array:
        return class_r_squared(self.inputs[rows], self.codes[rows])

    def evaluate_fold(self, points: Rows, fold: Split, pool: ThreadPool) -> Array:
        """Return the positions of each held-out row's nearest training rows."""
        train, held_out = fold
        # Excluding a position beyond the last leaves every training row to be found.
        spans = spans_excluding(np.full(len(held_out), len(train)), len(train))
        count = min(N_TESTED_NEIGHBOURS, *(len(fold_train) for fold_train, _ in self.folds))
        request = NeighbourRequest(count, spans)
        [(_, indices)] = search(points[held_out], points[train], [request], pool)
        return np.asarray(train[indices])

    def score(self, learned: Array, euclidean: Array) -> Score:
        rows = np.concatenate([held_out for _, held_out in self.folds])
        truth = self.target.values[rows]
        clusters = self.row_groups[rows]
        weights = self.held_out_weights
        votes = [nearest_vote(self.target, learned), nearest_vote(self.target, euclidean)]
        if self.target.has_classes:
            measure = "error"
            majority = np.bincount(truth, weights).argmax()
            losses = [weights * (predicted != truth) for predicted in (*votes, majority)]
            means = np.mean(losses, axis=1)
            error = standard_error(losses[0], clusters)
        else:
            measure = "rmse"
            losses = [weights * (predicted - truth) ** 2 for predicted in (*votes, truth.mean())]
            means = np.sqrt(np.mean(losses, axis=1))
            # The delta method turns the standard error of the mean square into that of its root.
            error = standard_error(losses[0], clusters) / (2 * means[0] or 1)
        learned_loss, euclidean_loss, guessing_loss = means.tolist()
        return Score(
            measure=measure,
            count=len(rows),
            learned=learned_loss,
            standard_error=float(error),
            euclidean=euclidean_loss,
            guessing=guessing_loss,
            beats_chance=vote_beats_chance(self.codes[learned], self.codes[rows], clusters),
        )

    def _fitter(self, rows: Array) -> PathFitter:
        fitter = PathFitter(
            self.inputs,
            self.codes,
            self.triplet_options,
            self.max_features,
            self.seed,
            self.input_columns,
        )
        return fitter if len(rows) == len(self.codes) else fitter.take(rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class ComparisonSupervision(Supervision):
    """It learns from the triplets or pairs that the caller gave.

    The folds split the rows, not the comparisons. A fold learns from the comparisons that name none
    of its held-out rows, and is scored on those that begin with one. With many columns a metric can
    memorise rows, so holding out comparisons of the same rows would give an optimistic score.

    Attributes
    ----------
    comparisons : GivenTriplets
    block_cells : int
        Differences of points are computed in blocks of about so many numbers.
    """

    comparisons: GivenTriplets
    block_cells: int = 1 << 22

    def with_folds(self) -> Self:
        """Return a copy that has folds of all its rows."""
        return replace(self, folds=self._usable_folds(np.arange(self.n_rows)))

    def restricted_to(self, rows: Array, inputs: Rows, input_columns: Array) -> Self:
        """Return the comparisons among these ascending rows, which are encoded as ``inputs``."""
        comparisons = self._among(rows)
        return replace(
            self,
            inputs=inputs,
            input_columns=input_columns,
            row_groups=self.row_groups[rows],
            folds=[],
            comparisons=replace(comparisons, indices=rows.searchsorted(comparisons.indices)),
        )

    def learn(self, rows: Array, strengths: tuple[float, ...], pool: ThreadPool) -> Metric:
        *_, (prepared, solution) = self._fits(self._among(rows), strengths, pool)
        metric = prepared.to_metric(solution)
        if self.max_features is not None:
            return metric
        metric, share = shrink(prepared, metric)
        is_final_fit = bool(self.folds) and len(rows) == self.n_rows
        if is_final_fit and share == 1:
            warn(NOTHING_LEARNED_WARNING)
        return metric

    def tune(self, rows: Array, pool: ThreadPool) -> tuple[Metric, tuple[float, ...]]:
        within_rows = replace(self, comparisons=self._among(rows))
        paths = []
        for fold in within_rows._usable_folds(rows):
            with suppress(NothingToLearnError):
                path = []
                for metric in self._path(self._among(fold[0]), STRENGTHS, pool):
                    results = within_rows.evaluate_fold(metric.transform(self.inputs), fold, pool)
                    path.append((metric, results))
                paths.append(path)
        strengths = _choose_strengths(paths) if paths else UNTUNED_STRENGTHS
        return self.learn(rows, strengths, pool), strengths

    def halves(self, rng: np.random.Generator) -> Split:
        return self._split(np.arange(self.n_rows), np.zeros(self.n_rows, np.intp), 2, rng)[0]

    def learn_from_half(
        self, half: Array, strengths: tuple[float, ...], pool: ThreadPool
    ) -> Metric:
        # Only the first rows are halved. Halving all would leave an eighth of the triplets.
        return self._path(self._starting_in(half), strengths, pool)[-1]

    def evaluate_fold(self, points: Rows, fold: Split, pool: ThreadPool) -> Array:
        """Return two columns for the held-out pairs that should be closer than others.

        They hold the share of a pair's comparisons that are in the wrong order, and its first row.
        """
        pairs, comparisons = self._starting_in(fold[1]).pair_comparisons(points.shape[0])
        squared_distances = np.empty(len(pairs))
        for block in blocks(len(pairs), self.block_cells // points.shape[1]):
            differences = points[pairs[block, 0]] - points[pairs[block, 1]]
            squared_distances[block] = (differences * differences).sum(axis=1)
        wrong_shares = misordered_shares(squared_distances, comparisons)
        return np.column_stack([wrong_shares, pairs[comparisons[:, 0], 0]])

    def score(self, learned: Array, euclidean: Array) -> Score:
        wrong_shares = learned[:, 0]
        clusters = self.row_groups[learned[:, 1].astype(np.intp)]
        return Score(
            measure="order",
            count=len(wrong_shares),
            learned=float(wrong_shares.mean()),
            standard_error=standard_error(wrong_shares, clusters),
            euclidean=float(euclidean[:, 0].mean()),
            guessing=0.5,
            beats_chance=is_significantly_positive(0.5 - wrong_shares, clusters),
        )

    def _usable_folds(self, rows: Array) -> list[Split]:
        """Split the rows, and keep the folds that have comparisons to learn from and to score."""
        rng = np.random.default_rng(self.seed)
        one_stratum = np.zeros(len(rows), np.intp)
        splits = self._split(rows, one_stratum, self.n_folds, rng)
        folds = [(rows[train], rows[held_out]) for train, held_out in splits]
        return [
            (train, held_out)
            for train, held_out in folds
            if self._among(train).has_triplets(self.n_rows)
            and self._starting_in(held_out).has_triplets(self.n_rows)
        ]

    def _among(self, rows: Array) -> GivenTriplets:
        """Return the comparisons that name only these rows."""
        is_among = np.isin(self.comparisons.indices, rows).all(axis=1)
        return self.comparisons.take(np.asarray(is_among))

    def _starting_in(self, rows: Array) -> GivenTriplets:
        """Return the comparisons whose first row is one of these."""
        return self.comparisons.take(np.isin(self.comparisons.indices[:, 0], rows))

    def _path(
        self, comparisons: GivenTriplets, strengths: tuple[float, ...], pool: ThreadPool
    ) -> list[Metric]:
        """Return the metric at each strength, until one column is left."""
        return [
            fit.to_metric(solution) for fit, solution in self._fits(comparisons, strengths, pool)
        ]

    def _fits(
        self, comparisons: GivenTriplets, strengths: tuple[float, ...], pool: ThreadPool
    ) -> Iterator[tuple[PreparedFit, Solution]]:
        source = LocalSource(self.inputs, pool)
        prepared = prepare_fit(
            source, comparisons, self.triplet_options, self.seed, groups=self.input_columns
        )
        return solve_at_strengths(prepared, strengths, self.max_features)


def _choose_strengths(paths: list[list[tuple[Metric, Array]]]) -> tuple[float, ...]:
    """Return the strengths up to the best, given each fold's metrics and results along them."""
    steps = []
    for index in range(len(STRENGTHS)):
        metrics, results = zip(*at_step(paths, index), strict=True)
        wrong_shares = np.vstack(results)[:, 0]
        steps.append(PathStep(list(metrics), -wrong_shares))
    return STRENGTHS[: choose_step(steps) + 1]


def merge_linked_groups(
    comparisons: GivenTriplets, groups: Array, *, max_entity_size: int = 20
) -> Array:
    """Return each row's group, after merging the groups that the comparisons call similar.

    Such records are often of one entity, and must be held out together. A connected component of
    more than ``max_entity_size`` groups is a class or a chain of judgements, and is not merged.
    """
    links = comparisons.indices[:, :2]
    if isinstance(comparisons, Pairs):
        links = links[comparisons.scores == comparisons.scores.max()]
    n_groups = int(groups.max()) + 1
    graph = sparse.coo_array((np.ones(len(links)), tuple(groups[links].T)), (n_groups, n_groups))
    _, components = connected_components(graph, directed=False)
    # A fold must have room for more than one entity.
    size_limit = min(max_entity_size, n_groups // (2 * Supervision.n_folds))
    is_entity = np.bincount(components)[components] <= size_limit
    first_in_component = np.unique(components, return_index=True)[1][components]
    return np.asarray(np.where(is_entity, first_in_component, np.arange(n_groups))[groups])
