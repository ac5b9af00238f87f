"""Guess whether a target holds numbers or classes, where the user has not said which."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from farmetric._core.arrays import Floats
from farmetric.data.tables import Table
from farmetric.data.tables.cells import native_kind, read_labels
from farmetric.data.tables.matrix import sample_rows
from farmetric.data.tables.vectors import holds_vectors
from farmetric.predictor.targets.classes.labels import refuse_collections

# With no more distinct whole numbers than this, a target is a grade or a code.
MAX_GRADES = 12
# The columns are examined on a sample of this many rows.
_MAX_ROWS = 10_000
# These are the results of `infer_dtype` for numbers.
_NUMERIC_DTYPES = ("integer", "floating", "mixed-integer-float", "decimal")


def holds_numbers(y: Any, table: Table | None = None) -> bool:
    """Tell whether a target has fractions, or many whole numbers that are not codes of classes.

    Whole numbers that repeat as classes do are a quantity if the ``table`` shows them to be one.
    """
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
    if len(values) <= MAX_GRADES:
        return False
    if not _repeat_as_classes(values, counts):
        return True
    if table is None or table.n_rows != len(cells):
        return False
    return varies_smoothly(table, pd.Series(cells).astype(float).to_numpy())


def varies_smoothly(
    table: Table, y: Floats, *, significance: float = 0.001, max_roughness: float = 2.0
) -> bool:
    """Tell whether the columns' means change smoothly with ``y``, as they do with a quantity.

    Two conditions must hold. Some column's mean has a trend, by Spearman's test with Bonferroni's
    correction. And the means do not jump from one value to the next, as they do between classes:
    in the median column, the variance of their second differences is within ``max_roughness``
    times what sampling alone gives.
    """
    labelled = np.flatnonzero(~np.isnan(y))
    rows = labelled[sample_rows(len(labelled), _MAX_ROWS)]
    ranks = _ranked_columns(table.take(rows))
    if ranks.empty:
        return False
    groups = ranks.groupby(y[rows])
    sizes = groups.size().to_numpy()
    if not MAX_GRADES < len(sizes) <= len(rows) / 2:
        return False
    means = groups.mean()

    correlations = means.rank().corrwith(means.index.to_series().rank()).abs().clip(upper=0.9999)
    degrees_of_freedom = len(means) - 2
    t = correlations.max() * np.sqrt(degrees_of_freedom / (1 - correlations.max() ** 2))
    p_value = 2 * special.stdtr(degrees_of_freedom, -t) * ranks.shape[1]

    within = ((ranks - groups.transform("mean")) ** 2).sum() / (len(rows) - len(sizes))
    sampling_factors = np.convolve(1 / sizes, [1, 4, 1], "valid")
    jumps = np.diff(means, n=2, axis=0) ** 2 / sampling_factors[:, None]
    roughness = jumps.mean(axis=0) / (within + np.finfo(float).eps)
    return bool(p_value < significance and np.median(roughness) < max_roughness)


def _ranked_columns(table: Table, max_columns: int = 200) -> pd.DataFrame:
    """Return the ranks of the numbers and dates, and an indicator for each common category.

    A sorted column is left out, since a row number follows any labels that the file is sorted by.
    """
    columns = []
    if not table.is_sparse:
        for position in range(min(len(table.names), max_columns)):
            column = table.column(position).reset_index(drop=True)
            if native_kind(column.dtype):
                if not column.dropna().is_monotonic_increasing:
                    columns.append(column.rank(pct=True).astype(float).fillna(0.5))
            elif not holds_vectors(column):
                codes, _ = read_labels(column)
                is_common = np.bincount(codes + 1)[1:] > len(codes) / 10
                for code in np.flatnonzero(is_common):
                    columns.append(pd.Series(codes == code, dtype=float))
    ranks = pd.DataFrame(dict(enumerate(columns)))
    return ranks.loc[:, ranks.nunique() > 1]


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
