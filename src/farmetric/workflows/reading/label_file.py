"""Read labels from a file of their own, and pair them with a table's rows.

A file of one column is paired by position. A file with ids, such as a sample sheet, is joined.
"""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from farmetric._core.errors import InputError, Message, Option
from farmetric._core.wording import format_count, quote, quote_list
from farmetric.data.files import match_column, read_as_written
from farmetric.data.files.names import ROW_NAME
from farmetric.data.tables.cells import canonical_text
from farmetric.workflows.label_path import label_file_path

TRANSPOSE_ADVICE = Message(
    "If the table has a column for each sample, add ", Option("transpose"), "."
)


@dataclass(frozen=True, eq=False)
class LabelFile:
    """A label file holds a table's labels as text.

    Attributes
    ----------
    path : str
    frame : DataFrame
        All its columns.
    label_column : str or None
        The column of the labels, if the user named it.
    """

    path: str
    frame: pd.DataFrame
    label_column: str | None

    @classmethod
    def read(cls, target: str | None) -> Self | None:
        """Read the file that ``target`` names, or return None if it names a column."""
        path = label_file_path(target)
        if target is None or path is None:
            return None
        frame = read_as_written(path)
        frame.attrs = {}
        frame = frame.map(lambda cell: cell if isinstance(cell, str) else _as_text(cell))
        column = target[len(path) + 1 :]
        if not column and frame.shape[1] > 2:
            raise InputError(
                f"{path} has the columns {quote_list(frame.columns, 10)}. Name that of the labels, "
                "as in ",
                Option("target", f"{path}:{frame.columns[-1]}"),
                ".",
            )
        return cls(path, frame, match_column(frame.columns, column) if column else None)

    @property
    def has_ids(self) -> bool:
        return bool(self.frame.shape[1] > 1)

    def find_id_column(self, table: pd.DataFrame, id_column: str | None) -> str:
        """Return the table's column to join by: ``id_column``, or else the likeliest one.

        A guessed column must mostly match, and be unique unless its name shows it to be the id,
        since a feature of whole numbers would match some numbered ids by chance.
        """
        if id_column is not None:
            if not self._best_key(table[id_column])[1]:
                raise self._no_match_error(table[id_column])
            return id_column
        shared = [name for name in table if name in self.frame and name != self.label_column]
        candidates = [name for name in (ROW_NAME, *shared, table.columns[0]) if name in table]
        for name in candidates:
            _, n_matches = self._best_key(table[name])
            is_mostly_matched = 2 * n_matches > min(len(table), len(self.frame))
            is_id = name in (ROW_NAME, *shared) or table[name].is_unique
            if is_mostly_matched and is_id:
                return str(name)
        raise self._no_match_error(table[candidates[0]])

    def for_rows(self, index: pd.Index, ids: pd.Series | None) -> pd.Series:
        """Return the labels of the rows with these ids, or else of those at these positions."""
        if not self.has_ids:
            return self.frame.iloc[:, 0].reindex(index)
        if ids is None:
            raise InputError(
                f"{self.path} is joined to the table by id. Name the id column with ",
                Option("id"),
                ".",
            )
        key, _ = self._best_key(ids)
        column = self.label_column or next(name for name in self.frame if name != key)
        pairs = pd.DataFrame({"id": _keys(self.frame[key]), "label": self.frame[column]})
        pairs = pairs.dropna().drop_duplicates()
        conflicts = pairs["id"][pairs["id"].duplicated()]
        if len(conflicts):
            raise InputError(
                f"{self.path} gives different labels to the ids {quote_list(conflicts.unique())}. "
                "Keep one for each."
            )
        return _keys(ids).map(pairs.set_index("id")["label"]).astype(object).rename(column)

    def check_length(self, n_rows: int) -> None:
        """Raise an InputError if labels without ids are not as many as the table's rows."""
        if not self.has_ids and len(self.frame) != n_rows:
            raise InputError(
                f"The table has {n_rows:,} rows but {self.path} has {len(self.frame):,} labels. "
                "Give one label a row in the same order, or add a column of ids. ",
                TRANSPOSE_ADVICE,
            )

    def join_note(self, ids: pd.Series) -> str:
        """Say how the labels were joined, and how many of them found no row."""
        key, _ = self._best_key(ids)
        keys = _keys(self.frame[key]).dropna()
        unused = keys[~keys.isin(_keys(ids))].unique()
        note = f"Joined the labels by {quote(key)} in {self.path}."
        if len(unused):
            note += f" The table lacks {format_count(len(unused), 'id')}: {quote_list(unused)}."
        return note

    def _best_key(self, ids: pd.Series) -> tuple[str, int]:
        """Return the column that has the most of these ids, and how many distinct ones it has."""
        wanted = set(_keys(ids).dropna())
        n_matches = {
            name: len(wanted.intersection(_keys(cells)))
            for name, cells in self.frame.items()
            if name != self.label_column
        }
        key = max(n_matches, key=n_matches.__getitem__)
        return key, n_matches[key]

    def _no_match_error(self, ids: pd.Series) -> InputError:
        return InputError(
            f"No column of {self.path} has the table's ids, such as {quote_list(ids[:2])} in "
            f"{quote(ids.name)}. Name the id column with ",
            Option("id"),
            ". ",
            TRANSPOSE_ADVICE,
        )


def _as_text(cell: object) -> str | None:
    """Write a typed cell as a text file would hold it."""
    if pd.isna(cell):
        return None
    return str(cell) if pd.api.types.is_bool(cell) else canonical_text(cell)


def _keys(ids: pd.Series) -> pd.Series:
    """Return ids in their canonical spelling, so that 7 and "7.0" match."""
    return ids.astype(object).map(canonical_text, na_action="ignore")
