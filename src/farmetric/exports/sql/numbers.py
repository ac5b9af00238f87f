"""Parse a column of numbers in SQL.

A *plain* number is written as a program prints it, such as -1.5e3. A *formatted* number may have
thousands separators, a decimal comma, a unit or a magnitude, such as 1.234,5 € or 305.2k. A cell
is *doubtful*, and so unreadable, if the rest of its batch could make `predict` read it otherwise.
"""

from dataclasses import dataclass
from math import nan
from string import digits

from farmetric.data.tables.notation import Notation
from farmetric.exports.grammar.numbers import DIGITS_PLACEHOLDER, is_currency, pattern_factors
from farmetric.exports.inputs import ExportInput
from farmetric.exports.sql.query import Query
from farmetric.exports.sql.text import (
    IS_SQLITE,
    as_text,
    is_missing_marker,
    is_one_of,
    parse_time,
    split_leading,
    split_trailing,
    stripped_text,
    to_number,
)
from farmetric.exports.values import ParsedColumn, Value, where

# A magnitude from here on counts as infinite. The largest double is about 1.8e308.
_FINITE_LIMIT = 1e308
# This LIKE pattern matches the longest integer part that may have thousands separators.
_THOUSANDS_PATTERN = "___,___,___,___,___,___"


@dataclass(frozen=True)
class _FormattedNumber:
    """This is the result of parsing a text as a formatted number.

    Attributes
    ----------
    value
        The number, or NULL if the text is not one.
    has_suffix
        Whether anything but a closing parenthesis follows the digits.
    is_ambiguous
        Whether a decimal point and a decimal comma could give different numbers, as for 1,234.
    contradicts_decimal_mark
        Whether the digits contain the other decimal mark and are no number with that of training,
        like 2,5 where training had points.
    """

    value: Value
    has_suffix: Value
    is_ambiguous: Value
    contradicts_decimal_mark: Value


def parse_number(query: Query, source: ExportInput) -> ParsedColumn:
    """Parse a column whose cells are numbers of any type, text, times of day or booleans."""
    cell = query.column(source.name)
    notation = source.notation
    text = stripped_text(query, cell)
    # With trailing spaces, a dash can be the zero of a spreadsheet's accounting format.
    is_padded_dash = query.sql("(COALESCE({0}, '') LIKE '%- %')", as_text(query, cell))
    is_missing = is_missing_marker(query, text) & ~is_padded_dash

    plain = _parse_plain(query, text)
    if source.plain_numbers_only:
        has_comma = query.sql("({0} LIKE '%,%')", text)
        unsigned = query.sql("LTRIM({0}, '+-')", text)
        is_doubtful = _is_ambiguous(query, unsigned) & (query.count_rows(has_comma) > 0)
        return _with_readability(query, plain, is_missing, is_doubtful)

    formatted = _parse_formatted(query, text, notation)
    n_contradictions = query.count_rows(formatted.contradicts_decimal_mark)
    is_doubtful = formatted.is_ambiguous & (n_contradictions > 0)
    if notation.unit and not is_currency(notation.unit):
        is_doubtful |= _depends_on_mixed_units(query, notation, formatted, plain, is_missing)

    time, _ = parse_time(query, text)
    seconds = time.seconds_since_midnight()
    value = query.sql(
        "COALESCE({0}, {1}, {2}, CASE LOWER({3}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END)",
        formatted.value,
        plain,
        where(seconds.is_readable, seconds.value, nan),
        text,
    )
    if notation.convention == ",":
        # The text 1.234 means 1234 here, but a numeric column always prints a decimal point.
        is_typed = _has_numeric_type(query, cell) & ~plain.is_missing()
        value = where(is_typed, plain, value)
        is_doubtful &= ~is_typed
    return _with_readability(query, value, is_missing, is_doubtful)


def _with_readability(
    query: Query, value: Value, is_missing: Value, is_doubtful: Value
) -> ParsedColumn:
    """Pair the numbers with a mask of the cells that are missing, or finite and not doubtful."""
    is_finite = query.sql("(ABS({0}) < {1})", value, _FINITE_LIMIT)
    is_readable = is_missing | (is_finite & ~is_doubtful)
    # The mask becomes a column, so that later steps carry it rather than all of its inputs.
    return ParsedColumn(value, query.sql("{0}", is_readable, is_column=True))


def _is_ambiguous(query: Query, numeral: Value) -> Value:
    """Tell whether the two decimal marks could give different numbers, as for 1,234 and 1.234."""
    return query.sql(
        "(REPLACE({0}, ',', '.') LIKE '%.___' AND LENGTH({0}) <= 7 AND {0} NOT LIKE '0%')", numeral
    )


def _parse_plain(query: Query, text: Value) -> Value:
    """Parse a number such as -1.5 or 2e-07. Any other text gives NULL."""
    after_mantissa = query.sql("LTRIM(LTRIM(LTRIM(LTRIM({0}, '+-'), {1}), '.'), {1})", text, digits)
    exponent_mark, exponent = split_trailing(query, after_mantissa, digits)
    has_valid_mark = is_one_of(query, exponent_mark, ["", "e", "e+", "e-", "E", "E+", "E-"])
    has_valid_digits = query.sql(
        # There is at most one point and one leading sign.
        "({0} NOT LIKE '%..%' AND SUBSTR({0}, 2, 1) NOT IN ('+', '-')"
        # The mantissa has a digit, and so has any exponent.
        " AND LTRIM(SUBSTR(LTRIM({0}, '+-.') || ' ', 1, 1), {1}) = ''"
        " AND RTRIM({0}, 'eE+-') = {0}"
        # The exponent is below 300. PostgreSQL fails the whole query if a cast overflows.
        " AND (LENGTH({2}) < 3 OR {2} LIKE '1__' OR {2} LIKE '2__'))",
        text,
        digits,
        exponent,
    )
    return to_number(query, text, has_valid_mark & has_valid_digits)


def _parse_formatted(query: Query, text: Value, notation: Notation) -> _FormattedNumber:
    """Parse a text such as -$1,234.5k as its numeral, 1,234.5, times the factor for "-$#k"."""
    decimal_mark = notation.convention or "."
    other_mark = "," if decimal_mark == "." else "."
    factors = pattern_factors(notation, has_fraction=True)
    affix_characters = set("".join(factors)) - {DIGITS_PLACEHOLDER, *digits, ".", ","}

    prefix, after_prefix = split_leading(query, text, "".join(sorted(affix_characters)))
    padded_numeral, suffix = split_leading(query, after_prefix, f"{digits}.,' ")
    numeral = query.sql("RTRIM({0}, ' ')", padded_numeral)
    pattern = query.sql(
        "({0} || {1} || SUBSTR({2}, LENGTH({3}) + 1))",
        prefix,
        DIGITS_PLACEHOLDER,
        after_prefix,
        numeral,
    )
    unscaled, is_valid_numeral = _parse_numeral(query, numeral, f"{other_mark}' ")

    factor = query.lookup(pattern, factors, default=nan)
    # Some patterns need a fraction: 1.2B is an amount, while 12B could be a house number.
    fraction_patterns = factors.keys() - pattern_factors(notation, has_fraction=False).keys()
    if fraction_patterns:
        lacks_fraction = query.sql("({0} NOT LIKE '%.%')", numeral)
        needs_fraction = is_one_of(query, pattern, sorted(fraction_patterns))
        factor = where(needs_fraction & lacks_fraction, nan, factor)

    value = unscaled * factor
    has_suffix = query.sql("(RTRIM({0}, ')') <> '')", suffix)
    is_ambiguous = _is_ambiguous(query, numeral)
    has_other_mark = query.sql("({0} LIKE {1})", numeral, f"%{other_mark}%")
    contradicts_decimal_mark = has_other_mark & ~is_valid_numeral
    return _FormattedNumber(value, has_suffix, is_ambiguous, contradicts_decimal_mark)


def _parse_numeral(query: Query, numeral: Value, thousands_separators: str) -> tuple[Value, Value]:
    """Parse unsigned digits such as 1,234.5, which may use one of the thousands separators.

    Return the number, which is NULL for an invalid text, and a mask of the valid texts.
    """
    integer_part, mark_and_decimals = split_leading(query, numeral, digits + thousands_separators)
    separator = query.sql("SUBSTR(LTRIM({0}, {1}), 1, 1)", integer_part, digits)
    integer_digits = query.sql("REPLACE({0}, {1}, '')", integer_part, separator)
    is_grouped_in_threes = query.sql(
        # Counting from the right, every fourth character is the separator.
        "({0} LIKE REPLACE(SUBSTR({3}, LENGTH({3}) + 1 - LENGTH({0})), ',', {1})"
        # There are no other separators, and one to three digits come before the first.
        " AND LENGTH({0}) - 4 * (LENGTH({0}) - LENGTH({2})) BETWEEN 1 AND 3"
        " AND LENGTH({0}) <= LENGTH({3}) AND {0} NOT LIKE '0%')",
        integer_part,
        separator,
        integer_digits,
        _THOUSANDS_PATTERN,
    )
    decimals = query.sql("SUBSTR({0}, 2)", mark_and_decimals)
    is_valid = query.sql(
        # There is an integer part, and nothing but digits is left on either side of the mark.
        "({0} <> '' AND LTRIM({0} || {1}, {2}) = ''"
        # The mark is not the last character.
        " AND LENGTH({3}) <> 1"
        " AND ({4} = '' OR {5}))",
        integer_digits,
        decimals,
        digits,
        mark_and_decimals,
        separator,
        is_grouped_in_threes,
    )
    plain_text = query.sql("({0} || '.' || {1} || '0')", integer_digits, decimals)
    return to_number(query, plain_text, is_valid), is_valid


def _depends_on_mixed_units(
    query: Query, notation: Notation, formatted: _FormattedNumber, plain: Value, is_missing: Value
) -> Value:
    """Mark the cells whose meaning `predict` would take from the units in the rest of the batch.

    For `predict`, a suffix that few cells have is not a unit, a number without a unit is in the
    most frequent one, and a 50 among percentages may mean 50%.
    """
    is_percentage = notation.unit == "%"
    has_unit = formatted.has_suffix & ~formatted.value.is_missing()
    lacks_unit = ~has_unit & ~is_missing
    if is_percentage:
        # 0 means the same with or without a percent sign.
        lacks_unit &= ~plain.equals(0)

    n_with_unit = query.count_rows(has_unit)
    is_doubtful = has_unit & (n_with_unit <= query.count_rows(lacks_unit))
    if is_percentage:
        is_doubtful |= lacks_unit & (n_with_unit > 0)
    else:
        has_other_unit = formatted.has_suffix & formatted.value.is_missing() & plain.is_missing()
        n_with_other_unit = query.count_rows(has_other_unit & ~is_missing)
        is_doubtful |= lacks_unit & (n_with_other_unit > 0) & (n_with_other_unit >= n_with_unit)
    return is_doubtful


def _has_numeric_type(query: Query, cell: Value) -> Value:
    """Tell whether a cell is stored as a number rather than as text."""
    return query.sql(
        # SQLite sorts numbers before all text.
        f"CASE WHEN {IS_SQLITE} THEN COALESCE({{0}}, {{0}}) < '+0' AND {{1}} = {{2}}"
        # DuckDB and PostgreSQL convert '00' to the column's type, and a number loses a zero.
        " ELSE CAST(COALESCE(NULLIF({0}, {0}), '00') AS TEXT) <> '00' END",
        cell,
        as_text(query, cell),
        stripped_text(query, cell),
    )
