"""Rows in their order of time: their ranks, the column that tells it, and forward folds."""

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.tables import Schema, Table
from farmetric.data.tables.cells import read_numbers
from farmetric.predictor.fitting.rows.folds import Split

# A model is calibrated on each of the last so many fifths of its rows, by what came before.
FORWARD_FOLDS = 3
# Rows of one such period are taken to depend on each other, and those of two periods not to.
_PERIODS = 20
_MOST_COLUMNS = 1000


def check_times(time: object, n_rows: int) -> Array | None:
    """Each row's rank in time."""
    if time is None:
        return None
    cells = pd.Series(time.to_pandas() if hasattr(time, "to_pandas") else time)
    if len(cells) != n_rows:
        raise InputError(f"X has {n_rows} rows but time has {len(cells)}; give one time a row.")
    if cells.isna().any():
        raise InputError(
            f"The time is missing in {cells.isna().sum():,} rows. Fill it in, or leave them out."
        )
    ranks = np.asarray(pd.factorize(as_times(cells), sort=True)[0])
    if not ranks.any():
        raise InputError("The time is the same in every row, so no row is later than another.")
    return ranks


def as_times(cells: pd.Series) -> pd.Series:
    """Values that sort as the times do. As text, 10/01/2024 would come before 2/01/2023."""
    if not pd.api.types.is_string_dtype(cells):
        return cells
    try:
        return pd.to_datetime(cells, format="ISO8601", utc=True)
    except ValueError:
        raise InputError(
            f"The time must be dates or numbers, not text such as {quote(cells.iloc[0])}."
        ) from None


def find_clock(table: Table, schema: Schema, times: Array) -> int | None:
    """The position of the finest column of numbers or dates that never falls as time goes on."""
    best, most = None, 1
    for position in [] if table.is_sparse else schema.used[:_MOST_COLUMNS].tolist():
        if (kind := schema.kinds[position]) in ("number", "date"):
            values = read_numbers(table.column(position), kind)[0]
            steps = np.diff(values[np.lexsort([values, times])])
            if (steps >= 0).all() and (count := 1 + int(np.count_nonzero(steps))) > most:
                best, most = position, count
    return None if best in dict(schema.special) else best


def forward_folds(times: Array, count: int = FORWARD_FOLDS) -> list[Split]:
    """Folds in which the rows that validate come after all those that train, the latest first."""
    masks = [earlier(times, 1 - parts / (count + 2)) for parts in range(1, count + 1)]
    pairs = zip(masks, [np.ones(len(times), bool), *masks], strict=False)
    return [
        (np.flatnonzero(a), np.flatnonzero(b & ~a)) for a, b in pairs if (b & ~a).any() and a.any()
    ]


def earlier(times: Array, share: float) -> Array:
    """About that share of the rows, cut between two different times."""
    cut = np.quantile(times, share, method="higher")
    return np.asarray(times < cut if cut > times.min() else times <= cut)


def periods(times: Array, count: int = _PERIODS) -> Array:
    """Cut the rows into about so many periods of equal size, and return each row's period."""
    return np.asarray(np.sort(times).searchsorted(times) * count // len(times))
