"""Read files of pairs and of triplets, whose cells name the rows of a table."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, Option
from farmetric._core.wording import format_count, quote, quote_list
from farmetric.data.files import read_table
from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.identifiers import has_id_name


class Comparisons(NamedTuple):
    """Comparisons hold the ``positions`` of their rows, of shape (n, 2) or (n, 3).

    Pairs may have ``scores``. The ``note`` tells the user how the rows were identified.
    """

    positions: Array
    scores: Array | None
    note: str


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
    expected = "two that name rows, and perhaps a third with a score"
    return _read(path, ids, "pairs", 2, expected)


def read_triplets(path: str, ids: pd.Index) -> Comparisons:
    """Read triplets of an anchor row, a nearer row and a farther row."""
    expected = "three that name rows: a row, one that is nearer to it, and one that is farther"
    return _read(path, ids, "triplets", 3, expected)


def _read(path: str, ids: pd.Index, noun: str, n_ids: int, expected: str) -> Comparisons:
    """Read a file of up to three columns, of which the first ``n_ids`` name rows."""
    frame = read_table(path)
    if not n_ids <= frame.shape[1] <= 3:
        raise InputError(f"{path} has {format_count(frame.shape[1], 'column')}. Give {expected}.")
    if path.lower().endswith(".npy"):
        ids = pd.RangeIndex(len(ids))
        how = "by their position from 0, as in NumPy"
    else:
        how = f"by {quote(ids.name)}" if ids.name else "by their number from 1"
    row_names = ids.map(canonical_text)
    if not row_names.is_unique:
        raise InputError(f"The {noun} name rows {how}, but some rows share one. Give each its own.")

    # Among text, a first line of ids looks like a header.
    header = False if frame.columns[:n_ids].isin(row_names).all() else None
    frame = read_table(path, text=list(range(1, n_ids + 1)), header=header)
    cells = frame.iloc[:, :n_ids].to_numpy().ravel()
    positions = row_names.get_indexer([canonical_text(cell) for cell in cells])
    if (positions < 0).any():
        raise InputError(
            f"{path} names rows that the table lacks: "
            f"{quote_list(pd.unique(cells[positions < 0]))}. "
            f"Name them {how}, or give ",
            Option("id"),
            " the column that holds those names.",
        )

    # The columns go by position, so a header in another order should show.
    order = ""
    if n_ids == 3:
        anchor, nearer, farther = map(quote, frame.columns)
        order = f": {anchor} is nearer to {nearer} than to {farther}"
    note = f"The {len(frame):,} {noun} name rows {how}{order}."
    scores = np.asarray(frame.iloc[:, n_ids]) if frame.shape[1] > n_ids else None
    return Comparisons(positions.reshape(-1, n_ids), scores, note)
