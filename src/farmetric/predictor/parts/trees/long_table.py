"""Trees from every row of a long table, whose other parts learn from a sample of it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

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
from farmetric.predictor.fitting.rows.time_order import as_times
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
from farmetric.predictor.parts.trees.target_statistics import INNER_FOLDS, from_tally, tally
from farmetric.predictor.targets import Target

# Trees that stop within this share of their rounds have met noise, and try the heavy penalty. It
# took 8% off their loss where a class is rare, and would add as much where classes hardly overlap.
_LIGHT, _HEAVY, _SOON = 2.0, 100.0, 0.5


@dataclass(frozen=True, eq=False)
class BinnedRows:
    """A chunk of rows as the trees see it: numbers in bins, and categories by their levels.

    ``keys`` has a line for each way in which rows give each other away: by their position, their
    values, and their group or subject. The rows of one of the ``families`` share an inner fold.
    """

    numbers: Rows
    levels: Array
    target: Target
    keys: Array
    families: Array
    times: Array

    def take(self, rows: Array) -> "BinnedRows":
        return BinnedRows(
            self.numbers[rows],
            self.levels[rows],
            self.target.take(rows),
            self.keys[:, rows],
            self.families[rows],
            self.times[rows],
        )


@dataclass(frozen=True, eq=False)
class Binner:
    """Bins a batch. The ``encoding`` has no text or vectors, and the target no rows."""

    encoding: Encoding
    edges: list[Array] | None
    target: Target
    schema: Schema
    # The positions of the columns that name rows or subjects, and of one that holds the time.
    ids: list[int]
    time: int | None
    # Whether equal rows are equal by chance, and so are not of one family.
    recur: bool

    def __call__(self, batch: Batch) -> BinnedRows:
        table, (numbers, many) = as_table(batch.X), tree_columns(self.encoding)
        values = self.encoding.transform(table, quiet=True)
        keys = [_hashed(batch.positions), _of_rows(values), *self._ties(batch, table)]
        families = keys[2 if "groups" in batch.given else 0 if self.recur else 1]
        if self.edges is None:
            features, levels = values, np.empty((len(batch), 0), np.int32)
        else:
            features, levels = to_bins(values[:, numbers], self.edges), values[:, many]
            levels = (levels % (self.encoding.level_counts[many] + 1)).astype(np.int32)
        time = batch.given.get("time")
        time = time if self.time is None else self.schema.read(table).column(self.time)
        times = np.zeros(len(batch), np.int8) if time is None else _ordered(time)
        return BinnedRows(features, levels, self._target(batch), np.array(keys), families, times)

    def _ties(self, batch: Batch, table: Table) -> list[Array]:
        if "groups" in batch.given:
            return [_hashed(batch.given["groups"])]
        if "time" in batch.given or self.time is not None:
            return []
        is_named = isinstance(batch.X, pd.DataFrame) and batch.X.index.name is not None
        names = [batch.X.index] if is_named else []
        return [_hashed(each) for each in (*names, *map(table.column, self.ids))]

    def _target(self, batch: Batch) -> Target:
        return self.target.for_rows(np.ravel(batch.given["y"].to_numpy()), batch.weights)


@dataclass(frozen=True, eq=False)
class Excluded:
    """The rows that a fold's trees may not see: by their keys, and those after a time."""

    keys: Sequence[Array] = ()
    latest: Any = None

    def allowed(self, block: BinnedRows) -> BinnedRows:
        mask = block.target.weights > 0
        for own, excluded in zip(block.keys, self.keys, strict=False):
            mask &= ~pd.Index(own).isin(excluded)
        if self.latest is not None:
            mask &= block.times <= self.latest
        return block if mask.all() else block.take(np.flatnonzero(mask))


@dataclass(frozen=True, eq=False)
class LongTrees:
    """Learns `Trees` as that class does, from the ``blocks``. The examples are the ``sample``."""

    blocks: Partitions[BinnedRows]
    sample: BinnedRows
    binner: Binner
    examples: Examples
    n_rows: int
    runs_forward: bool

    def learn(self, folds: Sequence[Fold]) -> tuple[list[Trees], Trees]:
        """Each fold's trees, and those from every row. The first fold chooses the penalty."""
        most, penalty = self.examples.effort.boosting_rounds, _LIGHT
        first, losses = self._grown(most, penalty, folds[0])
        if refit_rounds([first]) < _SOON * most:
            other, other_losses = self._grown(most, _HEAVY, folds[0])
            # Its gain is often too small for the held-out rows to show, unlike its harm.
            rises = other_losses - losses
            if rises.sum() <= 2 * rises.std() * len(rises) ** 0.5:
                first, penalty = other, _HEAVY
        grown = [first, *(self._grown(most, penalty, fold)[0] for fold in folds[1:])]
        return grown, self.refit(grown, penalty)

    def refit(self, folds: Sequence[Trees], penalty: float = _LIGHT) -> Trees:
        return self._grown(refit_rounds(folds), penalty)[0]

    def _excluded(self, fold: Fold) -> Excluded:
        """The rows that are tied to a held-out row, and to no training row."""
        keys = [np.setdiff1d(each[fold.held_out], each[fold.train]) for each in self.sample.keys]
        return Excluded(keys, self.sample.times[fold.train].max() if self.runs_forward else None)

    def _grown(self, rounds: int, penalty: float, fold: Fold | None = None) -> tuple[Trees, Array]:
        """With their weighted loss on each of the fold's held-out rows."""
        excluded = Excluded() if fold is None else self._excluded(fold)
        examples, (numbers, many) = self.examples, tree_columns(self.examples.value_encoding)
        counts, target = examples.value_encoding.level_counts[many], examples.target
        sizes, tallies = np.zeros(3), [np.zeros(1)] * len(many)
        for size, found in self.blocks.map_chunks(partial(_tallies, excluded, counts)):
            sizes, tallies = sizes + size, list(map(np.add, tallies, found))
        if sizes[0] != self.n_rows:
            raise InputError(ROWS_CHANGED_MESSAGE)
        n_rows, scale = int(sizes[1]), sizes[1] / sizes[2]
        for each in tallies:
            each[..., :-1] *= scale
        fits = list(map(from_tally, many, tallies))
        edges, by_fold, for_new = list(self.binner.edges or ()), [], []
        for levels, (statistics, table) in zip(self.sample.levels.T, fits, strict=True):
            table = table.astype(np.float32)
            edges += (own := [find_bin_edges(x) for x in table[_inner(self.sample), levels].T])
            by_fold.append(to_bins(table, own))
            for_new.append(to_bins(statistics.table[None].astype(np.float32), own))
        held_out = None
        if fold is not None:
            block = self.sample.take(fold.held_out)
            held_out = _features(block, for_new), block.target.outputs, fold.weights
        link, sample = target.link_of(target.n_outputs), _features(self.sample, by_fold)
        job = BoostingJob(
            link, target.n_outputs, n_rows, rounds, penalty, examples.seed, sample, held_out
        )
        arrays = self.blocks.boost(partial(_examples, excluded, by_fold, scale), job)
        losses = np.empty(0)
        if held_out is not None:
            scores = Forest(sample.shape[1], target.n_outputs, **arrays).predict(
                held_out[0], SERIAL
            )
            losses = LINKS[link].deviance(scores, held_out[1])[0] * held_out[2]
        arrays = arrays if self.binner.edges is None else unbin_thresholds(arrays, edges)
        forest = Forest(sample.shape[1], target.n_outputs, **arrays)
        return Trees(numbers, tuple(statistics for statistics, _ in fits), forest, link), losses


@dataclass(frozen=True, eq=False, kw_only=True)
class LongTreesLearner(TreesLearner):
    """It grows the trees on every row of a long table, of which the examples are a sample.

    Only the trees see all of such a table, so they are worth their time on more classes.
    """

    training_set: TrainingSet
    advance: Callable[..., None]
    max_outputs: int = 32

    def tasks(self, context: LearningContext) -> Mapping[Hashable, Task]:
        """Return none, since each pass over the table takes all the threads or workers."""
        return {}

    def combine(
        self, context: LearningContext, results: Mapping[Hashable, Any], pool: ThreadPool
    ) -> PartFit:
        fold_parts, final = _from_every_row(self, context.examples)
        # A distribution shift is calibrated on the sample alone.
        on_sample = TreesLearner(self.max_forests)
        return IndependentFit(on_sample, context.examples, fold_parts, final)


def _from_every_row(settings: LongTreesLearner, examples: Examples) -> tuple[list[Trees], Trees]:
    """Return each fold's trees, and the finished model's. The table is encoded once for all."""
    training_set = settings.training_set
    whole, levels = training_set.whole, examples.value_encoding
    assert whole is not None
    values, edges = examples.rows.values, None
    if not sparse.issparse(values):
        edges = [find_bin_edges(values[:, i]) for i in tree_columns(levels)[0]]
    encoding = levels.keep(np.unique(levels.groups[levels.is_tabular_input]))
    schema, target = training_set.schema, training_set.target.take(np.arange(0))
    ids = [i for i, kind in enumerate(schema.kinds) if kind == "id"]
    time = None if whole.time is None else schema.names.index(whole.time)
    n_distinct = len(np.unique(_of_rows(values[:, np.flatnonzero(levels.is_tabular_input)])))
    recur = n_distinct < len(np.unique(examples.groups))
    binner = Binner(encoding, edges, target, schema, ids, time, recur)
    settings.advance(f"growing trees on {whole.n_rows:,} rows", 0)
    with whole.partitions.persist(binner) as blocks:
        sample, runs_forward = (
            binner(whole.batch.take(training_set.rows)),
            training_set.dependence.times is not None,
        )
        learner = LongTrees(blocks, sample, binner, examples, whole.n_rows, runs_forward)
        if not training_set.has_given_folds:
            return learner.learn(training_set.folds)
        # Only the caller knows which other rows the held-out ones of their own folds must not meet.
        folds = [settings.fit(examples, fold) for fold in training_set.folds]
        return folds, learner.refit(folds)


def _tallies(excluded: Excluded, counts: Array, block: BinnedRows) -> tuple[Array, list[Array]]:
    """Its rows, those that are allowed and their weight; and a tally for each category."""
    own = excluded.allowed(block)
    sizes = np.array([len(block.levels), len(own.levels), own.target.weights.sum()])
    pairs = zip(own.levels.T, counts, strict=True)
    return sizes, [tally(levels, count, own.target, _inner(own)) for levels, count in pairs]


def _examples(
    excluded: Excluded, tables: list[Array], scale: float, block: BinnedRows
) -> BinnedChunk:
    own = excluded.allowed(block)
    labels, weights = as_labels(own.target.outputs), scale * own.target.weights
    return _features(own, tables), labels.astype(np.float32), weights.astype(np.float32)


def _features(block: BinnedRows, tables: list[Array]) -> Rows:
    """Each category has a table of bins by inner fold and level, or one for all the folds."""
    pairs, inner = zip(tables, block.levels.T, strict=True), _inner(block)
    statistics = [table[inner % len(table), levels] for table, levels in pairs]
    return np.hstack([block.numbers, *statistics]) if statistics else block.numbers


def _inner(block: BinnedRows) -> Array:
    return (block.families % INNER_FOLDS).astype(np.intp)


def _hashed(cells: Any) -> Array:
    """One partition can hold as floats what another holds as whole numbers."""
    values = np.ravel(np.asarray(cells))
    return np.asarray(
        pd.util.hash_array(values.astype(float) if values.dtype.kind in "biuf" else values)
    )


def _of_rows(values: Rows) -> Array:
    """A hash of each row, in whole numbers so that no order of a sum changes it."""
    factors = _hashed(np.arange(1, values.shape[1] + 1)) | np.uint64(1)
    if sparse.issparse(values):
        bits = values.data.view(np.uint32).astype(np.uint64)
        words = sparse.csr_array((bits, values.indices, values.indptr), values.shape)
    else:
        words = np.ascontiguousarray(values).view(np.uint32)
    return np.asarray(pd.util.hash_array(words @ factors))


def _ordered(time: Any) -> Array:
    cells = as_times(time)
    if cells.dtype.kind in "mM":
        return np.asarray(cells.dt.as_unit("us").astype("int64"))
    return np.asarray(cells)
