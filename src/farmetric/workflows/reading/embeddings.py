"""Find the embeddings and the ids in a file's table, for an adapter."""

from collections.abc import Collection
from dataclasses import asdict
from itertools import chain

import pandas as pd

from farmetric._core.errors import InputError
from farmetric.data.files import match_column, read_table
from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.identifiers import has_id_name
from farmetric.data.tables.vectors import holds_truncated_vectors, holds_vectors
from farmetric.workflows.job import Listener
from farmetric.workflows.reading.files import ReadOptions


def guess_id(table: pd.DataFrame, judged: Collection[str] = ()) -> str | None:
    """Return the column of ids, if there is one. It has no duplicates.

    It is the first that holds all the ``judged`` ids, or else the first that is named like an id.
    """
    candidates = [
        name
        for name, column in table.items()
        if not holds_vectors(column) and (column.dtype.kind != "f" or has_id_name(name))
    ]
    unique = [name for name in candidates if table[name].is_unique]
    named = [name for name in unique if has_id_name(name)]
    holding = (
        name for name in (*named, *unique) if set(judged) <= set(table[name].map(canonical_text))
    )
    return next(chain(holding if len(judged) else (), named), None)


def row_index(table: pd.DataFrame, id_column: str | None) -> pd.Index:
    """Return the rows' ids, or without a column of those their numbers from 1."""
    return pd.RangeIndex(1, len(table) + 1) if id_column is None else pd.Index(table[id_column])


def embedding_columns(
    table: pd.DataFrame, candidates: list[str], carried: Collection[str] = ()
) -> list[str]:
    """Return the candidates that hold vectors, or else those of numbers that are not carried."""
    vectors = [
        name
        for name in candidates
        if holds_vectors(table[name]) or holds_truncated_vectors(table[name])
    ]
    numbers = [name for name in candidates if table[name].dtype.kind in "iuf"]
    return vectors or [name for name in numbers if name not in carried]


def read_queries(
    path: str,
    reading: ReadOptions,
    listener: Listener,
    id_column: str | None = None,
    judged: Collection[str] = (),
) -> pd.DataFrame:
    """Read the embeddings of queries, indexed by their ids.

    Without an ``id_column``, `guess_id` finds that by the ``judged`` ids.
    """
    table = read_table(path, text=[id_column] if id_column else [], **asdict(reading))
    listener.note(*table.attrs["notes"])
    table.attrs = {}
    if id_column is None:
        id_column = guess_id(table, judged)
    else:
        id_column = match_column(table.columns, id_column)
    names = embedding_columns(table, [name for name in table if name != id_column])
    if not names:
        raise InputError(
            f"{path} holds no embeddings: neither a column of vectors nor columns of numbers."
        )
    return table[names].set_axis(row_index(table, id_column))
