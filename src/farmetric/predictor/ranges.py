"""A number's range, with what a row's unknown cells add to it."""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.predictor.model import Model
from farmetric.predictor.query import Query

# Stored rows that lend their cells. A 90% range needs 19, and the rest steady its ends.
_DONORS = 32


def ranges(model: Model, query: Query, coverage: float) -> Array:
    """Rows by the two ends. For classes it has no columns."""
    ends, stack, unknown = (
        model.ensemble.ranges(query, coverage),
        model.ensemble.stack,
        query.unknown,
    )
    if unknown is None or not unknown.any() or not model.target.has_ranges:
        return ends
    some = np.flatnonzero(unknown.any(axis=1))
    rows, estimates = query.rows.take(some), model.ensemble.predict(query)[some]
    # Spread evenly over the targets, the donors show what an important column can do.
    order = model.eligible[np.argsort(model.target.values[model.eligible], kind="stable")]
    donors = model.encode(
        model.rows.table(order[len(order) * np.arange(1, 2 * _DONORS, 2) // (2 * _DONORS)])
    )
    shifts = []
    for donor in range(_DONORS):
        filled = rows.mixed(
            donors.take(np.full(len(some), donor)), lambda i, c: unknown[some[i], c]
        )
        shifts.append(model.ensemble.predict(model.query(filled, query.pool)) - estimates)
    tails = [(1 - coverage) / 2, (1 + coverage) / 2]
    extra = np.quantile(np.hstack(shifts), tails, axis=1, method="weibull").T * [-1, 1]
    wider = estimates + [-1, 1] * np.hypot(ends[some] - estimates, extra.clip(0))
    low, high = stack.range_limits()
    ends[some] = wider.clip(np.minimum(low, ends[some, :1]), np.maximum(high, ends[some, 1:]))
    return ends
