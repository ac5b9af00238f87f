"""Widen a number's prediction range by the uncertainty that a row's unknown cells add.

A cell is unknown if it is missing or new where training had next to none such, so that the
calibration has not seen its effect. Such cells are imputed many times from stored rows, the donors.
The spread of the resulting predictions is added to the usual range in quadrature.
"""

from typing import TYPE_CHECKING

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables.encoded import EncodedRows
from farmetric.predictor.query import Query

if TYPE_CHECKING:
    from farmetric.predictor.model import Model


def prediction_ranges(model: "Model", query: Query, coverage: float, n_donors: int = 32) -> Array:
    """Return the lower and the upper end of each row's range. For classes there are no columns.

    A 90% range needs 19 donors, and further ones steady its ends.
    """
    ends = model.ensemble.ranges(query, coverage)
    unknown = query.unknown
    if unknown is None or not unknown.any() or not model.target.has_ranges:
        return ends

    incomplete = np.flatnonzero(unknown.any(axis=1))
    rows = query.rows.take(incomplete)
    estimates = model.ensemble.predict(query)[incomplete]
    donors = _choose_donors(model, n_donors)
    changes = []
    for donor in range(n_donors):
        copies = donors.take(np.full(len(incomplete), donor))
        imputed = rows.mixed(copies, lambda row, column: unknown[incomplete[row], column])
        changes.append(model.ensemble.predict(model.query(imputed, query.pool)) - estimates)

    tails = [(1 - coverage) / 2, (1 + coverage) / 2]
    extra_reach = np.quantile(np.hstack(changes), tails, axis=1, method="weibull").T * [-1, 1]
    usual = ends[incomplete]
    widened = estimates + [-1, 1] * np.hypot(usual - estimates, extra_reach.clip(0))
    low, high = model.ensemble.stack.range_limits()
    ends[incomplete] = widened.clip(np.minimum(low, usual[:, :1]), np.maximum(high, usual[:, 1:]))
    return ends


def _choose_donors(model: "Model", count: int) -> EncodedRows:
    """Take rows at even quantiles of the target, which show what an important column can do."""
    by_target = model.eligible[np.argsort(model.target.values[model.eligible], kind="stable")]
    midpoints = len(by_target) * np.arange(1, 2 * count, 2) // (2 * count)
    return model.encode(model.rows.table(by_target[midpoints]))
