"""Parse a column of numbers in SQL."""

from dataclasses import dataclass
from string import digits

from farmetric.data.tables.notation import Notation
from farmetric.exports.grammar.numbers import DIGITS, is_currency, patterns_of
from farmetric.exports.inputs import Input
from farmetric.exports.sql.query import Query
from farmetric.exports.sql.text import (
    IS_SQLITE,
    as_text,
    is_among,
    is_missing_word,
    read_clock,
    split_leading,
    split_trailing,
    stripped,
    to_number,
)
from farmetric.exports.values import Cell, Value, where

_LARGEST = 1e308
# For LIKE, the longest whole part that has thousands separators.
_GROUPS = "___,___,___,___,___,___"


@dataclass(frozen=True)
class _Written:
    """A number with separators or affixes. Its ``value`` is NULL for any other text."""

    value: Value
    has_affix: Value
    is_ambiguous: Value
    # The other decimal mark is the only one that could give a number, as a comma is for 2,5.
    shows_other_mark: Value


def read_number(query: Query, source: Input) -> Cell:
    """Read a typed number, or text as training wrote it, a clock time, or true and false."""
    cell = query.column(source.name)
    notation = source.notation
    text = stripped(query, cell)
    # With trailing spaces, a dash can be the zero of a spreadsheet's accounting format.
    is_padded_dash = query.sql("(COALESCE({0}, '') LIKE '%- %')", as_text(query, cell))
    is_missing = is_missing_word(query, text) & ~is_padded_dash

    plain = _plain_number(query, text)
    if source.is_plain:
        has_comma = query.sql("({0} LIKE '%,%')", text)
        is_doubtful = _is_ambiguous(query, query.sql("LTRIM({0}, '+-')", text))
        return _cell(query, plain, is_missing, is_doubtful & (query.total(has_comma) > 0))

    written = _written_number(query, text, notation)
    is_doubtful = written.is_ambiguous & (query.total(written.shows_other_mark) > 0)
    if notation.unit and not is_currency(notation.unit):
        is_doubtful |= _depends_on_mixed_units(query, notation, written, plain, is_missing)
    clock = read_clock(query, text)[0].seconds()
    value = query.sql(
        "COALESCE({0}, {1}, {2}, CASE LOWER({3}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END)",
        written.value,
        plain,
        where(clock.is_readable, clock.value, float("nan")),
        text,
    )
    if notation.convention == ",":
        is_typed = _is_typed_number(query, cell) & ~plain.is_missing()
        value = where(is_typed, plain, value)
        is_doubtful &= ~is_typed
    return _cell(query, value, is_missing, is_doubtful)


def _cell(query: Query, value: Value, is_missing: Value, is_doubtful: Value) -> Cell:
    is_finite = query.sql("(ABS({0}) < {1})", value, _LARGEST)
    is_readable = is_missing | (is_finite & ~is_doubtful)
    # As a column of its own, it spares later steps from handing on its parts.
    return Cell(value, query.sql("{0}", is_readable, is_column=True))


def _is_ambiguous(query: Query, figures: Value) -> Value:
    """Tell whether the two decimal marks could give different numbers, as for 1,234 and 1.234."""
    return query.sql(
        "(REPLACE({0}, ',', '.') LIKE '%.___' AND LENGTH({0}) <= 7 AND {0} NOT LIKE '0%')", figures
    )


def _plain_number(query: Query, text: Value) -> Value:
    """Read a number as a program prints it, such as -1.5 or 2e-07."""
    exponent = query.sql("LTRIM(LTRIM(LTRIM(LTRIM({0}, '+-'), {1}), '.'), {1})", text, digits)
    start, power = split_trailing(query, exponent, digits)
    is_plain = is_among(query, start, ["", "e", "e+", "e-", "E", "E+", "E-"]) & query.sql(
        "({0} NOT LIKE '%..%' AND SUBSTR({0}, 2, 1) NOT IN ('+', '-')"
        " AND LTRIM(SUBSTR(LTRIM({0}, '+-.') || ' ', 1, 1), {1}) = ''"
        " AND RTRIM({0}, 'eE+-') = {0}"
        # PostgreSQL would fail the whole query on a number that no double can hold.
        " AND (LENGTH({2}) < 3 OR {2} LIKE '1__' OR {2} LIKE '2__'))",
        text,
        digits,
        power,
    )
    return to_number(query, text, is_plain)


def _written_number(query: Query, text: Value, notation: Notation) -> _Written:
    mark = notation.convention or "."
    other_mark = "," if mark == "." else "."
    patterns = patterns_of(notation, has_fraction=True)
    affix_characters = "".join(sorted(set("".join(patterns)) - {DIGITS, *digits, ".", ","}))
    prefix, rest = split_leading(query, text, affix_characters)
    body, suffix = split_leading(query, rest, f"{digits}.,' ")
    figures = query.sql("RTRIM({0}, ' ')", body)
    pattern = query.sql(
        "({0} || {1} || SUBSTR({2}, LENGTH({3}) + 1))", prefix, DIGITS, rest, figures
    )

    whole, fraction = split_leading(query, figures, f"{digits}{other_mark}' ")
    separator = query.sql("SUBSTR(LTRIM({0}, {1}), 1, 1)", whole, digits)
    ungrouped = query.sql("REPLACE({0}, {1}, '')", whole, separator)
    is_grouped = query.sql(
        "({0} LIKE REPLACE(SUBSTR({3}, LENGTH({3}) + 1 - LENGTH({0})), ',', {1})"
        " AND LENGTH({0}) - 4 * (LENGTH({0}) - LENGTH({2})) BETWEEN 1 AND 3"
        " AND LENGTH({0}) <= LENGTH({3}) AND {0} NOT LIKE '0%')",
        whole,
        separator,
        ungrouped,
        _GROUPS,
    )
    decimals = query.sql("SUBSTR({0}, 2)", fraction)
    is_number = query.sql(
        "({0} <> '' AND LTRIM({0} || {1}, {2}) = '' AND LENGTH({3}) <> 1 AND ({4} = '' OR {5}))",
        ungrouped,
        decimals,
        digits,
        fraction,
        separator,
        is_grouped,
    )
    amount = to_number(
        query, query.sql("({0} || '.' || {1} || '0')", ungrouped, decimals), is_number
    )

    factor = query.lookup(pattern, patterns, float("nan"))
    if need_fraction := list(patterns.keys() - patterns_of(notation, has_fraction=False).keys()):
        lacks_fraction = query.sql("({0} NOT LIKE '%.%')", figures)
        is_code = is_among(query, pattern, sorted(need_fraction)) & lacks_fraction
        factor = where(is_code, float("nan"), factor)
    return _Written(
        value=amount * factor,
        has_affix=query.sql("(RTRIM({0}, ')') <> '')", suffix),
        is_ambiguous=_is_ambiguous(query, figures),
        shows_other_mark=query.sql("({0} LIKE {1})", figures, f"%{other_mark}%") & ~is_number,
    )


def _depends_on_mixed_units(
    query: Query, notation: Notation, written: _Written, plain: Value, is_missing: Value
) -> Value:
    """Mark the cells that `predict` would read by the rest of a column that mixes units.

    There a rare word is no unit, a bare number is in the commonest unit, and a bare 50 among
    percentages may mean 50%.
    """
    has_unit = written.has_affix & ~written.value.is_missing()
    lacks_unit = ~has_unit & ~is_missing
    if notation.unit == "%":
        lacks_unit &= ~plain.equals(0)
    n_with_unit = query.total(has_unit)
    is_doubtful = has_unit & (n_with_unit <= query.total(lacks_unit))
    if notation.unit == "%":
        is_doubtful |= lacks_unit & (n_with_unit > 0)
    else:
        has_other_unit = written.has_affix & written.value.is_missing() & plain.is_missing()
        n_with_other = query.total(has_other_unit & ~is_missing)
        is_doubtful |= lacks_unit & (n_with_other > 0) & (n_with_other >= n_with_unit)
    return is_doubtful


def _is_typed_number(query: Query, cell: Value) -> Value:
    """Tell the number 1.234 from the text, which with a decimal comma means 1234.

    DuckDB and PostgreSQL convert '00' to the column's type. SQLite sorts numbers before all text.
    """
    return query.sql(
        f"CASE WHEN {IS_SQLITE} THEN COALESCE({{0}}, {{0}}) < '+0' AND {{1}} = {{2}}"
        " ELSE CAST(COALESCE(NULLIF({0}, {0}), '00') AS TEXT) <> '00' END",
        cell,
        as_text(query, cell),
        stripped(query, cell),
    )
