"""Take a user's table apart into its records' ids and their other columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from farmetric._core.errors import ForPrograms, InputError, Message, Option
from farmetric._core.wording import quote, quote_list
from farmetric.data.files.names import fold_name, match_column
from farmetric.data.lazy import in_memory
from farmetric.data.tables import StoredRows, Table, as_table, store_rows
from farmetric.data.tables.cells import canonical_text, distinct_cells
from farmetric.data.tables.identifiers import MIN_ID_DISTINCT_SHARE, has_id_name
from farmetric.data.tables.stored_rows import StoredColumn


@dataclass(frozen=True, eq=False)
class Records:
    """Records have distinct ``ids``, named after their column if they had one, and a ``frame``."""

    ids: pd.Index
    frame: pd.DataFrame

    @classmethod
    def of(
        cls, X: Any, id_column: str | None, table_name: str, dropped: Sequence[str] = ()
    ) -> Self:
        """Read a table to fit to, which messages call by its ``table_name``.

        Without an ``id_column``, or one that is found, the index names the records.
        """
        index, frame = _as_frame(X)
        if len(frame) == 0:
            raise InputError(f"There are no records in {table_name}.")
        if id_column is None:
            id_column = _find_id_column(frame, dropped)
        try:
            ids = index if id_column is None else _pop_ids(frame, id_column)
        except InputError as error:
            raise InputError(f"In {table_name}: {error}") from None
        if problem := _why_no_ids(ids.to_series()):
            source = "index" if id_column is None else f"column {quote(ids.name)}"
            remedy = (
                "reset the index" if id_column is None else Message(Option("drop"), " this one")
            )
            raise InputError(
                f"The {source} of {table_name} cannot name its records, since {problem}. Give ",
                Option("id"),
                ForPrograms(" (in Python, id=)"),
                " a column of distinct ids, or ",
                remedy,
                ".",
            )
        return cls(ids, frame)

    @classmethod
    def of_new(cls, X: Any, id_names: list[str]) -> Self:
        """Read records to match, whose ids are in the first of these columns that they have."""
        index, frame = _as_frame(X)
        names = set(map(fold_name, frame))
        present = [name for name in id_names if fold_name(name) in names]
        return cls(_pop_ids(frame, present[0]) if present else index, frame)

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class StoredRecords:
    """These are records in the form that a model file holds, with only the compared columns."""

    ids: StoredColumn
    id_name: str | None
    rows: StoredRows

    @classmethod
    def of(cls, records: Records, columns: list[str | None]) -> Self:
        """Copy the ids, and those of the compared columns that this table has."""
        names = [name for name in columns if name is not None]
        table = Table(records.frame[names], tuple(names), named=True)
        id_name = None if records.ids.name is None else str(records.ids.name)
        ids = StoredColumn.of(records.ids.to_series())
        return cls(ids, id_name, store_rows(table, np.arange(len(names))))

    def __len__(self) -> int:
        return len(self.ids.values)

    def check(self) -> None:
        """Raise a ValueError unless there is one id and one row for each record."""
        self.ids.check(len(self))
        self.rows.check(len(self))

    def restore(self) -> Records:
        """Return the records with a frame."""
        ids = pd.Index(self.ids.cells(slice(None)), name=self.id_name).infer_objects()
        return Records(ids, self.rows.table().values)


def without_nested_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Leave out the columns of vectors, lists or dicts, which have no text to compare."""
    first_cells = {name: next(iter(frame[name].dropna()), None) for name in frame}
    return frame[[name for name, cell in first_cells.items() if not is_list_like(cell)]]


def _as_frame(X: Any) -> tuple[pd.Index, pd.DataFrame]:
    """Return any table's index, and its columns under names of text with a plain index."""
    [X] = in_memory(X)
    is_frame = isinstance(X, pd.DataFrame)
    if is_frame and len(X) == 0:
        frame = X.rename(columns=str)
    else:
        table = as_table(X)
        if table.is_sparse:
            raise InputError("A sparse matrix holds no records to link. Pass a data frame.")
        columns = map(table.column, range(len(table.names)))
        frame = pd.DataFrame({column.name: column.array for column in columns})
    frame.attrs = {"conventions": X.attrs.get("conventions", {}) if is_frame else {}}
    return X.index.to_flat_index() if is_frame else frame.index, frame.reset_index(drop=True)


def _pop_ids(frame: pd.DataFrame, id_column: str) -> pd.Index:
    return pd.Index(frame.pop(match_column(frame.columns, id_column)))


def _find_id_column(frame: pd.DataFrame, dropped: Sequence[str]) -> str | None:
    """Return a column that is named id, or is first and named like an id, if its values differ.

    Any other, such as a tax number, is more likely to be evidence than a name for the row. An id
    with a few gaps or repeats must not be compared, so unless it is dropped it is returned, and
    then refused.
    """
    named_id = [name for name in frame if fold_name(name) == "id"]
    first = [name for name in frame.columns[:1] if has_id_name(name)]
    for name in named_id:
        is_mostly_distinct = frame[name].nunique() >= MIN_ID_DISTINCT_SHARE * len(frame)
        if is_mostly_distinct and fold_name(name) not in map(fold_name, dropped):
            return str(name)
    return next((name for name in named_id + first if not _why_no_ids(frame[name])), None)


def _why_no_ids(cells: pd.Series) -> str | None:
    codes, distinct = distinct_cells(cells)
    texts = pd.Index([*map(canonical_text, distinct), ""])[codes]
    if (texts == "").any():
        return "some cells are empty"
    if texts.has_duplicates:
        return f"it repeats {quote_list(texts[texts.duplicated()].unique())}"
    return None
