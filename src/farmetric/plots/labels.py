"""Turn the user's names into labels that are short, distinct, and never read as markup."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from farmetric._core.wording import one_line

# Without these Matplotlib reads `$x$` as a formula, or hands the name to LaTeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def short_labels(values: Iterable[Any], width: int = 28) -> list[str]:
    """Shorten each name to about ``width`` letters, and keep the part that distinguishes it.

    Labels that are still equal after that are numbered.
    """
    names = [one_line(value) for value in values]
    shortened = [_shorten(name, width) for name in names]
    for colliding in _collisions(shortened):
        start = _start_of_difference([names[i] for i in colliding], n_before=width // 3)
        for i in colliding:
            if start and shortened[i] != names[i]:
                shortened[i] = "…" + _shorten(names[i][start:], width - 1)
    for colliding in _collisions(shortened):
        for number, i in enumerate(colliding, 1):
            shortened[i] += f" ({number})"
    return shortened


def short_label(value: Any, width: int = 28) -> str:
    """Shorten one name to about ``width`` letters."""
    return _shorten(one_line(value), width)


def _start_of_difference(names: list[str], n_before: int) -> int:
    """Return a position up to ``n_before`` letters before the names first differ.

    It is the start of a word if one begins in that stretch.
    """
    # What the alphabetically first and last names share, all of them share.
    first = min(names)
    last = max(names)
    n_shared = 0
    while n_shared < len(first) and first[n_shared] == last[n_shared]:
        n_shared += 1
    start = max(0, n_shared - n_before)
    space = first.find(" ", start, n_shared)
    return start if space < 0 else space + 1


def _shorten(text: str, width: int) -> str:
    """Cut out the middle of a long text, since names tend to differ at their ends."""
    widths = [2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text]
    if sum(widths) <= width:
        return text
    n_tail = sum(total <= width // 3 for total in accumulate(reversed(widths)))
    n_head = sum(total < width - width // 3 for total in accumulate(widths))
    return f"{text[:n_head].rstrip()}…{text[len(text) - n_tail :].lstrip()}"


def _collisions(texts: list[str]) -> list[list[int]]:
    """Return the positions of each text that occurs more than once."""
    positions_of = defaultdict(list)
    for position, text in enumerate(texts):
        positions_of[text].append(position)
    return [positions for positions in positions_of.values() if len(positions) > 1]
