"""Rank the rows by time, find the column that holds the time, and make forward folds."""

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.tables import Schema, Table
from farmetric.data.tables.cells import read_numbers
from farmetric.predictor.fitting.rows.folds import Split

# By default, each of the last three fifths of the rows is predicted from the rows before it.
FORWARD_FOLDS = 3


def check_times(time: object, n_rows: int) -> Array | None:
    """Validate the caller's times, and return each row's rank. Equal times share a rank."""
    if time is None:
        return None
    cells = pd.Series(time.to_pandas() if hasattr(time, "to_pandas") else time)
    if len(cells) != n_rows:
        raise InputError(f"X has {n_rows} rows but time has {len(cells)}; give one time a row.")
    if cells.isna().any():
        raise InputError(
            f"The time is missing in {cells.isna().sum():,} rows. Fill it in, or leave them out."
        )
    ranks, _ = pd.factorize(as_sortable_times(cells), sort=True)
    if not ranks.any():
        raise InputError("The time is the same in every row, so no row is later than another.")
    return np.asarray(ranks)


def as_sortable_times(cells: pd.Series) -> pd.Series:
    """Return values that sort chronologically. Text must hold ISO 8601 dates.

    Sorted as text, 10/01/2024 would come before 2/01/2023.
    """
    if not pd.api.types.is_string_dtype(cells):
        return cells
    try:
        return pd.to_datetime(cells, format="ISO8601", utc=True)
    except ValueError:
        raise InputError(
            f"The time must be dates or numbers, not text such as {quote(cells.iloc[0])}."
        ) from None


def find_time_column(
    table: Table, schema: Schema, times: Array, *, max_columns: int = 1000
) -> int | None:
    """Return the position of a column of numbers or dates that never decreases with ``times``.

    Of several among the first ``max_columns`` used ones, it is the one with the most distinct
    values. The result is None if there is none, or if that column has special values.
    """
    if table.is_sparse:
        return None
    best_position = None
    best_n_distinct = 1
    for position in schema.used[:max_columns].tolist():
        kind = schema.kinds[position]
        if kind not in ("number", "date"):
            continue
        values = read_numbers(table.column(position), kind)[0]
        steps = np.diff(values[np.lexsort([values, times])])
        n_distinct = 1 + int(np.count_nonzero(steps))
        if (steps >= 0).all() and n_distinct > best_n_distinct:
            best_position = position
            best_n_distinct = n_distinct
    return None if best_position in dict(schema.special) else best_position


def forward_folds(times: Array, count: int = FORWARD_FOLDS) -> list[Split]:
    """Return up to ``count`` expanding-window splits, the latest first.

    The rows are cut into ``count + 2`` periods. Each split holds out one of the last ``count``, and
    trains on all the rows before it. Where tied times leave a side empty, the split is omitted.
    """
    splits = []
    is_remaining = np.ones(len(times), bool)
    for n_later_periods in range(1, count + 1):
        is_train = earliest_rows_mask(times, 1 - n_later_periods / (count + 2))
        is_held_out = is_remaining & ~is_train
        if is_train.any() and is_held_out.any():
            splits.append((np.flatnonzero(is_train), np.flatnonzero(is_held_out)))
        is_remaining = is_train
    return splits


def earliest_rows_mask(times: Array, share: float) -> Array:
    """Return a mask of about the earliest ``share`` of the rows. Equal times stay together."""
    boundary = np.quantile(times, share, method="higher")
    if boundary > times.min():
        return np.asarray(times < boundary)
    return np.asarray(times <= boundary)


def assign_periods(times: Array, count: int = 20) -> Array:
    """Cut the rows into about ``count`` periods of equal size, and return each row's period.

    Rows of one period are treated as correlated, and those of different periods as independent.
    """
    n_earlier_rows = np.sort(times).searchsorted(times)
    return np.asarray(n_earlier_rows * count // len(times))
