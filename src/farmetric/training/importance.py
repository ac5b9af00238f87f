"""What each kept column is worth to the held-out rows, and how few columns would do."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from farmetric.arrays import Array, Rows
from farmetric.model.blend import Parts
from farmetric.model.kriging import Kernel
from farmetric.search.threads import Threads, blocks
from farmetric.training.calibration import calibrate
from farmetric.training.validation import HeldOut, Trial

# Predictions of shuffled rows: in all, and the bounds for one column.
_PREDICTIONS = 20_000
_FEWEST_EACH, _USUAL_EACH, _MOST_EACH = 8, 400, 2500
# Rows in which a shuffle is looked for that changes anything, which in a sparse column is rare.
_SHUFFLED_ROWS = 256
# How far the measured rise is thought to differ from the expected one, as a share of it.
_DOUBT = 0.5
_PATH_STEPS, _PATH_ROWS = 5, 750
_BLOCK_CELLS = 1 << 22

Predict = Callable[[Parts], Array]


def importances(
    trials: Sequence[Trial], kernel: Kernel, predict: Predict, seed: int, pool: Threads
) -> tuple[Array, Array]:
    """Each kept column's share of the rise in loss when it is shuffled, and its standard error.

    On a few hundred noisy rows the measured rise is mostly luck. The rise that the model's own
    predictions expect is far steadier, and the same if they are calibrated, so it is the prior.
    """
    rng, n_columns = np.random.default_rng(seed), len(trials[0].data.encoding.sources)
    n_held_out = sum(len(trial.split.held_out) for trial in trials)
    each = int(np.clip(n_held_out, _USUAL_EACH, _MOST_EACH))
    each = max(_FEWEST_EACH, min(each, _PREDICTIONS // n_columns))
    trials = trials[: -(-each * len(trials) // n_held_out)]
    shuffles = [_shuffle(t, -(-each // len(trials)), kernel, predict, rng, pool) for t in trials]
    columns, weights, measured, expected = map(np.concatenate, zip(*shuffles, strict=True))

    def mean_and_variance(rises: Array) -> tuple[Array, Array]:
        terms, counts = weights * rises / len(trials), np.bincount(columns, minlength=n_columns)
        totals = np.bincount(columns, terms, n_columns)
        scatter = np.bincount(columns, terms**2, n_columns) - totals**2 / np.maximum(counts, 1)
        return totals, np.maximum(scatter, 0)

    prior, prior_noise = mean_and_variance(expected)
    surprise, noise = mean_and_variance(measured - expected)
    trust = (_DOUBT * prior) ** 2 / ((_DOUBT * prior) ** 2 + noise + 1e-300)
    rises = np.maximum(prior + trust * surprise, 0)
    # A kept column never has exactly 0, which marks a dropped one.
    rises = rises + 1e-9 * (rises.sum() or 1)
    return rises / rises.sum(), np.minimum(np.sqrt(prior_noise + trust * noise) / rises.sum(), 1)


def _shuffle(
    trial: Trial,
    count: int,
    kernel: Kernel,
    predict: Predict,
    rng: np.random.Generator,
    pool: Threads,
) -> tuple[Array, Array, Array, Array]:
    """For up to ``count`` changed rows a column: the column, their weights and both rises."""
    data, split, around = trial.data, trial.split, trial.neighbourhood
    rows = split.held_out[: max(count, _SHUFFLED_ROWS)]
    own = np.resize(np.arange(len(rows)), max(count, len(rows)))
    donors = rng.choice(split.train, len(own))
    inputs, design = (
        _columnar(each[donors] - each[rows[own]]) for each in (data.inputs, data.basis.design)
    )
    found = []
    for column, source in enumerate(data.encoding.sources):
        ours, theirs = (
            slice(*groups.searchsorted([source, source + 1]))
            for groups in (data.encoding.groups, data.basis.terms.groups)
        )
        moves, shifts = (
            _dense(inputs[:, ours]),
            design[:, theirs] @ trial.effects.coefficients[theirs],
        )
        changed = np.flatnonzero(moves.any(axis=1) | shifts.any(axis=1))
        picks = changed[:count]
        weights = split.weights[own[picks]] * len(changed) / max(1, len(picks)) / len(own)
        moves = moves[picks] @ trial.projection[ours]
        found.append((np.full(len(picks), column), weights, own[picks], moves, shifts[picks]))
    columns, weights, own, moves, shifts = map(np.concatenate, zip(*found, strict=True))

    scores, truth = trial.scores(rows), data.target.take(rows)
    before = predict(trial.ask(rows, kernel.n_neighbors, pool)(kernel))
    measured, expected = np.zeros((2, len(own)))
    size = _BLOCK_CELLS // (kernel.n_neighbors * min(truth.n_outputs, 32))
    for block in blocks(len(own), size) if len(own) else ():
        at = own[block]
        queries = (around.points[rows[at]] + moves[block]).astype(np.float32)
        indices = around.find(queries, kernel.n_neighbors, pool, rows[at])[1]
        effects = trial.effects.mean(scores[at] + shifts[block])
        after = predict(around.parts(queries, effects, indices, kernel, pool))
        measured[block] = truth.take(at).losses(after) - truth.take(at).losses(before[at])
        expected[block] = truth.divergences(before[at], after)
    return columns, weights, measured, expected


def column_path(
    trials: Sequence[Trial], kernel: Kernel, shares: Array, pool: Threads
) -> tuple[Array, Array]:
    """Ever fewer of the most important columns, as masks, and the held-out score with only those.

    The blend is calibrated for each, but the effects and the metric are not learned again.
    """
    data, ranks = trials[0].data, np.argsort(np.argsort(-shares, kind="stable"))
    sizes = np.unique(np.geomspace(1, len(shares), _PATH_STEPS).round())[::-1]
    masks, scores = ranks < sizes[:, None], []
    means = np.asarray(data.basis.design.mean(axis=0))
    for mask in masks:
        inputs, terms = (
            mask[data.encoding.sources.searchsorted(groups), None]
            for groups in (data.encoding.groups, data.basis.terms.groups)
        )
        narrowed = []
        for trial in trials:
            kept, lost = trial.effects.coefficients * terms, trial.effects.coefficients * ~terms
            intercept = trial.effects.intercept + means @ lost
            effects = replace(trial.effects, coefficients=kept, intercept=intercept)
            narrowed.append(replace(trial, effects=effects, projection=trial.projection * inputs))
        held_out = HeldOut.of(narrowed, kernel.n_neighbors, pool, _PATH_ROWS)
        parts, truth = held_out.parts(kernel), held_out.truth
        scores.append(truth.score(calibrate(parts, truth).predict(parts, truth)))  # type: ignore[arg-type]
    return masks, np.array(scores)


def _columnar(rows: Rows) -> Rows:
    return rows.tocsc() if sparse.issparse(rows) else rows


def _dense(rows: Rows) -> Array:
    return np.asarray(rows.toarray() if sparse.issparse(rows) else rows)
