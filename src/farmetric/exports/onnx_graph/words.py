"""Look up a column of categories or booleans in ONNX."""

from collections import defaultdict
from string import ascii_uppercase

import numpy as np

from farmetric.exports.grammar.words import NO_BREAK_SPACES, RARE_SPACES, UNREADABLE, SpellingRules
from farmetric.exports.onnx_graph.graph import Graph
from farmetric.exports.onnx_graph.text import any_of, matches, regex_escape, split_once
from farmetric.exports.values import Value, balanced_reduce, where


def look_up_word(graph: Graph, text: Value, rules: SpellingRules) -> Value:
    """Map each stripped text to its number by the rules of `SpellingRules`.

    The rules are applied from the last to the first, so that each overrides those after it.
    """
    number = _look_up_case_folded(graph, text, rules)
    number = where(_is_doubtful(graph, text, rules), UNREADABLE, number)
    number = _look_up_integer(graph, text, rules, default=number)
    return graph.lookup(text, rules.exact, default=number)


def _is_doubtful(graph: Graph, text: Value, rules: SpellingRules) -> Value:
    """Tell whether a text is still padded, or contains a doubtful substring or a no-break space."""
    space = f"[\\s{regex_escape(RARE_SPACES)}]"
    substring = any_of([*rules.doubtful_substrings, *NO_BREAK_SPACES])
    return matches(graph, text, f"{space}.*|.*{space}|.*{substring}.*")


def _look_up_integer(graph: Graph, text: Value, rules: SpellingRules, default: Value) -> Value:
    """Look up a text such as 10.00 by the part before its point."""
    if not rules.integers:
        return default
    integer_part, _ = split_once(graph, text, ".")
    number = graph.lookup(integer_part, rules.integers, default)
    has_zero_fraction = matches(graph, text, r"[^.]*\.0+")
    return where(has_zero_fraction, number, default)


def _look_up_case_folded(
    graph: Graph, text: Value, rules: SpellingRules, *, words_per_regex: int = 255
) -> Value | float:
    """Look up a text in any case, by regular expressions, since ONNX needs a locale to lower it.

    RE2 limits the size of a regular expression, so words are matched ``words_per_regex`` at a time.
    """
    patterns = _case_insensitive_patterns(rules)
    if not patterns:
        return rules.default
    # Positions count from 1. At most one chunk matches, and the others contribute 0.
    positions = []
    for start in range(0, len(patterns), words_per_regex):
        chunk = patterns[start : start + words_per_regex]
        position_in_chunk = _matching_position(graph, text, chunk)
        positions.append(where(position_in_chunk > 0, position_in_chunk + start, 0))
    numbers = np.array([rules.default, *rules.case_folded.values()])
    return graph.take(numbers, balanced_reduce("Add", positions))


def _case_insensitive_patterns(rules: SpellingRules) -> list[str]:
    """Write a regular expression such as [Nn][Oo] for each case-folded word."""
    folding = {letter: letter.lower() for letter in ascii_uppercase} | rules.character_folding
    variants = defaultdict(set)
    for character, folded in folding.items():
        variants[folded].add(character)

    def character_class(folded: str) -> str:
        characters = "".join(sorted({folded, *variants[folded]}))
        return f"[{regex_escape(characters)}]"

    return ["".join(map(character_class, word)) for word in rules.case_folded]


def _matching_position(graph: Graph, text: Value, patterns: list[str]) -> Value:
    """Return the position, from 1, of the one pattern that a text matches, or 0 if there is none.

    Each bit of the position comes from one match against all the patterns whose position has that
    bit set. So 255 patterns take only eight matches.
    """
    bit_values = []
    for bit in range(len(patterns).bit_length()):
        bit_value = 2**bit
        with_bit = [pattern for position, pattern in enumerate(patterns, 1) if position & bit_value]
        has_bit = matches(graph, text, "|".join(with_bit))
        bit_values.append(where(has_bit, bit_value, 0))
    return balanced_reduce("Add", bit_values)
