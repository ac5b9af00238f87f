"""Parse and evaluate a filter, such as ``sold >= 2024-01-01 and region in (north, east)``.

A filter never reaches Python's or pandas' `eval`. Its grammar is::

    disjunction = conjunction {"or" conjunction}
    conjunction = term {"and" term}
    term        = "not" term | "(" disjunction ")" | phrase test
    test        = "is" ["not"] ("missing" | "null")
                | ["not"] "in" "(" phrase {"," phrase} ")"
                | ["not"] "contains" phrase
                | ("=" | "!=" | "<" | "<=" | ">" | ">=") phrase

It also reads the rules that describe segments, such as ``age under 30 and town = Ely or Bath``:

- "under" and "before" mean ``<``, "at least" and "from" mean ``>=``, and "is not" means ``!=``.
- ``text has "card"`` tests for a whole word.
- "=" and "has" take alternatives, as in ``a, b or c``.

None of those words is reserved. They are read so only where a term would otherwise have no test.

The logic is three-valued, as in SQL: a comparison with a missing cell is unknown.
"""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.tables import cells
from farmetric.questions.similar.comparing import compare, equal

_TOKEN = re.compile(
    r"""\s*(?:(?P<quote>["'`])(?P<quoted>.*?)(?P=quote)|(?P<mark><=|>=|==|!=|<>|[<>=(),&|\[\]])"""
    r"""|(?P<word>[^\s<>=!(),&|\[\]"'`][^\s<>=!(),&|\[\]]*))""",
    re.DOTALL,
)
_KEYWORDS = {"and", "or", "not", "in", "is", "contains"}
_SYNONYMS = {"&": "and", "|": "or", "==": "=", "<>": "!=", "[": "(", "]": ")"}
_INEQUALITIES = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_WORDED_RELATIONS = {"under": "<", "before": "<", "at least": ">=", "from": ">=", "has": "has"}
# The roles of the tokens that can follow a column's name.
_TESTS = ("is", "not", "in", "contains", "=", "!=", *_INEQUALITIES)
# A word has at least three letters, and may go on after an apostrophe.
_WORD = re.compile(r"[^\W\d_]{3,}(?:'[^\W\d_]+)?")
# Unknown is 0. So "and" is the minimum, "or" is the maximum, and "not" changes the sign.
_TRUE = 1
_FALSE = -1
_ADVICE = (
    "Write conditions such as price < 300, team = billing, team in (a, b), text contains card or "
    "note is missing, joined by and, or and not. Quote a name or value with punctuation or a "
    "keyword in it"
)


def rows_matching(condition: str, get_column: Callable[[str], pd.Series]) -> Array:
    """Return a mask of the rows that meet the condition, given a look-up of columns by name."""
    return _FilterParser(condition, get_column).evaluate()


def as_phrase(text: str) -> str:
    """Return a name or a value as it is written in a filter, with quotes if it needs them."""
    words = text.lower().split()
    is_plain = re.fullmatch(r"[^<>=!(),&|\[\]\"'`][^<>=!(),&|\[\]\"`]*", text)
    has_keyword = not _KEYWORDS.isdisjoint(words) or _find_relation(words, first=1) is not None
    if is_plain and not has_keyword and " ".join(text.split()) == text and " '" not in text:
        return text
    mark = next((mark for mark in "\"'" if mark not in text), "`")
    return f"{mark}{text}{mark}"


def words_of(text: str) -> set[str]:
    """Return a text's words in lower case, as the test "has" sees them."""
    return set(_WORD.findall(text.lower()))


def _find_relation(words: list[str], first: int) -> tuple[slice, str] | None:
    """Find the last of the `_WORDED_RELATIONS` from the word at ``first``, and its meaning."""
    for start in reversed(range(first, len(words))):
        for wording, role in _WORDED_RELATIONS.items():
            span = slice(start, start + len(wording.split()))
            if " ".join(words[span]).lower() == wording:
                return span, role
    return None


class _Token(NamedTuple):
    """A token's ``role`` is "word", "quoted", or the keyword or mark that its ``text`` means."""

    role: str
    text: str


class _FilterParser:
    """This recursive-descent parser evaluates as it goes: each rule returns every row's truth.

    ``max_depth`` limits the nesting, and so the recursion.
    """

    def __init__(
        self, text: str, get_column: Callable[[str], pd.Series], max_depth: int = 50
    ) -> None:
        self._text = text
        self._get_column = get_column
        self._max_depth = max_depth
        self._depth = 0
        self._tokens = self._tokenise()

    def evaluate(self) -> Array:
        """Return a mask of the rows for which the whole filter is true."""
        truths = self._disjunction()
        if self._tokens:
            raise self._error()
        return np.asarray(truths == _TRUE)

    def _tokenise(self) -> list[_Token]:
        tokens = []
        position = 0
        end = len(self._text.rstrip())
        while position < end:
            match = _TOKEN.match(self._text, position)
            if not match:
                raise self._error(f"at {quote(self._text[position:].strip())}")
            position = match.end()
            written = match["mark"] or match["word"]
            if written is None:
                tokens.append(_Token("quoted", match["quoted"]))
            elif match["mark"] or written.lower() in _KEYWORDS:
                tokens.append(_Token(_SYNONYMS.get(written, written.lower()), written))
            else:
                tokens.append(_Token("word", written))
        return tokens

    def _disjunction(self) -> Array:
        truths = self._conjunction()
        while self._accept("or"):
            truths = np.maximum(truths, self._conjunction())
        return truths

    def _conjunction(self) -> Array:
        truths = self._term()
        while self._accept("and"):
            truths = np.minimum(truths, self._term())
        return truths

    def _term(self) -> Array:
        opening = self._accept("not", "(")
        if opening is None:
            self._translate_worded_test()
            return self._test(self._get_column(self._phrase()))
        self._depth += 1
        if self._depth > self._max_depth:
            raise self._error("where it is nested too deeply")
        if opening == "not":
            truths = -self._term()
        else:
            truths = self._disjunction()
            self._expect(")")
        self._depth -= 1
        return truths

    def _test(self, column: pd.Series) -> Array:
        """Evaluate a test of one column. A missing value is neither equal nor unequal to any."""
        is_present = column.notna().to_numpy()
        if self._accept("is"):
            wants_present = bool(self._accept("not"))
            is_quoted = self._next_is("quoted")
            value = self._phrase()
            if value.lower() in ("missing", "null") and not (is_quoted and wants_present):
                return np.where(is_present == wants_present, _TRUE, _FALSE)
            if not wants_present:
                raise self._error("after 'is'")
            return np.asarray(is_present * np.where(equal(column, value), _FALSE, _TRUE))

        if self._accept("not"):
            relation = self._expect("in", "contains")
            is_negated = True
        else:
            relation = self._expect("in", "contains", "has", "=", "!=", *_INEQUALITIES)
            is_negated = relation == "!="
        if relation == "in":
            holds = self._is_listed(column)
        elif relation == "contains":
            holds = _contains(column, self._phrase())
        elif relation in _INEQUALITIES:
            holds = _INEQUALITIES[relation](compare(column, self._phrase()), 0)
        elif relation == "has":
            holds = _has_any_word(column, self._alternatives())
        else:
            values = [self._phrase()] if is_negated else self._alternatives()
            holds = np.any([equal(column, value) for value in values], axis=0)
        return np.asarray(is_present * np.where(holds != is_negated, _TRUE, _FALSE))

    def _worded_test(self, start: int) -> tuple[slice, str] | None:
        """Find the tokens of a worded relation in the term at ``start``, if it has no other."""
        end = self._end_of_words(start + 1)
        if end < len(self._tokens) and self._tokens[end].role in _TESTS:
            return None
        return _find_relation([token.text for token in self._tokens[:end]], start + 1)

    def _translate_worded_test(self) -> None:
        """Replace any worded relation of the next term by a token of its meaning."""
        worded = self._worded_test(0)
        if worded is not None:
            span, role = worded
            self._tokens[span] = [_Token(role, self._tokens[span.start].text)]

    def _end_of_words(self, start: int) -> int:
        """Return the position of the first token from ``start`` that is no word."""
        later = range(start, len(self._tokens))
        return next((i for i in later if self._tokens[i].role != "word"), len(self._tokens))

    def _alternatives(self) -> list[str]:
        """Read a value, and any that follow after commas, or after an "or" that starts no term."""
        values = [self._phrase()]
        while self._next_is(",") or (self._next_is("or") and self._is_bare_value(1)):
            self._tokens.pop(0)
            values.append(self._phrase())
        return values

    def _is_bare_value(self, start: int) -> bool:
        """Tell whether the tokens at ``start`` are a phrase with no test."""
        roles = [token.role for token in self._tokens]
        if roles[start : start + 1] not in (["word"], ["quoted"]) or self._worded_test(start):
            return False
        end = self._end_of_words(start + 1)
        return end == len(roles) or roles[end] not in _TESTS

    def _is_listed(self, column: pd.Series) -> Array:
        """Read a list of values in brackets, and return a mask of the cells that equal one."""
        self._expect("(")
        is_listed = equal(column, self._phrase())
        while self._accept(","):
            is_listed = is_listed | equal(column, self._phrase())
        self._expect(")")
        return is_listed

    def _phrase(self) -> str:
        """Read a quoted text, or the words up to the next mark or keyword."""
        if self._next_is("quoted"):
            return self._tokens.pop(0).text
        words = []
        while self._next_is("word"):
            words.append(self._tokens.pop(0).text)
        if not words:
            raise self._error()
        return " ".join(words)

    def _next_is(self, *roles: str) -> bool:
        return bool(self._tokens) and self._tokens[0].role in roles

    def _accept(self, *roles: str) -> str | None:
        """Consume the next token and return its role if it has one of these, or return None."""
        return self._tokens.pop(0).role if self._next_is(*roles) else None

    def _expect(self, *roles: str) -> str:
        """Consume the next token, which must have one of these roles, and return that."""
        role = self._accept(*roles)
        if role is None:
            raise self._error()
        return role

    def _error(self, where: str | None = None) -> InputError:
        if where is None:
            where = f"at {quote(self._tokens[0].text)}" if self._tokens else "at its end"
        return InputError(f"The filter {quote(self._text)} cannot be read {where}. {_ADVICE}.")


def _has_any_word(column: pd.Series, words: list[str]) -> Array:
    """Return a mask of the cells that have one of these whole words, regardless of case."""
    wanted = {word.lower() for word in words}
    codes, texts = cells.read_labels(column)
    # A missing cell has the code -1.
    return np.array([*(not wanted.isdisjoint(words_of(text)) for text in texts), False])[codes]


def _contains(column: pd.Series, part: str) -> Array:
    """Return a mask of the cells whose text contains this part, regardless of case."""
    # The brackets keep the part from being trimmed, or rewritten as a number.
    folded = cells.canonical_text(f"<{part}>")[1:-1].casefold()
    codes, texts = cells.read_labels(column)
    # A missing cell has the code -1.
    return np.array([*(folded in text.casefold() for text in texts), False])[codes]
