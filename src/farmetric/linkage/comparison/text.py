"""Normalise cells of text, and cut them into tokens."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.arrays import Array
from farmetric.data.tables.written.text import STORED_NUMBER, without_missing

# These vanish: accents, Hebrew's and Arabic's vowel marks, and the marks inside a code or a name.
_IGNORED = r"[\x{300}-\x{36f}\x{591}-\x{5c7}\x{64b}-\x{65f}\p{Cf}\p{Pd}/'’]"
_SEPARATORS = r"[^\pL\pN\pM]+"
# Chinese has no spaces, so each of its characters counts as a word.
_IDEOGRAPH = r"(\p{Han})"
# Unicode does not decompose these letters into a plain one and an accent.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", STORED_NUMBER: ""}
)
_BITS_PER_CHARACTER = 21


def normalise(cells: pa.Array) -> pa.Array:
    """Reduce cells to words in lower case, with single spaces. A missing cell becomes empty."""
    encoded = without_missing(cells).fill_null("").dictionary_encode()
    texts = pa.array(map(_fold, encoded.dictionary.to_pylist()), pa.string())
    texts = pc.replace_substring_regex(texts, _IGNORED, "")
    texts = pc.replace_substring_regex(texts, _IDEOGRAPH, r" \1 ")
    texts = pc.replace_substring_regex(texts, _SEPARATORS, " ")
    return pc.utf8_trim_whitespace(texts).take(encoded.indices)


def join_columns(columns: list[pa.Array]) -> pa.Array:
    """Join each row's normalised cells into one text, whose tokens do not depend on their order.

    Each cell gets a space at both ends, so that no trigram spans two cells.
    """
    padded = [
        pc.if_else(pc.equal(cells, ""), "", pc.binary_join_element_wise(" ", cells, " ", ""))
        for cells in columns
    ]
    return pc.binary_join_element_wise(*padded, "")


def code_points(texts: pa.Array) -> tuple[Array, Array]:
    """Return the characters of all the texts in one array, and the bounds of each text in it."""
    characters = np.frombuffer("".join(texts.to_pylist()).encode("utf-32-le"), np.int32)
    lengths = pc.utf8_length(texts).to_numpy()
    return characters, np.r_[0, np.cumsum(lengths)]


# A tokeniser returns the row of each token, in ascending order, and the tokens.


def trigrams(texts: pa.Array) -> tuple[Array, pa.Array]:
    """Cut texts into runs of three characters, after padding each with a space at both ends."""
    characters, bounds = code_points(pc.binary_join_element_wise(" ", texts, " ", ""))
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(bounds))
    packed = characters[:-2].astype(np.int64)
    for following in (characters[1:-1], characters[2:]):
        packed <<= _BITS_PER_CHARACTER
        packed |= following
    is_within_text = rows[:-2] == rows[2:]
    return rows[:-2][is_within_text], pa.array(packed[is_within_text])


def words(texts: pa.Array) -> tuple[Array, pa.Array]:
    """Cut texts into words."""
    return _words_matching(texts, ".")


def codes(texts: pa.Array) -> tuple[Array, pa.Array]:
    """Pick out the words that hold a digit, such as model numbers and house numbers."""
    return _words_matching(texts, r"\pN")


def _words_matching(texts: pa.Array, pattern: str) -> tuple[Array, pa.Array]:
    split = pc.split_pattern(texts, " ")
    tokens = pc.list_flatten(split)
    is_kept = pc.match_substring_regex(tokens, pattern)
    return pc.list_parent_indices(split).filter(is_kept).to_numpy(), tokens.filter(is_kept)


def _fold(text: str) -> str:
    """Fold a text's case, and separate its accents from their letters."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_LETTERS)
