"""List what may surround a number's digits: a sign, the training unit and a magnitude such as k."""

from itertools import product

from farmetric.data.tables.notation import Notation
from farmetric.data.tables.written.numbers import POINT_CURRENCIES
from farmetric.data.tables.written.units import canonical_unit, is_symbol, read_affixes

# In a pattern such as "-$#k", this stands for the digits and their separators.
DIGITS_PLACEHOLDER = "#"
_MAGNITUDES = ("k", "K", "m", "M", "mn", "B", "bn", " k", " M", " thousand", " million", " billion")


def is_currency(unit: str | None) -> bool:
    return unit is not None and unit != "%" and is_symbol(unit)


def pattern_factors(notation: Notation, has_fraction: bool) -> dict[str, float]:
    """Map each pattern that a column's numbers may have to the factor that multiplies its digits.

    In a column of dollars, for example, "-$#k" maps to -1000. Some patterns are allowed only if
    the number ``has_fraction``: 1.2B is an amount, while 12B could be a house number.
    """
    allowed_units = ("", canonical_unit(notation.unit or ""))
    factors: dict[str, float] = {}
    for prefix, suffix in _candidate_affixes(notation):
        # The parser of `predict` decides what each candidate means, so the two cannot disagree.
        [affix] = read_affixes([(prefix.strip(), suffix)], has_fraction)
        if affix is None or canonical_unit(affix.unit) not in allowed_units:
            continue
        factor = 0.01 if affix.unit == "%" else 10.0**affix.power
        unsigned = f"{prefix}{DIGITS_PLACEHOLDER}{suffix}"
        positives = [unsigned, f"+{unsigned}"]
        negatives = [f"-{unsigned}", f"({unsigned})", f"{prefix}-{DIGITS_PLACEHOLDER}{suffix}"]
        factors |= dict.fromkeys(positives, factor)
        factors |= dict.fromkeys(negatives, -factor)
    return factors


def _candidate_affixes(notation: Notation) -> list[tuple[str, str]]:
    """List the (prefix, suffix) pairs that may surround the digits, starting with the empty one."""
    unit = notation.unit
    gaps = ("", " ")
    if unit is None:
        return [("", "")]

    if unit and not is_currency(unit):
        singular_and_plural = dict.fromkeys([unit, unit.removesuffix("s"), f"{unit}s"])
        suffixes = [gap + form for gap, form in product(gaps, singular_and_plural)]
        return [("", suffix) for suffix in ["", *suffixes]]

    # The unit is now a currency or empty, and either may have a magnitude.
    magnitudes = ("", *_MAGNITUDES)
    affixes = [("", magnitude) for magnitude in magnitudes]
    if unit:
        affixes += [("", magnitude + gap + unit) for magnitude, gap in product(magnitudes, gaps)]
        # `predict` reads the comma in $1,234 as a thousands separator, whatever the column's
        # decimal mark. With a decimal comma, such a prefix is therefore left unreadable.
        if notation.convention != "," or unit not in POINT_CURRENCIES:
            affixes += product((unit, f"{unit} "), magnitudes)
    return affixes
