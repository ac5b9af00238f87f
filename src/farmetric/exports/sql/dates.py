"""Cut a column of dates into its fields in SQL."""

from itertools import product
from string import ascii_letters, digits

from farmetric.exports.grammar.dates import (
    MONTH_NUMBERS,
    SHAPES,
    TIME_SEPARATORS,
    UTC_NAMES,
    DateFields,
    Layout,
)
from farmetric.exports.sql.query import Query
from farmetric.exports.sql.text import (
    is_among,
    is_missing_word,
    read_clock,
    split_leading,
    split_trailing,
    to_number,
)
from farmetric.exports.values import Value, where

_SEPARATORS = " -/.,"
_ALPHANUMERIC = digits + ascii_letters


def read_date_fields(query: Query, text: Value) -> DateFields:
    """Split stripped text such as 31 Jan 2024 09:30 +01:00."""
    before_colon, from_colon = split_leading(query, text, _ALPHANUMERIC + _SEPARATORS)
    has_time = query.sql("({0} <> '')", from_colon)
    before_hour, hour = split_trailing(query, before_colon, digits)
    timed_day, separator = split_trailing(query, before_hour, "".join(TIME_SEPARATORS))
    day = where(has_time, timed_day, text)

    time, zone = _split_zone(query, from_colon)
    full_time = query.sql("CASE WHEN {0} THEN {1} || {2} ELSE '0:00' END", has_time, hour, time)
    clock, is_clock = read_clock(query, full_time)
    offset, is_zone = _read_zone(query, zone)
    is_joined = is_among(query, separator, list(TIME_SEPARATORS))
    is_joined &= query.sql("(LENGTH({0}) <= 2)", hour)

    shape = _shape(query, day)
    layout = query.lookup(shape, SHAPES, 0)
    is_well_formed = (layout > 0) & is_clock & is_zone & (~has_time | is_joined)
    first, after_first = split_leading(query, day, _ALPHANUMERIC)
    between, last = split_trailing(query, after_first, digits)
    middle = query.sql("TRIM({0}, {1})", between, _SEPARATORS)
    is_short = query.sql("({0} NOT LIKE '%9999%')", shape)
    return DateFields(
        is_missing=is_missing_word(query, text),
        is_well_formed=is_well_formed,
        layout=layout,
        first=_field(query, first, is_well_formed),
        middle=_field(query, middle, is_well_formed),
        last=_field(query, last, is_well_formed),
        has_short_year=is_short & ~layout.equals(Layout.COMPACT),
        has_time=has_time,
        clock=clock,
        offset=offset,
    )


def _shape(query: Query, day: Value) -> Value:
    """Write a day as the keys of `SHAPES` do."""
    word = query.sql("TRIM({0}, {1})", day, digits + _SEPARATORS)
    is_month = is_among(query, query.sql("LOWER({0})", word), list(MONTH_NUMBERS))
    shape = query.sql(
        "CASE WHEN {2} THEN REPLACE({0}, {1}, 'M') WHEN {1} = '' THEN {0} END", day, word, is_month
    )
    for digit in digits[:-1]:
        shape = query.sql("REPLACE({0}, {1}, '9')", shape, digit)
    return shape


def _field(query: Query, text: Value, is_well_formed: Value) -> Value:
    """Read the digits or the month's name of one field. An absent field is 0."""
    is_digits = query.sql("(LTRIM({0}, {1}) = '')", text, digits)
    number = to_number(query, query.sql("('0' || {0})", text), is_well_formed & is_digits)
    start = query.sql("LOWER(SUBSTR({0}, 1, 3))", text)
    abbreviations = {name: month for name, month in MONTH_NUMBERS.items() if len(name) == 3}
    return query.lookup(start, abbreviations, number)


def _split_zone(query: Query, from_colon: Value) -> tuple[Value, Value]:
    """Split :30:00 PM UTC+01:00 after the time and any AM or PM."""
    zone = query.sql("LTRIM({0}, {1})", from_colon, f"{digits}:. AMPamp")
    time = query.sql("RTRIM(SUBSTR({0}, 1, LENGTH({0}) - LENGTH({1})), ' ')", from_colon, zone)
    return time, query.sql("SUBSTR({0}, LENGTH({1}) + 1)", from_colon, time)


def _read_zone(query: Query, zone: Value) -> tuple[Value, Value]:
    """Return the offset in seconds, which is NULL if there is none, and whether the text is one."""
    name, figures = split_trailing(query, zone, f"{digits}:")
    signed = map("".join, product(("", " "), ("", *UTC_NAMES), "+-"))
    unsigned = map("".join, product(("", " "), UTC_NAMES))
    compact = query.sql("REPLACE({0}, ':', '')", figures)
    is_offset = is_among(query, name, list(signed)) & query.sql(
        "(LENGTH({1}) IN (2, 4) AND {0} IN ({1}, SUBSTR({1}, 1, 2) || ':' || SUBSTR({1}, 3)))",
        figures,
        compact,
    )
    hours = to_number(query, query.sql("SUBSTR({0}, 1, 2)", compact), is_offset)
    minutes = to_number(query, query.sql("('0' || SUBSTR({0}, 3))", compact), is_offset)
    sign = where(query.sql("({0} LIKE '%-')", name), -1, 1)
    is_utc = is_among(query, zone, list(unsigned))
    offset = where(is_utc, 0, sign * (hours * 3600 + minutes * 60))
    is_zone = query.sql("({0} = '')", zone) | is_utc | ((hours < 24) & (minutes < 60))
    return offset, is_zone
