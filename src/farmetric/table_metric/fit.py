"""Fit the paper's metric to a raw table: on all the rows, on each fold, and on resamples.

`fit_to_target` and `fit_to_comparisons` each build a `Supervision`, and `_TableMetricFitter` does
the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.utils.extmath import randomized_svd

from farmetric._core.arrays import Array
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
from farmetric.predictor.fitting.options import N_FIT_STAGES, FitOptions
from farmetric.predictor.fitting.rows.folds import Split
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.selection.correlated import find_correlated_columns
from farmetric.predictor.targets import Classes, Numbers, Target
from farmetric.table_metric.model import HeldOutMap, Score, TableMetric
from farmetric.table_metric.permutation_test import CHANCE_WARNING
from farmetric.table_metric.stability import StabilitySelector
from farmetric.table_metric.supervision import (
    UNTUNED_STRENGTHS,
    ComparisonSupervision,
    Supervision,
    TargetSupervision,
    merge_linked_groups,
)
from farmetric.table_metric.unseen import embed, with_spare_dimensions


@dataclass(frozen=True)
class MetricOptions:
    """These are the settings of `FARMMetric` that the other table estimators lack.

    Attributes
    ----------
    triplet_options : TripletOptions
    variant, tune, max_features, n_resamples
        As in `FARMMetric`, with 0 for no resamples.
    max_weighted_inputs : int
        The variant "weights" is refused beyond so many kept inputs, since each stored row would
        have a coordinate for every one of them.
    alignment_rows : int
        The map of the held-out rows takes its plane, and each fold's rotation, from so many rows.
    """

    triplet_options: TripletOptions
    variant: str
    tune: bool
    max_features: int | None
    n_resamples: int
    max_weighted_inputs: int = 4000
    alignment_rows: int = 2000


def fit_to_target(
    training_set: TrainingSet,
    ids: StoredRows | None,
    metric_options: MetricOptions,
    options: FitOptions,
) -> TableMetric:
    """Learn a table's metric from its target."""
    target = _storable_target(training_set.target)
    encoding = training_set.plain_encoding
    # A fold's eligible rows are in a shuffled order, so that ties favour no class.
    folds = [
        (fold.eligible[np.isin(fold.eligible, fold.train)], fold.held_out)
        for fold in training_set.folds
    ]
    supervision = TargetSupervision(
        inputs=encoding.transform(training_set.example_table, quiet=True),
        input_columns=encoding.groups,
        row_groups=training_set.groups,
        triplet_options=metric_options.triplet_options,
        max_features=metric_options.max_features,
        seed=training_set.seed,
        folds=folds,
        target=training_set.example_target,
        held_out_weights=np.concatenate([fold.weights for fold in training_set.folds]),
    )
    fitter = _TableMetricFitter(
        training_set.table, training_set.schema, encoding, supervision, metric_options
    )
    record = fitter.fit(ids, options)
    held_out = record.held_out
    if held_out is not None:
        # The folds index the sample, and the record indexes the whole table.
        held_out = replace(held_out, rows=training_set.rows[held_out.rows])
    columns = _with_directions(record.columns, training_set)
    return replace(record, columns=columns, target=target, held_out=held_out)


def fit_to_comparisons(
    table: Table,
    schema: Schema,
    encoding: Encoding,
    comparisons: GivenTriplets,
    row_groups: Array,
    seed: int,
    ids: StoredRows | None,
    metric_options: MetricOptions,
    options: FitOptions,
) -> TableMetric:
    """Learn a table's metric from triplets or pairs of its rows."""
    supervision = ComparisonSupervision(
        inputs=encoding.transform(table, quiet=True),
        input_columns=encoding.groups,
        row_groups=merge_linked_groups(comparisons, row_groups),
        triplet_options=metric_options.triplet_options,
        max_features=metric_options.max_features,
        seed=seed,
        folds=[],
        comparisons=comparisons,
    )
    fitter = _TableMetricFitter(table, schema, encoding, supervision.with_folds(), metric_options)
    return fitter.fit(ids, options)


@dataclass(frozen=True, eq=False)
class _TableMetricFitter:
    """It fits, scores and packs the metric of a table. ``encoding`` covers every usable column.

    The folds and resamples may run in other processes. So their tasks are given only what can be
    pickled, which excludes the `FitOptions` with their threads and progress bar.
    """

    table: Table
    schema: Schema
    encoding: Encoding
    supervision: Supervision
    settings: MetricOptions

    def fit(self, ids: StoredRows | None, options: FitOptions) -> TableMetric:
        """Return the fitted record, which has no target and no directions yet."""
        supervision = self.supervision
        n_fits = 1 + len(supervision.folds) + self.settings.n_resamples
        on_fit_done = partial(options.advance, "learning", N_FIT_STAGES / n_fits)
        options.advance("learning", 0)
        learned, strengths = self._learn(supervision, np.arange(supervision.n_rows), options.pool)
        on_fit_done()

        input_columns = self.encoding.groups
        n_columns = self.encoding.n_columns
        kept_columns = input_columns[learned.inputs]
        weights = np.zeros(n_columns)
        weights[kept_columns] = learned.weights
        metric = self._as_variant(learned)
        kept_encoding = self.encoding.keep(np.unique(kept_columns))
        importances = metric.importances(input_columns, n_columns)

        score, held_out = self._cross_validate(metric, options.n_jobs, on_fit_done)
        _warn_about(score)
        frequencies = stability = None
        if n_resamples := self.settings.n_resamples:
            frequencies, stability = StabilitySelector().select(
                supervision, n_columns, strengths, n_resamples, options.n_jobs, on_fit_done
            )

        columns = self._describe_columns(kept_encoding, importances)
        metric = metric.restricted(np.isin(input_columns, kept_columns))
        metric, radii = with_spare_dimensions(metric, kept_encoding, self.table)
        return TableMetric(
            columns=columns,
            metric=metric,
            weights=weights,
            points=embed(self.table, kept_encoding, metric, radii, options.pool, quiet=True),
            rows=store_rows(self.table, kept_encoding.sources),
            ids=ids,
            target=None,
            score=score,
            held_out=held_out,
            frequencies=frequencies,
            unseen_radii=radii,
            stability=stability,
        )

    def _learn(
        self, supervision: Supervision, rows: Array, pool: ThreadPool
    ) -> tuple[Metric, tuple[float, ...]]:
        """Return the metric of these rows, and the path of penalty strengths that led to it."""
        if self.settings.tune:
            return supervision.tune(rows, pool)
        return supervision.learn(rows, UNTUNED_STRENGTHS, pool), UNTUNED_STRENGTHS

    def _as_variant(self, metric: Metric) -> Metric:
        limit = self.settings.max_weighted_inputs
        if self.settings.variant == "weights" and len(metric.inputs) > limit:
            raise InputError(
                f"The variant 'weights' would store {len(metric.inputs):,} numbers for each row, "
                f"and the limit is {limit:,}. Keep fewer columns, or use another variant."
            )
        return metric.as_variant(self.settings.variant)

    def _cross_validate(
        self, metric: Metric, n_jobs: int | None, on_fit_done: Callable[[], None]
    ) -> tuple[Score | None, HeldOutMap | None]:
        """Return the held-out score, and a map of the held-out rows on the plane of ``metric``."""
        folds = self.supervision.folds
        if not folds:
            return None, None
        plane = self._principal_plane(metric)
        tasks = [partial(self._run_fold, fold, plane) for fold in folds]
        learned, euclidean, positions = zip(*in_parallel(tasks, n_jobs, on_fit_done), strict=True)
        score = self.supervision.score(np.vstack(learned), np.vstack(euclidean))
        held_out_rows = np.concatenate([held_out for _, held_out in folds])
        return score, HeldOutMap(held_out_rows, np.vstack(positions))

    def _principal_plane(self, metric: Metric) -> Array:
        """Project all the rows on the first two principal components of their learned space."""
        points = metric.transform(self.supervision.inputs, dtype=np.float32)
        sample = points[sample_rows(len(points), self.settings.alignment_rows)]
        _, _, components = randomized_svd(sample - sample.mean(axis=0), 2, random_state=0)
        return np.asarray(points @ components.T)

    def _run_fold(self, fold: Split, plane: Array, pool: ThreadPool) -> tuple[Array, Array, Array]:
        """Return a fold's results under its own and the Euclidean metric, and its map positions.

        The fold repeats the whole fit, tuning included, so nothing leaks from its held-out rows.
        """
        supervision = self.supervision
        train, held_out = fold
        try:
            points = self._fit_and_embed(np.sort(train), pool)
        except NothingToLearnError:
            # A fold of a tiny table can have nothing to learn from. All its distances are then 0.
            points = np.zeros((supervision.n_rows, 1), np.float32)
        anchors = train[sample_rows(len(train), self.settings.alignment_rows)]
        positions = _procrustes_align(points[held_out], points[anchors], plane[anchors])
        learned = supervision.evaluate_fold(points, fold, pool)
        euclidean = supervision.evaluate_fold(supervision.inputs, fold, pool)
        return learned, euclidean, positions

    def _fit_and_embed(self, train: Array, pool: ThreadPool) -> Array:
        """Return all the rows in the space of a metric that is learned from the ``train`` rows."""
        supervision = self.supervision
        has_vocabulary = any(map(_has_vocabulary, self.encoding.encoders))
        if has_vocabulary and isinstance(supervision, ComparisonSupervision):
            return self._fit_and_embed_with_own_vocabulary(supervision, train, pool)
        learned, _ = self._learn(supervision, train, pool)
        return self._as_variant(learned).transform(supervision.inputs, dtype=np.float32, pool=pool)

    def _fit_and_embed_with_own_vocabulary(
        self, supervision: ComparisonSupervision, train: Array, pool: ThreadPool
    ) -> Array:
        """Do as `_fit_and_embed` does, with the categories and words of the ``train`` rows alone.

        Comparisons often link records by their names, and a new record's name is unseen.
        """
        reused = tuple(
            encoder for encoder in self.encoding.encoders if not _has_vocabulary(encoder)
        )
        train_table = self.table.take(train)
        encoding = fit_encoding(
            train_table, self.schema, known=replace(self.encoding, encoders=reused)
        )
        inputs = encoding.transform(train_table, quiet=True)
        train_supervision = supervision.restricted_to(train, inputs, encoding.groups)
        learned, _ = self._learn(train_supervision, np.arange(len(train)), pool)
        metric, radii = with_spare_dimensions(self._as_variant(learned), encoding, train_table)
        return embed(self.table, encoding, metric, radii, pool, quiet=True)

    def _describe_columns(self, kept_encoding: Encoding, importances: Array) -> Columns:
        kept_columns = kept_encoding.sources
        ranked = kept_columns[np.argsort(-importances[kept_columns], kind="stable")]
        empty_path = dict.fromkeys(("score", "n_features", "chosen"), np.empty(0))
        empty_path["importances"] = np.empty((0, self.encoding.n_columns))
        return Columns(
            schema=self.schema,
            encoding=kept_encoding,
            importances=importances,
            errors=None,
            proxies=find_correlated_columns(self.table, self.encoding, ranked),
            directions=(),
            path=empty_path,
        )


def _storable_target(target: Target) -> Classes | Numbers:
    """Refuse a kind of target that a `TableMetric` cannot hold."""
    if not isinstance(target, Classes | Numbers):
        raise TypeError(f"FARMMetric learns from classes or numbers, not {type(target).__name__}.")
    return target


def _with_directions(columns: Columns, training_set: TrainingSet) -> Columns:
    """Add how the target differs by the values of each kept column."""
    schema = training_set.schema
    kept_columns = columns.encoding.sources
    directions = find_directions(
        training_set.example_table.select(kept_columns),
        kept_columns,
        [schema.kinds[column] for column in kept_columns],
        columns.importances[kept_columns],
        training_set.example_target,
        dict(schema.special),
    )
    return replace(columns, directions=directions)


def _has_vocabulary(encoder: Encoder) -> bool:
    """Tell whether an encoder knows only the categories or words of its training rows."""
    if isinstance(encoder, TextEncoder):
        return isinstance(encoder.reader, NgramEmbedder)
    return isinstance(encoder, CategoryEncoder)


def _procrustes_align(points: Array, anchors: Array, goals: Array) -> Array:
    """Rotate, scale and shift the points by the map that takes ``anchors`` near their ``goals``.

    Each fold has a space of its own, and this puts them all on one plane.
    """
    anchor_centre = anchors.mean(axis=0)
    goal_centre = goals.mean(axis=0)
    centred_anchors = anchors - anchor_centre
    centred_goals = goals - goal_centre
    left, _, right = np.linalg.svd(centred_anchors.T @ centred_goals, full_matrices=False)
    rotation = left @ right
    scale = np.linalg.norm(centred_goals) / (np.linalg.norm(centred_anchors @ rotation) or 1)
    return np.asarray((points - anchor_centre) @ rotation * scale + goal_centre)


def _warn_about(score: Score | None) -> None:
    if score is None:
        warn("There are too few comparisons to hold any out, so the metric has no score.")
    elif not score.beats_chance:
        warn(CHANCE_WARNING)
