"""The paper's metric for a raw table: the fit, the same on each fold, and the same on resamples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from sklearn.utils.extmath import randomized_svd

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.data.tables import Encoding, Schema, StoredRows, Table, fit_encoding, store_rows
from farmetric.data.tables.embedding_encoders import TextEncoder
from farmetric.data.tables.encoders import CategoryEncoder, Encoder
from farmetric.data.tables.matrix import sample_rows
from farmetric.data.tables.ngrams import NgramEmbedder
from farmetric.metric.distance import Metric
from farmetric.metric.triplets.fit import NothingToLearnError, TripletOptions
from farmetric.metric.triplets.supervision import GivenTriplets
from farmetric.numerics.parallel import in_parallel
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.columns.directions import find_directions
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.fitting.options import STAGES, Options
from farmetric.predictor.fitting.rows.folds import Split
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.selection.correlated import stand_ins
from farmetric.predictor.targets import Classes, Numbers
from farmetric.table_metric.model import HeldOutMap, Score, TableMetric
from farmetric.table_metric.permutation_test import NO_BETTER
from farmetric.table_metric.supervision import ByComparisons, ByTarget, Supervision, linked_rows
from farmetric.table_metric.unseen import embed, with_spare_dimensions

# With w alone, each stored row has a coordinate for every kept input.
_MOST_WEIGHTED_INPUTS = 4000
_ALIGNING_ROWS = 2000


@dataclass(frozen=True)
class MetricOptions:
    """The parameters of `FARMMetric` that the other table estimators lack."""

    recipe: TripletOptions
    variant: str
    tune: bool
    n_resamples: int


def from_training_set(
    training_set: TrainingSet, ids: StoredRows | None, own: MetricOptions, options: Options
) -> TableMetric:
    # The order of a fold's eligible rows is shuffled, so that ties favour no class.
    folds = [(x.eligible[np.isin(x.eligible, x.train)], x.held_out) for x in training_set.folds]
    weights = np.concatenate([fold.weights for fold in training_set.folds])
    inputs, target = (
        training_set.plain.transform(training_set.sample, quiet=True),
        cast(Classes | Numbers, training_set.sample_target),
    )
    shared = (
        training_set.plain.groups,
        training_set.groups,
        own.recipe,
        options.max_features,
        training_set.seed,
    )
    known = ByTarget(inputs, *shared, folds, target, weights)
    record = _train(
        training_set.table, training_set.schema, training_set.plain, known, ids, own, options
    )
    kept, columns = record.columns.encoding.sources, record.columns
    kinds, special = [training_set.schema.kinds[i] for i in kept], dict(training_set.schema.special)
    sample = training_set.sample.select(kept)
    directions = find_directions(sample, kept, kinds, columns.importances[kept], target, special)
    return replace(
        record,
        columns=replace(columns, directions=directions),
        target=cast(Classes | Numbers, training_set.target),
        held_out=record.held_out
        and replace(record.held_out, rows=training_set.rows[record.held_out.rows]),
    )


def from_comparisons(
    table: Table,
    schema: Schema,
    encoding: Encoding,
    given: GivenTriplets,
    families: Array,
    seed: int,
    ids: StoredRows | None,
    own: MetricOptions,
    options: Options,
) -> TableMetric:
    shared = encoding.groups, linked_rows(given, families), own.recipe, options.max_features, seed
    known = ByComparisons(encoding.transform(table, quiet=True), *shared, [], given).with_folds()
    return _train(table, schema, encoding, known, ids, own, options)


def _train(
    table: Table,
    schema: Schema,
    whole: Encoding,
    known: Supervision,
    ids: StoredRows | None,
    own: MetricOptions,
    options: Options,
) -> TableMetric:
    step = partial(options.advance, "learning", STAGES / (1 + len(known.folds) + own.n_resamples))
    options.advance("learning", 0)
    learned, strengths = _fit(known, np.arange(len(known.families)), own, options.pool)
    step()
    owners, weights = whole.groups[learned.inputs], np.zeros(whole.n_columns)
    weights[owners] = learned.weights
    metric, encoding = _as_variant(learned, own.variant), whole.keep(np.unique(owners))
    importances = metric.importances(whole.groups, whole.n_columns)

    score, held_out, frequencies = None, None, None
    if known.folds:
        plane = _leading_plane(metric, known.inputs)
        place = partial(_place_by_fold, table, schema, whole, known, own)
        tasks = [partial(_run_fold, known, fold, plane, place) for fold in known.folds]
        ours, plain, places = zip(*in_parallel(tasks, options.n_jobs, step), strict=True)
        score = known.score(np.vstack(ours), np.vstack(plain))
        held_out = HeldOutMap(np.concatenate([rows for _, rows in known.folds]), np.vstack(places))
    _warn_of(score)
    if own.n_resamples:
        resamples = [partial(_resample, known, strengths, i) for i in range(own.n_resamples)]
        kept = np.concatenate(in_parallel(resamples, options.n_jobs, step))
        frequencies = np.bincount(kept, minlength=whole.n_columns) / own.n_resamples

    ranked = encoding.sources[np.argsort(-importances[encoding.sources], kind="stable")]
    path = dict.fromkeys(("score", "n_features", "chosen"), np.empty(0))
    path["importances"] = np.empty((0, whole.n_columns))
    columns = Columns(
        schema, encoding, importances, None, stand_ins(table, whole, ranked), (), path
    )
    metric = metric.restricted(np.isin(whole.groups, owners))
    metric, radii = with_spare_dimensions(metric, encoding, table)
    points = embed(table, encoding, metric, radii, options.pool, quiet=True)
    rows = store_rows(table, encoding.sources)
    return TableMetric(
        columns, metric, weights, points, rows, ids, None, score, held_out, frequencies, None, radii
    )


def _fit(
    known: Supervision, rows: Array, own: MetricOptions, pool: ThreadPool
) -> tuple[Metric, tuple[float, ...]]:
    return known.tune(rows, pool) if own.tune else (known.learn(rows, (1.0,), pool), (1.0,))


def _as_variant(metric: Metric, variant: str) -> Metric:
    if variant == "weights" and len(metric.inputs) > _MOST_WEIGHTED_INPUTS:
        raise InputError(
            f"The variant 'weights' would store {len(metric.inputs):,} numbers for each row, and "
            f"the limit is {_MOST_WEIGHTED_INPUTS:,}. Keep fewer columns, or use another variant."
        )
    return metric.as_variant(variant)


def _place_by_fold(
    table: Table,
    schema: Schema,
    whole: Encoding,
    known: Supervision,
    own: MetricOptions,
    train: Array,
    pool: ThreadPool,
) -> Array:
    """Return all the rows in the space of a metric that is learned from the ``train`` rows.

    Comparisons often link records by their names, and a new record's name is unseen. So for them
    the categories and the vocabulary come from the ``train`` rows too.
    """
    if isinstance(known, ByComparisons) and any(map(_has_vocabulary, whole.encoders)):
        reused = tuple(each for each in whole.encoders if not _has_vocabulary(each))
        training = table.take(train)
        encoding = fit_encoding(training, schema, known=replace(whole, encoders=reused))
        inputs = encoding.transform(training, quiet=True)
        part = known.only(train, inputs, encoding.groups)
        metric = _as_variant(_fit(part, np.arange(len(train)), own, pool)[0], own.variant)
        metric, radii = with_spare_dimensions(metric, encoding, training)
        return embed(table, encoding, metric, radii, pool, quiet=True)
    metric = _as_variant(_fit(known, train, own, pool)[0], own.variant)
    return metric.transform(known.inputs, dtype=np.float32, pool=pool)


def _has_vocabulary(encoder: Encoder) -> bool:
    is_words = isinstance(encoder, TextEncoder) and isinstance(encoder.reader, NgramEmbedder)
    return is_words or isinstance(encoder, CategoryEncoder)


def _run_fold(
    known: Supervision,
    fold: Split,
    plane: Array,
    place: Callable[[Array, ThreadPool], Array],
    pool: ThreadPool,
) -> tuple[Array, Array, Array]:
    """How the held-out rows fare under the fold's metric and the Euclidean one, and their places.

    The fold repeats the whole fit, tuning and all, so nothing that it does has seen those rows.
    """
    try:
        points = place(np.sort(fold[0]), pool)
    except NothingToLearnError:
        # A fold of a tiny table can lack what the whole has, and then knows no distance.
        points = np.zeros((len(known.families), 1), np.float32)
    some = fold[0][sample_rows(len(fold[0]), _ALIGNING_ROWS)]
    places = _aligned(points[fold[1]], points[some], plane[some])
    return known.judge(points, fold, pool), known.judge(known.inputs, fold, pool), places


def _leading_plane(metric: Metric, inputs: Rows) -> Array:
    """The rows on the first two principal components of their learned space."""
    points = metric.transform(inputs, dtype=np.float32)
    some = points[sample_rows(len(points), _ALIGNING_ROWS)]
    return np.asarray(points @ randomized_svd(some - some.mean(axis=0), 2, random_state=0)[2].T)


def _aligned(points: Array, anchors: Array, goals: Array) -> Array:
    """Turned and scaled so that the ``anchors`` lie near their ``goals``.

    Each fold has a space of its own, and this puts them all on one plane.
    """
    start, end = anchors.mean(axis=0), goals.mean(axis=0)
    left, _, right = np.linalg.svd((anchors - start).T @ (goals - end), full_matrices=False)
    turn = left @ right
    scale = np.linalg.norm(goals - end) / (np.linalg.norm((anchors - start) @ turn) or 1)
    return np.asarray((points - start) @ turn * scale + end)


def _resample(
    known: Supervision, strengths: tuple[float, ...], number: int, pool: ThreadPool
) -> Array:
    """The columns that half of the evidence keeps. Larger parts would share the table's luck."""
    try:
        metric = known.resample(np.random.default_rng([known.seed, number]), strengths, pool)
    except NothingToLearnError:
        return np.empty(0, np.intp)
    return np.unique(known.groups[metric.inputs])


def _warn_of(score: Score | None) -> None:
    if score is None:
        warn("There are too few comparisons to hold any out, so the metric has no score.")
    elif not score.beats_chance:
        warn(NO_BETTER)
