"""The names of an estimator's input and output features, as scikit-learn asks for them."""

from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from farmetric._core.arrays import Array


def input_names(estimator: Any, given: Any = None) -> Array:
    """Those seen in the fit, or else those given, or else ``x0``, ``x1``, ..."""
    return np.asarray(OneToOneFeatureMixin.get_feature_names_out(estimator, given))


def output_names(count: int) -> Array:
    return np.array([f"farm{i}" for i in range(count)], dtype=object)
