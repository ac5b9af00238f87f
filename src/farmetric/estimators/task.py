"""Tell a target of numbers from a target of classes, where the user has not said which it is."""

from typing import Any

import numpy as np
import pandas as pd

from farmetric.predictor.targets.classes.labels import refuse_collections

# With no more distinct whole numbers than this, a target is a grade or a code.
MOST_GRADES = 12
# Classes that are numbered use nearly every number in their range, and nearly all of them recur.
_FILLED = 0.9
_FEWEST_ROWS = 3
# The frequency of a count or a measurement changes smoothly from one value to the next.
_SMOOTH = 0.5


def holds_numbers(y: Any) -> bool:
    """Whether the target has fractions, or many whole numbers that do not repeat as classes do."""
    refuse_collections(y)
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    cells = np.ravel(np.asarray([] if y is None else y))
    is_numeric = pd.api.types.infer_dtype(cells) in (
        "integer",
        "floating",
        "mixed-integer-float",
        "decimal",
    )
    if not is_numeric or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return False
    values, counts = np.unique(cells[pd.notna(cells)].astype(float), return_counts=True)
    if not np.isfinite(values).all() or len(values) < 2:
        return False
    if (values % 1).any():
        return True
    return len(values) > MOST_GRADES and not _repeat_as_classes(values, counts)


def _repeat_as_classes(values: Any, counts: Any) -> bool:
    if np.mean(counts >= _FEWEST_ROWS) < _FILLED:
        return False
    # Rare values at the ends and common ones between them are the shape of a measurement.
    logs = np.log(counts)
    if counts.max() > 3 * counts.min() and np.corrcoef(logs[:-1], logs[1:])[0, 1] > _SMOOTH:
        return False
    # Codes with wide gaps, such as postcodes, are classes only if none of them is rare.
    return bool(len(values) >= _FILLED * (np.ptp(values) + 1) or counts.min() >= 2 * _FEWEST_ROWS)
