"""An adapter's fit: learn on most of the examples, and search for the rest."""

from collections.abc import Callable
from functools import partial
from operator import call

import numpy as np
from sklearn.utils.extmath import randomized_svd

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric.data.tables.matrix import sample_rows
from farmetric.data.tables.norm_bounds import NormBounds
from farmetric.embeddings.model import Adaptation, finite
from farmetric.metric.adapter.fit import learn_correction
from farmetric.metric.adapter.objective import unit_rows
from farmetric.metric.adapter.supervision import AdapterSupervision, Block
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.search.duplicates import group_equal_rows, group_near_duplicates

# Twice this prior loses .015 of MAP@R with ten labels a class.
_PRIOR = 5.0
# What the learned correction is multiplied by. Few examples want more than the prior lets them.
_STRENGTHS = (0.25, 0.5, 0.75, 1.0, 1.25)
_ONE_IN, _MOST_QUERIES, _SEARCHED_ROWS = 5, 500, 3000
# NDCG is taken over the whole ranking and over its top. The first alone would gather each class
# of digits at the cost of the very nearest rows. With pairs the top is mostly unknown, and noise.
_TOP = 3
# The gain over the raw rows, in standard errors, that is believed.
_BELIEVED = 2.0
_FEWEST_QUERIES, _ENOUGH_QUERIES = 10, 120
# The correction of longer embeddings acts on so many principal directions, which bounds its cost.
_WIDEST = 512
_COMPARED_ROWS, _COMPARED_COLUMNS = 50_000, 64
_SAMPLE_ROWS, _BLOCK_ROWS = 4000, 8192


def adapt(
    rows: Array,
    likeness: AdapterSupervision,
    n_components: int | None,
    seed: int,
    pool: ThreadPool,
    effort: Effort,
) -> Adaptation:
    """The rows may be a memory map, of which only blocks are held."""
    width = rows.shape[1]
    rng = np.random.default_rng(seed)
    pool.map(lambda b: len(finite(rows[b], b.start)), blocks(len(rows), _BLOCK_ROWS))
    sampled = sample_rows(len(rows), _SAMPLE_ROWS)
    lengths = NormBounds.of(np.asarray(rows[sampled], np.float64))

    def read(positions: Array | slice) -> Array:
        own = np.asarray(rows[positions], np.float64)
        return own if lengths is None else lengths.rescale(own)[0]

    if lengths is not None:
        lengths.warn_of_rescaling(lengths.rescale(rows[sampled])[1], "The table")
    sums = pool.map(lambda block: read(block).sum(axis=0), blocks(len(rows), _BLOCK_ROWS))
    centre, sample = np.sum(sums, axis=0) / len(rows), read(sampled)
    likeness = _without_copies(rows, likeness, pool) if likeness.is_complete else likeness
    size = np.float64(np.abs(sample - centre).max() or 1)
    axes = _leading_axes((sample - centre) / size, seed) if width > _WIDEST else None

    def centred(positions: Array) -> Array:
        return np.asarray((read(positions) - centre) / size, np.float32)

    def learn(examples: AdapterSupervision) -> Array:
        own = np.random.default_rng(seed)
        if axes is None:
            return learn_correction(centred, width, examples, _PRIOR, own, effort)[0]
        inner = learn_correction(
            lambda at: centred(at) @ axes, axes.shape[1], examples, _PRIOR, own, effort
        )[0]
        return np.asarray(axes @ inner @ axes.T)

    def trial(queries: Array) -> Array:
        """The scores of the search for these rows: raw, and then at each strength."""
        rest, block = (
            likeness.without(queries),
            likeness.validation_block(queries, _SEARCHED_ROWS, np.random.default_rng(seed)),
        )
        if not rest.n_examples:
            return np.empty((1 + len(_STRENGTHS), 0))
        raw, start = (read(block.rows) / size).astype(np.float32), centred(block.rows)
        moves, score = (
            start @ learn(rest),
            _scorer(block, _TOP if likeness.is_complete else len(block.rows)),
        )
        return np.array([score(raw), *(score(start + each * moves) for each in _STRENGTHS)])

    tasks = [partial(trial, fold) for fold in _folds(rng.permutation(likeness.anchors))]
    *trials, final = pool.map(call, [*tasks, partial(learn, likeness)])
    strength, scores = _choose(np.hstack(trials))
    matrix, offset = np.eye(width), np.zeros(width)
    if strength:
        matrix += strength * final
        offset = -centre @ matrix
    if n_components is not None and n_components < width:
        points = unit_rows(sample @ matrix + offset)
        leading = np.linalg.eigh(points.T @ points)[1][:, : -n_components - 1 : -1]
        matrix, offset = matrix @ leading, offset @ leading
    return Adaptation(
        matrix.astype(np.float32), offset, strength, scores, lengths if strength else None
    )


def _without_copies(
    rows: Array, likeness: AdapterSupervision, pool: ThreadPool
) -> AdapterSupervision:
    """A row whose copy was learned from would bear out any labels, even random ones."""
    anchors = np.sort(likeness.anchors)[sample_rows(len(likeness.anchors), _COMPARED_ROWS)]
    # A few of an embedding's coordinates tell copies as well as all of them.
    part = np.asarray(rows[anchors, :: 1 + rows.shape[1] // _COMPARED_COLUMNS], np.float32)
    near = group_near_duplicates(part, pool)
    first = group_equal_rows(part) if near is None else near
    copies = np.flatnonzero(first != np.arange(len(first)))
    if near is None:
        copies = copies[(rows[anchors[copies]] == rows[anchors[first[copies]]]).all(axis=1)]
    return (
        likeness.without(anchors[copies])
        if 0 < len(copies) <= len(first) - _FEWEST_QUERIES
        else likeness
    )


def _folds(anchors: Array) -> list[Array]:
    """The rows to search for: a fifth of them, and further fifths while they are few."""
    folds = [np.sort(anchors[k::_ONE_IN][:_MOST_QUERIES]) for k in range(_ONE_IN)]
    return [fold for fold in folds[: -(-_ENOUGH_QUERIES // len(folds[0]))] if len(fold)]


def _choose(scores: Array) -> tuple[float, tuple[float, float]]:
    """The best strength, or 0 if it is not clearly better than the raw rows, and both scores."""
    before, *after = scores
    if len(before) < _FEWEST_QUERIES:
        return 0.0, (np.nan, np.nan)
    best = int(np.argmax(np.mean(after, axis=1)))
    gains = after[best] - before
    is_clear = gains.mean() > _BELIEVED * gains.std(ddof=1) / len(gains) ** 0.5
    return _STRENGTHS[best] * bool(is_clear), (float(before.mean()), float(after[best].mean()))


def _scorer(block: Block, top: int) -> Callable[[Array], Array]:
    """From the block's points to each query's NDCG, and then whether each comparison holds."""
    asked = np.flatnonzero(block.similarity.any(axis=1))
    gains = block.similarity[asked]
    discounts = 1 / np.log2(2 + np.arange(gains.shape[1], dtype=np.float32))
    discounts = np.column_stack([discounts, discounts * (np.arange(len(discounts)) < top)])
    ideal = -np.sort(-gains, axis=1) @ discounts

    def score(points: Array) -> Array:
        points = unit_rows(points)
        cosines = points[asked] @ points.T
        cosines[np.arange(len(asked)), asked] = -2
        found = np.take_along_axis(gains, np.argsort(-cosines, axis=1), axis=1) @ discounts
        first, second, third, fourth = points[block.comparisons.T]
        holds = np.vecdot(first, second) > np.vecdot(third, fourth)
        return np.append((found / ideal).mean(axis=1), holds)

    return score


def _leading_axes(sample: Array, seed: int) -> Array:
    found = randomized_svd(
        sample.astype(np.float32), _WIDEST, n_iter=1, n_oversamples=0, random_state=seed
    )
    return np.asarray(found[2].T)
