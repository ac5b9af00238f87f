"""Tell a real gain from luck, given the paired differences of two methods on held-out rows."""

import numpy as np

from farmetric._core.arrays import Array


def exceeds_zero(values: Array, n_standard_errors: float) -> Array:
    """Tell whether the means along the last axis are above zero by so many standard errors."""
    standard_errors = values.std(axis=-1) / values.shape[-1] ** 0.5
    return np.asarray(values.mean(axis=-1) > n_standard_errors * standard_errors + 1e-9)
