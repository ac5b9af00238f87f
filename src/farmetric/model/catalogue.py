"""Stored rows that can be looked up, and what they are called."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from farmetric.arrays import Array
from farmetric.checks import is_finite, require
from farmetric.errors import InputError
from farmetric.model.index import ApproximateIndex, Index
from farmetric.notes import warn
from farmetric.tables import StoredRows, Table, as_table, store_rows
from farmetric.tables.cells import spell
from farmetric.wording import quote, quoted

# What ids are called that come from an unnamed index, or that only count the rows.
ROW = "row"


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


def are_numbers(ids: pd.Index) -> bool:
    """Whether they only count the rows, and so name none that was seen before."""
    return ids.name in (None, ROW) and ids.dtype.kind == "i"


def more_ids(ids: StoredRows | None, n_rows: int, new: pd.Index) -> StoredRows | None:
    """The ids of so many stored rows, and then those of new ones. Row numbers are counted on."""
    known = ids_as_index(ids, n_rows)
    is_count = are_numbers(new)
    if is_count and known.name == ROW and known.dtype.kind == "i" and new.isin(known).any():
        new = pd.RangeIndex(known.max() + 1, known.max() + 1 + len(new))
    elif is_count and known.name != ROW:
        raise InputError(
            f"The stored rows are named by {quote(known.name)}, which the new rows lack. Add it."
        )
    return store_ids(known.append(new).rename(None if ids is None else known.name))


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


def more_carried(carried: StoredRows | None, table: Table, carry: Any) -> StoredRows | None:
    """With the new rows' cells in the same columns, from ``carry`` or else from the table."""
    given = store_carried(table, carry)
    names = () if carried is None else carried.names
    if unknown := [name for name in (given.names if given else ()) if name not in names]:
        raise InputError(f"The stored rows do not carry {quoted(unknown)}, so new ones cannot.")
    if carried is None:
        return None
    sources = [table] if given is None else [table, given.table()]
    found = {n: x.column(x.names.index(n)) for x in sources for n in names if n in x.names}
    if absent := [name for name in names if name not in found]:
        warn(f"The new rows lack {quoted(absent)}, which is stored as missing for them.")
    blank = [None] * table.n_rows
    frame = pd.DataFrame({name: found[name].array if name in found else blank for name in names})
    return carried.extended(Table(frame, names, True))
