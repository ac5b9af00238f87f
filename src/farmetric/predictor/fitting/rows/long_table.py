"""Bring a sample of a partitioned table here, with what only all of its rows can tell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.memory import require_memory_for_rows
from farmetric._core.wording import quote
from farmetric.data.tables import Schema, Table, as_table
from farmetric.data.tables.categories import check_category_count, count_levels
from farmetric.data.tables.cells import declared_order, distinct_cells, native_kind
from farmetric.data.tables.identifiers import ROW_COUNTER_REASON, find_row_counters
from farmetric.data.tables.inference import id_verdict
from farmetric.data.tables.partitions import Batch, LocalPartitions, Partitions
from farmetric.data.tables.table import is_plain_number
from farmetric.data.tables.vectors import holds_vectors
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.groups import GivenRowInfo
from farmetric.predictor.fitting.rows.sampling import (
    Sampler,
    allot,
    priorities,
    reweighted,
    with_totals,
)
from farmetric.predictor.targets import MOST_CLASSES, Target
from farmetric.predictor.targets.classes.labels import refuse_collections

# So many of a number's least and greatest targets are drawn, so that a far one is judged beside
# those that come next. Beside a sample's, the end of any long tail would look like a slip.
_TAIL_ROWS = 1000
_MISSING = re.compile(r"; [\d,]+ missing")
# The rows that show a column to count, and the summaries that are held before they are merged.
_HEAD_ROWS, _HELD = 1000, 16


@dataclass(frozen=True, eq=False)
class TableSummary:
    """One look at every row. ``classes`` has the rows that count, and their weight, by label."""

    n_rows: int
    n_bytes: int
    classes: pd.DataFrame
    tails: Array
    # The rows that show each column's extremes and gaps, and one of each class.
    extreme_rows: Batch
    # The names of the columns that count the rows, which a sample's gaps would hide.
    counters: list[str]

    @classmethod
    def merged(cls, summaries: Sequence["TableSummary"], by_class: bool) -> "TableSummary":
        classes = pd.concat([each.classes for each in summaries]).groupby(level=0, sort=False).sum()
        return cls(
            sum(each.n_rows for each in summaries),
            sum(each.n_bytes for each in summaries),
            _checked(classes),
            _ends(np.concatenate([each.tails for each in summaries])),
            _extreme_rows(Batch.concatenate([each.extreme_rows for each in summaries]), by_class),
            max(summaries, key=lambda each: min(each.n_rows, _HEAD_ROWS)).counters,
        )


@dataclass(frozen=True, eq=False)
class LongSample:
    """The ``batch`` holds all the rows that a fit learns from or stores, and some more.

    Its weights give each class the total that it has in the whole table.
    """

    batch: Batch
    sampler: Sampler
    partitions: Partitions[Batch]
    n_rows: int
    seed: int
    counters: Sequence[str] = ()
    # The name of the column that holds the time, if that was not given apart.
    time: str | None = None

    @property
    def is_whole(self) -> bool:
        return len(self.batch) == self.n_rows

    def sample(self, count: int) -> tuple[Batch, Array]:
        """Up to so many of its rows, with weights that make them stand for all."""
        rows = self.sampler.sample(weights := self.batch.weights, count)
        return self.batch.take(rows), reweighted(weights, self.sampler.classes, rows)[rows]

    def recount(self, table: Table, schema: Schema) -> tuple[Schema, dict[int, Counter[str]]]:
        """The schema with notes that are true of all rows, and the rows of each category."""
        positions = [i for i, kind in enumerate(schema.kinds) if kind == "category"]
        counts = {i: Counter[str]() for i in positions if not declared_order(table.column(i))}
        missing = np.zeros(len(schema.names), np.intp)
        is_needed = counts or any(map(_MISSING.search, schema.notes))
        for gaps, found in (
            self.partitions.map_chunks(partial(_count, schema, list(counts))) if is_needed else ()
        ):
            missing += gaps
            for position, own in zip(counts, found, strict=True):
                counts[position].update(own)
                check_category_count(schema.names[position], len(counts[position]) - 1)
        notes = list(schema.notes)
        for i, name in enumerate(schema.names):
            if name in self.counters and schema.kinds[i] == "id":
                notes[i] = id_verdict(ROW_COUNTER_REASON)[1]
            if i in counts:
                missing[i] = counts[i][""]
                notes[i] = re.sub(r"^[\d,]+(?= categories)", f"{len(counts[i]) - 1:,}", notes[i])
            notes[i] = _MISSING.sub(f"; {missing[i]:,} missing", notes[i])
        return replace(schema, notes=tuple(notes)), counts


def long_sample_in_memory(
    X: Any, table: Table, target: Target, given: GivenRowInfo, seed: int, pool: ThreadPool
) -> LongSample:
    """A long table that is in memory, all of which counts as drawn."""
    positions = np.arange(table.n_rows)
    known = {"y": target.shown(positions), "sample_weight": target.weights}
    known |= {
        name: x for name, x in (("groups", given.groups), ("time", given.times)) if x is not None
    }
    batch = Batch(
        X if isinstance(X, pd.DataFrame) else table,
        positions,
        {name: pd.Series(each) for name, each in known.items()},
    )
    return LongSample(
        batch, Sampler.of(target, seed), LocalPartitions(batch.chunks, pool), len(batch), seed
    )


def draw_long_sample(
    partitions: Partitions[Batch], by_class: bool, seed: int, n_learned: int, n_stored: int | None
) -> LongSample:
    """Enough rows to learn from, and to store so many, or all."""
    summaries: list[TableSummary] = []
    for found in partitions.map_chunks(partial(_summarise, by_class)):
        summaries.append(found)
        summaries = (
            [TableSummary.merged(summaries, by_class)] if len(summaries) == _HELD else summaries
        )
    if not summaries:
        raise InputError("X has no rows.")
    summary = TableSummary.merged(summaries, by_class)
    n_rows, labels, sizes = (
        summary.n_rows,
        summary.classes.index,
        summary.classes["rows"].to_numpy(),
    )
    require_memory_for_rows(min(n_rows, n_stored or n_rows), summary.n_bytes / n_rows)
    if n_stored is None or max(n_learned, n_stored) >= n_rows:
        batch = Batch.concatenate(list(partitions.map_chunks(_same)))
    else:
        wanted = np.maximum(allot(sizes, n_learned), allot(sizes, n_stored))
        # Five standard deviations more, so that chance leaves no class short.
        rates = pd.Series((wanted + 5 * np.sqrt(wanted) + 10) / np.maximum(sizes, 1), labels)
        tail = len(summary.tails) // 2
        usual = None if by_class else summary.tails[[tail - 1, -tail]]
        pick = partial(_pick, rates, usual, seed, summary.extreme_rows.positions)
        batch = _named(Batch.concatenate(list(partitions.map_chunks(pick))))
    classes = labels.get_indexer(_labels(batch, by_class))
    if len(batch) < n_rows:
        totals = summary.classes["weight"].to_numpy()
        weights = pd.Series(with_totals(batch.weights, classes, totals))
        batch = replace(batch, given=batch.given | {"sample_weight": weights})
    sampler = Sampler(priorities(batch.positions, seed), classes, sizes)
    counters = summary.counters if len(batch) < n_rows else []
    return LongSample(batch, sampler, partitions, n_rows, seed, counters)


def _summarise(by_class: bool, batch: Batch) -> TableSummary:
    _check_given(batch, by_class)
    table, weights = as_table(batch.X), batch.weights
    rows = pd.DataFrame({"rows": weights > 0, "weight": weights})
    classes = _checked(rows.groupby(_labels(batch, by_class), sort=False).sum())
    tails = np.empty(0) if by_class else _ends(_numbers(batch)[weights > 0])
    head = table.take(slice(min(table.n_rows, _HEAD_ROWS)))
    return TableSummary(
        len(batch),
        _size(table),
        classes,
        tails,
        _extreme_rows(batch, by_class),
        find_row_counters(head),
    )


def _check_given(batch: Batch, by_class: bool) -> None:
    """Here, since a sample would seldom hold the one bad row."""
    for name, cells in batch.given.items():
        if name == "carry":
            continue
        if cells.ndim > 1 and cells.shape[1] > 1:
            raise InputError(f"{name} has {cells.shape[1]} columns; give it one value a row.")
        cells, wanted = cells.iloc[:, 0] if cells.ndim > 1 else cells, "a value"
        if name == "y":
            refuse_collections(cells)
        is_bad = cells.isna().to_numpy()
        if name == "sample_weight" or (name == "y" and not by_class):
            numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
            is_bad = ~np.isfinite(numbers) | ((numbers < 0) & (name != "y"))
            wanted = "a finite number" if name == "y" else "a finite number from 0 up"
        if is_bad.any():
            cell = cells.iloc[at := int(is_bad.argmax())]
            raise InputError(
                f"{name} {'is missing' if pd.isna(cell) else f'is {quote(cell)}'} in row "
                f"{batch.positions[at]:,}, and needs {wanted} in every row. Leave out such rows."
            )


def _checked(classes: pd.DataFrame) -> pd.DataFrame:
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"The target has over {MOST_CLASSES:,} classes, which is the limit. Merge rare ones. "
            "For a number, use --task regression (in Python, FARMRegressor)."
        )
    return classes


def _labels(batch: Batch, by_class: bool) -> Array:
    return np.ravel(batch.given["y"].to_numpy()) if by_class else np.zeros(len(batch), int)


def _numbers(batch: Batch) -> Array:
    return np.asarray(pd.to_numeric(_labels(batch, True)), np.float64)


def _ends(values: Array) -> Array:
    values = np.sort(values)
    return np.delete(values, slice(_TAIL_ROWS, -_TAIL_ROWS))


def _extreme_rows(batch: Batch, by_class: bool) -> Batch:
    """Among these, a column is empty, constant or infinite only if it is among all the rows."""
    table, found = as_table(batch.X), [pd.Series(_labels(batch, by_class)).drop_duplicates().index]
    dtypes = table.values.dtypes if table.is_frame else [table.values.dtype] * len(table.names)
    is_plain = np.array([is_plain_number(each) for each in dtypes])
    if is_plain.any() and not table.is_sparse:
        numbers = np.asarray(table.select(is_plain).values, float)
        is_missing = np.isnan(numbers)
        found += [is_missing.argmax(axis=0), is_missing.argmin(axis=0)]
        found += [(numbers == end.reduce(numbers)).argmax(axis=0) for end in (np.fmin, np.fmax)]
    for position in np.flatnonzero(~is_plain).tolist():
        column = table.column(position)
        is_missing = column.isna()
        found.append([is_missing.argmax(), is_missing.argmin()])
        if native_kind(column.dtype) and not is_missing.all():
            found.append([column.argmin(), column.argmax()])
        elif not holds_vectors(column):
            found.append([(distinct_cells(column)[0] == 1).argmax()])
    return batch.take(np.unique(np.concatenate(found).astype(np.intp)))


def _size(table: Table) -> int:
    if table.is_frame:
        return int(table.values.memory_usage(deep=True).sum())
    return int(2 * table.values.data.nbytes if table.is_sparse else table.values.nbytes)


def _same(batch: Batch) -> Batch:
    return batch


def _pick(
    rates: pd.Series, usual: Array | None, seed: int, extreme_rows: Array, batch: Batch
) -> Batch:
    places = rates.index.get_indexer(_labels(batch, usual is None))
    is_drawn = priorities(batch.positions, seed) < rates.to_numpy()[places]
    if usual is not None:
        is_drawn |= (_numbers(batch) < usual[0]) | (_numbers(batch) > usual[1])
    is_drawn &= batch.weights > 0
    return batch.take(np.flatnonzero(is_drawn | np.isin(batch.positions, extreme_rows)))


def _named(batch: Batch) -> Batch:
    """Rows go by their positions where each partition counts its own from 0."""
    X = batch.X
    if isinstance(X, pd.DataFrame) and X.index.name is None and X.index.has_duplicates:
        return replace(batch, X=X.set_axis(batch.positions))
    return batch


def _count(schema: Schema, positions: list[int], batch: Batch) -> tuple[Array, list[Counter[str]]]:
    """Each column's missing cells, and the rows of each category at these positions."""
    table = schema.read(as_table(batch.X))
    missing = 0 if sparse.issparse(table.values) else pd.isna(table.values).sum(axis=0)
    return np.asarray(missing, np.intp), [count_levels(table.column(i)) for i in positions]
