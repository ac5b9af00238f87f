"""What each kept column is worth to the held-out rows, and how few columns would do."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.memory import rows_per_block
from farmetric.data.tables.encoded import EncodedRows
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.fitting.cross_validation import FoldModel, Validation, stack_folds
from farmetric.predictor.fitting.rows.folds import held_out_rows
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.parts.base import NEIGHBOURS
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.search.index import Index

# However wide the table, a column is shuffled in so many rows. They are looked for among so many
# times as many, since in a sparse column a shuffle seldom changes anything.
_FEWEST_EACH, _SEARCHED = 8, 32
# How far the measured rise is thought to differ from the expected one, as a share of it.
_MISFIT = 0.5
# Two seeds differ by less than so many standard errors nine times in ten: 1.645 times √2.
_MARGIN = 2.33
# The folds of one fit share their columns and their stack, which another seed changes too. With
# this much added for that, the margin covers another seed nine times in ten on real tables.
_UNSEEN = 0.025


def importances(
    training_set: TrainingSet, validation: Validation, pool: ThreadPool
) -> tuple[Array, Array]:
    """Each kept column's share of the rise in loss when it is shuffled, and its margin of error.

    On a few hundred noisy rows the measured rise is mostly luck. The rise that the model's own
    predictions expect is far steadier, and the same if they are calibrated, so it is the prior.
    """
    examples, n_held_out = validation.examples, sum(map(len, validation.predictions))
    rng, n_columns = np.random.default_rng(examples.seed), examples.rows.n_columns
    # Past that, a narrow table's importances gain no precision worth their time.
    each = examples.effort.importance_predictions // max(n_columns, _FEWEST_EACH)
    each = max(_FEWEST_EACH, min(each, 2 * n_held_out))
    pairs = list(zip(validation.models, validation.predictions, strict=True))
    if training_set.dependence.times is not None:
        # A model of the first year knows nothing of the second, so only the latest one is asked.
        pairs = pairs[:1]
    pairs = pairs[: each // _FEWEST_EACH]
    shuffles = [_shuffle(validation, *pair, -(-each // len(pairs)), rng, pool) for pair in pairs]
    columns, weights, measured, expected = map(np.concatenate, zip(*shuffles, strict=True))

    def mean_and_variance(rises: Array) -> tuple[Array, Array]:
        terms, counts = weights * rises / len(pairs), np.bincount(columns, minlength=n_columns)
        totals = np.bincount(columns, terms, n_columns)
        scatter = np.bincount(columns, terms**2, n_columns) - totals**2 / np.maximum(counts, 1)
        return totals, np.maximum(scatter, 0)

    prior, prior_noise = mean_and_variance(expected)
    surprise, noise = mean_and_variance(measured - expected)
    trust = (_MISFIT * prior) ** 2 / ((_MISFIT * prior) ** 2 + noise + 1e-300)
    rises = np.maximum(prior + trust * surprise, 0)
    # A kept column never has exactly 0, which marks a dropped one.
    rises = rises + 1e-9 * (rises.sum() or 1)
    shares, variances = rises / rises.sum(), (prior_noise + trust * noise) / rises.sum() ** 2
    if len(pairs) > 1:
        # Each fold's model divides the credit among overlapping columns in its own way.
        by_fold = np.array([np.bincount(c, w * e, n_columns) for c, w, _, e in shuffles])
        by_fold = by_fold / (by_fold.sum(axis=1, keepdims=True) + 1e-300)
        variances = np.maximum(variances, by_fold.var(axis=0, ddof=1) / len(pairs))
    variances += _UNSEEN**2 * shares * (1 - shares)
    return shares, np.minimum(_MARGIN * np.sqrt(variances), 1)


def _shuffle(
    validation: Validation,
    model: FoldModel,
    before: Array,
    count: int,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> tuple[Array, Array, Array, Array]:
    """For up to ``count`` changed rows a column: the column, their weights and both rises."""
    examples, fold = validation.examples, model.fold
    places = np.resize(np.arange(len(fold.held_out)), max(count, _FEWEST_EACH * _SEARCHED))
    own = examples.rows.take(fold.held_out[places])
    donors = examples.rows.take(rng.choice(fold.train, len(places)))
    changed = own.differences(donors).tocsc()
    totals = np.diff(changed.indptr)
    columns = np.repeat(np.arange(len(totals)), totals)
    is_picked = np.arange(len(columns)) - changed.indptr[columns] < count
    columns, picks = columns[is_picked], changed.indices[is_picked]
    weights = fold.weights[places[picks]] * np.maximum(totals[columns] / count, 1) / len(places)

    size = model.stored.block_rows(own, model.neighbours.n_neighbors)
    measured, expected = np.zeros((2, len(picks)))
    for cut in blocks(len(picks), size) if len(picks) else ():
        some, at = picks[cut], places[picks[cut]]
        rows = own.take(some).mixed(donors.take(some), lambda i, c, x=columns[cut]: x[i] == c)  # type: ignore[misc]
        truth = examples.target.take(fold.held_out[at])
        evidence = model.evidence(rows, fold.held_out[at], pool)
        after = validation.stack.predict(evidence, truth, None)
        measured[cut] = truth.losses(after) - truth.losses(before[at])
        expected[cut] = truth.divergences(before[at], after)
    return columns, weights, measured, expected


def column_path(validation: Validation, shares: Array, pool: ThreadPool) -> tuple[Array, Array]:
    """Ever fewer of the most important columns, as masks, and the held-out score with only those.

    The others take the values of one central row. Only the stack is fitted again for each step.
    """
    examples, ranks = validation.examples, np.argsort(np.argsort(-shares, kind="stable"))
    effort, rows, target = examples.effort, examples.rows, examples.target
    sizes = np.unique(np.geomspace(len(shares), 1, effort.path_steps).round())[::-1]
    masks, scores = ranks < sizes[:, None], []
    needed = held_out_rows(target, [each.fold for each in validation.models], effort.path_rows)[0]
    cuts = blocks(len(rows), rows_per_block(4 * max(1, rows.inputs.size // len(rows))))
    norms = [(each * each).sum(axis=1) for each in (rows.inputs[cut] for cut in cuts)]
    central = np.concatenate(norms).argmin()
    for mask in masks:
        models = validation.models[: len(needed)]

        def narrowed(some: Array | slice, mask: Array = mask) -> EncodedRows:
            own = rows.take(some)
            return rows.take(np.full(len(own), central)).mixed(own, lambda _, c: mask[c])

        if not mask.all():
            models = [_seeing(each, map(narrowed, cuts), pool) for each in models]
        stack, evidence, truth = stack_folds(examples, models, effort.path_rows, pool, narrowed)
        scores.append(truth.score(stack.predict(evidence, truth, None)))
    return masks, np.array(scores)


def _seeing(model: FoldModel, rows: Iterable[EncodedRows], pool: ThreadPool) -> FoldModel:
    """With these blocks of rows in the place of those that it stores."""
    stored, points = model.stored, []
    part = Neighbours.without_rows(model.neighbours.kernel, model.neighbours.effects)
    for block in rows:
        points.append(stored.metric.transform(block.inputs, dtype=np.float32, pool=pool))
        part = part.extended(block, stored.target)
    index = Index(np.vstack(points), stored.index.eligible)
    return replace(
        model, stored=replace(stored, index=index), parts=model.parts | {NEIGHBOURS: part}
    )
