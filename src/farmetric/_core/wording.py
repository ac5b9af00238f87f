"""How names, cells and figures are written for a person: in messages, plots and the report.

Only the standard library is imported, so that the command line can use this before it has loaded
anything else.
"""

import math
import re
from collections.abc import Container, Iterable, Sequence

# Control codes, the marks that turn the direction of the rest of a line, and what XML forbids.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LONGEST = 80


def printable(text: str) -> str:
    """Spell out whatever a terminal or a page would obey instead of showing."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(value: object) -> str:
    """Any value as printable text, with one space for each run of white space."""
    return printable(" ".join(str(value).split()))


def quote(value: object) -> str:
    """A user's name or value in a message: short, on one line, with no control codes."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "...")


def quoted(values: Iterable[object], most: int = 5) -> str:
    """The first few of them, and how many more there are."""
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + more


def free_name(name: str, taken: Container[str]) -> str:
    """Change a user's column name only if it would hide another."""
    return free_name(f"{name} (column)", taken) if name in taken else name


def stated(target: str | None, label: object) -> str:
    """A class with its column's name, since a bare 0 or Yes says nothing."""
    return f"{'label' if target is None else target} = {label}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """One decimal, and never all or nothing through rounding alone."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 - 1e-9 else f"{share:.1%}".replace("100.0", "100")


def whole_percent(share: float) -> str:
    """Never all through rounding alone."""
    return f"{min(share, 0.99) if share < 1 else share:.0%}"


def chance(probability: float) -> str:
    """A prediction is never certain, so it is not rounded up to 100%."""
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def amount(number: float, scale: float | None = None) -> str:
    """With the decimals that give ``scale``, or else the number itself, three digits."""
    scale = abs(scale or number)
    if not (math.isfinite(scale) and 1e-6 < scale < 1e15):
        return f"{number:.4g}"
    return f"{number:z,.{max(2 - math.floor(math.log10(scale)), 0)}f}"


def signed(numbers: Sequence[float], minus: str = "−", digits: int = 3) -> list[str]:
    """All with the decimals that give the largest so many digits."""
    largest = max(map(abs, numbers)) or 1
    decimals = min(max(digits - 1 - math.floor(math.log10(largest)), 0), 8)
    return [f"{number:+z,.{decimals}f}".replace("-", minus) for number in numbers]
