"""Cells as text: what counts as missing, and the tidying that every text column gets."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from farmetric.tables.cells import MISSING_WORDS

# Leads a fraction that a workbook stored as a number: its point is a decimal point, whatever
# the cells typed as text around it use. The character is invisible and never reaches a frame.
STORED_NUMBER = "\u2060"

VECTOR = pa.list_(pa.float32())

# Nobody names a category like this, so these are missing in any column.
BLANKS = (
    *("", "?", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
    *("#NV", "#WERT!"),
)


def is_gap(cell: str) -> bool:
    """Tell whether a cell would be missing in a number column."""
    return cell in BLANKS or cell.lower() in MISSING_WORDS


def without(cells: pa.Array, unwanted: pa.Array) -> pa.Array:
    """Make the marked cells null."""
    if not unwanted.true_count:
        return cells
    return pc.if_else(unwanted, pa.scalar(None, cells.type), cells)


def tidy(cells: pa.Array) -> pa.Array:
    """Strip cells, spell their accents and spaces one way, and make the blank ones null."""
    if pc.string_is_ascii(cells).false_count:
        cells = pc.replace_substring(cells, STORED_NUMBER, "")
        cells = pc.replace_substring_regex(cells, "[\u00a0\u202f]", " ")
        cells = normalise(cells, "NFC")
    cells = pc.utf8_trim_whitespace(cells)
    if pc.starts_with(cells, '="').true_count:  # how exports keep Excel from dropping zeros
        cells = pc.replace_substring_regex(cells, r'^="([^"]*)"$', r"\1")
    return without(cells, pc.is_in(cells, pa.array(BLANKS)))


def without_gaps(cells: pa.Array) -> pa.Array:
    """Strip cells and make every spelling of a missing value null."""
    cells = pc.utf8_trim_whitespace(cells)
    words = pa.array([*MISSING_WORDS, *(blank.lower() for blank in BLANKS)])
    return without(cells, pc.is_in(pc.ascii_lower(cells), words))


def normalise(cells: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """Bring cells to a Unicode normal form."""
    # Arrow's own utf8_normalize leaves accents decomposed in some releases.
    coded = cells.dictionary_encode()
    words = [unicodedata.normalize(form, word) for word in coded.dictionary.to_pylist()]
    return pa.array(words, pa.string()).take(coded.indices)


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
            with suppress(pa.ArrowInvalid):  # pandas stores ids with a gap as floats
                cells = cells.cast(pa.int64())
    text = cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(text, r" 00:00:00(\.0+)?$|\.0+$", "")
    return pc.ascii_capitalize(text) if cells.type == pa.bool_() else text
