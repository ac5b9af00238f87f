"""Tidy cells of text, and define which of them count as missing."""

import unicodedata
from collections.abc import Callable
from functools import wraps
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

# This prefix marks a non-integer that a workbook stored as a number. Its point is a decimal point,
# whatever the text cells around it use. The character is invisible and never reaches a frame.
STORED_NUMBER = "\u2060"

# Nobody names a category like this, so these are missing in any column.
BLANKS = (
    *("", "?", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
    *("#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!"),
    *("#GETTING_DATA", "#PYTHON!", "#EXTERNAL!", "#TIMEOUT!", "#ERROR!"),
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#ÜBERLAUF!", "#VALEUR!", "#NOM?", "#¡VALOR!"),
)
# These mean "no value" among numbers, booleans and dates. Among categories they are text.
MISSING_WORDS = frozenset({
    *("?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat"),
    *("null", "(null)", "none", "nil", "missing", "0000-00-00", "0000-00-00 00:00:00"),
})  # fmt: skip

CleaningStep = Callable[[pa.Array], pa.Array]


def is_missing(cell: str) -> bool:
    """Tell whether a cell would be missing in a number column."""
    return cell in BLANKS or cell.lower() in MISSING_WORDS


def null_where(cells: pa.Array, unwanted: pa.Array) -> pa.Array:
    """Return the cells, with null wherever the boolean mask ``unwanted`` is true."""
    if not unwanted.true_count:
        return cells
    return pc.if_else(unwanted, pa.scalar(None, cells.type), cells)


def skip_if_clean(step: CleaningStep, n_probed: int = 10_000) -> CleaningStep:
    """Decorate a cleaning step so that it skips a long column which it would not change.

    If the first ``n_probed`` cells are mostly duplicates, the step is tried on the column's
    distinct cells first. Most columns need no change.
    """

    @wraps(step)
    def checked(cells: pa.Array) -> pa.Array:
        if len(cells) > n_probed and len(cells[:n_probed].unique()) < n_probed / 2:
            distinct = cells.unique()
            if step(distinct).equals(distinct):
                return cells
        return step(cells)

    return checked


@skip_if_clean
def tidy(cells: pa.Array) -> pa.Array:
    """Strip cells, normalise their accents and spaces, and make the blank ones null."""
    if pc.string_is_ascii(cells).false_count:
        cells = pc.replace_substring(cells, STORED_NUMBER, "")
        cells = pc.replace_substring_regex(cells, "[\u00a0\u202f]", " ")
        cells = normalise(cells, "NFC")
    cells = pc.utf8_trim_whitespace(cells)
    if pc.starts_with(cells, '="').true_count:  # how exports keep Excel from dropping zeros
        cells = pc.replace_substring_regex(cells, r'^="([^"]*)"$', r"\1")
    return null_where(cells, pc.is_in(cells, pa.array(BLANKS)))


def is_tidy(cell: str) -> bool:
    """Tell whether `tidy` would certainly leave one cell unchanged, without Arrow's overhead."""
    return cell.isascii() and cell == cell.strip() and cell not in BLANKS and cell[:2] != '="'


def without_missing(cells: pa.Array) -> pa.Array:
    """Strip cells and make every spelling of a missing value null."""
    cells = pc.utf8_trim_whitespace(cells)
    words = pc.ascii_lower(pa.array([*MISSING_WORDS, *BLANKS]))
    return null_where(cells, pc.is_in(pc.ascii_lower(cells), words))


def normalise(cells: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """Bring cells to a Unicode normal form."""
    # Arrow's own utf8_normalize leaves accents decomposed in some releases.
    encoded = cells.dictionary_encode()
    words = [unicodedata.normalize(form, word) for word in encoded.dictionary.to_pylist()]
    return pa.array(words, cells.type).take(encoded.indices)


def try_cast(cells: pa.Array, target: pa.DataType) -> pa.Array | None:
    """Cast all the cells, or return None if any of them cannot be cast."""
    try:
        # A cast that fails still visits every cell, slowly, so try a few first.
        cells[:50].cast(target)
        return cells.cast(target)
    except pa.ArrowInvalid:
        return None
