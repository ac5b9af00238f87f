"""Numbers as people and spreadsheets write them."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from farmetric.files.cells import STORED_NUMBER, normalise, without

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł|Kč"
_PARTS = (
    rf"^(?P<open>\(?)(?P<sign>[+-]?) ?(?P<prefix>(?:{_CURRENCY})?) ?(?P<inner>[(+-]?)"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.])?)(?P<exponent>(?:[eE][+-]?\d+)?)(?P<minus>-?)"
    rf"(?P<suffix>(?: ?(?:%|{_CURRENCY}|°[CF]?|[kmc][gml])| \pL[\pL/\d]{{0,7}})?)(?P<close>\)?)$"
)
# Thousands come in threes, or in India in twos and then a three.
_WITH_POINT = r"^(?:(?:[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+)|\d+)(?:\.\d*)?|\.\d+)$"
_WITH_COMMA = r"^(?:(?:[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ ']\d{3})+)|\d+)(?:,\d+)?|,\d+)$"


@dataclass
class Reading:
    """A column's values under each convention that could have written it.

    A cell that only one convention explains has the same value under both, and is a vote for it.
    """

    values: dict[str, pa.Array]
    votes: dict[str, int] = field(default_factory=dict)
    remark: str = ""

    @classmethod
    def either(cls, strict: dict[str, pa.Array], remark: str = "") -> "Reading":
        """Combine two readings that are null where their convention fails."""
        (one, first), (other, second) = strict.items()
        values = {one: pc.coalesce(first, second), other: pc.coalesce(second, first)}
        gaps = values[one].null_count
        return cls(values, {one: second.null_count - gaps, other: first.null_count - gaps}, remark)

    @property
    def first(self) -> pa.Array:
        """The values under the first convention."""
        return next(iter(self.values.values()))

    def first_ambiguous(self) -> int | None:
        """Find a cell whose value depends on the convention."""
        if len(self.values) == 1:
            return None
        first, second = self.values.values()
        if first.type != second.type:
            first, second = (side.cast(pa.float64(), safe=False) for side in (first, second))
        position = pc.index(pc.not_equal(first, second), True).as_py()
        return None if position < 0 else int(position)


def plain_numbers(cells: pa.Array) -> Reading | None:
    """Read a column quickly if it holds only bare numbers that can mean one thing."""
    if cells.null_count == len(cells):
        return None
    if (whole := _cast(cells, pa.int64())) is not None:
        hexadecimal = pc.starts_with(pc.ascii_lower(cells), "0x").true_count
        return None if hexadecimal else Reading({".": whole})
    for mark in ".,":
        proof = rf"(?:^[+-]?0?|\d{{4}})[{mark}]\d|[{mark}](?:\d\d?|\d{{4,}})(?:[eE]|$)"
        if not pc.match_substring_regex(cells[:200], proof).true_count:
            continue
        if mark == "," and pc.match_substring(cells, ".").true_count:
            return None
        pointed = cells if mark == "." else pc.replace_substring(cells, ",", ".")
        if (values := _cast(pointed, pa.float64())) is not None:
            return Reading({mark: values}, {mark: 1})
    return None


def read_numbers(cells: pa.Array) -> Reading:
    """Read numbers with separators, signs and units. Other cells become null."""
    stored = pc.starts_with(cells, STORED_NUMBER)
    exact = pc.utf8_ltrim(without(cells, pc.invert(stored)), STORED_NUMBER)
    exact = without(exact, pc.invert(pc.match_substring_regex(exact, r"^-?[\d.]+(e[+-]\d+)?$")))
    if pc.string_is_ascii(cells).false_count:
        cells = normalise(cells, "NFKC")
        cells = pc.replace_substring(pc.replace_substring_regex(cells, "[−–]", "-"), "’", "'")
    found = pc.extract_regex(cells, _PARTS)
    part = {item.name: pc.struct_field(found, item.name) for item in found.type}

    units = pc.utf8_trim_whitespace(_join(part["prefix"], part["suffix"]))
    unit = _shared_unit(units)
    signs = _join(*(part[name] for name in ("open", "sign", "inner", "minus", "close")))
    fits = pc.and_(
        pc.is_in(units, pa.array(["", unit])), pc.is_in(signs, pa.array(["", "+", "-", "()"]))
    )
    digits = without(part["digits"], pc.invert(fits))
    sign = pc.if_else(pc.is_in(signs, pa.array(["-", "()"])), "-", "")
    infinite = pc.match_substring_regex(cells, r"(?i)^[+-]?inf(inity)?$")
    exact = pc.coalesce(exact, without(cells, pc.invert(infinite)))

    strict = {}
    for mark, pattern in ((".", _WITH_POINT), (",", _WITH_COMMA)):
        bare = without(digits, pc.invert(pc.match_substring_regex(digits, pattern)))
        bare = pc.replace_substring(pc.replace_substring_regex(bare, rf"[^\d{mark}]", ""), ",", ".")
        strict[mark] = pc.coalesce(_join(sign, bare, part["exponent"]), exact)
    written = Reading.either(strict, f"is in {unit!r}" if unit else "")
    for mark, text in written.values.items():
        values = None if unit == "%" else _cast(text, pa.int64())
        values = text.cast(pa.float64()) if values is None else values
        if unit == "%":
            values = pc.if_else(
                pc.equal(units, "%").fill_null(False), pc.divide(values, 100), values
            )
            written.remark = "holds percentages, read as fractions (50% is 0.5)"
        written.values[mark] = values
    return written


def _shared_unit(units: pa.Array) -> str:
    """Give the unit that can be dropped: mixed units, or a rare word, would change meanings."""
    counts = {item["values"]: item["counts"] for item in units.drop_null().value_counts().tolist()}
    bare = counts.pop("", 0)
    if not counts:
        return ""
    unit = max(counts, key=counts.__getitem__)
    symbol = pc.match_substring_regex(unit, f"^(?:%|{_CURRENCY})$").as_py()
    dominant = counts[unit] >= 0.9 * sum(counts.values())
    return str(unit) if dominant and (symbol or counts[unit] > bare) else ""


def _join(*pieces: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")


def _cast(cells: pa.Array, target: pa.DataType) -> pa.Array | None:
    try:
        # A cast that fails still visits every cell, slowly, so try a few first.
        cells[:50].cast(target)
        return cells.cast(target)
    except pa.ArrowInvalid:
        return None
