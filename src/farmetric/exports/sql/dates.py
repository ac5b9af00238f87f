"""Split a column of dates into its fields in SQL."""

from itertools import product
from string import ascii_letters, digits

from farmetric.exports.grammar.dates import (
    LAYOUTS_BY_SHAPE,
    MONTH_NUMBERS,
    TIME_SEPARATORS,
    UTC_NAMES,
    DateFields,
    Layout,
)
from farmetric.exports.sql.query import Query
from farmetric.exports.sql.text import (
    is_missing_marker,
    is_one_of,
    parse_time,
    split_leading,
    split_trailing,
    to_number,
)
from farmetric.exports.values import Value, where

_FIELD_SEPARATORS = " -/.,"
_ALPHANUMERIC = digits + ascii_letters


def parse_date_fields(query: Query, text: Value) -> DateFields:
    """Split stripped text such as 31 Jan 2024 09:30 +01:00 into its fields."""
    # The first colon follows the hour, so the day ends just before that.
    before_colon, from_colon = split_leading(query, text, _ALPHANUMERIC + _FIELD_SEPARATORS)
    has_time = query.sql("({0} <> '')", from_colon)
    before_hour, hour = split_trailing(query, before_colon, digits)
    before_time, separator = split_trailing(query, before_hour, "".join(TIME_SEPARATORS))
    day = where(has_time, before_time, text)

    after_hour, zone = _split_off_zone(query, from_colon)
    time_text = query.sql(
        "CASE WHEN {0} THEN {1} || {2} ELSE '0:00' END", has_time, hour, after_hour
    )
    time, is_valid_time = parse_time(query, time_text)
    offset, is_valid_zone = _parse_zone(query, zone)
    has_valid_separator = is_one_of(query, separator, list(TIME_SEPARATORS))
    time_follows_day = has_valid_separator & query.sql("(LENGTH({0}) <= 2)", hour)

    shape = _shape_of(query, day)
    layout = query.lookup(shape, LAYOUTS_BY_SHAPE, default=0)
    is_well_formed = (layout > 0) & is_valid_time & is_valid_zone & (~has_time | time_follows_day)

    first, after_first = split_leading(query, day, _ALPHANUMERIC)
    padded_middle, last = split_trailing(query, after_first, digits)
    middle = query.sql("TRIM({0}, {1})", padded_middle, _FIELD_SEPARATORS)
    lacks_long_year = query.sql("({0} NOT LIKE '%9999%')", shape)
    return DateFields(
        is_missing=is_missing_marker(query, text),
        is_well_formed=is_well_formed,
        layout=layout,
        first=_parse_field(query, first, is_well_formed),
        middle=_parse_field(query, middle, is_well_formed),
        last=_parse_field(query, last, is_well_formed),
        has_short_year=lacks_long_year & ~layout.equals(Layout.COMPACT),
        has_time=has_time,
        time=time,
        offset=offset,
    )


def _shape_of(query: Query, day: Value) -> Value:
    """Turn 31 Jan 2024 into its shape, "99 M 9999". Any word but a month's name gives NULL."""
    word = query.sql("TRIM({0}, {1})", day, digits + _FIELD_SEPARATORS)
    is_month = is_one_of(query, query.sql("LOWER({0})", word), list(MONTH_NUMBERS))
    shape = query.sql(
        "CASE WHEN {2} THEN REPLACE({0}, {1}, 'M') WHEN {1} = '' THEN {0} END", day, word, is_month
    )
    for digit in "012345678":
        shape = query.sql("REPLACE({0}, {1}, '9')", shape, digit)
    return shape


def _parse_field(query: Query, text: Value, is_well_formed: Value) -> Value:
    """Convert one field, either digits or a month's name, to a number. An absent field is 0."""
    is_digits = query.sql("(LTRIM({0}, {1}) = '')", text, digits)
    zero_padded = query.sql("('0' || {0})", text)
    number = to_number(query, zero_padded, is_well_formed & is_digits)
    abbreviation = query.sql("LOWER(SUBSTR({0}, 1, 3))", text)
    months = {name: month for name, month in MONTH_NUMBERS.items() if len(name) == 3}
    return query.lookup(abbreviation, months, default=number)


def _split_off_zone(query: Query, from_colon: Value) -> tuple[Value, Value]:
    """Split a text such as ":30:00 PM UTC+01:00" into ":30:00 PM" and " UTC+01:00"."""
    trimmed_zone = query.sql("LTRIM({0}, {1})", from_colon, f"{digits}:. AMPamp")
    time = query.sql(
        "RTRIM(SUBSTR({0}, 1, LENGTH({0}) - LENGTH({1})), ' ')", from_colon, trimmed_zone
    )
    zone = query.sql("SUBSTR({0}, LENGTH({1}) + 1)", from_colon, time)
    return time, zone


def _parse_zone(query: Query, zone: Value) -> tuple[Value, Value]:
    """Parse a zone such as Z, +09, +0900 or UTC-08:00.

    Return its seconds ahead of UTC and a mask of the valid texts. An empty text is valid, and its
    offset is NULL.
    """
    gaps = ("", " ")
    utc_spellings = [gap + name for gap, name in product(gaps, UTC_NAMES)]
    offset_prefixes = [
        gap + name + sign for gap, name, sign in product(gaps, ("", *UTC_NAMES), "+-")
    ]

    prefix, offset_text = split_trailing(query, zone, f"{digits}:")
    offset_digits = query.sql("REPLACE({0}, ':', '')", offset_text)
    has_valid_prefix = is_one_of(query, prefix, offset_prefixes)
    has_valid_digits = query.sql(
        "(LENGTH({1}) IN (2, 4) AND {0} IN ({1}, SUBSTR({1}, 1, 2) || ':' || SUBSTR({1}, 3)))",
        offset_text,
        offset_digits,
    )
    is_offset = has_valid_prefix & has_valid_digits
    hours = to_number(query, query.sql("SUBSTR({0}, 1, 2)", offset_digits), is_offset)
    minutes = to_number(query, query.sql("('0' || SUBSTR({0}, 3))", offset_digits), is_offset)
    sign = where(query.sql("({0} LIKE '%-')", prefix), -1, 1)

    is_utc = is_one_of(query, zone, utc_spellings)
    offset = where(is_utc, 0, sign * (hours * 3600 + minutes * 60))
    is_empty = query.sql("({0} = '')", zone)
    is_valid = is_empty | is_utc | ((hours < 24) & (minutes < 60))
    return offset, is_valid
