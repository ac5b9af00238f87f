"""Conditions on stored rows, such as ``sold >= 2024-01-01 and region in (north, east)``.

They are parsed here, and never reach Python's or pandas' `eval`.
"""

import operator
import re
from collections.abc import Callable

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
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# Unknown is 0, which lies between them and is its own negation.
_TRUE, _FALSE = 1, -1
_DEEPEST = 50
_ADVICE = (
    "Write conditions such as price < 300, team = billing, team in (a, b), text contains card or "
    "note is missing, joined by and, or and not. Quote a name or value with a mark or keyword in it"
)


def matching(condition: str, column: Callable[[str], pd.Series]) -> Array:
    """A mask of the rows that meet the condition. ``column`` gives their cells by name."""
    return _FilterParser(condition, column).whole()


def as_phrase(text: str) -> str:
    """A name or a value, in quotes if a condition needs them."""
    if re.fullmatch(r"[\w.: -]+", text) and _KEYWORDS.isdisjoint(text.lower().split()):
        return text
    mark = next((each for each in "\"'" if each not in text), "`")
    return f"{mark}{text}{mark}"


class _FilterParser:
    """Recursive descent. Each rule returns every row's truth, which as in SQL can be unknown."""

    def __init__(self, text: str, column: Callable[[str], pd.Series]) -> None:
        self._text, self._column, self._depth = text, column, 0
        # Each token's role, which is "word", "quoted", a keyword or a mark, and its text.
        self._tokens: list[tuple[str, str]] = []
        at, end = 0, len(text.rstrip())
        while at < end:
            if not (found := _TOKEN.match(text, at)):
                raise self._error(f"at {quote(text[at:].strip())}")
            at, written = found.end(), found["mark"] or found["word"]
            if written is None:
                self._tokens.append(("quoted", found["quoted"]))
            elif found["mark"] or written.lower() in _KEYWORDS:
                self._tokens.append((_SYNONYMS.get(written, written.lower()), written))
            else:
                self._tokens.append(("word", written))

    def whole(self) -> Array:
        truths = self._either()
        if self._tokens:
            raise self._error()
        return np.asarray(truths == _TRUE)

    def _either(self) -> Array:
        truths = self._both()
        while self._take("or"):
            truths = np.maximum(truths, self._both())
        return truths

    def _both(self) -> Array:
        truths = self._single()
        while self._take("and"):
            truths = np.minimum(truths, self._single())
        return truths

    def _single(self) -> Array:
        if not (opening := self._take("not", "(")):
            return self._test(self._column(self._phrase()))
        self._depth += 1
        if self._depth > _DEEPEST:
            raise self._error("where it is nested too deeply")
        truths = -self._single() if opening == "not" else self._either()
        if opening == "(":
            self._expect(")")
        self._depth -= 1
        return truths

    def _test(self, column: pd.Series) -> Array:
        """A missing value is neither equal nor unequal to anything."""
        present = column.notna().to_numpy()
        if self._take("is"):
            wanted = bool(self._take("not"))
            if self._phrase().lower() not in ("missing", "null"):
                raise self._error("after 'is'")
            return np.where(present == wanted, _TRUE, _FALSE)
        is_negated = bool(self._take("not"))
        sign = self._expect("in", "contains", *(() if is_negated else ("=", "!=", *_ORDERS)))
        if sign == "in":
            self._expect("(")
            mask = equal(column, self._phrase())
            while self._take(","):
                mask = mask | equal(column, self._phrase())
            self._expect(")")
        elif sign == "contains":
            part = cells.canonical_text(f"<{self._phrase()}>")[1:-1].casefold()
            codes, texts = cells.read_labels(column)
            mask = np.array([*(part in text.casefold() for text in texts), False])[codes]
        elif sign in _ORDERS:
            mask = _ORDERS[sign](compare(column, self._phrase()), 0)
        else:
            mask = equal(column, self._phrase())
        return np.asarray(present * np.where(mask != (is_negated or sign == "!="), _TRUE, _FALSE))

    def _phrase(self) -> str:
        """A quoted text, or the words up to the next mark or keyword."""
        if self._tokens and self._tokens[0][0] == "quoted":
            return self._tokens.pop(0)[1]
        words = []
        while self._tokens and self._tokens[0][0] == "word":
            words.append(self._tokens.pop(0)[1])
        if not words:
            raise self._error()
        return " ".join(words)

    def _take(self, *roles: str) -> str | None:
        return self._tokens.pop(0)[0] if self._tokens and self._tokens[0][0] in roles else None

    def _expect(self, *roles: str) -> str:
        if (role := self._take(*roles)) is None:
            raise self._error()
        return role

    def _error(self, where: str | None = None) -> InputError:
        where = where or (f"at {quote(self._tokens[0][1])}" if self._tokens else "at its end")
        return InputError(f"The filter {quote(self._text)} cannot be read {where}. {_ADVICE}.")
