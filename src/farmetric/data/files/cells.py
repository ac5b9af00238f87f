"""From rows of cells, or typed values, to columns of text."""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from farmetric.data.tables.written.text import without

VECTOR = pa.list_(pa.float32())


def text_table(rows: Sequence[Sequence[str | None]], width: int) -> pa.Table:
    """Turn rows of equal length into columns of text, with null for an empty cell."""
    columns = zip(*rows, strict=True) if rows else [()] * width
    arrays = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
    return pa.table(arrays, names=[str(position) for position in range(width)])


def as_text(cells: pa.Array) -> pa.Array:
    """Spell typed values as a CSV file would."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_list(cells.type):
        numbers = pc.binary_join(cells.cast(pa.list_(pa.string())), ", ")
        return pc.binary_join_element_wise("[", numbers, "]", "")
    if pa.types.is_floating(cells.type):
        cells = without(cells, pc.is_nan(cells))
        if not pc.equal(cells, pc.floor(cells)).false_count:
            with suppress(
                pa.ArrowInvalid
            ):  # pandas stores whole numbers as floats if one is missing
                cells = cells.cast(pa.int64())
    text = cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(text, r" 00:00:00(?:\.0+)?$|\.0+(Z|[+-]\d+)?$", r"\1")
    return pc.ascii_capitalize(text) if cells.type == pa.bool_() else text
