"""A number's digits may stand between a sign, the training unit, or a power such as k."""

from itertools import product

from farmetric.data.tables.notation import Notation
from farmetric.data.tables.written.numbers import POINT_CURRENCIES
from farmetric.data.tables.written.units import is_symbol, read_affixes, same_unit

# Stands for the digits, with their separators, in a pattern such as "-$#k".
DIGITS = "#"
_POWERS = ("k", "K", "m", "M", "mn", "B", "bn", " k", " M", " thousand", " million", " billion")


def is_currency(unit: str | None) -> bool:
    return unit is not None and unit != "%" and is_symbol(unit)


def patterns_of(notation: Notation, has_fraction: bool) -> dict[str, float]:
    """Return each pattern that a column's numbers may have, with the factor on its digits.

    A fraction matters because 1.2B is an amount, while 12B could be a house number.
    """
    unit = notation.unit or ""
    factors: dict[str, float] = {}
    for prefix, suffix in _affixes(notation):
        [affix] = read_affixes([(prefix.strip(), suffix)], has_fraction)
        if affix is None or same_unit(affix.unit) not in ("", same_unit(unit)):
            continue
        factor = 0.01 if affix.unit == "%" else 10.0**affix.power
        positive = f"{prefix}{DIGITS}{suffix}"
        negatives = f"-{positive}", f"({positive})", f"{prefix}-{DIGITS}{suffix}"
        factors |= dict.fromkeys([positive, f"+{positive}"], factor)
        factors |= dict.fromkeys(negatives, -factor)
    return factors


def _affixes(notation: Notation) -> list[tuple[str, str]]:
    unit = notation.unit
    if unit is None:
        return [("", "")]
    if unit and not is_currency(unit):
        forms = dict.fromkeys([unit, unit.removesuffix("s"), f"{unit}s"])
        return [("", ""), *(("", gap + form) for gap, form in product(("", " "), forms))]
    powers = "", *_POWERS
    affixes = [("", power) for power in powers]
    if unit:
        affixes += [("", power + gap + unit) for power, gap in product(powers, ("", " "))]
        # $1,234 has a thousands separator whatever the column's decimal mark is.
        if notation.convention != "," or unit not in POINT_CURRENCIES:
            affixes += product((unit, f"{unit} "), powers)
    return affixes
