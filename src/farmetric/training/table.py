"""The course of a fit to a raw table, from its study to the fitted record.

The saved metric is the mean of those that were validated, and is never learned again. The other
parts are refitted on all the rows, at the folds' penalties or for the folds' number of rounds.
"""

from dataclasses import astuple, replace
from functools import partial

import numpy as np

from farmetric.arrays import Array
from farmetric.model.columns import Columns, encoded_blocks
from farmetric.model.directions import find_directions
from farmetric.model.drift import find_constants
from farmetric.model.encoded import Encoded
from farmetric.model.ensemble import Ensemble
from farmetric.model.fitted import Model
from farmetric.model.kriging import Kernel
from farmetric.model.metric import Metric
from farmetric.model.parts.base import Part
from farmetric.model.parts.neighbours import Neighbours
from farmetric.model.parts.trend import Trend
from farmetric.model.provenance import OutOfFold
from farmetric.model.targets import Numbers
from farmetric.model.twins import SAME_PLACE
from farmetric.notes import warn
from farmetric.search.threads import Threads
from farmetric.tables import StoredRows, store_rows
from farmetric.tables.matrix import sample_rows
from farmetric.training.caveats import warn_if_miscalibrated
from farmetric.training.columns import Screen, Verdict
from farmetric.training.effects import fit_effects
from farmetric.training.importance import column_path, importances
from farmetric.training.metrics import as_metric, summed, triplet_metric
from farmetric.training.options import Options
from farmetric.training.ranges import with_ranges
from farmetric.training.stand_ins import stand_ins
from farmetric.training.study import Study, metric_rows
from farmetric.training.twins import fit_twins
from farmetric.training.validation import Validation, validate

# Among 100 shuffled columns, one try missed two of churn's and cost 30% of its log loss.
_TRIES = 3
# Rows of each fold on which its scale is compared with the finished model's.
_PROBES = 500


def train(study: Study, options: Options, ids: StoredRows | None) -> Model:
    options.advance("choosing columns", 0)
    verdict = Screen.of(study).verdict(study.seed, tries=_TRIES)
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
    validation = validate_best(study, verdict, count, options)
    columns = describe(study, validation, options)
    options.advance("storing the rows", 1)
    metric = mean_metric(validation)
    ensemble, out_of_fold, points = refitted(study, validation, metric, options)
    model = Model(
        columns=columns,
        levels=validation.examples.levels,
        metric=metric,
        points=points,
        rows=store_rows(study.table, validation.encoding.sources),
        ids=ids,
        target=study.target,
        eligible=np.random.default_rng(0).permutation(np.flatnonzero(study.target.weights)),
        ensemble=ensemble,
        log=validation.log,
        out_of_fold=out_of_fold,
        dependence=study.dependence,
    ).profiled()
    return replace(model, usual_distances=_usual_distances(model, study, validation, options.pool))


def mean_metric(validation: Validation) -> Metric:
    embeddings = [each.embedding for each in validation.models if each.embedding is not None]
    return as_metric(summed(embeddings).scaled(len(embeddings) ** -0.5), validation.examples.rows)


def validate_best(study: Study, verdict: Verdict, count: int, options: Options) -> Validation:
    """With the best ``count`` columns. If more passed, a fit to all of those ranks them."""
    best = verdict.ranked()[: max(count, verdict.passed.sum())]
    kept = np.sort(study.plain.sources[best])
    encoding = study.encoding(options.encoding, len(kept))
    if len(kept) > count:
        quiet = replace(options, advance=lambda *_: options.advance("narrowing the columns", 0))
        shares, _ = importances(study, validate(study, encoding.keep(kept), quiet), options.pool)
        kept = np.sort(kept[np.argsort(-shares, kind="stable")[:count]])
    return validate(study, encoding.keep(kept), options)


def describe(study: Study, validation: Validation, options: Options) -> Columns:
    options.advance("weighing columns", 1)
    encoding, (shares, errors) = validation.encoding, importances(study, validation, options.pool)
    masks, scores = column_path(validation, shares, options.pool)

    def spread_out(values: Array) -> Array:
        full = np.zeros((*values.shape[:-1], encoding.n_columns))
        full[..., encoding.sources] = values
        return full

    path = {
        "score": scores,
        "n_features": masks.sum(axis=1).astype(float),
        "importances": spread_out(masks * shares / (masks @ shares)[:, None]),
        "chosen": masks.all(axis=1),
        "weight_alpha": np.full(len(scores), validation.log.weight_alpha or 0.0),
    }
    kept, kinds = encoding.sources, [study.schema.kinds[i] for i in encoding.sources]
    directions = find_directions(
        study.sample.select(kept),
        kept,
        kinds,
        shares,
        study.sample_target,
        dict(study.schema.special),
    )
    twins = stand_ins(study.sample, study.plain, kept[np.argsort(-shares, kind="stable")])
    shares, errors = spread_out(shares), spread_out(errors)
    constants = find_constants(study.table, study.schema)
    return Columns(study.schema, encoding, shares, errors, twins, directions, path, constants)


def _worth_their_penalty(study: Study, options: Options) -> int:
    """How many columns the triplets keep at the caller's ``weight_alpha``."""
    if not options.weight_alpha:
        return len(study.plain.sources)
    target, groups = study.sample_target, study.plain.groups
    rows = metric_rows(target, np.arange(len(study.rows)), study.effort.metric_rows, study.seed)
    inputs = study.plain.transform(study.sample.take(rows), quiet=True)
    recipe = options.recipe(True)
    metric, _ = triplet_metric(inputs, groups, target.take(rows), recipe, study.seed, options.pool)
    return len(np.unique(groups[metric.stretches > 0]))


def refitted(
    study: Study, validation: Validation, metric: Metric, options: Options
) -> tuple[Ensemble, OutOfFold, Array]:
    """The parts for all the table's rows, the folds' predictions, and those rows' points."""
    examples, encoding, table, target = (
        validation.examples,
        validation.encoding,
        study.table,
        study.target,
    )
    ensemble, points = _stacked(study, validation, options.pool), []
    for cut in encoded_blocks(table, encoding, metric):
        if len(examples.rows) == table.n_rows:
            rows = examples.rows.take(cut)
        else:
            rows = Encoded.of(table.take(cut), encoding, examples.levels)
        points.append(metric.transform(rows.inputs, dtype=np.float32, pool=options.pool))
        ensemble = ensemble.extended(rows, target)

    # With a splitter a row can be held out twice, and keeps its first prediction.
    held_out, first = np.unique(study.rows[validation.held_out], return_index=True)
    predictions = target.in_own_order(np.concatenate(validation.predictions)[first])
    ensemble = replace(ensemble, twins=fit_twins(study, validation, options.pool))
    return ensemble, OutOfFold(held_out, predictions), np.vstack(points)


def _stacked(study: Study, validation: Validation, pool: Threads) -> Ensemble:
    """From all the examples, and with no stored rows yet. A learner of no weight is left out."""
    examples, models, stack = validation.examples, validation.models, validation.stack
    earlier, rows = [each.effects for each in models], np.arange(len(examples.rows))
    fit = partial(fit_effects, validation.basis, examples.target, rows, earlier[0].effects.link)
    effects = fit(examples.effort, earlier).effects
    neighbours = Neighbours.without_rows(Kernel(*astuple(models[0].neighbours.kernel)), effects)
    parts: list[Part] = [effects]
    weights = list(stack.weights[:2])
    learned = [each.learned for each in models]
    for kind, own in zip(zip(*learned, strict=True), stack.weights[2:], strict=False):
        if own.any():
            parts.append(kind[0].refit(examples, kind, pool))
            weights.append(own)
    if examples.clock is not None:
        parts.append(Trend(effects, examples.clock))
        weights.append(stack.weights[-1])
    if isinstance(study.target, Numbers):
        stack, spread = with_ranges(study, validation)
        parts.append(spread)
        weights.append(stack.weights[-1])
    else:
        warn_if_miscalibrated(study, validation)
    stack = replace(stack, weights=tuple(weights)).weighted(study.target)
    return Ensemble(neighbours, tuple(parts), stack)


def _usual_distances(model: Model, study: Study, validation: Validation, pool: Threads) -> Array:
    """Those of the held-out rows to their nearest few, in the finished model's scale.

    It has another metric than each fold, and may store more rows. How much nearer or farther that
    puts neighbours is measured on each fold's own training rows.
    """
    ours, theirs, distances, count = 0.0, 0.0, [], _PROBES // len(validation.models) or 1
    for each in validation.models:
        rows = each.fold.train[sample_rows(len(each.fold.train), count)]
        both, own = np.append(rows, each.fold.held_out), study.rows[rows]
        stored = each.stored
        found = stored.mean_distances(stored.index.points[both], model.n_neighbors, pool, both)
        theirs += found[: len(rows)].mean()
        ours += model.mean_distances(model.points[own], pool, own).mean()
        distances.append(found[len(rows) :])
    return np.sort(np.concatenate(distances) * (ours / theirs if theirs > SAME_PLACE else 1))
