"""Detect queries that are training rows, whose own targets would leak into answers and scores.

A query counts as a training row if it lies on one in the learned space. Under a few columns of
categories nearly every row does so by chance, so the share of such queries is compared with the
share of duplicates among the training rows themselves.
"""

from dataclasses import dataclass, field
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
from farmetric.predictor.capabilities import StoresTable

# In the learned space, where neighbours are about 1 apart, float32 rounds by less than this.
SAME_POINT_DISTANCE = 1e-4
# From this `training_share`, a map or a score is noticeably too good.
NOTABLE_TRAINING_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class _Probe:
    """A probe estimates from a sample what share of some rows lie on training rows.

    Attributes
    ----------
    n_rows : int
        The size of a sample.
    margin : float
        In such a sample, chance does not raise the share by this much.
    """

    n_rows: int = 200
    margin: float = 0.25
    _duplicate_shares: WeakKeyDictionary[StoresTable, float] = field(
        default_factory=WeakKeyDictionary
    )

    def duplicate_share(self, model: StoresTable, pool: ThreadPool = SERIAL) -> float:
        """Return the share of the training rows that equal another. It is cached for each model."""
        if model not in self._duplicate_shares:
            rows = np.arange(model.n_rows)[sample_rows(model.n_rows, self.n_rows)]
            distances, _ = model.row_store.index.nearest(model.points[rows], 1, pool, rows)
            self._duplicate_shares[model] = float(np.mean(distances < SAME_POINT_DISTANCE))
        return self._duplicate_shares[model]

    def has_many_duplicates(self, model: StoresTable, pool: ThreadPool = SERIAL) -> bool:
        """Tell whether duplicates are so common that to equal a training row means nothing."""
        return self.duplicate_share(model, pool) >= self.margin


_PROBE = _Probe()


def seen_share(model: StoresTable, table: Table, truth: pd.Series) -> float:
    """Estimate the share of a table's rows that are training rows. It is 0 if chance explains it.

    ``truth`` holds the rows' targets, which show the training table itself even among duplicates.
    """
    points = model.embed(table.take(sample_rows(table.n_rows, _PROBE.n_rows)), quiet=True)
    share = _share_on_training_rows(model, points)
    has_same_targets = np.array_equal(truth, np.asarray(model.row_store.labels, object))
    is_beyond_chance = share >= _PROBE.duplicate_share(model) + _PROBE.margin
    is_training_table = share == 1 and has_same_targets
    return share if is_beyond_chance or is_training_table else 0.0


def training_share(model: StoresTable, points: Array) -> float | None:
    """Estimate the share of these points that are training rows, or None amid many duplicates."""
    share = _share_on_training_rows(model, points[sample_rows(len(points), _PROBE.n_rows)])
    if _PROBE.has_many_duplicates(model):
        return None
    return max(share - _PROBE.duplicate_share(model), 0)


def warn_of_training_rows(
    model: StoresTable,
    ids: pd.Index,
    points: Array,
    pool: ThreadPool = SERIAL,
    distances: Array | None = None,
) -> None:
    """Warn of the queries that equal a training row, unless it has another id and may be chance.

    ``distances`` are those from the ``points`` to the nearest training row, if they are known.
    """
    if distances is None:
        distances = model.row_store.index.nearest(points, 1, pool)[0][:, 0]
    is_equal = distances < SAME_POINT_DISTANCE
    if not is_equal.any():
        return
    position_by_id = model.row_store.position_by_id
    same_id_rows = position_by_id.reindex(ids.map(canonical_text), fill_value=-1).to_numpy()
    distances_to_same_id = np.linalg.norm(points - model.points[same_id_rows], axis=1)
    is_same_row = (same_id_rows >= 0) & (distances_to_same_id < SAME_POINT_DISTANCE)
    is_reported = is_equal.copy()
    is_reported[is_equal] = is_same_row[is_equal] | ~_are_common(model, points[is_equal], pool)
    if is_reported.any():
        warn(
            f"Rows that equal a training row: {quote_list(ids[is_reported], 3)}. A training row "
            "is its own nearest neighbour, so its target leaks into its prediction and its "
            "reasons.",
            StoredRowWarning,
        )


def _share_on_training_rows(model: StoresTable, points: Array) -> float:
    distances, _ = model.row_store.index.nearest(points, 1)
    return float(np.mean(distances < SAME_POINT_DISTANCE))


def _are_common(model: StoresTable, points: Array, pool: ThreadPool) -> Array:
    """Mark the stored points at which unrelated rows can lie too, as blank records do."""
    if _PROBE.has_many_duplicates(model, pool):
        return np.ones(len(points), bool)
    distances, rows = model.row_store.index.nearest(points, 2, pool)
    is_blank = model.rows.frame(rows[:, 0]).isna().all(axis=1)
    return np.asarray((distances[:, 1] < SAME_POINT_DISTANCE) | is_blank)
