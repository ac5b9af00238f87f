"""Cut a column of dates into its fields in ONNX."""

import numpy as np

from farmetric.exports.grammar.dates import (
    HALVES,
    MONTH_NUMBERS,
    SHAPES,
    TIME_SEPARATORS,
    UTC_NAMES,
    Clock,
    DateFields,
    Layout,
)
from farmetric.exports.grammar.words import MISSING
from farmetric.exports.onnx_graph.graph import Graph
from farmetric.exports.onnx_graph.text import (
    any_of,
    column_of,
    escaped,
    join,
    matches,
    partition,
)
from farmetric.exports.values import Value, pairwise, where

_MONTHS = {
    case(name): number
    for name, number in MONTH_NUMBERS.items()
    for case in (str.lower, str.upper, str.title)
}
_OFFSET = r"[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?"
_TIME = (
    rf"{any_of(TIME_SEPARATORS)}\d\d?:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?: ?{any_of(HALVES)})?"
    rf" ?{any_of(UTC_NAMES)}?(?:{_OFFSET})?"
)


def read_date_fields(graph: Graph, text: Value) -> DateFields:
    """Split stripped text such as 31 Jan 2024 09:30 +01:00."""

    def has_shape(shapes: list[str]) -> Value:
        return matches(graph, text, f"(?:{'|'.join(map(_pattern, shapes))})(?:{_TIME})?")

    layouts = []
    for layout in Layout:
        shapes = [shape for shape, own in SHAPES.items() if own == layout]
        layouts.append(where(has_shape(shapes), layout, 0))
    layout_number = pairwise("Add", layouts)
    is_well_formed = layout_number > 0
    # A cast of anything but a number would fail.
    safe = graph.apply("Where", is_well_formed, text, "1970-01-01")

    day_and_hour, after_hour = partition(graph, safe, ":")
    first, middle, last, hour = _numbers(graph, day_and_hour)
    after_hour = graph.apply("Where", matches(graph, after_hour, ""), "00", after_hour)
    time, offset = _split_offset(graph, after_hour)
    for mark in " ", *HALVES, *UTC_NAMES:
        time = partition(graph, time, mark)[0]
    minute, second = partition(graph, time, ":")
    return DateFields(
        is_missing=matches(graph, text, f"(?i:{any_of(MISSING)})"),
        is_well_formed=is_well_formed,
        layout=layout_number,
        first=first,
        middle=middle,
        last=last,
        has_short_year=has_shape([shape for shape in SHAPES if "9999" not in shape]),
        has_time=matches(graph, safe, ".*:.*"),
        clock=Clock(
            hour=hour,
            minute=_number(graph, minute),
            second=_number(graph, second),
            is_am=matches(graph, after_hour, "(?i:.*am.*)"),
            is_pm=matches(graph, after_hour, "(?i:.*pm.*)"),
        ),
        offset=offset,
    )


def _pattern(shape: str) -> str:
    pieces = {"9": r"\d", "M": any_of(_MONTHS)}
    return "".join(pieces.get(char) or escaped(char) for char in shape)


def _number(graph: Graph, digits: Value) -> Value:
    """Read digits, of which there may be none."""
    return graph.double(join(graph, "0", digits))


def _numbers(graph: Graph, day_and_hour: Value) -> list[Value]:
    """Read the day's three fields and the hour. An absent one is 0."""
    # The name of a month can hold a T too, so the hour is taken from behind the last one.
    text = day_and_hour
    before, after = partition(graph, text, "T")
    is_in_month = matches(graph, text, r"[^T]*[A-Z]T.*")
    text = graph.apply("Where", is_in_month, join(graph, before, "t"), join(graph, before, " "))
    text = join(graph, text, after)
    for mark in "T--//..,,":
        before, after = partition(graph, text, mark)
        text = join(graph, join(graph, before, " "), after)
    words = graph.apply("StringSplit", join(graph, text, " 0 0 0"))
    months = {name.replace("T", "t"): number for name, number in _MONTHS.items()}
    numbers = []
    for position in range(4):
        word = column_of(graph, words, position)
        digits = graph.apply("Where", matches(graph, word, r"\d+"), word, "0")
        numbers.append(graph.lookup(word, months, graph.double(digits)))
    return numbers


def _split_offset(graph: Graph, after_hour: Value) -> tuple[Value, Value]:
    """Return the text before any offset, and the offset in seconds, which is NaN without one."""
    time, ahead = partition(graph, after_hour, "+")
    time, behind = partition(graph, time, "-")
    digits = join(graph, *partition(graph, join(graph, ahead, behind), ":"))
    number = _number(graph, digits)
    hours_and_minutes = where(matches(graph, digits, r"\d\d"), number * 100, number)
    seconds = hours_and_minutes // 100 * 3600 + hours_and_minutes % 100 * 60
    signed = where(matches(graph, behind, ""), seconds, 0 - seconds)
    has_zone = matches(graph, after_hour, f".*(?:[+-]|{any_of(UTC_NAMES)}).*")
    return time, where(has_zone, signed, np.nan)
