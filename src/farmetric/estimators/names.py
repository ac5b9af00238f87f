"""The names of an estimator's input and output features, as scikit-learn asks for them."""

from typing import Any

import numpy as np

from farmetric.arrays import Array
from farmetric.errors import InputError


def input_names(estimator: Any, given: Any = None) -> Array:
    """Those seen in the fit, or else those given, or else ``x0``, ``x1``, ..."""
    seen, count = getattr(estimator, "feature_names_in_", None), estimator.n_features_in_
    if given is None:
        return np.array([f"x{i}" for i in range(count)], dtype=object) if seen is None else seen
    # scikit-learn's estimator checks look for these wordings.
    if seen is not None and not np.array_equal(seen, given):
        raise InputError("input_features is not equal to feature_names_in_")
    if len(given) != count:
        raise InputError(
            f"input_features should have length equal to number of features ({count}), "
            f"got {len(given)}"
        )
    return np.asarray(given, dtype=object)


def output_names(count: int) -> Array:
    return np.array([f"farm{i}" for i in range(count)], dtype=object)
