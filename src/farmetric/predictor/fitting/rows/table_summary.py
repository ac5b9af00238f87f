"""Check and summarise a partitioned table, one batch at a time.

A summary holds what a sample would miss: the exact size of each class, the tails of a numeric
target, and the rare rows that decide a column's kind. Throughout, ``by_class`` says whether the
target holds classes. A numeric target counts as one class.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import ForPrograms, InputError, Option
from farmetric._core.wording import quote
from farmetric.data.tables import Table, as_table
from farmetric.data.tables.cells import distinct_cells, native_kind
from farmetric.data.tables.identifiers import find_row_counters
from farmetric.data.tables.partitions import Batch
from farmetric.data.tables.table import is_plain_number
from farmetric.data.tables.vectors import holds_vectors
from farmetric.predictor.targets import MAX_CLASSES
from farmetric.predictor.targets.classes.labels import refuse_collections


@dataclass(frozen=True, eq=False)
class TableSummary:
    """This summarises some rows of a table, and can be merged with the summaries of others.

    Attributes
    ----------
    n_rows, n_bytes : int
    classes : DataFrame
        By label, the number of "rows" of positive weight, and their total "weight".
    tails : ndarray
        The lowest and the highest values of a numeric target, sorted. It is empty for classes.
    extreme_rows : Batch
        The rows that show each column's extremes and missing values, and one row of each class.
    counters : list of str
        The names of the columns that count the rows, which the gaps in a sample would hide.
    head_rows : int
        This many first rows of a batch are searched for such columns.
    """

    head_rows: ClassVar[int] = 1000

    n_rows: int
    n_bytes: int
    classes: pd.DataFrame
    tails: Array
    extreme_rows: Batch
    counters: list[str]

    @classmethod
    def of(cls, batch: Batch, by_class: bool) -> "TableSummary":
        """Check the batch's targets and other arguments, and summarise it."""
        _check_arguments(batch, by_class)
        table = as_table(batch.X)
        weights = batch.weights
        row_totals = pd.DataFrame({"rows": weights > 0, "weight": weights})
        classes = row_totals.groupby(class_labels(batch, by_class), sort=False).sum()
        _check_class_count(len(classes))
        tails = np.empty(0) if by_class else _tails(numeric_targets(batch)[weights > 0])
        head = table.take(slice(min(table.n_rows, cls.head_rows)))
        return cls(
            n_rows=len(batch),
            n_bytes=_size_in_bytes(table),
            classes=classes,
            tails=tails,
            extreme_rows=_extreme_rows(batch, by_class),
            counters=find_row_counters(head),
        )

    @classmethod
    def merged(cls, summaries: Sequence["TableSummary"], by_class: bool) -> "TableSummary":
        """Merge one or more summaries into that of all their rows."""
        classes = pd.concat([summary.classes for summary in summaries])
        classes = classes.groupby(level=0, sort=False).sum()
        _check_class_count(len(classes))
        extreme_rows = Batch.concatenate([summary.extreme_rows for summary in summaries])
        with_longest_head = max(summaries, key=lambda summary: min(summary.n_rows, cls.head_rows))
        return cls(
            n_rows=sum(summary.n_rows for summary in summaries),
            n_bytes=sum(summary.n_bytes for summary in summaries),
            classes=classes,
            tails=_tails(np.concatenate([summary.tails for summary in summaries])),
            extreme_rows=_extreme_rows(extreme_rows, by_class),
            counters=with_longest_head.counters,
        )


def merge_summaries(
    summaries: Iterable[TableSummary], by_class: bool, *, max_pending: int = 16
) -> TableSummary:
    """Merge a stream of summaries, with at most ``max_pending`` of them in memory."""
    pending: list[TableSummary] = []
    for summary in summaries:
        pending.append(summary)
        if len(pending) == max_pending:
            pending = [TableSummary.merged(pending, by_class)]
    if not pending:
        raise InputError("X has no rows.")
    return TableSummary.merged(pending, by_class)


def class_labels(batch: Batch, by_class: bool) -> Array:
    """Return each row's label, or zeros for a numeric target."""
    return _targets(batch) if by_class else np.zeros(len(batch), int)


def numeric_targets(batch: Batch) -> Array:
    """Return each row's target as a float."""
    return np.asarray(pd.to_numeric(_targets(batch)), np.float64)


def _targets(batch: Batch) -> Array:
    return np.ravel(batch.given["y"].to_numpy())


def _check_arguments(batch: Batch, by_class: bool) -> None:
    """Raise an InputError for a bad target, weight, group or time.

    Every batch is checked, since a sample would seldom hold the one bad row.
    """
    for name, cells in batch.given.items():
        if name == "carry":
            continue
        if cells.ndim > 1:
            if cells.shape[1] > 1:
                raise InputError(f"{name} has {cells.shape[1]} columns; give it one value a row.")
            cells = cells.iloc[:, 0]
        if name == "y":
            refuse_collections(cells)
        is_invalid, requirement = _find_invalid_cells(name, cells, by_class)
        if is_invalid.any():
            row = int(is_invalid.argmax())
            cell = cells.iloc[row]
            problem = "is missing" if pd.isna(cell) else f"is {quote(cell)}"
            raise InputError(
                f"{name} {problem} in row {batch.positions[row]:,}, and needs {requirement} in "
                "every row. Leave out such rows."
            )


def _find_invalid_cells(name: str, cells: pd.Series, by_class: bool) -> tuple[Array, str]:
    """Return a mask of an argument's invalid cells, and the words for a valid one."""
    is_weight = name == "sample_weight"
    is_numeric_target = name == "y" and not by_class
    if not (is_weight or is_numeric_target):
        return cells.isna().to_numpy(), "a value"
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if is_weight:
        return ~np.isfinite(numbers) | (numbers < 0), "a finite number from 0 up"
    return ~np.isfinite(numbers), "a finite number"


def _check_class_count(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"The target has over {MAX_CLASSES:,} classes, which is the limit. Merge rare ones. "
            "For regression, use ",
            Option("task", "regression"),
            ForPrograms(" (in Python, FARMRegressor)"),
            ".",
        )


def _tails(values: Array, *, tail_size: int = 1000) -> Array:
    """Return the ``tail_size`` lowest and highest values, sorted.

    Their rows join the sample, so that an extreme target is judged beside the next ones. Beside a
    plain sample, the end of any long tail would look like a typing error.
    """
    return np.delete(np.sort(values), slice(tail_size, -tail_size))


def _extreme_rows(batch: Batch, by_class: bool) -> Batch:
    """Return a few rows in which a column is empty, constant or infinite only if it is in all.

    The first row of each class is among them too.
    """
    table = as_table(batch.X)
    rows = [pd.Series(class_labels(batch, by_class)).drop_duplicates().index]
    dtypes = table.values.dtypes if table.is_frame else [table.values.dtype] * len(table.names)
    is_number = np.array([is_plain_number(dtype) for dtype in dtypes])
    if is_number.any() and not table.is_sparse:
        rows += _extremes_of_numbers(np.asarray(table.select(is_number).values, float))
    for position in np.flatnonzero(~is_number).tolist():
        rows.append(_extremes_of_column(table.column(position)))
    return batch.take(np.unique(np.concatenate(rows).astype(np.intp)))


def _extremes_of_numbers(numbers: Array) -> list[Array]:
    """Return the rows of each column's first missing, present, lowest and highest value."""
    is_missing = np.isnan(numbers)
    return [
        is_missing.argmax(axis=0),
        is_missing.argmin(axis=0),
        (numbers == np.fmin.reduce(numbers)).argmax(axis=0),
        (numbers == np.fmax.reduce(numbers)).argmax(axis=0),
    ]


def _extremes_of_column(column: pd.Series) -> list[Any]:
    """Return the rows of a missing and a present cell, and of the extremes or a second value."""
    is_missing = column.isna()
    rows = [is_missing.argmax(), is_missing.argmin()]
    if native_kind(column.dtype) and not is_missing.all():
        rows += [column.argmin(), column.argmax()]
    elif not holds_vectors(column):
        codes = distinct_cells(column)[0]
        rows.append((codes == 1).argmax())
    return rows


def _size_in_bytes(table: Table) -> int:
    if table.is_frame:
        return int(table.values.memory_usage(deep=True).sum())
    if table.is_sparse:
        # The indices take about as much room as the values.
        return int(2 * table.values.data.nbytes)
    return int(table.values.nbytes)
