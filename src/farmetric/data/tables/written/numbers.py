"""Numbers as people and spreadsheets write them."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.arrays import Array
from farmetric.data.tables.notes import OVERRULE, Rank
from farmetric.data.tables.written.conventions import Reading
from farmetric.data.tables.written.conversions import conversion_factor
from farmetric.data.tables.written.text import STORED_NUMBER, normalise, try_cast, without
from farmetric.data.tables.written.units import CURRENCY, Affix, is_symbol, read_affixes, same_unit

_PARTS = (
    rf"^(?P<open>\(?)(?P<sign>[+-]?) ?(?P<prefix>(?:{CURRENCY})?) *(?P<inner>[(+-]?)"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.])?)(?P<exponent>(?:[eE][+-]?\d+)?)(?P<minus>-?)"
    # `units` judges the suffix. A class of all letters would take long to compile, for each column.
    r"(?P<suffix>(?: ?[^\d .,:'()+|-][^()|]*)?)(?P<close>\)?)$"
)
# Thousands come in threes, or in India in twos and then a three.
_WITH_POINT = r"^(?:(?:[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+)|\d+)(?:\.\d*)?|\.\d+)$"
_WITH_COMMA = r"^(?:(?:[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ ']\d{3})+)|\d+)(?:,\d+)?|,\d+)$"
# Where these lead the amount, $1,234 is never a price to three decimals.
POINT_CURRENCIES = ("$", "£", "¥", "US$")
_DASH_IN_MONEY = rf"^\s*(?:(?:{CURRENCY})\s*[-–—]|[-–—]\s*(?:{CURRENCY}))\s*$"
_MOST_MIXED_UNITS = 4  # more suffixes than this are parts of codes

MIXED_UNITS = "Units are mixed in {columns}. Convert the cells to one unit."
_CONVERTED = "Cells in other units are converted in {columns}."
_PERCENTAGES = "Percentages are read as fractions, so that 50% is 0.5: {columns}."
_MIXED_PERCENTAGES = (
    "Percentages are mixed with bare numbers in {columns}. Write every cell with % or none."
)
_UNITS = f"Read as numbers without their unit: {{columns}}. For text, {OVERRULE}."
_POWERS = (
    f"k, M and B are read as thousands, millions and billions in {{columns}}. If not, {OVERRULE}."
)


def plain_numbers(cells: pa.Array) -> Reading | None:
    """Read a column quickly if it holds only bare numbers that can mean one thing."""
    if cells.null_count == len(cells):
        return None
    if (whole := try_cast(cells, pa.int64())) is not None:
        # Arrow also takes 0x1F. One look at all the characters rules that out in most columns.
        has_letters = np.frombuffer(cells.buffers()[2], np.uint8).max() > ord("9")
        hexadecimal = has_letters and pc.match_substring(cells, "x", ignore_case=True).true_count
        return None if hexadecimal else Reading({".": whole})
    if pc.starts_with(cells[:200], STORED_NUMBER).true_count:
        typed = cells.filter(pc.invert(pc.starts_with(cells, STORED_NUMBER)))
        values = try_cast(pc.utf8_ltrim(cells, STORED_NUMBER), pa.float64())
        if values is not None and try_cast(typed, pa.int64()) is not None:
            return Reading({".": values})
    for mark in ".,":
        proof = rf"(?:^[+-]?0?|\d{{4}})[{mark}]\d|[{mark}](?:\d\d?|\d{{4,}})(?:[eE]|$)"
        if not pc.match_substring_regex(cells[:200], proof).true_count:
            continue
        if mark == "," and pc.match_substring(cells, ".").true_count:
            return None
        pointed = cells if mark == "." else pc.replace_substring(cells, ",", ".")
        if (values := try_cast(pointed, pa.float64())) is not None:
            return Reading({mark: values}, {mark: 1})
    return None


def with_accounting_zeros(cells: pa.Array) -> pa.Array:
    """Write 0 for the dash of Excel's accounting formats. The cells must not be stripped yet."""
    zeros = pc.match_substring_regex(cells, _DASH_IN_MONEY)
    dashes = pc.match_substring_regex(cells, r"^\s*- +$")
    if dashes.true_count:
        # The format pads a dash to line up with the decimals, and a number for a bracket. A
        # table that is merely aligned pads all its cells to one width.
        numbers = cells.filter(pc.match_substring_regex(cells, r"\d"))
        widths = pc.utf8_length(pa.concat_arrays([numbers, cells.filter(dashes)])).unique()
        is_aligned = len(numbers) and len(widths) == 1
        is_padded = not pc.match_substring_regex(numbers, r"\S $|\)$").false_count
        is_money = pc.match_substring_regex(numbers, r"\d[,.]\d{3}\b|\(|\p{Sc}").true_count
        if is_padded and not is_aligned:
            zeros = pc.or_(
                zeros, dashes if is_money else pc.and_(dashes, pc.ends_with(cells, "  "))
            )
    return pc.if_else(zeros, "0", cells) if zeros.true_count else cells


def read_numbers(cells: pa.Array, into: str | None = None) -> Reading:
    """Read numbers with separators, signs and units. Other cells become null.

    Known units are converted to the commonest one, or to ``into`` if it measures the same quantity.
    """
    coded = cells.dictionary_encode()
    counts = np.bincount(coded.indices.drop_null().to_numpy(), minlength=len(coded.dictionary))
    return _read_distinct(coded.dictionary.cast(pa.string()), counts, into).take(coded.indices)


def _read_distinct(cells: pa.Array, counts: Array, into: str | None) -> Reading:
    stored = pc.starts_with(cells, STORED_NUMBER)
    exact = pc.utf8_ltrim(without(cells, pc.invert(stored)), STORED_NUMBER)
    is_float = pc.match_substring_regex(exact, r"^-?(\d+(\.\d+)?(e[+-]\d+)?|inf)$")
    exact = without(exact, pc.invert(is_float))
    if pc.string_is_ascii(cells).false_count:
        cells = normalise(cells, "NFKC")
        cells = pc.replace_substring(pc.replace_substring_regex(cells, "[−–]", "-"), "’", "'")
    infinite = pc.match_substring_regex(cells, r"(?i)^[+-]?inf(inity)?$")
    exact = pc.coalesce(exact, without(cells, pc.invert(infinite)))
    found = pc.extract_regex(cells, _PARTS)
    part = {item.name: pc.struct_field(found, item.name) for item in found.type}

    around = pc.binary_join_element_wise(part["prefix"], part["suffix"], "|").dictionary_encode()
    pairs = [tuple(text.split("|")) for text in around.dictionary.to_pylist()]
    has_fractions = bool(pc.match_substring(part["digits"], ".").true_count)
    affixes = read_affixes(pairs, has_fractions)
    matched = around.indices.is_valid().to_numpy(zero_copy_only=False)
    sizes = np.bincount(around.indices.drop_null().to_numpy(), counts[matched], len(pairs))
    unit, units = _commonest_unit(affixes, sizes)
    if into and conversion_factor(unit, into):
        unit = into
    factors = [_factor(affix, unit) for affix in affixes]

    def by_cell(items: list[object], kind: pa.DataType) -> pa.Array:
        return pa.array(items, kind).take(around.indices)

    fitting = [affix if factor else None for affix, factor in zip(affixes, factors, strict=True)]
    powers = by_cell([a and (f"e{a.power}" if a.power else "") for a in fitting], pa.string())
    exponent = _join(part["exponent"], powers)
    signs = _join(*(part[name] for name in ("open", "sign", "inner", "minus", "close")))
    fits = pc.and_(
        pc.is_in(signs, pa.array(["", "+", "-", "()"])),
        pc.or_(pc.equal(powers, ""), pc.equal(part["exponent"], "")),
    )
    digits = without(part["digits"], pc.invert(fits))
    sign = pc.if_else(pc.is_in(signs, pa.array(["-", "()"])), "-", "")
    thousands = pc.and_(
        pc.is_in(part["prefix"], pa.array(POINT_CURRENCIES)),
        pc.match_substring_regex(digits, r"^[1-9]\d{0,2},\d{3}$"),
    )

    strict = {}
    for mark, pattern in ((".", _WITH_POINT), (",", _WITH_COMMA)):
        bare = without(digits, pc.invert(pc.match_substring_regex(digits, pattern)))
        bare = without(bare, thousands) if mark == "," else bare
        bare = pc.replace_substring(pc.replace_substring_regex(bare, rf"[^\d{mark}]", ""), ",", ".")
        strict[mark] = pc.coalesce(_join(sign, bare, exponent), exact)
    reading = Reading.either(strict)
    for mark, text in reading.values.items():
        values = None if unit == "%" else try_cast(text, pa.int64())
        reading.values[mark] = text.cast(pa.float64()) if values is None else values
    if converted := [other for other in units if conversion_factor(other, unit)]:
        # A workbook's stored numbers have no affix, and so no factor.
        scales = by_cell([*factors], pa.float64()).fill_null(1)
        for mark, values in reading.values.items():
            reading.values[mark] = pc.multiply(values.cast(pa.float64(), safe=False), scales)
        reading.remarks.append((_CONVERTED, f"{' and '.join(converted)} to {unit}", Rank.CHANGE))

    if any(affix and affix.power for affix in fitting):
        reading.unit = unit
        reading.remarks.append((_POWERS, "", Rank.CHANGE))
    reading.unit = unit or reading.unit
    if unit == "%":
        _as_fractions(reading, by_cell([a and a.unit == "%" for a in fitting], pa.bool_()))
    elif unit:
        reading.remarks.append((_UNITS, unit, Rank.DETAIL))
    unconverted = [other for other in units if not _factor(Affix(other), unit)]
    if 0 < len(unconverted) < _MOST_MIXED_UNITS:
        reading.remarks.append((MIXED_UNITS, " and ".join([unit, *unconverted]), Rank.DOUBT))
    return reading


def _factor(affix: Affix | None, unit: str) -> float | None:
    """Return what turns an amount with this affix into the unit, or None if nothing does."""
    if affix is None:
        return None
    if same_unit(affix.unit) in ("", same_unit(unit)):
        return 1.0
    return conversion_factor(affix.unit, unit)


def _commonest_unit(affixes: list[Affix | None], sizes: Array) -> tuple[str, list[str]]:
    """Give the unit that can be dropped, and all the units. A rare word is no unit."""
    totals: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for position in np.argsort(-sizes, kind="stable").tolist():
        if affix := affixes[position]:
            spelling = spellings.setdefault(same_unit(affix.unit), affix.unit)
            totals[spelling] += int(sizes[position])
    bare = totals.pop("", 0)
    units = [unit for unit, _ in totals.most_common()]
    if units and (is_symbol(units[0]) or totals.total() > bare):
        return units[0], units
    return "", []


def _as_fractions(reading: Reading, is_percentage: pa.Array) -> None:
    """Bare numbers among percentages may mean 50% or 0.5, and get the nearer of the two scales."""
    is_percentage = is_percentage.fill_null(False)
    marked, sizes = (
        each.to_numpy(zero_copy_only=False) for each in (is_percentage, pc.abs(reading.first))
    )
    signed, bare = sizes[marked & (sizes > 0)], sizes[~marked & (sizes > 0)]
    lacks_sign = bool(len(bare)) and np.median(bare) > (
        np.median(signed) / 10 if len(signed) else 1
    )
    if lacks_sign and len(bare) > len(signed):
        # New rows will be written as most of these are, so a few signs must not change the scale.
        reading.unit = ""
        reading.remarks.append((_MIXED_PERCENTAGES, "50% is read as 50", Rank.DOUBT))
        return
    for mark, values in reading.values.items():
        fractions = pc.divide(values, 100)
        reading.values[mark] = (
            fractions if lacks_sign else pc.if_else(is_percentage, fractions, values)
        )
    reading.remarks.append((_PERCENTAGES, "", Rank.DETAIL))
    if len(bare):
        meaning = "50 is read as 50%" if lacks_sign else "0.5 is read as 50%"
        reading.remarks.append((_MIXED_PERCENTAGES, meaning, Rank.DOUBT))


def _join(*pieces: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")
