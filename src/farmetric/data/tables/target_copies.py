"""Find the columns that are the target itself: a copy, or a one-to-one recoding of it.

The relation must hold in every row that the column fills. A column with even one exception may be
a very good measurement, so it is left to `leaks`, which only warns.
"""

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.kinds import USED_KINDS
from farmetric.data.tables.cells import read_labels
from farmetric.data.tables.leaks import SCREEN_ROWS, balanced_rows, ranked_like_target
from farmetric.data.tables.matrix import Matrix, cached_blocks
from farmetric.data.tables.table import Table

# A numeric target of so few values can also be recoded as words, or in another order. With more,
# duplicate rows would make every measurement one-to-one with it.
_MOST_GRADES = 12


def find_target_copies(
    table: Table,
    kinds: list[str],
    matrix: Matrix,
    numeric: Indices,
    classes: Indices,
    numbers: Floats | None,
) -> list[int]:
    """Return the ascending positions of the copies.

    ``matrix`` holds the table's ``numeric`` columns. The target is ``numbers`` or else ``classes``.
    """
    used = np.flatnonzero([kinds[position] in USED_KINDS for position in numeric.tolist()])
    copies = set()
    if numbers is not None:
        for column in ranked_like_target(matrix, used, numbers):
            values = _whole_column(matrix, column)
            # A target that only rises over time is in the order of its dates, and is no copy.
            is_time = kinds[numeric[column]] == "date" or _counts_rows(values)
            if not is_time and _is_monotone(values, numbers):
                copies.add(int(numeric[column]))
        grades, classes = np.unique(numbers, return_inverse=True)
        if len(grades) > _MOST_GRADES:
            return sorted(copies)

    screened = balanced_rows(classes, SCREEN_ROWS)
    if not len(screened):
        return sorted(copies)
    for column in _constant_within_classes(matrix, used, screened, classes[screened]):
        if _is_one_to_one(_whole_column(matrix, column), classes):
            copies.add(int(numeric[column]))
    for position, kind in enumerate(kinds):
        is_words = kind in ("category", "text")
        if is_words and _is_one_to_one_in_labels(table.column(position), classes, screened):
            copies.add(position)
    return sorted(copies)


def _whole_column(matrix: Matrix, column: int) -> Floats:
    return np.asarray(matrix.block(slice(None), np.array([column]))[:, 0])


def _counts_rows(values: Floats) -> bool:
    """Tell whether a column moves by one fixed step from each row to the next, as a year does."""
    steps = np.diff(values)
    return bool(np.allclose(steps, steps[0], atol=0))


def _is_monotone(values: Floats, target: Floats) -> bool:
    """Tell whether no two rows are ordered against the trend. Rounding only makes ties."""
    filled = ~np.isnan(values)
    if filled.mean() < 0.5:
        return False
    for signed in values[filled], -values[filled]:
        order = np.lexsort([signed, target[filled]])
        if (np.diff(signed[order]) >= 0).all():
            return True
    return False


def _constant_within_classes(
    matrix: Matrix, columns: Indices, rows: Indices, classes: Indices
) -> list[int]:
    """Return the columns that vary among these rows, but not within any of their classes."""
    order = np.argsort(classes, kind="stable")
    starts = np.unique(classes[order], return_index=True)[1]
    sample = Matrix(matrix.values[rows[order]], matrix.columns, matrix.names)
    found = []
    for part in cached_blocks(len(columns), len(rows)):
        block = sample.block(slice(None), columns[part])
        lowest = np.fmin.reduceat(block, starts)
        highest = np.fmax.reduceat(block, starts)
        is_candidate = ~(lowest < highest).any(axis=0) & (lowest != lowest[0]).any(axis=0)
        found += columns[part][is_candidate].tolist()
    return found


def _is_one_to_one_in_labels(cells: pd.Series, classes: Indices, screened: Indices) -> bool:
    """Apply `_is_one_to_one` to words. All rows are read only if the screened ones pass."""
    codes = read_labels(cells.iloc[screened])[0]
    if not _pairs_off(codes[codes >= 0], classes[screened][codes >= 0]):
        return False
    codes = read_labels(cells)[0]
    return _is_one_to_one(np.where(codes < 0, np.nan, codes), classes)


def _is_one_to_one(values: Floats, classes: Indices) -> bool:
    """Tell whether each class has one value of its own. An empty cell is a value, or a gap."""
    if _pairs_off(values, classes):
        return True
    filled = ~np.isnan(values)
    has_enough_rows = filled.mean() >= 0.5 and len(balanced_rows(classes[filled])) > 0
    return bool(has_enough_rows and _pairs_off(values[filled], classes[filled]))


def _pairs_off(values: Array, classes: Indices) -> bool:
    """Tell whether there are as many distinct pairs of value and class as there are of either."""
    distinct, value_codes = np.unique(values, return_inverse=True)
    n_pairs = len(np.unique(classes * len(distinct) + value_codes))
    return n_pairs == len(distinct) == len(np.unique(classes))
