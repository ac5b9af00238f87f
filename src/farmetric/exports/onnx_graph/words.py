"""Look up a column of categories or booleans in ONNX."""

from collections import defaultdict
from string import ascii_uppercase

import numpy as np

from farmetric.exports.grammar.words import NO_BREAK_SPACES, RARE_SPACES, UNREADABLE, Words
from farmetric.exports.onnx_graph.graph import Graph
from farmetric.exports.onnx_graph.text import any_of, escaped, matches, partition
from farmetric.exports.values import Value, pairwise, where

# The words in one regular expression, which RE2 limits in size.
_WORDS_IN_A_PATTERN = 255


def look_up(graph: Graph, text: Value, words: Words) -> Value:
    """Apply the rules of `Words` to stripped text, from the last to the first."""
    number = _look_up_folded(graph, text, words)

    space = f"[\\s{escaped(RARE_SPACES)}]"
    doubtful = any_of([*words.doubtful, *NO_BREAK_SPACES])
    is_doubtful = matches(graph, text, f"{space}.*|.*{space}|.*{doubtful}.*")
    number = where(is_doubtful, UNREADABLE, number)

    if words.whole:
        whole = graph.lookup(partition(graph, text, ".")[0], words.whole, number)
        number = where(matches(graph, text, r"[^.]*\.0+"), whole, number)
    return graph.lookup(text, words.exact, number)


def _look_up_folded(graph: Graph, text: Value, words: Words) -> Value | float:
    """Find a word whatever its case, which ONNX cannot change without a locale.

    Each bit of the word's number comes from a regular expression for the words that have it.
    """
    spellings = defaultdict(set)
    for character, lowered in ({x: x.lower() for x in ascii_uppercase} | words.folding).items():
        spellings[lowered].add(character)

    def pattern_of(word: str) -> str:
        return "".join(f"[{escaped(''.join(sorted({x, *spellings[x]})))}]" for x in word)

    patterns = [pattern_of(word) for word in words.folded]
    terms = []
    for start in range(0, len(patterns), _WORDS_IN_A_PATTERN):
        chunk = patterns[start : start + _WORDS_IN_A_PATTERN]
        bits = []
        for bit in range(len(chunk).bit_length()):
            chosen = [each for number, each in enumerate(chunk, 1) if number >> bit & 1]
            bits.append(where(matches(graph, text, "|".join(chosen)), 2**bit, 0))
        number = pairwise("Add", bits)
        terms.append(where(number > 0, number + start, 0))
    if not terms:
        return words.other
    return graph.take(np.array([words.other, *words.folded.values()]), pairwise("Add", terms))
