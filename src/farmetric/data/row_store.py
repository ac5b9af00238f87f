"""Hold the rows that a fitted model keeps for look-up, with their ids and carried columns.

A carried column is stored only to be shown beside a row, such as a title or a URL.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import quote_list
from farmetric.data.row_numbers import DEFAULT_ID_NAME
from farmetric.data.tables import StoredRows, Table, as_table, store_rows
from farmetric.data.tables.cells import canonical_text
from farmetric.search.index import ApproximateIndex, Index


@dataclass(frozen=True, eq=False)
class RowStore:
    """Store rows as points in the learned space, with their ids, targets and original columns.

    Attributes
    ----------
    points : ndarray of shape (n_rows, n_dimensions)
        The rows in the learned space.
    ids : StoredRows or None
        One column of ids, or None if the rows are identified by position.
    labels : ndarray of shape (n_rows,) or None
        The target of each row.
    kept : StoredRows or None
        The input columns that the model kept.
    carried : StoredRows or None
        The columns that are stored only to be shown.
    """

    points: Array
    ids: StoredRows | None
    labels: Array | None
    kept: StoredRows | None
    carried: StoredRows | None

    def check(self, width: int) -> None:
        """Raise a ValueError unless all fields have the same rows, in ``width`` dimensions."""
        n_rows = len(self.points)
        require(is_finite(self.points, n_rows, width), "the metric and the training rows")
        require(self.ids is None or len(self.ids.names) == 1, "the ids")
        require(self.labels is None or self.labels.shape == (n_rows,), "the labels")
        for rows in filter(None, (self.kept, self.ids, self.carried)):
            rows.check(n_rows)

    @cached_property
    def row_ids(self) -> pd.Index:
        """Return the id of each row, or its position if there are no ids."""
        if self.ids is None:
            return pd.RangeIndex(len(self.points), name=DEFAULT_ID_NAME)
        return pd.Index(self.ids.table().column(0).infer_objects())

    @cached_property
    def position_by_id(self) -> pd.Series:
        """Map each id, as text, to the position of the first row that has it."""
        positions = pd.Series(np.arange(len(self.points)), self.row_ids.map(canonical_text))
        return positions[~positions.index.duplicated()]

    @cached_property
    def index(self) -> Index:
        """Return a nearest-neighbour index of the points."""
        return ApproximateIndex.of(self.points)

    @property
    def columns(self) -> dict[str, StoredRows]:
        """Map each column's name to the `StoredRows` that holds it. Carried columns come last."""
        stores = [store for store in (self.kept, self.carried) if store is not None]
        return {name: store for store in stores for name in store.names}


def row_ids(X: Any, table: Table, column: int | None) -> pd.Index:
    """Return the ids of the rows of X, which ``table`` holds too.

    In order of preference, they are a named index, the id column at position ``column``, an
    unnamed index, or the rows' positions.
    """
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(table.n_rows)
    if index.name is None and column is not None:
        return pd.Index(table.column(column))
    return index.to_flat_index()


def store_ids(ids: pd.Index) -> StoredRows | None:
    """Store ids as one column, or return None if they are only the rows' positions."""
    if ids.name is None and ids.equals(pd.RangeIndex(len(ids))):
        return None
    name = DEFAULT_ID_NAME if ids.name is None else str(ids.name)
    return store_rows(Table(pd.DataFrame({name: ids}), (name,), True), [0])


def store_carried(table: Table, carry: Any) -> StoredRows | None:
    """Store the columns to carry, or return None if there are none.

    ``carry`` either names columns of the table, or is itself data with the same rows.
    """
    if carry is None:
        return None
    if isinstance(carry, str):
        return _store_named_columns(table, [carry])
    if isinstance(carry, list | tuple | pd.Index):
        return _store_named_columns(table, list(dict.fromkeys(map(str, carry))))
    if isinstance(carry, pd.Series | dict):
        carry = pd.DataFrame(carry)
    carried = as_table(carry)
    if carried.n_rows != table.n_rows:
        raise InputError(f"X has {table.n_rows} rows but carry has {carried.n_rows}.")
    return store_rows(carried, np.arange(len(carried.names)))


def _store_named_columns(table: Table, names: list[str]) -> StoredRows | None:
    if not names:
        return None
    absent = [name for name in names if name not in table.names]
    if absent:
        raise InputError(
            f"X lacks the columns to carry: {quote_list(absent)}. Give carry as names of its "
            "columns, or as a frame with the same rows."
        )
    return store_rows(table, [table.names.index(name) for name in names])


def carried_for_new_rows(stored: StoredRows | None, table: Table, carry: Any) -> StoredRows | None:
    """Collect the values that new rows have for the columns that the stored rows carry.

    A column is taken from ``carry`` if it is there, and otherwise from the new rows' ``table``.
    """
    carried_names = () if stored is None else stored.names
    sources = [table]
    given = store_carried(table, carry)
    if given is not None:
        unknown = [name for name in given.names if name not in carried_names]
        if unknown:
            raise InputError(
                f"The stored rows do not carry {quote_list(unknown)}, so new ones cannot."
            )
        sources.append(given.table())
    columns = {}
    for source in sources:
        for name in carried_names:
            if name in source.names:
                columns[name] = source.column(source.names.index(name)).array
    return store_carried(table, pd.DataFrame(columns)) if columns else None


def append_carried(stored: StoredRows, new: StoredRows | None, n_new: int) -> StoredRows:
    """Append the new rows' carried columns, with missing cells where they lack a column."""
    frame = pd.DataFrame(index=range(n_new)) if new is None else new.frame(np.arange(n_new))
    absent = [name for name in stored.names if name not in frame]
    if absent:
        warn(f"The new rows lack {quote_list(absent)}, which is stored as missing for them.")
    frame = frame.assign(**dict.fromkeys(absent))
    return stored.extended(Table(frame[list(stored.names)], stored.names, True))
