"""The user's names as labels: short, distinct, and never markup."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from operator import eq
from typing import Any

from farmetric._core.wording import one_line

# Without these Matplotlib reads `$x$` as a formula, or hands the name to LaTeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
WIDTH = 28


def labels(values: Iterable[Any], width: int = WIDTH) -> list[str]:
    """Each name cut to about ``width`` letters, keeping the part that tells it from the others."""
    names = [one_line(value) for value in values]
    short = [_cut(name, width) for name in names]
    for alike in _collisions(short):
        first, last = min(names[i] for i in alike), max(names[i] for i in alike)
        shared = sum(accumulate(map(eq, first, last), min))
        # From a little before they part, and from the start of a word if there is one.
        start = max(0, shared - width // 3)
        start = first.find(" ", start, shared) + 1 or start
        for i in alike:
            if start and short[i] != names[i]:
                short[i] = "…" + _cut(names[i][start:], width - 1)
    for alike in _collisions(short):
        for count, i in enumerate(alike, 1):
            short[i] += f" ({count})"
    return short


def _cut(text: str, width: int) -> str:
    """Names tend to differ at their ends, so the middle goes."""
    sizes = [2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text]
    if sum(sizes) <= width:
        return text
    tail = sum(total <= width // 3 for total in accumulate(reversed(sizes)))
    head = sum(total < width - width // 3 for total in accumulate(sizes))
    return f"{text[:head].rstrip()}…{text[len(text) - tail :].lstrip()}"


def _collisions(texts: list[str]) -> list[list[int]]:
    places = defaultdict(list)
    for i, text in enumerate(texts):
        places[text].append(i)
    return [alike for alike in places.values() if len(alike) > 1]
