"""Steps on text, made of ONNX's three string operators: match, split and concatenate."""

from collections.abc import Iterable

import numpy as np

from farmetric.exports.grammar.words import NO_BREAK_SPACES
from farmetric.exports.onnx_graph.graph import Graph, integers
from farmetric.exports.values import Value

_PADDING = f"\t\r\n{NO_BREAK_SPACES}"


def escaped(text: str) -> str:
    """Write a regular expression for exactly this text, in RE2's syntax."""
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def any_of(texts: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(escaped, texts))})"


def matches(graph: Graph, text: Value, pattern: str) -> Value:
    return graph.apply("RegexFullMatch", text, pattern=f"(?s:{pattern})")


def join(graph: Graph, first: Value | str, second: Value | str) -> Value:
    return graph.apply("StringConcat", first, second)


def partition(graph: Graph, text: Value, mark: str) -> tuple[Value, Value]:
    """Split at the first mark. Without one, the second part is empty."""
    # This makes sure of two columns, whatever the batch holds.
    extended = graph.apply("Concat", text, np.array([f"x{mark}x"], object), axis=0)
    parts = graph.apply("StringSplit", extended, delimiter=mark, maxsplit=1)
    parts = graph.apply("Slice", parts, integers(0), integers(-1))
    return column_of(graph, parts, 0), column_of(graph, parts, 1)


def column_of(graph: Graph, matrix: Value, position: int) -> Value:
    return graph.apply("Gather", matrix, np.array(position, np.int64), axis=1)


def stripped(graph: Graph, text: Value) -> Value:
    """Remove padding. A text that also has the padding's character inside keeps it."""
    space = f"[ {escaped(_PADDING)}]"
    for mark in _PADDING:
        is_only_padding = matches(graph, text, f"{space}*[^{escaped(mark)}]*{space}*")
        parts = graph.apply("StringSplit", join(graph, text, mark), delimiter=mark)
        is_content = graph.double(~matches(graph, parts, f"{space}*"))
        content = graph.apply(
            "GatherElements", parts, graph.apply("ArgMax", is_content, axis=1), axis=1
        )
        text = graph.apply("Where", is_only_padding, column_of(graph, content, 0), text)
    # Without a delimiter the operator drops spaces at both ends. The x makes sure of one column.
    extended = graph.apply("Concat", text, np.array(["x"], object), axis=0)
    trimmed = column_of(graph, graph.apply("StringSplit", extended, maxsplit=0), 0)
    return graph.apply("Slice", trimmed, integers(0), integers(-1))
