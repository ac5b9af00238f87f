"""Make columns of text out of rows of cells, or out of typed values."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from farmetric.data.files import limits
from farmetric.data.tables.written.text import null_where

# The type of a column that holds an embedding in each cell.
VECTOR = pa.list_(pa.float32())


def text_chunks(rows: Iterator[Sequence[str]], width: int) -> Iterator[pa.Table]:
    """Group rows of ``width`` cells into chunks of text columns, with null for an empty cell."""
    names = [str(position) for position in range(width)]
    while batch := list(islice(rows, limits.chunk_rows(width))):
        columns = [
            pa.array([cell or None for cell in column], pa.string())
            for column in zip(*batch, strict=True)
        ]
        yield pa.table(columns, names=names)


def as_text(cells: pa.Array) -> pa.Array:
    """Spell typed values as a CSV file would."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_list(cells.type):
        numbers = pc.binary_join(cells.cast(pa.list_(pa.string())), ", ")
        return pc.binary_join_element_wise("[", numbers, "]", "")
    if pa.types.is_floating(cells.type):
        cells = null_where(cells, pc.is_nan(cells))
        # pandas stores integers as floats if one is missing.
        are_integers = not pc.equal(cells, pc.floor(cells)).false_count
        if are_integers:
            with suppress(pa.ArrowInvalid):
                cells = cells.cast(pa.int64())
    text = cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        # Drop a time of midnight, or a fraction of a second that is zero.
        return pc.replace_substring_regex(text, r" 00:00:00(?:\.0+)?$|\.0+(Z|[+-]\d+)?$", r"\1")
    return pc.ascii_capitalize(text) if cells.type == pa.bool_() else text
