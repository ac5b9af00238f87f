"""Files of pairs and of triplets, which name the rows of a table."""

from itertools import chain

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, quote, quote_list
from farmetric.apps.cli.messages import note
from farmetric.data.files import read_table
from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.identifiers import has_id_name


def find_id(path: str, table: pd.DataFrame) -> str | None:
    """A column of text that holds the file's last name, or else one that is called like an id."""
    name = canonical_text(read_table(path, text=[1]).iloc[-1, 0])
    texts = (n for n, dtype in table.dtypes.items() if dtype.kind == "O" and not name.isdecimal())
    named = chain((n for n in texts if table[n].isin([name]).any()), filter(has_id_name, table))
    return next((str(n) for n in named if table[n].is_unique), None)


def read_pairs(path: str, ids: pd.Index, notes: list[str]) -> tuple[Array, Array | None]:
    """Each pair's positions, and its score if the file has a third column."""
    wanted = "two that name rows, and perhaps a third with a score"
    positions, rest = _read(path, ids, notes, "pairs", (2, 3), wanted)
    return positions, np.asarray(rest.iloc[:, 0]) if rest.shape[1] else None


def read_triplets(path: str, ids: pd.Index, notes: list[str]) -> Array:
    wanted = "three that name rows: a row, one that is nearer to it, and one that is farther"
    return _read(path, ids, notes, "triplets", (3,), wanted)[0]


def _read(
    path: str, ids: pd.Index, notes: list[str], noun: str, widths: tuple[int, ...], wanted: str
) -> tuple[Array, pd.DataFrame]:
    """The positions that the leading columns name, and the other columns."""
    frame, count, is_npy = read_table(path), widths[0], path.lower().endswith(".npy")
    if frame.shape[1] not in widths:
        raise InputError(f"{path} has {format_count(frame.shape[1], 'column')}. Give {wanted}.")
    how = f"by {quote(ids.name)}" if ids.name else "by their number from 1"
    how = "by their position from 0, as in NumPy" if is_npy else how
    if not (known := (pd.RangeIndex(len(ids)) if is_npy else ids).map(canonical_text)).is_unique:
        raise InputError(f"The {noun} name rows {how}, but some rows share one. Give each its own.")
    # Among text, a first line of ids looks like a header.
    header = False if frame.columns[:count].isin(known).all() else None
    frame = read_table(path, text=list(range(1, count + 1)), header=header)
    ends = frame.iloc[:, :count].to_numpy().ravel()
    positions = known.get_indexer([canonical_text(end) for end in ends])
    if (positions < 0).any():
        raise InputError(
            f"{path} names rows that the table lacks: "
            f"{quote_list(pd.unique(ends[positions < 0]))}. "
            f"Name them {how}, or give --id the column that holds those names."
        )
    # The columns go by position, so a header in another order should show.
    order = ": {} is nearer to {} than to {}".format(*map(quote, frame)) if count == 3 else ""
    notes.append(f"The {len(frame):,} {noun} name rows {how}{order}.")
    note(notes[-1])
    return positions.reshape(-1, count), frame.iloc[:, count:]
