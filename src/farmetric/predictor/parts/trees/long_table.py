"""Grow the trees on every row of a long table, whose other parts learn from a sample of it.

A `Binner` encodes each chunk of the table once, as `BinnedRows`. Each forest then makes two passes
over those chunks: one sums the categories' target statistics, and one feeds the boosting.

The folds are defined on the sample. So a fold's trees learn from the whole table, except for the
rows that would leak a held-out row's target, which an `Exclusion` recognises by their hashes.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import InputError
from farmetric.data.tables import Encoding, Schema, Table, as_table
from farmetric.data.tables.partitions import ROWS_CHANGED_MESSAGE, Batch, Partitions
from farmetric.numerics.links import LINKS
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.numerics.trees.boosting import as_labels
from farmetric.numerics.trees.forest import Forest
from farmetric.numerics.trees.long_boosting import (
    BinnedChunk,
    BoostingJob,
    find_bin_edges,
    to_bins,
    unbin_thresholds,
)
from farmetric.predictor.fitting.rows.time_order import as_sortable_times
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.parts.learner import (
    Examples,
    Fold,
    IndependentFit,
    LearningContext,
    PartFit,
    Task,
)
from farmetric.predictor.parts.trees.learner import TreesLearner, refit_rounds
from farmetric.predictor.parts.trees.part import Trees, tree_columns
from farmetric.predictor.parts.trees.target_statistics import (
    INNER_FOLDS,
    TargetStatistics,
    level_totals,
    statistics_from_totals,
)
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class BinnedRows:
    """These rows are in the compact form that the trees learn from.

    Attributes
    ----------
    numbers : ndarray or csr_array of shape (n_rows, n_numeric)
        The bin of each numeric value. A sparse table keeps the values themselves.
    levels : ndarray of shape (n_rows, n_categorical)
        The level of each category that is target-encoded.
    target : Target
    leakage_keys : ndarray of shape (n_keys, n_rows)
        Hashes of each row's position, of its values, and of any group or subject. Rows that share
        a key can leak each other's target.
    groups : ndarray of shape (n_rows,)
        The one of those keys that assigns the inner folds of the target encoding.
    times : ndarray of shape (n_rows,)
        Numbers that sort the rows in time, or zeros if the table has no time.
    """

    numbers: Rows
    levels: Array
    target: Target
    leakage_keys: Array
    groups: Array
    times: Array

    def __len__(self) -> int:
        return len(self.levels)

    def take(self, rows: Array) -> "BinnedRows":
        """Return the rows at these positions."""
        return BinnedRows(
            self.numbers[rows],
            self.levels[rows],
            self.target.take(rows),
            self.leakage_keys[:, rows],
            self.groups[rows],
            self.times[rows],
        )

    def inner_folds(self) -> Array:
        """Return each row's inner fold for the target encoding."""
        return (self.groups % INNER_FOLDS).astype(np.intp)

    def features(self, tables: list[Array]) -> Rows:
        """Return the binned numbers beside the binned target statistics of each category.

        Each category has a table of bins, of shape (n_folds, n_levels + 1, n_statistics). It has
        either all the inner folds, or one fold that serves every row.
        """
        if not tables:
            return self.numbers
        inner_folds = self.inner_folds()
        statistics = [
            table[inner_folds % len(table), levels]
            for table, levels in zip(tables, self.levels.T, strict=True)
        ]
        return np.hstack([self.numbers, *statistics])


@dataclass(frozen=True, eq=False)
class Binner:
    """A binner turns a batch of raw rows into `BinnedRows`. It is small enough to send to workers.

    Attributes
    ----------
    encoding : Encoding
        The encoding of the values, without text and vectors.
    edges : list of ndarray or None
        The bin edges of each numeric value, or None for a sparse table.
    target : Target
        A target without rows, which converts each batch's ``y``.
    schema : Schema
    id_columns : list of int
        The positions of the columns that identify rows or subjects.
    time_column : int or None
        The position of the column that holds the time.
    duplicates_are_independent : bool
        Whether equal rows are equal by chance, and so need not share an inner fold.
    """

    encoding: Encoding
    edges: list[Array] | None
    target: Target
    schema: Schema
    id_columns: list[int]
    time_column: int | None
    duplicates_are_independent: bool

    @classmethod
    def of(cls, training_set: TrainingSet, examples: Examples) -> "Binner":
        """Fit the bins to the examples, which are a sample of the training set's long table."""
        assert training_set.long_sample is not None
        encoding = examples.value_encoding
        values = examples.rows.values
        schema = training_set.schema
        edges = None
        if not sparse.issparse(values):
            numeric, _ = tree_columns(encoding)
            edges = [find_bin_edges(values[:, position]) for position in numeric]
        time_name = training_set.long_sample.time_column
        tabular_values = values[:, np.flatnonzero(encoding.is_tabular_input)]
        n_distinct_rows = len(np.unique(_hash_rows(tabular_values)))
        return cls(
            encoding=encoding.keep(np.unique(encoding.groups[encoding.is_tabular_input])),
            edges=edges,
            target=training_set.target.take(np.arange(0)),
            schema=schema,
            id_columns=[i for i, kind in enumerate(schema.kinds) if kind == "id"],
            time_column=None if time_name is None else schema.names.index(time_name),
            duplicates_are_independent=n_distinct_rows < len(np.unique(examples.groups)),
        )

    def __call__(self, batch: Batch) -> BinnedRows:
        table = as_table(batch.X)
        values = self.encoding.transform(table, quiet=True)
        position_keys = _hash_cells(batch.positions)
        value_keys = _hash_rows(values)
        subject_keys = self._subject_keys(batch, table)
        if "groups" in batch.given:
            groups = subject_keys[0]
        elif self.duplicates_are_independent:
            groups = position_keys
        else:
            groups = value_keys
        leakage_keys = np.array([position_keys, value_keys, *subject_keys])
        numbers, levels = self._numbers_and_levels(values)
        times = self._times(batch, table)
        target = self.target.for_rows(np.ravel(batch.given["y"].to_numpy()), batch.weights)
        return BinnedRows(numbers, levels, target, leakage_keys, groups, times)

    def _numbers_and_levels(self, values: Rows) -> tuple[Rows, Array]:
        if self.edges is None:
            return values, np.empty((values.shape[0], 0), np.int32)
        numeric, categorical = tree_columns(self.encoding)
        # The modulus turns an unseen level's -1 into the last index.
        levels = values[:, categorical] % (self.encoding.level_counts[categorical] + 1)
        return to_bins(values[:, numeric], self.edges), levels.astype(np.int32)

    def _subject_keys(self, batch: Batch, table: Table) -> list[Array]:
        """Hash the given groups or else, unless the rows have times, each id that they have."""
        if "groups" in batch.given:
            return [_hash_cells(batch.given["groups"])]
        if "time" in batch.given or self.time_column is not None:
            return []
        ids = [table.column(position) for position in self.id_columns]
        if isinstance(batch.X, pd.DataFrame) and batch.X.index.name is not None:
            ids.insert(0, batch.X.index)
        return [_hash_cells(cells) for cells in ids]

    def _times(self, batch: Batch, table: Table) -> Array:
        cells = batch.given.get("time")
        if self.time_column is not None:
            cells = self.schema.read(table).column(self.time_column)
        if cells is None:
            return np.zeros(len(batch), np.int8)
        times = as_sortable_times(cells)
        if times.dtype.kind in "mM":
            return np.asarray(times.dt.as_unit("us").astype("int64"))
        return np.asarray(times)


@dataclass(frozen=True, eq=False)
class Exclusion:
    """An exclusion names the rows that a fold's trees may not learn from.

    Attributes
    ----------
    leakage_keys : sequence of ndarray
        The excluded hashes of each kind in `BinnedRows.leakage_keys`.
    latest_time : scalar or None
        Rows after this time are excluded too.
    """

    leakage_keys: Sequence[Array] = ()
    latest_time: Any = None

    def apply(self, chunk: BinnedRows) -> BinnedRows:
        """Return the chunk without the excluded rows, and without those of weight 0."""
        is_allowed = chunk.target.weights > 0
        for keys, excluded in zip(chunk.leakage_keys, self.leakage_keys, strict=False):
            is_allowed &= ~pd.Index(keys).isin(excluded)
        if self.latest_time is not None:
            is_allowed &= chunk.times <= self.latest_time
        return chunk if is_allowed.all() else chunk.take(np.flatnonzero(is_allowed))


class _Totals(NamedTuple):
    """A first pass counts the allowed rows, and sums each category's `level_totals` over them."""

    n_rows: int
    # This factor gives the rows' weights a mean of 1. The totals already include it.
    weight_scale: float
    by_category: list[Array]


class _BinnedStatistics(NamedTuple):
    """These are each category's target encoding, and its tables for `BinnedRows.features`."""

    encodings: list[TargetStatistics]
    training_tables: list[Array]
    held_out_tables: list[Array]
    # This list has the bin edges of each statistic of each category.
    edges: list[Array]


@dataclass(frozen=True, eq=False)
class LongTableBooster:
    """The booster grows `Trees` in passes over the chunks of a long table.

    Attributes
    ----------
    chunks : Partitions of BinnedRows
        The whole table.
    sample : BinnedRows
        The rows of the ``examples``, by whose positions the folds are defined.
    binner : Binner
    examples : Examples
    n_rows : int
        The number of rows that every pass must find.
    runs_forward : bool
        Whether each fold's held-out rows come after its training rows in time.
    light_penalty, heavy_penalty : float
        The L2 penalties on the leaves. The heavy one takes 8% off the loss where a class is
        rare, and would add as much where the classes hardly overlap.
    early_stop_share : float
        Trees that stop within this share of their rounds have met noise, and try the heavy penalty.
    """

    chunks: Partitions[BinnedRows]
    sample: BinnedRows
    binner: Binner
    examples: Examples
    n_rows: int
    runs_forward: bool
    light_penalty: float = 2.0
    heavy_penalty: float = 100.0
    early_stop_share: float = 0.5

    def learn(self, folds: Sequence[Fold]) -> tuple[list[Trees], Trees]:
        """Return each fold's trees, and those from all rows. The first fold chooses the penalty."""
        max_rounds = self.examples.effort.boosting_rounds
        first_trees, penalty = self._choose_penalty(max_rounds, folds[0])
        fold_parts = [first_trees]
        for fold in folds[1:]:
            trees, _ = self._grow(max_rounds, penalty, fold)
            fold_parts.append(trees)
        return fold_parts, self.refit(fold_parts, penalty)

    def refit(self, fold_parts: Sequence[Trees], penalty: float) -> Trees:
        """Grow trees on every row, for the number of rounds that the folds suggest."""
        trees, _ = self._grow(refit_rounds(fold_parts), penalty)
        return trees

    def _choose_penalty(self, max_rounds: int, fold: Fold) -> tuple[Trees, float]:
        """Return the fold's trees under the better penalty, and that penalty."""
        light_trees, light_losses = self._grow(max_rounds, self.light_penalty, fold)
        if refit_rounds([light_trees]) < self.early_stop_share * max_rounds:
            heavy_trees, heavy_losses = self._grow(max_rounds, self.heavy_penalty, fold)
            # The heavy penalty's gain is often too small for the held-out rows to show, unlike its
            # harm. So it is chosen unless it is worse by two standard errors.
            increases = heavy_losses - light_losses
            if increases.sum() <= 2 * increases.std() * len(increases) ** 0.5:
                return heavy_trees, self.heavy_penalty
        return light_trees, self.light_penalty

    def _exclusion(self, fold: Fold) -> Exclusion:
        """Exclude the rows that share a key with a held-out row, and with no training row."""
        held_out_keys = [
            np.setdiff1d(keys[fold.held_out], keys[fold.train]) for keys in self.sample.leakage_keys
        ]
        latest_time = self.sample.times[fold.train].max() if self.runs_forward else None
        return Exclusion(held_out_keys, latest_time)

    def _grow(self, rounds: int, penalty: float, fold: Fold | None = None) -> tuple[Trees, Array]:
        """Return the trees, and their weighted loss on each held-out row of the fold, if any."""
        target = self.examples.target
        n_outputs = target.n_outputs
        link = target.link_of(n_outputs)
        numeric, categorical = tree_columns(self.examples.value_encoding)
        exclusion = Exclusion() if fold is None else self._exclusion(fold)
        totals = self._sum_totals(exclusion, categorical)
        statistics = self._bin_statistics(categorical, totals)

        held_out = None
        if fold is not None:
            rows = self.sample.take(fold.held_out)
            held_out = rows.features(statistics.held_out_tables), rows.target.outputs, fold.weights
        sample_features = self.sample.features(statistics.training_tables)
        n_features = sample_features.shape[1]
        seed = self.examples.seed
        job = BoostingJob(
            link, n_outputs, totals.n_rows, rounds, penalty, seed, sample_features, held_out
        )
        prepare = partial(
            _boosting_chunk, exclusion, statistics.training_tables, totals.weight_scale
        )
        arrays = self.chunks.boost(prepare, job)

        losses = np.empty(0)
        if held_out is not None:
            features, outputs, weights = held_out
            scores = Forest(n_features, n_outputs, **arrays).predict(features, SERIAL)
            deviances, _ = LINKS[link].deviance(scores, outputs)
            losses = deviances * weights
        if self.binner.edges is not None:
            arrays = unbin_thresholds(arrays, [*self.binner.edges, *statistics.edges])
        forest = Forest(n_features, n_outputs, **arrays)
        return Trees(numeric, tuple(statistics.encodings), forest, link), losses

    def _sum_totals(self, exclusion: Exclusion, categorical: list[int]) -> _Totals:
        """Make the first pass over the table, and check that it still has all its rows."""
        level_counts = self.examples.value_encoding.level_counts[categorical]
        sizes = np.zeros(3)
        by_category = [np.zeros(1)] * len(categorical)
        summarise = partial(_chunk_totals, exclusion, level_counts)
        for chunk_sizes, chunk_totals in self.chunks.map_chunks(summarise):
            sizes = sizes + chunk_sizes
            by_category = list(map(np.add, by_category, chunk_totals))
        n_read, n_allowed, allowed_weight = sizes
        if n_read != self.n_rows:
            raise InputError(ROWS_CHANGED_MESSAGE)
        weight_scale = n_allowed / allowed_weight
        for totals in by_category:
            # The last entry counts rows, and so is not weighted.
            totals[..., :-1] *= weight_scale
        return _Totals(int(n_allowed), weight_scale, by_category)

    def _bin_statistics(self, categorical: list[int], totals: _Totals) -> _BinnedStatistics:
        """Compute each category's target statistics, and bin them by their values in the sample."""
        binned = _BinnedStatistics([], [], [], [])
        inner_folds = self.sample.inner_folds()
        for number, position in enumerate(categorical):
            encoding, fold_tables = statistics_from_totals(position, totals.by_category[number])
            fold_tables = fold_tables.astype(np.float32)
            sample_statistics = fold_tables[inner_folds, self.sample.levels[:, number]]
            edges = [find_bin_edges(statistic) for statistic in sample_statistics.T]
            binned.encodings.append(encoding)
            binned.training_tables.append(to_bins(fold_tables, edges))
            binned.held_out_tables.append(to_bins(encoding.table[None].astype(np.float32), edges))
            binned.edges.extend(edges)
        return binned


@dataclass(frozen=True, eq=False, kw_only=True)
class LongTreesLearner(TreesLearner):
    """It grows the trees on every row of a long table, of which the examples are a sample.

    Attributes
    ----------
    training_set : TrainingSet
        It holds the whole table.
    advance : callable
        It reports the progress.
    max_outputs : int
        Only the trees see all of such a table, so they are worth their time on more classes.
    """

    training_set: TrainingSet
    advance: Callable[..., None]
    max_outputs: int = 32

    def tasks(self, context: LearningContext) -> Mapping[Hashable, Task]:
        """Return no tasks, since each pass over the table takes all the threads or workers."""
        return {}

    def combine(
        self, context: LearningContext, results: Mapping[Hashable, Any], pool: ThreadPool
    ) -> PartFit:
        fold_parts, final = self._grow_on_whole_table(context.examples)
        # A distribution shift is calibrated on the sample alone.
        on_sample = TreesLearner(self.max_forests)
        return IndependentFit(on_sample, context.examples, fold_parts, final)

    def _grow_on_whole_table(self, examples: Examples) -> tuple[list[Trees], Trees]:
        """Return each fold's trees, and the finished model's. The table is encoded only once."""
        training_set = self.training_set
        whole = training_set.long_sample
        assert whole is not None
        binner = Binner.of(training_set, examples)
        self.advance(f"growing trees on {whole.n_rows:,} rows", 0)
        with whole.partitions.persist(binner) as chunks:
            sample = binner(whole.batch.take(training_set.rows))
            runs_forward = training_set.dependence.times is not None
            booster = LongTableBooster(chunks, sample, binner, examples, whole.n_rows, runs_forward)
            if not training_set.has_given_folds:
                return booster.learn(training_set.folds)
            # Only the caller knows which rows outside the sample would leak into their own folds.
            # So those folds learn from the sample alone.
            fold_parts = [self.fit(examples, fold) for fold in training_set.folds]
            return fold_parts, booster.refit(fold_parts, booster.light_penalty)


def _chunk_totals(
    exclusion: Exclusion, level_counts: Array, chunk: BinnedRows
) -> tuple[Array, list[Array]]:
    """Return a chunk's sizes, and each category's `level_totals` over its allowed rows.

    The sizes are the number of all rows, the number of allowed rows, and the weight of those.
    """
    allowed = exclusion.apply(chunk)
    sizes = np.array([len(chunk), len(allowed), allowed.target.weights.sum()])
    totals = [
        level_totals(levels, n_levels, allowed.target, allowed.inner_folds())
        for levels, n_levels in zip(allowed.levels.T, level_counts, strict=True)
    ]
    return sizes, totals


def _boosting_chunk(
    exclusion: Exclusion, tables: list[Array], weight_scale: float, chunk: BinnedRows
) -> BinnedChunk:
    """Return the features, the labels and the weights of a chunk's allowed rows."""
    allowed = exclusion.apply(chunk)
    labels = as_labels(allowed.target.outputs)
    weights = weight_scale * allowed.target.weights
    return allowed.features(tables), labels.astype(np.float32), weights.astype(np.float32)


def _hash_cells(cells: Any) -> Array:
    """Hash each cell of a column."""
    values = np.ravel(np.asarray(cells))
    if values.dtype.kind in "biuf":
        # One partition can hold as floats what another holds as integers.
        values = values.astype(float)
    return np.asarray(pd.util.hash_array(values))


def _hash_rows(values: Rows) -> Array:
    """Hash each row of float32 values, in integer arithmetic so that no order of a sum matters."""
    odd_multipliers = _hash_cells(np.arange(1, values.shape[1] + 1)) | np.uint64(1)
    if sparse.issparse(values):
        bits = values.data.view(np.uint32).astype(np.uint64)
        words = sparse.csr_array((bits, values.indices, values.indptr), values.shape)
    else:
        words = np.ascontiguousarray(values).view(np.uint32)
    return np.asarray(pd.util.hash_array(words @ odd_multipliers))
