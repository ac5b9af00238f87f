"""Turn the spellings of a column's categories or booleans into lookup tables.

`predict` matches a category after Unicode normalisation and case folding, which neither SQL nor
ONNX offers. So the likely spellings of each level are listed in advance, and a text that might be
yet another spelling of one is unreadable rather than unseen.
"""

import math
import sys
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.reader import ColumnReader
from farmetric.data.tables.written.guess import BOOLEANS
from farmetric.data.tables.written.text import BLANKS, MISSING_WORDS, STORED_NUMBER
from farmetric.exports.inputs import ExportInput

# A lookup gives a level's index, NaN for a missing value, or one of these codes.
_UNSEEN = -1.0
UNREADABLE = -2.0

NO_BREAK_SPACES = "\u00a0\u202f"
_TYPOGRAPHIC_SPACES = "".join(chr(code) for code in range(0x2000, 0x200B))
# The exports strip spaces, tabs, line ends and no-break spaces. Python also strips these.
RARE_SPACES = "\v\f\x1c\x1d\x1e\x1f\x85\u1680\u2028\u2029\u205f\u3000" + _TYPOGRAPHIC_SPACES
# These texts, in lower case, mean a missing number, boolean or date.
MISSING_MARKERS = tuple(
    sorted({word.lower() for word in (*MISSING_WORDS, *BLANKS) if word.isascii()})
)


@dataclass(frozen=True)
class SpellingRules:
    """These rules map a cell's stripped text to a number. The first that applies decides.

    1. The text is a key of ``exact``.
    2. It is a key of ``integers`` followed by a point and zeros, as a DECIMAL is printed.
    3. It contains one of the ``doubtful_substrings``, or is still padded. It is then `UNREADABLE`,
       because only the full normalisation of `predict` could tell whether it is a known category.
    4. It is a key of ``case_folded``, once its ASCII letters are lowered and the characters in
       ``character_folding`` are replaced.
    5. Any other text maps to ``default``.
    """

    exact: dict[str, float]
    integers: dict[str, float]
    case_folded: dict[str, float]
    default: float
    doubtful_substrings: tuple[str, ...] = ()
    character_folding: dict[str, str] = field(default_factory=dict)

    def map_numbers(self, function: Callable[[float], float]) -> "SpellingRules":
        """Return the same rules with ``function`` applied to every number but `UNREADABLE`."""

        def convert(number: float) -> float:
            return number if number == UNREADABLE else function(number)

        def convert_table(table: dict[str, float]) -> dict[str, float]:
            return {text: convert(number) for text, number in table.items()}

        return replace(
            self,
            exact=convert_table(self.exact),
            integers=convert_table(self.integers),
            case_folded=convert_table(self.case_folded),
            default=convert(self.default),
        )


def spelling_rules_for(source: ExportInput) -> SpellingRules:
    """Build the rules that map booleans to 0 and 1, or categories to the index of their level."""
    if source.kind == "boolean":
        return _boolean_rules()
    rules = _category_rules(source.column)
    return _known_only(rules, source.column) if source.needs_known_category else rules


def _known_only(rules: SpellingRules, column: ColumnReader) -> SpellingRules:
    """Make every text unreadable that is neither a known category nor a missing value."""
    exact = rules.exact
    if column.one_hot is None:
        # An ordered category reads an unseen text as a missing value.
        unseen = [text for text, rank in exact.items() if text and math.isnan(rank)]
        exact = exact | dict.fromkeys(unseen, UNREADABLE)
    rules = replace(rules, exact=exact, default=UNREADABLE)
    return rules.map_numbers(lambda level: UNREADABLE if level == _UNSEEN else level)


def _boolean_rules() -> SpellingRules:
    return SpellingRules(
        exact={"": math.nan},
        integers={"0": 0.0, "1": 1.0},
        case_folded=dict.fromkeys(MISSING_MARKERS, math.nan) | BOOLEANS,
        default=UNREADABLE,
    )


def _category_rules(column: ColumnReader) -> SpellingRules:
    is_ordered = column.one_hot is None
    levels = [level for level in column.levels if level]
    canonical_levels = [canonical_text(level) for level in levels]
    spellings = [*levels, *canonical_levels, *_unicode_variants(levels), *BLANKS]
    exact = _read_as_predict_does(column, spellings)

    case_folded = _case_folded_table(levels, exact, is_ordered)
    character_folding, doubtful_characters = _classify_characters(levels, case_folded)
    return SpellingRules(
        exact=dict.fromkeys(_ambiguous_float_texts(levels), UNREADABLE) | exact,
        integers=_integer_table(column, canonical_levels),
        case_folded=case_folded,
        default=math.nan if is_ordered else _UNSEEN,
        # `predict` removes a spreadsheet's ="..." and the STORED_NUMBER marker. A carriage return
        # within a level may not survive when the SQL file is read as text.
        doubtful_substrings=('="', "\r", STORED_NUMBER, *doubtful_characters),
        character_folding=character_folding,
    )


def _read_as_predict_does(column: ColumnReader, texts: list[str]) -> dict[str, float]:
    """Map each text to the number that the model's own reader gives it."""
    distinct_texts = list(dict.fromkeys(texts))
    numbers, _ = column.parse(pd.Series(distinct_texts, dtype=object, name="cells"))
    return dict(zip(distinct_texts, numbers.tolist(), strict=True))


def _case_folded_table(
    levels: list[str], exact: dict[str, float], is_ordered: bool
) -> dict[str, float]:
    """Map the case-folded form of each level that matches in any case to its number."""
    if is_ordered:
        # The levels of an ordered category are case-sensitive, apart from these two.
        return {word: exact[word] for word in ("true", "false") if word in exact}
    # A single letter is case-sensitive too. Among levels that differ only in case, the first is
    # the most frequent, and reversing the order lets it overwrite the others.
    longer_levels = [level for level in reversed(levels) if len(canonical_text(level)) > 1]
    return {canonical_text(level).casefold(): exact[level] for level in longer_levels}


def _integer_table(column: ColumnReader, canonical_levels: list[str]) -> dict[str, float]:
    """Map each level that is an integer, such as 10, to the number that 10.00 is read as."""
    integer_levels = [level for level in canonical_levels if canonical_text(f"{level}.0") == level]
    # No level ends in this many zeros, so none of these texts is read as an exact match.
    zeros = "." + "0" * 40
    numbers = _read_as_predict_does(column, [level + zeros for level in integer_levels])
    return {text.removesuffix(zeros): number for text, number in numbers.items()}


def _unicode_variants(levels: list[str]) -> list[str]:
    """List each non-ASCII level in the usual cases, with composed and decomposed accents."""
    return [
        unicodedata.normalize(form, change_case(level))
        for level in levels
        if not level.isascii()
        for change_case in (str, str.lower, str.upper, str.title)
        for form in ("NFC", "NFD")
    ]


def _classify_characters(
    levels: list[str], folded_levels: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """Find the characters that could occur in another spelling of a level.

    Returns
    -------
    folding : dict
        Those that case folding replaces by a single character, mapped to that character.
    doubtful : list of str
        The others, sorted. An export cannot normalise a text that has one.
    """
    all_levels = "\n".join([*levels, *folded_levels])
    alphabet = set(all_levels + unicodedata.normalize("NFD", all_levels))
    folded_alphabet = set("".join(folded_levels))

    folding = {}
    if "i" in folded_alphabet:
        # A database with a Turkish locale would lower I to a dotless i.
        folding["I"] = "i"
    doubtful = _doubtful_combining_marks(all_levels)
    for char in _changeable_characters():
        composed = unicodedata.normalize("NFC", char)
        folded = composed.casefold()
        if composed != char:
            # Normalisation replaces it, as it does the ohm sign by omega.
            if alphabet.issuperset(composed) or alphabet.issuperset(folded):
                doubtful.add(char)
        elif len(folded) == 1:
            if folded in folded_alphabet:
                folding[char] = folded
        else:
            # It folds to several characters, as ß does to ss. SQL's LOWER may also change it.
            lowered = char.lower()
            if folded in all_levels or (lowered != char and lowered[0] in folded_alphabet):
                doubtful.add(char)
    return folding, sorted(doubtful)


def _doubtful_combining_marks(text: str) -> set[str]:
    """Return the marks that normalisation could compose or reorder to give a part of the text."""
    marks: set[str] = set()
    for char in set(text):
        decomposed = unicodedata.normalize("NFD", char)
        marks.update(decomposed[1:])
    for first, second in pairwise(unicodedata.normalize("NFD", text)):
        if unicodedata.combining(first) and unicodedata.combining(second):
            marks.add(second)
    return marks


@cache
def _changeable_characters() -> list[str]:
    """List the non-ASCII characters that case folding or normalisation changes."""
    characters = map(chr, range(128, sys.maxunicode + 1))
    return [
        char
        for char in characters
        if char.casefold() != char or not unicodedata.is_normalized("NFC", char)
    ]


def _ambiguous_float_texts(levels: list[str]) -> list[str]:
    """List the texts that an engine prints for a float level, where Python prints it otherwise.

    SQLite prints 1e-05 as 1.0e-05, for example. From a float column that is a known category, and
    from a text column an unseen one, so an export cannot read it. Likewise, among numeric levels,
    NaN is either a missing value or an unseen category.
    """
    numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    texts = ["nan", "NaN"] if numbers.notna().all() else []
    for level, number in zip(levels, numbers, strict=True):
        is_printed_float = np.isfinite(number) and canonical_text(float(level)) == level
        if is_printed_float:
            texts += [text for text in _engine_texts(float(level)) if canonical_text(text) != level]
    return texts


def _engine_texts(number: float) -> list[str]:
    """List the ways in which the SQL engines may print a float."""
    rounded = f"{number:.15g}"
    mantissa, exponent_mark, exponent = rounded.partition("e")
    if "." not in mantissa:
        mantissa += ".0"
    texts = [rounded, mantissa + exponent_mark + exponent]
    if exponent_mark:
        texts.append(np.format_float_scientific(number, trim="-"))
    return texts
