"""Split a column of dates into its fields in ONNX.

ONNX's regular expressions can match a text but not capture its groups. So they decide whether a
date is well formed and which layout it has, and its fields are then found by splitting.
"""

import numpy as np

from farmetric.exports.grammar.dates import (
    AM_PM,
    LAYOUTS_BY_SHAPE,
    MONTH_NUMBERS,
    TIME_SEPARATORS,
    UTC_NAMES,
    DateFields,
    Layout,
    TimeFields,
)
from farmetric.exports.grammar.words import MISSING_MARKERS
from farmetric.exports.onnx_graph.graph import Graph
from farmetric.exports.onnx_graph.text import any_of, concat, matches, regex_escape, split_once
from farmetric.exports.values import Value, balanced_reduce, where

_MONTHS_IN_EACH_CASE = {
    change_case(name): number
    for name, number in MONTH_NUMBERS.items()
    for change_case in (str.lower, str.upper, str.title)
}
_OFFSET_PATTERN = r"[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?"
_TIME_PATTERN = (
    rf"{any_of(TIME_SEPARATORS)}"
    r"\d\d?:[0-5]\d"  # The hour and the minute are required.
    r"(?::[0-5]\d(?:\.\d+)?)?"  # A second may follow, with or without a fraction.
    rf"(?: ?{any_of(AM_PM)})?"
    rf" ?{any_of(UTC_NAMES)}?"
    rf"(?:{_OFFSET_PATTERN})?"
)


def parse_date_fields(graph: Graph, text: Value) -> DateFields:
    """Split stripped text such as 31 Jan 2024 09:30 +01:00 into its fields."""
    layout = _layout_of(graph, text)
    is_well_formed = layout > 0
    # Malformed text is replaced, because casting anything but a number would fail the run.
    safe_text = graph.apply("Where", is_well_formed, text, "1970-01-01")

    day_and_hour, after_hour = split_once(graph, safe_text, ":")
    first, middle, last, hour = _parse_day_and_hour(graph, day_and_hour)
    lacks_time = matches(graph, after_hour, "")
    after_hour = graph.apply("Where", lacks_time, "00", after_hour)
    minute_and_second, offset = _split_off_offset(graph, after_hour)
    for suffix in (" ", *AM_PM, *UTC_NAMES):
        minute_and_second, _ = split_once(graph, minute_and_second, suffix)
    minute, second = split_once(graph, minute_and_second, ":")

    short_year_shapes = [shape for shape in LAYOUTS_BY_SHAPE if "9999" not in shape]
    return DateFields(
        is_missing=matches(graph, text, f"(?i:{any_of(MISSING_MARKERS)})"),
        is_well_formed=is_well_formed,
        layout=layout,
        first=first,
        middle=middle,
        last=last,
        has_short_year=_has_any_shape(graph, text, short_year_shapes),
        has_time=matches(graph, safe_text, ".*:.*"),
        time=TimeFields(
            hour=hour,
            minute=_parse_digits(graph, minute),
            second=_parse_digits(graph, second),
            is_am=matches(graph, after_hour, "(?i:.*am.*)"),
            is_pm=matches(graph, after_hour, "(?i:.*pm.*)"),
        ),
        offset=offset,
    )


def _layout_of(graph: Graph, text: Value) -> Value:
    """Return the number of each text's `Layout`, or 0 if the text is malformed."""
    # At most one layout matches, and the others contribute 0.
    terms = []
    for layout in Layout:
        shapes = [shape for shape in LAYOUTS_BY_SHAPE if LAYOUTS_BY_SHAPE[shape] == layout]
        terms.append(where(_has_any_shape(graph, text, shapes), layout, 0))
    return balanced_reduce("Add", terms)


def _has_any_shape(graph: Graph, text: Value, shapes: list[str]) -> Value:
    """Tell whether a text is a day in one of these shapes, with or without a time."""
    day_pattern = "|".join(_shape_pattern(shape) for shape in shapes)
    return matches(graph, text, f"(?:{day_pattern})(?:{_TIME_PATTERN})?")


def _shape_pattern(shape: str) -> str:
    """Translate a shape such as "99 M 9999" into a regular expression."""
    placeholders = {"9": r"\d", "M": any_of(_MONTHS_IN_EACH_CASE)}
    return "".join(placeholders.get(char) or regex_escape(char) for char in shape)


def _parse_digits(graph: Graph, digits: Value) -> Value:
    """Convert digits to a number. An empty text is 0."""
    return graph.to_double(concat(graph, "0", digits))


def _parse_day_and_hour(graph: Graph, day_and_hour: Value) -> list[Value]:
    """Return the day's three fields and the hour as numbers. An absent field is 0."""
    text = _separators_to_spaces(graph, day_and_hour)
    fields = graph.apply("StringSplit", concat(graph, text, " 0 0 0"))
    # A T within a month's name has been lowered.
    months = {name.replace("T", "t"): number for name, number in _MONTHS_IN_EACH_CASE.items()}
    numbers = []
    for position in range(4):
        field = graph.column_of(fields, position)
        digits = graph.apply("Where", matches(graph, field, r"\d+"), field, "0")
        numbers.append(graph.lookup(field, months, default=graph.to_double(digits)))
    return numbers


def _separators_to_spaces(graph: Graph, text: Value) -> Value:
    """Turn a text such as 31-OCT-2024T09 into "31 OCt 2024 09"."""
    # The first T may be part of a month's name, and is then lowered rather than replaced.
    before, after = split_once(graph, text, "T")
    is_in_month = matches(graph, text, r"[^T]*[A-Z]T.*")
    before = where(is_in_month, concat(graph, before, "t"), concat(graph, before, " "))
    text = concat(graph, before, after)
    # Each pass replaces one occurrence. One T may be left, and up to two of any other separator.
    for separator in "T--//..,,":
        before, after = split_once(graph, text, separator)
        text = concat(graph, concat(graph, before, " "), after)
    return text


def _split_off_offset(graph: Graph, after_hour: Value) -> tuple[Value, Value]:
    """Return the text before any offset, and the seconds ahead of UTC, or NaN without a zone."""
    time, after_plus = split_once(graph, after_hour, "+")
    time, after_minus = split_once(graph, time, "-")
    offset_text = concat(graph, after_plus, after_minus)
    before_colon, after_colon = split_once(graph, offset_text, ":")
    digits = concat(graph, before_colon, after_colon)

    number = _parse_digits(graph, digits)
    has_only_hours = matches(graph, digits, r"\d\d")
    hhmm = where(has_only_hours, number * 100, number)
    seconds = (hhmm // 100) * 3600 + (hhmm % 100) * 60
    is_ahead = matches(graph, after_minus, "")
    offset = where(is_ahead, seconds, 0 - seconds)
    has_zone = matches(graph, after_hour, f".*(?:[+-]|{any_of(UTC_NAMES)}).*")
    return time, where(has_zone, offset, np.nan)
