"""Read files of pairs, triplets and relevance judgements, whose cells name the rows of tables."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, Option
from farmetric._core.wording import format_count, quote, quote_list
from farmetric.data.files import read_table
from farmetric.data.tables.cells import canonical_text, format_cell
from farmetric.data.tables.identifiers import has_id_name


class Comparisons(NamedTuple):
    """Comparisons hold the ``positions`` of their rows, of shape (n, 2) or (n, 3).

    Pairs may have ``scores``. The ``note`` tells the user how the rows were identified.
    """

    positions: Array
    scores: Array | None
    note: str

    def as_judgements(self) -> Array:
        """Return the pairs with any scores as a third column, as `fit_queries` takes them."""
        if self.scores is None:
            return self.positions
        return np.column_stack([self.positions, self.scores])


def find_id(path: str, table: pd.DataFrame) -> str | None:
    """Guess the column by which a file of comparisons names the table's rows.

    It is a unique column of text that holds the first cell of the file's last row, or else a unique
    column that is named like an id.
    """
    example_id = canonical_text(read_table(path, text=[1]).iloc[-1, 0])
    text_columns = []
    if not example_id.isdecimal():
        text_columns = [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]
    holding_example = (name for name in text_columns if table[name].isin([example_id]).any())
    candidates = chain(holding_example, filter(has_id_name, table))
    return next((str(name) for name in candidates if table[name].is_unique), None)


def read_pairs(path: str, ids: pd.Index) -> Comparisons:
    """Read pairs of similar rows, with their scores if the file has a third column."""
    expected = "two that name rows, and optionally a third with a score"
    return _read(path, ids, "pairs", 2, expected)


def read_triplets(path: str, ids: pd.Index) -> Comparisons:
    """Read triplets of an anchor row, a nearer row and a farther row."""
    expected = "three that name rows: a row, one that is nearer to it, and one that is farther"
    return _read(path, ids, "triplets", 3, expected)


def judged_ids(path: str) -> tuple[pd.Index, pd.Index]:
    """Return the ids of the queries and of the documents that a file of judgements names.

    A .npy file has positions, and so names none. A first line may be taken for a header.
    """
    if path.lower().endswith(".npy"):
        return pd.Index([]), pd.Index([])
    columns = [0, _document_column(path, read_table(path))]
    frame = read_table(path, text=[column + 1 for column in columns])
    queries, documents = (pd.Index(frame.iloc[1:, column].unique()) for column in columns)
    return queries.map(canonical_text), documents.map(canonical_text)


def _document_column(path: str, frame: pd.DataFrame) -> int:
    """Return the position of the documents' ids. TREC's second column is the same in every line."""
    if frame.shape[1] == 4 and frame.iloc[:, 1].nunique() == 1:
        return 2
    if frame.shape[1] not in (2, 3):
        raise InputError(
            f"{path} has {format_count(frame.shape[1], 'column')}. Give one that names a query, "
            "one that names a document, and optionally a third with a grade."
        )
    return 1


def read_judgements(path: str, query_ids: pd.Index, document_ids: pd.Index) -> Comparisons:
    """Read the judgements of documents for queries, with their grades if the file has those."""
    frame = read_table(path)
    document_column = _document_column(path, frame)
    queries = _RowNames.of(path, query_ids, "queries")
    documents = _RowNames.of(path, document_ids, "documents")
    frame = _read_with_ids(path, frame, {0: queries, document_column: documents})
    positions = np.column_stack(
        [queries.find(frame.iloc[:, 0]), documents.find(frame.iloc[:, document_column])]
    )
    grades = None
    if frame.shape[1] > document_column + 1:
        column = frame.iloc[:, -1]
        grades = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if np.isnan(grades).any():
            raise InputError(
                f"Column {quote(column.name)} of {path} needs a grade in every row, but has "
                f"{quote(format_cell(column.iloc[np.isnan(grades).argmax()]))}. Give numbers: 0 "
                "for an irrelevant document, and more for a more relevant one."
            )
    note = (
        f"The {len(frame):,} judgements name queries {queries.how}, and documents {documents.how}."
    )
    return Comparisons(positions, grades, note)


@dataclass(frozen=True, eq=False)
class _RowNames:
    """These are the ``names`` by which the file at ``path`` refers to a table's rows.

    Messages call those rows by the plural ``noun``, and say ``how`` they are named.
    """

    path: str
    names: pd.Index
    noun: str
    how: str

    @classmethod
    def of(cls, path: str, ids: pd.Index, noun: str) -> Self:
        """Name the rows by their ids, or for a .npy file by their positions."""
        if path.lower().endswith(".npy"):
            ids = pd.RangeIndex(len(ids))
            how = "by their position from 0, as in NumPy"
        else:
            how = f"by {quote(ids.name)}" if ids.name else "by their number from 1"
        names = ids.map(canonical_text)
        if not names.is_unique:
            raise InputError(
                f"{path} names {noun} {how}, but some {noun} share one. Give each its own."
            )
        return cls(path, names, noun, how)

    def find(self, cells: Any) -> Array:
        """Return the position of the row that each cell names, or raise an InputError."""
        cells = np.asarray(cells)
        positions: Array = self.names.get_indexer([canonical_text(cell) for cell in cells])
        if (positions < 0).any():
            raise InputError(
                f"{self.path} names {self.noun} that the table lacks: "
                f"{quote_list(pd.unique(cells[positions < 0]))}. Name them {self.how}, or give ",
                Option("id"),
                " the column that holds those names.",
            )
        return positions


def _read_with_ids(path: str, guessed: pd.DataFrame, rows: dict[int, _RowNames]) -> pd.DataFrame:
    """Read the file again, with the columns that name ``rows`` as text. They go by position."""
    # Among text, a first line of ids looks like a header.
    starts_with_ids = all(guessed.columns[column] in rows[column].names for column in rows)
    text_columns = [column + 1 for column in rows]
    return read_table(path, text=text_columns, header=False if starts_with_ids else None)


def _read(path: str, ids: pd.Index, noun: str, n_ids: int, expected: str) -> Comparisons:
    """Read a file of up to three columns, of which the first ``n_ids`` name rows."""
    frame = read_table(path)
    if not n_ids <= frame.shape[1] <= 3:
        raise InputError(f"{path} has {format_count(frame.shape[1], 'column')}. Give {expected}.")
    rows = _RowNames.of(path, ids, "rows")
    frame = _read_with_ids(path, frame, dict.fromkeys(range(n_ids), rows))
    positions = rows.find(frame.iloc[:, :n_ids].to_numpy().ravel())

    # The columns go by position, so a header in another order should show.
    order = ""
    if n_ids == 3:
        anchor, nearer, farther = map(quote, frame.columns)
        order = f": {anchor} is nearer to {nearer} than to {farther}"
    note = f"The {len(frame):,} {noun} name rows {rows.how}{order}."
    scores = np.asarray(frame.iloc[:, n_ids]) if frame.shape[1] > n_ids else None
    return Comparisons(positions.reshape(-1, n_ids), scores, note)
