"""Parse numbers as people and spreadsheets write them.

`read_plain_numbers` is the fast path for bare numbers. `read_numbers` also handles thousands
separators, accounting signs, currencies, units, percentages and multipliers such as "k".
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.arrays import Array
from farmetric._core.errors import Message
from farmetric.data.tables.notes import SET_KIND_ADVICE, NoteRank
from farmetric.data.tables.written.conventions import Reading, Remark
from farmetric.data.tables.written.conversions import conversion_factor
from farmetric.data.tables.written.text import (
    STORED_NUMBER,
    normalise,
    null_where,
    skip_if_clean,
    try_cast,
    without_missing,
)
from farmetric.data.tables.written.units import (
    CURRENCY,
    Affix,
    canonical_unit,
    is_symbol,
    read_affixes,
)

_NUMBER = (
    rf"^(?P<open>\(?)(?P<sign>[+-]?) ?(?P<prefix>(?:{CURRENCY})?) *(?P<inner>[(+-]?)"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.])?)(?P<exponent>(?:[eE][+-]?\d+)?)(?P<minus>-?)"
    # `units` judges the suffix. A class of all letters would take long to compile, for each column.
    r"(?P<suffix>(?: ?[^\d .,:'()+|-][^()|]*)?)(?P<close>\)?)$"
)
# These are the valid digits under each decimal mark. Thousands are grouped in threes, or in India
# in twos and then a three.
_VALID_DIGITS = {
    ".": r"^(?:(?:[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+)|\d+)(?:\.\d*)?|\.\d+)$",
    ",": r"^(?:(?:[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ ']\d{3})+)|\d+)(?:,\d+)?|,\d+)$",
}
# After one of these currencies, the comma in 1,234 always separates thousands.
POINT_CURRENCIES = ("$", "£", "¥", "US$")
_DASH_WITH_CURRENCY = rf"^\s*(?:(?:{CURRENCY})\s*[-–—]|[-–—]\s*(?:{CURRENCY}))\s*$"

_MIXED_UNITS_NOTE = "Units are mixed in {columns}. Convert the cells to one unit."
_CONVERTED_NOTE = "Cells in other units are converted in {columns}."
_PERCENTAGES_NOTE = "Percentages are read as fractions, so that 50% is 0.5: {columns}."
_MIXED_PERCENTAGES_NOTE = (
    "Percentages are mixed with bare numbers in {columns}. Write every cell with % or none."
)
_UNIT_NOTE = Message(
    "Read as numbers without their unit: {columns}. For text, ", SET_KIND_ADVICE, "."
)
_POWERS_NOTE = Message(
    "k, M and B are read as thousands, millions and billions in {columns}. If not, ",
    SET_KIND_ADVICE,
    ".",
)


def read_plain_numbers(cells: pa.Array, n_probed: int = 200) -> Reading | None:
    """Parse a column quickly if it holds only bare, unambiguous numbers. Otherwise return None.

    The first ``n_probed`` cells must show which decimal mark the column has.
    """
    if cells.null_count == len(cells):
        return None
    integers = try_cast(cells, pa.int64())
    if integers is not None:
        return None if _has_hexadecimal(cells) else Reading({".": integers})

    if pc.starts_with(cells[:n_probed], STORED_NUMBER).true_count:
        # A workbook's stored numbers are unambiguous, and so are any integers among them.
        unmarked = cells.filter(pc.invert(pc.starts_with(cells, STORED_NUMBER)))
        values = try_cast(pc.utf8_ltrim(cells, STORED_NUMBER), pa.float64())
        if values is not None and try_cast(unmarked, pa.int64()) is not None:
            return Reading({".": values})

    for mark in ".,":
        # The mark cannot separate thousands in 0.123, 1234.567, 1.23 or 1.2345.
        proves_decimal_mark = (
            rf"(?:^[+-]?0?|\d{{4}})[{mark}]\d|[{mark}](?:\d\d?|\d{{4,}})(?:[eE]|$)"
        )
        if not pc.match_substring_regex(cells[:n_probed], proves_decimal_mark).true_count:
            continue
        if mark == "," and pc.match_substring(cells, ".").true_count:
            return None
        with_points = cells if mark == "." else pc.replace_substring(cells, ",", ".")
        values = try_cast(with_points, pa.float64())
        if values is not None:
            return Reading({mark: values}, support={mark: 1})
    return None


def _has_hexadecimal(cells: pa.Array) -> bool:
    """Tell whether cells that Arrow casts to integers include one such as 0x1F."""
    # One look at the raw characters rules that out in most columns.
    has_letters = np.frombuffer(cells.buffers()[2], np.uint8).max() > ord("9")
    return bool(has_letters and pc.match_substring(cells, "x", ignore_case=True).true_count)


@skip_if_clean
def clean_for_parsing(cells: pa.Array) -> pa.Array:
    """Strip cells, write an accounting dash as 0, and make every missing value null."""
    has_dashes = pc.match_substring_regex(cells, r"[-–—]\s*\D{0,3}$").true_count
    if has_dashes:
        cells = _with_accounting_zeros(cells)
    return without_missing(cells)


def _with_accounting_zeros(cells: pa.Array) -> pa.Array:
    """Write 0 for the dash of Excel's accounting formats. The cells must not be stripped yet."""
    is_zero = pc.match_substring_regex(cells, _DASH_WITH_CURRENCY)
    is_dash = pc.match_substring_regex(cells, r"^\s*- +$")
    if is_dash.true_count:
        # The format pads a dash to line up with the decimals, and a number to leave room for a
        # bracket. A table that is merely aligned pads all its cells to one width.
        numbers = cells.filter(pc.match_substring_regex(cells, r"\d"))
        widths = pc.utf8_length(pa.concat_arrays([numbers, cells.filter(is_dash)])).unique()
        is_aligned = len(numbers) and len(widths) == 1
        is_padded = not pc.match_substring_regex(numbers, r"\S $|\)$").false_count
        is_money = pc.match_substring_regex(numbers, r"\d[,.]\d{3}\b|\(|\p{Sc}").true_count
        if is_padded and not is_aligned:
            if not is_money:
                is_dash = pc.and_(is_dash, pc.ends_with(cells, "  "))
            is_zero = pc.or_(is_zero, is_dash)
    return pc.if_else(is_zero, "0", cells) if is_zero.true_count else cells


def read_numbers(cells: pa.Array, into: str | None = None) -> Reading:
    """Parse numbers with separators, signs and units. Other cells become null.

    Known units are converted to the commonest one, or to ``into`` if it measures the same quantity.
    """
    encoded = cells.dictionary_encode()
    counts = np.bincount(encoded.indices.drop_null().to_numpy(), minlength=len(encoded.dictionary))
    reading = _read_distinct(encoded.dictionary.cast(pa.string()), counts, into)
    return reading.take(encoded.indices)


@dataclass(frozen=True)
class _ColumnUnits:
    """Describe the units of a column, and how each of its distinct affixes converts to one of them.

    Attributes
    ----------
    unit : str
        The unit that the values are given in, or "" for none.
    all_units : list of str
        The units that occur, commonest first.
    affixes : list
        The distinct affixes, with None for those that are invalid or do not convert to ``unit``.
    factors : list
        The factor that converts each affix to ``unit``, or None likewise.
    affix_indices : pyarrow.Array
        The position of each cell's affix in those two lists.
    """

    unit: str
    all_units: list[str]
    affixes: list[Affix | None]
    factors: list[float | None]
    affix_indices: pa.Array

    def per_cell(self, per_affix: Sequence[object], arrow_type: pa.DataType) -> pa.Array:
        """Expand one value for each affix to one for each cell."""
        return pa.array(per_affix, arrow_type).take(self.affix_indices)


def _read_distinct(cells: pa.Array, counts: Array, into: str | None) -> Reading:
    """Parse a column's distinct cells, which occur ``counts`` times each."""
    stored_numbers = _stored_numbers(cells)
    if pc.string_is_ascii(cells).false_count:
        cells = normalise(cells, "NFKC")
        cells = pc.replace_substring_regex(cells, "[−–]", "-")
        cells = pc.replace_substring(cells, "’", "'")
    is_infinite = pc.match_substring_regex(cells, r"(?i)^[+-]?inf(inity)?$")
    unambiguous = pc.coalesce(stored_numbers, null_where(cells, pc.invert(is_infinite)))

    matches = pc.extract_regex(cells, _NUMBER)
    fields = {group.name: pc.struct_field(matches, group.name) for group in matches.type}
    units = _find_units(fields, counts, into)

    reading = Reading.from_strict(_number_literals(fields, units, unambiguous))
    for mark, literals in reading.values.items():
        integers = None if units.unit == "%" else try_cast(literals, pa.int64())
        reading.values[mark] = literals.cast(pa.float64()) if integers is None else integers
    _convert_units(reading, units)
    _record_unit(reading, units)
    _note_mixed_units(reading, units)
    return reading


def _stored_numbers(cells: pa.Array) -> pa.Array:
    """Return the text of the cells that a workbook stored as numbers, and null for the others."""
    is_stored = pc.starts_with(cells, STORED_NUMBER)
    literals = pc.utf8_ltrim(null_where(cells, pc.invert(is_stored)), STORED_NUMBER)
    is_float = pc.match_substring_regex(literals, r"^-?(\d+(\.\d+)?(e[+-]\d+)?|inf)$")
    return null_where(literals, pc.invert(is_float))


def _find_units(fields: dict[str, pa.Array], counts: Array, into: str | None) -> _ColumnUnits:
    """Parse the affixes among the groups of `_NUMBER`, and choose the column's unit."""
    joined = pc.binary_join_element_wise(fields["prefix"], fields["suffix"], "|")
    encoded = joined.dictionary_encode()
    pairs = [tuple(text.split("|")) for text in encoded.dictionary.to_pylist()]
    has_fractions = bool(pc.match_substring(fields["digits"], ".").true_count)
    affixes = read_affixes(pairs, has_fractions)

    is_matched = encoded.indices.is_valid().to_numpy(zero_copy_only=False)
    affix_counts = np.bincount(
        encoded.indices.drop_null().to_numpy(), weights=counts[is_matched], minlength=len(pairs)
    )
    all_units = _units_by_frequency(affixes, affix_counts)
    unit = all_units[0] if all_units else ""
    if into and conversion_factor(unit, into):
        unit = into
    factors = [None if affix is None else _factor(affix.unit, unit) for affix in affixes]
    usable = [affix if factor else None for affix, factor in zip(affixes, factors, strict=True)]
    return _ColumnUnits(unit, all_units, usable, factors, encoded.indices)


def _units_by_frequency(affixes: list[Affix | None], affix_counts: Array) -> list[str]:
    """List a column's units, commonest first, each in its commonest spelling.

    Words count as units only if they outnumber the bare numbers. Symbols always do.
    """
    totals: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for position in np.argsort(-affix_counts, kind="stable").tolist():
        affix = affixes[position]
        if affix is not None:
            spelling = spellings.setdefault(canonical_unit(affix.unit), affix.unit)
            totals[spelling] += int(affix_counts[position])
    n_bare = totals.pop("", 0)
    units = [unit for unit, _ in totals.most_common()]
    if units and (is_symbol(units[0]) or totals.total() > n_bare):
        return units
    return []


def _factor(unit: str, column_unit: str) -> float | None:
    """Return the factor from a cell's unit to its column's, or None if there is no conversion."""
    if canonical_unit(unit) in ("", canonical_unit(column_unit)):
        return 1.0
    return conversion_factor(unit, column_unit)


def _number_literals(
    fields: dict[str, pa.Array], units: _ColumnUnits, unambiguous: pa.Array
) -> dict[str, pa.Array]:
    """Rewrite the cells as literals that Arrow can cast, once for each decimal mark.

    A cell that is not valid under a mark takes its value in ``unambiguous``, which may be null.
    """
    powers = units.per_cell([_power_suffix(affix) for affix in units.affixes], pa.string())
    exponent = _concatenate(fields["exponent"], powers)
    signs = _concatenate(*(fields[name] for name in ("open", "sign", "inner", "minus", "close")))
    has_valid_sign = pc.is_in(signs, pa.array(["", "+", "-", "()"]))
    has_valid_exponent = pc.or_(pc.equal(powers, ""), pc.equal(fields["exponent"], ""))
    digits = null_where(fields["digits"], pc.invert(pc.and_(has_valid_sign, has_valid_exponent)))
    # Accountants write a negative amount in brackets.
    sign = pc.if_else(pc.is_in(signs, pa.array(["-", "()"])), "-", "")
    has_thousands_comma = pc.and_(
        pc.is_in(fields["prefix"], pa.array(POINT_CURRENCIES)),
        pc.match_substring_regex(digits, r"^[1-9]\d{0,2},\d{3}$"),
    )

    literals = {}
    for mark, pattern in _VALID_DIGITS.items():
        mantissa = null_where(digits, pc.invert(pc.match_substring_regex(digits, pattern)))
        if mark == ",":
            mantissa = null_where(mantissa, has_thousands_comma)
        mantissa = pc.replace_substring_regex(mantissa, rf"[^\d{mark}]", "")
        mantissa = pc.replace_substring(mantissa, ",", ".")
        literals[mark] = pc.coalesce(_concatenate(sign, mantissa, exponent), unambiguous)
    return literals


def _power_suffix(affix: Affix | None) -> str | None:
    """Write an affix's multiplier as an exponent, such as "e3" for "k"."""
    if affix is None:
        return None
    return f"e{affix.power}" if affix.power else ""


def _convert_units(reading: Reading, units: _ColumnUnits) -> None:
    """Convert the values that are in other units to the column's unit, in place."""
    converted = [unit for unit in units.all_units if conversion_factor(unit, units.unit)]
    if not converted:
        return
    # A workbook's stored numbers have no affix, and so no factor.
    factors = units.per_cell(units.factors, pa.float64()).fill_null(1)
    for mark, values in reading.values.items():
        reading.values[mark] = pc.multiply(values.cast(pa.float64(), safe=False), factors)
    detail = f"{' and '.join(converted)} to {units.unit}"
    reading.remarks.append(Remark(_CONVERTED_NOTE, NoteRank.CHANGE, detail))


def _record_unit(reading: Reading, units: _ColumnUnits) -> None:
    """Set the reading's unit and remark on it. Percentages are also rescaled."""
    has_multipliers = any(affix and affix.power for affix in units.affixes)
    if has_multipliers:
        reading.remarks.append(Remark(_POWERS_NOTE, NoteRank.CHANGE))
    if has_multipliers or units.unit:
        reading.unit = units.unit
    if units.unit == "%":
        has_percent_sign = [affix is not None and affix.unit == "%" for affix in units.affixes]
        _rescale_percentages(reading, units.per_cell(has_percent_sign, pa.bool_()).fill_null(False))
    elif units.unit:
        reading.remarks.append(Remark(_UNIT_NOTE, NoteRank.DETAIL, units.unit))


def _note_mixed_units(reading: Reading, units: _ColumnUnits, max_units: int = 3) -> None:
    """Remark on units that could not be converted. Over ``max_units`` of them suggest codes."""
    unconverted = [unit for unit in units.all_units if not _factor(unit, units.unit)]
    if 0 < len(unconverted) <= max_units:
        detail = " and ".join([units.unit, *unconverted])
        reading.remarks.append(
            Remark(_MIXED_UNITS_NOTE, NoteRank.DOUBT, detail, explains_failure=True)
        )


def _rescale_percentages(reading: Reading, has_percent_sign: pa.Array) -> None:
    """Turn percentages into fractions, in place.

    A bare number among them may mean 50% as 50 or as 0.5. The scale that brings the bare numbers
    nearer to the percentages is assumed.
    """
    is_percentage = has_percent_sign.to_numpy(zero_copy_only=False)
    magnitudes = pc.abs(reading.first).to_numpy(zero_copy_only=False)
    percentages = magnitudes[is_percentage & (magnitudes > 0)]
    bare = magnitudes[~is_percentage & (magnitudes > 0)]
    bare_are_percentages = False
    if len(bare):
        # The two scales differ by a factor of 100, so a tenth is their geometric midpoint.
        midpoint = np.median(percentages) / 10 if len(percentages) else 1
        bare_are_percentages = bool(np.median(bare) > midpoint)

    if bare_are_percentages and len(bare) > len(percentages):
        # New rows will be written as most of these are, so a few signs must not change the scale.
        reading.unit = ""
        reading.remarks.append(Remark(_MIXED_PERCENTAGES_NOTE, NoteRank.DOUBT, "50% is read as 50"))
        return
    for mark, values in reading.values.items():
        fractions = pc.divide(values, 100)
        if not bare_are_percentages:
            fractions = pc.if_else(has_percent_sign, fractions, values)
        reading.values[mark] = fractions
    reading.remarks.append(Remark(_PERCENTAGES_NOTE, NoteRank.DETAIL))
    if len(bare):
        meaning = "50 is read as 50%" if bare_are_percentages else "0.5 is read as 50%"
        reading.remarks.append(Remark(_MIXED_PERCENTAGES_NOTE, NoteRank.DOUBT, meaning))


def _concatenate(*columns: pa.Array) -> pa.Array:
    """Concatenate columns of text cell by cell. The result is null where any of them is."""
    return pc.binary_join_element_wise(*columns, "")
