"""Guess whether a target holds numbers or classes, where the user has not said which."""

from typing import Any

import numpy as np
import pandas as pd

from farmetric.predictor.targets.classes.labels import refuse_collections

# With no more distinct whole numbers than this, a target is a grade or a code.
MAX_GRADES = 12
# These are the results of `infer_dtype` for numbers.
_NUMERIC_DTYPES = ("integer", "floating", "mixed-integer-float", "decimal")


def holds_numbers(y: Any) -> bool:
    """Tell whether a target has fractions, or many whole numbers that do not repeat as classes."""
    refuse_collections(y)
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    cells = np.ravel(np.asarray([] if y is None else y))
    is_numeric = pd.api.types.infer_dtype(cells) in _NUMERIC_DTYPES
    if not is_numeric or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return False
    values, counts = np.unique(cells[pd.notna(cells)].astype(float), return_counts=True)
    if not np.isfinite(values).all() or len(values) < 2:
        return False
    if (values % 1).any():
        return True
    return len(values) > MAX_GRADES and not _repeat_as_classes(values, counts)


def _repeat_as_classes(
    values: Any,
    counts: Any,
    *,
    min_class_rows: int = 3,
    min_share: float = 0.9,
    max_autocorrelation: float = 0.5,
) -> bool:
    """Tell whether sorted whole numbers with these counts look like the codes of classes.

    Numbered classes use at least ``min_share`` of the numbers in their range, and that share of
    them have ``min_class_rows`` rows. The log counts of a measurement change smoothly from one
    value to the next, so their autocorrelation exceeds ``max_autocorrelation``.
    """
    if np.mean(counts >= min_class_rows) < min_share:
        return False
    if counts.max() > 3 * counts.min():
        log_counts = np.log(counts)
        if np.corrcoef(log_counts[:-1], log_counts[1:])[0, 1] > max_autocorrelation:
            return False
    fills_range = len(values) >= min_share * (np.ptp(values) + 1)
    # Codes with wide gaps, such as postcodes, are classes only if none of them is rare.
    return bool(fills_range or counts.min() >= 2 * min_class_rows)
