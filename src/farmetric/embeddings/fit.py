"""Fit an adapter: learn a correction of the embeddings, and validate how much of it to apply.

Each validation fold learns the correction without some rows, and then searches for those rows at
several strengths of the correction. The best strength is applied to the correction that was learned
from all the examples, unless it does not clearly beat the raw embeddings.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil
from operator import call
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric.data.tables.matrix import sample_rows
from farmetric.data.tables.norm_bounds import NormBounds
from farmetric.embeddings.model import Adaptation, as_finite
from farmetric.metric.adapter.fit import learn_correction
from farmetric.metric.adapter.objective import unit_rows
from farmetric.metric.adapter.supervision import AdapterSupervision, Block
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.search.duplicates import group_equal_rows, group_near_duplicates


def fit_adaptation(
    rows: Array,
    supervision: AdapterSupervision,
    n_components: int | None,
    seed: int,
    pool: ThreadPool,
    effort: Effort,
) -> Adaptation:
    """Learn the map of these embeddings. They may be a memory map, which is read in blocks."""
    embeddings = _Embeddings.of(rows, pool)
    validation = _Validation()
    if supervision.is_complete:
        supervision = validation.without_duplicates(rows, supervision, pool)
    learner = _CorrectionLearner.of(embeddings, seed, effort)

    shuffled_anchors = np.random.default_rng(seed).permutation(supervision.anchors)
    folds = validation.folds(shuffled_anchors)
    tasks = [partial(validation.score_fold, learner, supervision, fold) for fold in folds]
    *fold_scores, correction = pool.map(call, [*tasks, partial(learner.learn, supervision)])
    strength, scores = validation.choose_strength(np.hstack(fold_scores))

    width = rows.shape[1]
    matrix = np.eye(width)
    offset = np.zeros(width)
    if strength:
        matrix += strength * correction
        offset = -embeddings.centre @ matrix
    if n_components is not None and n_components < width:
        points = unit_rows(embeddings.sample @ matrix + offset)
        _, eigenvectors = np.linalg.eigh(points.T @ points)
        leading = eigenvectors[:, : -n_components - 1 : -1]
        matrix = matrix @ leading
        offset = offset @ leading
    lengths = embeddings.lengths if strength else None
    return Adaptation(matrix.astype(np.float32), offset, strength, scores, lengths)


@dataclass(frozen=True, eq=False)
class _Embeddings:
    """This reads the training rows on demand, and standardises them.

    Attributes
    ----------
    rows : ndarray of shape (n_rows, width)
    lengths : NormBounds or None
        The usual norms, to which any other row is rescaled when it is read.
    centre : ndarray of shape (width,)
        The mean row.
    scale : float
        The largest deviation from the centre within the sample.
    sample : ndarray of shape (n_sampled, width)
    """

    rows: Array
    lengths: NormBounds | None
    centre: Array
    scale: np.float64
    sample: Array

    @classmethod
    def of(
        cls, rows: Array, pool: ThreadPool, n_sampled: int = 4000, block_rows: int = 8192
    ) -> Self:
        """Check that all the rows are finite, and measure their norms, centre and scale."""
        row_blocks = blocks(len(rows), block_rows)
        # Only a length is returned, so that no block stays in memory.
        pool.map(lambda block: len(as_finite(rows[block], block.start)), row_blocks)
        sampled = sample_rows(len(rows), n_sampled)
        lengths = NormBounds.of(np.asarray(rows[sampled], np.float64))
        if lengths is not None:
            _, unusual_norms = lengths.rescale(rows[sampled])
            lengths.warn_of_rescaling(unusual_norms, "The table")
        sums = pool.map(lambda block: _rescaled(rows[block], lengths).sum(axis=0), row_blocks)
        centre = np.sum(sums, axis=0) / len(rows)
        sample = _rescaled(rows[sampled], lengths)
        scale = np.float64(np.abs(sample - centre).max() or 1)
        return cls(rows, lengths, centre, scale, sample)

    def scaled(self, positions: Array) -> Array:
        """Return these rows as float32, scaled and not centred."""
        return (_rescaled(self.rows[positions], self.lengths) / self.scale).astype(np.float32)

    def standardised(self, positions: Array) -> Array:
        """Return these rows as float32, centred and scaled."""
        rows = _rescaled(self.rows[positions], self.lengths)
        return np.asarray((rows - self.centre) / self.scale, np.float32)


def _rescaled(rows: Array, lengths: NormBounds | None) -> Array:
    """Return the rows as float64, with any unusual norm brought within the ``lengths``."""
    rows = np.asarray(rows, np.float64)
    return rows if lengths is None else lengths.rescale(rows)[0]


@dataclass(frozen=True, eq=False)
class _CorrectionLearner:
    """This learns the matrix that is added to the identity.

    Attributes
    ----------
    embeddings : _Embeddings
    axes : ndarray of shape (width, n_axes) or None
        The principal directions to which the correction of wide embeddings is confined.
    seed : int
    effort : Effort
    prior : float
        The weight of the penalty on the correction. Twice as much loses .015 of MAP@R with ten
        labels a class.
    """

    embeddings: _Embeddings
    axes: Array | None
    seed: int
    effort: Effort
    prior: float = 5.0

    @classmethod
    def of(cls, embeddings: _Embeddings, seed: int, effort: Effort, max_axes: int = 512) -> Self:
        """Confine the correction to at most ``max_axes`` directions, which bounds its cost."""
        if embeddings.rows.shape[1] <= max_axes:
            return cls(embeddings, None, seed, effort)
        sample = (embeddings.sample - embeddings.centre) / embeddings.scale
        _, _, components = randomized_svd(
            sample.astype(np.float32), max_axes, n_iter=1, n_oversamples=0, random_state=seed
        )
        return cls(embeddings, np.asarray(components.T), seed, effort)

    def learn(self, supervision: AdapterSupervision) -> Array:
        """Return the correction for these examples, of shape (width, width)."""
        read = self.embeddings.standardised
        axes = self.axes
        if axes is None:
            return self._learn(read, self.embeddings.rows.shape[1], supervision)
        projected = self._learn(lambda rows: read(rows) @ axes, axes.shape[1], supervision)
        return np.asarray(axes @ projected @ axes.T)

    def _learn(
        self, read: Callable[[Array], Array], width: int, supervision: AdapterSupervision
    ) -> Array:
        rng = np.random.default_rng(self.seed)
        return learn_correction(read, width, supervision, self.prior, rng, self.effort)[0]


@dataclass(frozen=True)
class _Validation:
    """This chooses the strength of the correction, by searching for held-out rows, the queries.

    Attributes
    ----------
    strengths : tuple of float
        The factors to try. With few examples the prior shrinks too much, so one is above 1.
    n_folds : int
        The anchors are split into so many folds.
    enough_queries : int
        Only as many folds are scored as it takes to have so many queries.
    max_fold_queries : int
    min_queries : int
        With fewer queries in all, nothing is concluded and the raw rows are kept.
    n_searched : int
        The number of rows among which a fold's queries search.
    top_ranks : int
        NDCG is averaged over the whole ranking and its top. The first alone would gather each class
        at the cost of the very nearest rows. With pairs the top is mostly unknown, and is not used.
    min_gain : float
        The gain over the raw rows that a correction needs, in standard errors.
    max_compared_rows, max_compared_columns : int
        The search for duplicates looks at so many anchors, and so many of their coordinates.
    """

    strengths: tuple[float, ...] = (0.25, 0.5, 0.75, 1.0, 1.25)
    n_folds: int = 5
    enough_queries: int = 120
    max_fold_queries: int = 500
    min_queries: int = 10
    n_searched: int = 3000
    top_ranks: int = 3
    min_gain: float = 2.0
    max_compared_rows: int = 50_000
    max_compared_columns: int = 64

    def without_duplicates(
        self, rows: Array, supervision: AdapterSupervision, pool: ThreadPool
    ) -> AdapterSupervision:
        """Drop duplicate anchors, whose leakage would confirm any labels, even random ones."""
        sampled = sample_rows(len(supervision.anchors), self.max_compared_rows)
        anchors = np.sort(supervision.anchors)[sampled]
        # A few of an embedding's coordinates identify duplicates as well as all of them.
        stride = 1 + rows.shape[1] // self.max_compared_columns
        coordinates = np.asarray(rows[anchors, ::stride], np.float32)
        near_originals = group_near_duplicates(coordinates, pool)
        originals = group_equal_rows(coordinates) if near_originals is None else near_originals
        duplicates = np.flatnonzero(originals != np.arange(len(originals)))
        if near_originals is None:
            is_equal = rows[anchors[duplicates]] == rows[anchors[originals[duplicates]]]
            duplicates = duplicates[is_equal.all(axis=1)]
        if 0 < len(duplicates) <= len(originals) - self.min_queries:
            return supervision.without(anchors[duplicates])
        return supervision

    def folds(self, anchors: Array) -> list[Array]:
        """Return the queries of each fold that is to be scored, given the shuffled anchors."""
        folds = [
            np.sort(anchors[start :: self.n_folds][: self.max_fold_queries])
            for start in range(self.n_folds)
        ]
        n_needed = ceil(self.enough_queries / len(folds[0]))
        return [fold for fold in folds[:n_needed] if len(fold)]

    def score_fold(
        self, learner: _CorrectionLearner, supervision: AdapterSupervision, queries: Array
    ) -> Array:
        """Return a line of the queries' scores for the raw rows, and then one for each strength."""
        training = supervision.without(queries)
        rng = np.random.default_rng(learner.seed)
        block = supervision.validation_block(queries, self.n_searched, rng)
        if not training.n_examples:
            return np.empty((1 + len(self.strengths), 0))
        raw = learner.embeddings.scaled(block.rows)
        centred = learner.embeddings.standardised(block.rows)
        displacements = centred @ learner.learn(training)
        top_ranks = self.top_ranks if supervision.is_complete else len(block.rows)
        score = _search_scorer(block, top_ranks)
        adapted = [score(centred + strength * displacements) for strength in self.strengths]
        return np.array([score(raw), *adapted])

    def choose_strength(self, scores: Array) -> tuple[float, tuple[float, float]]:
        """Return the best strength, or 0 if it is not clearly better, and the two mean scores.

        Those are the raw rows' and the best strength's. ``scores`` has the lines of `score_fold`.
        """
        raw, *adapted = scores
        if len(raw) < self.min_queries:
            return 0.0, (np.nan, np.nan)
        best = int(np.argmax(np.mean(adapted, axis=1)))
        gains = adapted[best] - raw
        is_clear = gains.mean() > self.min_gain * gains.std(ddof=1) / len(gains) ** 0.5
        strength = self.strengths[best] if is_clear else 0.0
        return strength, (float(raw.mean()), float(adapted[best].mean()))


def _search_scorer(block: Block, top_ranks: int) -> Callable[[Array], Array]:
    """Return a function that scores the points of a block's rows.

    It returns each query's NDCG, followed by whether each of the block's comparisons holds.
    """
    queries = np.flatnonzero(block.similarity.any(axis=1))
    relevance = block.similarity[queries]
    all_discounts = 1 / np.log2(2 + np.arange(relevance.shape[1], dtype=np.float32))
    top_discounts = all_discounts * (np.arange(len(all_discounts)) < top_ranks)
    discounts = np.column_stack([all_discounts, top_discounts])
    ideal_dcg = -np.sort(-relevance, axis=1) @ discounts

    def score(points: Array) -> Array:
        points = unit_rows(points)
        cosines = points[queries] @ points.T
        # This ranks each query last in its own search.
        cosines[np.arange(len(queries)), queries] = -2
        ranking = np.argsort(-cosines, axis=1)
        dcg = np.take_along_axis(relevance, ranking, axis=1) @ discounts
        first, second, third, fourth = points[block.comparisons.T]
        holds = np.vecdot(first, second) > np.vecdot(third, fourth)
        return np.append((dcg / ideal_dcg).mean(axis=1), holds)

    return score
