"""Widen a number's prediction range by the uncertainty that a row's unknown cells add.

A cell is unknown if it is missing or new where training had next to none such, so that the
calibration has not seen its effect. Such cells are imputed many times from stored rows, the donors.
The spread of the resulting predictions is added to the usual range in quadrature.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables.encoded import EncodedRows
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.query import Query

if TYPE_CHECKING:
    from farmetric.predictor.model import Model


def prediction_ranges(model: "Model", query: Query, coverage: float) -> Array:
    """Return the lower and the upper end of each row's range. For classes there are no columns."""
    [ends] = nested_ranges(model, query, [coverage])
    return ends


def nested_ranges(model: "Model", query: Query, coverages: Iterable[float]) -> Iterator[Array]:
    """Yield the `prediction_ranges` for each coverage, with the unknown cells imputed only once."""
    unknown = query.unknown
    if unknown is None or not unknown.any() or not model.target.has_ranges:
        for coverage in coverages:
            yield model.ensemble.ranges(query, coverage)
        return

    incomplete = np.flatnonzero(unknown.any(axis=1))
    estimates = model.ensemble.predict(query)[incomplete]
    rows = query.rows.take(incomplete)
    changes = _predict_imputed(model, rows, unknown[incomplete], query.pool) - estimates
    low, high = model.ensemble.stack.range_limits()
    for coverage in coverages:
        tails = [(1 - coverage) / 2, (1 + coverage) / 2]
        extra_reach = np.quantile(changes, tails, axis=1, method="weibull").T * [-1, 1]
        ends = model.ensemble.ranges(query, coverage)
        usual = ends[incomplete]
        widened = estimates + [-1, 1] * np.hypot(usual - estimates, extra_reach.clip(0))
        limits = np.minimum(low, usual[:, :1]), np.maximum(high, usual[:, 1:])
        ends[incomplete] = widened.clip(*limits)
        yield ends


def _predict_imputed(
    model: "Model", rows: EncodedRows, unknown: Array, pool: ThreadPool, n_donors: int = 32
) -> Array:
    """Return a column of predictions for each donor, whose cells replace the ``unknown`` ones.

    A 90% range needs 19 donors, and further ones steady its ends.
    """
    donors = _choose_donors(model, n_donors)
    predictions = []
    for donor in range(n_donors):
        copies = donors.take(np.full(len(rows), donor))
        imputed = rows.mixed(copies, lambda row, column: unknown[row, column])
        predictions.append(model.ensemble.predict(model.query(imputed, pool)))
    return np.hstack(predictions)


def _choose_donors(model: "Model", count: int) -> EncodedRows:
    """Take rows at even quantiles of the target, which show what an important column can do."""
    by_target = model.eligible[np.argsort(model.target.values[model.eligible], kind="stable")]
    midpoints = len(by_target) * np.arange(1, 2 * count, 2) // (2 * count)
    return model.encode(model.rows.table(by_target[midpoints]))
