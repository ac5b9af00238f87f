"""Build string operations from three ONNX operators: RegexFullMatch, StringSplit and StringConcat.

StringSplit returns a matrix with as many columns as the most parts that any row has. Where a column
must exist whatever the batch holds, a dummy row is appended before the split and dropped after it.
"""

from collections.abc import Iterable

import numpy as np

from farmetric.exports.grammar.words import NO_BREAK_SPACES
from farmetric.exports.onnx_graph.graph import Graph
from farmetric.exports.values import Value, where

# These are stripped from a cell, besides plain spaces.
_OTHER_PADDING = f"\t\r\n{NO_BREAK_SPACES}"


def regex_escape(text: str) -> str:
    """Write a regular expression that matches exactly this text, in RE2's syntax."""
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def any_of(texts: Iterable[str]) -> str:
    """Write a regular expression that matches any one of these texts."""
    return f"(?:{'|'.join(map(regex_escape, texts))})"


def matches(graph: Graph, text: Value, pattern: str) -> Value:
    """Tell whether the whole text matches a pattern, in which a dot also matches a line end."""
    return graph.apply("RegexFullMatch", text, pattern=f"(?s:{pattern})")


def concat(graph: Graph, first: Value | str, second: Value | str) -> Value:
    return graph.apply("StringConcat", first, second)


def split_once(graph: Graph, text: Value, delimiter: str) -> tuple[Value, Value]:
    """Return the text before and after the first delimiter. Without one, nothing is after it."""
    dummy_row = np.array([f"x{delimiter}x"], object)
    extended = graph.append_row(text, dummy_row)
    parts = graph.apply("StringSplit", extended, delimiter=delimiter, maxsplit=1)
    parts = graph.drop_last_row(parts)
    return graph.column_of(parts, 0), graph.column_of(parts, 1)


def stripped_text(graph: Graph, text: Value) -> Value:
    """Remove the padding around a text.

    A tab, line end or no-break space is removed only if the text has no other of its kind inside.
    """
    for character in _OTHER_PADDING:
        text = _strip_character(graph, text, character)
    # Without a delimiter, StringSplit drops the plain spaces at both ends.
    extended = graph.append_row(text, np.array(["x"], object))
    parts = graph.apply("StringSplit", extended, maxsplit=0)
    return graph.drop_last_row(graph.column_of(parts, 0))


def _strip_character(graph: Graph, text: Value, character: str) -> Value:
    """Split at a character that occurs only in the padding, and keep the part that is not blank."""
    padding = f"[ {regex_escape(_OTHER_PADDING)}]*"
    is_only_in_padding = matches(graph, text, f"{padding}[^{regex_escape(character)}]*{padding}")
    parts = graph.apply("StringSplit", concat(graph, text, character), delimiter=character)
    has_content = graph.to_double(~matches(graph, parts, padding))
    content_position = graph.apply("ArgMax", has_content, axis=1)
    content = graph.apply("GatherElements", parts, content_position, axis=1)
    return where(is_only_in_padding, graph.column_of(content, 0), text)
