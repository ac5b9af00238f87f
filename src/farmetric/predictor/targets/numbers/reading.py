"""Read a numeric target as the user gives it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.predictor.targets.classes.labels import refuse_collections


def as_numbers(y: Any, n_rows: int, owner: str) -> Array:
    """Return ``y`` as finite float64 values, or raise an `InputError` that names the first bad one.

    ``owner`` is the function or estimator that was given ``y``.
    """
    if y is None:
        raise InputError(f"{owner} requires y to be passed, but the target y is None.")
    refuse_collections(y)
    cells = column_or_1d(without_extension_types(y), warn=True)
    if len(cells) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(cells)}; give one value a row.")
    if cells.dtype.kind in "mM":
        raise InputError(f"The target holds {cells.dtype}, not numbers. Convert it to days, say.")

    is_missing = pd.isna(cells)
    if is_missing.any():
        raise InputError(
            f"Input y contains NaN or a missing value, first in row {is_missing.argmax()}. "
            "Leave out the rows without a target."
        )
    values = np.asarray(pd.to_numeric(cells, errors="coerce"), np.float64)
    is_text = np.isnan(values)
    if is_text.any():
        row = is_text.argmax()
        raise InputError(
            f"The target holds text, such as {quote(cells[row])} in row {row}. "
            "Make it numbers, or use FARMClassifier for classes."
        )
    is_infinite = np.isinf(values)
    if is_infinite.any():
        raise InputError(f"Input y contains infinity, first in row {is_infinite.argmax()}.")
    return values


def without_extension_types(y: Any) -> Any:
    """Convert a column to NumPy before scikit-learn can turn its nullable integers into floats."""
    if hasattr(y, "to_pandas"):
        y = y.to_pandas()
    if isinstance(y, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return np.asarray(y.to_numpy())
    if isinstance(y, list | tuple):
        objects = np.array(y, dtype=object)
        if pd.isna(objects).any():
            # Among text, NumPy would spell a missing value as "nan".
            return objects
    return y
