"""The spellings of categories and booleans."""

import math
import sys
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from farmetric.data.tables.cells import spell
from farmetric.data.tables.reader import Column
from farmetric.data.tables.written.guess import BOOLEANS
from farmetric.data.tables.written.text import BLANKS, MISSING_WORDS, STORED_NUMBER
from farmetric.exports.inputs import Input

# What a lookup gives for a cell that is not readable. Levels start at -1, for an unseen one.
UNREADABLE = -2.0
NO_BREAK_SPACES = "\u00a0\u202f"
# The exports strip spaces, tabs, line ends and no-break spaces. Python strips these too.
RARE_SPACES = "\v\f\x1c\x1d\x1e\x1f\x85\u1680\u2028\u2029\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
# In lower case, the words for a missing number, boolean or date.
MISSING = tuple(sorted({word.lower() for word in (*MISSING_WORDS, *BLANKS) if word.isascii()}))


@dataclass(frozen=True)
class Words:
    """The number that each stripped text stands for. The first rule that applies decides.

    1. The text is a key of ``exact``.
    2. It is a key of ``whole``, followed by a point and zeros, as a DECIMAL is written.
    3. It holds one of the ``doubtful`` pieces, or is still padded. Only Unicode normalisation could
       tell whether it is a known category, so it is unreadable.
    4. It is a key of ``folded`` once ASCII letters are lowered and ``folding`` is applied.
    5. Any other text gives ``other``.
    """

    exact: dict[str, float]
    whole: dict[str, float]
    folded: dict[str, float]
    missing: float
    other: float
    doubtful: tuple[str, ...] = ()
    folding: dict[str, str] = field(default_factory=dict)

    def mapped(self, function: Callable[[float], float]) -> "Words":
        """Return the same spellings for other numbers."""

        def convert(number: float) -> float:
            return number if number == UNREADABLE else function(number)

        def convert_all(table: dict[str, float]) -> dict[str, float]:
            return {text: convert(number) for text, number in table.items()}

        return replace(
            self,
            exact=convert_all(self.exact),
            whole=convert_all(self.whole),
            folded=convert_all(self.folded),
            missing=convert(self.missing),
            other=convert(self.other),
        )


def words_of(source: Input) -> Words:
    """Return the grammar of a column of booleans or categories."""
    if source.kind == "boolean":
        return Words(
            exact={"": math.nan},
            whole={"0": 0.0, "1": 1.0},
            folded=dict.fromkeys(MISSING, math.nan) | BOOLEANS,
            missing=math.nan,
            other=UNREADABLE,
        )
    column = source.column
    levels = [level for level in column.levels if level]
    canonical = [spell(level) for level in levels]
    exact = _read(column, [*levels, *canonical, *_unicode_forms(levels), *BLANKS])
    folded: dict[str, float]
    if column.one_hot is None:
        # An ordered category keeps its case.
        folded = {word: exact[word] for word in ("true", "false") if word in exact}
    else:
        # So does a single letter. Of levels that differ only in case, the first is the commonest.
        longer = [level for level in reversed(levels) if len(spell(level)) > 1]
        folded = {spell(level).casefold(): exact[level] for level in longer}
    wholes = [text for text in canonical if _is_whole_number(text)]
    # No level ends in this many zeros, so these are not read as exact matches.
    padded = _read(column, [f"{text}.{'0' * 40}" for text in wholes])
    folding, doubtful = _unicode_rules(levels, folded)
    return Words(
        exact=dict.fromkeys(_float_renderings(levels), UNREADABLE) | exact,
        whole={text.partition(".")[0]: number for text, number in padded.items()},
        folded=folded,
        missing=math.nan,
        other=math.nan if column.one_hot is None else -1.0,
        doubtful=('="', "\r", STORED_NUMBER, *doubtful),
        folding=folding,
    )


def _read(column: Column, texts: list[str]) -> dict[str, float]:
    """Ask the model's own reader what each text means."""
    distinct = list(dict.fromkeys(texts))
    numbers = column.numbers(pd.Series(distinct, dtype=object, name="cells"))[0]
    return dict(zip(distinct, numbers.tolist(), strict=True))


def _is_whole_number(text: str) -> bool:
    return spell(f"{text}.0") == text


def _unicode_forms(levels: list[str]) -> list[str]:
    """List the usual cases of each level that is not ASCII, composed and decomposed."""
    return [
        unicodedata.normalize(form, case(level))
        for level in levels
        if not level.isascii()
        for case in (str, str.lower, str.upper, str.title)
        for form in ("NFC", "NFD")
    ]


def _unicode_rules(levels: list[str], folded: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Sort the characters that could spell a level in another way.

    Returns those that case folding replaces by one character, with that character, and the rest.
    """
    keys = "\n".join([*levels, *folded])
    decomposed = unicodedata.normalize("NFD", keys)
    doubtful = {mark for char in set(keys) for mark in unicodedata.normalize("NFD", char)[1:]}
    # Normalisation also reorders marks that follow each other.
    doubtful |= {
        second
        for first, second in pairwise(decomposed)
        if unicodedata.combining(first) and unicodedata.combining(second)
    }
    alphabet = set(keys + decomposed)
    folded_alphabet = set("".join(folded))
    # A database with a Turkish locale would lower this to a dotless i.
    folding = {"I": "i"} if "i" in folded_alphabet else {}
    for char in _changeable_characters():
        composed = unicodedata.normalize("NFC", char)
        lowered = composed.casefold()
        if composed == char and len(lowered) == 1:
            if lowered in folded_alphabet:
                folding[char] = lowered
        elif composed != char:
            if alphabet.issuperset(composed) or alphabet.issuperset(lowered):
                doubtful.add(char)
        elif lowered in keys or (char.lower() != char and char.lower()[0] in folded_alphabet):
            doubtful.add(char)
    return folding, sorted(doubtful)


@cache
def _changeable_characters() -> list[str]:
    """List the characters beyond ASCII that case folding or normalisation changes."""
    characters = map(chr, range(128, sys.maxunicode + 1))
    return [
        char
        for char in characters
        if char.casefold() != char or not unicodedata.is_normalized("NFC", char)
    ]


def _float_renderings(levels: list[str]) -> list[str]:
    """List how engines print those floats among the levels that Python prints otherwise.

    As text these would be unseen categories, and as floats known ones or missing values.
    """
    numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    renderings = ["nan", "NaN"] if numbers.notna().all() else []
    for level, number in zip(levels, numbers, strict=True):
        if not np.isfinite(number) or spell(float(level)) != level:
            continue
        mantissa, mark, exponent = f"{float(level):.15g}".partition("e")
        with_point = mantissa if "." in mantissa else f"{mantissa}.0"
        candidates = [mantissa + mark + exponent, with_point + mark + exponent]
        if mark:
            candidates.append(np.format_float_scientific(float(level), trim="-"))
        renderings += [text for text in candidates if spell(text) != level]
    return renderings
