"""What stands before and after a number: a currency, a unit, or a word such as "million"."""

import re
from typing import NamedTuple

CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł|Kč"
# The same for Python's `re`, which has no classes of Unicode.
_CURRENCY = re.compile(CURRENCY.replace(r"\p{Sc}", "[$¢-¥֏؋৳฿៛\u20a0-\u20c0]"))
_POWERS = {
    **dict.fromkeys(["k", "K", "thousand", "Tsd"], 3),
    **dict.fromkeys(["M", "mn", "Mn", "mln", "Mio", "million"], 6),
    **dict.fromkeys(["B", "bn", "Bn", "bln", "Mrd", "billion"], 9),
}
# Without a currency these are metres, and so on.
_POWERS_OF_MONEY = {"m": 6, "MM": 6, "b": 9, "T": 12, "tn": 12}
_UNIT = re.compile(r"%|°[CF]?|(?:sq\.? )?[^\W\d_][\w/]{0,11}")
# With no space before it, a letter is more often part of a code: 12A, 2WD, 3rd, 1Story.
_ATTACHED = re.compile(
    r"%|°.?|[gmlLshdyVW]|[KMGT]B|KG|LBS?|KM|CM|HP|(?:[kcm]?m|ft)[23]"
    r"|(?!(?:st|nd|rd|th|more|plus)$)[a-z/]{2,8}|[a-z][A-Z][a-z]?|[A-Z]{1,2}[a-z]|mmHg"
)
_IRREGULAR = {"feet": "foot", "inches": "inch"}


class Affix(NamedTuple):
    """A number is multiplied by ten to the ``power``, and ``unit`` is dropped."""

    unit: str
    power: int = 0


def read_affixes(pairs: list[tuple[str, str]], has_fractions: bool) -> list[Affix | None]:
    """Read a column's distinct prefixes and suffixes. None stands for one that no number has."""
    affixes = [_read(prefix, suffix) for prefix, suffix in pairs]

    def others(suffix: str) -> list[Affix]:
        found = zip(pairs, affixes, strict=True)
        return [affix for pair, affix in found if affix and pair != ("", suffix)]

    # On their own, 300 K is a temperature and 12B a house number.
    if ("", " K") in pairs and not others(" K"):
        affixes[pairs.index(("", " K"))] = Affix("K")
    if ("", "B") in pairs and not has_fractions and not any(each.power for each in others("B")):
        affixes[pairs.index(("", "B"))] = None
    return affixes


def is_symbol(unit: str) -> bool:
    """Tell whether a unit is a currency or %, which no stray word can be taken for."""
    return unit == "%" or _CURRENCY.fullmatch(unit) is not None


def same_unit(unit: str) -> str:
    """Spell alike the forms of one unit, such as day, days and Days."""
    word = unit.casefold().rstrip(".")
    # Two letters may be a unit of their own, as ms is.
    return _IRREGULAR.get(word, word.removesuffix("s") if len(word) > 2 else word)


def _read(prefix: str, suffix: str) -> Affix | None:
    word = suffix.strip()
    money = _CURRENCY.search(word)
    if money and money.end() == len(word) and not prefix:
        prefix, word = money[0], word[: money.start()].strip()
    word = word.rstrip(".")
    powers = _POWERS | _POWERS_OF_MONEY if prefix else _POWERS
    if power := powers.get(word if len(word) < 4 else same_unit(word)):
        return Affix(prefix, power)
    if word.lower().replace(".", "") in ("am", "pm") or (word and not _UNIT.fullmatch(word)):
        return None
    if word and suffix[0] != " " and not _ATTACHED.fullmatch(word):
        return None
    return Affix(prefix + word)
