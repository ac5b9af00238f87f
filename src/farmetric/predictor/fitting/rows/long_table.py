"""Draw a sample of a partitioned table into memory, with the facts that only all its rows show.

The first pass over the partitions makes a `TableSummary`, and the second draws the rows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from farmetric._core.arrays import Array
from farmetric._core.memory import require_memory_for_rows
from farmetric.data.tables import Schema, Table, as_table
from farmetric.data.tables.categories import check_category_count, count_levels
from farmetric.data.tables.cells import declared_order
from farmetric.data.tables.column_note import category_count, missing_count
from farmetric.data.tables.identifiers import ROW_COUNTER_REASON
from farmetric.data.tables.partitions import Batch, LocalPartitions, Partitions
from farmetric.data.tables.verdicts import id_verdict
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.groups import GivenRowInfo
from farmetric.predictor.fitting.rows.sampling import (
    Sampler,
    allocate_sample,
    post_stratified_weights,
    row_priorities,
    scale_to_class_totals,
)
from farmetric.predictor.fitting.rows.table_summary import (
    TableSummary,
    class_labels,
    merge_summaries,
    numeric_targets,
)
from farmetric.predictor.targets import Target

# By a categorical column's position, the number of rows of each level. Missing cells are under "".
LevelCounts = dict[int, Counter[str]]


@dataclass(frozen=True, eq=False)
class LongSample:
    """This holds the rows of a long table that are in memory, and the access to all the others.

    Attributes
    ----------
    batch : Batch
        All the rows that a fit learns from or stores, and some more. Their weights give each class
        the total that it has in the whole table.
    sampler : Sampler
        It draws smaller samples from the batch.
    partitions : Partitions
        The whole table.
    n_rows : int
        The length of the whole table.
    seed : int
    counters : sequence of str
        The names of the columns that count the rows, which the gaps in a sample would hide.
    time_column : str or None
        The name of the column that holds the time, unless the time was given separately.
    """

    batch: Batch
    sampler: Sampler
    partitions: Partitions[Batch]
    n_rows: int
    seed: int
    counters: Sequence[str] = ()
    time_column: str | None = None

    @property
    def is_whole(self) -> bool:
        """Tell whether every row of the table was drawn."""
        return len(self.batch) == self.n_rows

    def sample(self, max_rows: int) -> tuple[Batch, Array]:
        """Return up to ``max_rows`` of the rows, and weights that make them represent the table."""
        weights = self.batch.weights
        rows = self.sampler.sample(weights, max_rows)
        weights = post_stratified_weights(weights, self.sampler.classes, rows)
        return self.batch.take(rows), weights[rows]

    def recount(self, table: Table, schema: Schema) -> tuple[Schema, LevelCounts]:
        """Count the levels and missing cells of the whole table, given the sample and its schema.

        Return the schema with notes that are true of all the rows, and the counts of the levels.
        """
        unordered = [
            position
            for position, kind in enumerate(schema.kinds)
            if kind == "category" and not declared_order(table.column(position))
        ]
        if unordered or any(note.has_remark_on("missing") for note in schema.notes):
            n_missing, level_counts = self._count_cells(schema, unordered)
        else:
            n_missing = np.zeros(len(schema.names), np.intp)
            level_counts = {}

        notes = []
        for position, note in enumerate(schema.notes):
            if schema.names[position] in self.counters and schema.kinds[position] == "id":
                note = id_verdict(ROW_COUNTER_REASON).note
            if position in level_counts:
                n_missing[position] = level_counts[position][""]
                note = replace(note, description=category_count(len(level_counts[position]) - 1))
            notes.append(note.with_remark_replaced(missing_count(n_missing[position])))
        return replace(schema, notes=tuple(notes)), level_counts

    def _count_cells(self, schema: Schema, positions: list[int]) -> tuple[Array, LevelCounts]:
        """Add up `_count_cells_in_batch` over the whole table."""
        n_missing = np.zeros(len(schema.names), np.intp)
        level_counts = {position: Counter[str]() for position in positions}
        count = partial(_count_cells_in_batch, schema, positions)
        for batch_missing, batch_levels in self.partitions.map_chunks(count):
            n_missing += batch_missing
            for position, levels in zip(positions, batch_levels, strict=True):
                level_counts[position].update(levels)
                check_category_count(schema.names[position], len(level_counts[position]) - 1)
        return n_missing, level_counts


def long_sample_in_memory(
    X: Any, table: Table, target: Target, given: GivenRowInfo, seed: int, pool: ThreadPool
) -> LongSample:
    """Wrap a long table that is already in memory, so that all its rows count as drawn."""
    positions = np.arange(table.n_rows)
    arguments = {
        "y": target.values_as_given(positions),
        "sample_weight": target.weights,
        "groups": given.groups,
        "time": given.times,
    }
    batch = Batch(
        X if isinstance(X, pd.DataFrame) else table,
        positions,
        {name: pd.Series(values) for name, values in arguments.items() if values is not None},
    )
    partitions = LocalPartitions(batch.chunks, pool)
    return LongSample(batch, Sampler.of(target, seed), partitions, len(batch), seed)


def draw_long_sample(
    partitions: Partitions[Batch], by_class: bool, seed: int, n_learned: int, n_stored: int | None
) -> LongSample:
    """Draw enough rows to learn from ``n_learned`` and to store ``n_stored``, or all if None.

    ``by_class`` says whether the target holds classes, by which the sample is then stratified.
    """
    summaries = partitions.map_chunks(partial(TableSummary.of, by_class=by_class))
    summary = merge_summaries(summaries, by_class)
    n_rows = summary.n_rows
    require_memory_for_rows(min(n_rows, n_stored or n_rows), summary.n_bytes / n_rows)

    class_sizes = summary.classes["rows"].to_numpy()
    if n_stored is None or max(n_learned, n_stored) >= n_rows:
        batch = Batch.concatenate(list(partitions.map_chunks(_identity)))
    else:
        wanted = np.maximum(
            allocate_sample(class_sizes, n_learned), allocate_sample(class_sizes, n_stored)
        )
        batch = _draw_rows(partitions, summary, wanted, by_class, seed)

    classes = summary.classes.index.get_indexer(class_labels(batch, by_class))
    counters = []
    if len(batch) < n_rows:
        class_totals = summary.classes["weight"].to_numpy()
        weights = pd.Series(scale_to_class_totals(batch.weights, classes, class_totals))
        batch = replace(batch, given=batch.given | {"sample_weight": weights})
        counters = summary.counters
    sampler = Sampler(row_priorities(batch.positions, seed), classes, class_sizes)
    return LongSample(batch, sampler, partitions, n_rows, seed, counters)


def _draw_rows(
    partitions: Partitions[Batch], summary: TableSummary, wanted: Array, by_class: bool, seed: int
) -> Batch:
    """Draw at least the ``wanted`` rows of each class, and the summary's tails and extreme rows."""
    # A margin of five standard deviations keeps chance from leaving a class short.
    expected = wanted + 5 * np.sqrt(wanted) + 10
    class_sizes = summary.classes["rows"].to_numpy()
    rates = pd.Series(expected / np.maximum(class_sizes, 1), summary.classes.index)
    tail_bounds = None
    if not by_class:
        tail_size = len(summary.tails) // 2
        tail_bounds = summary.tails[[tail_size - 1, -tail_size]]
    draw = partial(_draw_from_batch, rates, tail_bounds, seed, summary.extreme_rows.positions)
    return _with_unique_index(Batch.concatenate(list(partitions.map_chunks(draw))))


def _draw_from_batch(
    rates: pd.Series, tail_bounds: Array | None, seed: int, extreme_rows: Array, batch: Batch
) -> Batch:
    """Draw each class at its rate, with the ``extreme_rows`` and all targets beyond the bounds.

    ``tail_bounds`` is None for classes. It holds a lower and an upper bound for a numeric target.
    """
    classes = rates.index.get_indexer(class_labels(batch, by_class=tail_bounds is None))
    is_drawn = row_priorities(batch.positions, seed) < rates.to_numpy()[classes]
    if tail_bounds is not None:
        low, high = tail_bounds
        y = numeric_targets(batch)
        is_drawn |= (y < low) | (y > high)
    is_drawn &= batch.weights > 0
    return batch.take(np.flatnonzero(is_drawn | np.isin(batch.positions, extreme_rows)))


def _identity(batch: Batch) -> Batch:
    return batch


def _with_unique_index(batch: Batch) -> Batch:
    """Index the rows by their positions, if each partition numbered its own rows from 0."""
    X = batch.X
    if isinstance(X, pd.DataFrame) and X.index.name is None and X.index.has_duplicates:
        return replace(batch, X=X.set_axis(batch.positions))
    return batch


def _count_cells_in_batch(
    schema: Schema, positions: list[int], batch: Batch
) -> tuple[Array, list[Counter[str]]]:
    """Count the missing cells of every column, and the levels of those at these positions."""
    table = schema.read(as_table(batch.X))
    n_missing = 0 if sparse.issparse(table.values) else pd.isna(table.values).sum(axis=0)
    level_counts = [count_levels(table.column(position)) for position in positions]
    return np.asarray(n_missing, np.intp), level_counts
