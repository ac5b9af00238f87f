"""Fit an adapter: learn a correction of the embeddings, and validate how much of it to apply.

Each validation fold learns the correction without some rows, and then searches for those rows at
several strengths of the correction. The best strength is applied to the correction that was learned
from all the examples, unless it does not clearly beat the raw embeddings.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric.embeddings.model import Adaptation, vector_checksums
from farmetric.embeddings.training_rows import TrainingRows
from farmetric.embeddings.validation import MIN_QUERIES, EmbedByMap, validation_for
from farmetric.metric.adapter.fit import learn_correction
from farmetric.metric.adapter.judgements import Judgements
from farmetric.metric.adapter.objective import unit_rows
from farmetric.metric.adapter.supervision import AdapterSupervision, SameClass
from farmetric.numerics.threads import ThreadPool, blocks

# These factors of the correction are tried. At 0 the rows keep their directions. With few examples
# the prior shrinks too much, so the last is above 1.
_STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)


def fit_adaptation(
    rows: TrainingRows,
    supervision: SameClass | Judgements,
    n_components: int | None,
    seed: int,
    pool: ThreadPool,
    effort: Effort,
) -> Adaptation:
    """Learn the map of these embeddings."""
    validation = validation_for(rows, supervision, pool)
    examples = validation.supervision
    folds = [fold for fold in validation.folds(seed) if examples.without(fold).n_examples]
    learner = _CorrectionLearner.of(rows, seed, effort)
    training_sets = [*map(examples.without, folds), examples]
    *fold_corrections, correction = pool.map(learner.learn, training_sets)

    fold_scores = [np.empty((1 + len(_STRENGTHS), 0))]
    for queries, fold_correction in zip(folds, fold_corrections, strict=True):
        embed = _Maps(rows, fold_correction, n_components).embedder(pool)
        fold_scores.append(validation.score(queries, embed, seed, pool))
    strength, scores = _choose_strength(np.hstack(fold_scores))

    matrix, offset = _Maps(rows, correction, n_components).matrix_and_offset(strength)
    return Adaptation(
        matrix.astype(np.float32),
        offset,
        strength,
        scores,
        norm_bounds=rows.norm_bounds if strength else None,
        measure=validation.measure,
        query_checksums=_query_checksums(rows, supervision) if strength else None,
    )


def _choose_strength(
    scores: Array, min_standard_errors: float = 2.0
) -> tuple[float, tuple[float, float]]:
    """Return the best strength, and the mean scores of the raw rows and of that strength.

    ``scores`` has a line for the raw rows, and then one for each of `_STRENGTHS`. The strength is 0
    unless it gains ``min_standard_errors`` over the strength 0, which is shortened as it is.
    """
    raw, unadapted, *adapted = scores
    if len(raw) < MIN_QUERIES:
        return 0.0, (np.nan, np.nan)
    best = int(np.argmax(np.mean(adapted, axis=1)))
    gains = adapted[best] - unadapted
    is_clear = gains.mean() > min_standard_errors * gains.std(ddof=1) / len(gains) ** 0.5
    strength = _STRENGTHS[1 + best] if is_clear else 0.0
    return strength, (float(raw.mean()), float(adapted[best].mean()))


def _query_checksums(
    rows: TrainingRows, supervision: SameClass | Judgements, block_rows: int = 8192
) -> Array | None:
    """Return the checksums of the judged queries, or None for labels."""
    if not isinstance(supervision, Judgements):
        return None
    queries = supervision.anchors
    query_blocks = (rows.as_given(queries[block]) for block in blocks(len(queries), block_rows))
    return np.unique(np.concatenate([vector_checksums(vectors) for vectors in query_blocks]))


@dataclass(frozen=True, eq=False)
class _Maps:
    """These are the maps that one correction gives at each strength, shortened if that is asked."""

    rows: TrainingRows
    correction: Array
    n_components: int | None

    def matrix_and_offset(self, strength: float) -> tuple[Array, Array]:
        """Return the map of rows as they are given."""
        matrix, offset = self._unshortened(strength)
        axes = self._leading_axes(strength)
        if axes is None:
            return matrix, offset
        return matrix @ axes, offset @ axes

    def embedder(self, pool: ThreadPool) -> EmbedByMap:
        """Return a function that embeds training rows: raw, and then at each of `_STRENGTHS`."""
        all_axes = pool.map(self._leading_axes, _STRENGTHS)

        def embed(positions: Array) -> list[Array]:
            raw = self.rows.scaled(positions)
            centred = self.rows.standardised(positions)
            displacements = centred @ self.correction
            by_map = [unit_rows(raw)]
            for strength, axes in zip(_STRENGTHS, all_axes, strict=True):
                points = centred + strength * displacements if strength else raw
                by_map.append(unit_rows(points if axes is None else points @ axes))
            return by_map

        return embed

    def _unshortened(self, strength: float) -> tuple[Array, Array]:
        matrix = np.eye(self.rows.width) + strength * self.correction
        offset = -self.rows.centre @ matrix if strength else np.zeros(self.rows.width)
        return matrix, offset

    def _leading_axes(self, strength: float) -> Array | None:
        """Return the principal directions of the adapted rows, or None if all are kept."""
        if self.n_components is None or self.n_components == self.rows.width:
            return None
        matrix, offset = self._unshortened(strength)
        points = unit_rows(self.rows.sample @ matrix + offset)
        _, eigenvectors = np.linalg.eigh(points.T @ points)
        return np.asarray(eigenvectors[:, : -self.n_components - 1 : -1])


@dataclass(frozen=True, eq=False)
class _CorrectionLearner:
    """This learns the matrix that is added to the identity.

    Attributes
    ----------
    embeddings : TrainingRows
    axes : ndarray of shape (width, n_axes) or None
        The principal directions to which the correction of wide embeddings is confined.
    seed : int
    effort : Effort
    prior : float
        The weight of the penalty on the correction. Twice as much loses .015 of MAP@R with ten
        labels a class.
    """

    embeddings: TrainingRows
    axes: Array | None
    seed: int
    effort: Effort
    prior: float = 5.0

    @classmethod
    def of(cls, embeddings: TrainingRows, seed: int, effort: Effort, max_axes: int = 512) -> Self:
        """Confine the correction to at most ``max_axes`` directions, which bounds its cost."""
        if embeddings.width <= max_axes:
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
            return self._learn(read, self.embeddings.width, supervision)
        projected = self._learn(lambda rows: read(rows) @ axes, axes.shape[1], supervision)
        return np.asarray(axes @ projected @ axes.T)

    def _learn(
        self, read: Callable[[Array], Array], width: int, supervision: AdapterSupervision
    ) -> Array:
        rng = np.random.default_rng(self.seed)
        return learn_correction(read, width, supervision, self.prior, rng, self.effort)[0]
