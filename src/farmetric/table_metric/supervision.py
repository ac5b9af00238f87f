"""What a table's metric is learned from and judged by: a target, or comparisons of its rows."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from farmetric._core.arrays import Array, Rows
from farmetric._core.notes import warn
from farmetric.metric.distance import Metric
from farmetric.metric.triplets.fit import NothingToLearnError, TripletOptions, prepare_fit
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.metric.triplets.supervision import GivenTriplets, Pairs
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.fitting.rows.folds import (
    MOST_ROWS,
    Split,
    automatic_folds,
    sample,
    shuffled_folds,
)
from farmetric.predictor.targets import Classes, Numbers
from farmetric.search.exact import NeighbourRequest, search, spans_excluding
from farmetric.table_metric.model import Score, vote
from farmetric.table_metric.penalty_search import (
    HAS_STRAYED,
    STRENGTHS,
    Candidate,
    PenaltySearch,
    Step,
    along_path,
    sparsest_of_the_best,
)
from farmetric.table_metric.permutation_test import (
    N_NEIGHBOURS,
    is_clearly_positive,
    standard_error,
    vote_beats_chance,
)

_FOLDS, _RANGES = 5, 5
_BLOCK_CELLS = 1 << 22
# More linked rows than this are a class or a chain of judgements, and not one entity's records.
_MOST_RECORDS = 20


@dataclass(frozen=True, eq=False)
class Supervision(ABC):
    """Encoded rows, with what is known of them. Inputs with equal ``groups`` share a weight."""

    inputs: Rows
    groups: Array
    # Rows with one code are held out together.
    families: Array
    recipe: TripletOptions
    max_features: int | None
    seed: int
    folds: list[Split]

    @abstractmethod
    def learn(self, rows: Array, strengths: tuple[float, ...], pool: ThreadPool) -> Metric:
        """From these rows alone, along multiples of the automatic penalty to the last of them."""

    @abstractmethod
    def tune(self, rows: Array, pool: ThreadPool) -> tuple[Metric, tuple[float, ...]]:
        """The same at the penalty that validation among these rows prefers, with the way there."""

    @abstractmethod
    def resample(
        self, rng: np.random.Generator, strengths: tuple[float, ...], pool: ThreadPool
    ) -> Metric:
        """`learn` from a random half of the evidence."""

    @abstractmethod
    def judge(self, points: Rows, fold: Split, pool: ThreadPool) -> Array:
        """A line for each held-out row or comparison, given all the rows' points."""

    @abstractmethod
    def score(self, learned: Array, euclidean: Array) -> Score:
        """From the lines of all the folds."""

    def _half(self, strata: Array, rng: np.random.Generator) -> Array:
        return self._dealt(np.arange(len(strata)), strata, 2, rng)[0][0]

    def _dealt(
        self, rows: Array, strata: Array, count: int, rng: np.random.Generator
    ) -> list[Split]:
        """Folds of positions among the rows."""
        n_families = len(np.unique(families := self.families[rows]))
        return shuffled_folds(strata, families if 1 < n_families < len(rows) else None, count, rng)


@dataclass(frozen=True, eq=False)
class ByTarget(Supervision):
    """A number is learned by its fifths, and judged as it is."""

    target: Classes | Numbers
    # What each fold's held-out rows count.
    weights: Array

    @cached_property
    def codes(self) -> Array:
        strata = self.target.strata
        if isinstance(self.target, Classes):
            return strata
        # A class needs a few rows to hold a triplet.
        count = np.clip(len(strata) // 4, 2, _RANGES)
        return np.unique(strata * count // (strata.max() + 1), return_inverse=True)[1]

    def learn(self, rows: Array, strengths: tuple[float, ...], pool: ThreadPool) -> Metric:
        training, solution = self._candidate(rows).refit(strengths, pool)
        return training.to_metric(solution)

    def tune(self, rows: Array, pool: ThreadPool) -> tuple[Metric, tuple[float, ...]]:
        rng, whole = np.random.default_rng(self.seed), self._candidate(rows)
        part = whole.take(some := sample(whole.codes, MOST_ROWS, rng))
        if len(np.unique(self.families[rows])) < len(rows):
            folds = self._dealt(rows[some], part.codes, _FOLDS, rng)
        elif not (folds := automatic_folds(part.codes, rng)):
            raise NothingToLearnError("No class has two rows, so there is nothing to tune on.")
        tuned = PenaltySearch(part, folds, None, pool).run(whole, pool.count, lambda: None)
        if not tuned.holds and len(rows) == len(self.codes):
            warn(HAS_STRAYED)
        return tuned.training.to_metric(tuned.solution), STRENGTHS[
            : tuned.path["chosen"].argmax() + 1
        ]

    def resample(
        self, rng: np.random.Generator, strengths: tuple[float, ...], pool: ThreadPool
    ) -> Metric:
        return self.learn(self._half(self.codes, rng), strengths, pool)

    def judge(self, points: Rows, fold: Split, pool: ThreadPool) -> Array:
        """The positions of the nearest training rows."""
        train, held_out = fold
        spans = spans_excluding(np.full(len(held_out), len(train)), len(train))
        request = NeighbourRequest(min(N_NEIGHBOURS, *(len(each) for each, _ in self.folds)), spans)
        return np.asarray(train[search(points[held_out], points[train], [request], pool)[0][1]])

    def score(self, learned: Array, euclidean: Array) -> Score:
        rows, target = np.concatenate([held_out for _, held_out in self.folds]), self.target
        truth, clusters, is_number = (
            target.values[rows],
            self.families[rows],
            isinstance(target, Numbers),
        )
        guess = truth.mean() if is_number else np.bincount(truth, self.weights).argmax()
        ours, plain, trivial = (
            self.weights * ((each - truth) ** 2 if is_number else each != truth)
            for each in (vote(target, learned), vote(target, euclidean), guess)
        )
        means, error = np.mean([ours, plain, trivial], axis=1), standard_error(ours, clusters)
        if is_number:
            means = np.sqrt(means)
            error /= 2 * means[0] or 1
        is_clear = vote_beats_chance(self.codes[learned], self.codes[rows], clusters)
        measure, (mean, *others) = "rmse" if is_number else "error", means.tolist()
        return Score(measure, len(rows), mean, float(error), others[0], others[1], is_clear)

    def _candidate(self, rows: Array) -> Candidate:
        inputs = self.inputs if len(rows) == len(self.codes) else self.inputs[rows]
        codes = self.codes if len(rows) == len(self.codes) else self.codes[rows]
        return Candidate(inputs, codes, self.recipe, self.max_features, self.seed, self.groups)


@dataclass(frozen=True, eq=False)
class ByComparisons(Supervision):
    """A fold learns from the comparisons that name none of its held-out rows, and is judged on
    those that begin with one. Among many columns a metric can learn rows by heart, so holding out
    comparisons of the same rows would flatter it.
    """

    given: GivenTriplets

    def with_folds(self) -> "ByComparisons":
        rows = np.arange(self.inputs.shape[0])
        return replace(self, folds=self._folds(rows))

    def only(self, rows: Array, inputs: Rows, groups: Array) -> "ByComparisons":
        """Return the comparisons among these ascending rows, which are encoded as ``inputs``."""
        among = self._among(rows)
        given = replace(among, indices=rows.searchsorted(among.indices))
        families = self.families[rows]
        return replace(self, inputs=inputs, groups=groups, families=families, folds=[], given=given)

    def learn(self, rows: Array, strengths: tuple[float, ...], pool: ThreadPool) -> Metric:
        return self._path(self._among(rows), strengths, pool)[-1]

    def tune(self, rows: Array, pool: ThreadPool) -> tuple[Metric, tuple[float, ...]]:
        known, paths = replace(self, given=self._among(rows)), []
        for fold in known._folds(rows):
            with suppress(NothingToLearnError):
                metrics = self._path(self._among(fold[0]), STRENGTHS, pool)
                paths.append(
                    [(m, known.judge(m.transform(self.inputs), fold, pool)) for m in metrics]
                )
        strengths: tuple[float, ...] = (1.0,)
        if paths:
            # A path that ended early stays at its last model.
            steps = [[path[min(i, len(path) - 1)] for path in paths] for i in range(len(STRENGTHS))]
            scored = [
                Step([m for m, _ in x], -np.vstack([lines for _, lines in x])[:, 0]) for x in steps
            ]
            strengths = STRENGTHS[: sparsest_of_the_best(scored) + 1]
        return self.learn(rows, strengths, pool), strengths

    def resample(
        self, rng: np.random.Generator, strengths: tuple[float, ...], pool: ThreadPool
    ) -> Metric:
        # Half of the rows would leave an eighth of the triplets.
        firsts = self._half(np.zeros(len(self.families), np.intp), rng)
        return self._path(self._starting_in(firsts), strengths, pool)[-1]

    def judge(self, points: Rows, fold: Split, pool: ThreadPool) -> Array:
        """For each pair, the share of its comparisons that are wrong, and its first row."""
        pairs, lines = self._starting_in(fold[1]).pair_comparisons(points.shape[0])
        squares = np.empty(len(pairs))
        for block in blocks(len(pairs), _BLOCK_CELLS // points.shape[1]):
            offsets = points[pairs[block, 0]] - points[pairs[block, 1]]
            squares[block] = (offsets * offsets).sum(axis=1)
        # A tie counts as half wrong.
        signs = np.sign(squares[lines[:, :1]] - squares[lines[:, 1:]])
        return np.column_stack([(1 + signs.mean(axis=1)) / 2, pairs[lines[:, 0], 0]])

    def score(self, learned: Array, euclidean: Array) -> Score:
        wrong, clusters = learned[:, 0], self.families[learned[:, 1].astype(np.intp)]
        error, is_clear = (
            standard_error(wrong, clusters),
            is_clearly_positive(0.5 - wrong, clusters),
        )
        plain = float(euclidean[:, 0].mean())
        return Score("order", len(wrong), float(wrong.mean()), error, plain, 0.5, is_clear)

    def _folds(self, rows: Array) -> list[Split]:
        """Those that have something to learn from and something to judge."""
        rng, n_rows = np.random.default_rng(self.seed), len(self.families)
        dealt = self._dealt(rows, np.zeros(len(rows), np.intp), _FOLDS, rng)
        return [
            (rows[a], rows[b])
            for a, b in dealt
            if all(
                len(x.pair_comparisons(n_rows)[1])
                for x in (self._among(rows[a]), self._starting_in(rows[b]))
            )
        ]

    def _among(self, rows: Array) -> GivenTriplets:
        return self.given.take(np.asarray(np.isin(self.given.indices, rows).all(axis=1)))

    def _starting_in(self, rows: Array) -> GivenTriplets:
        return self.given.take(np.isin(self.given.indices[:, 0], rows))

    def _path(
        self, given: GivenTriplets, strengths: tuple[float, ...], pool: ThreadPool
    ) -> list[Metric]:
        source = LocalSource(self.inputs, pool)
        training = prepare_fit(source, given, self.recipe, self.seed, groups=self.groups)
        return [each.to_metric(x) for each, x in along_path(training, strengths, self.max_features)]


def linked_rows(given: GivenTriplets, groups: Array) -> Array:
    """Return codes that join the ``groups`` of matching records, which are held out together."""
    links = given.indices[:, :2]
    if isinstance(given, Pairs):
        links = links[given.scores == given.scores.max()]
    n_groups = int(groups.max()) + 1
    graph = sparse.coo_array((np.ones(len(links)), tuple(groups[links].T)), (n_groups, n_groups))
    components = connected_components(graph, directed=False)[1]
    # A fold must have room for more than one entity.
    most = min(_MOST_RECORDS, n_groups // (2 * _FOLDS))
    is_entity = np.bincount(components)[components] <= most
    leaders = np.unique(components, return_index=True)[1][components]
    return np.asarray(np.where(is_entity, leaders, np.arange(n_groups))[groups])
