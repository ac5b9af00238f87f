"""Parse the text before and after a number: a currency, a unit, or a word such as "million"."""

import re
from typing import NamedTuple

CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł|Kč"
# This is the same pattern for Python's `re`, which has no Unicode classes.
_CURRENCY = re.compile(CURRENCY.replace(r"\p{Sc}", "[$¢-¥֏؋৳฿៛\u20a0-\u20c0]"))
# These words multiply a number by a power of ten.
_POWERS = {
    **dict.fromkeys(["k", "K", "thousand", "Tsd"], 3),
    **dict.fromkeys(["M", "mn", "Mn", "mln", "Mio", "million"], 6),
    **dict.fromkeys(["B", "bn", "Bn", "bln", "Mrd", "billion"], 9),
}
# These do so only beside a currency. Otherwise "m" is metres, and so on.
_POWERS_OF_MONEY = {"m": 6, "MM": 6, "b": 9, "T": 12, "tn": 12}
_UNIT = re.compile(r"%|°[CF]?|(?:sq\.? )?[^\W\d_][\w/]{0,11}")
# With no space before it, a letter is more often part of a code: 12A, 2WD, 3rd, 1Story.
# So only these units may touch their number.
_ATTACHED_UNIT = re.compile(
    r"%|°.?|[gmlLshdyVW]|[KMGT]B|KG|LBS?|KM|CM|HP|(?:[kcm]?m|ft)[23]"
    r"|(?!(?:st|nd|rd|th|more|plus)$)[a-z/]{2,8}|[a-z][A-Z][a-z]?|[A-Z]{1,2}[a-z]|mmHg"
)
_IRREGULAR_PLURALS = {"feet": "foot", "inches": "inch"}


class Affix(NamedTuple):
    """Say what the text around a number means: its ``unit``, and a ``power`` of ten to apply."""

    unit: str
    power: int = 0


def read_affixes(pairs: list[tuple[str, str]], has_fractions: bool) -> list[Affix | None]:
    """Parse a column's distinct (prefix, suffix) pairs, giving None for any that no number has.

    ``has_fractions`` says whether any of the column's numbers contains a point.
    """
    affixes = [_read_affix(prefix, suffix) for prefix, suffix in pairs]

    def affixes_except(excluded: tuple[str, str]) -> list[Affix]:
        parsed = zip(pairs, affixes, strict=True)
        return [affix for pair, affix in parsed if affix and pair != excluded]

    # On its own, 300 K is a temperature.
    kelvin = ("", " K")
    if kelvin in pairs and not affixes_except(kelvin):
        affixes[pairs.index(kelvin)] = Affix("K")
    # Without fractions or other multipliers in its column, 12B is a house number.
    letter_b = ("", "B")
    if letter_b in pairs and not has_fractions:
        has_multipliers = any(affix.power for affix in affixes_except(letter_b))
        if not has_multipliers:
            affixes[pairs.index(letter_b)] = None
    return affixes


def is_symbol(unit: str) -> bool:
    """Tell whether a unit is a currency or %, which cannot be confused with an ordinary word."""
    return unit == "%" or _CURRENCY.fullmatch(unit) is not None


def canonical_unit(unit: str) -> str:
    """Return the canonical spelling of a unit, so that day, days and Days compare equal."""
    word = unit.casefold().rstrip(".")
    # Two letters may be a unit of their own, as ms is.
    singular = word.removesuffix("s") if len(word) > 2 else word
    return _IRREGULAR_PLURALS.get(word, singular)


def _read_affix(prefix: str, suffix: str) -> Affix | None:
    """Parse the currency before a number and the text after it, or return None for a code."""
    currency = prefix
    word = suffix.strip()
    trailing_currency = _CURRENCY.search(word)
    if trailing_currency and trailing_currency.end() == len(word) and not currency:
        currency = trailing_currency[0]
        word = word[: trailing_currency.start()].strip()
    word = word.rstrip(".")

    powers = (_POWERS | _POWERS_OF_MONEY) if currency else _POWERS
    # Case matters in an abbreviation, but not in a word such as "Millions".
    power = powers.get(word if len(word) < 4 else canonical_unit(word))
    if power:
        return Affix(currency, power)
    if not word:
        return Affix(currency)
    is_time_of_day = word.lower().replace(".", "") in ("am", "pm")
    if is_time_of_day or not _UNIT.fullmatch(word):
        return None
    if suffix[0] != " " and not _ATTACHED_UNIT.fullmatch(word):
        return None
    return Affix(currency + word)
