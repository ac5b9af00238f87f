"""`LabelledRows` holds the rows that a model stores, or that are added, as they were given."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_numbers import (
    DEFAULT_ID_NAME,
    append_ids,
    are_row_numbers,
    first_unused_row_number,
)
from farmetric.data.row_store import append_carried
from farmetric.data.tables import StoredRows
from farmetric.embeddings.model import Adapter
from farmetric.predictor.capabilities import StoresRows
from farmetric.questions.editing.arguments import append_arguments


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """These rows come with all that a fit is given about them.

    Attributes
    ----------
    cells : StoredRows
        The kept columns; for an adapter, the adapted vectors.
    ids : Index
    labels : ndarray or None
    carried : StoredRows or None
    arguments : FitArguments
    raw_rows : ndarray or None
        For an adapter, its `Adapter.raw_rows`.
    """

    cells: StoredRows
    ids: pd.Index
    labels: Array | None
    carried: StoredRows | None
    arguments: FitArguments
    raw_rows: Array | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def has_label(self) -> Array:
        """Return a mask of the rows that have a target."""
        return np.zeros(len(self), bool) if self.labels is None else pd.notna(self.labels)

    def take(self, rows: Array) -> "LabelledRows":
        """Return the rows at these ascending positions."""
        if len(rows) == len(self):
            return self
        return LabelledRows(
            self.cells.take(rows),
            self.ids[rows],
            None if self.labels is None else self.labels[rows],
            None if self.carried is None else self.carried.take(rows),
            self.arguments.take(rows),
            None if self.raw_rows is None else self.raw_rows[rows],
        )

    def without(self, rows: Array) -> "LabelledRows":
        """Return the other rows. The numbers of these are not given out again."""
        if not len(rows):
            return self
        remaining = self.take(np.delete(np.arange(len(self)), rows))
        if not are_row_numbers(self.ids) and self.ids.name != DEFAULT_ID_NAME:
            return remaining
        next_number = first_unused_row_number(self.ids, self.arguments.next_number)
        return replace(remaining, arguments=replace(remaining.arguments, next_number=next_number))

    def append(self, new: "LabelledRows") -> "LabelledRows":
        """Return these rows and then the new ones."""
        labels = None
        if self.labels is not None or new.labels is not None:
            labels = _labels_or_missing(self).append(_labels_or_missing(new)).to_numpy()
        raw_rows = None
        if self.raw_rows is not None and new.raw_rows is not None:
            raw_rows = np.vstack([self.raw_rows, new.raw_rows])
        return LabelledRows(
            self.cells.extended(new.cells.table()),
            append_ids(self.ids, new.ids, self.arguments.next_number),
            labels,
            None if self.carried is None else append_carried(self.carried, new.carried, len(new)),
            append_arguments(self.arguments, len(self), new.arguments, len(new)),
            raw_rows,
        )


def stored_rows(record: StoresRows) -> LabelledRows | None:
    """Return the rows that a record stores; None for an adapter that stores none."""
    row_store = record.row_store
    if row_store is None:
        return None
    cells = as_cells(row_store.points) if row_store.kept is None else row_store.kept
    raw_rows = record.raw_rows if isinstance(record, Adapter) else None
    return LabelledRows(
        cells,
        row_store.row_ids,
        row_store.labels,
        row_store.carried,
        record.fit_arguments,
        raw_rows,
    )


def ids_to_store(record: StoresRows, rows: LabelledRows) -> pd.Index:
    """Return the ids of a record's edited rows. Positions stay unnamed until a row is removed."""
    ids = rows.ids
    if rows.arguments.next_number is not None:
        return ids.rename(ids.name or DEFAULT_ID_NAME)
    if record.id_column is None and ids.name == DEFAULT_ID_NAME:
        return ids.rename(None)
    return ids


def known_labels(rows: LabelledRows) -> Array:
    """Return the targets of the rows that have one, in the type that suits them."""
    assert rows.labels is not None
    return np.asarray(pd.Series(rows.labels[rows.has_label]).infer_objects())


def as_cells(points: Array) -> StoredRows:
    """Wrap an adapter's vectors as columns, without a copy."""
    return StoredRows(tuple(f"x{column}" for column in range(points.shape[1])), (points,), ())


def _labels_or_missing(rows: LabelledRows) -> pd.Index:
    return pd.Index([None] * len(rows) if rows.labels is None else rows.labels)
