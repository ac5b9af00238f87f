"""Format names, cells and numbers for people to read in messages, plots and the report.

Only the standard library is imported, so that the command line can use this before it has loaded
anything else.
"""

import math
import re
from collections.abc import Container, Iterable, Sequence

# This matches control codes, bidirectional overrides, and the characters that XML forbids.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Escape the characters that a terminal or a browser would obey instead of showing."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(value: object) -> str:
    """Convert a value to printable text, with one space for each run of white space."""
    return printable(" ".join(str(value).split()))


def quote(value: object, *, max_length: int = 80) -> str:
    """Quote a name or a value for a message: abbreviated, on one line, with no control codes."""
    return repr(abbreviate(str(value), max_length))


def abbreviate(text: str, max_length: int) -> str:
    """Cut the middle out of a long text. A survey's column names often differ only at the end."""
    if len(text) <= max_length:
        return text
    n_last = max_length // 3
    return f"{text[: max_length - n_last - 3]}...{text[-n_last:]}"


def quote_list(values: Iterable[object], max_shown: int = 5) -> str:
    """List the first few values in quotes and count the rest, as in "'a', 'b' and 3 more"."""
    values = list(values)
    listing = ", ".join(map(quote, values[:max_shown]))
    if len(values) > max_shown:
        listing += f" and {len(values) - max_shown:,} more"
    return listing


def unique_column_name(name: str, taken: Container[str]) -> str:
    """Append " (column)" to a user's column name until it clashes with none that is ``taken``."""
    while name in taken:
        name = f"{name} (column)"
    return name


def format_class(target: str | None, label: object) -> str:
    """Name a class with its column, as in "churn = Yes", since a bare 0 or Yes says nothing.

    A class that is named like its column needs no more than its label.
    """
    column = "label" if target is None else target
    if str(label).casefold() == column.casefold():
        return str(label)
    return f"{column} = {label}"


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun, as in "1 row" or "1,200 rows"."""
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"


def percent(share: float) -> str:
    """Format a fraction as a percentage with one decimal, never rounding it to 0% or 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1 - 1e-9:
        return ">99.9%"
    return f"{share:.1%}".replace("100.0", "100")


def whole_percent(share: float) -> str:
    """Format a fraction as a whole percentage, never rounding it up to 100%."""
    if share < 1:
        share = min(share, 0.99)
    return f"{share:.0%}"


def format_probability(probability: float) -> str:
    """Format a predicted probability as a whole percentage. It is never certain, so never 100%."""
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def format_number(number: float, scale: float | None = None) -> str:
    """Format a number with the decimals that show ``scale`` to three significant digits.

    The scale defaults to the number itself. An extreme scale falls back on the general format.
    """
    scale = abs(scale or number)
    if not (math.isfinite(scale) and 1e-6 < scale < 1e15):
        return f"{number:.4g}"
    decimals = decimals_for(scale, digits=3)
    return f"{number:z,.{decimals}f}"


def format_signed(numbers: Sequence[float], minus: str = "−", digits: int = 3) -> list[str]:
    """Format numbers with their signs, and with the same decimals, eight at most.

    The largest number is shown to ``digits`` significant digits.
    """
    largest = max(map(abs, numbers)) or 1
    decimals = min(decimals_for(largest, digits), 8)
    return [f"{number:+z,.{decimals}f}".replace("-", minus) for number in numbers]


def in_points(figure: str) -> str:
    """Add the unit to a signed change of a probability, as in "+1 point" or "−2.5 points"."""
    return f"{figure} point" if figure[1:] == "1" else f"{figure} points"


def decimals_for(magnitude: float, digits: int) -> int:
    """Return how many decimals show a positive number to ``digits`` significant digits."""
    return max(digits - 1 - math.floor(math.log10(magnitude)), 0)
