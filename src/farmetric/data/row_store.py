"""Stored rows that can be looked up, and what they are called."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import quoted
from farmetric.data.row_numbers import ROW as ROW
from farmetric.data.tables import StoredRows, Table, as_table, store_rows
from farmetric.data.tables.cells import spell
from farmetric.search.index import ApproximateIndex, Index


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Rows in the learned space, with their ids, their targets and other columns of theirs."""

    points: Array
    ids: StoredRows | None
    labels: Array | None
    kept: StoredRows | None
    carried: StoredRows | None

    def check(self, width: int) -> None:
        """Raise a ValueError unless all its parts have the same rows, with points of this width."""
        n_rows = len(self.points)
        require(is_finite(self.points, n_rows, width), "the metric and the training rows")
        require(self.ids is None or len(self.ids.names) == 1, "the ids")
        require(self.labels is None or self.labels.shape == (n_rows,), "the labels")
        for rows in filter(None, (self.kept, self.ids, self.carried)):
            rows.check(n_rows)

    @cached_property
    def row_ids(self) -> pd.Index:
        return ids_as_index(self.ids, len(self.points))

    @cached_property
    def places(self) -> pd.Series:
        """By each id as it is spelled, the first row that has it."""
        places = pd.Series(np.arange(len(self.points)), self.row_ids.map(spell))
        return places[~places.index.duplicated()]

    @cached_property
    def index(self) -> Index:
        return ApproximateIndex.of(self.points)

    @property
    def columns(self) -> dict[str, StoredRows]:
        """By name, where each column is stored. The carried ones come last."""
        parts = (part for part in (self.kept, self.carried) if part is not None)
        return {name: part for part in parts for name in part.names}


def ids_as_index(ids: StoredRows | None, n_rows: int) -> pd.Index:
    if ids is None:
        return pd.RangeIndex(n_rows, name=ROW)
    return pd.Index(ids.table().column(0).infer_objects())


def row_ids(X: Any, table: Table, column: int | None) -> pd.Index:
    """A named index, or else the id column, or else the index or the positions."""
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(table.n_rows)
    if index.name is None and column is not None:
        return pd.Index(table.column(column))
    return index.to_flat_index()


def store_ids(ids: pd.Index) -> StoredRows | None:
    """None if they are only the rows' positions."""
    if ids.name is None and ids.equals(pd.RangeIndex(len(ids))):
        return None
    name = ROW if ids.name is None else str(ids.name)
    return store_rows(Table(pd.DataFrame({name: ids}), (name,), True), [0])


def store_carried(table: Table, carry: Any) -> StoredRows | None:
    """The columns of the table that ``carry`` names, or those that it holds."""
    if carry is None:
        return None
    if isinstance(carry, str | list | tuple | pd.Index):
        names = [carry] if isinstance(carry, str) else list(dict.fromkeys(map(str, carry)))
        if absent := [name for name in names if name not in table.names]:
            raise InputError(
                f"X lacks the columns to carry: {quoted(absent)}. Give carry as names of its "
                "columns, or as a frame with the same rows."
            )
        return store_rows(table, [table.names.index(name) for name in names]) if names else None
    given = as_table(pd.DataFrame(carry) if isinstance(carry, pd.Series | dict) else carry)
    if given.n_rows != table.n_rows:
        raise InputError(f"X has {table.n_rows} rows but carry has {given.n_rows}.")
    return store_rows(given, np.arange(len(given.names)))


def new_carried(stored: StoredRows | None, table: Table, carry: Any) -> StoredRows | None:
    """Return those of the carried columns that new rows have, in ``carry`` or in their table."""
    given = store_carried(table, carry)
    names = () if stored is None else stored.names
    if unknown := [name for name in (given.names if given else ()) if name not in names]:
        raise InputError(f"The stored rows do not carry {quoted(unknown)}, so new ones cannot.")
    columns = {}
    for source in [table] if given is None else [table, given.table()]:
        for name in filter(source.names.__contains__, names):
            columns[name] = source.column(source.names.index(name)).array
    return store_carried(table, pd.DataFrame(columns)) if columns else None


def append_carried(stored: StoredRows, new: StoredRows | None, n_new: int) -> StoredRows:
    """Return the carried columns of both, with missing cells where the new rows lack a column."""
    frame = pd.DataFrame(index=range(n_new)) if new is None else new.frame(np.arange(n_new))
    if absent := [name for name in stored.names if name not in frame]:
        warn(f"The new rows lack {quoted(absent)}, which is stored as missing for them.")
    frame = frame.assign(**dict.fromkeys(absent))
    return stored.extended(Table(frame[list(stored.names)], stored.names, True))
