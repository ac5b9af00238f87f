"""The course of a fit to a raw table, from its study to the fitted record.

The saved metric is the mean of those that were validated, and is never learned again. Only the
column effects are refitted on all the rows, which is a convex problem at the folds' penalties.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from farmetric.arrays import Array
from farmetric.errors import InputError
from farmetric.model.blend import Estimates, Probabilities
from farmetric.model.directions import find_directions
from farmetric.model.fitted import Blend, Columns, Model, embed
from farmetric.model.kriging import Kernel
from farmetric.model.metric import Metric
from farmetric.model.neighbours import MOST_ADJUSTED, NEAREST_FEW
from farmetric.model.targets import Classes
from farmetric.notes import warn
from farmetric.search.threads import Threads
from farmetric.solvers.blocks import Embedding
from farmetric.tables import Encoding, StoredRows, fit_encoding, store_rows
from farmetric.tables.matrix import sample_rows
from farmetric.training.calibration import calibrate
from farmetric.training.columns import Screen, Verdict
from farmetric.training.effects import fit_effects
from farmetric.training.importance import column_path, importances
from farmetric.training.kernel import N_NEIGHBORS, tune
from farmetric.training.metrics import principal, summed, triplet_metric
from farmetric.training.stand_ins import stand_ins
from farmetric.training.study import Study
from farmetric.training.triplets import Recipe
from farmetric.training.validation import Encoded, HeldOut, Learned, Trial, learn_folds

# Ramps multiply the inputs by five, and among so many columns they only add noise.
_MOST_PIECEWISE_COLUMNS = 200
_CHECKED_ROWS, _COMPARED_ROWS, _MOST_STAND_INS = 500, 5000, 200
# One contest misses a column that matters in about a third of the seeds, on churn among noise.
_REMATCHES = 2
# Neighbours are about 1 apart, so a smaller distance is rounding.
_SAME_PLACE = 1e-3
# The progress of a fit: the columns, the folds, the kernel, the importances and the stored rows.
STAGES = 5


@dataclass(frozen=True)
class Options:
    """An estimator's parameters that shape the fit, and how it reports progress."""

    advance: Callable[..., None]
    pool: Threads
    n_jobs: int | None = None
    encoding: str = "auto"
    max_features: int | None = None
    n_neighbors: int | str = "auto"
    weight_alpha: float | str = "auto"
    n_targets: int | str = "auto"

    def recipe(self, prunes: bool = False) -> Recipe:
        # The encoder has scaled each column as a whole, which its inputs must not undo.
        return Recipe(self.weight_alpha, n_targets=self.n_targets, standardize=False, prunes=prunes)


@dataclass(frozen=True, eq=False)
class Validated:
    """All that the held-out rows settled."""

    learned: Learned
    shares: Array
    trials: list[Trial]
    kernel: Kernel
    calibration: Probabilities | Estimates
    # Of each held-out row, fold after fold.
    losses: Array
    remoteness: Array
    importances: Array
    errors: Array


def train(study: Study, options: Options, ids: StoredRows | None) -> Model:
    options.advance("choosing columns", 0)
    screen = Screen.of(study)
    verdict = screen.verdict(np.arange(len(screen.target.values)), study.seed, rematches=_REMATCHES)
    del screen
    count = int(verdict.passed.sum())
    if not isinstance(options.weight_alpha, str):
        count = _worth_their_penalty(study, options)
    elif not count:
        warn(
            "No column says more about the target than shuffled columns do, so only the strongest "
            "is kept. The columns may say nothing about it, or the rows may be too few to tell."
        )
    count = min(max(count, 1), options.max_features or len(verdict.passed))
    options.advance("learning", 1)
    validated = validate_best(study, verdict, count, options)
    options.advance("storing the rows", 0)
    model = _final(study, validated, describe(study, validated, options), ids, options.pool)
    _check(model, study, validated, options.pool)
    return replace(model, usual_remoteness=_usual_remoteness(model, study, validated, options.pool))


def validate_best(study: Study, verdict: Verdict, count: int, options: Options) -> Validated:
    """With the best ``count`` columns. They go in rounds, so that a stand-in can take over."""
    best = np.argsort(-verdict.merits, kind="stable")[: max(count, verdict.passed.sum())]
    kept = np.sort(study.plain.sources[best])
    encoding = _encoding(study, options.encoding, len(kept))
    quiet = replace(options, advance=lambda *_: options.advance("narrowing the columns", 0))
    # Two folds rank the columns well enough.
    brief = replace(study, splits=study.splits[:2])
    while len(kept) > count:
        shares = _validate(brief, Encoded.of(study, encoding, kept), quiet).importances
        wanted = max(count, min(len(kept) * 2 // 3, max(2 * count, len(kept) // 4)))
        kept = np.sort(kept[np.argsort(-shares, kind="stable")[:wanted]])
    return _validate(study, Encoded.of(study, encoding, kept), options)


def describe(study: Study, validated: Validated, options: Options) -> Columns:
    encoding, shares = validated.learned.data.encoding, validated.importances
    masks, scores = column_path(validated.trials, validated.kernel, shares, options.pool)

    def spread_out(values: Array) -> Array:
        full = np.zeros((*values.shape[:-1], encoding.n_columns))
        full[..., encoding.sources] = values
        return full

    path = {
        "score": scores,
        "n_features": masks.sum(axis=1).astype(float),
        "importances": spread_out(masks * shares / (masks @ shares)[:, None]),
        "chosen": masks.all(axis=1),
    }
    alpha = validated.learned.course.weight_alpha
    path["weight_alpha"] = np.full(len(scores), alpha or 0.0)
    kept, kinds = encoding.sources, [study.schema.kinds[i] for i in encoding.sources]
    directions = find_directions(study.sample.select(kept), kept, kinds, shares, study.taught)
    some = study.plain.transform(
        study.sample.take(sample_rows(len(study.rows), _COMPARED_ROWS)), quiet=True
    )
    # Among thousands of kept columns, only the leading ones are worth naming.
    leading = np.sort(kept[np.argsort(-shares, kind="stable")[:_MOST_STAND_INS]])
    twins = stand_ins(some, study.plain.groups, leading, encoding.n_columns)
    errors = spread_out(validated.errors)
    return Columns(study.schema, encoding, spread_out(shares), errors, twins, directions, path)


def _encoding(study: Study, style: str, n_kept: int) -> Encoding:
    if style == "piecewise" and study.table.is_sparse:
        raise InputError("encoding='piecewise' would fill a sparse matrix; use 'plain'.")
    if (
        style == "plain"
        or study.table.is_sparse
        or (style == "auto" and n_kept > _MOST_PIECEWISE_COLUMNS)
    ):
        return study.plain
    table = (
        study.table if study.target.weights.all() else study.table.take(study.target.weights > 0)
    )
    return fit_encoding(
        table, study.schema, "both" if style == "auto" else style, known=study.plain
    )


def _worth_their_penalty(study: Study, options: Options) -> int:
    """How many columns the triplets keep at the caller's ``weight_alpha``."""
    rows, groups = study.metric_rows(np.arange(len(study.rows))), study.plain.groups
    if not options.weight_alpha:
        return len(study.plain.sources)
    inputs, target = (
        study.plain.transform(study.sample.take(rows), quiet=True),
        study.taught.take(rows),
    )
    recipe = options.recipe(prunes=True)
    metric, _ = triplet_metric(inputs, groups, target, recipe, study.seed, options.pool, warns=True)
    return len(np.unique(groups[metric.stretches > 0]))


def _validate(study: Study, data: Encoded, options: Options) -> Validated:
    pool, advance = options.pool, options.advance
    recipe = options.recipe() if isinstance(data.target, Classes) else None
    learned = learn_folds(study, data, recipe, options.n_jobs, lambda x: advance("learning", x))
    advance("tuning", 0)
    count = N_NEIGHBORS if isinstance(options.n_neighbors, str) else options.n_neighbors
    count = min(count, int(np.count_nonzero(study.target.weights)))
    shares, trials, kernel = tune(learned, count, pool)
    held_out = HeldOut.of(trials, kernel.n_neighbors, pool)
    parts, truth = held_out.parts(kernel), held_out.truth
    calibration: Any = calibrate(parts, truth)

    def predict(parts: Any) -> Array:
        return np.asarray(calibration.predict(parts, truth))

    advance("weighing columns", 1)
    weighed = importances(trials, kernel, predict, study.seed, pool)
    advance("weighing columns", 1)
    losses = truth.losses(predict(parts))
    return Validated(
        learned, shares, trials, kernel, calibration, losses, parts.remoteness, *weighed
    )


def _final(
    study: Study, validated: Validated, columns: Columns, ids: StoredRows | None, pool: Threads
) -> Model:
    learned, table, target = validated.learned, study.table, study.target
    data, metrics = learned.data, learned.mean_metrics(validated.shares)
    metric = _metric(summed(metrics).scaled(len(metrics) ** -0.5), data)
    link, everyone = learned.effects[0].effects.link, np.arange(len(study.rows))
    effects = fit_effects(data.basis, data.target, everyone, link, learned.effects).effects
    is_adjusted = target.n_outputs <= MOST_ADJUSTED
    stored = effects.expected(table) if is_adjusted else np.empty((table.n_rows, 0))
    voters = np.random.default_rng(0).permutation(np.flatnonzero(target.weights))
    blend = Blend(effects, stored, voters, validated.kernel, validated.calibration)
    points = embed(table, data.encoding, metric, pool, "farmetric", quiet=True)
    rows = store_rows(table, data.encoding.sources)
    course = replace(
        learned.course, encoding="piecewise" if data.encoding.is_piecewise else "plain"
    )
    return Model(columns, metric, points, rows, ids, target, blend, course).profiled()


def _metric(embedding: Embedding, data: Encoded) -> Metric:
    """As diag(w) LLᵀ diag(w), with one weight for all the inputs of a column."""
    inputs, groups = data.inputs, data.encoding.groups
    projection, width = principal(embedding, inputs), len(groups)
    centre = np.asarray(inputs.mean(axis=0, dtype=np.float64))
    spreads = np.sqrt(
        np.maximum((inputs * inputs).mean(axis=0, dtype=np.float64) - centre**2, 1e-12)
    )
    weights = np.sqrt(np.bincount(groups, np.vecdot(projection, projection)))[groups] + 1e-30
    factor = projection / weights[:, None]
    return Metric(width, np.arange(width), centre, np.ones(width), weights, factor, spreads)


def _usual_remoteness(model: Model, study: Study, validated: Validated, pool: Threads) -> Array:
    """That of the held-out rows, in the finished model's scale.

    It has another metric than each fold, and may store more rows. How much nearer or farther that
    puts neighbours is measured on each fold's own training rows.
    """
    ours, theirs = 0.0, 0.0
    for trial in validated.trials:
        rows = trial.split.train[sample_rows(len(trial.split.train), _CHECKED_ROWS)]
        around, own = trial.neighbourhood, study.rows[rows]
        count = min(NEAREST_FEW, validated.kernel.n_neighbors)
        theirs += around.find(around.points[rows], count, pool, rows)[0].mean()
        ours += model.remoteness(model.points[own], pool, own).mean()
    return np.sort(validated.remoteness * (ours / theirs if theirs > _SAME_PLACE else 1))


def _check(model: Model, study: Study, validated: Validated, pool: Threads) -> None:
    """The finished model answers some held-out rows again, each without its own vote."""
    data, rows = validated.learned.data, study.splits[0].held_out[:_CHECKED_ROWS]
    scores, own = model.blend.effects.scores(data.basis.design[rows]), study.rows[rows]
    truth, calibration = data.target.take(rows), validated.calibration
    parts = model.parts(model.points[own], scores, pool, own)
    before = validated.losses[: len(rows)]
    rises = truth.losses(calibration.predict(parts, truth)) - before  # type: ignore[arg-type]
    # It has learned from these rows, so any clear loss against its folds is a fault.
    if (
        not rises.mean()
        <= 0.1 * validated.losses.mean() + 3 * rises.std() / max(1, len(rows) - 1) ** 0.5 + 1e-3
    ):
        warn(
            f"The finished model has a loss of {before.mean() + rises.mean():.3g} on rows where "
            f"validation measured {before.mean():.3g}. Score it on other rows before you use it."
        )
