"""Whether rows are training rows, which would flatter a score and be their own evidence."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.notes import StoredRowWarning, warn
from farmetric._core.wording import quote_list
from farmetric.data.tables import Table
from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.predictor.model import Model
from farmetric.table_metric.model import TableMetric

_PROBES = 200
# In the learned space, where neighbours are about 1 apart, float32 rounds by less than this.
SAME_PLACE = 1e-4
# Of 200 rows, chance does not put so much larger a share on top of training rows.
_SURPLUS = 0.25
# From this `training_share`, a map or a score is noticeably too good.
MANY_SEEN = 0.1

_usual: WeakKeyDictionary[Model | TableMetric, float] = WeakKeyDictionary()


def seen_share(model: Model | TableMetric, table: Table, truth: pd.Series) -> float:
    """About what share of the rows are training rows; 0 if chance explains the likeness."""
    queries = model.embed(table.take(sample_rows(table.n_rows, _PROBES)), quiet=True)
    share = float(np.mean(model.row_store.index.nearest(queries, 1)[0] < SAME_PLACE))
    same_targets = np.array_equal(truth, np.asarray(model.row_store.labels, object))
    return (
        share if share >= _usual_share(model) + _SURPLUS or (share == 1 and same_targets) else 0.0
    )


def training_share(model: Model | TableMetric, points: Array) -> float | None:
    """The share of these points that are training rows, or None if equal rows are too usual."""
    distances, _ = model.row_store.index.nearest(points[sample_rows(len(points), _PROBES)], 1)
    share, usual = float(np.mean(distances < SAME_PLACE)), _usual_share(model)
    return None if usual >= _SURPLUS else max(share - usual, 0)


def warn_of_own_rows(
    model: Model | TableMetric,
    ids: pd.Index,
    queries: Array,
    pool: ThreadPool = SERIAL,
    nearest: Array | None = None,
) -> None:
    """Say which rows equal a training row, unless only chance ties them to one of another id.

    ``nearest`` are their distances to the nearest training row, if those are known already.
    """
    nearest = (
        model.row_store.index.nearest(queries, 1, pool)[0][:, 0] if nearest is None else nearest
    )
    equal = nearest < SAME_PLACE
    if equal.any():
        own = model.row_store.position_by_id.reindex(
            ids.map(canonical_text), fill_value=-1
        ).to_numpy()
        is_own = (own >= 0) & (np.linalg.norm(queries - model.points[own], axis=1) < SAME_PLACE)
        equal[equal] = is_own[equal] | ~_are_common(model, queries[equal], pool)
    if equal.any():
        warn(
            f"Rows that equal a training row: {quote_list(ids[equal], 3)}. A training row is its "
            "own nearest neighbour, so its known target sways its prediction and its reasons.",
            StoredRowWarning,
        )


def _are_common(model: Model | TableMetric, points: Array, pool: ThreadPool) -> Array:
    """Whether rows of other subjects lie at these stored points too, as blank records do."""
    if _usual_share(model, pool) >= _SURPLUS:
        return np.ones(len(points), bool)
    distances, rows = model.row_store.index.nearest(points, 2, pool)
    is_blank = model.rows.frame(rows[:, 0]).isna().all(axis=1)
    return np.asarray((distances[:, 1] < SAME_PLACE) | is_blank)


def _usual_share(model: Model | TableMetric, pool: ThreadPool = SERIAL) -> float:
    """Under a few columns of categories nearly every row equals another, in training as later."""
    if model not in _usual:
        own = np.arange(len(model.points))[sample_rows(len(model.points), _PROBES)]
        distances, _ = model.row_store.index.nearest(model.points[own], 1, pool, own)
        _usual[model] = float(np.mean(distances < SAME_PLACE))
    return _usual[model]
