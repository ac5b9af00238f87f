"""Find the columns that are the target itself: a copy, or a one-to-one recoding of it.

The relation must hold in every row that the column fills. A column with even one exception may be
a very good measurement, so it is left to `leaks`, which only warns.
"""

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.kinds import USED_KINDS
from farmetric.data.tables.cells import read_labels
from farmetric.data.tables.leaks import LeakDetector
from farmetric.data.tables.matrix import Matrix, cache_sized_blocks
from farmetric.data.tables.table import Table


def find_target_copies(
    table: Table,
    kinds: list[str],
    matrix: Matrix,
    positions: Indices,
    classes: Indices,
    numbers: Floats | None,
    detector: LeakDetector,
    max_grades: int = 12,
) -> list[int]:
    """Return the ascending positions of the copies.

    `matrix` holds the table's numeric columns, which are at these `positions`. The target is
    `numbers`, or if that is None, `classes`. The `detector` screens the columns on a sample.

    A numeric target of up to `max_grades` distinct values is also tested as classes, since it can
    be recoded as words, or in another order. With more values, duplicate rows would make every
    measurement one-to-one with it.
    """
    used = np.flatnonzero([kinds[position] in USED_KINDS for position in positions.tolist()])
    copies = set()
    if numbers is not None:
        for column in detector.find_rank_correlated(matrix, used, numbers):
            values = matrix.column(column)
            # A target that only rises over time is in the order of its dates, which are no copy.
            is_time = kinds[positions[column]] == "date" or _has_constant_step(values)
            if not is_time and _is_monotone(values, numbers):
                copies.add(int(positions[column]))
        grades, classes = np.unique(numbers, return_inverse=True)
        if len(grades) > max_grades:
            return sorted(copies)

    screen_rows = detector.balanced_sample(classes, detector.screen_size)
    if not len(screen_rows):
        return sorted(copies)
    for column in _find_constant_within_classes(matrix, used, screen_rows, classes[screen_rows]):
        if _is_recoding(matrix.column(column), classes, detector):
            copies.add(int(positions[column]))
    for position, kind in enumerate(kinds):
        if kind not in ("category", "text"):
            continue
        if _labels_are_recoding(table.column(position), classes, screen_rows, detector):
            copies.add(position)
    return sorted(copies)


def _has_constant_step(values: Floats) -> bool:
    """Tell whether a column moves by one fixed step from each row to the next, as a year does."""
    steps = np.diff(values)
    return bool(np.allclose(steps, steps[0], atol=0))


def _is_monotone(values: Floats, target: Floats) -> bool:
    """Tell whether a column, at least half filled, only rises or only falls with the target.

    Ties are allowed, since rounding makes them.
    """
    is_filled = ~np.isnan(values)
    if is_filled.mean() < 0.5:
        return False
    for oriented in (values[is_filled], -values[is_filled]):
        order = np.lexsort([oriented, target[is_filled]])
        if (np.diff(oriented[order]) >= 0).all():
            return True
    return False


def _find_constant_within_classes(
    matrix: Matrix, columns: Indices, rows: Indices, classes: Indices
) -> list[int]:
    """Return the columns that vary among these rows, but not within any of their classes."""
    by_class = np.argsort(classes, kind="stable")
    class_starts = np.unique(classes[by_class], return_index=True)[1]
    sample = matrix.take(rows[by_class])
    candidates = []
    for block in cache_sized_blocks(len(columns), len(rows)):
        values = sample.block(slice(None), columns[block])
        class_minima = np.fmin.reduceat(values, class_starts)
        class_maxima = np.fmax.reduceat(values, class_starts)
        varies_within = (class_minima < class_maxima).any(axis=0)
        varies_between = (class_minima != class_minima[0]).any(axis=0)
        candidates += columns[block][varies_between & ~varies_within].tolist()
    return candidates


def _labels_are_recoding(
    column: pd.Series, classes: Indices, screen_rows: Indices, detector: LeakDetector
) -> bool:
    """Apply `_is_recoding` to a column of labels. All rows are read only if the screen passes."""
    codes, _ = read_labels(column.iloc[screen_rows])
    is_filled = codes >= 0
    if not _is_one_to_one(codes[is_filled], classes[screen_rows][is_filled]):
        return False
    codes, _ = read_labels(column)
    return _is_recoding(np.where(codes < 0, np.nan, codes), classes, detector)


def _is_recoding(values: Floats, classes: Indices, detector: LeakDetector) -> bool:
    """Tell whether each class has one value of its own.

    NaN may be the value of one class. Otherwise its rows are skipped, if at least half remain.
    """
    if _is_one_to_one(values, classes):
        return True
    is_filled = ~np.isnan(values)
    if is_filled.mean() < 0.5 or not detector.has_enough_rows(classes[is_filled]):
        return False
    return _is_one_to_one(values[is_filled], classes[is_filled])


def _is_one_to_one(values: Array, classes: Indices) -> bool:
    """Tell whether there are as many distinct pairs of value and class as there are of either."""
    distinct, value_codes = np.unique(values, return_inverse=True)
    n_pairs = len(np.unique(classes * len(distinct) + value_codes))
    return n_pairs == len(distinct) == len(np.unique(classes))
